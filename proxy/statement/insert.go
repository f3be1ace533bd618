package statement

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Insert is INSERT ... VALUES.
type Insert struct {
	Table      Name
	Columns    []string // nil is the table's first ones
	Rows       [][]Expr // all of one length
	OnConflict OnConflict
	Overriding bool // SYSTEM VALUE
}

func (Insert) statement() {}

// OnConflict is an ON CONFLICT clause. Action is empty when there is none.
type OnConflict struct {
	Action targets.Conflict
	Key    []string   // the columns in parentheses, if any
	Update []string   // the columns of SET c = excluded.c
	Set    []SetValue // the rest of SET
}

// SetValue is SET column = value.
type SetValue struct {
	Column string
	Value  Expr
}

func convertInsert(n *pg.InsertStmt) (Statement, error) {
	values := n.SelectStmt.GetSelectStmt()
	switch {
	case n.ReturningList != nil || n.WithClause != nil || n.Override == pg.OverridingKind_OVERRIDING_USER_VALUE:
		return nil, unsupported("INSERT with RETURNING, WITH or OVERRIDING USER VALUE")
	case values != nil && (values.ValuesLists == nil || values.LimitCount != nil || extraClause(values) != ""):
		return nil, unsupported("INSERT from a query")
	}
	insert := Insert{Table: tableName(n.Relation), Overriding: n.Override == pg.OverridingKind_OVERRIDING_SYSTEM_VALUE}
	var err error
	if insert.Columns, err = insertedColumns(n); err != nil {
		return nil, err
	}
	if values == nil { // DEFAULT VALUES
		insert.Rows = [][]Expr{{Default{}}}
	}
	for _, list := range values.GetValuesLists() {
		row, err := scope{}.exprs(list.GetList().GetItems())
		if err != nil {
			return nil, err
		}
		if insert.Rows != nil && len(row) != len(insert.Rows[0]) {
			return nil, pgerr.New(pgerr.SyntaxError, "VALUES lists must all be the same length")
		}
		insert.Rows = append(insert.Rows, row)
	}
	insert.OnConflict, err = convertOnConflict(n.OnConflictClause)
	return insert, err
}

func insertedColumns(n *pg.InsertStmt) (names []string, _ error) {
	for _, node := range n.Cols {
		if node.GetResTarget().GetIndirection() != nil {
			return nil, unsupported("INSERT into a part of a column")
		}
		names = append(names, node.GetResTarget().GetName())
	}
	return names, nil
}

func convertOnConflict(n *pg.OnConflictClause) (OnConflict, error) {
	if n == nil {
		return OnConflict{}, nil
	}
	refusal := unsupported("this ON CONFLICT clause").
		WithHint("Write ON CONFLICT [(key columns)] DO NOTHING, or ON CONFLICT (key columns) DO UPDATE SET with excluded.c or a constant, such as now(), for each column c.")
	if n.WhereClause != nil || n.Infer.GetWhereClause() != nil || n.Infer.GetConname() != "" {
		return OnConflict{}, refusal
	}
	c := OnConflict{Action: targets.ConflictSkip}
	for _, node := range n.Infer.GetIndexElems() {
		elem := node.GetIndexElem()
		if elem.GetName() == "" || elem.Collation != nil || elem.Opclass != nil {
			return c, refusal
		}
		c.Key = append(c.Key, elem.Name)
	}
	assigned := map[string]bool{}
	for _, node := range n.TargetList {
		set := node.GetResTarget()
		if assigned[set.Name] {
			return c, pgerr.New(pgerr.SyntaxError, "multiple assignments to same column %q", set.Name)
		}
		if assigned[set.Name] = true; c.Key == nil || set.Indirection != nil || !c.add(set.Name, set.Val) {
			return c, refusal
		}
	}
	return c, nil
}

// add reports whether it could add one assignment of DO UPDATE.
func (c *OnConflict) add(column string, val *pg.Node) bool {
	if part := val.GetMultiAssignRef(); part != nil && len(part.Source.GetRowExpr().GetArgs()) == int(part.Ncolumns) { // SET (a, b) = (...)
		val = part.Source.GetRowExpr().Args[part.Colno-1]
	}
	c.Action = targets.ConflictUpdate
	if from := val.GetColumnRef(); from != nil {
		c.Update = append(c.Update, column)
		return len(from.Fields) == 2 && dottedName(from.Fields) == Name{Schema: "excluded", Table: column}
	}
	e, err := scope{}.expr(val)
	c.Set = append(c.Set, SetValue{column, e})
	return err == nil && val.GetSetToDefault() == nil
}
