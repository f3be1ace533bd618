package statement

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"copyfan/targets"
	"copyfan/targets/value"
)

// ColumnDefault is how a column gets a value that a row leaves out.
type ColumnDefault struct {
	Kind  DefaultKind
	Value Expr // of a FromConstant: a Const, perhaps cast
	// Sequence is that of a FromSequence. That of a serial column has no name.
	Sequence Sequence
	Own      bool // the column brings its sequence, as an identity does
	InUTC    bool // the clock is read AT TIME ZONE 'utc', and not in the session's zone
	Identity targets.Identity
}

// DefaultKind is where a default's value comes from.
type DefaultKind uint8

// The kinds of default.
const (
	FromExpression DefaultKind = iota // one that only PostgreSQL can compute
	FromConstant
	FromClock
	FromCalendar // current_date
	FromRandomUUID
	FromSequence
)

// Sequence is what DDL says of a sequence.
type Sequence struct {
	Name      Name
	Start     *int64
	Irregular bool // it does not count up in ones for ever
}

var (
	clockFunctions = strings.Fields(`now current_timestamp current_timestamp_n localtimestamp localtimestamp_n
		transaction_timestamp statement_timestamp clock_timestamp`)
	uuidFunctions = strings.Fields("gen_random_uuid uuidv4 uuid_generate_v4")
)

// defaultOf reads the expression after DEFAULT. It returns nil for none.
func defaultOf(node *pg.Node) *ColumnDefault {
	if node == nil {
		return nil
	}
	core, casts := withoutCasts(node)
	name, args := callOf(core)
	inUTC := name == "timezone" && len(args) == 2 && strings.EqualFold(textOf(args[0]), "utc")
	if inUTC { // as targets keep their clocks
		name, args = callOf(args[1])
	}
	// PostgreSQL reads 'now' anew for each row when it is cast from text.
	ticks := slices.Contains(clockFunctions, name) || len(casts) > 1 && casts[len(casts)-1].Is(value.Text) && strings.EqualFold(textOf(core), "now")
	isMoment := func(t value.Type) bool { return t.Is(value.Timestamp, value.TimestampTZ) }
	switch array := core.GetAArrayExpr(); {
	case name == "current_date", ticks && len(casts) > 0 && casts[0].Is(value.Date):
		return &ColumnDefault{Kind: FromCalendar, InUTC: inUTC}
	case ticks && (len(casts) == 0 || isMoment(casts[0])):
		return &ColumnDefault{Kind: FromClock, InUTC: inUTC}
	case ticks:
	case slices.Contains(uuidFunctions, name):
		return &ColumnDefault{Kind: FromRandomUUID}
	case name == "nextval" && len(args) == 1:
		if sequence, err := ParseName(textOf(args[0])); err == nil {
			return &ColumnDefault{Kind: FromSequence, Sequence: Sequence{Name: sequence}}
		}
	case array != nil && array.Elements == nil:
		return &ColumnDefault{Kind: FromConstant, Value: Const{Text: "{}", Untyped: true}}
	case core.GetAConst() != nil:
		if e, err := (scope{}).expr(node); err == nil {
			return &ColumnDefault{Kind: FromConstant, Value: e}
		}
	}
	return &ColumnDefault{Kind: FromExpression}
}

// withoutCasts returns what is inside any casts, and their types from the outermost in.
func withoutCasts(node *pg.Node) (core *pg.Node, casts []value.Type) {
	for ; node.GetTypeCast() != nil; node = node.GetTypeCast().Arg {
		casts = append(casts, typeOf(node.GetTypeCast().TypeName))
	}
	return node, casts
}

func textOf(node *pg.Node) string {
	core, _ := withoutCasts(node)
	return core.GetAConst().GetSval().GetSval()
}

// callOf returns the function that a node calls. Of those outside pg_catalog, only uuid-ossp's is known by its name.
func callOf(node *pg.Node) (name string, args []*pg.Node) {
	if keyword := node.GetSqlvalueFunction(); keyword != nil {
		return keywordName(keyword), nil
	}
	function := dottedName(node.GetFuncCall().GetFuncname())
	if function.Schema != "" && function.Schema != "pg_catalog" && !slices.Contains(uuidFunctions, function.Table) {
		return "", nil
	}
	return function.Table, node.GetFuncCall().GetArgs()
}

func identityOf(n *pg.Constraint) *ColumnDefault {
	d := &ColumnDefault{Kind: FromSequence, Sequence: sequenceOf(Name{}, n.GetOptions()), Own: true, Identity: targets.ByDefault}
	if n.GetGeneratedWhen() == "a" {
		d.Identity = targets.Always
	}
	return d
}

func sequenceOf(name Name, nodes []*pg.Node) Sequence {
	s := Sequence{Name: name}
	for i, o := range options(nodes) {
		switch n, err := strconv.ParseInt(o.Value, 10, 64); {
		case o.Name == "sequence_name":
			s.Name = dottedName(nodes[i].GetDefElem().GetArg().GetList().GetItems())
		case err == nil && (o.Name == "start" || o.Name == "minvalue" && s.Start == nil):
			s.Start = &n
		case o.Name == "increment" && n != 1, o.Name == "cycle" && o.Value == "true":
			s.Irregular = true
		}
	}
	return s
}

// ParseDefault reads an expression as DEFAULT would have it.
func ParseDefault(expression string) (*ColumnDefault, error) {
	node, err := parseOne("SELECT " + expression)
	if err != nil {
		return nil, err
	}
	return defaultOf(node.GetSelectStmt().TargetList[0].GetResTarget().Val), nil
}
