package proxy

import (
	"cmp"
	"context"
	"slices"

	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/statement"
	"copyfan/proxy/upstream"
)

func (s *session) planBesideUpstream(ctx context.Context, q *statement.Parsed, o *statement.Outline, p *expr.Parameters) (routine, error) {
	routed, err := s.whichRouted(ctx, q, o.Refs)
	if err != nil {
		return routine{}, err
	}
	subject := o.Refs[0]
	_, sequence := q.Statement.(statement.CreateSequence)
	switch first := slices.Index(routed, true); {
	case first < 0 && sequence && !subject.Temp: // a dump does not say yet whose counter it will be
		if !s.tx.Grants.Covers(cmp.Or(subject.Name.Schema, s.firstSchema()), subject.Name.Table) {
			return s.plan(ctx, q.Statement, p)
		}
		return s.planBoth(ctx, q, p)
	case first < 0:
		return s.planUpstreams(ctx, q, o, p)
	case !slices.Contains(routed, false):
		return s.planRouted(ctx, q, o, p)
	case routed[0] && !o.Drops && (o.Class != statement.Data || subject.Use == statement.Inserts || subject.Use == statement.Upserts):
		if st, unsupported := q.Statement.(statement.Unsupported); unsupported {
			return s.planElsewhere(ctx, q, p, st.Err)
		}
		return s.plan(ctx, q.Statement, p)
	case subject.Use == statement.Creates:
		return s.planCreateLike(ctx, q, p)
	default:
		return routine{}, upstream.StaleCopy(o.Refs[first].Name.String(), "")
	}
}

// planTableless plans a statement that names no relation, where there is an upstream.
func (s *session) planTableless(ctx context.Context, q *statement.Parsed, o *statement.Outline, p *expr.Parameters) (routine, error) {
	_, unsupported := q.Statement.(statement.Unsupported)
	switch {
	case o.Cursor != "" && !o.Runs && s.workbench.HasCursor(o.Cursor):
		return s.planRouted(ctx, q, o, p)
	case unsupported:
		return s.planUpstreams(ctx, q, o, p)
	case o.Class == statement.Data:
		return s.planSessionWide(ctx, q, o, p)
	case !s.guard().Allows(o.Class) || s.routesAllOf(o.Schema):
		return s.planRouted(ctx, q, o, p)
	case o.Class == statement.Shared:
		return s.planBoth(ctx, q, p)
	}
	return s.planForward(ctx, q, p)
}

// planSessionWide is for a SELECT of values, and for what closes cursors, drops temporary tables or releases locks.
func (s *session) planSessionWide(ctx context.Context, q *statement.Parsed, o *statement.Outline, p *expr.Parameters) (routine, error) {
	switch st := q.Statement.(type) {
	case statement.Close:
		if st.Name != "" && s.workbench.HasCursor(st.Name) {
			return s.planRouted(ctx, q, o, p)
		} else if st.Name != "" && s.portals[st.Name] == nil {
			return s.planForward(ctx, q, p)
		} else if st.Name == "" && s.upstream.Connected() {
			return s.planBoth(ctx, q, p)
		}
	case statement.SetConstraints:
		if s.upstream.Connected() {
			return s.planBoth(ctx, q, p)
		}
	case statement.Nothing:
		if s.upstream.Connected() || st.Warning != "" {
			return s.planBoth(ctx, q, p)
		}
	}
	planned, err := attempt(p, func(p *expr.Parameters) (routine, error) { return s.plan(ctx, q.Statement, p) })
	if pgerr.Is(err, pgerr.FeatureNotSupported) || o.Calls("pg_advisory_unlock_all") && s.upstream.Connected() || o.Calls("to_regclass") {
		return s.planUpstreams(ctx, q, o, p)
	}
	return planned, err
}

// planBoth runs a statement that has no result on the upstream, and then here.
func (s *session) planBoth(ctx context.Context, q *statement.Parsed, p *expr.Parameters) (routine, error) {
	o, err := q.Outline()
	if err != nil {
		return routine{}, err
	}
	here, err := s.planRouted(ctx, q, o, p)
	if err != nil {
		return routine{}, err
	}
	there, err := s.planForward(ctx, q, p)
	return routine{run: func(ctx context.Context, c *call) (string, error) {
		if _, err := there.run(ctx, c); err != nil {
			return "", err
		}
		return here.run(ctx, c)
	}}, err
}
