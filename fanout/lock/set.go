package lock

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"copyfan/fanout/journal"
	"copyfan/fanout/ledger"
	"copyfan/internal/pause"
	"copyfan/internal/pgerr"
)

// A waiter asks again after firstPause and then ever less often, or as soon as a load of this process that it waits for ends.
const firstPause, longestPause = 2 * time.Millisecond, 100 * time.Millisecond

// Manager is what the loads of one process share.
type Manager struct {
	journal *journal.Journal
	// patience is how long a load waits for another that makes no progress.
	patience time.Duration
	graph    graph
}

// NewManager takes how long a load waits for another that makes no progress.
func NewManager(j *journal.Journal, patience time.Duration) *Manager {
	return &Manager{journal: j, patience: patience, graph: graph{reading: make(chan struct{}, 1)}}
}

// Set is one load's locks. It is safe for concurrent use.
type Set struct {
	manager *Manager
	load    *journal.Load
	// asking is held by the load's one request that may be in the queue.
	asking chan struct{}

	mu        sync.Mutex
	held      map[string]Mode
	waits     int
	committed bool
}

// For returns an empty set.
func (m *Manager) For(load *journal.Load) *Set {
	return &Set{manager: m, load: load, asking: make(chan struct{}, 1), held: map[string]Mode{}}
}

// A Request is for locks, all at once.
type Request struct {
	Locks []Lock
	// Find are tags of loads to look for at the moment of the grant.
	Find []string
	// Always asks the ledger even if the load has the locks, so that it gets the record.
	Always bool
	// NoWait makes a request that would wait fail with 55P03.
	NoWait bool
	// Passes, when set, picks holders that need not be waited for.
	Passes func(load string) bool
}

// Acquire waits for locks.
func (s *Set) Acquire(ctx context.Context, locks ...Lock) error {
	_, err := s.Ask(ctx, Request{Locks: locks})
	return err
}

// Holder is the ID of the load.
func (s *Set) Holder() string { return s.load.ID }

// Waits counts the requests that were granted only after a wait.
func (s *Set) Waits() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waits
}

// Ask waits for a request, and returns the other loads that it finds. It costs nothing if there is nothing to ask.
func (s *Set) Ask(ctx context.Context, r Request) ([]*ledger.Record, error) {
	lacking := s.lacking(r.Locks)
	if len(lacking)+len(r.Find) == 0 && !r.Always {
		return nil, nil
	}
	w := waiter{Set: s, request: ledger.Request{Locks: lacking}, find: r.Find, passes: r.Passes, noWait: r.NoWait}
	found, err := w.wait(ctx)
	if err == nil {
		s.hold(lacking, w.queued)
	}
	return slices.DeleteFunc(found, func(r *ledger.Record) bool { return r.ID == s.load.ID }), err
}

// Await waits for those who now hold a conflicting lock, and takes nothing. It reports whether there were any.
func (s *Set) Await(ctx context.Context, l Lock) (waited bool, err error) {
	lacking := s.lacking([]Lock{l})
	if l.Mode != Undone && len(lacking) == 0 {
		return false, nil
	}
	w := waiter{Set: s, request: ledger.Request{Locks: []ledger.Lock{l.stored()}, Instant: true}}
	_, err = w.wait(ctx)
	return w.queued, err
}

// Reclaim gives a load that was taken over its locks, whatever others hold.
func (s *Set) Reclaim(locks ...Lock) error {
	lacking := s.lacking(locks)
	s.hold(lacking, false)
	return s.load.Reclaim(lacking)
}

// Holds reports whether the load has been granted a lock in just that mode.
func (s *Set) Holds(l Lock) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held[l.Resource]&l.Mode != 0
}

// Committed notes that the load can no longer fail, so that a deadlock must cost another.
func (s *Set) Committed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.committed = true
}

// lacking merges the locks by resource, and leaves out those that would keep no more out than the load's do.
func (s *Set) lacking(locks []Lock) []ledger.Lock {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := map[string]Mode{}
	for _, l := range locks {
		if l.Mode.Conflicts()&^s.held[l.Resource].Conflicts() != 0 {
			wanted[l.Resource] |= l.Mode
		}
	}
	lacking := make([]ledger.Lock, 0, len(wanted))
	for _, resource := range slices.Sorted(maps.Keys(wanted)) {
		lacking = append(lacking, Lock{resource, wanted[resource]}.stored())
	}
	return lacking
}

func (s *Set) hold(locks []ledger.Lock, waited bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if waited {
		s.waits++
	}
	for _, l := range locks {
		s.held[l.Resource] |= Mode(l.Modes)
	}
}

// A waiter is one request from its first try to its grant.
type waiter struct {
	*Set
	request ledger.Request
	find    []string
	passes  func(load string) bool
	noWait  bool
	queued  bool

	watched       string // the load whose progress it follows
	effort        int64
	looked, since time.Time
}

func (w *waiter) wait(ctx context.Context) ([]*ledger.Record, error) {
	leave, err := pause.ForTurn(ctx, w.asking)
	if err != nil {
		return nil, err
	}
	defer leave()
	w.mu.Lock()
	w.request.Committed = w.committed
	w.mu.Unlock()
	found, err := w.poll(ctx)
	if w.watched != "" {
		w.load.Update(func(r *ledger.Record) { r.WaitsFor = "" })
	}
	if err != nil && (w.queued || ctx.Err() != nil) {
		w.load.Withdraw()
	}
	return found, err
}

func (w *waiter) poll(ctx context.Context) ([]*ledger.Record, error) {
	for delay := firstPause; ; {
		reply, err := w.load.Request(ctx, &w.request, w.find...)
		if err != nil || reply.Wait == nil {
			return reply.Found, err
		}
		w.queued = true
		if w.pass(reply.Wait) {
			continue
		}
		if w.noWait {
			return nil, pgerr.New(pgerr.LockNotAvailable, "could not obtain lock")
		}
		woken, err := w.sleep(ctx, blockerIn(reply.Wait), delay)
		if err == nil && !woken {
			delay = min(2*delay, longestPause)
			err = w.check(ctx, reply.Wait)
		}
		if err != nil {
			return nil, err
		}
	}
}

// blockerIn returns the load that is likely to be the last in the way.
func blockerIn(wait *ledger.Wait) string {
	if wait.Ahead != "" {
		return wait.Ahead
	}
	return wait.Holders[0]
}

// pass reports whether it has found holders that the request need not wait for.
func (w *waiter) pass(wait *ledger.Wait) bool {
	before := len(w.request.Passing)
	for _, load := range append(wait.Holders, wait.Ahead) {
		if w.passes != nil && load != "" && w.passes(load) {
			w.request.Passing = append(w.request.Passing, load)
		}
	}
	return len(w.request.Passing) > before
}

// sleep reports whether it was cut short because the blocker has ended.
func (w *waiter) sleep(ctx context.Context, blocker string, delay time.Duration) (woken bool, err error) {
	var unlocked <-chan struct{}
	if local := w.manager.journal.Holding(blocker); local != nil && !local.Outline().Phase.Ended() {
		unlocked = local.Unlocked()
	}
	timer := time.NewTimer(pause.Jitter(delay))
	defer timer.Stop()
	select {
	case <-unlocked:
		return true, nil
	case <-timer.C:
		return false, nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}

// check ends a wait that would never end: a deadlock, or one for a load that makes no progress.
func (w *waiter) check(ctx context.Context, wait *ledger.Wait) error {
	switch verdict, other, err := w.manager.judge(ctx, wait); {
	case err != nil:
		return err
	case verdict == giveUp:
		return pgerr.New(pgerr.DeadlockDetected, "deadlock detected").WithClass(pgerr.Fatal).
			WithDetail("This transaction waits for load %s, which is kept waiting by this one.", other).WithHint("Run the transaction again.")
	case verdict == jump:
		w.request.Jump = true
	}
	if w.request.Site != "" {
		return nil // the target ends its own waits
	}
	return w.watch(ctx, append(wait.Holders, wait.Ahead)[0])
}

func (w *waiter) watch(ctx context.Context, blocker string) error {
	j, now := w.manager.journal, time.Now()
	if blocker != w.watched {
		w.watched, w.since, w.effort = blocker, now, 0
		w.load.Update(func(r *ledger.Record) { r.WaitsFor, r.Work = blocker, r.Work+1 })
	}
	if now.Sub(w.looked) < j.Beat() {
		return nil
	}
	w.looked = now
	r, err := j.Get(ctx, blocker)
	if err != nil && !errors.Is(err, ledger.ErrNotFound) {
		return err
	}
	if err == nil && r.Effort() != w.effort {
		w.effort, w.since = r.Effort(), now
		w.load.Worked() // so that those behind this one wait on too
	}
	if now.Sub(w.since) <= w.manager.patience {
		return nil
	}
	return pgerr.New(pgerr.ObjectInUse, "load %s holds the table, and has made no progress for %s", blocker, w.manager.patience).
		WithHint("See `copyfan loads %s`.", blocker)
}
