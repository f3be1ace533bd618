package catalog

import (
	"context"
	"testing"

	"copyfan/internal/pgerr"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/value"
)

// oneTable is a Session with the table public.t, in which every expression is its own text.
type oneTable struct{}

func (oneTable) SearchPath() []string { return []string{"public"} }

func (o oneTable) Schemas(context.Context) ([]string, error) { return o.SearchPath(), nil }

func (oneTable) List(context.Context) ([]statement.Name, error) {
	return []statement.Name{{Schema: "public", Table: "t"}}, nil
}

func (oneTable) Find(_ context.Context, name statement.Name) (Table, error) {
	if name.Table != "t" {
		return Table{}, pgerr.New(pgerr.UndefinedTable, "no such table")
	}
	return Table{Schema: "public", Name: "t", Columns: []targets.Column{{Name: "a"}, {Name: "b"}}}, nil
}

func (oneTable) Evaluate(_ context.Context, e statement.Expr, _ value.Type) (*string, error) {
	if c, ok := e.(statement.Const); ok && !c.Null {
		return &c.Text, nil
	}
	return nil, nil
}

func FuzzRowsFitTheirColumns(f *testing.F) {
	f.Add("SELECT relname, 1 FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relname = 't' AND pg_table_is_visible(c.oid) LIMIT 1")
	f.Add("SELECT EXISTS (SELECT * FROM information_schema.tables WHERE table_name IN ('t', NULL) ORDER BY table_name)")
	f.Add("SELECT count(*) FROM pg_attribute, pg_type t WHERE attrelid = 't'::regclass AND NOT attisdropped AND attnum >= 1")
	f.Add("SELECT enumlabel AS oid FROM pg_enum, pg_type WHERE typname = ANY (ARRAY['a']) ORDER BY oid")
	f.Add("SELECT *, 1 basetype_name, 2 elemtype_name, 3 range_subtype_name FROM x, y")
	f.Fuzz(func(t *testing.T, sql string) {
		statements, _ := statement.Parse(sql)
		for _, st := range statements {
			u, ok := st.(statement.Unsupported)
			if !ok || u.Catalog == nil {
				continue
			}
			answer, err := Plan(u.Catalog, func(_ statement.Expr, want value.Type) (value.Type, error) { return want, nil })
			if err != nil {
				continue
			}
			rows, _ := answer.Rows(t.Context(), oneTable{})
			for _, row := range rows {
				if len(row) != len(answer.Columns) {
					t.Fatalf("a row has %d values for %d columns", len(row), len(answer.Columns))
				}
			}
		}
	})
}
