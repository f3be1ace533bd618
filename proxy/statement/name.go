package statement

import (
	"github.com/jackc/pgx/v5"
	pg "github.com/pganalyze/pg_query_go/v6"

	"copyfan/internal/pgerr"
)

// Name is a table as a statement names it. The parts that it leaves out are empty.
type Name struct{ Database, Schema, Table string }

func (n Name) String() string {
	if n.Schema == "" {
		return n.Table
	}
	return n.Schema + "." + n.Table
}

func tableName(r *pg.RangeVar) Name {
	return Name{Database: r.GetCatalogname(), Schema: r.GetSchemaname(), Table: r.GetRelname()}
}

// dottedName reads [[database.]schema.]name.
func dottedName(parts []*pg.Node) Name {
	names := append([]string{"", "", ""}, identifiers(parts)...)
	return Name{Database: names[len(names)-3], Schema: names[len(names)-2], Table: names[len(names)-1]}
}

func identifiers(nodes []*pg.Node) []string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.GetString_().GetSval())
	}
	return names
}

// ParseName reads a name as a regclass string spells it: orders, or crm."Orders".
func ParseName(text string) (Name, error) {
	statements, _ := Parse("TRUNCATE TABLE " + text)
	if len(statements) == 1 {
		if t, ok := statements[0].(Truncate); ok && len(t.Tables) == 1 {
			return t.Tables[0], nil
		}
	}
	return Name{}, pgerr.New(pgerr.InvalidName, "invalid name syntax")
}

// QuoteIfNeeded spells one part of a name as regclass does.
func QuoteIfNeeded(name string) string {
	if parsed, err := ParseName(name); err == nil && parsed == (Name{Table: name}) {
		return name
	}
	return pgx.Identifier{name}.Sanitize()
}
