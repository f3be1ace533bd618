package fanout

import (
	"context"
	"slices"

	"copyfan/fanout/declared"
)

// A target with a FixedCatalog cannot load a table that is newer than its transaction. Once the
// client has created one table there it may create more, so its rows are spooled, and that
// transaction begins as late as it can: for a read, a delete or the commit.

// putsOff reports whether a target is such a one, in which the transaction has created a table.
func (t *Txn) putsOff(target string) bool {
	return t.engine.Traits(target).FixedCatalog &&
		slices.ContainsFunc(t.schema.Changes, func(c *change) bool { return c.Kind == declared.CreateTable && c.Place.Target == target })
}

// startAgain rolls back a transaction that could not use a new table, if the spool can repeat its work.
func (t *Txn) startAgain(target string) {
	steps := t.planned().where(func(s *step) bool { return s.Place.Target == target && s.Mode == live })
	lost := func(s *step) bool { return !s.Delete && s.Rows > 0 && s.rows == nil }
	if l := t.liveOn(target); l.isOpen() && t.engine.Traits(target).FixedCatalog && !slices.ContainsFunc(steps, lost) {
		l.close()
		for _, s := range steps {
			s.Mode = deferred
		}
	}
}

// catchUp does the steps that were put off.
func (t *Txn) catchUp(ctx context.Context) error {
	for _, s := range t.planned().in(deferred) {
		if s.Mode == deferred && t.putsOff(s.Place.Target) {
			if _, err := t.goLive(ctx, s.Place.Target); err != nil {
				return err
			}
		}
	}
	return nil
}
