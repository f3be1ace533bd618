package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext"
	"copyfan/targets/value"
)

// keySuffix marks the unique index that stands for a primary key added after creation.
const keySuffix = "_pkey"

func (x *tx) Apply(ctx context.Context, change targets.Change) error {
	if c, ok := change.(targets.Maintain); ok {
		return x.maintain(ctx, c)
	}
	// The savepoint makes a change of several statements all or nothing.
	if _, err := x.exec(ctx, "SAVEPOINT copyfan_change"); err != nil {
		return err
	}
	err := x.apply(ctx, change)
	end := "RELEASE copyfan_change"
	if err != nil {
		end = "ROLLBACK TO copyfan_change; " + end
	}
	return cmp.Or(err, x.control(ctx, end))
}

func (x *tx) apply(ctx context.Context, change targets.Change) (err error) {
	switch c := change.(type) {
	case targets.CreateTable:
		if c.Table.Schema != "" && c.Table.Schema != "main" {
			return pgerr.New(pgerr.InvalidSchemaName, "SQLite has no schema %q", c.Table.Schema)
		}
		c = c.Unambiguous()
		if _, err = x.exec(ctx, createTable(c)); err == nil {
			err = x.addTwin(ctx, c.Table, c.Table.Table, c.Key)
		}
	case targets.DropTable:
		err = x.dropTable(ctx, c.Table.Name)
	case targets.RenameTable:
		_, err = x.exec(ctx, "ALTER TABLE "+dialect.Table(c.Table.Name)+" RENAME TO "+dialect.Ident(c.To)+"; "+createCounters+
			"UPDATE OR REPLACE "+counterTable+" SET table_name = "+dialect.Text(c.To)+" WHERE table_name = "+dialect.Text(c.Table.Name.Table))
	case targets.AddKey:
		err = x.addKey(ctx, c)
	case targets.CreateIndex:
		err = x.createIndex(ctx, c)
	case targets.AddForeignKey:
		err = x.addForeignKey(ctx, c)
	case targets.DropConstraint:
		err = x.dropConstraint(ctx, c)
	case targets.SetDefault:
		err = x.setDefault(ctx, c)
	case targets.SetCounter:
		err = x.moveCounter(ctx, c)
	default:
		err = pgerr.New(pgerr.FeatureNotSupported, "SQLite has no schemas")
	}
	return err
}

func createTable(c targets.CreateTable) string {
	var items []string
	for _, column := range c.Columns {
		column.NotNull = column.NotNull || slices.Contains(c.Key, column.Name)
		items = append(items, columnDefinition(column))
	}
	if len(c.Key) > 0 {
		items = append(items, "\n  PRIMARY KEY ("+dialect.Idents(c.Key)+")")
	}
	return "CREATE TABLE " + dialect.Table(c.Table) + " (" + strings.Join(items, ",") + "\n)"
}

const (
	nowSQL  = "rtrim(rtrim(strftime('%s', 'now'), '0'), '.')"
	uuidSQL = "lower(printf('%s-%s-4%.3s-%X%.3s-%s', hex(randomblob(4)), hex(randomblob(2)), hex(randomblob(2)), 8 + (random() & 3), hex(randomblob(2)), hex(randomblob(6))))"
)

func columnDefinition(c targets.ColumnDef) string {
	memo := sqltext.Memo{Type: c.Type, Exact: c.Exact, Counter: c.Default != nil && c.Default.Kind == targets.Counter}
	sql := "\n  " + dialect.Ident(c.Name) + " " + typeName(c.Type) + " /*" + memo.String() + "*/"
	if c.NotNull {
		sql += " NOT NULL"
	}
	switch {
	case c.Default == nil || memo.Counter:
		return sql
	case c.Default.Kind == targets.Now:
		return sql + " DEFAULT (" + now(c.Type) + ")"
	case c.Default.Kind == targets.RandomUUID:
		return sql + " DEFAULT (" + uuidSQL + ")"
	}
	return sql + " DEFAULT " + literal(&targets.Column{Type: c.Type}, c.Default.Value)
}

// now is the present in UTC, in the canonical form of the type.
func now(t value.Type) string {
	format := "%Y-%m-%d %H:%M:%f"
	switch {
	case t.Is(value.Date):
		return "date('now')"
	case t.Is(value.Time, value.TimeTZ):
		format = "%H:%M:%f"
	}
	if t.Is(value.Time, value.Timestamp) {
		return fmt.Sprintf(nowSQL, format)
	}
	return fmt.Sprintf(nowSQL, format) + " || '+00'"
}

func (x *tx) dropTable(ctx context.Context, name targets.Name) error {
	// SQLite's DROP deletes the rows first, which would cascade to other tables.
	table, err := x.Describe(ctx, name)
	if err != nil {
		return err
	}
	if err := sqltext.CheckUnreferenced(table); err != nil {
		return err
	}
	_, err = x.exec(ctx, "DROP TABLE "+dialect.Table(name)+"; "+createCounters+
		"DELETE FROM "+counterTable+" WHERE table_name = "+dialect.Text(name.Table))
	return err
}

// addKey makes a unique index of NOT NULL columns, which spares copying the table.
func (x *tx) addKey(ctx context.Context, c targets.AddKey) error {
	var keyed bool
	query := "SELECT EXISTS (SELECT 1 FROM pragma_table_info(?1) WHERE pk) OR EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE name GLOB ?2)"
	if err := x.conn.QueryRowContext(ctx, query, c.Table.Name.Table, "*"+keySuffix+"*").Scan(&keyed); err != nil {
		return translate(err)
	}
	if keyed {
		return pgerr.New(pgerr.InvalidTableDefinition, "multiple primary keys for table %q are not allowed", c.Table.Name)
	}
	for _, column := range c.Columns {
		if i := targets.FindColumn(c.Table.Columns, column); i >= 0 && c.Table.Columns[i].NotNull {
			continue
		}
		_, err := x.exec(ctx, "ALTER TABLE "+dialect.Table(c.Table.Name)+" ALTER COLUMN "+dialect.Ident(column)+" SET NOT NULL")
		if pgerr.Is(err, pgerr.IntegrityConstraintViolation) {
			return sqltext.NullRefused(c.Table, column)
		} else if err != nil {
			return err
		}
	}
	return x.createIndex(ctx, targets.CreateIndex{Table: c.Table, Name: c.Table.Name.Table + keySuffix, Columns: c.Columns, Unique: true})
}

func (x *tx) addForeignKey(ctx context.Context, c targets.AddForeignKey) error {
	name, stored, err := findTable(ctx, x.conn, c.Table.Name)
	if err != nil {
		return err
	}
	stored.items = append(stored.items, "\n  "+dialect.ForeignKey(c)+"\n")
	if err := x.redefine(ctx, name, stored); err != nil {
		return err
	}
	return x.checkForeignKeys(ctx, "s.name = "+dialect.Text(name.Table))
}

func (x *tx) setDefault(ctx context.Context, c targets.SetDefault) error {
	table, err := x.Describe(ctx, c.Table.Name)
	if err != nil {
		return err
	}
	i := targets.FindColumn(table.Columns, c.Column)
	if i < 0 {
		return pgerr.New(pgerr.UndefinedColumn, "column %q of relation %q does not exist", c.Column, table.Name)
	}
	_, stored, err := findTable(ctx, x.conn, table.Name)
	if err != nil {
		return err
	}
	if _, ours := stored.memo(i); !ours {
		// Rows older than an ADD COLUMN read their value from the default.
		return pgerr.New(pgerr.FeatureNotSupported, "SQLite can change the default only of a column that was created through copyfan")
	}
	column := table.Columns[i]
	stored.items[i] = columnDefinition(column.Definition(c.Default))
	return x.redefine(ctx, table.Name, stored)
}

// redefine replaces a table's stored definition. It is the way that SQLite's manual
// gives for changes that ALTER TABLE lacks and that leave the rows as they are.
func (x *tx) redefine(ctx context.Context, name targets.Name, d definition) error {
	ctx = context.WithoutCancel(ctx)
	var version int64
	if err := x.conn.QueryRowContext(ctx, "PRAGMA schema_version").Scan(&version); err != nil {
		return translate(err)
	}
	_, err := x.exec(ctx, fmt.Sprintf("PRAGMA writable_schema = on; UPDATE sqlite_schema SET sql = %s WHERE type = 'table' AND name = %s",
		dialect.Text(d.String()), dialect.Text(name.Table)))
	// Reading the table parses the new definition, so that a faulty one is rolled back. The version is set
	// after the reset, since only that makes a rollback clear the connection's copy of the schema.
	_, reload := x.exec(ctx, fmt.Sprintf("PRAGMA writable_schema = reset; PRAGMA schema_version = %d; SELECT 1 FROM %s LIMIT 0", version+1, dialect.Table(name)))
	return cmp.Or(err, reload)
}

func (x *tx) moveCounter(ctx context.Context, c targets.SetCounter) error {
	name, stored, err := findTable(ctx, x.conn, c.Table.Name)
	if err != nil {
		return err
	}
	if memo, _ := stored.memo(targets.FindColumn(c.Table.Columns, c.Column)); memo.Counter {
		return x.setCounter(ctx, name, c.Column, c.Next)
	}
	if !autoincrements(c.Table, stored, c.Column) {
		if c.Restart { // a row id starts again by itself once the table is empty
			return nil
		}
		return pgerr.New(pgerr.FeatureNotSupported, "column %q has no counter that SQLite can set", c.Column)
	}
	_, err = x.exec(ctx, fmt.Sprintf("DELETE FROM sqlite_sequence WHERE name = %[1]s; INSERT INTO sqlite_sequence VALUES (%[1]s, %d)", dialect.Text(name.Table), c.Next-1))
	return err
}

// maintain has no use for Vacuum: SQLite reuses free pages, and its VACUUM rewrites the whole file.
func (x *tx) maintain(ctx context.Context, c targets.Maintain) (err error) {
	if c.Analyze {
		_, err = x.exec(ctx, "ANALYZE "+dialect.Table(c.Table.Name))
	}
	return err
}
