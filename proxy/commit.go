package proxy

import (
	"context"

	"copyfan/fanout"
	"copyfan/internal/pgerr"
	"copyfan/proxy/insert"
)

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
			return insert.InRowOf("VALUES", err)
		}
		return err
	}
	s.receipt, s.current = receipt, s.lasting
	return nil
}

// commitAll commits the routed tables, the upstream and the workbench, in that order. Targets can refuse rows
// as late as their commit, where the others, once their deferred constraints have run, have little left to fail on.
func (s *session) commitAll(ctx context.Context, tx *transaction) (*fanout.Receipt, error) {
	defer s.rollbackBeside()
	routed := tx.Txn.Changed()
	err := s.workbench.Check(ctx, tx.Scope)
	if err == nil && routed && s.upstream != nil {
		err = s.upstream.Check(ctx)
	}
	if err != nil {
		tx.Txn.Blame(err)
		if stranded := tx.Txn.Rollback(); stranded != nil {
			s.client.Advise("%s", pgerr.From(stranded).Message)
		}
		return nil, err
	}
	receipt, err := tx.Txn.Commit(ctx)
	if err != nil {
		return receipt, err
	}
	if routed {
		ctx = context.WithoutCancel(ctx) // a cancel would now split the transaction
	}
	wrote := s.upstream != nil && s.upstream.Wrote
	if s.upstream != nil {
		err = s.upstream.Commit(ctx)
	}
	switch {
	case err == nil:
		err = s.workbench.Commit(ctx)
	case !routed:
		return receipt, err
	case wrote:
		return receipt, halfCommitted(err)
	}
	if err != nil && (routed || wrote) {
		s.client.Advise("the routed tables are committed, but what the transaction did to temporary tables may be lost: %s", pgerr.From(err).Message)
		return receipt, nil
	}
	return receipt, err
}

// halfCommitted has a SQLSTATE that no client takes as a reason to try again by itself.
func halfCommitted(cause error) error {
	outcome := "its changes to the upstream's tables are NOT"
	if pgerr.Is(cause, pgerr.TransactionResolutionUnknown) {
		outcome = "it is not known whether its changes to the upstream's tables are"
	}
	return pgerr.New(pgerr.TransactionResolutionUnknown, "the transaction's changes to routed tables are committed, but %s", outcome).
		WithDetail("%s", pgerr.From(cause).Message).WithHint("Check the upstream's tables, and repeat only the statements that wrote to them.")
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
	return tx.Txn.Rollback()
}

// rollbackBeside takes back what a transaction did outside the engine.
func (s *session) rollbackBeside() {
	s.workbench.Rollback()
	if s.upstream != nil {
		s.upstream.Rollback()
	}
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
		tx.failed, tx.stranded, s.settings = true, tx.Txn.Rollback(), tx.before
		s.rollbackBeside()
	default:
		tx.failed, s.settings = true, tx.savepoints[len(tx.savepoints)-1].settings
	}
}

func (s *session) abortAll() {
	if err := s.rollback(); err != nil {
		s.client.WarnOf(err)
	}
}
