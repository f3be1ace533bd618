package upstream

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"copyfan/proxy/relay"
	"copyfan/proxy/statement"
	"copyfan/targets/pgfamily"
)

// A table that was created through copyfan is not on the upstream, whose catalog clients read. So the session gets an empty
// temporary table with its columns there, and a query of the catalog is rewritten to show that under the routed table's name.
// The temporary table has a name that no client uses, so that no row can reach it.

// A Placeholder is a routed table that the upstream lacks.
type Placeholder struct {
	Name    statement.Name
	Columns string // as CREATE TABLE lists them
	Visible bool   // it is in the search path
}

const placeholderPrefix = "copyfan_shown_"

func (p Placeholder) temporary() string {
	return fmt.Sprintf("%s%.10x", placeholderPrefix, sha256.Sum256([]byte(p.Name.String()+"\x00"+p.Columns)))
}

// listings are the catalogs that name tables, each with the column that does.
var listings = map[string]string{
	"pg_catalog.pg_class": "relname", "pg_catalog.pg_constraint": "conname", "pg_catalog.pg_namespace": "nspname",
	"pg_catalog.pg_tables": "tablename", "pg_catalog.pg_indexes": "tablename",
	"information_schema.tables": "table_name", "information_schema.columns": "table_name",
	"information_schema.table_constraints": "table_name", "information_schema.key_column_usage": "table_name",
}

func listing(name statement.Name) string {
	if name.Schema == "" {
		return "pg_catalog." + name.Table
	}
	return name.Schema + "." + name.Table
}

// ListsTables reports whether a statement is a query in which a Placeholder could show.
func ListsTables(o *statement.Outline) bool {
	return o.Class == statement.Data && !slices.ContainsFunc(o.Refs, func(ref statement.Ref) bool { return ref.Use != statement.Reads }) &&
		slices.ContainsFunc(o.Refs, func(ref statement.Ref) bool {
			return listings[listing(ref.Name)] != "" && ref.Name.Table != "pg_namespace"
		})
}

// A disguise is what a catalog's rows of one name are shown as. A catalog ignores the fields that it has not got.
type disguise struct {
	Of string            `json:"of"`
	As map[string]string `json:"shown"`
}

// Show creates the placeholders, and rewrites a query so that it sees them.
func (s *Session) Show(ctx context.Context, sql string, placeholders []Placeholder) (string, error) {
	const query = `SELECT pg_catalog.to_regclass('pg_temp.' || (p ->> 0)), (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = p ->> 1)
		FROM pg_catalog.json_array_elements($1) WITH ORDINALITY AS wanted (p, position) ORDER BY position`
	var wanted [][2]string
	for _, p := range placeholders {
		wanted = append(wanted, [2]string{p.temporary(), p.Name.Schema})
	}
	found, err := relay.Ask(ctx, s.Session, query, wanted)
	var disguises []disguise
	var hidden []string
	madeUp := map[string]string{} // OIDs for the schemas that the upstream lacks, from the end of their range
	for i := 0; err == nil && i < len(found); i++ {
		p, namespace := placeholders[i], found[i][1]
		if found[i][0] == "" {
			_, err = s.Do(ctx, "CREATE TEMP TABLE "+p.temporary()+" ("+p.Columns+")")
		}
		if namespace == "" && madeUp[p.Name.Schema] == "" {
			madeUp[p.Name.Schema] = fmt.Sprint(1<<31 - 1 - len(madeUp))
			disguises = append(disguises, disguise{"pg_catalog", map[string]string{"oid": madeUp[p.Name.Schema], "nspname": p.Name.Schema}})
		}
		if disguises = append(disguises, p.disguises(namespace+madeUp[p.Name.Schema])...); !p.Visible {
			hidden = append(hidden, p.temporary())
		}
	}
	if err != nil {
		return "", err
	}
	document, _ := json.Marshal(disguises) // of strings
	return statement.ReplaceCatalogs(sql, func(name statement.Name) string {
		if listings[listing(name)] == "" {
			return ""
		}
		return fmt.Sprintf(`SELECT * FROM %[1]s WHERE %[2]s !~ '^%[3]s' UNION ALL SELECT r.* FROM %[1]s c
			JOIN pg_catalog.jsonb_to_recordset(%[4]s) AS d (of name, shown jsonb) ON c.%[2]s = d.of, pg_catalog.jsonb_populate_record(c, d.shown) r %[5]s`,
			listing(name), listings[listing(name)], placeholderPrefix, pgfamily.Quote(string(document)), ownOnly[listings[listing(name)]])
	}, "SELECT oid FROM pg_catalog.pg_class WHERE relname = ANY ('{"+strings.Join(hidden, ",")+"}')")
}

// ownOnly leaves out the placeholders of other sessions. information_schema does that itself.
var ownOnly = map[string]string{
	"relname":   "WHERE c.relnamespace = pg_catalog.pg_my_temp_schema()",
	"conname":   "WHERE c.connamespace = pg_catalog.pg_my_temp_schema()",
	"tablename": "WHERE c.schemaname = pg_catalog.pg_my_temp_schema()::pg_catalog.regnamespace::pg_catalog.name",
}

// disguises are those of the table and of its key.
func (p Placeholder) disguises(namespace string) []disguise {
	table, schema, key := p.Name.Table, p.Name.Schema, p.Name.Table+"_pkey"
	return []disguise{
		{p.temporary(), map[string]string{
			"relname": table, "relnamespace": namespace, "relpersistence": "p", "tablename": table, "schemaname": schema, "indexname": key,
			"table_name": table, "table_schema": schema, "table_type": "BASE TABLE", "constraint_name": key, "constraint_schema": schema,
		}},
		{p.temporary() + "_pkey", map[string]string{"relname": key, "relnamespace": namespace, "relpersistence": "p", "conname": key, "connamespace": namespace}},
	}
}
