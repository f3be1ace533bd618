package fanout

import (
	"cmp"
	"context"
	"time"

	"copyfan/fanout/ledger"
)

// lanes is how many parts of a load are written side by side. Input is often sorted
// by key, and neighbouring batches would meet in one partition or index page.
const lanes = 8

// scatter returns the numbers below n in the order in which their batches should start.
func scatter(n int, ordered bool) []int {
	order := make([]int, 0, n)
	length := (n + lanes - 1) / lanes
	if ordered {
		length = n
	}
	for offset := range length {
		for i := offset; i < n; i += length {
			order = append(order, i)
		}
	}
	return order
}

// windowFor sizes the concurrency of a step by its route, its target and its share of memory.
func (j *job) windowFor(s *step) *window {
	traits := j.target(s).Traits()
	most, start := cmp.Or(s.Writers, traits.MaxWriters), cmp.Or(s.Writers, traits.FirstWriters, startingWriters)
	if !limited(traits) {
		most = min(s.Writers, traits.MaxWriters)
	}
	if s.table != nil && s.ordered() {
		most = 1
	}
	batch := batchBytes / 2
	if s.bytes > 0 && s.rows.Len() > 0 {
		batch = int(s.bytes) / s.rows.Len()
	}
	return newWindow(start, j.engine.share(3*batch, 1, max(most, 1)))
}

// inParallel calls do for each numbered batch, trying again where that may help.
// After a failure it starts no more, and waits for those in flight.
func (j *job) inParallel(ctx context.Context, s *step, w *window, order []int, do func(context.Context, *batchReader, int) error) error {
	// Only the waits between tries are cut short, so that no batch's outcome becomes unknown.
	waits, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	attempt := func(reader *batchReader, i int) error {
		var started time.Time
		return j.engine.retry(waits, func() { w.setback(started) }, func(context.Context) error {
			retried := !started.IsZero()
			started = time.Now()
			err := withAttemptTimeout(ctx, func(ctx context.Context) error { return do(ctx, reader, i) })
			if err == nil && !retried {
				w.succeeded(time.Since(started))
			}
			return err
		})
	}

	// Workers are kept, since a new goroutine would have to grow its stack again.
	starts, outcomes := make(chan int), make(chan error)
	defer close(starts)
	work := func() {
		var reader batchReader
		for i := range starts {
			outcomes <- guard(func() error { return attempt(&reader, i) })
		}
	}
	var failure error
	for inFlight, workers := 0, 0; ; inFlight-- {
		for ; failure == nil && len(order) > 0 && inFlight < w.limit(); inFlight++ {
			if workers == inFlight {
				workers++
				go work()
			}
			starts <- order[0]
			order = order[1:]
		}
		j.progress(s.Place.Target, func(p *ledger.Progress) { p.InFlight = inFlight })
		if inFlight == 0 {
			return blame(s.Place.Target, failure)
		}
		if failure = earlier(failure, cmp.Or(<-outcomes, context.Cause(ctx))); failure != nil {
			stopWaiting()
		}
	}
}
