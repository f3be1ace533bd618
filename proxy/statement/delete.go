package statement

import pg "github.com/pganalyze/pg_query_go/v6"

// Delete is DELETE FROM one table.
type Delete struct {
	Table Name
	Where Where
}

// Truncate is TRUNCATE.
type Truncate struct {
	Tables          []Name
	Only            []Name // those that are named without the tables that inherit from them
	RestartIdentity bool
	Cascade         bool
}

func (Delete) statement()   {}
func (Truncate) statement() {}

func convertDelete(n *pg.DeleteStmt) (Statement, error) {
	if n.UsingClause != nil || n.ReturningList != nil || n.WithClause != nil || !n.Relation.GetInh() {
		return nil, unsupported("DELETE with ONLY, USING, RETURNING or WITH")
	}
	where, err := scope{n.Relation}.where(n.WhereClause)
	return Delete{Table: tableName(n.Relation), Where: where}, err
}

func convertTruncate(n *pg.TruncateStmt) Statement {
	t := Truncate{RestartIdentity: n.RestartSeqs, Cascade: n.Behavior == pg.DropBehavior_DROP_CASCADE}
	for _, node := range n.Relations {
		t.Tables = append(t.Tables, tableName(node.GetRangeVar()))
		if !node.GetRangeVar().GetInh() {
			t.Only = append(t.Only, tableName(node.GetRangeVar()))
		}
	}
	return t
}
