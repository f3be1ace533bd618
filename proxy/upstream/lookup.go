package upstream

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"copyfan/proxy/relay"
	"copyfan/proxy/statement"
)

// Every name in this package's queries is qualified, since the client chooses the search path.

// Relation is what a name means on the upstream. For an index, or a sequence that
// belongs to a column, it is the table. For a missing one, it is where it would be created.
type Relation struct {
	OID          string // empty when it is missing
	Schema, Name string
	Temp         bool // a temporary table of this session
}

func (r Relation) String() string { return r.Schema + "." + r.Name }

// System reports whether the relation describes the server, and so cannot be routed.
func (r Relation) System() bool { return !r.Temp && isSystem(r.Schema, r.Name) }

const lookupQuery = `SELECT o.oid, coalesce(n.nspname, pg_catalog.current_schema()), o.relname,
		o.relnamespace = pg_catalog.pg_my_temp_schema() AND o.relkind <> 'v'
	FROM pg_catalog.json_array_elements_text($1) WITH ORDINALITY AS wanted (name, position)
	LEFT JOIN pg_catalog.pg_class c ON c.oid = pg_catalog.to_regclass(wanted.name)
	LEFT JOIN pg_catalog.pg_class o ON o.oid = coalesce(
		(SELECT indrelid FROM pg_catalog.pg_index WHERE indexrelid = c.oid),
		(SELECT refobjid FROM pg_catalog.pg_depend WHERE c.relkind = 'S' AND classid = c.tableoid AND objid = c.oid
			AND refclassid = c.tableoid AND deptype IN ('a', 'i') LIMIT 1), c.oid)
	LEFT JOIN pg_catalog.pg_namespace n ON n.oid = o.relnamespace ORDER BY position`

// Lookup resolves names as the client's statement would.
func (s *Session) Lookup(ctx context.Context, refs ...statement.Ref) ([]Relation, error) {
	if err := s.CatchUp(ctx, false); err != nil || len(refs) == 0 {
		return nil, err
	}
	names := make([]*string, len(refs))
	for i, ref := range refs {
		if ref.Use != statement.Creates {
			parts := slices.DeleteFunc(pgx.Identifier{ref.Name.Schema, ref.Name.Table}, func(part string) bool { return part == "" })
			names[i] = new(parts.Sanitize())
		}
	}
	rows, err := relay.Ask(ctx, s.Session, lookupQuery, names)
	found := make([]Relation, len(rows))
	for i, row := range rows {
		found[i] = Relation{OID: row[0], Schema: row[1], Name: row[2], Temp: row[3] == "t"}
		if ref := refs[i]; row[0] == "" {
			if found[i].Name, found[i].Temp = ref.Name.Table, ref.Temp || ref.Name.Schema == "pg_temp" && ref.Use != statement.Creates; ref.Name.Schema != "" {
				found[i].Schema = ref.Name.Schema
			}
		}
	}
	return found, err
}

// function is one that a name in a statement may call.
type function struct {
	oid, schema, name string
	builtIn           bool
	pure              bool // immutable on the word of PostgreSQL or of an extension
	visible           bool // in the search path
	unary             bool // x.f can call it
}

const functionsQuery = `SELECT p.oid, n.nspname, p.proname, p.oid < 16384, p.provolatile = 'i' AND NOT p.prosecdef AND (p.oid < 16384
			OR EXISTS (SELECT FROM pg_catalog.pg_depend WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'e')),
		n.nspname = ANY (pg_catalog.current_schemas(true)), p.pronargs > 0 AND p.pronargs - p.pronargdefaults <= 1
	FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
	WHERE p.proname = ANY (ARRAY(SELECT pg_catalog.json_array_elements_text($1))::pg_catalog.name[])`

// functions returns every overload that the statement may call, as only the upstream can choose among them.
func (s *Session) functions(ctx context.Context, o *statement.Outline) (found []function, err error) {
	names, called := slices.Clone(o.Fields), map[statement.Name]bool{}
	for _, name := range o.Functions {
		names, called[statement.Name{Schema: name.Schema, Table: name.Table}] = append(names, name.Table), true
	}
	if len(names) == 0 {
		return nil, nil
	}
	rows, err := relay.Ask(ctx, s.Session, functionsQuery, names)
	for _, row := range rows {
		f := function{oid: row[0], schema: row[1], name: row[2], builtIn: row[3] == "t", pure: row[4] == "t", visible: row[5] == "t", unary: row[6] == "t"}
		if strings.HasPrefix(f.schema, "pg_temp_") {
			f.schema = "pg_temp"
		}
		_, isField := slices.BinarySearch(o.Fields, f.name)
		if called[statement.Name{Schema: f.schema, Table: f.name}] || f.visible && (called[statement.Name{Table: f.name}] || f.unary && isField) {
			found = append(found, f)
		}
	}
	return found, err
}

// TypeName spells a type as the upstream does, or is empty when it has no such type.
func (s *Session) TypeName(ctx context.Context, name string) (string, error) {
	if err := s.CatchUp(ctx, false); err != nil {
		return "", err
	}
	rows, err := relay.Ask(ctx, s.Session, `SELECT pg_catalog.to_regtype($1 ->> 0)`, []string{name})
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

// Defaults returns the default expressions of a table's columns, but for those that
// call a sequence or a user's function, which could lead to a stale copy.
func (s *Session) Defaults(ctx context.Context, schema, table string) (map[string]string, error) {
	if err := s.CatchUp(ctx, false); err != nil {
		return nil, err
	}
	// Given the table, pg_get_expr would wait for its lock, which this transaction may hold in a target.
	rows, err := relay.Ask(ctx, s.Session, `SELECT a.attname, pg_catalog.pg_get_expr(d.adbin, 0)
		FROM pg_catalog.pg_attrdef d JOIN pg_catalog.pg_attribute a ON (a.attrelid, a.attnum) = (d.adrelid, d.adnum)
		WHERE d.adrelid = pg_catalog.to_regclass($1 ->> 0) AND a.attgenerated = '' AND NOT EXISTS (
			SELECT FROM pg_catalog.pg_depend WHERE classid = d.tableoid AND objid = d.oid AND deptype = 'n'
			AND refclassid <> 'pg_catalog.pg_type'::pg_catalog.regclass)`, []string{pgx.Identifier{schema, table}.Sanitize()})
	defaults := map[string]string{}
	for _, row := range rows {
		defaults[row[0]] = row[1]
	}
	return defaults, err
}
