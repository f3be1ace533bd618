package proxy

import (
	"cmp"
	"context"
	"slices"

	"copyfan/internal/pgerr"
	"copyfan/proxy/ddl"
	"copyfan/proxy/expr"
	"copyfan/proxy/insert"
	"copyfan/proxy/query"
	"copyfan/proxy/statement"
)

// dispatchToRun is dispatch for a statement that is about to run. One that loads a routed table
// first takes its lock, so that it is planned for the table as those it has waited for left it.
func (s *session) dispatchToRun(ctx context.Context, q *statement.Parsed, p *expr.Parameters) (routine, error) {
	if s.receipt != nil { // an earlier COMMIT's answer must not wait for this statement, nor this statement for its locks
		s.flush()
	}
	var loaded statement.Name
	switch st := q.Statement.(type) {
	case statement.CopyFrom:
		loaded = st.Table
	case statement.Insert:
		loaded = st.Table
	}
	err := s.enter(q.Statement)
	if err == nil && loaded.Table != "" && s.surelyRouted(loaded) {
		err = s.tx.LockToLoad(ctx, loaded)
	}
	if err != nil {
		return routine{}, err
	}
	return s.dispatch(ctx, q, p)
}

// dispatch chooses who runs a statement: the fast path of plan.go, a target, the workbench or the upstream.
func (s *session) dispatch(ctx context.Context, q *statement.Parsed, p *expr.Parameters) (routine, error) {
	if err := s.enter(q.Statement); err != nil {
		return routine{}, err
	}
	switch st := q.Statement.(type) {
	case statement.Begin, statement.End, statement.Savepoint, statement.Release, statement.RollbackTo, statement.Set, statement.ResetAll,
		statement.Show, statement.DiscardAll, statement.Deallocate, statement.Forbidden, statement.CancelLoad, statement.Reload:
		return s.plan(ctx, st, p)
	// The statements of a load are spared a second parse.
	case statement.CopyFrom:
		if s.surelyRouted(st.Table) {
			return s.plan(ctx, st, p)
		}
	case statement.Insert:
		if s.surelyRouted(st.Table) {
			return s.planFastFirst(ctx, q, p)
		}
	}
	o, err := q.Outline()
	switch {
	case err != nil:
		return routine{}, err
	case o.Prepares != "":
		return s.planPrepare(q, o)
	case o.Executes != "":
		return s.planExecute(ctx, q, o, p)
	case s.upstream == nil:
		return s.planRouted(ctx, q, o, p)
	case len(o.Refs) == 0:
		return s.planTableless(ctx, q, o, p)
	}
	return s.planBesideUpstream(ctx, q, o, p)
}

// planRouted plans a statement that names nothing of the upstream's.
func (s *session) planRouted(ctx context.Context, q *statement.Parsed, o *statement.Outline, p *expr.Parameters) (routine, error) {
	need, err := s.needOf(ctx, q, o)
	switch {
	case err != nil:
		return routine{}, err
	case need == ddl.Needs:
		return s.planOnWorkbench(ctx, q, p, nil)
	case need == ddl.Prefers:
		return s.planPreferred(ctx, q, p)
	}
	return s.planFastFirst(ctx, q, p)
}

// planFastFirst gives a statement to the quickest that can run it.
func (s *session) planFastFirst(ctx context.Context, q *statement.Parsed, p *expr.Parameters) (routine, error) {
	planned, refusal := attempt(p, func(p *expr.Parameters) (routine, error) { return s.plan(ctx, q.Statement, p) })
	if !declines(refusal) {
		return planned, refusal
	}
	if st, err := statement.AsFilteredCopy(q.SQL); err != nil {
		return routine{}, err
	} else if st != nil {
		return s.plan(ctx, *st, p)
	}
	planned, refusal = attempt(p, func(p *expr.Parameters) (routine, error) { return s.planElsewhere(ctx, q, p, refusal) })
	if !declines(refusal) {
		return planned, refusal
	}
	return s.planOnWorkbench(ctx, q, p, refusal)
}

// declines reports whether an error only says that a statement is for someone else to run.
func declines(err error) bool {
	return pgerr.Is(err, pgerr.FeatureNotSupported) && !pgerr.From(err).Standard
}

// attempt leaves the parameters as they were when a plan fails.
func attempt(p *expr.Parameters, plan func(*expr.Parameters) (routine, error)) (routine, error) {
	tried := *p
	tried.List, tried.Verbatim = slices.Clone(p.List), false
	planned, err := plan(&tried)
	if err == nil {
		*p = tried
	}
	return planned, err
}

// planElsewhere plans what borrows no rows of its subject: an INSERT of a query's result, or a query that a target runs.
func (s *session) planElsewhere(ctx context.Context, q *statement.Parsed, p *expr.Parameters, refusal error) (routine, error) {
	o, err := q.Outline()
	if err != nil {
		return routine{}, err
	}
	if st, err := statement.AsInsertSelect(q.SQL); err != nil {
		return routine{}, err
	} else if st != nil {
		return s.planInsertSelect(ctx, *st, o, p, refusal)
	}
	if len(o.Refs) == 0 || slices.ContainsFunc(o.Refs, s.namesCatalog) {
		return routine{}, refusal
	}
	st, err := statement.AsQuery(q.SQL)
	if err != nil || st == nil {
		return routine{}, cmp.Or(err, refusal)
	}
	read, err := query.PassThrough(ctx, s.tx.Scope, st, p, refusal)
	if !st.Copy {
		return planQuery(read, err)
	}
	return routine{run: func(ctx context.Context, c *call) (string, error) { return s.copyOut(ctx, "", read, st.Options, c) }}, err
}

func (s *session) planInsertSelect(ctx context.Context, st statement.InsertSelect, o *statement.Outline, p *expr.Parameters, refusal error) (routine, error) {
	read := &statement.Parsed{SQL: st.Query, Offset: -1}
	onUpstream := false
	if s.upstream != nil {
		sources, err := read.Outline()
		var routed []bool
		if err == nil {
			routed, err = s.whichRouted(ctx, read, sources.Refs)
		}
		if err != nil {
			return routine{}, err
		}
		onUpstream = len(routed) == 0 || slices.Contains(routed, false)
	}
	// Only the whole statement tells PostgreSQL the types of its parameters and of its VALUES.
	if !onUpstream && (st.Values || o.Parameters || s.workbench.Available() != nil) {
		return routine{}, refusal
	}
	return s.planInsert(insert.Select(ctx, s.tx.Scope, st, p, onUpstream, func() (insert.Feed, error) {
		if onUpstream {
			return s.upstreamFeed(ctx, read, p)
		}
		return s.workbenchFeed(ctx, read, st.Table)
	}))
}
