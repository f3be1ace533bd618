package pgfamily

import (
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext"
	"copyfan/targets/value"
)

// DDL writes the schema changes that the family spells alike.
type DDL struct {
	sqltext.Dialect
	// Identity follows the type of a column that has a counter.
	Identity string
	// Now and RandomUUID are the expressions for those defaults.
	Now, RandomUUID string
}

// CreateTable takes columns whose types are the stored ones, spelled by Type.String.
func (d DDL) CreateTable(c targets.CreateTable) string {
	parts := make([]string, 0, len(c.Columns)+1)
	for _, column := range c.Columns {
		part := d.Ident(column.Name) + " " + column.Type.String()
		switch {
		case column.Default == nil:
		case column.Default.Kind == targets.Counter:
			part += " " + d.Identity
		default:
			part += " DEFAULT " + d.Default(column.Type, column.Default)
		}
		if column.NotNull {
			part += " NOT NULL"
		}
		parts = append(parts, part)
	}
	if len(c.Key) > 0 {
		parts = append(parts, "PRIMARY KEY ("+d.Idents(c.Key)+")")
	}
	return "CREATE TABLE " + d.Table(c.Table) + " (" + strings.Join(parts, ", ") + ")"
}

// Default is the expression for any default but a counter.
func (d DDL) Default(stored value.Type, def *targets.Default) string {
	switch def.Kind {
	case targets.Now:
		return d.Now
	case targets.RandomUUID:
		return d.RandomUUID
	default:
		return d.Literal(&targets.Column{Type: stored}, def.Value)
	}
}

// AlterColumn begins a change to one column, and ends with a space.
func (d DDL) AlterColumn(table *targets.Table, column string) string {
	return d.AlterTable(table) + "ALTER COLUMN " + d.Ident(column) + " "
}

// AlterTable begins a change to a table, and ends with a space.
func (d DDL) AlterTable(table *targets.Table) string {
	return "ALTER TABLE " + d.Table(table.Name) + " "
}

func (d DDL) createIndex(c targets.CreateIndex) string {
	sql := "CREATE INDEX "
	if c.Unique {
		sql = "CREATE UNIQUE INDEX "
	}
	if c.Name != "" {
		sql += d.Ident(c.Name) + " "
	}
	return sql + "ON " + d.Table(c.Table.Name) + " (" + d.Idents(c.Columns) + ")"
}

// Statement spells a change as one statement. It has none for counters and upkeep: 0A000.
func (d DDL) Statement(change targets.Change) (string, error) {
	switch c := change.(type) {
	case targets.CreateSchema:
		return "CREATE SCHEMA IF NOT EXISTS " + d.Ident(c.Schema), nil
	case targets.CreateTable:
		return d.CreateTable(c), nil
	case targets.DropTable:
		return "DROP TABLE " + d.Table(c.Table.Name), nil
	case targets.RenameTable:
		return d.AlterTable(c.Table) + "RENAME TO " + d.Ident(c.To), nil
	case targets.AddKey:
		return d.AlterTable(c.Table) + "ADD PRIMARY KEY (" + d.Idents(c.Columns) + ")", nil
	case targets.CreateIndex:
		return d.createIndex(c), nil
	case targets.AddForeignKey:
		return d.addForeignKey(c)
	case targets.SetDefault:
		column, err := ColumnOf(c.Table, c.Column)
		switch {
		case err != nil:
			return "", err
		case c.Default == nil:
			return d.AlterColumn(c.Table, column.Name) + "DROP DEFAULT", nil
		case c.Default.Kind != targets.Counter:
			return d.AlterColumn(c.Table, column.Name) + "SET DEFAULT " + d.Default(column.Type, c.Default), nil
		}
	}
	return "", pgerr.New(pgerr.FeatureNotSupported, "the target cannot make this change to a table")
}

func (d DDL) addForeignKey(c targets.AddForeignKey) (string, error) {
	sql := d.AlterTable(c.Table) + "ADD "
	if c.Name != "" {
		sql += "CONSTRAINT " + d.Ident(c.Name) + " "
	}
	sql += "FOREIGN KEY (" + d.Idents(c.Columns) + ") REFERENCES " + d.Table(c.Parent.Name)
	if len(c.ParentColumns) > 0 {
		sql += " (" + d.Idents(c.ParentColumns) + ")"
	}
	for _, on := range [...]struct{ event, action string }{{"DELETE", c.OnDelete}, {"UPDATE", c.OnUpdate}} {
		if on.action == "" {
			continue
		}
		if !slices.Contains([]string{"NO ACTION", "RESTRICT", "CASCADE", "SET NULL", "SET DEFAULT"}, strings.ToUpper(on.action)) {
			return "", pgerr.New(pgerr.FeatureNotSupported, "foreign key action %q is not supported", on.action)
		}
		sql += " ON " + on.event + " " + on.action
	}
	if c.Deferred {
		sql += " DEFERRABLE INITIALLY DEFERRED"
	}
	return sql, nil
}

// ColumnOf finds a table's column, or fails with 42703.
func ColumnOf(table *targets.Table, name string) (*targets.Column, error) {
	i := targets.FindColumn(table.Columns, name)
	if i < 0 {
		return nil, pgerr.New(pgerr.UndefinedColumn, "column %q of relation %q does not exist", name, table.Name.Table)
	}
	return &table.Columns[i], nil
}
