package expr

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
	"copyfan/targets/value"
)

// Args are the values of a statement's parameters. The zero value has none.
type Args struct {
	// Bind is the client's message, when the parameters are verbatim.
	Bind pgproto3.Bind

	parameters []Parameter
	values     []Value // nil when they are verbatim
}

// Bind reads the values in a message, which has a format code for each. Verbatim ones are read only if they are used here.
func (env *Env) Bind(p *Parameters, m *pgproto3.Bind) (args Args, err error) {
	if args.parameters = p.List; p.Verbatim {
		args.Bind = *m
		return args, nil
	}
	args.values = make([]Value, len(m.Parameters))
	for i := 0; err == nil && i < len(m.Parameters); i++ {
		args.values[i], err = env.read(p.List[i], m.Parameters[i], m.ParameterFormatCodes[i])
	}
	return args, err
}

// Size is the memory that the values take, in bytes.
func (a Args) Size() (n int) {
	for _, v := range a.values {
		n += len(v.Bytes)
	}
	for _, raw := range a.Bind.Parameters {
		n += len(raw)
	}
	return n
}

// Argument returns the value of $number.
func (env *Env) Argument(args Args, number int) (Value, error) {
	i := number - 1
	if args.values != nil {
		return args.values[i], nil
	}
	return env.read(args.parameters[i], args.Bind.Parameters[i], args.Bind.ParameterFormatCodes[i])
}

func (env *Env) read(p Parameter, raw []byte, format int16) (Value, error) {
	t, known := value.OfParameter(p.OID)
	recode := env.Settings().Encoding.ToUTF8
	switch {
	case raw == nil:
		return Value{Type: t, Null: true}, nil
	case format == pgproto3.TextFormat:
		text, err := recode(raw)
		v := Value{Bytes: text, Untyped: true}
		if err != nil || !p.Declared || !known {
			return v, err // to be read as its place asks, like a quoted string
		}
		return env.Convert(v, t)
	case !known && p.OID != 0:
		return Value{}, pgerr.Unsupported("binary parameters of this type", "Send the parameter as text.")
	}
	parser := value.NewParser(t, env.Format())
	parser.Recode = recode
	canonical, err := parser.Binary(nil, raw)
	return Value{Type: t, Bytes: canonical}, err
}
