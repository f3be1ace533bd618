package statement

import (
	pg "github.com/pganalyze/pg_query_go/v6"
)

// InsertSelect is an INSERT whose rows come from a query.
type InsertSelect struct {
	Table      Name
	Columns    []string // nil is the table's first ones
	OnConflict OnConflict
	Overriding bool // SYSTEM VALUE
	Query      string
	Values     bool // the query is a VALUES list
}

// AsInsertSelect reads an INSERT, whose VALUES count as a query too. It is nil for another statement.
func AsInsertSelect(sql string) (*InsertSelect, error) {
	node, err := parseOne(sql)
	n := node.GetInsertStmt()
	query := n.GetSelectStmt().GetSelectStmt()
	switch {
	case query == nil:
		return nil, err
	case n.ReturningList != nil || n.Override == pg.OverridingKind_OVERRIDING_USER_VALUE:
		return nil, unsupported("INSERT with RETURNING or OVERRIDING USER VALUE")
	case n.WithClause != nil && query.WithClause != nil:
		return nil, unsupported("INSERT with two WITH clauses").WithHint("Join them into one.")
	case n.WithClause != nil:
		query.WithClause = n.WithClause
	}
	insert := &InsertSelect{Table: tableName(n.Relation), Overriding: n.Override == pg.OverridingKind_OVERRIDING_SYSTEM_VALUE, Values: query.ValuesLists != nil}
	if insert.Columns, err = insertedColumns(n); err != nil {
		return nil, err
	}
	if insert.OnConflict, err = convertOnConflict(n.OnConflictClause); err == nil {
		insert.Query, err = deparse(selectNode(query))
	}
	return insert, err
}
