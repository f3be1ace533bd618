package journal

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"copyfan/fanout/ledger"
	"copyfan/fanout/plan"
	"copyfan/fanout/protocol"
)

// Enter saves a new phase as firmly as the protocol asks, together with an entry. Until it is saved, no heartbeat shows it.
func (l *Load) Enter(phase protocol.Phase, how protocol.Save, e plan.Entry) error {
	switch how {
	case protocol.Synced:
		if err := l.write(e, phase, true); err != nil {
			return err
		}
		return l.needSpool()
	case protocol.Noted:
		return l.write(e, phase, false)
	case protocol.IfPossible, protocol.Anywhere:
		spooled := l.Dir.Made() && l.write(e, phase, how == protocol.Anywhere) == nil
		l.setPhase(phase)
		if l.lease.now().fenced || !spooled && how == protocol.Anywhere {
			return l.Publish()
		}
	case protocol.Unsaved:
		l.setPhase(phase)
	}
	return nil
}

func (l *Load) setPhase(phase protocol.Phase) {
	if l.Outline().Phase != phase {
		l.Amend(func(o *plan.Outline) { o.Phase = phase })
	}
}

// Save makes an entry durable. From then on the load cannot be settled without its directory.
func (l *Load) Save(e plan.Entry) error { return l.Enter(l.Outline().Phase, protocol.Synced, e) }

// Note stores an entry that the load can go on without if the disk is full, provided that the ledger has its outline.
func (l *Load) Note(e plan.Entry) error { return l.Enter(l.Outline().Phase, protocol.Anywhere, e) }

// Decide stores the plan, and then learns from the ledger that the load still has its locks. In that order, a
// replica that finds the ledger empty afterwards also finds the directory, and waits for the locks to be put back.
func (l *Load) Decide(e plan.Entry) error {
	err := l.write(e, l.Outline().Phase, false)
	if err == nil {
		err = l.Dir.Share()
	}
	if err != nil {
		return err
	}
	l.Amend(func(o *plan.Outline) { o.NeedsSpool = true })
	return l.Confirm()
}

// needSpool keeps a replica that cannot see the directory from thinking that there is nothing to undo.
func (l *Load) needSpool() error {
	if l.Outline().NeedsSpool {
		return nil
	}
	l.Amend(func(o *plan.Outline) { o.NeedsSpool = true })
	err := l.Confirm()
	if err != nil {
		l.Amend(func(o *plan.Outline) { o.NeedsSpool = false })
	}
	return err
}

// Reach notes the last batched step that may have begun. The next entry stores that.
func (l *Load) Reach(step int) {
	l.log.mu.Lock()
	defer l.log.mu.Unlock()
	l.Update(func(r *ledger.Record) {
		if l.log.savedRevision == r.Revision { // every entry has this much of the record
			l.log.savedRevision++
		}
		r.Outline.Reached, r.Revision = step, r.Revision+1
	})
}

// write appends an entry, with the record if that has changed, and then enters the phase.
func (l *Load) write(e plan.Entry, phase protocol.Phase, durable bool) error {
	err := l.log.append(l.Record, e, phase)
	if err == nil {
		err = l.log.Flush(durable)
	}
	// Whoever takes the directory after this check finds the entry.
	lost, lostErr := l.Dir.Lost()
	if lost {
		return l.TakenOver()
	}
	if err = cmp.Or(err, lostErr); err != nil {
		// The entry may be there all the same, so whatever is stored next must be later.
		l.Update(func(r *ledger.Record) { r.Revision += 2 })
		return err
	}
	l.setPhase(phase)
	return nil
}

// End records the load's outcome, and gives up its locks but for the one on keep.
func (l *Load) End(phase protocol.Phase, keep string, e plan.Entry) error {
	first := l.Record().Ended.IsZero()
	l.Update(func(r *ledger.Record) {
		if first {
			r.Ended = time.Now().UTC()
		}
		r.Outline.Swept, r.Revision = false, r.Revision+1
		l.lease.keep = keep
	})
	l.Dir.Close() // gives back the quota before the client can start its next load
	spooled := l.Dir.Made() && l.write(e, phase, false) == nil
	l.setPhase(phase)
	err := l.Publish()
	l.unlock()
	if first && !l.lease.now().fenced {
		l.Journal.report(l.Record())
	}
	if spooled && !l.lease.now().fenced {
		return nil
	}
	return err
}

// Unlocked is closed when the load has given up its locks, or this process the load.
func (l *Load) Unlocked() <-chan struct{} { return l.unlocked }

func (j *Journal) report(r *ledger.Record) {
	if len(r.Targets) == 0 {
		return
	}
	j.Observer.Ended(r)
	fields := []zap.Field{
		zap.String("load", r.ID), zap.String("state", string(r.State)), zap.String("user", r.User),
		zap.Strings("tables", r.Tables), zap.Strings("targets", slices.Sorted(maps.Keys(r.Targets))),
		zap.Int64("rows", r.Rows), zap.Int64("bytes", r.Bytes), zap.Duration("took", time.Since(r.Started)),
	}
	if r.Error != "" {
		fields = append(fields, zap.String("error", r.Error))
	}
	if r.Note != "" {
		fields = append(fields, zap.String("note", r.Note))
	}
	j.Log.Info("load ended", fields...)
}

// RemoveRows empties the directory of all but the journal.
func (l *Load) RemoveRows() error { return l.Dir.Empty(logKind) }

// Release gives the load up as it stands. Recovery picks it up if it has work left.
func (l *Load) Release() {
	var held lease
	l.Update(func(r *ledger.Record) {
		held, l.lease.released, l.lease.keep = l.lease.lease, true, ""
		r.Revision++
	})
	if held.listed && !held.fenced && !held.released {
		_, err := l.send(context.Background(), ledger.Update{Epoch: held.epoch, Known: held.epoch != ""})
		// Once it is swept, the ledger has nothing of it that matters.
		if (err == nil || errors.Is(err, ledger.ErrLost)) && len(l.Record().Tags) == 0 {
			_ = l.Dir.Remove() // recovery tries again
		}
	}
	l.Dir.Close()
	l.unlock()
	l.Journal.forget(l.ID)
}
