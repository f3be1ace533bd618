package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"copyfan/targets"
	"copyfan/targets/sqltext"
	"copyfan/targets/value"
)

// numbersSuffix marks the second index of a unique key with a numeric of no fixed scale.
// That is stored as text, in which 1.0 and 1.00 differ.
const numbersSuffix = "_copyfan_numbers"

func (x *tx) createIndex(ctx context.Context, c targets.CreateIndex) error {
	table := c.Table.Name
	name, err := x.freeName(ctx, cmp.Or(c.Name, table.Table+"_"+strings.Join(c.Columns, "_")+"_idx"), func(owner string) bool {
		return owner == table.Table && c.Name != "" // a repeat, which must fail
	})
	if err != nil {
		return err
	}
	on := dialect.Ident(name) + " ON " + dialect.Table(table) + " (" + dialect.Idents(c.Columns) + ")"
	if !c.Unique {
		_, err = x.exec(ctx, "CREATE INDEX "+on)
		return err
	}
	if _, err = x.exec(ctx, "CREATE UNIQUE INDEX "+on); err != nil {
		return err
	}
	return x.indexNumbers(ctx, table, name, c.Columns)
}

// indexNumbers keeps a unique key from holding one number in two spellings.
func (x *tx) indexNumbers(ctx context.Context, table targets.Name, index string, key []string) error {
	described, err := x.Describe(ctx, table)
	if err != nil {
		return err
	}
	unscaled := func(name string) bool {
		i := targets.FindColumn(described.Columns, name)
		return i >= 0 && described.Columns[i].Type.Is(value.Numeric) && described.Columns[i].Type.Precision == 0
	}
	if !slices.ContainsFunc(key, unscaled) {
		return nil
	}
	name, err := x.freeName(ctx, index+numbersSuffix, func(string) bool { return false })
	if err != nil {
		return err
	}
	_, err = x.exec(ctx, "CREATE UNIQUE INDEX "+dialect.Ident(name)+" ON "+dialect.Table(table)+" ("+sqltext.List(key, func(column string) string {
		if !unscaled(column) {
			return dialect.Ident(column)
		}
		return fmt.Sprintf("CASE WHEN instr(%[1]s, '.') THEN rtrim(rtrim(%[1]s, '0'), '.') ELSE %[1]s END", dialect.Ident(column))
	})+")")
	return err
}

// freeName numbers a name that is taken, unless its table may keep it, since one file holds every schema's indexes.
func (x *tx) freeName(ctx context.Context, base string, keeps func(owner string) bool) (string, error) {
	for n, name := 1, base; ; n, name = n+1, base+strconv.Itoa(n) {
		var owner string
		query := "SELECT tbl_name FROM sqlite_schema WHERE name = " + dialect.Text(name) + " COLLATE NOCASE"
		if err := sqltext.Each(ctx, x.conn, query, nothing, &owner); err != nil || owner == "" || keeps(owner) {
			return name, translate(err)
		}
	}
}
