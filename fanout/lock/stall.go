package lock

import (
	"context"
	"errors"
	"sync"
	"time"

	"copyfan/fanout/ledger"
	"copyfan/fanout/plan"
	"copyfan/internal/pause"
	"copyfan/internal/pgerr"
)

// StallTime is how long a call to a target lasts before it is presumed to wait for a lock there. It is PostgreSQL's deadlock_timeout.
const StallTime = time.Second

// A Watch follows calls to a target that may wait for its locks. No target sees a deadlock that runs through another
// or through the ledger, so a call that stalls goes in the wait-for graph, as waiting for the table's other writers.
type Watch struct {
	set    *Set
	place  plan.Place
	cancel context.CancelCauseFunc

	mu   sync.Mutex
	stop func() // of the timer, and of what it has started
}

// Watch runs work with a context that ends if the load has to give way, and returns that error instead of work's.
func (s *Set) Watch(ctx context.Context, place plan.Place, work func(context.Context, *Watch) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	w := &Watch{set: s, place: place, cancel: cancel}
	w.Resume()
	defer w.Pause()
	err := work(ctx, w)
	if cause := context.Cause(ctx); err != nil && givesWay(cause) {
		return cause
	}
	return err
}

// givesWay reports whether a stalled call must end. A load that has been taken over is in no graph, so no deadlock of its would be found.
func givesWay(err error) bool {
	return pgerr.Is(err, pgerr.DeadlockDetected) || errors.Is(err, ledger.ErrFenced)
}

// Pause is for a time in which the work waits for something else, such as its client.
func (w *Watch) Pause() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stop != nil {
		w.stop()
		w.stop = nil
	}
}

// Resume starts the clock again.
func (w *Watch) Resume() {
	w.mu.Lock()
	defer w.mu.Unlock()
	ctx, cancel := context.WithCancel(w.set.manager.journal.Ctx)
	timer := time.AfterFunc(StallTime, func() { w.presume(ctx) })
	w.stop = func() {
		timer.Stop()
		cancel()
	}
}

// presume asks until the call has moved on, since others may come to hold the table meanwhile.
func (w *Watch) presume(ctx context.Context) {
	for {
		request := ledger.Request{Locks: []ledger.Lock{OnRows(w.place, Stalled).stored()}, Instant: true, Site: w.place.Target}
		_, err := (&waiter{Set: w.set, request: request}).wait(ctx)
		if givesWay(err) && ctx.Err() == nil {
			w.cancel(err)
			return
		}
		if pause.For(ctx, StallTime) != nil {
			return
		}
	}
}
