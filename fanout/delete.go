package fanout

import (
	"context"
	"slices"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Truncate empties tables. As in PostgreSQL, every table that refers to one must be among them.
func (t *Txn) Truncate(ctx context.Context, tables []*Table) error {
	var steps []*step
	for _, table := range tables {
		more, err := t.deleteSteps(table, nil)
		if err != nil {
			return t.note(err)
		}
		steps = append(steps, more...)
	}
	for _, s := range steps {
		s.Truncate = true
	}
	steps, err := referrersFirst(steps)
	if err == nil {
		err = t.runDeletes(ctx, steps)
	}
	return t.note(err)
}

// referrersFirst orders deletes so that no row is deleted while another points at it.
func referrersFirst(steps []*step) ([]*step, error) {
	var ordered, path []*step
	var visit func(s *step) error
	visit = func(s *step) error {
		if slices.Contains(ordered, s) || slices.Contains(path, s) {
			return nil
		}
		path = append(path, s)
		for _, referrer := range s.table.Referrers {
			i := slices.IndexFunc(steps, func(other *step) bool { return other.Place == Place{s.Place.Target, referrer.Table} })
			if i < 0 {
				return blame(s.Place.Target, pgerr.New(pgerr.FeatureNotSupported, "cannot truncate a table referenced in a foreign key constraint").
					WithDetail("Table %q references %q.", referrer.Table, s.Place.Name).
					WithHint("Truncate table %q at the same time.", referrer.Table))
			}
			if err := visit(steps[i]); err != nil {
				return err
			}
		}
		ordered = append(ordered, s)
		return nil
	}
	for _, s := range steps {
		if err := visit(s); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}

func (t *Txn) deleteFrom(ctx context.Context, table *Table, where []targets.Condition, alone bool) (int64, error) {
	steps, err := t.deleteSteps(table, where)
	if err != nil {
		return 0, t.note(err)
	}
	for _, s := range steps {
		if err := t.refuseLastingDelete(s); err != nil {
			return 0, t.note(blame(s.Place.Target, err))
		}
		s.Counted = s.Mode == deferred && !alone
	}
	if t.isNewTo(table) {
		if err := t.awaitClaim(ctx, claim{excluding: []string{emptyingTag(table.Name)}}); err != nil {
			return 0, t.note(err)
		}
	}
	if err := t.runDeletes(ctx, steps); err != nil {
		return 0, t.note(err)
	}
	return steps[0].Rows, nil
}

// refuseLastingDelete refuses a deferred delete whose rows could not be put back.
func (t *Txn) refuseLastingDelete(s *step) error {
	if s.Mode != deferred {
		return nil
	}
	if !s.Keyed && len(s.Where) > 0 {
		return pgerr.New(pgerr.FeatureNotSupported, "DELETE with WHERE needs a primary key on %q, so that it can be undone", s.Place.Name)
	}
	for _, referrer := range s.table.Referrers {
		if referrer.Cascades && !slices.ContainsFunc(t.planned().at(Place{s.Place.Target, referrer.Table}), (*step).deletesAll) {
			return pgerr.New(pgerr.FeatureNotSupported, "DELETE would cascade to %q, which could not be undone", referrer.Table).
				WithHint("Empty that table first, in the same transaction.")
		}
	}
	return nil
}

func (t *Txn) deleteSteps(table *Table, where []targets.Condition) (steps []*step, err error) {
	for i := range table.Places {
		if table.stored[i].Missing {
			return nil, blame(table.Places[i].Target, pgerr.New(pgerr.UndefinedTable, "relation %q does not exist", table.Places[i].Name))
		}
		s := t.newStep(table, i)
		traits := t.engine.Traits(s.Place.Target)
		s.Delete, s.Mode = true, live
		if limited(traits) {
			s.Mode = deferred
		}
		if s.Where, err = table.storedConditions(i, traits, where); err != nil {
			return nil, err
		}
		if err := t.engine.bind(s, table.stored[i]); err != nil {
			return nil, err
		}
		if s.table.NoRollback && !table.Stream {
			return nil, blame(s.Place.Target, cannotRollBack(s))
		}
		steps = append(steps, s)
	}
	return steps, nil
}

func (t *Txn) runDeletes(ctx context.Context, steps []*step) (err error) {
	for _, s := range steps {
		if s.Mode == deferred {
			q := s.query()
			if s.Truncate && len(q.Keys) == 0 && len(t.planned().at(s.Place)) == 0 {
				// No count is reported, so all that matters is whether the rows fit one transaction.
				q.Limit = int64(t.engine.Traits(s.Place.Target).MaxTxRows) + 1
			}
			if s.Rows, err = t.countDeferred(ctx, s.Place, q); err != nil {
				return err
			}
		}
		if err := t.add(ctx, s); err != nil {
			return err
		}
		if s.Mode == deferred && s.Truncate {
			if err := t.job.announceEmptying(s.Table); err != nil {
				return err
			}
		}
		// A load that is being recovered may need the locks that this one is about to take.
		if s.Mode == live && !t.liveOn(s.Place.Target).isOpen() {
			if _, err := t.job.await(ctx, claim{excluding: []string{soleTag(s.Place)}}); err != nil {
				return err
			}
		}
		if s.Mode == live {
			tx, err := t.open(ctx, t.liveOn(s.Place.Target), false)
			if err == nil {
				s.Rows, err = tx.Delete(ctx, s.query())
			}
			if err != nil {
				return blame(s.Place.Target, err)
			}
		}
	}
	return nil
}
