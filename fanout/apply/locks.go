package apply

import (
	"context"
	"slices"

	"copyfan/fanout/ledger"
	"copyfan/fanout/lock"
	"copyfan/fanout/plan"
	"copyfan/fanout/protocol"
	"copyfan/fanout/step"
	"copyfan/targets"
)

// Enlist comes before a statement's steps first write. It takes the locks of those that write at once, and tells
// the ledger of every target, so that a crash leaves nothing that recovery does not know of. It returns
// the loads that have some tags. whole is set when the steps write one after another, and not side by side.
func (a *Applier) Enlist(ctx context.Context, steps []*step.Step, whole bool, find []string) ([]*ledger.Record, error) {
	var locks []lock.Lock
	for _, s := range steps {
		switch s.Mode {
		case plan.Transactional:
			a.Transactions.enter(s.Link)
			locks = append(locks, lock.OnRows(s.Place, a.Transactions.lockMode(s, whole)))
		case plan.Stream:
			locks = append(locks, lock.OnRows(s.Place, streamMode(&a.Steps, s)))
		case plan.Batched:
			// A pivot's steps are not stored, so after a loss of the ledger only its other places keep a delete from overtaking it.
			if s.Delete && s.Mirrored && slices.ContainsFunc(steps, func(other *step.Step) bool { return other.Mode == plan.Transactional }) {
				locks = append(locks, lock.OnRows(s.Place, lock.Sole))
			}
		}
		if s.LeavesCounter() {
			locks = append(locks, lock.OnCounters(s.Place, lock.Append))
		}
	}
	// Only the record leads to what a target has staged, so it must outlive the ledger.
	if a.unpublished && slices.ContainsFunc(steps, func(s *step.Step) bool { return s.Link.Stages }) {
		if err := a.Load.Enter(protocol.Receiving, protocol.Noted, plan.Entry{}); err != nil {
			return nil, err
		}
	}
	return a.Ask(ctx, lock.Request{Locks: locks, Find: find})
}

// Ask waits for a request, and makes sure that the ledger knows the load's targets.
func (a *Applier) Ask(ctx context.Context, r lock.Request) ([]*ledger.Record, error) {
	r.Always = r.Always || a.unpublished
	found, err := a.Locks.Ask(ctx, r)
	a.unpublished = a.unpublished && err != nil
	return found, err
}

// orderedByTarget is the mode of a step whose target's own locks order it among others.
func orderedByTarget(s *step.Step) lock.Mode {
	if s.Delete || s.OnConflict != targets.ConflictError {
		return lock.Merge
	}
	return lock.Append
}

func (t *Transactions) lockMode(s *step.Step, whole bool) lock.Mode {
	keyed := s.Keyed || s.OnConflict != targets.ConflictError
	switch {
	case s.Mirrored && s.Delete: // it could miss another load's rows in one target, and find them in the next
		return lock.Sole
	case s.Mirrored && keyed && !whole && len(t.open) > 1: // two loads could each get to a key first in one target
		return lock.Sole
	case s.Place.Target != t.Pivot() && (keyed || s.Delete):
		return lock.Follower
	}
	return orderedByTarget(s)
}

func streamMode(all *step.List, s *step.Step) lock.Mode {
	// A rerun must not miss the last batches of a stream that is still draining.
	if !s.Keyed || s.Mirrored || probes(all, s) && !isConditional(all, s) {
		return lock.Sole
	}
	return orderedByTarget(s)
}

// maxKeyLocks is how many rows of a load may have a lock each.
const maxKeyLocks = 200

// CommitLocks returns the locks that the load needs beyond those of its statements. together is set when its batched steps share one transaction.
func (a *Applier) CommitLocks(together bool) (locks []lock.Lock, err error) {
	keys := int64(maxKeyLocks)
	for _, s := range a.Steps.All() {
		mode := lock.Batches
		switch {
		case s.Mode == plan.Transactional && a.Locks.Holds(lock.OnRows(s.Place, lock.Follower)):
			locks = append(locks, lock.OnCommit(s.Place))
			continue
		case !isBatched(s) || !s.Delete && s.Batches == 0:
			continue
		case together:
			mode = orderedByTarget(s)
		case s.Delete:
			mode = lock.Sole
		// Neither a look at a key and then a write, nor an undo that puts an old row back, allows for another load's write between.
		case s.OnConflict != targets.ConflictError || s.Link.Store != nil && s.Plan.Keyed():
			if mode = lock.Sole; s.Plan.Keyed() && !s.Stored.OrderMatters && s.Rows <= keys {
				mode, keys = lock.Keys, keys-s.Rows
				if locks, err = appendKeyLocks(locks, s); err != nil {
					return nil, err
				}
			}
		}
		locks = append(locks, lock.OnRows(s.Place, mode))
	}
	return locks, nil
}

func appendKeyLocks(locks []lock.Lock, s *step.Step) ([]lock.Lock, error) {
	err := targets.Each(s.Kept(), func(b *targets.Batch) error {
		for row := range b.Len() {
			locks = append(locks, lock.OnKey(s.Place, s.Plan.AppendKey(nil, b, row)))
		}
		return nil
	})
	return locks, err
}

// AdoptedLocks keep new loads from overtaking one whose client has gone.
func (a *Applier) AdoptedLocks() (locks []lock.Lock) {
	for _, s := range a.Steps.All() {
		locks = append(locks, lock.OnTable(s.Place, lock.RowExclusive), lock.OnRows(s.Place, lock.Sole))
		if s.Mode == plan.Transactional {
			locks = append(locks, lock.OnCommit(s.Place))
		}
	}
	return locks
}
