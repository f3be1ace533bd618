package fanout

import (
	"go.uber.org/zap"

	"copyfan/fanout/apply"
	"copyfan/fanout/ingest"
	"copyfan/fanout/journal"
	"copyfan/fanout/ledger"
	"copyfan/fanout/plan"
	"copyfan/fanout/protocol"
	"copyfan/fanout/rerun"
	"copyfan/fanout/schema"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
)

// A load is one client transaction as this process works on it, whether or not it began here.
type load struct {
	*journal.Load
	engine  *Engine
	applier *apply.Applier
	schema  schema.Schema
	// awaited is set while it is not known whether the client has had its answer.
	awaited *Receipt
}

func (e *Engine) newLoad(held *journal.Load, cfg schema.Config) *load {
	l := &load{Load: held, engine: e, applier: apply.New(held, e.locks.For(held), ingest.Intake{Dir: held.Dir, Memory: e.memory})}
	cfg.Applier, cfg.Links = l.applier, e.links
	l.schema.Init(cfg)
	return l
}

func (l *load) warn(message string, cause error) {
	l.Journal.Log.Warn(message, zap.String("load", l.ID), journal.Redacted(cause))
}

// succeed ends a load whose rows are all stored. A rerun waits for the lock on keep.
func (l *load) succeed(answered bool, keep string) {
	l.Update(func(r *ledger.Record) {
		if r.Unanswered = !answered; answered {
			r.Outline.Left = nil
		}
		// The rerun of a stream skips batches as they come, and so needs those of the earlier runs too.
		if r.Outline.Left != nil && l.applier.Steps.In(plan.Stream) != nil {
			r.Outline.Closes = nil
		}
	})
	// A load that has joined another has written nothing, yet takes its place, and so must outlive the ledger too.
	if o := l.Outline(); o.Left != nil && !l.Adopted() && !l.Dir.Made() {
		_ = l.Enter(o.Phase, protocol.Noted, plan.Entry{}) // the ledger has it all the same
	}
	l.end(protocol.Done, keep)
}

// fail ends a load that has been undone as far as it can be.
func (l *load) fail(phase protocol.Phase, remains apply.Remains) {
	left := plan.LeftBy(step.Stored(l.applier.Steps.Where(func(s *step.Step) bool { return s.Stays })))
	l.Update(func(r *ledger.Record) {
		r.Landed, r.Outline.Left, r.Outline.Closes, r.Outline.Contents = remains.Lines, left, nil, nil
		if remains.Spared > 0 {
			r.Note = spared(remains)
		}
	})
	l.end(phase, "")
}

// end records the load's outcome, and leaves the tidying up to the sweeper.
func (l *load) end(phase protocol.Phase, keep string) {
	var e plan.Entry
	if phase == protocol.Partial {
		e = l.applier.Progress()
	}
	if err := l.End(phase, keep, e); err != nil {
		l.warn("a load's outcome could not be recorded", err)
		l.Release()
		return
	}
	l.engine.sweeper.add(l)
}

// suspend leaves a load that cannot be ended now, with its locks, for recovery.
func (l *load) suspend(cause error) {
	if !l.MustStop() {
		l.Update(func(r *ledger.Record) { r.Note = "waiting for recovery: " + pgerr.From(cause).Redacted() })
	}
	l.warn("load left for recovery", cause)
	l.Release()
}

// Receipt is a committed load whose client has not been told yet. A client that never learns
// of its success, and sends the same rows again, joins the load; after one that does, they are a new load.
type Receipt struct {
	load   *load
	left   []plan.Left
	answer journal.Answer
}

// Unanswered records that the client could not be told.
func (r *Receipt) Unanswered() {
	if r != nil {
		r.load.succeed(false, "")
	}
}

// Answered records that the client has been told. That is taken back if the answer does
// not arrive, and until it is known a rerun waits.
func (r *Receipt) Answered(answer journal.Answer) {
	l, keep := r.load, ""
	if r.left = l.Outline().Left; r.left != nil {
		r.answer, l.awaited, keep = answer, r, rerun.DigestLock(l.Record()).Resource
		l.ExpectAnswer(answer)
	}
	l.succeed(true, keep)
}

// isSettled reports whether the load can be swept. If not, it comes to the sweeper again.
func (l *load) isSettled() bool {
	r := l.awaited
	if r == nil {
		return true
	}
	switch arrived, known := r.answer.Arrived(); {
	case !known && !l.MustStop():
		l.engine.sweeper.add(l)
	case known && !arrived:
		l.awaited = nil
		l.Amend(func(o *plan.Outline) { o.Left = r.left })
		l.succeed(false, "")
	default:
		return true
	}
	return false
}
