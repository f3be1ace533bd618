package statement

import (
	"cmp"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
)

// ReplaceCatalogs returns a query that reads a subquery in place of each catalog for which source returns one.
// pg_table_is_visible() becomes false of the OIDs that the query hidden returns.
func ReplaceCatalogs(sql string, source func(Name) string, hidden string) (string, error) {
	node, err := parseOne(sql)
	if err != nil {
		return "", err
	}
	var nodes []*pg.Node
	walk(node, nil, func(m proto.Message, with *withScope) {
		if n, ok := m.(*pg.Node); ok && (n.GetRangeVar() == nil || !with.hides(n.GetRangeVar())) {
			nodes = append(nodes, n)
		}
	})
	for _, n := range nodes {
		switch r, fields, call := n.GetRangeVar(), n.GetColumnRef().GetFields(), n.GetFuncCall(); {
		case r != nil && source(tableName(r)) != "":
			query, err := parseOne(source(tableName(r)))
			if err != nil {
				return "", err
			}
			n.Node = &pg.Node_RangeSubselect{RangeSubselect: &pg.RangeSubselect{Subquery: query, Alias: cmp.Or(r.Alias, &pg.Alias{Aliasname: r.Relname})}}
		case len(fields) == 3 && source(dottedName(fields[:2])) != "": // a subquery has no schema
			n.GetColumnRef().Fields = fields[1:]
		case len(call.GetArgs()) == 1 && dottedName(call.Funcname).Table == "pg_table_is_visible":
			test, err := parseOne("SELECT NULL AND NULL <> ALL (" + hidden + ")")
			if err != nil {
				return "", err
			}
			both := test.GetSelectStmt().TargetList[0].GetResTarget().Val
			both.GetBoolExpr().Args[0].Node, both.GetBoolExpr().Args[1].GetSubLink().Testexpr = n.Node, call.Args[0]
			n.Node = both.Node
		}
	}
	return deparse(node)
}

// Casts are the texts that a statement turns into a regclass.
type Casts struct {
	Constants  []string
	Parameters []int // from 0
}

// CastRelations finds those of a statement.
func CastRelations(sql string) (casts Casts) {
	node, err := parseOne(sql)
	if err != nil {
		return casts
	}
	walk(node, nil, func(m proto.Message, _ *withScope) {
		var text *pg.Node
		if cast, ok := m.(*pg.TypeCast); ok && dottedName(cast.TypeName.Names).Table == "regclass" {
			text = cast.Arg
		} else if call, ok := m.(*pg.FuncCall); ok && len(call.Args) == 1 && dottedName(call.Funcname).Table == "to_regclass" {
			text = call.Args[0]
		}
		for text.GetTypeCast() != nil {
			text = text.GetTypeCast().Arg
		}
		if text.GetAConst() != nil {
			casts.Constants = append(casts.Constants, text.GetAConst().GetSval().GetSval())
		} else if n := text.GetParamRef().GetNumber(); n > 0 {
			casts.Parameters = append(casts.Parameters, int(n)-1)
		}
	})
	return casts
}
