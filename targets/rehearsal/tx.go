package rehearsal

import (
	"context"
	"slices"

	"copyfan/targets"
)

type storeTx interface {
	targets.Tx
	targets.Editor
	targets.Defaulter
	targets.Savepointer
}

// tx is a transaction of the store's, in the names of the real target.
type tx struct {
	storeTx
	target *Target
}

// Write implements targets.Tx.
func (x *tx) Write(ctx context.Context, p targets.Plan, rows targets.Rows) (targets.Written, error) {
	spec := p.(*plan).spec
	stored, err := x.own(ctx, use{spec.Table, p.Columns(), spec.Options.Keys})
	if err == nil {
		p, err = x.inStore(p, stored)
	}
	if err != nil {
		return targets.Written{}, err
	}
	return x.storeTx.Write(ctx, p, rows)
}

func (x *tx) inStore(p targets.Plan, stored *targets.Table) (targets.Plan, error) {
	spec := p.(*plan).spec
	spec.UpdateColumns, spec.Set = spec.Table.DeclaredNames(spec.UpdateColumns...), slices.Clone(spec.Set)
	spec.Table, spec.Columns = stored, columnsIn(stored, p.Columns()...)
	for i, a := range spec.Set {
		spec.Set[i].Column = columnsIn(stored, a.Column)[0]
	}
	return x.target.Store.Plan(spec)
}

// namesIn returns the names that one table has for some columns of another. They differ where only one of the two numbers namesakes.
func namesIn(to, from *targets.Table, names ...string) []string {
	return to.Spelled(from.DeclaredNames(names...))
}

// columnsIn gives some columns the names that they have in the store.
func columnsIn(stored *targets.Table, columns ...targets.Column) []targets.Column {
	columns = slices.Clone(columns)
	for i, c := range columns {
		if c.Exact != "" {
			columns[i].Name = stored.Spelled([]string{c.Exact})[0]
		}
	}
	return columns
}

func useOf(q *targets.Query) use {
	if q.Image {
		q.Image, q.Columns = false, q.Table.Stored()
	}
	u := use{q.Table, slices.Clone(q.Columns), q.Keys}
	for _, c := range q.Where {
		u.columns = append(u.columns, c.Column)
	}
	if q.Among != nil {
		u.columns = append(u.columns, q.Among.Plan.Columns()...)
	}
	return u
}

func (x *tx) queryIn(q targets.Query, stored *targets.Table) (_ targets.Query, err error) {
	q.Columns, q.Where = columnsIn(stored, q.Columns...), slices.Clone(q.Where)
	for i, c := range q.Where {
		q.Where[i].Column = columnsIn(stored, c.Column)[0]
	}
	if q.Table = stored; q.Among != nil {
		q.Among = new(*q.Among)
		q.Among.Plan, err = x.inStore(q.Among.Plan, stored)
	}
	return q, err
}

// Delete implements targets.Tx.
func (x *tx) Delete(ctx context.Context, q targets.Query) (int64, error) {
	stored, err := x.own(ctx, useOf(&q))
	if err == nil {
		q, err = x.queryIn(q, stored)
	}
	if err != nil {
		return 0, err
	}
	return x.storeTx.Delete(ctx, q)
}

// Scan implements targets.Reader.
func (x *tx) Scan(ctx context.Context, q targets.Query, emit func(*targets.Batch) error) error {
	return x.read(ctx, useOf(&q), func(r storeTx, stored *targets.Table) error {
		q, err := x.queryIn(q, stored)
		if err != nil {
			return err
		}
		return r.Scan(ctx, q, emit)
	})
}

// Count implements targets.Reader.
func (x *tx) Count(ctx context.Context, q targets.Query) (count int64, err error) {
	err = x.read(ctx, useOf(&q), func(r storeTx, stored *targets.Table) error {
		if q, err = x.queryIn(q, stored); err == nil {
			count, err = r.Count(ctx, q)
		}
		return err
	})
	return count, err
}

// Fillings implements targets.Defaulter.
func (x *tx) Fillings(ctx context.Context, table *targets.Table) (fillings []targets.Filling, err error) {
	err = x.read(ctx, use{table: table}, func(r storeTx, stored *targets.Table) error {
		fillings, err = r.Fillings(ctx, stored)
		for i, f := range fillings {
			fillings[i].Column = namesIn(table, stored, f.Column)[0]
		}
		return err
	})
	return fillings, err
}

// Draw implements targets.Defaulter.
func (x *tx) Draw(ctx context.Context, table *targets.Table, column targets.Column, n int) (drawn *targets.Batch, err error) {
	err = x.read(ctx, use{table: table}, func(r storeTx, stored *targets.Table) error {
		drawn, err = r.Draw(ctx, stored, columnsIn(stored, column)[0], n)
		return err
	})
	return drawn, err
}

// Advance implements targets.Defaulter.
func (x *tx) Advance(ctx context.Context, table *targets.Table, column string, next int64) error {
	return x.read(ctx, use{table: table}, func(r storeTx, stored *targets.Table) error {
		return r.Advance(ctx, stored, namesIn(stored, table, column)[0], next)
	})
}
