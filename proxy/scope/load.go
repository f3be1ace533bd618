package scope

import (
	"cmp"
	"context"

	"copyfan/fanout"
	"copyfan/router"
	"copyfan/targets"
)

// A Load takes one statement's rows.
type Load interface {
	Run(context.Context, fanout.Source) (fanout.Result, error)
}

// LoadOptions are the route's, under the session's copyfan settings.
func (s *Scope) LoadOptions(t Table, columns []targets.Column) fanout.LoadOptions {
	set, route := s.Settings(), t.Routed.Route
	return fanout.LoadOptions{
		Columns:     columns,
		OnConflict:  cmp.Or(set.OnConflict, route.OnConflict, targets.ConflictError),
		Stream:      cmp.Or(set.Commit, route.Commit) == router.Stream,
		DryRun:      set.DryRun,
		Origin:      fanout.Origin{Name: set.Origin},
		Verify:      cmp.Or(set.Verify, route.Verify),
		SkipRepeats: set.SkipRepeats == "on" || set.SkipRepeats == "" && route.SkipRepeats,
	}
}

// Prepare plans a load, and refuses one that could not succeed.
func (s *Scope) Prepare(ctx context.Context, t Table, options fanout.LoadOptions) (Load, error) {
	if t.Staged != nil {
		return s.Staging.Prepare(t.Staged, options.Columns, &s.Env, s.Client.Notify), nil
	}
	return s.Txn.Prepare(ctx, t.Table, options)
}
