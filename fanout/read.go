package fanout

import (
	"context"
	"errors"
	"slices"

	"copyfan/fanout/lock"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Freeze keeps other loads from changing some tables and their parts until the transaction ends. It always
// asks the ledger, so that it fails if that has lost the locks of an earlier call.
func (t *Txn) Freeze(ctx context.Context, noWait bool, tables ...*schema.Table) error {
	request := lock.Request{Always: true, NoWait: noWait}
	var dests []schema.Destination
	for _, table := range tables {
		for _, part := range table.Family() {
			dests = append(dests, part.Destination)
			for _, stored := range part.Stored {
				request.Locks = append(request.Locks, lock.OnRows(stored.Place(), lock.Read))
			}
		}
	}
	return t.Catalog.LockWith(ctx, request, lock.AccessShare, dests...)
}

// Worked shows those who wait for the transaction that it is getting on, though it writes nothing.
func (t *Txn) Worked() { t.load.Worked() }

// Count counts the rows that match in the first target of a table and of its parts, as this transaction has left them.
func (t *Txn) Count(ctx context.Context, table *schema.Table, where []targets.Condition) (total int64, err error) {
	for _, part := range table.Family() {
		q, err := t.query(ctx, part, nil, where)
		var count int64
		if err == nil && q != nil {
			count, err = t.view.Count(ctx, part.Stored[0].Link, *q)
		}
		if err != nil {
			return 0, err
		}
		total += count
	}
	return total, nil
}

// Scan reads the rows that Count counts. Each batch holds canonical values of the columns, and lives until emit returns.
func (t *Txn) Scan(ctx context.Context, table *schema.Table, columns []targets.Column, where []targets.Condition, limit int64, emit func(*targets.Batch) error) error {
	for _, part := range table.Family() {
		var rows int64
		err := t.scan(ctx, part, columns, where, limit, func(b *targets.Batch) error {
			rows += int64(b.Len())
			t.Worked()
			return emit(b)
		})
		if err != nil || limit > 0 && rows >= limit {
			return err
		}
		limit = max(limit-rows, 0)
	}
	return nil
}

// HasRows reports whether any of the tables holds a row of its own.
func (t *Txn) HasRows(ctx context.Context, tables ...*schema.Table) (bool, error) {
	return schema.Scan(t.scan).HasRows(ctx, tables...)
}

// query puts a read in the terms of a table's first target. It is nil for a table of a dry run, which has no rows.
func (t *Txn) query(ctx context.Context, table *schema.Table, columns []targets.Column, where []targets.Condition) (q *targets.Query, err error) {
	stored := table.Stored[0]
	q = &targets.Query{Table: stored.Table, Keys: stored.Keys}
	if q.Columns, err = stored.ColumnsFor(columns); err != nil {
		return nil, err
	}
	if q.Where, err = stored.ConditionsFor(where); err != nil || t.Catalog.IsRehearsed(stored.Place()) {
		return nil, err
	}
	return q, t.beginRead(ctx, table, 0)
}

// beginRead takes the lock that a read is going to keep in the transaction of a table's i'th place, so that a wait for it shows.
func (t *Txn) beginRead(ctx context.Context, table *schema.Table, i int) error {
	a, l := t.load.applier, table.Stored[i].Link
	t.Catalog.NoteRead(l.Name)
	if l.Limited() || !a.Transactions.IsOpen(l) && !a.Steps.HasBatched(l.Name) {
		return nil
	}
	return t.Catalog.Lock(ctx, lock.AccessShare, schema.Destination{Places: table.Places[i : i+1]})
}

func (t *Txn) scan(ctx context.Context, table *schema.Table, columns []targets.Column, where []targets.Condition, limit int64, emit func(*targets.Batch) error) error {
	q, err := t.query(ctx, table, columns, where)
	if err != nil || q == nil {
		return err
	}
	q.Limit = limit
	casts := make([]*value.Cast, len(columns))
	for i, c := range columns {
		casts[i] = value.NewCast(q.Columns[i].Type, c.Type)
	}
	if !slices.ContainsFunc(casts, func(c *value.Cast) bool { return c != nil }) {
		return t.view.Scan(ctx, table.Stored[0].Link, *q, emit)
	}
	var out targets.Batch
	return t.view.Scan(ctx, table.Stored[0].Link, *q, func(b *targets.Batch) error {
		out.Reset(len(columns))
		for row, line := range b.Lines {
			for i, cast := range casts {
				if err := out.AddCast(b, row, i, cast); err != nil {
					return pgerr.From(err).WithColumn(columns[i].Name)
				}
			}
			out.EndRow(line)
		}
		return emit(&out)
	})
}

// ErrNoQuerier means that no target which runs queries holds all the tables.
var ErrNoQuerier = errors.New("no target can run the query")

// Query reads in the first target that holds all the tables and is a targets.Querier.
// The read sees the transaction's own rows, or is refused.
func (t *Txn) Query(ctx context.Context, tables []*schema.Table, read func(tx targets.Querier, stored []*targets.Table) error) error {
	for _, first := range tables[0].Stored {
		in := func(table *schema.Table) int {
			return slices.IndexFunc(table.Stored, func(s schema.Stored) bool { return s.Link == first.Link })
		}
		if !first.Link.Schemas || slices.ContainsFunc(tables, func(table *schema.Table) bool { return in(table) < 0 }) {
			continue
		}
		var stored []*targets.Table
		for _, table := range tables {
			if err := t.beginRead(ctx, table, in(table)); err != nil {
				return err
			}
			stored = append(stored, table.Stored[in(table)].Table)
		}
		// All the target's steps count, since one of the tables may be a view.
		if err := t.view.Show(ctx, first.Link); err != nil {
			return err
		}
		runs := false
		err := t.load.applier.Transactions.Read(ctx, first.Link, func(r targets.Reader) error {
			querier, ok := r.(targets.Querier)
			if runs = ok; !ok {
				return nil
			}
			return read(querier, stored)
		})
		if runs || err != nil {
			return err
		}
	}
	return ErrNoQuerier
}
