package expr

import (
	"cmp"

	"github.com/jackc/pgx/v5/pgtype"

	"copyfan/internal/pgerr"
	"copyfan/proxy/statement"
	"copyfan/targets/value"
)

// Parameters are the types of a statement's $n. The zero value allows none, as in a Query.
type Parameters struct {
	List []Parameter
	// Verbatim is set when they are for the upstream, which reads them itself.
	Verbatim bool
	bindable bool
}

// Parameter is the type of one $n.
type Parameter struct {
	OID      uint32 // 0 until the client or a place in the statement gives it one
	Declared bool   // by the client
}

// Declare returns the parameters of a Parse message.
func Declare(oids []uint32) Parameters {
	p := Parameters{bindable: true, List: make([]Parameter, len(oids))}
	for i, oid := range oids {
		if oid != 0 && oid != pgtype.UnknownOID {
			p.List[i] = Parameter{OID: oid, Declared: true}
		}
	}
	return p
}

// Use returns the type of $number, which is want unless it already has one.
func (p *Parameters) Use(number int, want value.Type) (value.Type, error) {
	if !p.bindable {
		return want, pgerr.New(pgerr.UndefinedParameter, "there is no parameter $%d", number)
	}
	for len(p.List) < number {
		p.List = append(p.List, Parameter{})
	}
	param := &p.List[number-1]
	if param.OID == 0 {
		param.OID = want.OID()
	}
	t, _ := value.OfParameter(param.OID)
	return t, nil
}

// Infer checks an expression that names no column and returns its type. want is the
// type that its place asks for, and allowed the kind of function that may be called there.
func (p *Parameters) Infer(e statement.Expr, want value.Type, allowed Volatility) (value.Type, error) {
	switch e := e.(type) {
	case statement.Const:
		if e.Untyped {
			return want, nil
		}
		return value.Type{Kind: e.Kind}, nil
	case statement.Param:
		return p.Use(e.Number, want)
	case statement.Cast:
		_, err := p.Infer(e.Value, e.Type, allowed)
		return e.Type, err
	case statement.Highest:
		return want, nil
	case statement.Call:
		f, err := findFunction(e, allowed)
		for i := 0; err == nil && i < len(e.Args); i++ {
			_, err = p.Infer(e.Args[i], value.Type{Kind: f.args[i]}, allowed)
		}
		return value.Type{Kind: f.result}, err
	}
	return want, pgerr.Unsupported("a column, *, count(*) or DEFAULT in this place", "Use a constant or a parameter.")
}

// OIDs returns each parameter's type, with unknown in place of one that has none yet.
func (p *Parameters) OIDs(unknown uint32) []uint32 {
	oids := make([]uint32, len(p.List))
	for i, param := range p.List {
		oids[i] = cmp.Or(param.OID, unknown)
	}
	return oids
}

// HandOver leaves the parameters to the upstream, which has given them these types.
func (p *Parameters) HandOver(oids []uint32) error {
	if len(oids) > 0 && !p.bindable {
		return pgerr.New(pgerr.UndefinedParameter, "there is no parameter $1")
	}
	p.List, p.Verbatim = make([]Parameter, len(oids)), true
	for i, oid := range oids {
		p.List[i].OID = oid
	}
	return nil
}
