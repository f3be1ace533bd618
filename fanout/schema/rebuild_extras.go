package schema

import (
	"context"
	"math"
	"slices"
	"strconv"

	"copyfan/fanout/declared"
	"copyfan/fanout/plan"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// noteCounters puts in the definition where an old table's counters stand, which its
// rows do not show once the highest have been deleted.
func (r rebuild) noteCounters(ctx context.Context, d declared.Definition, old *targets.Table) error {
	c := r.change
	for i, column := range d.Columns {
		if column.Default == nil || column.Default.Kind != targets.Counter || !old.Columns[i].HasDefault {
			continue
		}
		var next int64
		err := r.link.Read(ctx, func(tx targets.Reader) (err error) {
			defaulter, ok := tx.(targets.Defaulter)
			if !ok {
				return nil
			}
			drawn, err := defaulter.Draw(ctx, old, old.Columns[i], 1)
			if err == nil {
				next, err = strconv.ParseInt(string(drawn.Data), 10, 64)
			}
			return err
		})
		// One that cannot be read goes by the rows.
		if err != nil && (pgerr.IsTransient(err) || ctx.Err() != nil) {
			return err
		} else if err == nil && next > 1 {
			r.schema.Facts.pending.Define(r.link.Name, c.Key(), declared.Alteration{Kind: declared.SetCounter, Columns: []string{column.Name}, Next: next})
		}
	}
	return nil
}

// restoreExtras gives a rebuilt table its counters, indexes and foreign keys.
func (r rebuild) restoreExtras(ctx context.Context, d declared.Definition) error {
	c := r.change
	counters, err := r.countersOf(ctx, d)
	if err != nil {
		return err
	}
	rest := slices.DeleteFunc(d.Extras, func(a declared.Alteration) bool { return a.Kind == declared.SetCounter })
	slices.Reverse(rest) // indexes before the foreign keys that may need them
	for _, a := range slices.Concat(counters, rest) {
		extra := &change{Change: plan.Change{Alteration: a, Table: c.Table, Database: c.Database, Place: c.Place}}
		switch err := r.alter(ctx, extra); {
		case err == nil, isRepeat(err):
		case pgerr.IsTransient(err) || r.load.MustStop():
			return err
		default:
			if err := r.skip(ctx, extra, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// countersOf returns the changes that move a rebuilt table's counters to where they
// were last set, or past its highest values if those have been used since.
func (r rebuild) countersOf(ctx context.Context, d declared.Definition) (counters []declared.Alteration, err error) {
	c := r.change
	for i, column := range d.Columns {
		if column.Default == nil || column.Default.Kind != targets.Counter || r.link.Schemaless {
			continue
		}
		counter := declared.Alteration{Kind: declared.SetCounter, Columns: []string{column.Name}, Next: 1}
		for _, extra := range d.Extras {
			if extra.Kind == declared.SetCounter && d.Column(extra.Columns[0]) == &d.Columns[i] {
				counter.Next = extra.Next
			}
		}
		highest, err := r.highest(ctx, c.Place.Name, i)
		if err != nil {
			return nil, err
		}
		if counter.Next = max(counter.Next, min(highest, math.MaxInt64-1)+1); counter.Next > 1 {
			counters = append(counters, counter)
		}
	}
	return counters, nil
}

func (r rebuild) highest(ctx context.Context, name targets.Name, column int) (highest int64, err error) {
	table, err := r.describe(ctx, name)
	if err != nil {
		return 0, err
	}
	err = r.link.Read(ctx, func(tx targets.Reader) error {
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
