package statement

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
)

// A Filter is the WHERE of an UPDATE or a DELETE that has one table, which it calls Alias.
// If the table has all of the Columns, nothing else decides whether a row passes.
type Filter struct {
	SQL, Alias string
	Columns    []string
}

func filterOf(table *pg.RangeVar, others []*pg.Node, where *pg.Node) *Filter {
	if len(others) > 0 || where == nil || !isRepeatable(where) {
		return nil
	}
	f, alone := &Filter{Alias: aliasOf(table)}, true
	walk(where, nil, func(m proto.Message, _ *withScope) {
		switch n := m.(type) {
		case *pg.ColumnRef:
			names := identifiers(n.Fields)
			alone = alone && (len(n.Fields) == 1 || len(n.Fields) == 2 && names[0] == f.Alias)
			f.Columns = append(f.Columns, n.Fields[len(n.Fields)-1].GetString_().GetSval())
		case *pg.SubLink, *pg.CurrentOfExpr:
			alone = false
		}
	})
	var err error
	if f.SQL, err = spellValue(where); err != nil || !alone {
		return nil
	}
	return f
}

var repeatableFunctions = strings.Fields(`now lower upper btrim ltrim rtrim substring substr left right replace split_part lpad md5 abs round
	date_trunc to_date to_timestamp to_char make_date unnest generate_series min max sum count avg row_number rank
	length char_length mod floor ceil extract date_part strpos position starts_with regexp_like similar_to_escape like_escape`)

// isRepeatable reports whether a part of a statement gives the same values again, and changes nothing.
func isRepeatable(part proto.Message) bool {
	ok := true
	walk(part, nil, func(m proto.Message, _ *withScope) {
		switch n := m.(type) {
		case *pg.FuncCall:
			name := dottedName(n.Funcname)
			ok = ok && slices.Contains(repeatableFunctions, name.Table) && (name.Schema == "" || name.Schema == "pg_catalog")
		case *pg.SelectStmt:
			ok = ok && n.LimitCount == nil && n.LimitOffset == nil && n.LockingClause == nil
		case *pg.InsertStmt, *pg.UpdateStmt, *pg.DeleteStmt, *pg.MergeStmt, *pg.RangeTableSample, *pg.CollateClause:
			ok = false
		}
	})
	return ok
}
