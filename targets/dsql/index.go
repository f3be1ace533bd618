package dsql

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"

	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/sqltext"
)

// A twin is a second unique index of a key that is stored as text, by the expressions that
// make equal values equal. That of the primary key is named by this and the table's label.
const keyTwinPrefix, twinPrefix = "copyfan_key_", "copyfan_twin_"

// twinOf returns the expressions of a key's twin, or "" if it needs none.
func twinOf(columns []targets.Column, key []string) string {
	return sqltext.PostgresEquality.Key(dialect, key, sqltext.DeclaredIn(columns))
}

// twinName names the twin of a unique index.
func twinName(index string) string {
	sum := sha256.Sum256([]byte(index))
	return fmt.Sprintf("%s%x", twinPrefix, sum[:12])
}

// madeUpName names an index or a constraint, so that it can be dropped if its job fails.
func madeUpName(suffix string) string { return strings.ToLower(rand.Text()[:12]) + "_" + suffix }

func (t *Target) createIndex(ctx context.Context, c targets.CreateIndex) error {
	table, name := c.Table.Name, cmp.Or(c.Name, madeUpName("idx"))
	if err := t.buildIndex(ctx, table, name, c.Unique, ddl.Idents(c.Columns)); err != nil {
		return err
	}
	twin := twinOf(c.Table.Columns, c.Columns)
	if !c.Unique || twin == "" {
		return nil
	}
	err := t.buildIndex(ctx, table, twinName(name), true, twin)
	if err != nil {
		t.takeBack(ctx, dropIndex(table, name))
	}
	return err
}

func (t *Target) buildIndex(ctx context.Context, table targets.Name, name string, unique bool, parts string) error {
	async, err := t.asyncWord(ctx)
	if err != nil {
		return err
	}
	create := "CREATE INDEX "
	if unique {
		create = "CREATE UNIQUE INDEX "
	}
	started, err := t.Exec(ctx, create+async+ddl.Ident(name)+" ON "+ddl.Table(table)+" ("+parts+")")
	if err != nil {
		return err
	}
	index := relation(targets.Name{Schema: table.Schema, Table: name})
	if err = t.await(ctx, started, "pg_catalog.pg_index WHERE indisvalid AND indexrelid = "+index); err != nil {
		// An index whose build failed stays, and a unique one would go on refusing rows.
		t.takeBack(ctx, dropIndex(table, name))
	}
	return err
}

func dropIndex(table targets.Name, index string) string {
	return "DROP INDEX IF EXISTS " + ddl.Table(targets.Name{Schema: table.Schema, Table: index})
}

func (t *Target) dropConstraint(ctx context.Context, c targets.DropConstraint) error {
	if err := ddl.DropConstraint(ctx, t.DB, c, relation); err != nil || c.Parent != nil {
		return err
	}
	return t.do(ctx, dropIndex(c.Table.Name, twinName(c.Name)))
}

// addForeignKey adds the key for new rows, and then has a job check the rows that exist.
func (t *Target) addForeignKey(ctx context.Context, c targets.AddForeignKey) error {
	async, err := t.asyncWord(ctx)
	if err != nil {
		return err
	}
	c.Name = cmp.Or(c.Name, madeUpName("fkey"))
	add, err := ddl.Statement(c)
	if err != nil {
		return err
	}
	if err := t.do(ctx, add+" NOT VALID"); err != nil {
		return err
	}
	started, err := t.Exec(ctx, "ALTER TABLE "+async+ddl.Table(c.Table.Name)+" VALIDATE CONSTRAINT "+ddl.Ident(c.Name))
	if err == nil {
		err = t.await(ctx, started, fmt.Sprintf("pg_catalog.pg_constraint WHERE convalidated AND conname = %s AND conrelid = %s",
			pgfamily.Quote(c.Name), relation(c.Table.Name)))
	}
	if err != nil {
		t.takeBack(ctx, ddl.AlterTable(c.Table)+"DROP CONSTRAINT "+ddl.Ident(c.Name))
	}
	return err
}

// MissingIndexes names the foreign keys to a table that begin no index. Each row that is deleted
// from the table then costs a scan of the other, and a transaction soon runs out of time.
func (t *Target) MissingIndexes(ctx context.Context, table *targets.Table) (warnings []string, _ error) {
	if len(table.Referrers) == 0 && !table.SelfReferring {
		return nil, nil
	}
	err := t.Stream(ctx, `SELECT k.conname, c.relname FROM pg_catalog.pg_constraint k JOIN pg_catalog.pg_class c ON c.oid = k.conrelid
		WHERE k.contype = 'f' AND k.confrelid = `+relation(table.Name)+` AND NOT EXISTS (
			SELECT 1 FROM pg_catalog.pg_index i WHERE i.indrelid = k.conrelid AND i.indisvalid AND i.indkey[0] = ANY (k.conkey))
		ORDER BY 2, 1`, func(row [][]byte) error {
		warnings = append(warnings, fmt.Sprintf("foreign key %s of table %s has no index, so deleting or undoing rows of %s can time out",
			row[0], row[1], table.Name.Table))
		return nil
	})
	return warnings, err
}
