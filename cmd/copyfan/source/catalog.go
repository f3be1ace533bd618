package source

import (
	"context"
	_ "embed" // the catalog's queries
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"copyfan/proxy/statement"
	"copyfan/router"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/postgres"
	"copyfan/targets/sqltext"
)

var (
	//go:embed tables.sql
	tablesSQL string
	//go:embed definitions.sql
	definitionsSQL string
)

// Entry is a table as a list shows it.
type Entry struct {
	OID          json.Number
	Schema, Name string
	// Layout changes when the table's rows, or their form, may have changed without a word to logical replication.
	Layout string
}

func (e Entry) String() string { return e.Schema + "." + e.Name }

// Quoted is the name in SQL.
func (e Entry) Quoted() string {
	return pgfamily.SQL.Table(targets.Name{Schema: e.Schema, Table: e.Name})
}

// Table is a table's definition.
type Table struct {
	Entry
	Columns       []Column
	Key           []string
	KeyName       string
	KeyDeferrable bool
	Toasted       bool // it keeps some values out of line, as it must the long ones
	Leaves        []Leaf
	Constraints   []Constraint
	Rules         []string // what else decides its rows, in words
}

// Column has the type beneath any domain.
type Column struct {
	targets.Column
	TypeOID  uint32
	Typmod   int32
	Default  string
	Computed string // "s" if it is generated and stored, and "v" if virtual
	Identity bool
	Sequence *struct{ Name, Options string }
}

// Leaf holds rows: it is the table itself, or one of its partitions.
type Leaf struct {
	OID               uint32
	Name              string // in SQL
	Foreign, Unlogged bool
	Bytes             int64
	// Its replica identity is the whole row, some columns, or nothing.
	FullIdentity bool
	Identity     []string
}

// Constraint is an index or, with a Parent, a foreign key.
type Constraint struct {
	Name, SQL  string
	Deferrable bool
	Parent     json.Number
}

// IsForeignKey reports whether it is one.
func (c Constraint) IsForeignKey() bool { return c.Parent != "0" }

// Fields are the columns of the table's rows. A generated one is as any other.
func (t *Table) Fields() (fields []targets.Column) {
	for _, c := range t.Columns {
		fields = append(fields, targets.Column{Name: c.Name, Type: c.Type})
	}
	return fields
}

// Bytes is the table's size on disk, without its indexes.
func (t *Table) Bytes() (total int64) {
	for _, leaf := range t.Leaves {
		total += leaf.Bytes
	}
	return total
}

// Selection is the tables that a command works on: the named ones, or else all that have a route.
type Selection struct {
	Names  []string
	Routes router.Routes
}

// List returns the selected tables, and those that are left out for want of a route.
func (c *Conn) List(ctx context.Context, s Selection) (selected, unrouted []Entry, _ error) {
	rows, err := c.Query(ctx, tablesSQL+"SELECT oid, nspname, relname, layout FROM listed ORDER BY 2, 3")
	if err != nil {
		return nil, nil, err
	}
	named, err := ParseNames(s.Names)
	if err != nil {
		return nil, nil, err
	}
	for _, row := range rows {
		e := Entry{json.Number(row[0]), row[1], row[2], row[3]}
		switch {
		case named != nil && !slices.Contains(named, targets.Name{Schema: e.Schema, Table: e.Name}):
		case s.Routes.Resolve(e.Schema, e.Name, nil) != nil:
			selected = append(selected, e)
		case named != nil:
			return nil, nil, fmt.Errorf("no route matches %s", e)
		default:
			unrouted = append(unrouted, e)
		}
	}
	for _, name := range named {
		if !slices.ContainsFunc(selected, func(e Entry) bool { return e.Schema == name.Schema && e.Name == name.Table }) {
			return nil, nil, fmt.Errorf("the source has no table %s; a partition goes by its parent's name, and capitals need double quotes", name)
		}
	}
	if selected == nil {
		return nil, nil, fmt.Errorf("no route matches any of the source's %d tables", len(rows))
	}
	return selected, unrouted, nil
}

// ParseNames reads tables' names as SQL spells them. One with no schema is in public.
func ParseNames(texts []string) (names []targets.Name, _ error) {
	for _, text := range texts {
		name, err := statement.ParseName(text)
		if err != nil {
			return nil, fmt.Errorf("%q is not a table's name", text)
		}
		if name.Schema == "" {
			name.Schema = router.DefaultSchema
		}
		names = append(names, targets.Name{Schema: name.Schema, Table: name.Table})
	}
	return names, nil
}

// Define reads the definitions of some tables.
func (d *Database) Define(ctx context.Context, c *Conn, entries []Entry) (tables []*Table, _ error) {
	types, err := postgres.New(postgres.Config{URL: d.url})
	if err != nil {
		return nil, err
	}
	defer types.Close()
	rows, err := c.Query(ctx, tablesSQL+strings.Replace(definitionsSQL, "$oids", oids(entries), 1))
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		t := &Table{}
		if err := json.Unmarshal([]byte(row[0]), t); err != nil {
			return nil, err
		}
		described, err := types.Describe(ctx, targets.Name{Schema: t.Schema, Table: t.Name})
		if err != nil {
			return nil, fmt.Errorf("reading the source's %s: %w", t, err)
		}
		for i := range min(len(t.Columns), len(described.Columns)) {
			t.Columns[i].Type, t.Columns[i].NotNull = described.Columns[i].Type, described.Columns[i].NotNull
		}
		tables = append(tables, t)
	}
	return tables, c.Confirm(ctx, entries)
}

// Confirm fails if one of some tables has changed its layout since it was listed.
func (c *Conn) Confirm(ctx context.Context, entries []Entry) error {
	rows, err := c.Query(ctx, tablesSQL+"SELECT layout FROM listed WHERE oid = ANY ("+oids(entries)+"::oid[])")
	if err != nil {
		return err
	}
	layouts := map[string]bool{}
	for _, row := range rows {
		layouts[row[0]] = true
	}
	for _, e := range entries {
		if !layouts[e.Layout] {
			return Changed("%s was altered in the source", e)
		}
	}
	return nil
}

func oids(entries []Entry) string {
	return "'{" + sqltext.List(entries, func(e Entry) string { return e.OID.String() }) + "}'"
}

// OtherObjects counts what the source holds beside tables, in words.
func (c *Conn) OtherObjects(ctx context.Context) (string, error) {
	return c.Value(ctx, `SELECT string_agg(concat(n, ' ', kind, CASE WHEN n > 1 THEN 's' END), ', ' ORDER BY kind) FROM (
		SELECT kind, count(*) AS n FROM (
			SELECT CASE relkind WHEN 'f' THEN 'foreign table' ELSE 'view' END, tableoid, oid, relnamespace
				FROM pg_class WHERE relkind IN ('v', 'm', 'f')
			UNION ALL SELECT 'free-standing sequence', tableoid, oid, relnamespace FROM pg_class c WHERE relkind = 'S' AND NOT EXISTS (
				SELECT FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND refobjid = c.oid OR objid = c.oid AND deptype = 'i')
			UNION ALL SELECT 'function', tableoid, oid, pronamespace FROM pg_proc
			UNION ALL SELECT 'large object', tableoid, oid, 0 FROM pg_largeobject_metadata) AS o(kind, class, id, space)
		WHERE space::regnamespace::text !~ '^(pg_|information_schema$)'
			AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = class AND objid = id AND deptype = 'e')
		GROUP BY kind) AS counts`)
}
