package fanout

import (
	"context"
	"fmt"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Source gives a load its rows.
type Source interface {
	// Fill appends rows until the batch is full, or returns io.EOF after the last.
	// With any error, the batch keeps the whole rows before it.
	Fill(b *targets.Batch) error
	// Reject is told of a value that a target cannot hold. It returns nil to have
	// the row skipped, or else the error that ends the load.
	Reject(err *pgerr.Error) error
	// Rounded counts the values that were rounded to their column's scale.
	Rounded() int64
}

// LoadOptions describe one statement's rows.
type LoadOptions struct {
	Columns    []targets.Column // from Table.Pick
	OnConflict targets.Conflict
	// These are as in targets.Spec, in the client's names and types.
	UpdateColumns []string
	Set           []targets.Assignment
	KeyOnly       bool

	Stream      bool
	DryRun      bool // check everything that can be checked without writing
	Alone       bool // Commit follows at once
	Verify      targets.Verify
	SkipRepeats bool // skip rows that, taken together, were loaded into the table before
	Origin      Origin
	// Locate, when set, turns the line in an error at the commit into a file and its own line.
	Locate func(*pgerr.Error)
}

// Origin is where a load's rows came from, for the ledger.
type Origin struct {
	Name    string // a URL or a file name
	Version string // of an object in S3
}

// Result is the outcome of a load.
type Result struct {
	Rows    int64 // accepted, whether or not they were then skipped
	Repeat  bool  // skip_repeats left them all out
	Skipped int64 // by on_conflict: skip, as far as is known before the commit
}

// Load is one statement's rows on their way to a table's targets.
type Load struct {
	txn    *Txn
	job    *job
	table  *Table
	opts   LoadOptions
	steps  []*step
	checks []*check
	// numbered are the last of opts.Columns, which the source leaves out.
	numbered []numbering
	// content is set under skip_repeats. Every step is then spooled, and
	// those in goesLive go on to their target once the rows are known to be new.
	content  *content
	goesLive []*step
}

// Run reads the source to its end, on the caller's goroutine, and hands its rows to every target.
func (l *Load) Run(ctx context.Context, source Source) (Result, error) {
	e := l.txn.engine
	e.busy.Add(1)
	defer e.busy.Add(-1)
	if l.opts.DryRun {
		l.job = e.newJob(l.txn.user, l.txn.Waiting, true)
		defer l.job.release()
	}
	if l.numbered != nil {
		source = &numberedRows{Source: source, numberings: l.numbered, dryRun: l.opts.DryRun}
	}
	p := pump{load: l, source: source}
	if err := p.run(ctx); err != nil {
		return Result{}, l.txn.note(l.job.withStreamed(err, l.steps))
	}
	for _, s := range l.steps {
		if s.Rows += p.rows; s.rows != nil && s.Mode != stream {
			s.Batches = s.rows.Len()
		}
	}
	if repeat, err := l.dropIfRepeat(ctx); repeat || err != nil {
		return Result{Repeat: repeat}, l.txn.note(err)
	}
	result := Result{Rows: p.rows, Skipped: l.Skipped()}
	rounded := source.Rounded()
	for i, s := range l.steps {
		rounded += l.checks[i].rounded()
		result.Rows = min(result.Rows, p.rows-s.written.Dropped)
		if s.Mode != deferred || l.opts.DryRun {
			l.txn.report(s, l.opts.DryRun)
		}
	}
	if rounded > 0 {
		l.txn.notify(pgerr.Notice{Message: fmt.Sprintf("%s rounded to the scale of the column", counted(rounded, "value was", "values were"))})
	}
	return result, nil
}

// isAlone reports whether the load is one step, which is all that its transaction will do.
func (l *Load) isAlone() bool {
	return l.opts.Alone && len(l.job.plan.Steps) == 1 && len(l.txn.schema.Changes) == 0 && l.txn.reruns[l.steps[0].Place].isFirstRun()
}

// Skipped is Result.Skipped as it stands. After the commit of a transaction that had no other load, it is final.
func (l *Load) Skipped() (rows int64) {
	for _, s := range l.steps {
		rows = max(rows, s.written.Skipped)
	}
	return rows
}

// sink returns what takes a step's rows, and is run on a goroutine of its own unless the load is small.
func (l *Load) sink(ctx context.Context, s *step, alone bool) (func(targets.Rows) error, error) {
	j := l.job
	if l.opts.DryRun {
		return func(rows targets.Rows) error { return j.rehearse(s, rows) }, nil
	}
	rerun := l.txn.reruns[s.Place]
	if s.Mode == deferred && s.series != nil {
		return func(rows targets.Rows) error { return j.spoolMore(s, l.txn.loads, s.digesting(rows), rerun) }, nil
	}
	if s.Mode == deferred {
		return func(rows targets.Rows) error { return j.spoolAll(s, rows, rerun) }, nil
	}
	if s.Mode == stream {
		return func(rows targets.Rows) error {
			return s.verifier.around(ctx, j.reader(ctx, s), func() error { return j.stream(ctx, s, rerun.filter(s, s.digesting(rows)), rerun) })
		}, nil
	}
	tx, err := l.txn.open(ctx, l.txn.liveOn(s.Place.Target), alone)
	replayable := s.Place.Target != l.txn.pivot() || l.txn.mayRedo(l.txn.liveOn(s.Place.Target))
	// The table's own key stops the rerun of a lone load, which takes no turn and so needs no digest.
	digested := !s.Keyed || !l.isAlone()
	return func(rows targets.Rows) error {
		if replayable {
			if s.rows == nil {
				s.rows = j.dir.NewRows(s.file("rows"))
			}
			defer s.rows.Finish()
		}
		if digested {
			rows = s.digesting(rows)
		}
		return j.writeAll(ctx, tx, s, tap{rerun.filter(s, rows), func(b *targets.Batch) error {
			j.progress(s.Place.Target, func(p *ledger.Progress) { p.Rows += int64(b.Len()) })
			if !replayable {
				return nil
			}
			return s.rows.Append(b)
		}})
	}, err
}

// report tells the client what a target said of a step.
func (t *Txn) report(s *step, dryRun bool) {
	if s.written.Skipped > 0 {
		t.notify(pgerr.Notice{Message: fmt.Sprintf("%s skipped in %s because the key was taken", counted(s.written.Skipped, "row was", "rows were"), s.Place)})
	}
	if s.written.Dropped > 0 {
		t.notify(pgerr.Notice{Message: fmt.Sprintf("%s left out of %s, or sent elsewhere, by a trigger", counted(s.written.Dropped, "row was", "rows were"), s.Place)})
	}
	if s.written.Units > 0 {
		verb := "consumed"
		if dryRun {
			verb = "would consume about"
		}
		t.notify(pgerr.Notice{Message: fmt.Sprintf("%s %s %.0f write units", s.Place, verb, s.written.Units)})
	}
}

func counted(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// A tap shows each batch of a stream to a function.
type tap struct {
	rows targets.Rows
	see  func(*targets.Batch) error
}

func (t tap) Next() (*targets.Batch, error) {
	b, err := t.rows.Next()
	if err == nil {
		err = t.see(b)
	}
	return b, err
}
