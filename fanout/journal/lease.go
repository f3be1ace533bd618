package journal

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"copyfan/fanout/ledger"
	"copyfan/fanout/plan"
)

// A lease is what a load has in the ledger.
type lease struct {
	listed bool   // this process counts the load among those it holds
	epoch  string // in which the ledger has its record and locks; empty until it first does
	end    time.Time
	locks  map[string]ledger.Lock
	keep   string // the resource whose lock outlasts the load's end

	fenced   bool // another process has the load
	broken   bool // others may have had its locks for a while
	released bool
}

// A guardedLease shares the mutex of its load's record, so that the two can change together.
type guardedLease struct {
	mu *sync.Mutex
	lease
}

func (g *guardedLease) with(use func(*lease)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	use(&g.lease)
}

func (g *guardedLease) now() (held lease) {
	g.with(func(now *lease) { held = *now })
	return held
}

func (g *guardedLease) noteLocks(granted []ledger.Lock) {
	g.with(func(held *lease) {
		if held.locks == nil {
			held.locks = map[string]ledger.Lock{}
		}
		for _, lock := range granted {
			lock.Modes |= held.locks[lock.Resource].Modes
			held.locks[lock.Resource] = lock
		}
	})
}

func (g *guardedLease) extend(epoch string, end time.Time) {
	g.with(func(held *lease) {
		if held.epoch == "" {
			held.epoch = epoch
		}
		if end.After(held.end) {
			held.end = end
		}
	})
}

// RerunHint goes with an error that leaves a load's outcome open.
const RerunHint = "Running the same job again is safe: it joins that load, and stores no row twice."

// Started reports whether the ledger may have heard of the load.
func (l *Load) Started() bool { return l.lease.now().listed }

// MustStop reports whether the load can no longer be worked on here.
func (l *Load) MustStop() bool { return l.lease.now().fenced || l.Journal.Ctx.Err() != nil }

// Request publishes the record, and asks for locks and then for the loads that have some tags.
func (l *Load) Request(ctx context.Context, r *ledger.Request, find ...string) (ledger.Reply, error) {
	reply, err := l.put(ctx, ledger.Update{Request: r, Find: find})
	if err != nil {
		return reply, err
	}
	if reply.Wait == nil && !r.Instant {
		l.lease.noteLocks(r.Locks)
	}
	return reply, l.checkLocks()
}

// Withdraw gives up the load's place in the queue.
func (l *Load) Withdraw() {
	l.Amend(func(*plan.Outline) {})                                   // so that a request which is still on its way is stale
	_, _ = l.put(context.Background(), ledger.Update{Withdraw: true}) // or its next request does, or its end
}

// Reclaim gives a load that was taken over the locks that it needs, whatever others hold.
func (l *Load) Reclaim(locks []ledger.Lock) error {
	l.lease.noteLocks(locks)
	return l.restore()
}

// Publish stores the record in the ledger, and renews the lease.
func (l *Load) Publish() error {
	_, err := l.put(context.Background(), ledger.Update{})
	return err
}

// Confirm publishes the record, and fails unless the load has held its locks without a break.
func (l *Load) Confirm() error {
	if err := l.Publish(); err != nil {
		return err
	}
	return l.checkLocks()
}

// put makes an update of the load's, and first puts the load back if the ledger has lost it.
func (l *Load) put(ctx context.Context, u ledger.Update) (ledger.Reply, error) {
	for {
		held := l.list()
		switch {
		case held.fenced:
			return ledger.Reply{}, l.TakenOver()
		case held.released:
			return ledger.Reply{}, nil
		case held.epoch == "" && l.Adopted(): // the ledger was down when it was taken over
			if err := l.restore(); err != nil {
				return ledger.Reply{}, err
			}
			continue
		}
		u.Epoch, u.Known = held.epoch, held.epoch != ""
		reply, err := l.sendInEpoch(ctx, u)
		lost := errors.Is(err, ledger.ErrLost)
		if !lost && !errors.Is(err, ledger.ErrStale) {
			return reply, err
		}
		if lost && u.Known {
			if err := l.restore(); err != nil {
				return reply, err
			}
		}
	}
}

// sendInEpoch lets a request for new locks go only in the epoch that is open.
func (l *Load) sendInEpoch(ctx context.Context, u ledger.Update) (reply ledger.Reply, err error) {
	if u.Request != nil {
		own := u.Epoch
		if u.Epoch, err = l.Journal.openEpoch(ctx); err != nil {
			return reply, err
		}
		if u.Known && own != u.Epoch { // one of the two is over
			l.Journal.closeEpoch(u.Epoch)
			return reply, ledger.ErrLost
		}
	}
	began := time.Now()
	reply, err = l.send(ctx, u)
	if errors.Is(err, ledger.ErrLost) {
		l.Journal.closeEpoch(u.Epoch)
	}
	if err == nil && u.Epoch != "" {
		l.lease.extend(u.Epoch, began.Add(l.Journal.Lease))
	}
	return reply, err
}

// list makes the heartbeat keep the load's lease, and returns that.
func (l *Load) list() (held lease) {
	l.lease.with(func(now *lease) { held, now.listed = *now, true })
	if !held.listed {
		l.Journal.mu.Lock()
		defer l.Journal.mu.Unlock()
		l.Journal.held[l.ID] = l
	}
	return held
}

func (l *Load) send(ctx context.Context, u ledger.Update) (ledger.Reply, error) {
	l.lease.with(func(held *lease) {
		u.Record, u.Lease, u.Keep = l.snapshot(), ledger.In(l.Journal.Lease), held.keep
		if held.released {
			// A load that never came to a target is not worth listing.
			u.Lease, u.Drop = 0, len(u.Record.Targets)+len(u.Record.Tags) == 0
		}
	})
	u.Unlock = u.Record.Outline.Phase.Ended() && !u.Record.Outline.Owes()
	reply, err := l.Journal.put(ctx, u)
	if errors.Is(err, ledger.ErrFenced) {
		return reply, l.TakenOver()
	}
	return reply, err
}

// restore stores the record with its locks, in whatever epoch the ledger is.
func (l *Load) restore() error {
	epoch, err := Ask(context.Background(), l.Journal.Ledger.Epoch)
	if err == nil {
		err = l.checkUntaken()
	}
	if err != nil {
		return err
	}
	request, began := &ledger.Request{Reclaim: true, Locks: []ledger.Lock{}}, time.Now()
	if o := l.Outline(); !o.Phase.Ended() || o.Owes() {
		l.lease.with(func(held *lease) { request.Locks = slices.AppendSeq(request.Locks, maps.Values(held.locks)) })
	}
	reply, err := l.send(context.Background(), ledger.Update{Epoch: epoch, Request: request, Withdraw: true})
	if errors.Is(err, ledger.ErrLost) || errors.Is(err, ledger.ErrStale) {
		return l.restore()
	}
	if err == nil {
		err = l.checkUntaken()
	}
	if err != nil {
		return err
	}
	l.lease.with(func(held *lease) {
		held.broken = held.broken || reply.Contested && held.epoch != "" && held.epoch != epoch
		held.epoch = epoch
	})
	l.lease.extend(epoch, began.Add(l.Journal.Lease))
	return nil
}
