package insert

import (
	"context"

	"copyfan/fanout/ingest"
	"copyfan/proxy/expr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/value"
)

// A Feed is a query whose rows become a load.
type Feed struct {
	Types []value.Type
	// Run calls load once, with the result.
	Run func(ctx context.Context, args expr.Args, load func(Batches) error) error
}

// Batches returns the next batch of a result, or io.EOF.
type Batches func() (*targets.Batch, error)

// Select plans INSERT ... SELECT, whose query planFeed plans. Unless that is remote, it
// declines where only the whole statement in the workbench gives the right rows.
func Select(ctx context.Context, s *scope.Scope, st statement.InsertSelect, p *expr.Parameters, remote bool, planFeed func() (Feed, error)) (*Insert, error) {
	t, err := s.FindTable(ctx, st.Table)
	if err != nil {
		return nil, err
	}
	resolves := st.OnConflict.Action != "" && t.HasInsertRules(st.OnConflict.Action == targets.ConflictUpdate)
	if !remote && (resolves || t.Rules().Has(scope.OnInsert, scope.UniqueRule, scope.TypeRule)) {
		return nil, scope.ForWorkbench("INSERT into a table with rules")
	}
	in := &Insert{scope: s, table: t, fromQuery: true}
	if in.conflict, err = planConflict(s, t, st.OnConflict, p); err != nil {
		return nil, err
	}
	from, err := planFeed()
	if err != nil {
		return nil, err
	}
	if in.columns, err = t.Inserted(st.Columns, len(from.Types)); err != nil {
		return nil, err
	}
	in.rows = func(ctx context.Context, args expr.Args, load func(ingest.Source) error) error {
		return from.Run(ctx, args, func(next Batches) error { return load(Assign(&s.Env, from.Types, in.columns, next)) })
	}
	return in, in.fit(st.Overriding, func(int) []statement.Expr { return []statement.Expr{nil} })
}
