package statement

import (
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"copyfan/internal/pgerr"
	"copyfan/targets/value"
)

// MaxParameters is the most that the protocol can bind.
const MaxParameters = 65535

// Expr is one of this file's expression types. There are no operators: copyfan
// moves values and does not compute them.
type Expr interface{ expr() }

// Const is a literal.
type Const struct {
	Text string
	Null bool
	// Kind is the type of a number or boolean. A quoted string is Untyped, and
	// takes the type that its place asks for.
	Kind    value.Kind
	Untyped bool
}

// Param is $Number.
type Param struct{ Number int }

// Cast is Value::Type.
type Cast struct {
	Value Expr
	Type  value.Type
	// TypeName is the last part of the name, which heads the column of a result.
	TypeName string
}

// Call is a function of pg_catalog, or a keyword such as current_date.
type Call struct {
	Name string
	Args []Expr
}

// Column is a column of the statement's one table.
type Column struct{ Name string }

// Star is * in a select list.
type Star struct {
	Stored bool // leave out generated columns, as COPY does
}

// CountAll is count(*).
type CountAll struct{}

// Default is DEFAULT in a row of VALUES.
type Default struct{}

func (Const) expr()    {}
func (Param) expr()    {}
func (Cast) expr()     {}
func (Call) expr()     {}
func (Column) expr()   {}
func (Star) expr()     {}
func (CountAll) expr() {}
func (Default) expr()  {}

// scope is the table whose columns an expression may name, or nil.
type scope struct{ table *pg.RangeVar }

func (s scope) expr(node *pg.Node) (Expr, error) {
	switch n := node.GetNode().(type) {
	case *pg.Node_AConst:
		return constant(n.AConst), nil
	case *pg.Node_ParamRef:
		if n.ParamRef.Number < 1 || n.ParamRef.Number > MaxParameters {
			return nil, pgerr.New(pgerr.UndefinedParameter, "there is no parameter $%d", n.ParamRef.Number)
		}
		return Param{int(n.ParamRef.Number)}, nil
	case *pg.Node_TypeCast:
		inner, err := s.expr(n.TypeCast.Arg)
		return Cast{Value: inner, Type: typeOf(n.TypeCast.TypeName), TypeName: dottedName(n.TypeCast.TypeName.GetNames()).Table}, err
	case *pg.Node_FuncCall:
		return s.call(n.FuncCall)
	case *pg.Node_SqlvalueFunction:
		return Call{Name: keywordName(n.SqlvalueFunction)}, nil
	case *pg.Node_ColumnRef:
		return s.column(n.ColumnRef)
	case *pg.Node_SetToDefault:
		return Default{}, nil
	}
	return nil, unsupported("expressions other than constants, parameters, casts and plain columns")
}

// keywordName spells a function that takes no parentheses, such as current_date.
func keywordName(f *pg.SQLValueFunction) string {
	return strings.ToLower(strings.TrimPrefix(f.Op.String(), "SVFOP_"))
}

func (s scope) exprs(nodes []*pg.Node) ([]Expr, error) {
	list := make([]Expr, len(nodes))
	for i, node := range nodes {
		var err error
		if list[i], err = s.expr(node); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func constant(c *pg.A_Const) Const {
	switch v := c.GetVal().(type) {
	case *pg.A_Const_Ival:
		return Const{Text: strconv.Itoa(int(v.Ival.GetIval())), Kind: value.Int4}
	case *pg.A_Const_Fval:
		if _, err := strconv.ParseInt(v.Fval.GetFval(), 10, 64); err == nil {
			return Const{Text: v.Fval.GetFval(), Kind: value.Int8}
		}
		return Const{Text: v.Fval.GetFval(), Kind: value.Numeric}
	case *pg.A_Const_Boolval:
		return Const{Text: strconv.FormatBool(v.Boolval.GetBoolval()), Kind: value.Bool}
	case *pg.A_Const_Sval:
		return Const{Text: v.Sval.GetSval(), Untyped: true}
	case *pg.A_Const_Bsval:
		return Const{Text: bitString(v.Bsval.GetBsval()), Kind: value.Other}
	}
	return Const{Null: true, Untyped: true}
}

// bitString spells B'101' or X'5', which the scanner gives as b101 and x5, in bits.
func bitString(text string) string {
	digits, isHex := strings.CutPrefix(text, "x")
	if !isHex {
		return strings.TrimPrefix(text, "b")
	}
	var bits strings.Builder
	for _, digit := range digits {
		n, err := strconv.ParseUint(string(digit), 16, 8)
		if err != nil {
			return text
		}
		bits.WriteString(strconv.FormatUint(n|16, 2)[1:])
	}
	return bits.String()
}

func (s scope) call(f *pg.FuncCall) (Expr, error) {
	name := dottedName(f.Funcname)
	if isRDSFunction(name) {
		name = Name{Table: name.String()}
	}
	if name.Schema != "" && name.Schema != "pg_catalog" || f.AggDistinct || f.FuncVariadic || f.AggOrder != nil || f.AggFilter != nil || f.Over != nil {
		return nil, unsupported("this call of %s()", name)
	}
	if name.Table == "count" && (f.AggStar || len(f.Args) == 1 && f.Args[0].GetAConst().GetIval() != nil) {
		return CountAll{}, nil
	}
	args, err := s.exprs(f.Args)
	return Call{Name: name.Table, Args: args}, err
}

func (s scope) column(ref *pg.ColumnRef) (Expr, error) {
	last := len(ref.Fields) - 1
	if last > 0 {
		owner, visible := dottedName(ref.Fields[:last]), s.table.GetRelname()
		if alias := s.table.GetAlias(); alias != nil {
			visible = alias.Aliasname
		}
		if owner.Table != visible || owner.Schema != "" && owner.Schema != s.table.GetSchemaname() {
			return nil, pgerr.New(pgerr.UndefinedTable, "missing FROM-clause entry for table %q", owner.Table)
		}
	}
	if ref.Fields[last].GetAStar() != nil {
		return Star{}, nil
	}
	return Column{ref.Fields[last].GetString_().GetSval()}, nil
}

// typeOf reads a type's name. One that PostgreSQL does not build in is value.Other.
func typeOf(t *pg.TypeName) value.Type {
	var mods []int
	for _, mod := range t.GetTypmods() {
		if n := mod.GetAConst().GetIval(); n != nil {
			mods = append(mods, int(n.Ival))
		}
	}
	name := dottedName(t.GetNames())
	if name.Schema == "pg_catalog" {
		name.Schema = ""
	}
	return value.Named(name.String(), mods, len(t.GetArrayBounds()) > 0)
}
