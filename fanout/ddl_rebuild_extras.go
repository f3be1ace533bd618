package fanout

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/targets"
)

// noteCounters puts in the definition where an old table's counters stand, which its
// rows do not show once the highest have been deleted.
func (ed *editor) noteCounters(ctx context.Context, c *change, d declared.Definition, old *targets.Table) error {
	for i, column := range d.Columns {
		if column.Default == nil || column.Default.Kind != targets.Counter || !old.Columns[i].HasDefault {
			continue
		}
		var next int64
		err := ed.read(ctx, func(ctx context.Context, tx targets.Tx) (err error) {
			if drawer, ok := tx.(targets.CounterDrawer); ok {
				next, err = drawer.Draw(ctx, old, old.Columns[i].Name)
			}
			return err
		})
		// One that cannot be read goes by the rows.
		if err != nil && (isTransient(err) || ctx.Err() != nil) {
			return err
		} else if err == nil && next > 1 {
			ed.schema().Facts.Define(ed.target, c.Table, declared.Alteration{Kind: declared.SetCounter, Columns: []string{column.Name}, Next: next})
		}
	}
	return nil
}

// restoreExtras gives a rebuilt table its counters, indexes and foreign keys.
func (ed *editor) restoreExtras(ctx context.Context, c *change, d declared.Definition) error {
	counters, err := ed.countersOf(ctx, c, d)
	if err != nil {
		return err
	}
	rest := slices.DeleteFunc(d.Extras, func(a declared.Alteration) bool { return a.Kind == declared.SetCounter })
	slices.Reverse(rest) // indexes before the foreign keys that may need them
	for _, a := range slices.Concat(counters, rest) {
		extra := &change{Alteration: a, Table: c.Table, Place: c.Place}
		switch err := ed.alter(ctx, extra); {
		case err == nil, isRepeat(err):
		case isTransient(err) || ed.job.mustStop():
			return err
		default:
			if err := ed.skip(ctx, extra, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// countersOf returns the changes that move a rebuilt table's counters to where they
// were last set, or past its highest values if those have been used since.
func (ed *editor) countersOf(ctx context.Context, c *change, d declared.Definition) (counters []declared.Alteration, err error) {
	for i, column := range d.Columns {
		if column.Default == nil || column.Default.Kind != targets.Counter || ed.job.engine.Traits(ed.target).Schemaless {
			continue
		}
		counter := declared.Alteration{Kind: declared.SetCounter, Columns: []string{column.Name}, Next: 1}
		for _, extra := range d.Extras {
			if extra.Kind == declared.SetCounter && strings.EqualFold(extra.Columns[0], column.Name) {
				counter.Next = extra.Next
			}
		}
		highest, err := ed.highest(ctx, c.Place.Name, i)
		if err != nil {
			return nil, err
		}
		if counter.Next = max(counter.Next, min(highest, math.MaxInt64-1)+1); counter.Next > 1 {
			counters = append(counters, counter)
		}
	}
	return counters, nil
}

func (ed *editor) highest(ctx context.Context, name targets.Name, column int) (highest int64, err error) {
	table, err := ed.describe(ctx, name)
	if err != nil {
		return 0, err
	}
	err = ed.read(ctx, func(ctx context.Context, tx targets.Tx) error {
		return tx.Scan(ctx, targets.Query{Table: table, Columns: table.Columns[column : column+1]}, func(b *targets.Batch) error {
			for row := range b.Len() {
				field, _ := b.Field(row, 0)
				n, _ := strconv.ParseInt(string(field), 10, 64) // NULL is 0
				highest = max(highest, n)
			}
			return nil
		})
	})
	return highest, err
}
