package fanout

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"copyfan/fanout/plan"
	"copyfan/fanout/step"
	"copyfan/targets"
)

// trustedFor is how long a table is taken to be as it was described, which spares a short load that deletes nothing a second look.
const trustedFor = time.Second

// validate refuses batched steps that were planned for a table which another program has changed since.
func (t *Txn) validate(ctx context.Context) (err error) {
	recent := time.Since(t.load.Record().Started) < trustedFor && t.load.applier.Locks.Waits() == 0
	tables := map[plan.Place]*targets.Table{}
	for _, s := range t.load.applier.Steps.In(plan.Batched) {
		// A put store would not refuse rows that share a new key.
		keyless := s.Link.Store != nil && !s.Delete && s.Stored.Key == nil
		if s.Stored.Missing || recent && !keyless && !s.Delete {
			continue
		}
		if tables[s.Place] == nil {
			if tables[s.Place], err = s.Link.Describe(ctx, s.Place.Name); err != nil {
				return err
			}
		}
		switch table := tables[s.Place]; {
		case keyless && table.Key != nil:
			return s.Link.Wrap(s.MustRunAgain("%s was given a primary key during this load"))
		case !stillFits(s, table):
			return s.Link.Wrap(s.MustRunAgain("the columns of %s were changed during this load"))
		}
	}
	return nil
}

// stillFits reports whether a table has the columns that a step's rows were checked for.
// One that saves whole rows for its undo must know every column.
func stillFits(s *step.Step, table *targets.Table) bool {
	if s.Delete && len(table.Columns) != len(s.Stored.Columns) {
		return false
	}
	return !slices.ContainsFunc(s.Stored.Columns, func(was targets.Column) bool {
		if !s.Delete && targets.FindColumn(s.Columns, was.Name) < 0 {
			return false
		}
		i := targets.FindColumn(table.Columns, was.Name)
		return i < 0 || !reflect.DeepEqual(cmp.Or(was.Declared, &was.Type), cmp.Or(table.Columns[i].Declared, &table.Columns[i].Type))
	})
}
