package fanout

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"copyfan/fanout/ledger"
)

const (
	// sweepDelay gathers loads that end together, whose markers then go in one statement.
	sweepDelay   = 50 * time.Millisecond
	sweepTimeout = 10 * time.Minute
	drainTimeout = 5 * time.Second
)

// The sweeper removes the markers and spool of ended loads, off their clients' time.
type sweeper struct {
	engine *Engine
	mu     sync.Mutex
	queue  []*job
	busy   int
}

func (s *sweeper) add(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busy++
	if s.queue = append(s.queue, j); len(s.queue) > 1 {
		return
	}
	s.engine.work.Go(func() {
		_ = sleep(s.engine.ctx, sweepDelay)
		s.mu.Lock()
		jobs := s.queue
		s.queue = nil
		s.mu.Unlock()
		ready := slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return !j.answerHasArrived() })
		// A load that closes another must adopt it, so that one has to be released first.
		for rest := ready; len(rest) > 0; {
			n := 1
			for n < len(rest) && len(rest[n].plan.Closes) == 0 {
				n++
			}
			s.engine.sweep(rest[:n])
			rest = rest[n:]
		}
		s.mu.Lock()
		s.busy -= len(jobs)
		s.mu.Unlock()
	})
}

func (s *sweeper) drain() {
	for deadline := time.Now().Add(drainTimeout); time.Now().Before(deadline); time.Sleep(sweepDelay / 5) {
		s.mu.Lock()
		busy := s.busy
		s.mu.Unlock()
		if busy == 0 {
			return
		}
	}
}

// sweep tidies up and releases jobs. Recovery comes back to any that it fails on.
func (e *Engine) sweep(jobs []*job) {
	ctx, cancel := context.WithTimeout(e.ctx, sweepTimeout)
	defer cancel()
	failures := map[string]error{}
	loads := map[string][]string{}
	for _, j := range jobs {
		if failures[j.id] = j.beforeUnmark(ctx); failures[j.id] == nil {
			for target := range j.snapshot().Targets {
				if !j.keepsMarkers(target) {
					loads[target] = append(loads[target], j.id)
				}
			}
		}
	}
	for target, ids := range loads {
		if err := e.cfg.Targets[target].Unmark(ctx, ids); err != nil {
			for _, id := range ids {
				failures[id] = blame(target, err)
			}
		}
	}
	for _, j := range jobs {
		err := failures[j.id]
		if err == nil {
			err = j.afterUnmark()
		}
		if err != nil {
			e.cfg.Log.Warn("tidying up after a load will be tried again", zap.String("load", j.id), redacted(err))
		}
		j.release()
	}
}

// keepsMarkers reports whether a rerun or a resume may need the job's markers in a target.
func (j *job) keepsMarkers(target string) bool {
	return len(j.plan.Left) > 0 && slices.ContainsFunc(j.plan.on(target), func(s *step) bool { return s.Stays || s.leftBatches() })
}

func (j *job) beforeUnmark(ctx context.Context) error {
	// An unanswered stream's own rerun lines up with the earlier loads too.
	if !j.snapshot().Unanswered || len(j.plan.in(stream)) == 0 {
		for len(j.plan.Closes) > 0 {
			if err := j.engine.closeEarlier(ctx, j.plan.Closes[0], j.id); err != nil {
				return err
			}
			j.plan.Closes = j.plan.Closes[1:]
		}
	}
	if err := j.rememberContents(ctx); err != nil {
		return err
	}
	j.plan.Locks = nil
	// Without its markers, a load that was thought unfinished would be applied again.
	// The record of one that never used batches is not synced, and has its outcome already.
	if j.adopted() || j.dir.Made() && j.plan.usesBatches() {
		return j.save(j.state(), anywhere)
	}
	return nil
}

func (j *job) afterUnmark() error {
	if len(j.plan.Left) == 0 {
		j.plan.Steps = nil
		if err := j.dir.Empty(recordFile); err != nil {
			return err
		}
	} else if j.state() == ledger.Done {
		for _, s := range j.plan.Steps {
			j.dir.RemoveRows(s.file("rows"))
		}
	}
	j.plan.Swept = true
	if len(j.plan.Left) > 0 {
		return j.save(j.state(), anywhere)
	}
	return j.save(j.state(), later)
}

// closeEarlier tells a load that what it left in one place has been dealt with.
func (e *Engine) closeEarlier(ctx context.Context, c closure, by string) error {
	j, err := e.adoptSoon(ctx, c.Load)
	if errors.Is(err, ledger.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	state, note := j.state(), "replaced by load "+by
	if state.Active() {
		j.release() // an operator has resumed it
		return nil
	}
	j.plan.Left = slices.DeleteFunc(j.plan.Left, func(p Place) bool { return p == c.Place })
	if c.Completes {
		note = "completed by load " + by
	}
	if c.Completes && len(j.plan.Left) == 0 {
		state = ledger.Done
	}
	j.update(func(r *ledger.Record) { r.Note, r.Unanswered = note, r.Unanswered && len(j.plan.Left) > 0 })
	j.plan.Swept = false
	if err := j.save(state, anywhere); err != nil {
		j.release()
		return err
	}
	e.sweeper.add(j)
	return nil
}
