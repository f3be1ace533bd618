package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"copyfan/fanout/ingest"
	"copyfan/fanout/ledger"
	"copyfan/fanout/link"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A crew works on one step's batches, as many at a time as its target takes well.
type crew struct {
	*Applier
	step   *step.Step
	window *link.Window
}

func (a *Applier) crewFor(s *step.Step) crew { return crew{Applier: a, step: s} }

// mostWriters goes by the step's route and its target.
func (c *crew) mostWriters() int {
	switch s := c.step; {
	case s.Stored != nil && s.Ordered():
		return 1
	case s.Link.Limited():
		return cmp.Or(s.Writers, s.Link.MaxWriters)
	default:
		return max(min(s.Writers, s.Link.MaxWriters), 1)
	}
}

// batchBytes is about the size of the rows of one of the step's batches. A delete spools only their keys.
func (c *crew) batchBytes() int {
	if spooled := c.spooledBytes(); spooled > 0 && !c.step.Delete {
		return spooled
	}
	return ingest.BatchBytes / 2
}

// spooledBytes is the mean size of the step's spooled batches.
func (c *crew) spooledBytes() int {
	if rows := c.step.Spooled; rows != nil && rows.Len() > 0 {
		return int(rows.Size()) / rows.Len()
	}
	return 0
}

// lanes is how many parts of a step are written side by side. Input is often sorted
// by key, and neighbouring batches would meet in one partition or index page.
const lanes = 8

// scatter returns the numbers in [from, to) in the order in which their batches should start.
func scatter(from, to int, ordered bool) []int {
	order := make([]int, 0, max(to-from, 0))
	length := (to - from + lanes - 1) / lanes
	if ordered {
		length = to - from
	}
	for offset := range length {
		for i := from + offset; i < to; i += length {
			order = append(order, i)
		}
	}
	return order
}

// A worker has one batch at a time.
type worker struct {
	step.Reader
	crew *crew
	// ctx is for the work, and waits for the pauses between its tries. Only those are
	// cut short when another batch fails, so that no batch's outcome becomes unknown.
	ctx, waits context.Context
	// halvesWhenSlow is set for a delete, whose time can grow with each row: a target may have to scan another table for it.
	halvesWhenSlow bool
}

// try runs work until it succeeds or fails for good, and tells the window how that went.
func (w *worker) try(work func(context.Context) error) error {
	l := w.crew.step.Link
	return l.Retry(w.waits, func(waits context.Context) error {
		return w.crew.window.Do(waits, func() error {
			err := l.WithTimeout(w.ctx, work)
			if w.halvesWhenSlow && errors.Is(err, link.ErrTimedOut) {
				return errHalve
			}
			return err
		})
	})
}

// first is the number of the first batch in the step's spool, which holds only the latest wave of a stream.
func (c *crew) first() int { return c.step.Settled }

// whole reads a batch, with the rows that are to be left out.
func (w *worker) whole(batch int) (*targets.Batch, error) {
	return w.Read(w.crew.step.Spooled, nil, batch-w.crew.first())
}

// kept returns the rows of a piece of a whole batch that are to be written.
func (c *crew) kept(whole *targets.Batch, at piece) *targets.Batch {
	s, rows := c.step, whole.Slice(at.from, at.to)
	if len(s.Dropped) == 0 {
		return rows
	}
	kept := &targets.Batch{Width: rows.Width}
	kept.AddRowsExcept(rows, s.Dropped, s.Spooled.FirstRow(at.batch-c.first())+at.from)
	return kept
}

// each calls do for the step's unsettled batches, last first if backward.
// After a failure it starts no more, and waits for those in flight.
func (c *crew) each(ctx context.Context, backward bool, do func(w *worker, batch int) error) error {
	return c.eachUpTo(ctx, c.step.Batches, backward, do)
}

func (c *crew) eachUpTo(ctx context.Context, end int, backward bool, do func(w *worker, batch int) error) error {
	held := c.Intake.Memory.Share(3*c.batchBytes(), 1, c.mostWriters())
	return c.run(ctx, c.order(end, backward), held, do)
}

// order lists the unsettled batches before end.
func (c *crew) order(end int, backward bool) []int {
	order := scatter(c.first(), end, c.mostWriters() == 1)
	if backward {
		slices.Reverse(order)
	}
	return order
}

// run is each for some batches, of which memory holds so many at once.
func (c *crew) run(ctx context.Context, order []int, held int, do func(w *worker, batch int) error) error {
	if c.window == nil {
		c.window = c.step.Link.NewWindow(c.mostWriters(), c.step.Writers > 0)
	}
	waits, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()

	// Workers are kept, since a new goroutine would have to grow its stack again.
	starts, outcomes := make(chan int), make(chan error)
	defer close(starts)
	work := func() {
		w := &worker{crew: c, ctx: ctx, waits: waits}
		for batch := range starts {
			outcomes <- pgerr.RecoverPanic(func() error { return do(w, batch) })
		}
	}
	var failure error
	for inFlight, workers := 0, 0; ; {
		var limit int
		var again <-chan time.Time
		if failure == nil && len(order) > 0 && inFlight < held {
			limit, again = c.window.Limit()
		}
		for ; len(order) > 0 && inFlight < min(limit, held); inFlight++ {
			if workers == inFlight {
				workers++
				go work()
			}
			starts <- order[0]
			order = order[1:]
		}
		c.Load.Progress(c.step.Place.Target, func(p *ledger.Progress) { p.InFlight = inFlight })
		if inFlight == 0 {
			return c.step.Link.Wrap(failure)
		}
		select {
		case <-again:
		case outcome := <-outcomes:
			inFlight--
			failure = pgerr.Earlier(failure, cmp.Or(outcome, context.Cause(ctx)))
		}
		if failure != nil {
			stopWaiting()
		}
	}
}

// alone calls do with one worker, for work that is not cut into batches beforehand.
func (c *crew) alone(ctx context.Context, do func(*worker) error) error {
	return c.run(ctx, []int{c.first()}, 1, func(w *worker, _ int) error { return do(w) })
}

// wrote counts rows that have landed.
func (c *crew) wrote(rows int, written targets.Written) {
	c.Load.Progress(c.step.Place.Target, func(p *ledger.Progress) { p.Rows += int64(rows) })
	c.count(func() { c.step.Written.Add(written) })
}

func (c *crew) batchDone() {
	c.Load.Progress(c.step.Place.Target, func(p *ledger.Progress) { p.Done++ })
}

func (c *crew) spare(rows int64) { c.count(func() { c.spared += rows }) }
