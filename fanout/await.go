package fanout

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
)

// A claim is what a load asks of the others before it goes on.
type claim struct {
	locks     []string // the tags that it takes
	excluding []string // those that no other load may have
	places    []Place  // where it must know what earlier loads left
}

func (c *claim) lock(tags ...string)    { c.locks = addNew(c.locks, tags...) }
func (c *claim) exclude(tags ...string) { c.excluding = addNew(c.excluding, tags...) }

// own takes tags that only one load may have at a time.
func (c *claim) own(tags ...string) {
	c.lock(tags...)
	c.exclude(tags...)
}

// await takes a claim's locks once no other load excludes it. It returns the loads that have left rows in its places.
func (j *job) await(ctx context.Context, c claim) ([]*ledger.Record, error) {
	e := j.engine
	var left []string
	for _, place := range c.places {
		left = append(left, leftTag(place))
	}
	had := j.plan.Locks
	setLocks := func(locks []string) error {
		if slices.Equal(j.plan.Locks, locks) {
			return nil
		}
		j.plan.Locks = locks
		return j.save(ledger.Receiving, inLedger)
	}
	var progress int64
	deadline := time.Now().Add(e.cfg.RetryDeadline)
	// One that has stepped back only looks until the way is clear, or a crowd would keep one another out.
	for pause, trying := firstBackoff, true; ; pause = min(2*pause, e.beat()/4) {
		if trying {
			if err := setLocks(addNew(slices.Clone(had), c.locks...)); err != nil {
				return nil, err
			}
		}
		found, err := j.find(ctx, slices.Concat(c.excluding, left))
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(found, func(r *ledger.Record) bool { return j.isBlockedBy(r, c.excluding) })
		if i < 0 && trying {
			return slices.DeleteFunc(found, func(r *ledger.Record) bool { return !hasAny(r, left) }), nil
		}
		if trying = i < 0; trying {
			continue
		}
		if j.deadlocksWith(found[i], had) || j.holdsUpChangeOf(found[i]) {
			return nil, cmp.Or(setLocks(had), deadlock(found[i]))
		}
		if err := setLocks(slices.Concat(had, wants(had, c.excluding))); err != nil {
			return nil, err
		}
		if isInTheWayOf(found[i], c.excluding) {
			return nil, pgerr.New(pgerr.SerializationFailure, "load %s must be finished first, and may need this transaction's locks", found[i].ID).
				WithHint("Run this job again.")
		}
		if now := progressOf(found[i]); now != progress {
			progress, deadline = now, time.Now().Add(e.cfg.RetryDeadline)
		}
		if time.Now().After(deadline) {
			return nil, e.stuckBehind(found[i])
		}
		if err := sleep(ctx, jitter(pause)); err != nil {
			return nil, err
		}
	}
}

func (e *Engine) stuckBehind(r *ledger.Record) error {
	return pgerr.New(pgerr.ObjectInUse, "load %s holds the table, and has made no progress for %s", r.ID, e.cfg.RetryDeadline).
		WithHint("See `copyfan loads %s`.", r.ID)
}

// isInTheWayOf reports whether a load is replaying its work where the waiting one has some of its own.
func isInTheWayOf(r *ledger.Record, excluding []string) bool {
	p, _ := planOf(r) // one that cannot be read is waited for
	return slices.ContainsFunc(p.Steps, func(s *step) bool {
		following := followingTag(s.Place)
		return slices.Contains(excluding, following) && slices.Contains(r.Tags, following) && slices.Contains(r.Tags, soleTag(s.Place))
	})
}

func (j *job) isBlockedBy(r *ledger.Record, excluding []string) bool {
	for _, tag := range r.Tags {
		if !slices.Contains(excluding, tag) || strings.HasPrefix(tag, schemaPrefix) && j.mayPassSetval(r) {
			continue
		}
		// The same rows from a client that is still there are a load of their own, not a first run.
		other := j.engine.heldJob(r.ID)
		if tag != digestTag(r.Digest) || other == nil || !other.hasClient() {
			return true
		}
	}
	return false
}

func progressOf(r *ledger.Record) int64 {
	progress := r.Work + r.Rows
	if r.Fence == 1 { // every try at recovery revises the record, even one that fails
		progress += r.Revision
	}
	for _, p := range r.Targets {
		progress += p.Rows
	}
	return progress
}
