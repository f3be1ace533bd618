package proxy

import (
	"context"
	"time"

	"copyfan/fanout"
	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/query"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/router"
)

// transaction is the client's transaction: a block that BEGIN opened, or the implicit
// one around a Query or around the messages up to a Sync.
type transaction struct {
	*scope.Scope
	// moved are the routes of the upstream's own database. Its copies of their tables are stale, whoever asks.
	moved router.Routes

	explicit   bool
	failed     bool
	statements int
	copied     bool // a COPY FROM is among them
	queried    bool // one of them would have taken PostgreSQL's snapshot

	before     settings
	savepoints []savepoint
	setback    *setback
	stranded   error // why an abort could not take back streamed rows
}

func (t *transaction) status() byte {
	switch {
	case t == nil:
		return 'I'
	case t.failed:
		return 'E'
	}
	return 'T'
}

// underway is false for a transaction that has only prepared statements, as asyncpg leaves one.
func (t *transaction) underway() bool { return t != nil && (t.explicit || t.statements > 0) }

// enter makes sure that there is a transaction in which the statement may run.
func (s *session) enter(st statement.Statement) error {
	if s.tx == nil {
		s.begin()
	}
	switch st.(type) {
	case nil, statement.End, statement.RollbackTo:
	default:
		if s.tx.failed {
			return pgerr.New(pgerr.InFailedTransaction, "current transaction is aborted, commands ignored until end of transaction block")
		}
	}
	return nil
}

func (s *session) begin() {
	policy := s.server.policy.Load()
	account, _ := policy.accounts.Find(s.user)
	in := &scope.Scope{
		Client: s.client, Grants: account.User, Routes: policy.routes.In(s.database), MaxQueryBytes: s.server.limits.MessageBytes,
		Engine: s.server.engine, Workbench: s.workbench, Upstream: s.server.upstream,
		Txn: s.server.engine.Begin(fanout.Client{
			User: s.user, Notify: s.client.Notify, Rehearsal: s.rehearsalInForce,
			Waiting: func() bool { return !s.conn.HungUp() && !s.conn.Stalled() },
		}),
	}
	in.Env = expr.Env{
		User: s.user, Database: s.database, ProcessID: s.id, Now: time.Now(), Settings: s.inForce, MaxRowBytes: s.server.limits.RowBytes,
		Act: s.act, Highest: func(ctx context.Context, e statement.Highest) (expr.Value, error) { return query.Highest(ctx, in, e) },
	}
	s.tx = &transaction{Scope: in, before: s.settings}
	if s.server.upstream != nil {
		s.tx.moved = policy.routes.In(s.server.upstream.Name())
	}
	s.latest.Store(s.tx.Txn)
	s.current = s.current.ForTransaction()
}

func (s *session) beginBlock(_ context.Context, st statement.Begin, _ *call) (string, error) {
	if s.tx.explicit {
		s.client.WarnOf(pgerr.New(pgerr.ActiveTransaction, "there is already a transaction in progress"))
	}
	s.tx.explicit = true
	return st.Tag, s.assign(st.Modes, true)
}

func (s *session) endBlock(ctx context.Context, st statement.End, _ *call) (tag string, err error) {
	if !s.tx.explicit {
		if st.Chain {
			return "", outsideBlock("COMMIT or ROLLBACK AND CHAIN")
		}
		s.client.WarnOf(pgerr.New(pgerr.NoActiveTransaction, "there is no transaction in progress"))
	}
	if refusal := s.tx.lostToRefusal(); refusal != nil && st.Commit {
		return "", refusal
	}
	modes := s.current
	if st.Commit && !s.tx.failed {
		tag, err = "COMMIT", s.commit(ctx)
	} else {
		tag, err = "ROLLBACK", s.rollback()
	}
	if st.Chain && err == nil {
		s.begin()
		s.tx.explicit, s.current = true, s.current.InTransactionOf(modes)
	}
	return tag, err
}

func outsideBlock(what string) error {
	return pgerr.New(pgerr.NoActiveTransaction, "%s can only be used in transaction blocks", what)
}

// requireNoBlock is for statements whose effect no rollback could take back.
func (s *session) requireNoBlock(what string, c *call) error {
	if s.tx.explicit || c.inList || s.tx.statements > 1 {
		return pgerr.New(pgerr.ActiveTransaction, "%s cannot run inside a transaction block", what)
	}
	return nil
}
