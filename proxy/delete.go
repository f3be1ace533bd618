package proxy

import (
	"cmp"
	"context"
	"slices"

	"copyfan/fanout"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/ddl"
	"copyfan/proxy/expr"
	"copyfan/proxy/query"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

func (s *session) planTruncate(ctx context.Context, st statement.Truncate) (routine, error) {
	var family []scope.Table
	for _, name := range st.Tables {
		t, err := s.tx.FindTable(ctx, name)
		if err != nil {
			return routine{}, err
		}
		if only := slices.Contains(st.Only, name); only && t.Partitioned {
			return routine{}, pgerr.New(pgerr.WrongObjectType, "cannot truncate only a partitioned table")
		} else if only {
			t.Table = t.Only()
		}
		for _, part := range append([]*schema.Table{t.Table}, t.Parts...) {
			if part := (scope.Table{Table: part}); !part.IsAmong(family) {
				family = append(family, part)
			}
		}
	}
	stays := func(name targets.Name) bool {
		return !slices.ContainsFunc(family, func(other scope.Table) bool { return other.Name == name.String() })
	}
	var tables []*schema.Table
	for _, t := range family {
		referrers := t.Rules().Referrers
		if st.Cascade {
			referrers = ddl.Referring(t)
		}
		if t.Rules().Has(scope.OnDelete, scope.LostRule) || slices.ContainsFunc(referrers, stays) {
			return routine{}, scope.ForWorkbench("TRUNCATE of a table with triggers, or with others that refer to it")
		}
		tables = append(tables, t.Table)
	}
	return routine{run: func(ctx context.Context, _ *call) (string, error) { return s.truncate(ctx, tables, st.RestartIdentity) }}, nil
}

func (s *session) truncate(ctx context.Context, tables []*schema.Table, restartIdentity bool) (string, error) {
	const tag = "TRUNCATE TABLE"
	if err := s.tx.RequireTruncate(tag); err != nil {
		return "", err
	}
	if s.tx.Rehearsing(tag) {
		return tag, s.tx.Txn.TryDelete(tables, nil, true)
	}
	var restart fanout.Restart
	if restartIdentity {
		restart = func(t *schema.Table, column string) (*int64, error) {
			return ddl.CounterStart(ctx, s.tx.Scope, t, column)
		}
	}
	err := s.tx.Txn.Truncate(ctx, tables, restart)
	for i := 0; err == nil && restartIdentity && i < len(tables); i++ {
		err = ddl.RestartSequences(ctx, s.tx.Scope, tables[i])
	}
	return tag, err
}

func (s *session) planDelete(ctx context.Context, st statement.Delete, p *expr.Parameters) (routine, error) {
	t, err := s.tx.FindTable(ctx, st.Table)
	if err != nil {
		return routine{}, err
	}
	if t.HasDeleteRules() {
		return routine{}, scope.ForWorkbench("DELETE from a table with triggers, or with others that refer to it")
	}
	if must, err := ddl.MustCascade(ctx, s.tx.Scope, t); must || err != nil {
		return routine{}, cmp.Or(err, scope.ForWorkbench("DELETE with these cascades"))
	}
	if first := t.Stored[0]; first.SelfCascades && first.Link.Limited() && len(st.Where.Comparisons) > 0 && s.workbench.Available() == nil {
		return routine{}, scope.ForWorkbench("DELETE that cascades to the table's own rows") // which later reads must not show
	}
	filter, err := query.NewFilter(ctx, &s.tx.Env, t, st.Where, p)
	return routine{run: func(ctx context.Context, c *call) (string, error) {
		if err := s.tx.RequireTruncate("DELETE"); err != nil {
			return "", err
		}
		where, possible, err := filter.Conditions(ctx, &s.tx.Env, c.args)
		if err != nil || !possible {
			return "DELETE 0", err
		}
		var n int64
		if s.tx.Rehearsing("DELETE") {
			if err := s.tx.Txn.TryDelete(t.Family(), where, false); err != nil {
				return "", err
			}
			if t.Stored[0].Referrers != nil || ddl.Referring(t) != nil { // so it may cascade
				s.rehearsal.Keys.ForgetAll()
			}
			n, err = s.tx.Txn.Count(ctx, t.Table, where)
		} else {
			n, err = s.tx.Txn.Delete(ctx, t.Table, where, c.alone)
		}
		return countTag("DELETE", n), err
	}}, err
}
