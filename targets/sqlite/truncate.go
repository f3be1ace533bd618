package sqlite

import (
	"context"
	"strings"

	"copyfan/targets"
	"copyfan/targets/sqltext"
)

// triggersQuery finds the triggers of a table, and of those that a DELETE cascades to, in the order of their creation.
const triggersQuery = `WITH RECURSIVE emptied(name) AS (SELECT $table
		UNION SELECT s.name FROM emptied e, sqlite_schema s, pragma_foreign_key_list(s.name) f
		WHERE s.type = 'table' AND s.sql LIKE '%REFERENCES%' AND f."table" = e.name COLLATE NOCASE)
	SELECT name, sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name COLLATE NOCASE IN emptied ORDER BY rowid`

// truncate runs a DELETE, SQLite having no TRUNCATE. That must set off no trigger,
// so they are dropped and created again, which no other connection sees.
func (x *tx) truncate(ctx context.Context, table targets.Name) (int64, error) {
	if err := x.lock(ctx); err != nil {
		return 0, err
	}
	var name, sql, drops string
	var creations []string
	err := sqltext.Each(ctx, x.conn, strings.Replace(triggersQuery, "$table", dialect.Text(table.Table), 1), func() error {
		drops, creations = drops+"DROP TRIGGER "+dialect.Ident(name)+"; ", append(creations, sql)
		return nil
	}, &name, &sql)
	if err != nil {
		return 0, translate(err)
	}
	n, err := x.exec(ctx, drops+"DELETE FROM "+dialect.Table(table))
	for i := 0; err == nil && i < len(creations); i++ {
		_, err = x.exec(ctx, creations[i])
	}
	return n, err
}
