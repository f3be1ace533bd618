package apply

import (
	"context"
	"slices"
	"strconv"

	"copyfan/fanout/link"
	"copyfan/fanout/plan"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A Savepoint is a point that the load's steps and transactions can return to.
type Savepoint struct {
	number int
	// Step is the ID of the last step before it.
	Step int
}

func (sp Savepoint) name() string { return "copyfan_" + strconv.Itoa(sp.number) }

// Savepoint marks the present point.
func (t *Transactions) Savepoint(ctx context.Context) (Savepoint, error) {
	t.savepoints++
	sp := Savepoint{t.savepoints, t.applier.Steps.LastID()}
	for _, open := range t.open {
		if tx, ok := open.tx.(targets.Savepointer); ok {
			if err := tx.Savepoint(ctx, sp.name()); err != nil {
				return sp, open.link.Wrap(err)
			}
		}
	}
	return sp, nil
}

// Savepoints counts those that the client has made.
func (t *Transactions) Savepoints() int { return t.savepoints }

// Release forgets a savepoint and all later ones.
func (t *Transactions) Release(ctx context.Context, sp Savepoint) error {
	for _, open := range t.open {
		if tx, ok := open.tx.(targets.Savepointer); ok && open.since < sp.number {
			if err := tx.Release(ctx, sp.name()); err != nil {
				return open.link.Wrap(err)
			}
		}
	}
	return nil
}

// RollbackTo takes back the steps since a savepoint, which stays in place.
func (t *Transactions) RollbackTo(ctx context.Context, sp Savepoint) error {
	steps := &t.applier.Steps
	for _, open := range t.open {
		if err := t.rollBack(ctx, open, sp); err != nil {
			return open.link.Wrap(err)
		}
	}
	steps.Discard(sp.Step)
	// A target whose transaction began after the savepoint starts again. Its earlier steps, if any, had joined it from the spool.
	t.open = slices.DeleteFunc(t.open, func(open *transaction) bool {
		if open.tx == nil {
			t.putOff(open.link)
		}
		return open.tx == nil
	})
	t.setPivot(t.Pivot())
	return nil
}

// putOff makes the steps of a transaction that has been rolled back wait for the commit.
func (t *Transactions) putOff(l *link.Link) {
	for _, s := range t.applier.Steps.On(l.Name, plan.Transactional) {
		t.applier.Steps.SetMode(s, plan.Batched)
	}
}

func (t *Transactions) rollBack(ctx context.Context, open *transaction, sp Savepoint) error {
	tx, hasSavepoints := open.tx.(targets.Savepointer)
	switch {
	case open.redoing:
	case open.tx == nil || open.used < sp.number:
		return nil
	case open.since >= sp.number:
		open.close()
		return nil
	case hasSavepoints:
		return tx.RollbackTo(ctx, sp.name())
	}
	return t.redo(ctx, open, sp)
}

// isLost reports whether a step's rows are only in its target's transaction.
func isLost(s *step.Step) bool { return (!s.Delete || s.Listed) && s.Rows > 0 && s.Spooled == nil }

// redo stands in for a savepoint in a target that has none: it starts the
// transaction again, and repeats the steps before the savepoint from the spool.
func (t *Transactions) redo(ctx context.Context, open *transaction, sp Savepoint) error {
	earlier := slices.DeleteFunc(t.applier.Steps.On(open.link.Name, plan.Transactional), func(s *step.Step) bool { return s.ID > sp.Step })
	if open.altered || slices.ContainsFunc(earlier, isLost) {
		return pgerr.New(pgerr.FeatureNotSupported, "the target cannot roll back to a savepoint and keep rows that were loaded before the first one").
			WithHint("Roll back the whole transaction. A SAVEPOINT right after BEGIN makes later ones work.")
	}
	open.close()
	open.redoing = true
	tx, err := t.begin(ctx, open.link, false)
	for i := 0; err == nil && i < len(earlier); i++ {
		err = t.applier.Replay(ctx, tx, earlier[i])
	}
	if err == nil {
		open.since, open.used, open.redoing = 0, sp.number-1, false
	}
	return err
}

// ExpectTable comes before a table is created in a target. It rolls back a
// transaction that could not use that table, if the spool can repeat its work.
func (t *Transactions) ExpectTable(l *link.Link) {
	if !l.FixedCatalog {
		return
	}
	if !slices.Contains(t.late, l) {
		t.late = append(t.late, l)
	}
	if t.IsOpen(l) && !slices.ContainsFunc(t.applier.Steps.On(l.Name, plan.Transactional), isLost) {
		t.in(l).close()
		t.putOff(l)
	}
}

// CatchUp does the steps that were put off for the sake of new tables.
func (t *Transactions) CatchUp(ctx context.Context) error {
	for _, l := range t.late {
		if err := t.Join(ctx, l); err != nil {
			return err
		}
	}
	return nil
}
