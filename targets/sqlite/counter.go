package sqlite

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"copyfan/targets"
)

// SQLite numbers only a row id, and a dump names the key after the data. So the next
// value of each serial column is kept in a table.
const (
	counterTable   = "copyfan_counters_v1"
	createCounters = "CREATE TABLE IF NOT EXISTS " + counterTable +
		" (table_name TEXT NOT NULL, column_name TEXT NOT NULL, next INTEGER NOT NULL, PRIMARY KEY (table_name, column_name)) WITHOUT ROWID; "
)

// readCounters takes the write lock, and returns the next value of each column that the plan numbers.
func (x *tx) readCounters(ctx context.Context, p *plan) ([]int64, error) {
	if err := x.lock(ctx); err != nil || len(p.numbered) == 0 {
		return nil, err
	}
	if _, err := x.exec(ctx, createCounters); err != nil {
		return nil, err
	}
	counters := make([]int64, len(p.numbered))
	for i, column := range p.numbered {
		query := "SELECT max(coalesce((SELECT next FROM " + counterTable + " WHERE table_name = ? AND column_name = ?), 1), " +
			"coalesce((SELECT max(" + dialect.Ident(column) + ") FROM " + dialect.Table(p.Table.Name) + "), 0) + 1)"
		if err := x.conn.QueryRowContext(ctx, query, p.Table.Name.Table, column).Scan(&counters[i]); err != nil {
			return nil, translate(err)
		}
	}
	return counters, nil
}

func (x *tx) setCounter(ctx context.Context, table targets.Name, column string, next int64) error {
	_, err := x.exec(ctx, createCounters+fmt.Sprintf("REPLACE INTO %s VALUES (%s, %s, %d)", counterTable, dialect.Text(table.Table), dialect.Text(column), next))
	return err
}

// Counters implements targets.CounterLister. A row id with no AUTOINCREMENT starts again by itself.
func (x *tx) Counters(ctx context.Context, table *targets.Table) (counters []targets.Counting, err error) {
	_, stored, err := findTable(ctx, x.conn, table.Name)
	if err != nil {
		return nil, translate(err)
	}
	for i, c := range table.Columns {
		if memo, _ := stored.memo(i); memo.Counter || c.HasDefault && autoincrements(table, stored, c.Name) {
			counters = append(counters, targets.Counting{Column: c.Name, Start: 1})
		}
	}
	return counters, nil
}

func autoincrements(table *targets.Table, stored definition, column string) bool {
	return slices.Equal(table.Key, []string{column}) && strings.Contains(strings.ToUpper(stored.String()), "AUTOINCREMENT")
}
