package fanout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Loads find one another by tags. A load takes its turn by publishing its own, looking
// for those that exclude it, and stepping back if it finds any.
const openTag = "open" // recovery has to keep an eye on it

func soleTag(p Place) string         { return "sole:" + p.String() }   // it needs the table to itself
func busyTag(p Place) string         { return "busy:" + p.String() }   // it is writing batches there
func schemaTag(p Place) string       { return "schema:" + p.String() } // it is changing the table
func leftTag(p Place) string         { return "left:" + p.String() }   // a rerun there must allow for it
func digestTag(digest string) string { return "digest:" + digest }     // it is committing these rows

// Rows of an adding load may yet be undone by their keys, so no merging load, one with
// skip or update, may overwrite them or count on them until it has ended.
func addingTag(p Place) string  { return "adding:" + p.String() }
func mergingTag(p Place) string { return "merging:" + p.String() }

// A follower's delete or merge may be replayed after its locks were lost, so no later load may commit there first.
func followingTag(p Place) string { return "following:" + p.String() }

// A load that locks keys takes the table or, with up to maxKeyTags rows, a tag for each key.
const maxKeyTags = 200

// locksKeys reports whether no other load may write a step's keys while it does. Two that both looked
// for a key before either wrote it would both succeed, and the undo of one would delete the other's row.
// And two that merge a key into several targets could each win in one, unless a live step's locks order them.
func (j *job) locksKeys(s *step) bool {
	if s.Mode != deferred || s.Delete || !s.Keyed {
		return false
	}
	if j.probes(s) || s.OnConflict == targets.ConflictError {
		return j.probes(s)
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

func (p *plan) tags(state ledger.State) (tags []string) {
	if state.Active() || len(p.Closes)+len(p.Contents) > 0 {
		tags = slices.Clone(p.Locks)
	}
	if p.answering != "" {
		tags = addNew(tags, p.answering)
	}
	for _, place := range p.Left {
		tags = append(tags, leftTag(place))
	}
	if !p.Swept || len(tags) > 0 {
		tags = append(tags, openTag)
	}
	return tags
}

// find returns the other loads that have any of the tags.
func (j *job) find(ctx context.Context, tags []string) ([]*ledger.Record, error) {
	e := j.engine
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	var resting []*ledger.Record
	e.mu.Lock()
	for _, r := range e.resting {
		if hasAny(r, tags) {
			resting = append(resting, r)
		}
	}
	e.mu.Unlock()
	// These come first: one that recovery puts back meanwhile is then found either way.
	var found []*ledger.Record
	for _, r := range resting {
		if _, err := e.cfg.Ledger.Get(ctx, r.ID); errors.Is(err, ledger.ErrNotFound) {
			found = append(found, r)
		}
	}
	for _, held := range e.heldJobs() {
		if held != j && held.has(tags) {
			found = append(found, held.snapshot())
		}
	}
	listed, err := e.cfg.Ledger.Find(ctx, tags...)
	if err != nil {
		if errors.Is(err, context.Canceled) {
			return nil, err
		}
		return nil, ledgerDown(err)
	}
	found = slices.DeleteFunc(append(found, listed...), func(r *ledger.Record) bool { return r.ID == j.id })
	slices.SortStableFunc(found, func(a, b *ledger.Record) int { return strings.Compare(a.ID, b.ID) })
	return slices.CompactFunc(found, func(a, b *ledger.Record) bool { return a.ID == b.ID }), nil
}

func (j *job) has(tags []string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return hasAny(&j.record, tags)
}

func hasAny(r *ledger.Record, tags []string) bool {
	return slices.ContainsFunc(r.Tags, func(tag string) bool { return slices.Contains(tags, tag) })
}

// await takes the given locks once no other load has one of the excluding tags.
// It returns the loads that have left rows in the given places.
func (j *job) await(ctx context.Context, locks, excluding []string, places []Place) ([]*ledger.Record, error) {
	e := j.engine
	var left []string
	for _, place := range places {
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
			if err := setLocks(addNew(slices.Clone(had), locks...)); err != nil {
				return nil, err
			}
		}
		found, err := j.find(ctx, slices.Concat(excluding, left))
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(found, func(r *ledger.Record) bool { return j.isBlockedBy(r, excluding) })
		if i < 0 && trying {
			return slices.DeleteFunc(found, func(r *ledger.Record) bool { return !hasAny(r, left) }), nil
		}
		if trying = i < 0; trying {
			continue
		}
		if err := setLocks(had); err != nil {
			return nil, err
		}
		if isInTheWayOf(found[i], excluding) {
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
		if !slices.Contains(excluding, tag) {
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

// takeTurn waits until the load may commit. If it repeats one that was stored and
// never answered, it returns that one.
func (t *Txn) takeTurn(ctx context.Context) (joined *job, err error) {
	j := t.job
	var locks, excluding []string
	var places []Place
	for _, s := range j.plan.Steps {
		if s.Mode == live && s.Place.Target != j.plan.Pivot {
			if excluding = addNew(excluding, followingTag(s.Place)); s.overwrites() {
				locks = addNew(locks, followingTag(s.Place))
			}
		}
		if s.Mode == live && !s.Delete && !s.accumulates() && t.reruns[s.Place].isFirstRun() {
			continue // the target's own keys and locks are enough
		}
		places, excluding = addNew(places, s.Place), addNew(excluding, soleTag(s.Place))
		if s.Mode == deferred { // a live step must not wait for a change, which may be waiting for its lock
			excluding = addNew(excluding, schemaTag(s.Place))
		}
		byKey := j.locksKeys(s)
		if s.Mode == deferred && s.Delete || t.reruns[s.Place].skipping() || byKey && int64(len(locks))+s.Rows > maxKeyTags {
			locks, excluding = addNew(locks, soleTag(s.Place)), addNew(excluding, busyTag(s.Place))
		} else if s.Mode == deferred {
			locks = addNew(locks, busyTag(s.Place))
		}
		if s.Mode == deferred && s.Keyed && !s.Delete {
			mine, theirs := mergingTag(s.Place), addingTag(s.Place)
			if j.undoesByKey(s) {
				mine, theirs = theirs, mine
			}
			locks, excluding = addNew(locks, mine), addNew(excluding, theirs)
		}
		if byKey && !slices.Contains(locks, soleTag(s.Place)) {
			keys, err := s.keyTags()
			if err != nil {
				return nil, err
			}
			locks, excluding = addNew(locks, keys...), addNew(excluding, keys...)
		}
	}
	for _, place := range t.schema.lockedPlaces() {
		locks, excluding = addNew(locks, schemaTag(place)), addNew(excluding, schemaTag(place), soleTag(place), busyTag(place))
	}
	if places = addNew(places, t.schema.dropped()...); len(places)+len(excluding) == 0 {
		return nil, nil
	}
	digest := j.plan.digest(t.user)
	j.update(func(r *ledger.Record) { r.Digest = digest })
	if slices.ContainsFunc(j.plan.Steps, (*step).accumulates) {
		locks, excluding = append(locks, digestTag(digest)), append(excluding, digestTag(digest))
	}
	left, err := j.await(ctx, locks, excluding, places)
	if err != nil {
		return nil, err
	}
	for _, r := range left {
		if r.Unanswered && r.Digest == digest {
			if joined, err := t.join(ctx, r); joined != nil || err != nil {
				return joined, err
			}
		}
	}
	return nil, t.settleReruns(ctx, places, left)
}

// accumulates reports whether a second run of the step could store its rows twice,
// or would be refused only once the client has committed.
func (s *step) accumulates() bool {
	return !s.overwrites() && s.Rows > 0 && (!s.Keyed || s.Mode != live)
}
