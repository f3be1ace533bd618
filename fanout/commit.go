package fanout

import (
	"cmp"
	"context"
	"slices"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Commit makes the transaction durable in every target, or in none, and ends it.
func (t *Txn) Commit(ctx context.Context) (*Receipt, error) {
	if t.ended {
		return nil, nil
	}
	if err := t.note(t.prepareSchema(ctx)); err != nil {
		_ = t.Rollback() // the first error is the one to report
		return nil, err
	}
	defer t.end()
	if t.job == nil {
		return nil, t.engine.storeFacts(&t.schema, loadOfCopies(), t.notify)
	}
	renamed := t.schema.renames()
	receipt, err := t.commitLoad(ctx)
	if err == nil {
		t.finishUpkeep(renamed)
	}
	return receipt, err
}

func (t *Txn) commitLoad(ctx context.Context) (*Receipt, error) {
	j := t.job
	if len(t.schema.Facts) > 0 {
		j.plan.Schema = &t.schema
	}
	j.plan.Pivot = t.pivot()
	if err := seal(j.plan.Steps); err != nil {
		t.closeLive()
		return nil, j.conclude(err)
	}
	small := t.fitsOneTransaction()
	if small {
		j.plan.Pivot = j.plan.Steps[0].Place.Target
	}
	joined, err := t.takeTurn(ctx)
	if joined != nil {
		t.closeLive()
		t.giveUpChanges(joined.id)
		j.giveWayTo(joined)
		t.notify(pgerr.Notice{Message: "these rows were already stored by load " + joined.id + ", whose client never got its answer"})
		return &Receipt{joined}, nil
	}
	if err == nil {
		err = j.checkTables(ctx)
	}
	// Only the record leads a rerun to this load's marker, so it must outlive the ledger.
	if err == nil && (small || j.plan.Schema != nil || slices.ContainsFunc(j.plan.Steps, func(s *step) bool { return s.Mode == live && s.accumulates() })) {
		err = j.save(ledger.Receiving, inSpool)
	}
	if err == nil && small {
		if err = j.replayAll(ctx, j.plan.Pivot); pgerr.Is(err, pgerr.ProgramLimitExceeded) && !j.mustStop() {
			j.plan.Pivot, small, err = "", false, nil
		}
	}
	if err == nil && !small {
		err = t.commitAll(ctx)
	}
	t.closeLive()
	if err := j.conclude(err); err != nil {
		return nil, err
	}
	if err := j.finishSchema(ctx, t.notify); err != nil {
		return nil, err
	}
	for _, s := range j.plan.in(deferred) {
		t.report(s, false)
	}
	t.maintainLoaded()
	return &Receipt{j}, nil
}

// fitsOneTransaction reports whether the load is deferred, and yet small enough to need no spool.
func (t *Txn) fitsOneTransaction() bool {
	steps := t.job.plan.Steps
	if len(steps) == 0 || len(t.live) > 0 {
		return false
	}
	target := steps[0].Place.Target
	traits := t.engine.Traits(target)
	var rows, bytes int64
	var most int
	for _, s := range steps {
		if s.Mode != deferred || s.Place.Target != target || s.verifier != nil {
			return false
		}
		rows, bytes, most = rows+s.Rows, bytes+s.bytes, max(most, s.Batches)
	}
	if !limited(traits) {
		return most <= 1 && bytes <= batchBytes
	}
	return !traits.PutsOnly && rows <= int64(traits.MaxTxRows) && bytes <= int64(traits.MaxTxBytes)
}

// replayAll does all of a target's spooled steps in one transaction, unless that was done.
func (j *job) replayAll(ctx context.Context, target string) error {
	steps := j.plan.on(target)
	err := j.engine.retry(ctx, nil, func(ctx context.Context) error {
		return j.once(ctx, target, commitKey, "", func(tx targets.Tx) error {
			for _, s := range steps {
				if err := j.replay(ctx, tx, s); err != nil {
					return s.blame(err)
				}
			}
			return nil
		})
	})
	if err == nil {
		j.countRows(steps...)
	} else if len(steps) == 1 && steps[0].Batches == 1 && steps[0].Mode != stream {
		if b, readErr := (&spooledRows{step: steps[0]}).Next(); readErr == nil {
			err = steps[0].blame(j.locate(ctx, steps[0], b, err))
		}
	}
	return blame(target, err)
}

// commitAll applies the deferred steps, and then commits the live targets.
func (t *Txn) commitAll(ctx context.Context) error {
	j := t.job
	if len(t.live) == 1 && t.live[0].tx == nil && len(j.plan.in(deferred)) == 0 {
		return nil // an empty load
	}
	for _, l := range t.live {
		j.progress(l.target, func(*ledger.Progress) {}) // one with only DDL has a marker to remove too
		tx, err := t.open(ctx, l, false)
		if err == nil {
			err = tx.Mark(ctx, j.marker(commitKey, ""))
		}
		if err != nil {
			return blame(l.target, err)
		}
	}
	if len(t.live) > 1 || len(j.plan.in(deferred)) > 0 {
		if err := j.decide(); err != nil {
			return err
		}
		if err := j.apply(ctx); err != nil {
			return err
		}
	}
	if err := context.Cause(ctx); err != nil && j.canUndo() {
		return err
	}
	for _, l := range t.live {
		j.setTried(l.target, commitKey, true)
		commitCtx := j.lasting()
		if l.alone {
			commitCtx = ctx // the write itself may be still to come, and wait for a lock
		}
		if err := j.commitTx(commitCtx, l.tx); err != nil {
			j.setTried(l.target, commitKey, pgerr.From(err).Class != pgerr.BadRow) // a refusal needs no settling
			err = cmp.Or(context.Cause(commitCtx), err)
			if len(j.plan.Steps) == 1 {
				return j.plan.Steps[0].blame(err) // the target may have put its write off until now
			}
			return blame(l.target, err)
		}
	}
	return nil
}

// decide makes the spool durable, and records that the client has committed.
func (j *job) decide() error {
	for _, s := range j.plan.Steps {
		if s.rows != nil {
			if err := j.keepDrops(s); err != nil {
				return err
			}
			if err := s.rows.Sync(); err != nil {
				return err
			}
		}
		j.progress(s.Place.Target, func(p *ledger.Progress) { p.Total += s.Batches })
	}
	j.plan.Decided = true
	j.plan.pairRefreshes(j.engine)
	j.plan.Reached = slices.IndexFunc(j.plan.Steps, func(s *step) bool { return s.Mode == deferred }) + 1
	return j.announce(ledger.Committing)
}

func (j *job) keepDrops(s *step) error {
	if s.Drops = !s.dropped.Empty(); !s.Drops {
		return nil
	}
	return j.dir.Put(s.file("drops"), encodeBitmap(s.dropped), true)
}
