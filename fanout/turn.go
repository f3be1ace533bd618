package fanout

import (
	"context"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"copyfan/fanout/declared"
	"copyfan/fanout/ledger"
	"copyfan/targets"
)

// takeTurn waits until the load may commit. If it repeats one that was stored and
// never answered, it returns that one.
func (t *Txn) takeTurn(ctx context.Context) (joined *job, err error) {
	j := t.job
	var c claim
	for _, s := range j.plan.Steps {
		if s.Mode == deferred {
			err = t.claimBatches(&c, s)
		} else {
			t.claimWritten(&c, s)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, place := range t.schema.lockedPlaces() {
		if c.lock(schemaTag(place)); !t.setsCountersUnderLock(place) {
			c.exclude(schemaTag(place))
		}
		c.exclude(soleTag(place), busyTag(place))
	}
	if c.places = addNew(c.places, t.schema.dropped()...); len(c.places)+len(c.excluding) == 0 {
		return nil, nil
	}
	digest := j.plan.digest(t.user)
	j.update(func(r *ledger.Record) { r.Digest = digest })
	if slices.ContainsFunc(j.plan.Steps, (*step).accumulates) {
		c.own(digestTag(digest))
	}
	left, err := j.await(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, r := range left {
		if r.Unanswered && r.Digest == digest && j.plan.updatesLike(r) {
			if joined, err := t.join(ctx, r); joined != nil || err != nil {
				return joined, err
			}
		}
	}
	return nil, t.settleReruns(ctx, c.places, left)
}

// setsCountersUnderLock reports whether the transaction has written to a table and changes only its
// counters. It must then not wait for another's change to the table, which may be waiting for its lock.
func (t *Txn) setsCountersUnderLock(place Place) bool {
	changes := slices.DeleteFunc(slices.Clone(t.schema.Changes), func(c *change) bool { return c.Place != place && c.storedPlace() != place })
	return !slices.ContainsFunc(changes, func(c *change) bool {
		return c.Kind != declared.SetCounter || !slices.ContainsFunc(t.job.plan.at(c.storedPlace()), func(s *step) bool { return s.Mode == live })
	})
}

// claimWritten adds what a live or streamed step needs. Such a step must not wait
// for a change to its table, which may be waiting for its lock.
func (t *Txn) claimWritten(c *claim, s *step) {
	if s.Mode == live && s.Place.Target != t.job.plan.Pivot {
		if c.exclude(followingTag(s.Place)); s.overwrites() {
			c.lock(followingTag(s.Place))
		}
	}
	rerun := t.reruns[s.Place]
	if s.Mode == live && !s.Delete && !s.accumulates() && rerun.isFirstRun() {
		return // the target's own keys and locks are enough
	}
	c.places = addNew(c.places, s.Place)
	if c.exclude(soleTag(s.Place)); rerun.skipping() {
		c.ownTable(s.Place)
	}
}

// claimBatches adds what a deferred step needs.
func (t *Txn) claimBatches(c *claim, s *step) error {
	j := t.job
	c.places = addNew(c.places, s.Place)
	c.exclude(soleTag(s.Place), schemaTag(s.Place))
	if s.Keyed && !s.Delete {
		mine, theirs := mergingTag(s.Place), addingTag(s.Place)
		if j.undoesByKey(s) {
			mine, theirs = theirs, mine
		}
		c.lock(mine)
		c.exclude(theirs)
	}
	byKey := j.locksKeys(s)
	if s.Delete || t.reruns[s.Place].skipping() || byKey && int64(len(c.locks))+s.Rows > maxKeyTags {
		c.ownTable(s.Place)
		return nil
	}
	if c.lock(busyTag(s.Place)); !byKey || slices.Contains(c.locks, soleTag(s.Place)) {
		return nil
	}
	keys, err := s.keyTags()
	c.own(keys...)
	return err
}

func (c *claim) ownTable(place Place) {
	c.own(soleTag(place))
	c.exclude(busyTag(place))
}

// A load that locks keys takes the table or, with up to maxKeyTags rows, a tag for each key.
const maxKeyTags = 200

// locksKeys reports whether no other load may write a step's keys while it does. Two that both looked
// for a key before either wrote it would both succeed, and the undo of one would delete the other's row.
// And two that merge a key into several targets could each win in one, unless a live step's locks order them.
func (j *job) locksKeys(s *step) bool {
	switch {
	case s.Delete || !s.Keyed:
		return false
	case j.probes(s):
		return true
	case s.OnConflict == targets.ConflictError:
		return false
	}
	copies := j.plan.where(func(other *step) bool { return other.Table == s.Table && other.Place != s.Place })
	return len(copies) > 0 && !slices.ContainsFunc(copies, func(other *step) bool { return other.Mode == live })
}

func (s *step) keyTags() (tags []string, err error) {
	if s.rows == nil {
		return nil, nil
	}
	err = targets.Each(&spooledRows{step: s}, func(b *targets.Batch) error {
		for row := range b.Len() {
			// Too few bits to give the key away.
			tags = append(tags, fmt.Sprintf("key:%s:%x", s.Place, xxh3.Hash(s.plan.AppendKey(nil, b, row))>>44))
		}
		return nil
	})
	return tags, err
}

// accumulates reports whether a second run of the step could store its rows twice,
// or would be refused only once the client has committed.
func (s *step) accumulates() bool {
	return !s.overwrites() && s.Rows > 0 && (!s.Keyed || s.Mode != live)
}
