package mysql

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext"
)

// counterIndex is the index that AUTO_INCREMENT needs until the column has a key.
const counterIndex = "copyfan_counter"

func unsupported(format string, args ...any) *pgerr.Error {
	return pgerr.New(pgerr.FeatureNotSupported, format, args...)
}

// Apply makes each change with one statement where it can, as MySQL commits every one.
func (x *tx) Apply(ctx context.Context, change targets.Change) error {
	if x.begun {
		return unsupported("MySQL cannot change a table inside a transaction")
	}
	return x.run(ctx, func(ctx context.Context) error {
		switch c := change.(type) {
		case targets.CreateTable:
			return x.createTable(ctx, c.Unambiguous())
		case targets.DropTable:
			if err := sqltext.CheckUnreferenced(c.Table); err != nil {
				return err
			}
			return x.define(ctx, "DROP TABLE "+plain.Table(c.Table.Name))
		case targets.RenameTable:
			if err := checkName(c.To); err != nil {
				return err
			}
			return x.define(ctx, "RENAME TABLE "+plain.Table(c.Table.Name)+" TO "+plain.Table(targets.Name{Schema: c.Table.Name.Schema, Table: c.To}))
		case targets.AddKey:
			return x.alter(ctx, c.Table, func(a *alteration) error { return a.addKey(c.Columns) })
		case targets.CreateIndex:
			return x.alter(ctx, c.Table, func(a *alteration) error { return a.addIndex(c) })
		case targets.AddForeignKey:
			return x.addForeignKey(ctx, c)
		case targets.DropConstraint:
			return x.dropConstraint(ctx, c)
		case targets.SetDefault:
			return x.alter(ctx, c.Table, func(a *alteration) error { return a.setDefault(c) })
		case targets.SetCounter:
			return x.alter(ctx, c.Table, func(a *alteration) error { return a.setCounter(c) })
		case targets.Maintain:
			return x.maintain(ctx, c)
		}
		return unsupported("MySQL has no schemas inside a database")
	})
}

func (x *tx) define(ctx context.Context, statement string) error {
	_, err := x.conn.ExecContext(ctx, statement)
	if e := translate(err); e != nil && pgerr.From(e).Code == pgerr.ConnectionFailure {
		return pgerr.From(e).WithClass(pgerr.Unknown) // it commits by itself
	}
	return err
}

func (x *tx) createTable(ctx context.Context, c targets.CreateTable) error {
	err := checkName(c.Table.Table)
	if err != nil {
		return err
	}
	for _, offPage := range []bool{false, true} {
		var items []string
		if items, err = x.tableItems(c, offPage); err != nil {
			return err
		}
		err = x.define(ctx, fmt.Sprintf("CREATE TABLE %s (%s) ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4 COLLATE=%s",
			plain.Table(c.Table), strings.Join(items, ", "), x.collation()))
		if errorNumber(err) != errRowTooLarge {
			break
		}
	}
	return err
}

func (s *server) tableItems(c targets.CreateTable, offPage bool) ([]string, error) {
	if len(c.Columns) == 0 {
		return nil, unsupported("a MySQL table needs at least one column")
	}
	var keyTypes, columns, indexes []string
	for _, def := range c.Columns {
		if slices.Contains(c.Key, def.Name) {
			keyTypes = append(keyTypes, typeName(def.Type, false))
		}
	}
	lengths, key := fitKey(keyTypes), make([]twinPart, len(c.Key))
	for _, def := range c.Columns {
		mysqlType := typeName(def.Type, offPage)
		if slices.Contains(c.Key, def.Name) {
			if mysqlType = keyTypes[0]; lengths[0] > 0 {
				mysqlType = cutType(mysqlType, lengths[0])
			}
			keyTypes, lengths, def.NotNull = keyTypes[1:], lengths[1:], true
			key[slices.Index(c.Key, def.Name)] = twinPart{def.Name, mysqlType, def.Type}
		}
		sql, err := columnDefinition(def, mysqlType)
		if err != nil {
			return nil, err
		}
		columns = append(columns, sql)
		if def.Default != nil && def.Default.Kind == targets.Counter && slices.Index(c.Key, def.Name) != 0 {
			indexes = []string{"INDEX " + counterIndex + " (" + plain.Ident(def.Name) + ")"}
		}
	}
	if len(c.Key) > 0 {
		indexes = append(indexes, "PRIMARY KEY ("+plain.Idents(c.Key)+")")
	}
	return slices.Concat(columns, indexes, s.twinItems("PRIMARY", key)), nil
}

// alter runs the clauses that build adds as one ALTER TABLE.
func (x *tx) alter(ctx context.Context, table *targets.Table, build func(*alteration) error) (err error) {
	a := &alteration{}
	if a.shown, err = x.showCreate(ctx, table.Name); err != nil {
		return err
	}
	if a.layout, err = x.target.layoutAs(ctx, x.session, table.Name, a.shown); err != nil {
		return err
	}
	if err := build(a); err != nil || len(a.clauses) == 0 {
		return err
	}
	for _, g := range a.guards {
		var found bool
		query := "SELECT EXISTS (SELECT 1 FROM " + plain.Table(table.Name) + " WHERE " + g.condition + ")"
		if err := x.conn.QueryRowContext(ctx, query).Scan(&found); err != nil {
			return err
		}
		if found {
			return g.refusal
		}
	}
	return x.define(ctx, "ALTER TABLE "+plain.Table(table.Name)+" "+strings.Join(a.clauses, ", "))
}

// madeUpName names a foreign key. The name that MySQL would give it is too long if the table's is long.
func madeUpName() string { return strings.ToLower(rand.Text()[:12]) + "_fkey" }

func (x *tx) addForeignKey(ctx context.Context, c targets.AddForeignKey) error {
	if strings.EqualFold(c.OnDelete, "SET DEFAULT") || strings.EqualFold(c.OnUpdate, "SET DEFAULT") {
		return unsupported("MySQL has no foreign keys with SET DEFAULT")
	}
	// With no database of its own, the parent would be looked for in the child's.
	parent := *c.Parent
	if parent.Name.Schema == "" {
		parent.Name.Schema = x.target.database
	}
	c.Parent = &parent
	if len(c.ParentColumns) == 0 {
		c.ParentColumns = parent.Key
	}
	shown, _ := x.showCreate(ctx, parent.Name) // layoutAs finds out why there is none
	parentLayout, err := x.target.layoutAs(ctx, x.session, parent.Name, shown)
	if err != nil {
		return err
	}
	c.Name = cmp.Or(c.Name, madeUpName())
	add := func(a *alteration) error {
		a.add("ADD " + plain.ForeignKey(c))
		return cmp.Or(a.matchIntegers(c, parentLayout), a.fitColumns(c.Columns))
	}
	err = x.alter(ctx, c.Table, add)
	// A name is taken for the whole database, not for one table. MariaDB tells only InnoDB's number.
	if n := errorNumber(err); n == 1826 || n == 1061 || n == 1005 && strings.Contains(err.Error(), "errno: 121") {
		c.Name = madeUpName()
		err = x.alter(ctx, c.Table, add)
	}
	if n := errorNumber(err); n == 1005 || n == 1215 || n == 1822 || n == 1830 || n == 6125 {
		return unsupported("MySQL cannot hold this foreign key: %v", err)
	}
	return err
}

// maintain has no use for Vacuum: InnoDB purges by itself.
func (x *tx) maintain(ctx context.Context, c targets.Maintain) error {
	if !c.Analyze {
		return nil
	}
	var kind, text string
	return sqltext.Each(ctx, x.conn, "ANALYZE TABLE "+plain.Table(c.Table.Name), func() error {
		if strings.EqualFold(kind, "error") {
			return pgerr.New(pgerr.SystemError, "could not analyze %q: %s", c.Table.Name, text)
		}
		return nil
	}, new(string), new(string), &kind, &text)
}
