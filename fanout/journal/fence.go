package journal

import (
	"time"

	"copyfan/fanout/ledger"
	"copyfan/fanout/plan"
	"copyfan/fanout/protocol"
	"copyfan/internal/pgerr"
)

// A successor takes a load by claiming it in the ledger once its lease has lapsed, and by
// taking its directory if it needs that. Either tells the former owner that it has lost the load.

// Fence checks that the load is still this process's. It is a targets.Fence.
func (l *Load) Fence() error {
	held := l.lease.now()
	switch lost, err := l.Dir.Lost(); {
	case lost || held.fenced:
		return l.TakenOver()
	case err != nil:
		return err
	case isDecided(l.Outline()):
		return nil
	case time.Now().After(held.end):
		return l.Confirm()
	}
	return l.checkLocks()
}

// isDecided reports whether the load may have stored rows under its locks and its directory.
// It then needs no ledger, and must be finished or undone even if those locks were lost.
func isDecided(o plan.Outline) bool {
	return o.NeedsSpool && o.Phase != protocol.Receiving && o.Phase != protocol.Locked && o.Phase != protocol.Decided
}

func (l *Load) checkLocks() error {
	if !l.lease.now().broken || isDecided(l.Outline()) {
		return nil
	}
	return pgerr.New(pgerr.SerializationFailure, "the ledger lost its data, and with it the locks of load %s", l.ID).
		WithClass(pgerr.Fatal).WithHint("Run the transaction again.")
}

// checkUntaken tells, without the ledger, that nobody can have settled the load.
func (l *Load) checkUntaken() error {
	lost, err := l.Dir.Lost()
	o := l.Outline()
	if lost || !o.NeedsSpool && !o.Phase.Ended() && time.Now().After(l.lease.now().end) {
		return l.TakenOver()
	}
	return err
}

// TakenOver records that another process has the load, and returns the error that says so.
func (l *Load) TakenOver() error {
	l.lease.with(func(held *lease) { held.fenced = true })
	return pgerr.New(pgerr.TransactionResolutionUnknown, "another replica has taken over load %s", l.ID).
		WithCause(ledger.ErrFenced).WithHint(RerunHint)
}
