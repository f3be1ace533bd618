package statement

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"copyfan/internal/pgerr"
)

// Select reads one table or, with no From, constants.
type Select struct {
	Items []Item
	From  Name
	Only  bool // not the tables that inherit from it, as in COPY TO
	Where Where
	Limit Expr // or nil
}

func (Select) statement() {}

// Item is one entry of a select list.
type Item struct {
	Value Expr
	Alias string
}

// MaxItems is PostgreSQL's limit on a select list.
const MaxItems = 1664

func convertSelect(n *pg.SelectStmt) (Select, error) {
	if query, ok := setvalOfHighest(n); ok {
		return query, nil
	}
	var s scope
	if len(n.FromClause) > 0 {
		s.table = n.FromClause[0].GetRangeVar()
	}
	if err := checkSelect(n, s.table); err != nil {
		return Select{}, err
	}
	query := Select{From: tableName(s.table)}
	for _, node := range n.TargetList {
		v, err := s.expr(node.GetResTarget().GetVal())
		if err != nil {
			return query, err
		}
		query.Items = append(query.Items, Item{Value: v, Alias: node.GetResTarget().GetName()})
	}
	var err error
	if query.Where, err = s.where(n.WhereClause); err == nil && n.LimitCount != nil {
		query.Limit, err = s.expr(n.LimitCount)
	}
	return query, err
}

func checkSelect(n *pg.SelectStmt, table *pg.RangeVar) error {
	switch clause := extraClause(n); {
	case readsCatalog(n.FromClause):
		return unsupported("this query of the system catalogs")
	case clause != "":
		return unsupported("SELECT with %s", clause)
	case len(n.FromClause) > 1 || len(n.FromClause) == 1 && table == nil || table.GetAlias().GetColnames() != nil:
		return unsupported("SELECT from anything but one table")
	case table != nil && !table.Inh:
		return unsupported("SELECT with ONLY")
	case len(n.TargetList) == 0:
		return unsupported("SELECT with no columns")
	case len(n.TargetList) > MaxItems:
		return pgerr.New(pgerr.TooManyColumns, "target lists can have at most %d entries", MaxItems)
	}
	return nil
}

// extraClause names a clause that Select cannot hold, if there is one.
func extraClause(n *pg.SelectStmt) string {
	switch {
	case n.Larg != nil:
		return "UNION, INTERSECT or EXCEPT"
	case n.WithClause != nil:
		return "WITH"
	case n.IntoClause != nil:
		return "INTO"
	case n.DistinctClause != nil:
		return "DISTINCT"
	case n.GroupClause != nil || n.HavingClause != nil || n.WindowClause != nil:
		return "GROUP BY, HAVING or WINDOW"
	case n.SortClause != nil || n.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES:
		return "ORDER BY"
	case n.LimitOffset != nil:
		return "OFFSET"
	case n.LockingClause != nil:
		return "FOR UPDATE or FOR SHARE"
	}
	return ""
}

func readsCatalog(from []*pg.Node) bool {
	for _, node := range from {
		if join := node.GetJoinExpr(); join != nil && readsCatalog([]*pg.Node{join.Larg, join.Rarg}) {
			return true
		}
		name := tableName(node.GetRangeVar())
		if name.Schema == "pg_catalog" || name.Schema == "information_schema" || name.Schema == "" && strings.HasPrefix(name.Table, "pg_") {
			return true
		}
	}
	return false
}
