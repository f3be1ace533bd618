package fanout

import (
	"context"
	"errors"
	"slices"

	"copyfan/fanout/ledger"
	"copyfan/targets"
	"copyfan/targets/value"
)

// join takes over an unanswered load with the same rows, if those are still in the table.
func (t *Txn) join(ctx context.Context, earlier *ledger.Record) (*job, error) {
	steps := t.job.plan.where((*step).accumulates)
	if len(steps) == 0 {
		return nil, nil
	}
	for _, s := range steps {
		if there, err := t.isStored(ctx, s); err != nil || !there {
			t.job.plan.Closes = append(t.job.plan.Closes, closure{Load: earlier.ID, Place: s.Place})
			return nil, blame(s.Place.Target, err)
		}
	}
	j, err := t.engine.adoptSoon(ctx, earlier.ID)
	if errors.Is(err, ledger.ErrNotFound) {
		return nil, nil
	}
	if err == nil && !j.snapshot().Unanswered {
		j.release() // another rerun was first
		return nil, nil
	}
	return j, err
}

// isStored checks that an earlier run of a step's rows has not been deleted since:
// the first row must be in the table and, if they have no key, as many rows as there were.
func (t *Txn) isStored(ctx context.Context, s *step) (bool, error) {
	copies := int64(1)
	if s.Mode == live && !t.liveOn(s.Place.Target).alone && !t.reruns[s.Place].skipping() {
		copies = 2 // the count takes in this transaction's own
	}
	if there, err := t.holdsSample(ctx, s, copies); !there || s.Keyed {
		return there, err
	}
	count, err := t.countUpTo(ctx, s, nil, copies*s.Rows)
	return count == copies*s.Rows, err
}

// holdsSample reports whether the step's table has so many rows that look like its first.
func (t *Txn) holdsSample(ctx context.Context, s *step, copies int64) (bool, error) {
	b := &s.sample
	if s.Keyed && t.engine.Traits(s.Place.Target).PutsOnly {
		taken, err := t.job.existing(ctx, s, b)
		return len(taken) > 0, err
	}
	var where []targets.Condition
	for i, column := range s.Columns {
		field, null := b.Field(0, i)
		identifies := column.Type.Is(value.Int2, value.Int4, value.Int8, value.Text, value.Varchar, value.UUID, value.Date, value.Timestamp, value.TimestampTZ)
		if s.Keyed {
			identifies = slices.Contains(s.table.Key, column.Name)
		}
		if identifies && !null && len(field) < 1000 {
			where = append(where, targets.Condition{Column: column, Op: targets.Equal, Values: [][]byte{field}})
		}
	}
	count, err := t.countUpTo(ctx, s, where, copies)
	return err == nil && count == copies, err
}
