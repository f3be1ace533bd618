package query

import (
	"context"
	"strconv"

	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// run emits the result and counts its rows.
func (sel *selection) run(ctx context.Context, args expr.Args, emit Emit) (int64, error) {
	s := sel.scope
	where, possible, err := sel.filter.Conditions(ctx, &s.Env, args)
	if err != nil {
		return 0, err
	}
	limit, none, err := sel.rowLimit(ctx, args)
	if err != nil || none || !possible && !sel.counts {
		return 0, err
	}
	if possible && sel.from.Table != nil {
		if err := s.BeginRead(ctx, sel.from.Table); err != nil {
			return 0, err
		}
	}
	count := int64(0)
	if possible && sel.from.Table == nil {
		count = 1
	} else if possible && sel.counts {
		if count, err = s.Txn.Count(ctx, sel.from.Table, where); err != nil {
			return 0, err
		}
	}
	values, err := sel.values(ctx, args, count)
	if err != nil {
		return 0, err
	}
	var out targets.Batch
	if sel.counts || sel.from.Table == nil {
		return 1, sel.project(&targets.Batch{Lines: []int64{1}}, values, &out, emit)
	}
	read := sel.read
	if len(read) == 0 { // SELECT 1 FROM t still needs to know how many rows there are
		read = sel.from.Columns[:min(1, len(sel.from.Columns))]
	}
	err = sel.scope.Txn.Scan(ctx, sel.from.Table, read, where, limit, func(b *targets.Batch) error {
		count += int64(b.Len())
		if len(sel.read) == len(sel.outputs) {
			return emit(b)
		}
		return sel.project(b, values, &out, emit)
	})
	return count, err
}

// rowLimit returns 0 for no limit, and none for LIMIT 0.
func (sel *selection) rowLimit(ctx context.Context, args expr.Args) (limit int64, none bool, err error) {
	if sel.limit == nil {
		return 0, false, nil
	}
	d, err := sel.scope.EvaluateAs(ctx, sel.limit, expr.Bigint, args)
	if err != nil || d.Null {
		return 0, false, err
	}
	if limit, _ = strconv.ParseInt(string(d.Bytes), 10, 64); limit < 0 {
		return 0, false, pgerr.New(pgerr.InvalidRowCountInLimit, "LIMIT must not be negative")
	}
	return limit, limit == 0, nil
}

// values computes the outputs that are the same in every row.
func (sel *selection) values(ctx context.Context, args expr.Args, count int64) (values []expr.Value, err error) {
	values = make([]expr.Value, len(sel.outputs))
	for i, o := range sel.outputs {
		switch o.value.(type) {
		case nil:
		case statement.CountAll:
			values[i] = expr.Integer(count)
		default:
			if values[i], err = sel.scope.EvaluateAs(ctx, o.value, sel.columns[i].Type, args); err != nil {
				return nil, err
			}
		}
	}
	return values, nil
}

// project emits a row of the result for each row that was read.
func (sel *selection) project(read *targets.Batch, values []expr.Value, out *targets.Batch, emit Emit) error {
	for row := 0; row < read.Len(); {
		for out.Reset(len(sel.outputs)); row < read.Len() && !out.Full(); row++ {
			for i, o := range sel.outputs {
				if o.value == nil {
					out.AddFrom(read, row, o.read)
				} else {
					values[i].AddTo(out)
				}
				if err := sel.scope.CheckRowSize(out); err != nil {
					return err
				}
			}
			out.EndRow(read.Lines[row])
		}
		if err := emit(out); err != nil {
			return err
		}
	}
	return nil
}
