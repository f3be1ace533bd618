package query

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"

	"copyfan/fanout/schema"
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
func NewFilter(ctx context.Context, env *expr.Env, t scope.Table, where statement.Where, p *expr.Parameters) (Filter, error) {
	f := Filter{where: where}
	for _, comparison := range where.Comparisons {
		column, err := t.Column(comparison.Column)
		if err != nil {
			return f, err
		}
		if (column.Type.Kind == value.Other || column.Type.Is(value.Text, value.Varchar)) && t.Rules().Has(scope.TypeRule) {
			return f, scope.ForWorkbench("comparing a type that the target stores as text")
		}
		if needsPostgres(t, column, comparison.Op) {
			return f, scope.ForWorkbench("a comparison that the target cannot make")
		}
		f.columns = append(f.columns, column)
		for _, e := range comparison.Values {
			if _, err := p.Infer(e, column.Type, expr.Stable); err != nil {
				return f, err
			}
		}
	}
	// Only a refusal that comes before the run lets the workbench take the statement.
	if len(p.List) == 0 {
		if _, _, err := f.Conditions(ctx, env, expr.Args{}); pgerr.Is(err, pgerr.FeatureNotSupported) {
			return f, err
		}
	}
	return f, nil
}

// needsPostgres reports whether a target would compare a column by its text, where that gives other answers.
func needsPostgres(t scope.Table, column targets.Column, op targets.Operator) bool {
	typ := column.Type
	asText := func(s schema.Stored) bool {
		i := targets.FindColumn(s.Columns, column.Name)
		return !s.Link.Schemas || i < 0 || s.Columns[i].Type.Kind != typ.Kind || s.Columns[i].Type.Array != typ.Array
	}
	if op == targets.IsNull || op == targets.IsNotNull || !slices.ContainsFunc(t.Stored, asText) {
		return false
	}
	orders := op != targets.Equal && op != targets.NotEqual && op != targets.In
	return typ.Kind == value.Interval || typ.Kind == value.JSONB || orders && (typ.Array || typ.Kind == value.Enum)
}

// Conditions computes the filter's values. possible is false when no row can match.
func (f Filter) Conditions(ctx context.Context, env *expr.Env, args expr.Args) (where []targets.Condition, possible bool, err error) {
	possible = !f.where.Never
	for i, comparison := range f.where.Comparisons {
		condition := targets.Condition{Column: f.columns[i], Op: comparison.Op}
		for _, e := range comparison.Values {
			v, err := env.Evaluate(ctx, e, args)
			if err != nil {
				return nil, false, err
			}
			if v.Null { // compares as true with nothing
				continue
			}
			exact, err := comparand(env, v, condition.Column)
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
func comparand(env *expr.Env, v expr.Value, column targets.Column) ([]byte, error) {
	inexact := pgerr.Unsupported(fmt.Sprintf("comparing column %q with a value that its type, %s, cannot hold exactly", column.Name, column.Type),
		"Write the value in the column's own type and scale.")
	// PostgreSQL compares a char with a text as two texts, in which blanks at the end count.
	if column.Type.Is(value.Char) && !v.Untyped && v.Type.Is(value.Text) && bytes.HasSuffix(v.Bytes, []byte(" ")) {
		return nil, inexact
	}
	if v.Untyped || v.Type.Is(value.Text, value.Varchar) {
		loose := column.Type
		loose.Length, loose.Precision, loose.Scale, loose.Scaled, loose.Fields = 0, 0, 0, false, 0
		var err error
		if v, err = env.Convert(v, loose); err != nil {
			return nil, err
		}
	}
	if column.Type.Is(value.Text, value.Varchar, value.Char) && !v.Type.Is(value.Text, value.Varchar, value.Char) {
		return nil, inexact
	}
	if column.Type.Is(value.Text, value.Varchar) && !v.Type.Is(value.Char) {
		return v.Bytes, nil // one that is too long just equals nothing
	}
	converted, err := env.Convert(v, column.Type)
	if err != nil {
		return nil, inexact
	}
	back, err := env.Convert(converted, v.Type)
	if err != nil || !bytes.Equal(value.AppendKey(nil, &v.Type, back.Bytes), value.AppendKey(nil, &v.Type, v.Bytes)) {
		return nil, inexact
	}
	// PostgreSQL compares a real with any other number in double precision.
	if f, err := strconv.ParseFloat(string(v.Bytes), 64); err == nil && column.Type.Is(value.Float4) && !v.Type.Is(value.Float4) && float64(float32(f)) != f {
		return nil, inexact
	}
	return converted.Bytes, nil
}
