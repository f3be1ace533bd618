package dsql

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/sqltext"
	"copyfan/targets/value"
)

// declaredTable remembers the types that CreateTable could not give as they were. Rows go by the number
// in the table's label, a constraint that always holds. So they follow a rename or a dump, and say nothing of
// a later table of the same name. The first release gave no labels, and used the table's OID.
const (
	labelPrefix     = "copyfan_types_"
	declaredTable   = "copyfan_declared_types_v1"
	declaredColumns = "table_oid bigint NOT NULL, column_name varchar(64) NOT NULL, declared text NOT NULL, PRIMARY KEY (table_oid, column_name)"
)

// relation is an expression for a table's OID, from catalogs alone. A join would take longer to plan.
func relation(name targets.Name) string {
	schema := "current_schema()"
	if name.Schema != "" {
		schema = pgfamily.Quote(name.Schema)
	}
	return "(SELECT rel.oid FROM pg_catalog.pg_class rel WHERE rel.relname = " + pgfamily.Quote(name.Table) +
		" AND rel.relnamespace = (SELECT nsp.oid FROM pg_catalog.pg_namespace nsp WHERE nsp.nspname = " + schema + "))"
}

// Describe implements targets.Target.
func (t *Target) Describe(ctx context.Context, name targets.Name) (*targets.Table, error) {
	catalog, err := t.readCatalog(ctx, name)
	if err != nil {
		return nil, err
	}
	table := catalog.Table
	if catalog.HiddenIsKey && table.Key == nil { // a later unique key tells the rows apart too, and upserts go by it
		table.RowID = new(rowID)
	}
	columns := table.Columns
	for i := range columns {
		columns[i].HasDefault = columns[i].HasDefault || catalog.Attributes[i].Extra[0] == "t"
		table.Checked = table.Checked || columns[i].Generated
		applyLimits(&columns[i])
		for _, row := range catalog.Also {
			if row[0] != columns[i].Name || !columns[i].Type.Is(value.Text, value.Int8) {
				continue
			}
			if err := json.Unmarshal([]byte(row[1]), &columns[i].Declared); err != nil {
				return nil, pgerr.New(pgerr.DataCorrupted, "%s holds an unreadable type for column %q: %v", declaredTable, row[0], err)
			}
		}
	}
	if catalog.HasKeyTwin {
		t.keyTwins.Store(table.Name, true)
	} else {
		t.keyTwins.Delete(table.Name)
	}
	return table, nil
}

// Describe implements targets.Editor. Each change has committed by itself.
func (t *tx) Describe(ctx context.Context, name targets.Name) (*targets.Table, error) {
	return t.target.Describe(ctx, name)
}

// References implements targets.ReferenceLister.
func (t *tx) References(ctx context.Context, parent *targets.Table) ([]targets.Reference, error) {
	return pgfamily.References(ctx, t.target.DB, relation(parent.Name), relation(parent.Name))
}

// Rules implements targets.RuleLister.
func (t *tx) Rules(ctx context.Context, table *targets.Table) ([]targets.Rule, error) {
	rules, err := pgfamily.Rules(ctx, t.target.DB, relation(table.Name), "NOT indnullsnotdistinct", "")
	return slices.DeleteFunc(rules, func(r targets.Rule) bool {
		own := slices.ContainsFunc([]string{labelPrefix, keyTwinPrefix, twinPrefix}, func(p string) bool { return strings.HasPrefix(r.Name, p) })
		return own || r.Kind == targets.UniqueKey && slices.Equal(r.Columns, []string{rowID.Name})
	}), err
}

const (
	// checked finds a CHECK, other than a label, on a table or on the domain of one of its columns.
	checked = `EXISTS (SELECT 1 FROM pg_catalog.pg_constraint k WHERE k.contype = 'c' AND k.conname::text !~ '^` + labelPrefix + `[0-9]+$'
		AND (k.conrelid = c.oid OR k.contypid <> 0 AND k.contypid IN (SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = c.oid)))`
	domainHasDefault = "(SELECT typdefaultbin IS NOT NULL FROM pg_catalog.pg_type WHERE oid = a.atttypid)"
)

// readCatalog takes one round trip, or two when the table of declared types has come or gone.
func (t *Target) readCatalog(ctx context.Context, name targets.Name) (*pgfamily.Catalog, error) {
	read := func(also string) (*pgfamily.Catalog, error) {
		return pgfamily.ReadCatalog(ctx, t.DB, pgfamily.CatalogQuery{
			Name: name, Relation: relation(name), Extra: []string{domainHasDefault}, Checked: checked,
			KeyTwin: keyTwinPrefix, Hidden: rowID.Name, Also: also,
		})
	}
	declared := "SELECT column_name, declared FROM " + declaredTable + " WHERE table_oid = " + typesKey(name)
	if t.haveDeclared.Load() {
		catalog, err := read(declared)
		if pgfamily.ServerError(err) == nil || !pgerr.Is(err, pgerr.UndefinedTable) {
			return catalog, err
		}
	}
	catalog, err := read("SELECT 1 WHERE " + relation(targets.Name{Table: declaredTable}) + " IS NOT NULL")
	if err != nil {
		return nil, err
	}
	t.haveDeclared.Store(len(catalog.Also) > 0)
	if len(catalog.Also) == 0 {
		return catalog, nil
	}
	return read(declared)
}

// withLabel adds a new label to a CREATE TABLE statement. Its number is above every OID. Its condition
// names a column, as AWS's examples do, and where it can one of the key, which nobody can drop.
func withLabel(create string, c targets.CreateTable) (labelled string, number int64) {
	column := c.Columns[0].Name
	if len(c.Key) > 0 {
		column = c.Key[0]
	}
	number = 1<<32 + rand.Int64N(1<<62)
	return fmt.Sprintf("%s, CONSTRAINT %s%d CHECK (%s IS NULL OR %[4]s IS NOT NULL))",
		strings.TrimSuffix(create, ")"), labelPrefix, number, dialect.Ident(column)), number
}

// typesKey is an expression for the table_oid of a table's declared types.
func typesKey(name targets.Name) string {
	return fmt.Sprintf("coalesce((SELECT max(substr(conname::text, %d)::bigint) FROM pg_catalog.pg_constraint WHERE conrelid = %s AND conname::text ~ '^%s[0-9]+$'), %[2]s::bigint)",
		len(labelPrefix)+1, relation(name), labelPrefix)
}

// remember stores the declared types of a new table's columns.
func (t *Target) remember(ctx context.Context, number int64, columns []targets.ColumnDef) error {
	rows := sqltext.List(columns, func(c targets.ColumnDef) string {
		declared, _ := json.Marshal(c.Type) //nolint:errchkjson // a Type always marshals
		return fmt.Sprintf("(%d, %s, %s)", number, pgfamily.Quote(c.Name), pgfamily.Quote(string(declared)))
	})
	_, err := t.Exec(ctx, "INSERT INTO "+declaredTable+" (table_oid, column_name, declared) VALUES "+rows)
	return err
}

// dropTable forgets the declared types last, so that a table which cannot be dropped keeps them.
// So does a copy of the table that has its label.
func (t *Target) dropTable(ctx context.Context, name targets.Name) error {
	results, err := t.Exec(ctx, fmt.Sprintf("SELECT %[1]s WHERE %[2]s IS NOT NULL AND (SELECT count(*) FROM pg_catalog.pg_constraint WHERE conname::text = '%[3]s' || %[1]s::text) < 2",
		typesKey(name), relation(targets.Name{Table: declaredTable}), labelPrefix))
	if err != nil {
		return err
	}
	if _, err = t.Exec(ctx, "DROP TABLE "+ddl.Table(name)); err != nil {
		return err
	}
	for _, row := range results[0].Rows {
		// The table is gone whatever comes of this, and rows that stay behind match nothing.
		_, _ = t.Exec(ctx, "DELETE FROM "+declaredTable+" WHERE table_oid = "+pgfamily.Quote(row[0]))
	}
	return nil
}
