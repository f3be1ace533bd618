package fanout

import (
	"context"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Only returns the table without its partitions and children.
func (t *Table) Only() *Table {
	only := *t
	only.Parts = nil
	return &only
}

// family returns the table and its parts, each on its own.
func (t *Table) family() []*Table { return append([]*Table{t.Only()}, t.Parts...) }

// HasRows reports whether any of the tables holds a row of its own.
func (t *Txn) HasRows(ctx context.Context, tables ...*Table) (found bool, err error) {
	for _, table := range tables {
		err := t.scan(ctx, table, table.Columns[:1], nil, 1, func(b *targets.Batch) error {
			found = found || b.Len() > 0
			return nil
		})
		if found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// Count counts the rows that match in the first target of a table and of
// its parts, as this transaction has left them.
func (t *Txn) Count(ctx context.Context, table *Table, where []targets.Condition) (int64, error) {
	return sumOver(table, func(part *Table) (int64, error) { return t.count(ctx, part, where) })
}

// Delete removes the rows that match from a table and its parts, and counts those in their first target.
// alone promises that Commit follows at once.
func (t *Txn) Delete(ctx context.Context, table *Table, where []targets.Condition, alone bool) (int64, error) {
	return sumOver(table, func(part *Table) (int64, error) { return t.deleteFrom(ctx, part, where, alone) })
}

func sumOver(table *Table, count func(*Table) (int64, error)) (total int64, err error) {
	for _, part := range table.family() {
		n, err := count(part)
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

// Scan reads the rows that Count counts. Each batch holds canonical values
// of the columns, and lives until emit returns.
func (t *Txn) Scan(ctx context.Context, table *Table, columns []targets.Column, where []targets.Condition, limit int64, emit func(*targets.Batch) error) error {
	for _, part := range table.family() {
		var rows int64
		err := t.scan(ctx, part, columns, where, limit, func(b *targets.Batch) error {
			rows += int64(b.Len())
			return emit(b)
		})
		if err != nil || limit > 0 && rows >= limit {
			return err
		}
		limit = max(limit-rows, 0)
	}
	return nil
}

// refuseBesidePartitions keeps a partitioned table's rows either all in itself or all in
// its partitions. Were they in both, no key would be unique across them.
func (t *Txn) refuseBesidePartitions(ctx context.Context, table *Table) error {
	if !table.Partitioned {
		return nil
	}
	found, err := t.HasRows(ctx, table.Parts...)
	if found {
		return pgerr.New(pgerr.FeatureNotSupported, "the rows of %s are stored in its partitions, and copyfan cannot pick a row's partition", table.Name).
			WithHint("Load each partition by its name. To keep all rows in one table, restore a dump made with --load-via-partition-root.")
	}
	return err
}
