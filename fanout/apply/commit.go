package apply

import (
	"cmp"
	"context"

	"copyfan/fanout/ingest"
	"copyfan/fanout/ledger"
	"copyfan/fanout/link"
	"copyfan/fanout/plan"
	"copyfan/fanout/step"
	"copyfan/targets"
)

// Count is the number of targets that have a transaction.
func (t *Transactions) Count() int { return len(t.open) }

// Mark puts the load's marker in each transaction.
func (t *Transactions) Mark(ctx context.Context) error {
	for _, open := range t.open {
		if open.alone {
			continue
		}
		tx, err := t.begin(ctx, open.link, false)
		if err == nil {
			err = tx.Mark(ctx, t.applier.markers.marker(commitKey, ""))
		}
		if err != nil {
			return open.link.Wrap(err)
		}
	}
	return nil
}

// Commit commits a target's transaction.
func (t *Transactions) Commit(ctx context.Context, l *link.Link) error {
	a, open := t.applier, t.in(l)
	defer open.close()
	if !open.alone { // a cancel would only hide the outcome
		return l.Wrap(a.markers.commit(a.Load.Journal.Ctx, l, commitKey, open.tx))
	}
	s := a.Steps.All()[0] // its write may be still to come, and wait for a lock
	err := a.markers.commit(ctx, l, commitKey, open.tx)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return s.Wrap(err)
}

// Settle finds out for good whether the load's transaction in a target has committed.
func (a *Applier) Settle(ctx context.Context, l *link.Link) (committed bool, err error) {
	if !a.markers.mayHaveLanded(l, commitKey) {
		return false, nil
	}
	err = l.Retry(ctx, func(ctx context.Context) error {
		return l.WithTimeout(ctx, func(ctx context.Context) error {
			got, err := a.markers.execIdempotent(ctx, l, commitKey, voided.note(), nil)
			committed = got == landed
			return err
		})
	})
	return committed, err
}

// Redo does all of the load's work in a target in one transaction, unless that has committed.
func (a *Applier) Redo(ctx context.Context, l *link.Link, work func(targets.Tx) error) error {
	return l.Retry(ctx, func(ctx context.Context) error {
		_, err := a.markers.execIdempotent(ctx, l, commitKey, "", work)
		return err
	})
}

// Gather makes a load's one target its pivot, if all its steps are batched and yet fit one transaction there.
func (a *Applier) Gather() bool {
	steps := a.Steps.All()
	if len(steps) == 0 || a.Transactions.Count() > 0 {
		return false
	}
	l := steps[0].Link
	var rows, bytes int64
	for _, s := range steps {
		if !isBatched(s) || s.Link != l || s.Verifier != nil || !l.Limited() && s.Batches > 1 {
			return false
		}
		if rows += s.Rows; s.Spooled != nil {
			bytes += s.Spooled.Size()
		}
	}
	fits := l.Store == nil && (!l.Limited() || rows <= int64(l.MaxTxRows)) && bytes <= int64(cmp.Or(l.MaxTxBytes, ingest.BatchBytes))
	if fits {
		a.Transactions.setPivot(l.Name)
	}
	return fits
}

// Scatter takes Gather back, for a load that has proved too large. Its marker may be void by now, and is not used again.
func (a *Applier) Scatter() { a.Transactions.setPivot("") }

// CommitGathered does the steps of a load that Gather has accepted.
func (a *Applier) CommitGathered(ctx context.Context) error {
	steps := a.Steps.All()
	err := a.Redo(ctx, steps[0].Link, func(tx targets.Tx) (err error) {
		for i := 0; err == nil && i < len(steps); i++ {
			err = a.Replay(ctx, tx, steps[i])
		}
		return err
	})
	if err != nil && len(steps) == 1 && steps[0].Batches == 1 {
		if rows, readErr := steps[0].Kept().Next(); readErr == nil {
			err = steps[0].Wrap(a.locate(ctx, steps[0], rows, err))
		}
	}
	for _, s := range steps {
		if err == nil && !s.Delete {
			a.Load.Progress(s.Place.Target, func(p *ledger.Progress) { p.Rows += s.Rows })
		}
	}
	return err
}

// Restore gives an applier the steps of a load that has been taken over.
func (a *Applier) Restore(stored []*plan.Step, links link.Set) {
	for _, s := range stored {
		a.Steps.Add(&step.Step{Step: *s, Link: links[s.Place.Target]})
	}
}
