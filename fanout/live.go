package fanout

import (
	"context"
	"slices"
	"strconv"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A liveTx is a target's one transaction for all of a client's.
type liveTx struct {
	target string
	tx     targets.Tx // nil until there is something to do
	// since and used are the numbers of the client's newest savepoint when the
	// transaction began, and when it last did work.
	since, used int
	altered     bool   // it has changed the schema
	alone       bool   // it was promised nothing but one Write
	leave       func() // the target's gate, if it went through
	redoing     bool   // a redo has begun and not succeeded, so tx lacks earlier steps
}

func (l *liveTx) isOpen() bool { return l != nil && l.tx != nil }

func (t *Txn) liveOn(target string) *liveTx {
	if i := slices.IndexFunc(t.live, func(l *liveTx) bool { return l.target == target }); i >= 0 {
		return t.live[i]
	}
	return nil
}

// pivot is the first live target. It commits first, and so is the only one
// whose steps never have to be replayed, and are not spooled.
func (t *Txn) pivot() string {
	if len(t.live) == 0 {
		return ""
	}
	return t.live[0].target
}

// goLive makes a target live. Its deferred steps go live too, because batches
// in other transactions could neither see this one's work nor get past its locks.
func (t *Txn) goLive(ctx context.Context, target string) (*liveTx, error) {
	l := t.liveOn(target)
	if l == nil {
		l = &liveTx{target: target}
		t.live = append(t.live, l)
	}
	for _, s := range t.planned().on(target) {
		if s.Mode != deferred {
			continue
		}
		if err := s.seal(); err != nil {
			return nil, err
		}
		tx, err := t.open(ctx, l, false)
		if err == nil {
			s.Mode = live
			err = t.job.replay(ctx, tx, s)
		}
		if err != nil {
			return nil, blame(target, err)
		}
	}
	return l, nil
}

// open returns the target's transaction, for work that is about to be done in it.
func (t *Txn) open(ctx context.Context, l *liveTx, alone bool) (targets.Tx, error) {
	if l.tx == nil {
		opts := targets.TxOptions{Alone: alone}
		if t.job != nil {
			opts.Load = t.job.id
		}
		// A target that stages gathers small loads into one, and needs them all to arrive.
		if alone && !t.engine.Traits(l.target).Stages {
			l.leave = t.engine.gates[l.target].enter(ctx)
		}
		tx, err := t.engine.cfg.Targets[l.target].Begin(ctx, opts)
		if err != nil {
			return nil, blame(l.target, err)
		}
		l.tx, l.since, l.alone = tx, t.savepoints, alone
	}
	l.used = t.savepoints
	return l.tx, nil
}

func (t *Txn) closeLive() {
	for _, l := range t.live {
		l.close()
	}
}

func (l *liveTx) close() {
	if l.tx != nil {
		l.tx.Rollback()
		l.tx, l.altered = nil, false
	}
	if l.leave != nil {
		l.leave()
		l.leave = nil
	}
}

func savepointName(number int) string { return "copyfan_" + strconv.Itoa(number) }

func (l *liveTx) savepoint(ctx context.Context, number int) error {
	if tx, ok := l.tx.(targets.Savepointer); ok {
		return blame(l.target, tx.Savepoint(ctx, savepointName(number)))
	}
	return nil
}

func (l *liveTx) release(ctx context.Context, number int) error {
	if tx, ok := l.tx.(targets.Savepointer); ok && l.since < number {
		return blame(l.target, tx.Release(ctx, savepointName(number)))
	}
	return nil
}

func (t *Txn) rollbackLive(ctx context.Context, l *liveTx, sp Savepoint) error {
	tx, hasSavepoints := l.tx.(targets.Savepointer)
	switch {
	case l.redoing:
	case l.tx == nil || l.used < sp.number:
		return nil
	case l.since >= sp.number:
		l.close()
		return nil
	case hasSavepoints:
		return blame(l.target, tx.RollbackTo(ctx, savepointName(sp.number)))
	}
	return blame(l.target, t.redo(ctx, l, sp))
}

// mayRedo reports whether a step that begins now should be spooled for redo.
func (t *Txn) mayRedo(l *liveTx) bool {
	_, hasSavepoints := l.tx.(targets.Savepointer)
	return t.savepoints > 0 && !hasSavepoints || t.putsOff(l.target)
}

// redo stands in for a savepoint in a target that has none: it starts the
// transaction again, and repeats the steps before the savepoint from the spool.
func (t *Txn) redo(ctx context.Context, l *liveTx, sp Savepoint) error {
	earlier := t.planned().where(func(s *step) bool { return s.Place.Target == l.target && s.Mode == live && s.ID <= sp.steps })
	if l.altered || slices.ContainsFunc(earlier, func(s *step) bool { return !s.Delete && s.Rows > 0 && s.rows == nil }) {
		return pgerr.New(pgerr.FeatureNotSupported, "the target cannot roll back to a savepoint and keep rows that were loaded before the first one").
			WithHint("Roll back the whole transaction. A SAVEPOINT right after BEGIN makes later ones work.")
	}
	l.close()
	l.redoing = true
	tx, err := t.open(ctx, l, false)
	for _, s := range earlier {
		if err == nil {
			err = t.job.replay(ctx, tx, s)
		}
	}
	if err == nil {
		l.since, l.used, l.redoing = 0, sp.number-1, false
	}
	return err
}

// replay does a spooled step in one transaction. A stream's batches have committed on their own.
func (j *job) replay(ctx context.Context, tx targets.Tx, s *step) (err error) {
	if s.Delete {
		var found int64
		if found, err = tx.Delete(ctx, s.query()); err == nil {
			err = s.checkDeleted(found)
		}
	} else if s.Batches > 0 && s.Mode != stream {
		err = j.writeAll(ctx, tx, s, &spooledRows{step: s})
	}
	if err != nil {
		return s.blame(err)
	}
	return nil
}

// writeAll writes a whole step in one transaction.
func (j *job) writeAll(ctx context.Context, tx targets.Tx, s *step, rows targets.Rows) error {
	return s.verifier.around(ctx, func(read func(targets.Tx) error) error { return read(tx) }, func() (err error) {
		s.written, err = j.write(ctx, tx, s, rows)
		if s.OnConflict == targets.ConflictSkip {
			s.written.Skipped += int64(s.dropped.Count())
		}
		return err
	})
}
