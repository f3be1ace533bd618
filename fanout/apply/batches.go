package apply

import (
	"context"
	"slices"

	"copyfan/fanout/lock"
	"copyfan/fanout/plan"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// batches is the writer for a target with transactions. Each batch commits with its marker.
type batches struct {
	crew
	// drawn are the columns that the rows leave out, and whose values an undo needs in order to find them.
	drawn []targets.Column
	// wide is the step with those columns after its own.
	wide *step.Step
	own  planned
	// upsert is set when the step may meet rows under its keys, and an undo must know which.
	upsert *upsert
}

func (b *batches) planWrites() (err error) {
	s := b.step
	if b.wide != nil {
		return nil
	}
	b.drawn, b.wide = drawnColumns(s), s
	if b.drawn != nil {
		if b.wide, err = s.Widened(b.drawn); err != nil {
			return err
		}
	}
	b.own = ownPlan(b.wide)
	if isUndone(s) && s.OnConflict != targets.ConflictError && s.Stored.Key != nil && b.wide.Plan.Keyed() {
		b.upsert, err = planUpsert(b.Applier, b.wide)
	}
	return err
}

// isUndone reports whether a write saves what its undo needs. Any other says in its markers which lines it holds.
func isUndone(s *step.Step) bool { return s.Mode == plan.Batched && !s.Version1 }

// drawnColumns are the missing parts of the table's key or, if those cannot be had, all that take a default.
func drawnColumns(s *step.Step) []targets.Column {
	if !isUndone(s) || s.Plan.Keyed() || !s.Link.Limited() {
		return nil
	}
	given := func(c targets.Column) bool { return targets.FindColumn(s.Columns, c.Name) >= 0 }
	cannotDraw := func(c targets.Column) bool { return !c.HasDefault || c.Generated }
	if key := slices.DeleteFunc(s.Stored.Identity(), given); len(key) > 0 && !slices.ContainsFunc(key, cannotDraw) {
		return key
	}
	if missing := slices.DeleteFunc(slices.DeleteFunc(s.Stored.Stored(), given), cannotDraw); len(missing) > 0 {
		return missing
	}
	return nil
}

// skipsBlindly reports whether the target may skip rows that have no key to find them by.
func (b *batches) skipsBlindly() bool {
	return isUndone(b.step) && !b.wide.Plan.Keyed() && b.step.OnConflict != targets.ConflictError && b.step.Stored.OrderMatters
}

func (b *batches) write(ctx context.Context) error {
	if err := b.planWrites(); err != nil {
		return err
	}
	if isUndone(b.step) && !b.wide.Plan.Keyed() {
		if err := b.tryOut(ctx); err != nil {
			return err
		}
		ctx = b.Load.Journal.Ctx // to finish is quicker than to remove rows by their values, so a cancel comes too late
	}
	p, err := b.resume(ctx, writing)
	for again := isUndone(b.step); err == nil; {
		err = b.writeBatches(ctx, p)
		if !again || !pgerr.Is(err, pgerr.UniqueViolation) {
			return err
		}
		// The key may be that of another load's row, which is about to be undone. Of two loads that wait for each other, one gives up.
		var waitErr error
		if again, waitErr = b.Locks.Await(ctx, lock.OnRows(b.step.Place, lock.Undone)); waitErr != nil {
			return err
		}
		p, err = b.review(ctx, writing)
	}
	return err
}

func (b *batches) writeBatches(ctx context.Context, p *pass) error {
	if b.isPlain() {
		return b.writePlain(ctx, p)
	}
	return b.each(ctx, false, func(w *worker, batch int) error {
		if p.isDone(batch) {
			return nil
		}
		whole, err := w.whole(batch)
		if err == nil {
			err = p.land(w, b.all(batch), func(at piece) *task { return b.writeTask(w, whole, at) })
		}
		if err == nil {
			b.batchDone()
		}
		return err
	})
}

func (b *batches) writeTask(w *worker, whole *targets.Batch, at piece) *task {
	s, rows := b.step, b.kept(whole, at)
	if rows.Len() == 0 {
		return nil
	}
	t := &task{saves: b.drawn != nil || b.upsert != nil || b.skipsBlindly()}
	if !isUndone(s) {
		t.note = noteOn(whole.Slice(at.from, at.to), s.Given()).String()
	}
	var last try
	t.work = func(ctx context.Context, tx targets.Tx) (saving, error) { return b.writeRows(ctx, tx, rows, &last) }
	if s.NoRollback {
		t.work = b.withoutRetry(t.work)
	}
	t.ended = func(err error) error {
		if err != nil {
			return b.locate(w.ctx, s, rows, err)
		}
		b.wrote(rows.Len(), last.written)
		return nil
	}
	return t
}

// A try is what the latest attempt at a piece found. One that meets its marker writes nothing, and leaves this as it was.
type try struct {
	written targets.Written
	// refused is set when a key that was free has been taken, and then taken counts those that were not free.
	refused bool
	taken   int
}

func (b *batches) writeRows(ctx context.Context, tx targets.Tx, rows *targets.Batch, last *try) (saved saving, err error) {
	if b.drawn != nil {
		if saved.drawn, err = b.draw(ctx, tx, rows.Len()); err != nil {
			return saved, err
		}
		rows = beside(rows, saved.drawn)
	}
	if b.upsert != nil {
		saved.old, err = b.upsert.write(ctx, tx, rows, last)
		return saved, err
	}
	written, err := b.Applier.write(ctx, tx, b.step, b.own, targets.RowsOf(rows))
	switch {
	case err != nil:
		return saved, err
	case !b.skipsBlindly() || written.Skipped == 0:
	case written.Skipped < int64(rows.Len()):
		return saved, errHalve // until each piece is skipped whole or not at all
	default:
		saved.old = &targets.Batch{Lines: rows.Lines}
	}
	last.written = written
	return saved, nil
}

// withoutRetry is for a table that keeps what a failed try has written, which a second would repeat.
func (b *batches) withoutRetry(work func(context.Context, targets.Tx) (saving, error)) func(context.Context, targets.Tx) (saving, error) {
	var failure error
	return func(ctx context.Context, tx targets.Tx) (saving, error) {
		if failure != nil {
			b.count(func() { b.step.Torn = true })
			return saving{}, failure
		}
		failure = pgerr.New(pgerr.ConnectionFailure, "a batch was written, and its marker was not").WithClass(pgerr.Fatal)
		saved, err := work(ctx, tx)
		if err != nil {
			b.count(func() { b.step.Torn = true })
			return saved, pgerr.From(b.step.Link.Wrap(err)).WithClass(pgerr.Fatal)
		}
		return saved, nil
	}
}

func (b *batches) draw(ctx context.Context, tx targets.Tx, n int) (*targets.Batch, error) {
	all := &targets.Batch{Lines: make([]int64, n)}
	for _, column := range b.drawn {
		values, err := tx.(targets.Defaulter).Draw(ctx, b.step.Stored, column, n)
		if err != nil {
			return nil, err
		}
		all = beside(all, values)
	}
	return all, nil
}

// beside returns the rows of one batch with the fields of another after their own.
func beside(left, right *targets.Batch) *targets.Batch {
	both := &targets.Batch{Width: left.Width + right.Width}
	for row, line := range left.Lines {
		for _, b := range []*targets.Batch{left, right} {
			for i := range b.Width {
				both.AddFrom(b, row, i)
			}
		}
		both.EndRow(line)
	}
	return both
}

// tryOut writes each batch and rolls it back, where the table has rules that only its target can check.
func (b *batches) tryOut(ctx context.Context) error {
	s := b.step
	if !s.Stored.Checked || b.Load.Adopted() {
		return nil
	}
	return b.each(ctx, false, func(w *worker, batch int) error {
		rows, err := w.whole(batch)
		if err == nil {
			err = w.try(func(ctx context.Context) error { return b.withRollback(ctx, s, rows) })
		}
		if IsTooLarge(err) {
			return nil
		}
		b.Load.Worked()
		return b.locate(ctx, s, rows, err)
	})
}

// withRollback writes rows in a transaction that keeps nothing. Its marker runs the checks that were deferred.
func (a *Applier) withRollback(ctx context.Context, s *step.Step, rows *targets.Batch) error {
	return s.Link.WithRollback(ctx, a.Load.ID, func(r targets.Reader) error {
		tx := r.(targets.Tx)
		if _, err := a.write(ctx, tx, s, ownPlan(s), targets.RowsOf(rows)); err != nil {
			return err
		}
		return tx.Mark(ctx, a.markers.marker("trial", voided.note()))
	})
}

// locate adds the line to a refusal of some rows that has none.
func (a *Applier) locate(ctx context.Context, s *step.Step, rows *targets.Batch, err error) error {
	switch {
	case err == nil || pgerr.From(err).Line > 0:
	case rows != nil && rows.Len() == 1 && (pgerr.IsBadRow(err) || IsTooLarge(err)):
		return pgerr.From(s.Link.Wrap(err)).WithLine(rows.Lines[0])
	case pgerr.IsBadRow(err):
		if found := targets.Locate(rows, func(part *targets.Batch) error { return a.withRollback(ctx, s, part) }); found != nil {
			return found
		}
	}
	return err
}

func (b *batches) settle(ctx context.Context) error {
	s := b.step
	p, err := b.review(ctx, writing)
	if err != nil {
		return err
	}
	return b.each(ctx, false, func(w *worker, batch int) error {
		if at := b.all(batch); s.NoRollback && p.known(at) == absent && b.markers.mayHaveLanded(s.Link, p.key(at)) {
			b.count(func() { s.Torn = true })
		}
		return p.settle(w, b.all(batch), func(piece, outcome) error { return nil })
	})
}
