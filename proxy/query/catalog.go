package query

import (
	"context"
	"slices"

	"copyfan/internal/pgerr"
	"copyfan/proxy/catalog"
	"copyfan/proxy/expr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets/value"
)

// Catalog answers a query of the system catalogs from the routed tables, and refuses any other statement.
func Catalog(s *scope.Scope, st statement.Unsupported, p *expr.Parameters) (Query, error) {
	if st.Catalog == nil || !catalog.Concerns(st.Catalog) {
		return Query{}, st.Err
	}
	answer, err := catalog.Plan(st.Catalog, func(e statement.Expr, want value.Type) (value.Type, error) { return p.Infer(e, want, expr.Stable) })
	return Query{answer.Columns, func(ctx context.Context, args expr.Args, emit Emit) (int64, error) {
		rows, err := answer.Rows(ctx, catalogSession{s, args})
		if err != nil {
			return 0, err
		}
		return int64(len(rows)), EmitText(rows, emit)
	}}, err
}

// catalogSession is a catalog.Session, for one run of a statement.
type catalogSession struct {
	scope *scope.Scope
	args  expr.Args
}

func (c catalogSession) Find(ctx context.Context, name statement.Name) (catalog.Table, error) {
	t, err := c.scope.FindTable(ctx, name)
	if err != nil {
		return catalog.Table{}, err
	}
	return catalog.Table{Schema: t.Routed.Schema, Name: t.Routed.Name, Columns: t.Columns}, nil
}

func (c catalogSession) List(ctx context.Context) (names []statement.Name, _ error) {
	tables, err := c.scope.Namespace().Tables(ctx, c.scope.Txn)
	for _, t := range tables {
		names = append(names, statement.Name{Schema: t.Schema, Table: t.Name})
	}
	return names, err
}

func (c catalogSession) Schemas(ctx context.Context) ([]string, error) {
	routed, err := c.scope.Namespace().Schemas(ctx, c.scope.Txn)
	return append(c.SearchPath(), routed...), err
}

func (c catalogSession) SearchPath() []string {
	return slices.DeleteFunc(slices.Clone(c.scope.Settings().SearchPath), func(schema string) bool { return schema == "$user" })
}

func (c catalogSession) Evaluate(ctx context.Context, e statement.Expr, t value.Type) (*string, error) {
	d, err := c.scope.EvaluateAs(ctx, e, t, c.args)
	if err != nil || d.Null {
		return nil, err
	}
	return new(string(d.Bytes)), nil
}

// ToRegclass is to_regclass: a table's name, with its schema if it needs one, or NULL.
func ToRegclass(ctx context.Context, s *scope.Scope, args []string) (*string, error) {
	name, err := statement.ParseName(args[0])
	if err != nil {
		return nil, err
	}
	t, err := s.FindTable(ctx, name)
	if pgerr.Is(err, pgerr.UndefinedTable) || pgerr.Is(err, pgerr.InsufficientPrivilege) {
		return nil, nil
	} else if pgerr.Is(err, pgerr.FeatureNotSupported) { // only the workbench has it
		return new(name.String()), nil
	} else if err != nil {
		return nil, err
	}
	text := statement.QuoteIfNeeded(t.Routed.Name)
	if bare, err := s.FindTable(ctx, statement.Name{Table: name.Table}); err != nil || bare.Routed.Schema != t.Routed.Schema {
		text = statement.QuoteIfNeeded(t.Routed.Schema) + "." + text
	}
	return &text, nil
}
