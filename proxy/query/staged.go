package query

import (
	"context"
	"slices"

	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/scope"
	"copyfan/proxy/staging"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// ForInsert plans the query of an INSERT that has no upstream to run it: a list of columns and values from a temporary table.
// It also returns the values, with nil for each column.
func ForInsert(ctx context.Context, s *scope.Scope, into scope.Table, st statement.InsertSelect, p *expr.Parameters) (q Query, values []statement.Expr, err error) {
	plain, err := statement.AsPlainSelect(st.Query)
	if err != nil {
		return q, nil, err
	}
	sel, err := newSelection(ctx, s, plain, p)
	switch {
	case pgerr.Is(err, pgerr.FeatureNotSupported):
		return q, nil, pgerr.From(err).WithHint(staging.UpstreamHint)
	case err != nil:
		return q, nil, err
	case sel.from.Staged == nil && sel.from.Table != nil:
		return q, nil, pgerr.Unsupported("INSERT from a routed table", "Read it with COPY TO, and load the result with COPY FROM.")
	}
	if columns, err := into.Inserted(st.Columns, len(sel.columns)); err == nil && sel.from.Staged != nil {
		sel.from.Staged = sel.from.Staged.PassingDefaults(into.Name, func(name string) bool {
			return sel.goesOnlyToItself(name, columns) && !slices.Contains(st.OnConflict.Update, name)
		})
	}
	for _, o := range sel.outputs {
		values = append(values, o.value)
	}
	return Query{sel.columns, sel.run}, values, nil
}

// goesOnlyToItself reports whether a column that is read fills no column of another name.
func (sel *selection) goesOnlyToItself(name string, filled []targets.Column) bool {
	for i, o := range sel.outputs {
		if o.value == nil && sel.read[o.read].Name == name && filled[i].Name != name {
			return false
		}
	}
	return true
}
