// Package expr computes the expressions that name no column: literals, parameters,
// casts and a few functions. Parameters.Infer checks one when its statement is
// planned, and Env.Evaluate computes it when the statement runs.
package expr

import (
	"context"
	"strconv"
	"time"

	"copyfan/internal/pgerr"
	"copyfan/proxy/setting"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Value is one value: canonical in its type or, when Untyped, text that is yet to be read.
type Value struct {
	Type    value.Type
	Bytes   []byte
	Null    bool
	Untyped bool
	Rounded bool // on its way to Type
}

// Bigint is the type of counts and limits.
var Bigint = value.Type{Kind: value.Int8}

// Integer returns a number as a bigint.
func Integer(n int64) Value { return Value{Type: Bigint, Bytes: strconv.AppendInt(nil, n, 10)} }

// AddTo appends the value as a batch's next field.
func (v Value) AddTo(b *targets.Batch) {
	if v.Null {
		b.AddNull()
	} else {
		b.Add(v.Bytes)
	}
}

// Env is what an expression can depend on, in one transaction.
type Env struct {
	User, Database string
	ProcessID      uint32
	Now            time.Time // when the transaction began
	Settings       func() *setting.Values
	MaxRowBytes    int

	// Act runs a function whose Volatility is Acting. It returns the result as text, or nil for NULL.
	Act func(ctx context.Context, name string, args []string) (*string, error)
	// Highest reads a table for the greatest value of a column.
	Highest func(context.Context, statement.Highest) (Value, error)
}

// Format is how values are read and printed.
func (env *Env) Format() *value.Settings {
	format := env.Settings().Format
	format.Now = env.Now
	return &format
}

// Evaluate computes an expression that Infer has accepted.
func (env *Env) Evaluate(ctx context.Context, e statement.Expr, args Args) (Value, error) {
	switch e := e.(type) {
	case statement.Const:
		v := Value{Bytes: []byte(e.Text), Null: e.Null, Untyped: true}
		if e.Untyped {
			return v, nil
		}
		return env.Convert(v, value.Type{Kind: e.Kind})
	case statement.Param:
		return env.Argument(args, e.Number)
	case statement.Cast:
		v, err := env.EvaluateAs(ctx, e.Value, e.Type, args)
		v.Rounded = false // the client asked for it
		return v, err
	case statement.Highest:
		return env.Highest(ctx, e)
	case statement.Call:
		return env.callFunction(ctx, e, args)
	}
	return Value{}, pgerr.New(pgerr.InternalError, "cannot evaluate %T", e)
}

// EvaluateAs is Evaluate, and then Convert.
func (env *Env) EvaluateAs(ctx context.Context, e statement.Expr, t value.Type, args Args) (Value, error) {
	v, err := env.Evaluate(ctx, e, args)
	if err != nil {
		return v, err
	}
	return env.Convert(v, t)
}

// CheckRowSize bounds the unfinished row of a batch, in which one parameter can be repeated many times.
func (env *Env) CheckRowSize(b *targets.Batch) error {
	if len(b.Data)-len(b.Bytes(0, b.Len())) > env.MaxRowBytes {
		return pgerr.New(pgerr.ProgramLimitExceeded, "row is longer than the limit of %d bytes", env.MaxRowBytes)
	}
	return nil
}
