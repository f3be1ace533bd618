package query

import (
	"bytes"
	"context"
	"fmt"
	"strconv"

	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Filter is a WHERE clause whose columns have been found.
type Filter struct {
	where   statement.Where
	columns []targets.Column // one for each comparison
}

// NewFilter plans a WHERE clause.
func NewFilter(t scope.Table, where statement.Where, p *expr.Parameters) (Filter, error) {
	f := Filter{where: where}
	for _, comparison := range where.Comparisons {
		column, err := t.Column(comparison.Column)
		if err != nil {
			return f, err
		}
		f.columns = append(f.columns, column)
		for _, e := range comparison.Values {
			if _, err := p.Infer(e, column.Type, expr.Stable); err != nil {
				return f, err
			}
		}
	}
	return f, nil
}

// Conditions computes the filter's values. possible is false when no row can match.
func (f Filter) Conditions(ctx context.Context, env *expr.Env, args expr.Args) (where []targets.Condition, possible bool, err error) {
	possible = !f.where.Never
	for i, comparison := range f.where.Comparisons {
		condition := targets.Condition{Column: f.columns[i], Op: comparison.Op}
		for _, e := range comparison.Values {
			d, err := env.Evaluate(ctx, e, args)
			if err != nil {
				return nil, false, err
			}
			if d.Null { // compares as true with nothing
				continue
			}
			exact, err := comparand(env, d, condition.Column)
			if err != nil {
				return nil, false, err
			}
			condition.Values = append(condition.Values, exact)
		}
		possible = possible && (len(condition.Values) > 0 || len(comparison.Values) == 0)
		where = append(where, condition)
	}
	return where, possible, nil
}

// comparand converts a value to a column's type. A conversion that changes it is refused,
// as the comparison would then pick other rows than PostgreSQL's: id < 1.5 is not id < 2.
func comparand(env *expr.Env, d expr.Value, column targets.Column) ([]byte, error) {
	if d.Untyped || d.Type.Is(value.Text, value.Varchar) {
		loose := column.Type
		loose.Length, loose.Precision, loose.Scale, loose.Scaled, loose.Fields = 0, 0, 0, false, 0
		var err error
		if d, err = env.Convert(d, loose); err != nil {
			return nil, err
		}
	}
	inexact := pgerr.Unsupported(fmt.Sprintf("comparing column %q with a value that its type, %s, cannot hold exactly", column.Name, column.Type),
		"Write the value in the column's own type and scale.")
	if column.Type.Is(value.Text, value.Varchar, value.Char) && !d.Type.Is(value.Text, value.Varchar, value.Char) {
		return nil, inexact
	}
	if column.Type.Is(value.Text, value.Varchar) && !d.Type.Is(value.Char) {
		return d.Bytes, nil // one that is too long just equals nothing
	}
	converted, err := env.Convert(d, column.Type)
	if err != nil {
		return nil, inexact
	}
	back, err := env.Convert(converted, d.Type)
	if err != nil || !bytes.Equal(value.AppendKey(nil, &d.Type, back.Bytes), value.AppendKey(nil, &d.Type, d.Bytes)) {
		return nil, inexact
	}
	// PostgreSQL compares a real with any other number in double precision.
	if f, err := strconv.ParseFloat(string(d.Bytes), 64); err == nil && column.Type.Is(value.Float4) && !d.Type.Is(value.Float4) && float64(float32(f)) != f {
		return nil, inexact
	}
	return converted.Bytes, nil
}
