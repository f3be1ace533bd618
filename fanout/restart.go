package fanout

import (
	"context"
	"slices"
	"strconv"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

// TruncateAndRestart is TRUNCATE ... RESTART IDENTITY. start returns the first value
// that DDL declared for a column's counter, or nil to leave it to the target.
func (t *Txn) TruncateAndRestart(ctx context.Context, tables []*Table, start func(*Table, string) (*int64, error)) error {
	var restarts []*change
	var turn claim
	for _, table := range tables {
		for i := range table.Places {
			counters, err := t.countersIn(ctx, table, i)
			if err != nil {
				return t.note(blame(table.Places[i].Target, err))
			}
			for _, counter := range counters {
				next, err := start(table, counter.Column)
				if err != nil {
					return t.note(err)
				} else if next != nil {
					counter.Start = *next
				}
				restarts = append(restarts, t.newChange(table.Destination, i, table.stored[i].Name,
					declared.Alteration{Kind: declared.SetCounter, Columns: []string{counter.Column}, Next: counter.Start, Restart: true}))
				if t.isNewTo(table) {
					turn.own(emptyingTag(table.Name)) // no other load may draw a number meanwhile
				}
				if !t.liveOn(table.Places[i].Target).isOpen() {
					turn.exclude(soleTag(table.place(i))) // as in runDeletes, since the change takes locks first
				}
			}
		}
	}
	if turn.excluding != nil {
		if err := t.awaitClaim(ctx, turn); err != nil {
			return t.note(err)
		}
	}
	// These come first, as they wait for open loads that have drawn numbers, whose rows must go too.
	for _, c := range restarts {
		if err := t.change(ctx, c); err != nil {
			return t.note(blame(c.Place.Target, err))
		}
	}
	return t.Truncate(ctx, tables)
}

// Restarts reports whether the transaction restarts a counter of the table at its commit.
func (t *Txn) Restarts(table *Table) bool {
	return slices.ContainsFunc(t.schema.waiting(), func(c *change) bool { return c.Restart && c.Table == table.Name })
}

// countersIn returns the counters of a table in its i'th place, and warns of any that cannot be restarted.
func (t *Txn) countersIn(ctx context.Context, table *Table, i int) (counters []targets.Counting, err error) {
	target, stored := table.Places[i].Target, table.stored[i]
	if t.engine.Traits(target).Schemaless || !slices.ContainsFunc(stored.Columns, MayCount) {
		return nil, nil
	}
	skip := func(why string) {
		t.notify(pgerr.Notice{Warning: true, Message: "RESTART IDENTITY of " + table.Name + " was skipped in target " + target + ", " + why})
	}
	t.schema.noteRead(target)
	err = t.reading(ctx, target, func(tx targets.Tx) error {
		if lister, ok := tx.(targets.CounterLister); ok {
			counters, err = lister.Counters(ctx, stored)
			return err
		}
		skip("which cannot move a counter")
		return nil
	})
	// Rows that were numbered from the start would later meet the numbers of a counter that has stayed.
	if slices.ContainsFunc(counters, func(c targets.Counting) bool { return c.Denied }) {
		skip("whose user does not own the table")
		return nil, err
	}
	return counters, err
}

// MayCount reports whether a column may be filled by a counter.
func MayCount(c targets.Column) bool {
	return c.HasDefault && c.Type.Is(value.Int2, value.Int4, value.Int8, value.Numeric)
}

// A numbering fills a column whose counter its targets restart only at the commit. The
// rows get the numbers that it would have given, and it then restarts after the last.
type numbering []*change

// numberings adds to a load's columns those that it leaves to such a counter.
func (l *Load) numberings() (all []numbering) {
	waiting := l.txn.schema.waiting()
	for _, column := range l.table.Columns {
		if len(waiting) == 0 || targets.FindColumn(l.opts.Columns, column.Name) >= 0 {
			continue
		}
		changes := slices.DeleteFunc(slices.Clone(waiting), func(c *change) bool {
			return c.Table != l.table.Name || c.Kind != declared.SetCounter && c.Kind != declared.SetDefault ||
				targets.FindColumn([]targets.Column{column}, c.Columns[0]) < 0
		})
		// The latest changes must be one restart for each target.
		n := numbering(changes[max(len(changes)-len(l.table.Places), 0):])
		if slices.EqualFunc(n, l.table.Places, func(c *change, p Place) bool { return c.Restart && c.Place == p && c.Next == n[0].Next }) {
			all, l.opts.Columns = append(all, n), append(slices.Clip(l.opts.Columns), column)
		}
	}
	return all
}

// numberedRows is a Source with a further column for each numbering.
type numberedRows struct {
	Source
	numberings []numbering
	dryRun     bool
	in         targets.Batch
}

func (r *numberedRows) Fill(b *targets.Batch) error {
	r.in.Limit = b.Limit
	r.in.Reset(b.Width - len(r.numberings))
	err := r.Source.Fill(&r.in)
	for row := range r.in.Len() {
		for i := range r.in.Width {
			b.AddFrom(&r.in, row, i)
		}
		for _, n := range r.numberings {
			b.Data = strconv.AppendInt(b.Data, n[0].Next+int64(row), 10)
			b.EndField()
		}
		b.EndRow(r.in.Lines[row])
	}
	for _, c := range slices.Concat(r.numberings...) {
		if !r.dryRun {
			c.Next += int64(r.in.Len())
		}
	}
	return err
}
