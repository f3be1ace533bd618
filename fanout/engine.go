// Package fanout takes a client's transaction to its targets, all or nothing.
//
// A Txn gathers steps, one for each statement and target. A live step streams into one
// open transaction of its target. A deferred step is spooled, and applied in batches with
// markers once the client commits. A stream step commits batches as they arrive.
// A job is the Txn's lasting side: its record, lease and spool, from which this process
// or another can finish or undo it. docs/architecture.md gives the protocol.
package fanout

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"copyfan/fanout/ledger"
	"copyfan/fanout/spool"
	"copyfan/targets"
)

// DefaultMemoryBytes is the memory for rows that all loads share.
const DefaultMemoryBytes = 96 << 20

// Config is what an engine works with. Zero sizes and times take defaults.
type Config struct {
	Targets map[string]targets.Target
	Ledger  ledger.Ledger
	Spool   *spool.Spool
	Log     *zap.Logger
	// Observer may be nil.
	Observer Observer
	// Owner names this process in leases. A process that starts under the name
	// of a dead one takes its loads at once, so two live ones must never share it.
	Owner string

	MemoryBytes   int           // for rows, shared by all loads
	Lease         time.Duration // how long a silent owner keeps a load
	RetryDeadline time.Duration // how long one batch is tried again
	Retention     time.Duration // how long a rerun can join a load that was never answered
}

// Engine runs transactions and recovers those of dead processes.
type Engine struct {
	cfg Config

	// ctx ends when the engine closes. Work that must outlast its client runs under it.
	ctx  context.Context
	stop context.CancelFunc
	work sync.WaitGroup

	busy    atomic.Int64 // loads that hold rows in memory
	sweeper sweeper
	gates   map[string]*gate // by target

	mu   sync.Mutex
	jobs map[string]*job // those that this process holds
	// resting are the records in the spool that nobody here holds. They stand in
	// for a ledger that has lost its data, until recovery has put them back.
	resting map[string]*ledger.Record
}

// New returns an engine, which renews its leases until Close.
func New(cfg Config) *Engine {
	cfg.MemoryBytes = cmp.Or(cfg.MemoryBytes, DefaultMemoryBytes)
	cfg.Lease = cmp.Or(cfg.Lease, 10*time.Second)
	cfg.RetryDeadline = cmp.Or(cfg.RetryDeadline, 5*time.Minute)
	cfg.Retention = cmp.Or(cfg.Retention, 7*24*time.Hour)
	cfg.Observer = cmp.Or[Observer](cfg.Observer, unobserved{})
	e := &Engine{cfg: cfg, jobs: map[string]*job{}, resting: map[string]*ledger.Record{}}
	e.ctx, e.stop = context.WithCancel(context.Background())
	e.sweeper.engine, e.gates = e, map[string]*gate{}
	for name, target := range cfg.Targets {
		e.gates[name] = newGate(max(gateWidth, target.Traits().MaxWriters))
	}
	cfg.Spool.Repaired = func(load, file string) {
		cfg.Log.Warn("a damaged spool file was repaired", zap.String("load", load), zap.String("file", file))
	}
	e.everyBeat(e.renewLeases)
	return e
}

// Close tidies up after the loads that have ended, and stops.
// Loads that are still at work are left for recovery.
func (e *Engine) Close() {
	e.sweeper.drain()
	e.stop()
	e.work.Wait()
}

// Traits returns those of a configured target.
func (e *Engine) Traits(target string) targets.Traits { return e.cfg.Targets[target].Traits() }

// beat is how often leases are renewed and lapsed ones looked for.
func (e *Engine) beat() time.Duration { return e.cfg.Lease / 5 }

func (e *Engine) everyBeat(do func()) {
	e.work.Go(func() {
		for sleep(e.ctx, e.beat()) == nil {
			do()
		}
	})
}

func (e *Engine) renewLeases() {
	for _, j := range e.heldJobs() {
		_ = j.publish() // a load that needs the ledger finds out by itself
	}
}

func (e *Engine) heldJobs() []*job {
	e.mu.Lock()
	defer e.mu.Unlock()
	jobs := make([]*job, 0, len(e.jobs))
	for _, j := range e.jobs {
		if j != nil {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func (e *Engine) heldJob(id string) *job {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.jobs[id]
}

// share returns one of so many parts of the memory that a busy load may use, within
// bounds. Loads shrink their buffers as others arrive, and none waits for memory:
// one that did could be waiting for an idle client, or hold locks that the others need.
func (e *Engine) share(parts, least, most int) int {
	return max(least, min(most, e.cfg.MemoryBytes/int(max(e.busy.Load(), 1))/parts))
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
