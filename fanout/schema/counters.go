package schema

import (
	"context"
	"slices"
	"strconv"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Restart restarts the counters of a table that the load has locked, and is about to empty. start returns
// the first value that DDL declared for a column's counter, or nil to leave it to the target.
func (d *DDL) Restart(ctx context.Context, table *Table, start func(column string) (*int64, error)) error {
	for i, stored := range table.Stored {
		if stored.Link.ReplacesRows() { // its counters are no more than its rows and these facts
			for _, column := range table.Columns {
				d.noteDrawn(table.Destination, column.Name, "")
			}
		}
		counters, err := d.movableCounters(ctx, table, stored)
		if err != nil {
			return err
		}
		for _, counter := range counters {
			column := stored.DeclaredNames(counter.Column)
			next, err := start(column[0])
			if err != nil {
				return err
			}
			if next == nil {
				next = &counter.Start
			}
			restart := declared.Alteration{Kind: declared.SetCounter, Columns: column, Next: *next, Restart: true}
			if err := d.add(ctx, d.newChange(table.Destination, i, stored.Name, restart)); err != nil {
				return err
			}
		}
	}
	return nil
}

// restarts reports whether the transaction moves a counter of the table at its commit.
func (d *DDL) restarts(table *Table) bool {
	return slices.ContainsFunc(d.schema.changes.byTable[table.Name], func(c *change) bool { return c.waits() && c.Kind == declared.SetCounter })
}

// movableCounters warns of a table whose counters cannot all be restarted, and then returns none:
// rows that were numbered from the start would later meet the numbers of a counter that has stayed.
func (d *DDL) movableCounters(ctx context.Context, table *Table, stored Stored) ([]targets.Filling, error) {
	if stored.Link.Schemaless || !slices.ContainsFunc(stored.Columns, targets.Column.MayCount) {
		return nil, nil
	}
	fillings, err := d.fillingsOf(ctx, stored)
	counters := slices.DeleteFunc(slices.Clone(fillings), func(f targets.Filling) bool { return f.Kind != targets.Counter })
	if !slices.ContainsFunc(counters, func(f targets.Filling) bool { return f.Fixed }) {
		return counters, err
	}
	d.schema.cfg.Notify(pgerr.Notice{
		Warning: true, Target: stored.Link.Name,
		Message: "RESTART IDENTITY of " + table.Name + " was skipped in target " + stored.Link.Name + ", which cannot move a counter, or whose user does not own the table",
	})
	return nil, nil
}

// withDefaulter does nothing in a target that is none.
func (d *DDL) withDefaulter(ctx context.Context, stored Stored, use func(targets.Defaulter) error) error {
	d.schema.changes.noteRead(stored.Link.Name)
	read := func(ctx context.Context) error {
		return d.schema.cfg.Applier.ReadTable(ctx, stored.Link, stored.Table, func(r targets.Reader, _ *targets.Table) error {
			if defaulter, ok := r.(targets.Defaulter); ok {
				return use(defaulter)
			}
			return nil
		})
	}
	if stored.Link.Limited() {
		return stored.Link.Retry(ctx, read)
	}
	return read(ctx)
}

func (d *DDL) fillingsOf(ctx context.Context, stored Stored) ([]targets.Filling, error) {
	fillings, known := d.fillings[stored.Table]
	if d.schema.Catalog.IsRehearsed(stored.Place()) {
		return d.schema.cfg.Rehearsal().find(stored.Place()).fillings(), nil
	} else if known || stored.Missing {
		return fillings, nil
	}
	err := d.withDefaulter(ctx, stored, func(defaulter targets.Defaulter) (err error) {
		fillings, err = defaulter.Fillings(ctx, stored.Table)
		return err
	})
	if err != nil {
		return nil, err
	}
	if d.fillings == nil {
		d.fillings = map[*targets.Table][]targets.Filling{}
	}
	d.fillings[stored.Table] = fillings
	return fillings, nil
}

// A Counter is a column's, lent to whoever numbers some rows in its place.
type Counter struct {
	// Next is the number that it would give.
	Next int64

	defaults *Defaults
}

// BorrowCounter returns nil for a column that no counter fills as it was declared. Others who number the table's rows wait until the transaction ends.
// With peeks the borrower expects only to read it.
func (d *DDL) BorrowCounter(ctx context.Context, table *Table, column targets.Column, dryRun, peeks bool) (*Counter, error) {
	f := &Defaults{ddl: d, table: table, dryRun: dryRun, peeks: peeks, always: true}
	if _, err := f.valuesFor(ctx, column, d.unfilled(table)); err != nil || f.numberings == nil {
		return nil, err
	}
	return &Counter{Next: f.numberings[0].next, defaults: f}, nil
}

// Return follows the use of the numbers below next, in the table's rows or elsewhere.
func (c *Counter) Return(ctx context.Context, next int64) error {
	f, n := c.defaults, c.defaults.numberings[0]
	if f.peeks && next == c.Next {
		return nil
	}
	if n.next = next; next > c.Next && n.goesByRows() {
		f.ddl.noteDrawn(f.table.Destination, n.column, strconv.FormatInt(next, 10))
	}
	return f.Finish(ctx)
}

// Fillings returns how a table's first target fills its columns, with the value of each constant in that target's type.
func (d *DDL) Fillings(ctx context.Context, table *Table) (defaults map[string]targets.Default, _ error) {
	first, defaults := table.Stored[0], map[string]targets.Default{}
	fillings, err := d.fillingsOf(ctx, first)
	for i := 0; err == nil && i < len(fillings); i++ {
		filling, at := targets.Default{Kind: fillings[i].Kind}, targets.FindColumn(table.Columns, first.DeclaredNames(fillings[i].Column)[0])
		if at < 0 {
			continue
		}
		if filling.Kind == targets.Constant {
			drawn, typ, failed := (&Defaults{ddl: d}).draw(ctx, first, fillings[i].Column)
			cast := &targets.Batch{Width: 1}
			if failed == nil {
				failed = cast.AddCast(drawn, 0, 0, value.NewCast(typ, table.Columns[at].Type))
			}
			if pgerr.IsBadRow(failed) { // such as MySQL's zero date
				filling.Kind = targets.Volatile
			} else if err = failed; err == nil && !cast.Nulls.Has(0) {
				filling.Value = append([]byte{}, cast.Data...)
			}
		}
		defaults[table.Columns[at].Name] = filling
	}
	return defaults, err
}
