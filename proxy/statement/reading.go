package statement

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
)

// A Reading is one place where a statement reads a table. The statement
// has the same effect if the table lacks the rows that fail one of the terms.
type Reading struct {
	Table Name
	Terms []Term
	// Filter, when set, is a condition that the rows must pass too.
	Filter *Filter
}

// A Term compares a column with any of the values that an expression takes. If the table has no such column, it says nothing.
type Term struct {
	Column string
	Op     string // =, <= or >=
	Value  string
	Source Source
}

// A Source is the rows over which a Value is worked out. The zero Source is one row.
type Source struct {
	With, From string
	Tables     []Name // that those read
}

// Select spells a query of some values.
func (s Source) Select(values []string) string {
	sql := s.With + " SELECT DISTINCT " + strings.Join(values, ", ")
	if s.From != "" {
		sql += " FROM " + s.From
	}
	return sql
}

// Readings lists all that a statement has.
func Readings(sql string) ([]Reading, error) {
	node, err := parseOne(sql)
	if err != nil {
		return nil, err
	}
	r := reader{items: map[string][]fromItem{}, terms: map[*pg.RangeVar][]Term{}, filters: map[*pg.RangeVar]*Filter{}, inserted: map[*pg.RangeVar]bool{}}
	walk(node, nil, r.survey)
	walk(node, nil, r.visit)
	var readings []Reading
	for _, table := range r.tables {
		readings = append(readings, Reading{tableName(table), r.terms[table], r.filters[table]})
	}
	return readings, nil
}

type reader struct {
	items    map[string][]fromItem // by alias, at any level
	withs    []*pg.WithClause
	tables   []*pg.RangeVar
	inserted map[*pg.RangeVar]bool
	terms    map[*pg.RangeVar][]Term
	filters  map[*pg.RangeVar]*Filter
}

type fromItem struct {
	node  *pg.Node
	scope *withScope
}

func aliasOf(table *pg.RangeVar) string {
	if table.Alias != nil {
		return table.Alias.Aliasname
	}
	return table.Relname
}

func (r *reader) survey(m proto.Message, scope *withScope) {
	add := func(alias string, node *pg.Node) { r.items[alias] = append(r.items[alias], fromItem{node, scope}) }
	switch n := m.(type) {
	case *pg.InsertStmt:
		r.inserted[n.Relation] = true
	case *pg.RangeVar:
		if r.inserted[n] {
			return
		}
		if add(aliasOf(n), &pg.Node{Node: &pg.Node_RangeVar{RangeVar: n}}); !scope.hides(n) {
			r.tables = append(r.tables, n)
		}
	case *pg.RangeSubselect:
		add(n.Alias.GetAliasname(), &pg.Node{Node: &pg.Node_RangeSubselect{RangeSubselect: n}})
	case *pg.RangeFunction:
		add(n.Alias.GetAliasname(), &pg.Node{Node: &pg.Node_RangeFunction{RangeFunction: n}})
	case *pg.JoinExpr:
		add(n.Alias.GetAliasname(), nil)
	}
	if holder, ok := m.(interface{ GetWithClause() *pg.WithClause }); ok && holder.GetWithClause() != nil {
		r.withs = append(r.withs, holder.GetWithClause())
	}
}

// Every comparison is strict, so one in WHERE also narrows the side of an outer join that may be missing.
func (r *reader) visit(m proto.Message, scope *withScope) {
	switch n := m.(type) {
	case *pg.SelectStmt:
		r.narrow(tablesIn(n.FromClause...), n.WhereClause, scope)
	case *pg.UpdateStmt:
		r.narrow(append(tablesIn(n.FromClause...), n.Relation), n.WhereClause, scope)
		r.filters[n.Relation] = filterOf(n.Relation, n.FromClause, n.WhereClause)
	case *pg.DeleteStmt:
		r.narrow(append(tablesIn(n.UsingClause...), n.Relation), n.WhereClause, scope)
		r.filters[n.Relation] = filterOf(n.Relation, n.UsingClause, n.WhereClause)
	case *pg.MergeStmt:
		if !slices.ContainsFunc(n.MergeWhenClauses, func(when *pg.Node) bool {
			return when.GetMergeWhenClause().GetMatchKind() == pg.MergeMatchKind_MERGE_WHEN_NOT_MATCHED_BY_SOURCE
		}) {
			r.narrow([]*pg.RangeVar{n.Relation}, n.JoinCondition, scope)
		}
	case *pg.JoinExpr:
		if n.Jointype == pg.JoinType_JOIN_INNER || n.Jointype == pg.JoinType_JOIN_LEFT {
			r.narrowSide(n, n.Rarg, n.Larg, scope)
		}
		if n.Jointype == pg.JoinType_JOIN_INNER || n.Jointype == pg.JoinType_JOIN_RIGHT {
			r.narrowSide(n, n.Larg, n.Rarg, scope)
		}
	}
}

// tablesIn leaves out those whose columns a join renames or merges.
func tablesIn(from ...*pg.Node) (tables []*pg.RangeVar) {
	for _, item := range from {
		if join := item.GetJoinExpr(); join != nil && join.Jointype != pg.JoinType_JOIN_FULL && join.Alias == nil {
			tables = append(tables, tablesIn(join.Larg, join.Rarg)...)
		} else if table := item.GetRangeVar(); table != nil && table.Alias.GetColnames() == nil {
			tables = append(tables, table)
		}
	}
	return tables
}

func (r *reader) narrowSide(join *pg.JoinExpr, side, other *pg.Node, scope *withScope) {
	r.narrow(tablesIn(side), join.Quals, scope)
	alias := other.GetRangeSubselect().GetAlias().GetAliasname()
	if other.GetRangeVar() != nil {
		alias = aliasOf(other.GetRangeVar())
	}
	for _, column := range join.UsingClause {
		if side.GetRangeVar() != nil && alias != "" {
			r.compare(tablesIn(side), pg.MakeColumnRefNode([]*pg.Node{column}, -1), "=", pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(alias), column}, -1))
		}
	}
}

var (
	// A bound is taken to be inclusive, since its value may be rounded to the column's type.
	bounds  = map[string]string{"=": "=", "<": "<=", "<=": "<=", ">": ">=", ">=": ">="}
	swapped = map[string]string{"=": "=", "<=": ">=", ">=": "<="}
)

func (r *reader) narrow(tables []*pg.RangeVar, condition *pg.Node, scope *withScope) {
	if and := condition.GetBoolExpr(); and.GetBoolop() == pg.BoolExprType_AND_EXPR {
		for _, part := range and.Args {
			r.narrow(tables, part, scope)
		}
	}
	if in := condition.GetSubLink(); in.GetSubLinkType() == pg.SubLinkType_ANY_SUBLINK && in.OperName == nil {
		rows := &pg.RangeSubselect{Subquery: in.Subselect, Alias: &pg.Alias{Aliasname: "listed", Colnames: []*pg.Node{pg.MakeStrNode("value")}}}
		if source, ok := r.source(fromItem{&pg.Node{Node: &pg.Node_RangeSubselect{RangeSubselect: rows}}, scope}); ok {
			r.add(tables, in.Testexpr, Term{Op: "=", Value: "listed.value", Source: source})
		}
	}
	e := condition.GetAExpr()
	if len(e.GetName()) != 1 {
		return
	}
	unnest := func(array *pg.Node) *pg.Node {
		return pg.MakeFuncCallNode([]*pg.Node{pg.MakeStrNode("unnest")}, []*pg.Node{array}, -1)
	}
	left, right, list := e.Lexpr.GetRowExpr().GetArgs(), e.Rexpr.GetRowExpr().GetArgs(), e.Rexpr.GetList().GetItems()
	switch op := bounds[identifiers(e.Name)[0]]; {
	case e.Kind == pg.A_Expr_Kind_AEXPR_BETWEEN:
		r.compare(tables, e.Lexpr, ">=", list[0])
		r.compare(tables, e.Lexpr, "<=", list[1])
	case e.Kind == pg.A_Expr_Kind_AEXPR_IN && op == "=":
		r.compare(tables, e.Lexpr, op, unnest(&pg.Node{Node: &pg.Node_AArrayExpr{AArrayExpr: &pg.A_ArrayExpr{Elements: list}}}))
	case e.Kind == pg.A_Expr_Kind_AEXPR_OP_ANY && op == "=":
		r.compare(tables, e.Lexpr, op, unnest(e.Rexpr))
	case e.Kind != pg.A_Expr_Kind_AEXPR_OP || op == "":
	case left == nil:
		r.compare(tables, e.Lexpr, op, e.Rexpr)
		r.compare(tables, e.Rexpr, swapped[op], e.Lexpr)
	case op == "=" && len(left) == len(right):
		for i := range left {
			r.compare(tables, left[i], op, right[i])
			r.compare(tables, right[i], op, left[i])
		}
	}
}

// compare takes a value that is constant or, in an equality, that is worked out from one other item of a FROM.
func (r *reader) compare(tables []*pg.RangeVar, column *pg.Node, op string, value *pg.Node) {
	if column.GetColumnRef() == nil || !isRepeatable(value) {
		return
	}
	var aliases []string
	walk(value, nil, func(m proto.Message, _ *withScope) {
		switch n := m.(type) {
		case *pg.ColumnRef:
			if aliases = append(aliases, ""); len(n.Fields) == 2 {
				aliases[len(aliases)-1] = n.Fields[0].GetString_().GetSval()
			}
		case *pg.SubLink, *pg.CaseExpr, *pg.CoalesceExpr, *pg.MinMaxExpr, *pg.NullTest: // which can make something of a missing row
			aliases = append(aliases, "")
		}
	})
	term, ok := Term{Op: op}, true
	if aliases = slices.Compact(aliases); len(aliases) > 0 {
		items := r.items[aliases[0]]
		if len(aliases) > 1 || aliases[0] == "" || op != "=" || len(items) != 1 || items[0].node == nil {
			return
		}
		term.Source, ok = r.source(items[0])
	}
	var err error
	if term.Value, err = spellValue(value); ok && err == nil {
		r.add(tables, column, term)
	}
}

func spellValue(value *pg.Node) (string, error) {
	sql, err := deparse(selectNode(&pg.SelectStmt{TargetList: []*pg.Node{pg.MakeResTargetNodeWithVal(value, -1)}}))
	return strings.TrimPrefix(sql, "SELECT "), err
}

func (r *reader) add(tables []*pg.RangeVar, column *pg.Node, term Term) {
	names := identifiers(column.GetColumnRef().GetFields())
	for _, table := range tables {
		if len(names) == 1 || len(names) == 2 && names[0] == aliasOf(table) {
			term.Column = names[len(names)-1]
			r.terms[table] = append(r.terms[table], term)
		}
	}
}

func (r *reader) source(item fromItem) (s Source, ok bool) {
	query, usesWith := &pg.SelectStmt{FromClause: []*pg.Node{item.node}}, false
	walk(item.node, item.scope, func(m proto.Message, _ *withScope) {
		table, _ := m.(*pg.RangeVar)
		usesWith = usesWith || table != nil && item.scope.hides(table)
	})
	if usesWith && len(r.withs) == 1 {
		query.WithClause = r.withs[0]
	}
	walk(query, nil, func(m proto.Message, scope *withScope) {
		if table, _ := m.(*pg.RangeVar); table != nil && !scope.hides(table) {
			s.Tables = append(s.Tables, tableName(table))
		}
	})
	if usesWith && query.WithClause == nil || !isRepeatable(query) {
		return s, false
	}
	whole, err := deparse(selectNode(query))
	from, fromErr := deparse(selectNode(&pg.SelectStmt{FromClause: query.FromClause}))
	s.With, s.From = strings.TrimSuffix(whole, from), strings.TrimPrefix(from, "SELECT FROM ")
	return s, err == nil && fromErr == nil
}
