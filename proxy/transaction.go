package proxy

import (
	"context"
	"time"

	"copyfan/fanout"
	"copyfan/internal/pgerr"
	"copyfan/proxy/statement"
	"copyfan/router"
)

// transaction is the client's transaction: a block that BEGIN opened, or the implicit
// one around a Query or around the messages up to a Sync.
type transaction struct {
	*fanout.Txn
	explicit   bool
	failed     bool
	statements int
	copied     bool // a COPY FROM is among them
	started    time.Time

	routes router.Routes // a reload does not move a table in mid-transaction
	grants User

	described []*fanout.Table

	before     settings
	savepoints []savepoint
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
	account, _ := policy.account(s.user)
	s.tx = &transaction{
		Txn: s.server.engine.Begin(s.user, s.notify), started: time.Now(),
		routes: policy.routes, grants: account.User, before: s.settings,
	}
	s.latest.Store(s.tx.Txn)
	s.tx.Rehearsal = s.rehearsalInForce
	s.tx.Waiting = func() bool { return !s.conn.HungUp() && !s.conn.Stalled() }
	s.current = s.current.ForTransaction()
}

// commit ends the transaction, whatever it returns.
func (s *session) commit(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		s.abortAll()
		return err
	}
	if s.receipt != nil {
		s.flush()
	}
	tx := s.leave()
	receipt, err := s.commitAll(ctx, tx)
	if err != nil {
		receipt.Unanswered()
		if s.settings = tx.before; !tx.copied {
			return inValues(err)
		}
		return err
	}
	s.receipt, s.current = receipt, s.lasting
	return nil
}

// rollback ends the transaction, if there is one. It fails when rows stay behind.
func (s *session) rollback() error {
	if s.tx == nil {
		return nil
	}
	tx := s.leave()
	s.settings = tx.before
	s.rollbackBeside()
	if tx.failed && len(tx.savepoints) == 0 {
		return tx.stranded
	}
	return tx.Rollback()
}

func (s *session) leave() *transaction {
	tx := s.tx
	s.tx = nil
	s.closePortals()
	return tx
}

// abort is what an error does. A block stays open, and failed, until the client ends it.
func (s *session) abort() {
	switch tx := s.tx; {
	case tx == nil || tx.failed:
	case !tx.explicit:
		s.abortAll()
	case len(tx.savepoints) == 0:
		// Nothing can be saved, so the targets need not hold their locks until ROLLBACK comes.
		tx.failed, tx.stranded, s.settings = true, tx.Rollback(), tx.before
		s.rollbackBeside()
	default:
		tx.failed, s.settings = true, tx.savepoints[len(tx.savepoints)-1].settings
	}
}

func (s *session) abortAll() {
	if err := s.rollback(); err != nil {
		e := pgerr.From(err)
		s.sendNotice(e.Code, pgerr.Notice{Warning: true, Message: e.Message, Hint: e.Detail})
	}
}

func (s *session) beginBlock(_ context.Context, st statement.Begin, _ *call) (string, error) {
	if s.tx.explicit {
		s.warn(pgerr.ActiveTransaction, "there is already a transaction in progress")
	}
	s.tx.explicit = true
	return st.Tag, s.assign(st.Modes, true)
}

func (s *session) endBlock(ctx context.Context, st statement.End, _ *call) (tag string, err error) {
	if !s.tx.explicit {
		if st.Chain {
			return "", outsideBlock("COMMIT or ROLLBACK AND CHAIN")
		}
		s.warn(pgerr.NoActiveTransaction, "there is no transaction in progress")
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

func (s *session) requireWritable(what string) error {
	if s.current.ReadOnly {
		return pgerr.New(pgerr.ReadOnlyTransaction, "cannot execute %s in a read-only transaction", what)
	}
	return nil
}

// rehearsing reports whether a statement that writes is to be left out, and tells the client so.
func (s *session) rehearsing(what string) bool {
	if s.current.DryRun {
		s.notice("dry run: %s changed nothing", what)
	}
	return s.current.DryRun
}
