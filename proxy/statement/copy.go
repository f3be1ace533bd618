package statement

import (
	"strings"

	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// CopyFrom is COPY table FROM STDIN.
type CopyFrom struct {
	Table   Name
	Columns []string // nil is all
	Options []Option
}

// CopyTo is COPY table TO STDOUT, or COPY (query) TO STDOUT.
type CopyTo struct {
	Query   Select
	Options []Option
}

func (CopyFrom) statement() {}
func (CopyTo) statement()   {}

// Option is one option of a COPY. The grammar gives the legacy syntax the new names.
type Option struct {
	Name     string
	Value    string
	HasValue bool
	List     []string
	All      bool // the value is *
}

func convertCopy(n *pg.CopyStmt) (Statement, error) {
	switch {
	case n.IsProgram || n.Filename != "":
		return convertServerSideCopy(n), nil
	case n.WhereClause != nil:
		return nil, unsupported("COPY with WHERE").WithHint("Filter the rows before sending them.")
	case n.IsFrom:
		return CopyFrom{Table: tableName(n.Relation), Columns: identifiers(n.Attlist), Options: options(n.Options)}, nil
	case n.Relation != nil:
		return copyTableTo(n), nil
	case n.Query.GetSelectStmt() == nil:
		return nil, unsupported("COPY of a statement other than SELECT")
	}
	query, err := convertSelect(n.Query.GetSelectStmt())
	return CopyTo{Query: query, Options: options(n.Options)}, err
}

func copyTableTo(n *pg.CopyStmt) CopyTo {
	c := CopyTo{Query: Select{From: tableName(n.Relation), Only: true}, Options: options(n.Options)}
	if len(n.Attlist) == 0 {
		c.Query.Items = []Item{{Value: Star{Stored: true}}}
	}
	for _, name := range identifiers(n.Attlist) {
		c.Query.Items = append(c.Query.Items, Item{Value: Column{name}})
	}
	return c
}

func options(nodes []*pg.Node) []Option {
	var list []Option
	for _, node := range nodes {
		def := node.GetDefElem()
		o := Option{Name: def.GetDefname()}
		switch arg := def.GetArg().GetNode().(type) {
		case *pg.Node_String_:
			o.Value, o.HasValue = arg.String_.Sval, true
		case *pg.Node_Integer:
			o.Value, o.HasValue = strconv.Itoa(int(arg.Integer.Ival)), true
		case *pg.Node_Float:
			o.Value, o.HasValue = arg.Float.Fval, true
		case *pg.Node_Boolean:
			o.Value, o.HasValue = strconv.FormatBool(arg.Boolean.Boolval), true
		case *pg.Node_List:
			o.List = identifiers(arg.List.Items)
		case *pg.Node_AStar:
			o.All = true
		}
		list = append(list, o)
	}
	return list
}

// FilteredCopy is a COPY FROM that may have a WHERE.
type FilteredCopy struct {
	CopyFrom
	Where string // with the word WHERE
}

func (FilteredCopy) statement() {}

// AsFilteredCopy is nil for a statement other than COPY FROM STDIN with WHERE.
func AsFilteredCopy(sql string) (*FilteredCopy, error) {
	node, err := parseOne(sql)
	n := node.GetCopyStmt()
	if n.GetWhereClause() == nil || n.Filename != "" {
		return nil, err
	}
	st, err := filteredCopy(n)
	return &st, err
}

func filteredCopy(n *pg.CopyStmt) (st FilteredCopy, err error) {
	st.CopyFrom = CopyFrom{Table: tableName(n.Relation), Columns: identifiers(n.Attlist), Options: options(n.Options)}
	if n.WhereClause != nil {
		st.Where, err = deparse(selectNode(&pg.SelectStmt{WhereClause: n.WhereClause}))
		st.Where = strings.TrimPrefix(st.Where, "SELECT")
	}
	return st, err
}
