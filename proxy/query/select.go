package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/value"
)

// selection is a planned SELECT.
type selection struct {
	scope  *scope.Scope
	from   scope.Table // zero when there is no FROM
	filter Filter
	limit  statement.Expr

	columns []targets.Column // of the result
	outputs []output         // one for each of those
	read    []targets.Column // what the table is asked for, each once
	counts  bool
}

// output is where a column of the result comes from: a value, or else a column that is read.
type output struct {
	value statement.Expr
	read  int
}

// Select plans a SELECT of one table, or of none.
func Select(ctx context.Context, s *scope.Scope, st statement.Select, p *expr.Parameters) (Query, error) {
	sel, err := newSelection(ctx, s, st, p)
	if err != nil {
		return Query{}, err
	}
	return Query{sel.columns, sel.run}, nil
}

func newSelection(ctx context.Context, s *scope.Scope, st statement.Select, p *expr.Parameters) (*selection, error) {
	sel := &selection{scope: s, limit: st.Limit, filter: Filter{where: st.Where}}
	var err error
	if st.From.Table != "" {
		if sel.from, err = s.FindTable(ctx, st.From); err != nil {
			return nil, err
		}
		if st.Only && !sel.from.Partitioned {
			sel.from.Table = sel.from.Only()
		}
		if sel.filter, err = NewFilter(ctx, &s.Env, sel.from, st.Where, p); err != nil {
			return nil, err
		}
	} else if len(st.Where.Comparisons) > 0 {
		return nil, noColumn(st.Where.Comparisons[0].Column)
	}
	for _, item := range st.Items {
		if err := sel.addItem(item, p); err != nil {
			return nil, err
		}
	}
	if sel.counts && len(sel.read) > 0 {
		return nil, pgerr.New(pgerr.GroupingError, "column %q must appear in the GROUP BY clause or be used in an aggregate function", sel.read[0].Name)
	}
	if st.Limit != nil {
		_, err = p.Infer(st.Limit, expr.Bigint, expr.Stable)
	}
	return sel, err
}

func noColumn(name string) error {
	return pgerr.New(pgerr.UndefinedColumn, "column %q does not exist", name)
}

func (sel *selection) addItem(item statement.Item, p *expr.Parameters) error {
	hasTable := sel.from.Table != nil
	switch e := item.Value.(type) {
	case statement.Star:
		switch {
		case !hasTable:
			return pgerr.New(pgerr.SyntaxError, "SELECT * with no tables specified is not valid")
		case sel.from.Open:
			return pgerr.Unsupported("SELECT * from a table that has no fixed columns", "Name the columns, or give the route `columns`.")
		case len(sel.columns) > statement.MaxItems:
			return pgerr.New(pgerr.TooManyColumns, "target lists can have at most %d entries", statement.MaxItems)
		}
		for _, column := range sel.from.Columns {
			if !e.Stored || !column.Generated {
				sel.addColumn(column, "")
			}
		}
	case statement.Column:
		if !hasTable {
			return noColumn(e.Name)
		}
		column, err := sel.from.Column(e.Name)
		sel.addColumn(column, cmp.Or(item.Alias, e.Name))
		return err
	case statement.CountAll:
		sel.counts = true
		sel.add(cmp.Or(item.Alias, "count"), expr.Bigint, output{value: e})
	default:
		allowed := expr.Acting
		if hasTable {
			allowed = expr.Stable
		}
		t, err := p.Infer(e, value.Type{}, allowed)
		if err == nil && t.Kind == value.Other {
			return pgerr.Unsupported("selecting a value of type "+t.String(), "Run the query on the database itself.")
		}
		sel.add(cmp.Or(item.Alias, headingOf(e)), t, output{value: e})
		return err
	}
	return nil
}

func (sel *selection) addColumn(column targets.Column, alias string) {
	i := slices.IndexFunc(sel.read, func(c targets.Column) bool { return c.Name == column.Name })
	if i < 0 {
		i, sel.read = len(sel.read), append(sel.read, column)
	}
	sel.add(cmp.Or(alias, column.Name), column.Type, output{read: i})
}

func (sel *selection) add(name string, t value.Type, o output) {
	sel.columns, sel.outputs = append(sel.columns, targets.Column{Name: name, Type: t}), append(sel.outputs, o)
}

func headingOf(e statement.Expr) string {
	switch e := e.(type) {
	case statement.Call:
		return e.Name[strings.LastIndex(e.Name, ".")+1:]
	case statement.Cast:
		if _, named := e.Value.(statement.Call); named {
			return headingOf(e.Value)
		}
		return e.TypeName
	}
	return "?column?"
}
