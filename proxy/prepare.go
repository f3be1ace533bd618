package proxy

import (
	"context"
	"slices"

	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/statement"
)

// planPrepare keeps the text of a PREPARE. It shares its names and limits with the protocol's statements.
func (s *session) planPrepare(q *statement.Parsed, o *statement.Outline) (routine, error) {
	return routine{run: func(ctx context.Context, _ *call) (string, error) {
		if s.prepared[o.Prepares] != nil {
			return "", pgerr.New(pgerr.DuplicatePreparedStatement, "prepared statement %q already exists", o.Prepares)
		}
		onUpstream, err := s.preparesOnUpstream(ctx, q, o)
		if err == nil && !onUpstream { // only to find its errors
			_, err = s.planExpanded(ctx, q.SQL, "", new(expr.Declare(nil)))
		} else if err == nil {
			if _, err = s.guard().Pass(ctx, s.upstream, o); err == nil {
				err = s.upstream.Prepare(ctx, o.Prepares, q.SQL)
			}
		}
		if err != nil {
			return "", err
		}
		kept := &statement.Parsed{SQL: q.SQL, Statement: statement.Forbidden{Err: pgerr.Unsupported("binding a statement that PREPARE made", "Run it with EXECUTE.")}}
		p := &prepared{parsed: kept, statement: kept.Statement, byPrepare: o, bytes: len(q.SQL)}
		if err := s.keep(p.bytes, len(s.prepared) < maxPrepared); err != nil {
			return "", err
		}
		s.prepared[o.Prepares] = p
		return "PREPARE", nil
	}}, nil
}

func (s *session) preparesOnUpstream(ctx context.Context, q *statement.Parsed, o *statement.Outline) (bool, error) {
	if s.upstream == nil {
		return false, nil
	}
	routed, err := s.whichRouted(ctx, q, o.Refs)
	return !slices.Contains(routed, true), err
}

// planExpanded plans the statement of a PREPARE, with the arguments of an EXECUTE if there is one.
func (s *session) planExpanded(ctx context.Context, prepare, execute string, p *expr.Parameters) (routine, error) {
	sql, err := statement.Expand(prepare, execute)
	if err != nil {
		return routine{}, err
	}
	expanded, err := statement.Split(sql)
	if err != nil {
		return routine{}, err
	}
	expanded[0].Offset = -1
	return s.dispatch(ctx, expanded[0], p)
}

// planExecute checks and prepares the statement afresh, as its tables may have changed.
func (s *session) planExecute(ctx context.Context, q *statement.Parsed, o *statement.Outline, p *expr.Parameters) (routine, error) {
	kept := s.prepared[o.Executes]
	if kept == nil || kept.byPrepare == nil {
		return routine{}, noStatement(o.Executes)
	}
	if onUpstream, err := s.preparesOnUpstream(ctx, kept.parsed, kept.byPrepare); err != nil {
		return routine{}, err
	} else if !onUpstream {
		return s.planExpanded(ctx, kept.parsed.SQL, q.SQL, p)
	}
	effects, err := s.guard().Pass(ctx, s.upstream, kept.byPrepare)
	if err == nil {
		err = s.upstream.Prepare(ctx, o.Executes, kept.parsed.SQL)
	}
	if err != nil {
		return routine{}, err
	}
	f, err := s.admit(ctx, q, p)
	f.effects = f.effects.And(effects)
	return s.planAdmitted(f), err
}
