package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext"
	"copyfan/targets/value"
)

// hiddenKey is the column that MySQL adds to a keyless table under sql_generate_invisible_primary_key.
const hiddenKey = "my_row_id"

// layout is what the catalog says of a table itself.
type layout struct {
	server
	table        targets.Table // without the foreign keys to it
	definition   string        // as SHOW CREATE TABLE gave it; empty when the layout must not be used again
	columns      []column
	indexes      []index // the primary key first
	hasHiddenKey bool
}

type index struct {
	name    string
	unique  bool
	columns []string // an expression has no name
	partial bool     // it holds only a prefix of some column
}

func (l *layout) column(name string) (*column, error) {
	i := slices.IndexFunc(l.columns, func(c column) bool { return strings.EqualFold(c.Name, name) })
	if i < 0 {
		return nil, pgerr.New(pgerr.UndefinedColumn, "column %q does not exist in the MySQL table", name)
	}
	return &l.columns[i], nil
}

// readLayout reads a table from information_schema in one round trip.
func (t *Target) readLayout(ctx context.Context, s session, name targets.Name) (*layout, error) {
	l := &layout{server: *s.server, table: targets.Table{Name: name}}
	queries := layoutQueries
	steps := []func(*sql.Rows) error{l.readTable, l.readColumns, l.readIndexes}
	if s.mariaDB {
		queries, steps = queries+checksQuery, append(steps, l.readJSONChecks)
	}
	rows, err := s.conn.QueryContext(ctx, fmt.Sprintf(queries, plain.Text(cmp.Or(name.Schema, t.database)), plain.Text(name.Table)))
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for i, step := range steps {
		if i > 0 && !rows.NextResultSet() {
			return nil, cmp.Or(rows.Err(), errors.New("the catalog's answer was cut short"))
		}
		if err := step(rows); err != nil {
			return nil, err
		}
	}
	if len(l.columns) == 0 {
		return nil, missingTable(name)
	}
	l.finish()
	return l, nil
}

const (
	layoutQueries = `SELECT table_type, COALESCE((SELECT transactions = 'YES' FROM information_schema.engines e WHERE e.engine = t.engine), 0)
			FROM information_schema.tables t WHERE table_schema = %[1]s AND table_name = %[2]s;
		SELECT column_name, is_nullable = 'NO', COALESCE(column_default, 'NULL') <> 'NULL', COALESCE(column_default, ''),
			data_type, column_type, extra,
			COALESCE(character_set_name, ''), COALESCE(collation_name, ''), column_comment, COALESCE(character_maximum_length, 0),
			COALESCE(character_octet_length, 0), COALESCE(numeric_precision, 0), COALESCE(CAST(COALESCE(numeric_scale, datetime_precision) AS SIGNED), -1)
			FROM information_schema.columns WHERE table_schema = %[1]s AND table_name = %[2]s ORDER BY ordinal_position;
		SELECT index_name, non_unique = 0, COALESCE(column_name, ''), sub_part IS NOT NULL FROM information_schema.statistics
			WHERE table_schema = %[1]s AND table_name = %[2]s ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index`
	checksQuery = "; SELECT check_clause FROM information_schema.check_constraints WHERE constraint_schema = %[1]s AND table_name = %[2]s"
)

func (l *layout) readTable(rows *sql.Rows) error {
	var kind string
	var transactional bool
	return sqltext.EachRow(rows, func() error {
		if strings.Contains(kind, "VIEW") {
			return pgerr.New(pgerr.WrongObjectType, "%q is a view in MySQL, not a table", l.table.Name)
		}
		l.table.NoRollback = !transactional
		return nil
	}, &kind, &transactional)
}

func (l *layout) readColumns(rows *sql.Rows) error {
	c := column{server: l.server}
	return sqltext.EachRow(rows, func() error {
		if c.Name == hiddenKey && c.counter() && strings.Contains(c.extra, "INVISIBLE") {
			l.hasHiddenKey = true
			return nil
		}
		if strings.HasPrefix(c.Name, twinPrefix) && strings.Contains(c.extra, "INVISIBLE") {
			return nil
		}
		resolved := c
		resolved.resolve()
		l.columns = append(l.columns, resolved)
		return nil
	}, &c.Name, &c.NotNull, &c.HasDefault, &c.filling, &c.dataType, &c.columnType, &c.extra, &c.charset, &c.collation, &c.comment,
		&c.chars, &c.octets, &c.precision, &c.scale)
}

func (l *layout) readIndexes(rows *sql.Rows) error {
	var next index
	var name string
	var partial bool
	return sqltext.EachRow(rows, func() error {
		if len(l.indexes) == 0 || l.indexes[len(l.indexes)-1].name != next.name {
			l.indexes = append(l.indexes, next)
		}
		last := &l.indexes[len(l.indexes)-1]
		last.columns, last.partial = append(last.columns, name), last.partial || partial
		return nil
	}, &next.name, &next.unique, &name, &partial)
}

// readJSONChecks finds MariaDB's JSON columns, which are LONGTEXT with a check.
func (l *layout) readJSONChecks(rows *sql.Rows) error {
	var clause string
	return sqltext.EachRow(rows, func() error {
		for i := range l.columns {
			if c := &l.columns[i]; c.Type.Is(value.Text) && clause == "json_valid("+plain.Ident(c.Name)+")" {
				c.Type = value.Type{Kind: value.JSON}
			}
		}
		return nil
	}, &clause)
}

func (l *layout) finish() {
	for _, c := range l.columns {
		l.table.Columns = append(l.table.Columns, c.Column)
	}
	var keys [][]string
	for _, ix := range l.indexes {
		if l.isKey(ix) {
			keys = append(keys, ix.columns)
			l.table.OrderMatters = l.table.OrderMatters || ix.partial || slices.ContainsFunc(ix.columns, l.mergesKeys)
		}
	}
	l.table.Key = sqltext.FirstKey(l.table.Columns, keys)
	l.table.OrderMatters = l.table.OrderMatters || len(keys) > 1 || len(keys) == 1 && l.table.Key == nil
}

// isKey reports whether an index is unique, and neither a twin nor MySQL's own.
func (l *layout) isKey(ix index) bool {
	return ix.unique && !strings.HasPrefix(ix.name, twinPrefix) && (ix.name != "PRIMARY" || !l.hasHiddenKey)
}

// mergesKeys reports whether MySQL holds two values of a column equal that PostgreSQL would not.
func (l *layout) mergesKeys(name string) bool {
	c, err := l.column(name)
	if err != nil || c.storage != asText {
		return false
	}
	noPad := strings.HasSuffix(c.collation, "_0900_bin") || strings.HasSuffix(c.collation, "_nopad_bin")
	return !noPad && (!strings.HasSuffix(c.collation, "_bin") || !c.Type.Is(value.Char))
}
