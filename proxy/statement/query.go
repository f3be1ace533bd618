package statement

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Query is a SELECT that only reads tables, for a target to run.
type Query struct {
	Tables     []Name
	Parameters []Hint // one for each $n
	// Words are the names that it uses. With Whole, it may use any column of its tables.
	Words  map[string]bool
	Whole  bool
	Orders bool // it sorts or compares by size
	Clock  bool // it may ask for the transaction's time

	Copy    bool // it is the query of a COPY TO STDOUT
	Options []Option

	sql string
}

// Hint is what a query shows of a parameter's type: a column that it meets, or else a type.
type Hint struct {
	Column string
	Array  bool // of that column's type
	Type   value.Type
}

// queryFunctions compute a value from their arguments or the clock. A target's login
// has rights that the user has not, so no other function may be called.
var queryFunctions = regexp.MustCompile(`^(` + strings.Join(strings.Fields(`
	count sum avg min max bool_and bool_or every bit_and bit_or bit_xor any_value string_agg array_agg listagg median mode
	stddev(_pop|_samp)? variance var_(pop|samp) corr covar_(pop|samp) regr_\w+ percentile_(cont|disc)
	row_number rank dense_rank percent_rank cume_dist ntile lag lead (first|last|nth)_value
	abs ceil ceiling floor round trunc sign mod div power sqrt cbrt exp ln log log10 pi scale width_bucket random
	length (char|character|octet|bit)_length lower upper initcap [blr]trim [lr]pad left right substr substring strpos position overlay
	replace translate split_part reverse repeat concat concat_ws format starts_with ascii chr md5 sha\d+ encode decode to_hex
	regexp_\w+ like_escape similar_to_escape string_to_array quote_\w+
	now age date date_trunc date_part date_bin extract isfinite timezone overlaps justify_\w+ make_\w+ to_(char|date|number|timestamp)
	array_(length|lower|upper|ndims|position|to_string|to_json|append|cat|remove) cardinality unnest generate_series
	jsonb?_(agg|object_agg|build_\w+|array_\w+|extract_\w+|typeof|object_keys|strip_nulls|pretty|path_\w+) to_jsonb? row_to_json`), "|") + `)$`)

// AsQuery reads a SELECT, or a COPY of one to the client. It is nil for another statement.
func AsQuery(sql string) (*Query, error) {
	node, err := parseOne(sql)
	if err != nil {
		return nil, err
	}
	q := &Query{Words: map[string]bool{}, sql: sql}
	if n := node.GetCopyStmt(); n != nil && n.Filename == "" {
		node, q.Copy, q.Options = n.Query, true, options(n.Options)
	}
	if node.GetSelectStmt() == nil {
		return nil, nil
	}
	var rows []string // the names that stand for a whole row
	bare := map[string]bool{}
	walk(node, nil, func(m proto.Message, scope *withScope) {
		switch n := m.(type) {
		case *pg.RangeVar:
			if !scope.hides(n) {
				q.Tables, rows = append(q.Tables, tableName(n)), append(rows, n.Relname)
			}
		case *pg.Alias:
			q.Whole, rows = q.Whole || n.Colnames != nil, append(rows, n.Aliasname)
		case *pg.ColumnRef:
			bare[dottedName(n.Fields).Table] = true
		}
		q.observe(m)
		if what := beyondReading(m); what != "" && err == nil {
			err = unsupported("%s in a query of routed tables", what).WithHint("docs/upstream.md says which queries a target runs. Run others on the target itself.")
		}
	})
	for _, name := range rows {
		q.Whole = q.Whole || bare[name]
	}
	q.Tables = distinct(q.Tables)
	return q, err
}

// beyondReading names a part of a query that could do more than read its tables.
func beyondReading(m proto.Message) string {
	switch n := m.(type) {
	case *pg.InsertStmt, *pg.UpdateStmt, *pg.DeleteStmt, *pg.MergeStmt, *pg.IntoClause, *pg.LockingClause:
		return "changing or locking rows"
	case *pg.RangeFunction, *pg.RangeTableFunc, *pg.RangeTableSample, *pg.JsonTable:
		return "a function in FROM"
	case *pg.A_Indirection:
		if strings.Join(identifiers(n.Indirection), "") != "" {
			return "a field of a value" // which can call any function
		}
	case *pg.FuncCall:
		if name := dottedName(n.Funcname); name.Schema != "" && name.Schema != "pg_catalog" || !queryFunctions.MatchString(name.Table) {
			return "the function " + name.String() + "()"
		}
	case *pg.SQLValueFunction:
		// The others would tell of the target's login, and not of the client's.
		if name := keywordName(n); !strings.Contains(name, "time") && name != "current_date" {
			return name
		}
	case *pg.TypeName:
		if t := typeOf(n); t.Kind == value.Other && strings.HasPrefix(t.Name, "reg") {
			return "the type " + t.Name
		}
	case *pg.ParamRef:
		if n.Number < 1 || n.Number > MaxParameters {
			return "a parameter of this number"
		}
	}
	return ""
}

func (q *Query) observe(m proto.Message) {
	switch n := m.(type) {
	case *pg.String:
		q.Words[n.Sval] = true
		q.Orders = q.Orders || slices.Contains([]string{"<", "<=", ">", ">=", "min", "max", "BETWEEN", "NOT BETWEEN"}, n.Sval)
		q.Clock = q.Clock || n.Sval == "now"
	case *pg.SQLValueFunction:
		q.Clock = true
	case *pg.SortBy, *pg.MinMaxExpr:
		q.Orders = true
	case *pg.A_Star:
		q.Whole = true
	case *pg.JoinExpr:
		q.Whole = q.Whole || n.IsNatural
	case *pg.SelectStmt:
		q.hint(n.LimitCount, Hint{Type: value.Type{Kind: value.Int8}})
		q.hint(n.LimitOffset, Hint{Type: value.Type{Kind: value.Int8}})
	case *pg.TypeCast:
		q.hint(n.Arg, Hint{Type: typeOf(n.TypeName)})
	case *pg.A_Expr:
		array := n.Kind == pg.A_Expr_Kind_AEXPR_OP_ANY || n.Kind == pg.A_Expr_Kind_AEXPR_OP_ALL
		q.hint(n.Lexpr, hintFrom(n.Rexpr, false))
		for _, operand := range append(n.Rexpr.GetList().GetItems(), n.Rexpr) {
			q.hint(operand, hintFrom(n.Lexpr, array))
		}
	case *pg.ParamRef:
		for len(q.Parameters) < min(int(n.Number), MaxParameters) {
			q.Parameters = append(q.Parameters, Hint{})
		}
	}
}

// hintFrom takes a hint from the other side of an operator.
func hintFrom(other *pg.Node, array bool) Hint {
	if f := other.GetFuncCall(); dottedName(f.GetFuncname()).Table == "count" {
		return Hint{Type: value.Type{Kind: value.Int8}}
	} else if len(f.GetArgs()) == 1 && slices.Contains([]string{"sum", "min", "max"}, dottedName(f.Funcname).Table) {
		other = f.Args[0]
	}
	return Hint{Column: dottedName(other.GetColumnRef().GetFields()).Table, Array: array}
}

func (q *Query) hint(node *pg.Node, h Hint) {
	if n := node.GetParamRef(); n.GetNumber() >= 1 && n.Number <= MaxParameters {
		q.observe(n)
		q.Parameters[n.Number-1] = h
	}
}

// Stand is what stands for a client's table in a target.
type Stand struct {
	Name targets.Name
	// Columns, when set, is a select list that gives the table the client's columns.
	Columns string
}

// Rewrite spells the query for a target, with an SQL expression for each parameter.
// It fails when those would come to more than maxBytes.
func (q *Query) Rewrite(stands map[Name]Stand, arguments []string, maxBytes int) (string, error) {
	root, err := parseOne(q.sql)
	if err != nil {
		return "", err
	}
	if q.Copy {
		root = root.GetCopyStmt().Query
	}
	var tables, parameters []*pg.Node
	walk(root, nil, func(m proto.Message, scope *withScope) {
		switch n := m.(type) {
		case *pg.Node:
			if r := n.GetRangeVar(); r != nil && !scope.hides(r) {
				tables = append(tables, n)
			} else if n.GetParamRef() != nil {
				parameters = append(parameters, n)
			}
		case *pg.ColumnRef: // every table gets an alias, which has no schema
			n.Fields = n.Fields[max(len(n.Fields)-2, 0):]
		}
	})
	for _, node := range tables {
		stand := stands[tableName(node.GetRangeVar())]
		if maxBytes -= len(stand.Columns); maxBytes >= 0 {
			err = cmp.Or(err, stand.replace(node))
		}
	}
	for _, node := range parameters {
		argument := arguments[node.GetParamRef().Number-1]
		if maxBytes -= len(argument); maxBytes >= 0 && err == nil {
			var query *pg.Node
			if query, err = parseOne("SELECT " + argument); err == nil {
				node.Node = query.GetSelectStmt().TargetList[0].GetResTarget().Val.Node
			}
		}
	}
	if maxBytes < 0 {
		return "", pgerr.New(pgerr.ProgramLimitExceeded, "the query is too long once its parameters and columns are spelled out")
	} else if err != nil {
		return "", err
	}
	return deparse(root)
}

func (s Stand) replace(node *pg.Node) error {
	r := node.GetRangeVar()
	alias := cmp.Or(r.Alias, &pg.Alias{Aliasname: r.Relname})
	r.Catalogname, r.Schemaname, r.Relname, r.Alias = "", s.Name.Schema, s.Name.Table, alias
	if s.Columns == "" {
		return nil
	}
	query, err := parseOne("SELECT " + s.Columns)
	if err != nil {
		return err
	}
	r.Alias, query.GetSelectStmt().FromClause = nil, []*pg.Node{{Node: node.Node}}
	node.Node = &pg.Node_RangeSubselect{RangeSubselect: &pg.RangeSubselect{Subquery: query, Alias: alias}}
	return nil
}
