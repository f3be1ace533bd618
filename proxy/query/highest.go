package query

import (
	"context"
	"math"
	"strconv"

	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Highest reads a whole column for its maximum, which so takes in the transaction's own rows on every target.
func Highest(ctx context.Context, s *scope.Scope, e statement.Highest) (expr.Value, error) {
	t, err := s.FindTable(ctx, e.Table)
	if err != nil {
		return expr.Value{}, err
	}
	column, err := t.Column(e.Column)
	if err != nil {
		return expr.Value{}, err
	}
	if !column.Type.Is(value.Int2, value.Int4, value.Int8) {
		return expr.Value{}, pgerr.Unsupported("max() of anything but an integer column of a routed table", "Give setval() the number.")
	}
	most, found := int64(math.MinInt64), false
	err = s.Txn.Scan(ctx, t.Table, []targets.Column{column}, nil, 0, func(b *targets.Batch) error {
		for row := range b.Len() {
			if field, null := b.Field(row, 0); !null {
				n, _ := strconv.ParseInt(string(field), 10, 64)
				most, found = max(most, n), true
			}
		}
		return nil
	})
	switch found = found && (most > 0 || !e.Positive); {
	case err != nil:
		return expr.Value{}, err
	case e.Exists:
		return expr.Value{Bytes: strconv.AppendBool(nil, found), Untyped: true}, nil
	case found && (most+e.Plus > most) != (e.Plus > 0):
		return expr.Value{}, pgerr.New(pgerr.NumericValueOutOfRange, "bigint out of range")
	case found:
		return expr.Integer(most + e.Plus), nil
	case e.Otherwise != nil:
		return expr.Integer(*e.Otherwise), nil
	}
	return expr.Value{Type: expr.Bigint, Null: true}, nil
}
