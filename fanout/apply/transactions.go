package apply

import (
	"context"
	"slices"

	"copyfan/fanout/ingest"
	"copyfan/fanout/ledger"
	"copyfan/fanout/link"
	"copyfan/fanout/plan"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Transactions is the writer that has one transaction in each target, for all of the client's.
type Transactions struct {
	applier    *Applier
	open       []*transaction // the pivot first
	savepoints int            // how many the client has made
	// late are the targets with a FixedCatalog in which the load has created a table. It may create more, so
	// its rows are spooled, and the transaction begins as late as it can: for a read, a delete or the commit.
	late []*link.Link
}

type transaction struct {
	link *link.Link
	tx   targets.Tx // nil until there is something to do
	// since and used are the numbers of the client's newest savepoint when the
	// transaction began, and when it last did work.
	since, used int
	altered     bool   // it has changed the schema
	alone       bool   // it was promised nothing but one Write
	leave       func() // the target's gate, if it went through
	redoing     bool   // a redo has begun and not succeeded, so tx lacks earlier steps
}

func (t *Transactions) in(l *link.Link) *transaction {
	if i := slices.IndexFunc(t.open, func(open *transaction) bool { return open.link == l }); i >= 0 {
		return t.open[i]
	}
	return nil
}

// IsOpen reports whether a transaction has begun in a target.
func (t *Transactions) IsOpen(l *link.Link) bool {
	open := t.in(l)
	return open != nil && open.tx != nil
}

// Pivot is the first target to have a transaction. It commits first, and so
// is the only one whose steps never have to be replayed.
func (t *Transactions) Pivot() string {
	if len(t.open) == 0 {
		return ""
	}
	return t.open[0].link.Name
}

func (t *Transactions) enter(l *link.Link) *transaction {
	if t.in(l) == nil {
		t.open = append(t.open, &transaction{link: l})
		t.setPivot(t.Pivot())
	}
	return t.in(l)
}

func (t *Transactions) setPivot(target string) {
	a := t.applier
	if a.Load.Outline().Pivot != target {
		a.Load.Amend(func(o *plan.Outline) { o.Pivot = target })
		a.unpublished = true
	}
}

// ModeFor says how a write reaches its target.
func (t *Transactions) ModeFor(s *step.Step, streaming bool) (plan.Mode, error) {
	l := s.Link
	switch {
	case s.NoRollback && !streaming:
		return "", s.CannotRollBack()
	case s.NoRollback:
		return plan.Stream, nil
	case !streaming && slices.Contains(t.late, l) && !t.IsOpen(l):
		return plan.Batched, nil
	case t.in(l) != nil:
		return plan.Transactional, nil
	case streaming && !t.applier.Steps.HasBatched(l.Name):
		return plan.Stream, nil
	case streaming && l.Limited():
		return "", pgerr.New(pgerr.FeatureNotSupported, "a load with commit: stream cannot follow statements that wait for COMMIT").
			WithHint("Commit them first, or SET copyfan.commit = atomic.")
	case l.Limited(), !streaming && min(s.Writers, l.MaxWriters) > 1 && s.Plan.Keyed() && !s.Ordered():
		return plan.Batched, nil
	}
	return plan.Transactional, nil
}

// Join moves a target's batched steps into its transaction, because batches in
// others could neither see that one's work nor get past its locks.
func (t *Transactions) Join(ctx context.Context, l *link.Link) error {
	a := t.applier
	if !a.Steps.HasBatched(l.Name) {
		return nil
	}
	for _, s := range a.Steps.On(l.Name, plan.Batched) {
		a.Steps.SetMode(s, plan.Transactional)
		_, err := a.Enlist(ctx, []*step.Step{s}, true, nil)
		var tx targets.Tx
		if err == nil {
			tx, err = t.begin(ctx, l, false)
		}
		if err == nil {
			err = a.Replay(ctx, tx, s)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Begin returns a target's transaction, for work that is about to be done in it after all that came before.
func (t *Transactions) Begin(ctx context.Context, l *link.Link) (targets.Tx, error) {
	if err := t.Join(ctx, l); err != nil {
		return nil, err
	}
	return t.begin(ctx, l, false)
}

func (t *Transactions) begin(ctx context.Context, l *link.Link, alone bool) (targets.Tx, error) {
	open, load := t.enter(l), t.applier.Load
	open.used = t.savepoints
	if open.tx != nil {
		return open.tx, nil
	}
	// A target that stages gathers small loads into one, and needs them all to arrive.
	if alone && !l.Stages {
		open.leave = l.Enter(ctx)
	}
	tx, err := l.Transactional.Begin(ctx, targets.TxOptions{Load: load.ID, Alone: alone, Fence: load.Fence})
	if err != nil {
		return nil, l.Wrap(err)
	}
	open.tx, open.since, open.alone = tx, t.savepoints, alone
	if alone {
		err = tx.Mark(ctx, t.applier.markers.marker(commitKey, ""))
	}
	return tx, l.Wrap(err)
}

// Edit returns a target's transaction for a change to its schema.
func (t *Transactions) Edit(ctx context.Context, l *link.Link) (targets.Tx, error) {
	tx, err := t.Begin(ctx, l)
	if err == nil {
		t.in(l).altered = true
	}
	return tx, err
}

// Editor returns a target's transaction if that has changed the schema, or else nil.
func (t *Transactions) Editor(l *link.Link) targets.Editor {
	if open := t.in(l); open != nil && open.altered {
		return open.tx.(targets.Editor)
	}
	return nil
}

// Shows reports whether Read sees what the load has written to a target.
func (t *Transactions) Shows(l *link.Link) bool { return t.IsOpen(l) && !t.in(l).alone }

// Read reads in a target's transaction, or else in one of its own.
func (t *Transactions) Read(ctx context.Context, l *link.Link, read func(targets.Reader) error) error {
	if !t.Shows(l) {
		return l.WithRollback(ctx, "", read)
	}
	open := t.in(l)
	open.used = t.savepoints
	return l.Wrap(read(open.tx))
}

// Sink returns what writes a step's rows. alone promises that the load has no others.
// With keep they are spooled even if they will never be replayed.
func (t *Transactions) Sink(ctx context.Context, s *step.Step, alone, keep bool) (ingest.Sink, error) {
	a := t.applier
	err := t.Join(ctx, s.Link)
	var tx targets.Tx
	if err == nil {
		tx, err = t.begin(ctx, s.Link, alone)
	}
	if err != nil {
		return nil, err
	}
	write := func(rows targets.Rows, see func(*targets.Batch) error) error {
		return t.writeAll(ctx, tx, s, step.Tap(rows, func(b *targets.Batch) error {
			a.Load.Progress(s.Place.Target, func(p *ledger.Progress) { p.Rows += int64(b.Len()) })
			return see(b)
		}))
	}
	_, hasSavepoints := tx.(targets.Savepointer)
	mayRedo := t.savepoints > 0 && !hasSavepoints || slices.Contains(t.late, s.Link)
	if !keep && !mayRedo && s.Place.Target == t.Pivot() {
		return func(rows targets.Rows) error { return write(rows, s.TakeSample) }, nil
	}
	return func(rows targets.Rows) error {
		return a.Intake.Spool(s, func(add func(*targets.Batch) error) error { return write(rows, add) })
	}, nil
}

// Delete does a step in its target's transaction.
func (t *Transactions) Delete(ctx context.Context, s *step.Step) error {
	tx, err := t.Begin(ctx, s.Link)
	if err == nil {
		s.Rows, err = t.deleteAll(ctx, tx, s)
	}
	return s.Link.Wrap(err)
}

func (t *Transactions) deleteAll(ctx context.Context, tx targets.Tx, s *step.Step) (int64, error) {
	a := t.applier
	return a.asExpected(ctx, tx, s, func() (rows int64, err error) {
		q := s.Query()
		err = a.watched(ctx, s, func(ctx context.Context) error {
			if !s.Listed {
				rows, err = tx.Delete(ctx, q)
				return err
			}
			return targets.Each(s.Kept(), func(b *targets.Batch) error {
				q.Among = &targets.Among{Plan: s.Plan, Rows: b}
				return s.Link.DeleteAmong(ctx, tx, q)
			})
		})
		return rows, err
	})
}

func (t *Transactions) writeAll(ctx context.Context, tx targets.Tx, s *step.Step, rows targets.Rows) error {
	return s.Verified(ctx, func(read func(targets.Reader) error) error { return read(tx) }, func() (err error) {
		s.Written, err = t.applier.write(ctx, tx, s, ownPlan(s), rows)
		return err
	})
}

// Replay does a spooled step in one transaction.
func (a *Applier) Replay(ctx context.Context, tx targets.Tx, s *step.Step) error {
	err := s.Revive(ctx, a.Load.Dir)
	switch {
	case err != nil:
	case s.Delete:
		var found int64
		if found, err = a.Transactions.deleteAll(ctx, tx, s); err == nil {
			err = s.CheckDeleted(found)
		}
	case s.Batches > 0:
		_, err = a.asExpected(ctx, tx, s, func() (int64, error) { return 0, a.Transactions.writeAll(ctx, tx, s, s.Kept()) })
	}
	return s.Wrap(err)
}

// Close rolls back whatever is still open.
func (t *Transactions) Close() {
	for _, open := range t.open {
		open.close()
	}
}

func (t *transaction) close() {
	if t.tx != nil {
		t.tx.Rollback()
		t.tx, t.altered = nil, false
	}
	if t.leave != nil {
		t.leave()
		t.leave = nil
	}
}
