// Package borrow reads rows that are going to be worked on elsewhere. Each has a
// stamp, by which the step that takes the result back knows that it is unchanged.
package borrow

import (
	"context"
	"slices"

	"copyfan/fanout/ingest"
	"copyfan/fanout/overlay"
	"copyfan/fanout/plan"
	"copyfan/fanout/schema"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

// A Pick says which rows to borrow.
type Pick struct {
	Where []targets.Condition
	// Keys, when set, are the distinct keys of the rows, in the columns of Table.RowKey. Where is then ignored.
	Keys targets.Rows
	// Whole refuses a row that holds more than the table's columns, since writing it back would lose that.
	Whole bool
	// AsLoaded asks for the rows in the order of their loading, as far as that is known.
	AsLoaded bool
}

// Rows reads a table's first target with a query that has no columns yet.
func Rows(ctx context.Context, view *overlay.View, table *schema.Table, q targets.Query, pick Pick, emit func(*targets.Batch) error) error {
	first := table.Stored[0]
	stamped, err := table.Stamped()
	if err != nil {
		return err
	}
	shown, err := first.ColumnsFor(table.Columns)
	if err != nil {
		return err
	}
	q.Columns, q.Whole = slices.Clone(stamped), pick.Whole
	at, casts := make([]int, len(shown)), make([]*value.Cast, len(shown))
	for i, c := range shown {
		if targets.FindColumn(q.Columns, c.Name) < 0 {
			q.Columns = append(q.Columns, c)
		}
		at[i], casts[i] = targets.FindColumn(q.Columns, c.Name), value.NewCast(c.Type, table.Columns[i].Type)
	}
	var sorted *sorter
	if pick.AsLoaded {
		sorted = newSorter(first, emit)
	}
	if sorted != nil && targets.FindColumn(q.Columns, sorted.column.Name) < 0 {
		q.Columns = append(q.Columns, sorted.column)
	}
	prints, out := step.NewFingerprints(stamped), &targets.Batch{}
	show := func(b *targets.Batch) error {
		out.Reset(len(shown))
		for row := range b.Len() {
			for i, cast := range casts {
				if err := out.AddCast(b, row, at[i], cast); err != nil {
					return pgerr.From(err).WithColumn(table.Columns[i].Name)
				}
			}
			out.EndRow(prints.Stamp(b, row))
		}
		if sorted != nil {
			return sorted.add(out, b, targets.FindColumn(q.Columns, sorted.column.Name))
		}
		return emit(out)
	}
	if pick.Keys == nil {
		err = view.Scan(ctx, first.Link, q, show)
	} else {
		q.Where = nil
		err = eachStoredKeys(table, pick.Keys, func(among *targets.Among) error {
			q.Among = among
			return view.Scan(ctx, first.Link, q, show)
		})
	}
	if err != nil || sorted == nil {
		return err
	}
	return sorted.flush()
}

// eachStoredKeys puts keys in the first target's terms. It leaves out those that no row there can have.
func eachStoredKeys(table *schema.Table, keys targets.Rows, do func(*targets.Among) error) (err error) {
	first, key := table.Stored[0], table.RowKey()
	s := &step.Step{Link: first.Link, Step: plan.Step{Mode: plan.Transactional, OnConflict: targets.ConflictError}}
	if s.Columns, err = first.ColumnsFor(key); err != nil {
		return err
	}
	s.Delete = true
	if err := s.Bind(first.Table); err != nil {
		return err
	}
	check := ingest.NewCheck(s, key)
	return targets.Each(keys, func(b *targets.Batch) error {
		if b = check.Fitting(b); b.Len() == 0 {
			return nil
		}
		return do(&targets.Among{Plan: s.Plan, Rows: b})
	})
}
