package fanout

import (
	"context"
	"slices"

	"copyfan/internal/pgerr"
)

// conclude deals with the failure of a commit, if it failed. Past the point of no
// return that means finishing the load; before it, undoing it.
func (j *job) conclude(cause error) error {
	if cause == nil {
		return nil
	}
	ctx := j.lasting()
	passed, err := j.pivotLanded(ctx)
	if err == nil && !passed {
		landed, err := j.abort(cause)
		if failure := pgerr.From(cause); failure.Class == pgerr.Unknown && err == nil {
			cause = blame(failure.Target, pgerr.New(pgerr.ConnectionFailure, "the commit did not take effect: %s", failure.Message))
		}
		return j.explain(cause, landed, err)
	}
	if err == nil && len(j.plan.followers()) > 0 {
		j.lockTables()
		_ = j.save(j.state(), anywhere) // if not, those in the way only give up later
	}
	for _, target := range j.plan.followers() {
		if err == nil {
			err = j.follow(ctx, target)
		}
	}
	if err == nil {
		return nil
	}
	j.suspend(err)
	return pgerr.New(pgerr.TransactionResolutionUnknown, "load %s is not settled: %v", j.id, err).WithCause(err).
		WithDetail("copyfan keeps trying, and will store it in all of its targets or in none.").WithHint(rerunHint)
}

// follow does all of a follower's work again, unless it has committed.
func (j *job) follow(ctx context.Context, target string) error {
	if slices.ContainsFunc(j.plan.liveChanges(), func(c *change) bool { return c.Place.Target == target }) {
		return blame(target, j.replayWithChanges(ctx, target))
	}
	for _, s := range j.plan.on(target) {
		if err := j.revive(ctx, s); err != nil {
			return err
		}
	}
	return j.replayAll(ctx, target)
}

// followers are the live targets that commit after the pivot.
func (p *plan) followers() (names []string) {
	for _, s := range p.in(live) {
		if s.Place.Target != p.Pivot {
			names = addNew(names, s.Place.Target)
		}
	}
	for _, c := range p.liveChanges() {
		if c.Place.Target != p.Pivot {
			names = addNew(names, c.Place.Target)
		}
	}
	return names
}

// mustStop reports whether the job can no longer be worked on here.
func (j *job) mustStop() bool { return j.fenced.Load() || j.lasting().Err() != nil }
