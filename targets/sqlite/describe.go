package sqlite

import (
	"context"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext"
	"copyfan/targets/value"
)

// layout is what the catalog says of a table.
type layout struct {
	table      *targets.Table
	version    int64    // of the file's schema, from before the table was read
	resolves   bool     // its definition may have ON CONFLICT clauses
	loose      []string // columns that another program made, where a value can have several spellings
	converting []string // columns whose affinity turns text into numbers
	counters   []string // serial columns, which copyfan numbers
	keyTwin    string   // the expressions of the key's second index, if it has one
}

// IsLayout implements targets.Layout.
func (*layout) IsLayout() {}

func layoutOf(table *targets.Table) (*layout, error) {
	l, ok := table.Layout.(*layout)
	if !ok {
		return nil, pgerr.New(pgerr.InternalError, "table %q was used before it was described", table.Name)
	}
	return l, nil
}

func describe(ctx context.Context, q sqltext.Querier, name targets.Name) (*layout, error) {
	name, stored, err := findTable(ctx, q, name)
	if err != nil {
		return nil, err
	}
	d := describer{q: q, name: dialect.Text(name.Table), stored: stored}
	d.layout = layout{table: &targets.Table{Name: name}, resolves: strings.Contains(strings.ToUpper(stored.String()), "CONFLICT")}
	for _, step := range []func(context.Context) error{d.readColumns, d.readKeys, d.readKeyTwin, d.readReferrers, d.readTriggers} {
		if err := step(ctx); err != nil {
			return nil, translate(err)
		}
	}
	d.table.Layout = &d.layout
	return &d.layout, nil
}

// findTable returns a table's name as SQLite spells it, and its definition.
func findTable(ctx context.Context, q sqltext.Querier, name targets.Name) (found targets.Name, stored definition, err error) {
	var sql string
	if name.Schema == "" || name.Schema == "main" {
		query := "SELECT name, sql FROM sqlite_schema WHERE type = 'table' AND name = " + dialect.Text(name.Table) + " COLLATE NOCASE"
		err = sqltext.Each(ctx, q, query, nothing, &found.Table, &sql)
	}
	if err == nil && sql == "" {
		err = pgerr.New(pgerr.UndefinedTable, "relation %q does not exist", name)
	}
	return found, parseDefinition(sql), translate(err)
}

func nothing() error { return nil }

type describer struct {
	q      sqltext.Querier
	name   string // as a literal
	stored definition
	layout
}

func (d *describer) readColumns(ctx context.Context) error {
	var c targets.Column
	var declared string
	var position int
	// An INTEGER PRIMARY KEY with no index of its own is the row id, which SQLite numbers.
	query := `SELECT cid, name, type, "notnull" OR pk, hidden > 0, dflt_value IS NOT NULL OR
		pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(` + d.name + `) WHERE origin = 'pk')
		FROM pragma_table_xinfo(` + d.name + `) WHERE hidden <> 1 ORDER BY cid`
	return sqltext.Each(ctx, d.q, query, func() error {
		memo, ours := d.stored.memo(position)
		c.Type, c.Exact = memo.Type, memo.Exact
		if !ours {
			c.Type = nearestType(declared)
		}
		if !ours && (!c.Type.Is(value.Text, value.Varchar) || !holdsText(declared)) {
			d.loose = append(d.loose, c.Name)
		}
		if memo.Counter {
			c.HasDefault = true
			d.counters = append(d.counters, c.Name)
		}
		if convertsNumbers(declared) {
			d.converting = append(d.converting, c.Name)
		}
		d.table.Columns = append(d.table.Columns, c)
		return nil
	}, &position, &c.Name, &declared, &c.NotNull, &c.Generated, &c.HasDefault)
}

func (d *describer) readKeys(ctx context.Context) error {
	var keys [][]string
	var index, last, column string
	var binary bool
	// The primary key comes first, then the index that AddKey made. A column of a partial
	// index or an expression has no name, which keeps that index from being the key.
	query := `SELECT '', name, 1, 0 AS rank, pk AS position FROM pragma_table_info(` + d.name + `) WHERE pk
		UNION ALL SELECT iif(l.origin = 'pk', '', l.name), iif(l.partial, '', coalesce(i.name, '')), i.coll = 'BINARY' COLLATE NOCASE,
			2 - (l.name GLOB '*` + keySuffix + `*'), i.seqno
		FROM pragma_index_list(` + d.name + `) l, pragma_index_xinfo(l.name) i WHERE l."unique" AND i.key AND l.name NOT GLOB '*` + twinSuffix + `*'
		ORDER BY rank, 1, position`
	err := sqltext.Each(ctx, d.q, query, func() error {
		d.table.OrderMatters = d.table.OrderMatters || !binary
		switch {
		case index == "" && len(keys) > 0 && slices.Contains(keys[0], column): // the primary key's own index
			return nil
		case len(keys) == 0 || index != last:
			keys = append(keys, nil)
		}
		last, keys[len(keys)-1] = index, append(keys[len(keys)-1], column)
		return nil
	}, &index, &column, &binary, new(int), new(int))
	d.table.Key = sqltext.FirstKey(d.table.Columns, keys)
	d.table.OrderMatters = d.table.OrderMatters || len(keys) > 1 || len(keys) == 1 && d.table.Key == nil
	return err
}

func (d *describer) readKeyTwin(ctx context.Context) error {
	twin := twinOf(d.table, d.table.Key)
	if twin == "" {
		return nil
	}
	query := "SELECT 1 FROM sqlite_schema WHERE type = 'index' AND tbl_name = " + d.name +
		" AND instr(sql, " + dialect.Text(" ("+twin+")") + ")"
	return sqltext.Each(ctx, d.q, query, func() error { d.keyTwin = twin; return nil }, new(int))
}

func (d *describer) readReferrers(ctx context.Context) error {
	var r targets.Referrer
	query := `SELECT s.name, max(f.on_delete NOT IN ('NO ACTION', 'RESTRICT')) FROM sqlite_schema s, pragma_foreign_key_list(s.name) f
		WHERE s.type = 'table' AND s.sql LIKE '%REFERENCES%' AND f."table" = ` + d.name + ` COLLATE NOCASE GROUP BY s.name`
	return sqltext.Each(ctx, d.q, query, func() error {
		if strings.EqualFold(r.Table.Table, d.table.Name.Table) {
			d.table.SelfReferring = true
		} else {
			d.table.Referrers = append(d.table.Referrers, r)
		}
		return nil
	}, &r.Table.Table, &r.Cascades)
}

func (d *describer) readTriggers(ctx context.Context) error {
	query := "SELECT count(*) > 0 FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = " + d.name + " COLLATE NOCASE"
	return sqltext.Each(ctx, d.q, query, nothing, &d.table.Triggered)
}
