package fanout

import (
	"context"
	"slices"

	"copyfan/fanout/link"
	"copyfan/fanout/lock"
	"copyfan/fanout/plan"
	"copyfan/fanout/schema"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A Restart returns the first value that DDL declared for a column's counter, or nil to leave that to the target.
type Restart func(table *schema.Table, column string) (*int64, error)

// Truncate empties tables and, with restart, restarts their counters. As in PostgreSQL, every table that refers to one must be among them.
func (t *Txn) Truncate(ctx context.Context, tables []*schema.Table, restart Restart) error {
	var dests []schema.Destination
	var steps []*step.Step
	for _, table := range tables {
		more, err := t.deleteSteps(table, nil)
		if err != nil {
			return err
		}
		dests, steps = append(dests, table.Destination), append(steps, more...)
	}
	steps, err := step.ReferrersFirst(steps)
	if err == nil {
		err = t.Catalog.Lock(ctx, lock.AccessExclusive, dests...)
	}
	for i := 0; err == nil && restart != nil && i < len(tables); i++ {
		err = t.DDL.Restart(ctx, tables[i], func(column string) (*int64, error) { return restart(tables[i], column) })
	}
	if err != nil {
		return err
	}
	for _, s := range steps {
		s.ID, s.Truncate = t.load.applier.Steps.NextID(), true // in their new order
	}
	return t.runDeletes(ctx, steps)
}

// Delete removes the rows that match from a table and its parts, and counts those in their first target.
// alone promises that Commit follows at once.
func (t *Txn) Delete(ctx context.Context, table *schema.Table, where []targets.Condition, alone bool) (total int64, err error) {
	for _, part := range table.Family() {
		if err := t.Catalog.Lock(ctx, lock.RowExclusive, part.Destination); err != nil {
			return 0, err
		}
		rows, err := t.delete(ctx, part, where, alone, nil)
		if err != nil {
			return 0, err
		}
		total += rows
	}
	return total, nil
}

func (t *Txn) delete(ctx context.Context, table *schema.Table, where []targets.Condition, alone bool, expects *plan.Expectation) (int64, error) {
	steps, err := t.deleteSteps(table, where)
	for i := 0; err == nil && i < len(steps); i++ {
		steps[i].Counted, err = steps[i].Mode == plan.Batched && !alone, t.refuseCascade(steps[i].Link, steps[i].Stored)
		if err == nil {
			err = t.Catalog.LockCascade(ctx, steps[i])
		}
	}
	if err != nil {
		return 0, err
	}
	steps[0].Expects = expects
	err = t.runDeletes(ctx, steps)
	return steps[0].Rows, err
}

// TryDelete gives a dry run the refusals of Delete or, with truncate, of Truncate.
func (t *Txn) TryDelete(tables []*schema.Table, where []targets.Condition, truncate bool) (err error) {
	var steps []*step.Step
	for _, table := range tables {
		more, err := t.deleteSteps(table, where)
		if err != nil {
			return err
		}
		steps = append(steps, more...)
	}
	if truncate {
		_, err = step.ReferrersFirst(steps)
	}
	for i := 0; err == nil && !truncate && i < len(steps); i++ {
		err = t.refuseCascade(steps[i].Link, steps[i].Stored)
	}
	for i := 0; err == nil && len(where) == 0 && i < len(steps); i++ {
		t.triedEmptying = append(t.triedEmptying, steps[i].Place)
	}
	t.ForgetTried(tables...)
	return err
}

// ForgetTried tells a dry run that some tables may have lost rows, so that their keys can come again.
func (t *Txn) ForgetTried(tables ...*schema.Table) {
	for _, table := range tables {
		for _, stored := range table.Stored {
			t.Catalog.Tried().Forget(stored.Place().String())
		}
	}
}

// CheckCascade gives the refusal that Delete would, for a foreign key that cascades.
func (t *Txn) CheckCascade(table *schema.Table) (err error) {
	for i := 0; err == nil && i < len(table.Stored); i++ {
		err = t.refuseCascade(table.Stored[i].Link, table.Stored[i].Table)
	}
	return err
}

// refuseCascade refuses a batched delete that would change rows which it does not save. Some tables are known to have none.
func (t *Txn) refuseCascade(l *link.Link, parent *targets.Table, spared ...*schema.Table) error {
	i := slices.IndexFunc(parent.Referrers, func(r targets.Referrer) bool {
		place := plan.Place{Target: l.Name, Name: r.Table}
		isSpared := slices.ContainsFunc(spared, func(table *schema.Table) bool {
			return slices.ContainsFunc(table.Stored, func(stored schema.Stored) bool { return stored.Place() == place })
		})
		return r.Cascades && !isSpared && t.load.applier.Steps.Emptied(place) == nil && !slices.Contains(t.triedEmptying, place)
	})
	if i < 0 || !l.Limited() {
		return nil
	}
	return l.Wrap(pgerr.New(pgerr.FeatureNotSupported, "DELETE would cascade to %q, which could not be undone", parent.Referrers[i].Table).
		WithHint("Empty that table first, in the same transaction."))
}

func (t *Txn) deleteSteps(table *schema.Table, where []targets.Condition) (steps []*step.Step, err error) {
	for _, stored := range table.Stored {
		s := t.newStep(table, stored)
		if s.Delete, s.Mode = true, plan.Transactional; s.Link.Limited() {
			s.Mode = plan.Batched
		}
		switch s.Where, err = stored.ConditionsFor(where); {
		case err != nil:
		case stored.Missing:
			err = s.Link.Wrap(pgerr.New(pgerr.UndefinedTable, "relation %q does not exist", stored.Name))
		case stored.NoRollback && !table.Stream:
			err = s.CannotRollBack()
		default:
			err = t.Catalog.Bind(s, stored.Table)
		}
		if err != nil {
			return nil, err
		}
		steps = append(steps, s)
	}
	return steps, nil
}

func (t *Txn) runDeletes(ctx context.Context, steps []*step.Step) error {
	a := t.load.applier
	for _, s := range steps {
		a.Uses(s.Table, s.Place.Target)
	}
	if _, err := a.Enlist(ctx, steps, true, nil); err != nil {
		return err
	}
	for _, s := range steps {
		var err error
		switch {
		case s.Mode == plan.Transactional:
			err = a.Transactions.Delete(ctx, s)
		case s.Truncate: // no count is reported, so all that matters is whether the rows fit one transaction
			s.Rows, err = t.view.Bound(ctx, s)
		default:
			s.Rows, err = t.view.Count(ctx, s.Link, s.Query())
		}
		if err != nil {
			return err
		}
		a.Add(s)
	}
	t.history.Add(steps, step.Sum{})
	return nil
}
