package fanout

import (
	"context"
	"fmt"
	"slices"

	"copyfan/fanout/apply"
	"copyfan/fanout/ingest"
	"copyfan/fanout/keyset"
	"copyfan/fanout/ledger"
	"copyfan/fanout/plan"
	"copyfan/fanout/rerun"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Result is the outcome of a statement that writes rows.
type Result struct {
	Rows    int64 // accepted, whether or not they were then skipped
	Repeat  bool  // skip_repeats left them all out
	Skipped int64 // by on_conflict: skip, as far as is known before the commit
}

// Run reads the source to its end, on the caller's goroutine, and hands its rows to every target.
func (w *Write) Run(ctx context.Context, source ingest.Source) (Result, error) {
	t := w.txn
	defer t.load.engine.memory.Use()()
	if w.opts.Derived {
		t.history.Deriving = true
		defer func() { t.history.Deriving = false }()
	}
	if w.steps == nil {
		return w.removeEqual(ctx, source)
	}
	if w.opts.Stamped {
		source = ingest.Unstamped(source, &w.steps[0].Expects.Sum)
	}
	var content *rerun.Content
	if w.opts.SkipRepeats && !w.opts.DryRun {
		content = rerun.NewContent()
		source = ingest.Observed(source, content.Add)
	}
	rows, err := w.pump(ctx, source)
	if err != nil {
		return Result{}, w.withStreamed(err)
	}
	for _, s := range w.steps {
		s.Rows = rows
	}
	if content != nil {
		if repeat, err := w.dropIfRepeat(ctx, content.ID(w.table.Places, w.opts.Columns)); repeat || err != nil {
			return Result{Repeat: repeat}, err
		}
	}
	for _, s := range w.heldBack {
		if err := t.load.applier.Transactions.Join(ctx, s.Link); err != nil {
			return Result{}, err
		}
	}
	if !w.opts.DryRun {
		t.history.Add(w.steps, w.sum)
	} else if w.tried != nil {
		w.tried.Keep()
	}
	result, rounded := Result{Rows: rows, Skipped: w.Skipped()}, source.Rounded()
	for i, s := range w.steps {
		result.Rows, rounded = min(result.Rows, rows-s.Written.Dropped), rounded+w.checks[i].Rounded()
		if s.Mode != plan.Batched || w.opts.DryRun {
			t.report(s, w.opts.DryRun)
		}
	}
	if rounded > 0 {
		t.notify(pgerr.Notice{Message: pgerr.Count(rounded, "value was", "values were") + " rounded to the scale of the column"})
	}
	return result, w.defaults.Finish(ctx)
}

func (w *Write) pump(ctx context.Context, source ingest.Source) (rows int64, err error) {
	l, given := w.txn.load, len(w.opts.Columns)
	if w.defaults.FillsMarks() { // the sum must be of the rows as they were sent
		source = ingest.Observed(source, func(b *targets.Batch) { w.sum = w.sum.Plus(step.SumRows(b, w.given())) })
	}
	pump := ingest.Pump{
		Source: w.defaults.Source(source, given), Width: given + len(w.defaults.Columns), Checks: w.checks, Memory: l.engine.memory, Discards: w.opts.DryRun,
		Open: func(whole *targets.Batch) ([]ingest.Sink, error) { return w.open(ctx, whole) },
		Passed: func(b *targets.Batch) {
			rows += int64(b.Len())
			l.Journal.Observer.Received(b.Len(), len(b.Data))
			if !w.opts.DryRun {
				l.Update(func(r *ledger.Record) { r.Rows, r.Bytes = r.Rows+int64(b.Len()), r.Bytes+int64(len(b.Data)) })
			}
		},
	}
	err = pump.Run(ctx)
	return rows, err
}

// open is an ingest.Pump's.
func (w *Write) open(ctx context.Context, whole *targets.Batch) (sinks []ingest.Sink, err error) {
	t := w.txn
	if w.opts.DryRun {
		// Another replica would take a directory with no record for a dead load's.
		intake := ingest.Intake{Dir: t.load.engine.Scratch(), Memory: t.load.engine.memory}
		tried := make([]*keyset.Statement, len(w.steps))
		// Numbers that stand in for DEFAULT are made up, and a real run may skip a repeat.
		if first, o := w.steps[0], w.opts; first.Keyed && !o.Remove && !o.Stamped && !o.SkipRepeats && !w.defaults.FillsMarks() {
			w.tried = t.Catalog.Tried().Begin(intake.Dir, first.Place.String())
			tried[0] = w.tried
		}
		for i, s := range w.steps {
			sinks = append(sinks, func(rows targets.Rows) error { return intake.Rehearse(s, rows, tried[i]) })
		}
		return sinks, nil
	}
	found, err := t.load.applier.Enlist(ctx, w.steps, whole != nil, t.history.Wanted(w.steps))
	if err == nil {
		err = t.history.Meet(ctx, w.steps, found)
	}
	for i := 0; err == nil && i < len(w.steps); i++ {
		var sink ingest.Sink
		sink, err = w.sink(ctx, w.steps[i], whole)
		sinks = append(sinks, func(rows targets.Rows) error { return sink(w.shape(i, rows)) })
	}
	return sinks, err
}

// isAlone reports whether the statement is all that its transaction will do.
func (w *Write) isAlone() bool {
	l := w.txn.load
	return w.opts.Alone && len(l.applier.Steps.All()) == len(w.steps) && l.schema.IsEmpty()
}

func (w *Write) sink(ctx context.Context, s *step.Step, whole *targets.Batch) (ingest.Sink, error) {
	a, history := w.txn.load.applier, &w.txn.history
	switch s.Mode {
	case plan.Batched:
		return func(rows targets.Rows) error { return a.Intake.SpoolRows(s, rows) }, nil
	case plan.Stream:
		// Rows between an earlier run's batches wait until the input is known to be that run's.
		return func(rows targets.Rows) error {
			return a.Stream(ctx, s, rows, func() error { return history.Mismatch(s.Place) })
		}, a.BeginStream(s)
	default:
		oneWrite := whole != nil && whole.Defaults.Empty() && s.Verifier == nil
		return a.Transactions.Sink(ctx, s, oneWrite && w.isAlone() && !s.Mirrored && history.IsFirstRun(s.Place), history.MayJoin(s))
	}
}

// shape returns the checked rows as the i'th step stores them.
func (w *Write) shape(i int, rows targets.Rows) targets.Rows {
	s := w.steps[i]
	// A statement on its own needs no digest if it can be repeated, or if the table's key stops that at once.
	mayAccumulate := func(s *step.Step) bool { return !s.Idempotent() && (!s.Keyed || s.Mode != plan.Transactional) }
	if i == 0 && !w.defaults.FillsMarks() && (!w.isAlone() || slices.ContainsFunc(w.steps, mayAccumulate)) {
		rows = step.Tap(rows, func(b *targets.Batch) error {
			w.sum = w.sum.Plus(step.SumRows(b, w.given()))
			return nil
		})
	}
	rows = w.widen[i](w.txn.history.Filter(s, rows))
	if s.Verifier != nil {
		rows = step.Tap(rows, s.Verifier.Expect)
	}
	return rows
}

// Skipped is Result.Skipped as it stands. After the commit of a transaction that had no other statement, it is final.
func (w *Write) Skipped() (rows int64) {
	for _, s := range w.steps {
		rows = max(rows, s.Skipped())
	}
	return rows
}

// dropIfRepeat takes the statement out of the transaction if its content is in the table already.
func (w *Write) dropIfRepeat(ctx context.Context, content string) (bool, error) {
	t, a := w.txn, w.txn.load.applier
	by, err := t.history.StoredBy(ctx, content, w.steps)
	if by == "" {
		return false, err
	}
	a.Steps.Discard(w.steps[0].ID - 1)
	t.load.Update(func(r *ledger.Record) { r.Note, r.Rows = "skipped a repeat of load "+by, r.Rows-w.steps[0].Rows })
	t.notify(pgerr.Notice{Message: fmt.Sprintf("skipped: load %s has already stored these rows in %s", by, w.table.Name)})
	return true, nil
}

// withStreamed adds to the statement's failure the lines that it had already committed.
func (w *Write) withStreamed(cause error) error {
	l := w.txn.load
	var remains apply.Remains
	for _, s := range w.steps {
		if s.Mode != plan.Stream || s.Batches == 0 {
			continue
		}
		lines, err := l.applier.LandedLines(l.Journal.Ctx, s)
		if err != nil {
			return explain(l.ID, cause, remains, err)
		}
		if w.txn.reported = append(w.txn.reported, s); lines != "" {
			remains.Lines = append(remains.Lines, lines)
		}
	}
	return explain(l.ID, cause, remains, nil)
}

// report tells the client what a target said of a step.
func (t *Txn) report(s *step.Step, dryRun bool) {
	if s.Skipped() > 0 {
		t.notify(pgerr.Notice{Message: fmt.Sprintf("%s skipped in %s because the key was taken", pgerr.Count(s.Skipped(), "row was", "rows were"), s.Place)})
	}
	if s.Written.Dropped > 0 {
		t.notify(pgerr.Notice{Message: fmt.Sprintf("%s left out of %s, or sent elsewhere, by a trigger", pgerr.Count(s.Written.Dropped, "row was", "rows were"), s.Place)})
	}
	if s.Written.Units > 0 {
		verb := "consumed"
		if dryRun {
			verb = "would consume about"
		}
		t.notify(pgerr.Notice{Message: fmt.Sprintf("%s %s %.0f write units", s.Place, verb, s.Written.Units)})
	}
}
