package fanout

import (
	"context"

	"copyfan/fanout/ledger"
	"copyfan/fanout/plan"
	"copyfan/fanout/protocol"
	"copyfan/internal/pgerr"
)

// Commit makes the transaction durable in every target, or in none, and ends it.
func (t *Txn) Commit(ctx context.Context) (*Receipt, error) {
	if t.ended {
		return nil, nil
	}
	l := t.load
	l.schema.Seal()
	if !l.HasTargets() {
		defer t.endIfIdle()
		_, err := l.schema.Finish(ctx) // it has no changes, and at most some facts
		return nil, err
	}
	t.ended = true
	d := &driver{load: l, lock: t.lock}
	d.run(ctx, protocol.Commit)
	if err := d.conclude(); err != nil {
		return nil, err
	}
	if d.last != protocol.Lock { // or it has joined another load
		for _, s := range l.applier.Steps.In(plan.Batched) {
			t.report(s, false)
		}
		t.finishUpkeep()
	}
	return &Receipt{load: l}, nil
}

// lock readies the load for its commit, while that can still be refused.
func (t *Txn) lock(ctx context.Context, mayGather bool) (joined string, err error) {
	l, a := t.load, t.load.applier
	if mayGather {
		if err := t.prepare(ctx); err != nil {
			return "", err
		}
	}
	locks, err := a.CommitLocks(mayGather && a.Gather())
	if err == nil {
		joined, err = t.history.Lock(ctx, locks, l.schema.Dropped())
	}
	switch {
	case err != nil:
		return "", err
	case joined == "":
		return "", t.validate(ctx)
	}
	a.Transactions.Close()
	if err := l.schema.GiveWay(l.Journal.Ctx, joined); err != nil {
		l.warn("a table that was rolled back could not be dropped", err)
	}
	l.Update(func(r *ledger.Record) { r.Note, r.Rows, r.Bytes, r.Outline.Contents = "joined load "+joined, 0, 0, nil })
	t.notify(pgerr.Notice{Message: "these rows were already stored by load " + joined + ", whose client never got its answer"})
	return joined, nil
}

func (t *Txn) prepare(ctx context.Context) error {
	a := t.load.applier
	if len(a.Steps.All()) > fewSteps {
		if err := a.Intake.Coalesce(&a.Steps, 0, nil); err != nil {
			return err
		}
	}
	if err := a.Transactions.CatchUp(ctx); err != nil {
		return err
	}
	return t.load.schema.CheckConstraints(ctx, t.view.Scan)
}

const (
	// fewSteps are not worth coalescing, and keep their own lines in errors.
	fewSteps = 16
	// coalesceEvery bounds how many steps are kept for their statements alone.
	coalesceEvery = 256
)

// coalesce comes between statements.
func (t *Txn) coalesce() {
	a := t.load.applier
	if a.Steps.LastID()-t.coalesced >= coalesceEvery {
		_ = a.Intake.Coalesce(&a.Steps, t.coalesced, t.savepoints) // no fault of this statement's; the commit reports it
		t.coalesced = a.Steps.LastID()
	}
}
