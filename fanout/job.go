package fanout

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"copyfan/fanout/ledger"
	"copyfan/fanout/spool"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// recordFile is the copy of a load's record in its spool directory.
const recordFile = "record"

// ledgerTimeout bounds each call to the ledger.
const ledgerTimeout = 5 * time.Second

// A job is a load that this process holds.
type job struct {
	engine *Engine
	id     string
	dir    *spool.Dir
	// waiting reports whether the client is still there. An adopted job has none.
	waiting func() bool
	// answer is the reply to its commit, where a rerun would depend on that.
	answer atomic.Pointer[Answer]
	// unlisted jobs are dry runs, which need a scratch directory and no record.
	unlisted bool
	// expired is set on an adopted job that had waited too long for its rerun.
	expired bool
	// watched is set when an operator will see the outcome, which so counts as answered.
	watched bool

	// plan belongs to the goroutine that drives the job, or is guarded by planning
	// while several steps receive rows at once.
	plan     plan
	planning sync.Mutex

	saving   sync.Mutex // orders the writes of the record
	released bool
	leaseEnd atomic.Int64
	fenced   atomic.Bool

	mu     sync.Mutex
	record ledger.Record
	tried  map[string]bool // batches that were begun and are not known to have landed
}

func (e *Engine) newJob(user string, waiting func() bool, unlisted bool) *job {
	now := time.Now().UTC()
	id := fmt.Sprintf("%s%06d-%s", now.Format("20060102-150405-"), now.Nanosecond()/1000, strings.ToLower(rand.Text()[:8]))
	j := &job{
		engine: e, id: id, waiting: waiting, unlisted: unlisted, plan: plan{Follows: []string{}},
		dir: e.cfg.Spool.New(spool.Entry{ID: id, Fence: 1, Owner: e.cfg.Owner}),
		record: ledger.Record{
			ID: id, User: user, State: ledger.Receiving, Started: now, Owner: e.cfg.Owner, Fence: 1,
			Targets: map[string]ledger.Progress{}, Tags: []string{openTag},
		},
	}
	if unlisted {
		j.dir = e.cfg.Spool.Private() // another replica would take a directory with no record for a dead load's
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.jobs[id] = j
	return j
}

func (j *job) target(s *step) targets.Target { return j.engine.cfg.Targets[s.Place.Target] }

// adopted reports whether an earlier owner may have done work that this one knows nothing of.
func (j *job) adopted() bool { return j.waiting == nil }

// update changes the record in memory. The next heartbeat publishes it.
func (j *job) update(change func(*ledger.Record)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.record)
}

func (j *job) progress(target string, change func(*ledger.Progress)) {
	j.update(func(r *ledger.Record) {
		p := r.Targets[target]
		before := p.Rows
		if change(&p); p.Rows > before {
			j.engine.cfg.Observer.Wrote(target, p.Rows-before)
		}
		r.Targets[target] = p
	})
}

// worked shows those who wait for the job that it is getting on.
func (j *job) worked() { j.update(func(r *ledger.Record) { r.Work++ }) }

func (j *job) snapshot() *ledger.Record {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.record
	r.Targets, r.Tables = maps.Clone(r.Targets), slices.Clone(r.Tables)
	return &r
}

func (j *job) state() ledger.State { return j.snapshot().State }

// durability is how firmly a change of plan or state must be stored before the job goes on.
type durability uint8

const (
	// inLedger must reach the ledger.
	inLedger durability = iota
	// inSpool must reach the spool, where it survives the process and the ledger.
	inSpool
	// onDisk must reach the spool, and survive the machine too.
	onDisk
	// anywhere must reach the spool, if the load has used it, or the ledger.
	// It is synced if the load could otherwise be taken up again from an older state.
	anywhere
	// later goes to the ledger with the job's release.
	later
)

// save stores the plan and a state. Until the spool has them, a heartbeat cannot publish them.
func (j *job) save(state ledger.State, how durability) error {
	j.saving.Lock()
	defer j.saving.Unlock()
	encoded, err := json.Marshal(&j.plan)
	if err != nil {
		return err
	}
	j.update(func(r *ledger.Record) { r.Revision++ })
	r := j.snapshot()
	r.State, r.Plan, r.Tags, r.Updated = state, encoded, j.plan.tags(state), time.Now().UTC()

	spoolErr := errors.ErrUnsupported
	if how == inSpool || how == onDisk || how == anywhere && j.dir.Made() {
		spoolErr = j.journal(r, how == onDisk || how == anywhere && j.plan.usesBatches())
		lost, err := j.dir.Lost()
		if lost {
			return j.takenOver()
		}
		if err != nil {
			return err
		}
		if spoolErr != nil && how != anywhere {
			return spoolErr
		}
	}
	j.update(func(held *ledger.Record) { held.State, held.Plan, held.Tags = r.State, r.Plan, r.Tags })
	if how == later {
		return nil
	}
	err = j.put(j.engine.cfg.Lease)
	switch {
	case err == nil, j.fenced.Load(), how == inLedger:
		return err
	case spoolErr == nil || j.journal(r, true) == nil:
		return nil
	}
	return err
}

// announce stores a plan under which batches are about to land. The ledger must have it
// too, or a replica that cannot see this spool would think that there is nothing to undo.
func (j *job) announce(state ledger.State) error {
	if err := j.save(state, inLedger); err != nil {
		return err
	}
	return j.save(state, onDisk)
}

func (j *job) journal(r *ledger.Record, durable bool) error {
	data, err := r.Encode()
	if err != nil {
		return err
	}
	return j.dir.Put(recordFile, data, durable)
}

// publish renews the lease, and shows the load's progress.
func (j *job) publish() error {
	j.saving.Lock()
	defer j.saving.Unlock()
	return j.put(j.engine.cfg.Lease)
}

func (j *job) put(lease time.Duration) error {
	if j.unlisted || j.released {
		return nil
	}
	j.update(func(r *ledger.Record) { r.Updated = time.Now().UTC() })
	r := j.snapshot()
	ctx, cancel := context.WithTimeout(context.Background(), ledgerTimeout)
	defer cancel()
	switch err := j.engine.cfg.Ledger.Put(ctx, r, lease); {
	case errors.Is(err, ledger.ErrFenced):
		return j.takenOver()
	case err != nil:
		return ledgerDown(err)
	}
	j.leaseEnd.Store(r.Updated.Add(lease).UnixNano())
	return nil
}

func ledgerDown(err error) error {
	return pgerr.New(pgerr.CannotConnectNow, "the ledger cannot be reached: %v", err).WithCause(err).
		WithHint("Loads need the ledger, which is Redis when the config names one. Run this one again when it is back.")
}

func (j *job) takenOver() error {
	j.fenced.Store(true)
	return pgerr.New(pgerr.TransactionResolutionUnknown, "another replica has taken over load %s", j.id).
		WithCause(ledger.ErrFenced).WithHint(rerunHint)
}

const rerunHint = "Running the same job again is safe: it joins that load, and stores no row twice."

// held checks that the job is still this process's. It is called between a transaction's
// marker and its commit: a successor either fails this check for us, or meets the marker.
func (j *job) held() error {
	switch lost, err := j.dir.Lost(); {
	case lost || j.fenced.Load():
		return j.takenOver()
	case err != nil:
		return err
	}
	// Whoever takes over a committed load must take its spool, so such a load needs no ledger.
	if time.Now().UnixNano() < j.leaseEnd.Load() || j.dir.Made() && j.state() != ledger.Receiving {
		return nil
	}
	return j.publish()
}

// release gives the job up as it stands. Recovery picks it up if it has work left.
func (j *job) release() {
	j.saving.Lock()
	err := j.put(0)
	j.released = true
	j.saving.Unlock()

	r := j.snapshot()
	if j.unlisted || err == nil && len(r.Tags) == 0 {
		_ = j.dir.Remove() // recovery tries again
		r = nil
	}
	j.dir.Close()
	e := j.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.jobs, j.id)
	delete(e.resting, j.id)
	if r != nil && j.dir.Made() && !j.fenced.Load() {
		e.resting[j.id] = r
	}
}

// lasting returns a context that outlasts the client's, and ends with the engine.
func (j *job) lasting() context.Context { return j.engine.ctx }
