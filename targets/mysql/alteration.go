package mysql

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// alteration gathers the clauses of one ALTER TABLE.
type alteration struct {
	*layout
	shown   string // by SHOW CREATE TABLE
	clauses []string
	guards  []guard
}

// guard finds rows that the clauses would change without a word.
type guard struct {
	condition string
	refusal   error
}

func (a *alteration) add(clause string) { a.clauses = append(a.clauses, clause) }

// keyLengths returns the columns, and the length that each must be cut to for one index to hold them.
func (a *alteration) keyLengths(names []string) (columns []*column, lengths []int64, err error) {
	var types []string
	for _, name := range names {
		c, err := a.column(name)
		if err != nil {
			return nil, nil, err
		}
		columns, types = append(columns, c), append(types, c.columnType)
	}
	return columns, fitKey(types), nil
}

// fitColumns shortens string columns until a key holds them whole. Columns that
// CreateTable did not make keep the type that their owner chose.
func (a *alteration) fitColumns(names []string) error {
	columns, lengths, err := a.keyLengths(names)
	for i, c := range columns {
		if lengths[i] == 0 || !c.created {
			continue
		}
		if err := a.retype(c, cutType(c.columnType, lengths[i])); err != nil {
			return err
		}
		a.guards = append(a.guards, guard{ // the server would drop trailing spaces
			fmt.Sprintf("CHAR_LENGTH(%s) > %d", plain.Ident(c.Name), lengths[i]),
			unsupported("table %q holds values that are too long for a key", a.table.Name).WithHint(keyLimitHint),
		})
	}
	return err
}

// matchIntegers gives each integer column its parent's type, which MySQL wants of a foreign key.
// A value that a smaller type cannot hold has no parent, so the key would refuse it anyway.
func (a *alteration) matchIntegers(fk targets.AddForeignKey, parent *layout) error {
	for i, name := range fk.Columns[:min(len(fk.Columns), len(fk.ParentColumns))] {
		c, err := a.column(name)
		p, parentErr := parent.column(fk.ParentColumns[i])
		if err := cmp.Or(err, parentErr); err != nil {
			return err
		}
		if !c.created || integerBits[c.dataType] == 0 || integerBits[p.dataType] == 0 || c.columnType == p.columnType {
			continue
		}
		if err := a.retype(c, p.columnType); err != nil {
			return err
		}
		least, most := p.integerRange()
		a.guards = append(a.guards, guard{fmt.Sprintf("%s NOT BETWEEN %d AND %d", plain.Ident(c.Name), least, most), noParent(c.Name)})
	}
	return nil
}

func noParent(column string) *pgerr.Error {
	return pgerr.New(pgerr.ForeignKeyViolation,
		"a value of column %q violates its foreign key: it is outside the parent's type", column)
}

// restoreIntegers undoes matchIntegers for the columns that it made smaller, and that no foreign key is left on.
func (a *alteration) restoreIntegers() error {
	for i := range a.columns {
		c := &a.columns[i]
		inKey := regexp.MustCompile(`FOREIGN KEY \([^)]*` + regexp.QuoteMeta(plain.Ident(c.Name)))
		if c.narrowed() && !inKey.MatchString(a.shown) {
			if err := a.retype(c, typeName(c.Type, false)); err != nil {
				return err
			}
		}
	}
	return nil
}

// retype changes only a column's type. MODIFY must repeat all the rest, and only
// SHOW CREATE TABLE spells a default faithfully.
func (a *alteration) retype(c *column, mysqlType string) error {
	name := plain.Ident(c.Name)
	_, rest, found := strings.Cut(a.shown, "\n  "+name+" "+c.columnType)
	if !found {
		return unsupported("the definition of column %q cannot be read", c.Name)
	}
	rest, _, _ = strings.Cut(rest, "\n")
	a.add("MODIFY " + name + " " + mysqlType + strings.TrimSuffix(rest, ","))
	return nil
}

func (a *alteration) addKey(columns []string) error {
	switch {
	case a.hasHiddenKey:
		a.add("DROP PRIMARY KEY, DROP COLUMN " + hiddenKey)
	case a.hasIndex("PRIMARY"):
		return pgerr.New(pgerr.InvalidTableDefinition, "multiple primary keys for a table are not allowed")
	}
	if slices.ContainsFunc(a.indexes, func(ix index) bool { return ix.name == counterIndex && ix.columns[0] == columns[0] }) {
		a.add("DROP INDEX " + counterIndex)
	}
	a.add("ADD PRIMARY KEY (" + plain.Idents(columns) + ")")
	return cmp.Or(a.fitColumns(columns), a.addTwin("PRIMARY", columns))
}

func (a *alteration) hasIndex(name string) bool {
	return slices.ContainsFunc(a.indexes, func(ix index) bool { return ix.name == name })
}

func (a *alteration) addIndex(c targets.CreateIndex) error {
	name := ""
	if c.Name != "" {
		name = plain.Ident(c.Name)
	}
	if c.Unique {
		a.add("ADD UNIQUE " + name + " (" + plain.Idents(c.Columns) + ")")
		return cmp.Or(a.fitColumns(c.Columns), a.addTwin(cmp.Or(c.Name, rand.Text()), c.Columns))
	}
	// A plain index does with a prefix of each long string.
	columns, lengths, err := a.keyLengths(c.Columns)
	parts := make([]string, len(columns))
	for i, column := range columns {
		if parts[i] = plain.Ident(column.Name); lengths[i] > 0 {
			parts[i] += fmt.Sprintf("(%d)", lengths[i])
		}
	}
	a.add("ADD INDEX " + name + " (" + strings.Join(parts, ", ") + ")")
	return err
}

func (a *alteration) setDefault(change targets.SetDefault) error {
	c, err := a.column(change.Column)
	if err != nil {
		return err
	}
	counter := change.Default != nil && change.Default.Kind == targets.Counter
	if !c.created {
		return a.setForeignDefault(c, change.Default, counter)
	}
	if counter && !slices.ContainsFunc(a.indexes, func(ix index) bool { return ix.columns[0] == c.Name }) {
		if a.hasHiddenKey || slices.ContainsFunc(a.columns, func(c column) bool { return c.counter() }) {
			return unsupported("a MySQL table can have only one counter")
		}
		a.add("ADD INDEX " + counterIndex + " (" + plain.Ident(c.Name) + ")")
	}
	if counter && !c.NotNull {
		a.guards = append(a.guards, guard{plain.Ident(c.Name) + " IS NULL", unsupported("AUTO_INCREMENT would replace the NULLs in column %q", c.Name)})
	}
	sql, err := columnDefinition(c.Definition(change.Default), c.columnType)
	a.add("MODIFY " + sql)
	return err
}

// setForeignDefault leaves the rest of a column that CreateTable did not make as it is.
func (a *alteration) setForeignDefault(c *column, d *targets.Default, counter bool) (err error) {
	action := "DROP DEFAULT"
	switch {
	case counter || c.counter():
		return unsupported("copyfan changes AUTO_INCREMENT only on columns that it created")
	case d != nil:
		action, err = defaultExpression(c, d)
		action = "SET DEFAULT " + action
	case !c.NotNull:
		action = "SET DEFAULT NULL"
	}
	a.add("ALTER COLUMN " + plain.Ident(c.Name) + " " + action)
	return err
}

func (a *alteration) setCounter(change targets.SetCounter) error {
	c, err := a.column(change.Column)
	if err != nil {
		return err
	}
	if !c.counter() || change.Next < 1 {
		return unsupported("column %q has no counter that MySQL can set to %d", c.Name, change.Next)
	}
	a.add(fmt.Sprintf("AUTO_INCREMENT = %d", change.Next))
	return nil
}
