package schema

import (
	"context"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Restart restarts the counters of a table that the load has locked, and is about to empty. start returns
// the first value that DDL declared for a column's counter, or nil to leave it to the target.
func (d *DDL) Restart(ctx context.Context, table *Table, start func(column string) (*int64, error)) error {
	for i, stored := range table.Stored {
		counters, err := d.movableCounters(ctx, table, stored)
		if err != nil {
			return err
		}
		for _, counter := range counters {
			next, err := start(counter.Column)
			if err != nil {
				return err
			}
			if next == nil {
				next = &counter.Start
			}
			restart := declared.Alteration{Kind: declared.SetCounter, Columns: []string{counter.Column}, Next: *next, Restart: true}
			if err := d.add(ctx, d.newChange(table.Destination, i, stored.Name, restart)); err != nil {
				return err
			}
		}
	}
	return nil
}

// restarts reports whether the transaction restarts a counter of the table at its commit.
func (d *DDL) restarts(table *Table) bool {
	return slices.ContainsFunc(d.schema.changes.byTable[table.Name], func(c *change) bool { return c.waits() && c.Restart })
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
		return d.schema.cfg.Applier.Transactions.Read(ctx, stored.Link, func(r targets.Reader) error {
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
	if known || stored.Missing || d.schema.Catalog.IsRehearsed(stored.Place()) {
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
