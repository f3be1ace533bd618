// Package apply takes a load's steps to their targets, and takes them back. It has three
// writers: one transaction in each target (Transactions), marked batches, and puts.
package apply

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"copyfan/fanout/ingest"
	"copyfan/fanout/journal"
	"copyfan/fanout/ledger"
	"copyfan/fanout/lock"
	"copyfan/fanout/plan"
	"copyfan/fanout/step"
)

// An Applier works for one load. Sinks of different steps may run at once; nothing else may.
type Applier struct {
	Load         *journal.Load
	Locks        *lock.Set
	Steps        step.List
	Intake       ingest.Intake
	Transactions Transactions

	markers markers
	saved   savedRows
	// unpublished is set when the ledger does not know all the load's targets, or its pivot.
	unpublished bool

	counting sync.Mutex // of what batches in flight add to their step, and of spared
	// spared counts the rows that an undo has left as others have made them.
	spared int64
}

// New returns an applier that has no steps.
func New(load *journal.Load, locks *lock.Set, intake ingest.Intake) *Applier {
	a := &Applier{Load: load, Locks: locks, Intake: intake, markers: markers{load: load}, saved: savedRows{load: load}}
	a.Transactions.applier = a
	return a
}

// Add appends a step of the client's.
func (a *Applier) Add(s *step.Step) {
	a.Steps.Add(s)
	a.Uses(s.Table, s.Place.Target)
}

// Uses notes a table in a target that the load is going to change.
func (a *Applier) Uses(table, target string) {
	a.unpublished = a.Load.Uses(table, target) || a.unpublished
}

// A writer is how batches reach one kind of target.
type writer interface {
	// write stores the step's spooled batches that have not landed.
	write(ctx context.Context) error
	delete(ctx context.Context) error
	// checkSaved follows either, for a step that expects some rows.
	checkSaved(ctx context.Context) error
	// undo takes back whichever of those the step does.
	undo(ctx context.Context) error
	// settle makes sure that no more of a stream's batches land, and finds whether one did in part.
	settle(ctx context.Context) error
}

func (a *Applier) writerFor(s *step.Step) writer {
	if s.Link.Store != nil {
		return &puts{crew: a.crewFor(s)}
	}
	return &batches{crew: a.crewFor(s)}
}

// Persist makes durable the rows of every step that may have to be done without the client, and returns those steps.
func (a *Applier) Persist(ctx context.Context) ([]*plan.Step, error) {
	pivot := a.Transactions.Pivot()
	steps := a.Steps.Where(func(s *step.Step) bool { return s.Mode != plan.Transactional || s.Place.Target != pivot })
	for _, s := range steps {
		var err error
		if s.Mode == plan.Batched {
			err = a.prepare(ctx, s)
		}
		if err == nil {
			err = s.Persist(a.Load.Dir)
		}
		if err != nil {
			return nil, s.Wrap(err)
		}
		a.Load.Progress(s.Place.Target, func(p *ledger.Progress) { p.Total += s.Batches })
	}
	if i := slices.IndexFunc(steps, isBatched); i >= 0 {
		a.Load.Reach(steps[i].ID)
	}
	return step.Stored(steps), nil
}

func isBatched(s *step.Step) bool { return s.Mode == plan.Batched }

// prepare fixes how a batched step will be done.
func (a *Applier) prepare(ctx context.Context, s *step.Step) error {
	switch {
	case s.Link.Store != nil && s.Delete:
		s.Refresh = isPaired(&a.Steps, s)
	case s.Link.Store == nil && s.HasDefaults && !s.Keyed && s.Stored.RowID == nil:
		return a.Intake.Complete(ctx, s) // an undo could not find rows whose values it does not know
	}
	return nil
}

// Apply does the batched steps in statement order, from wherever the load had got to.
func (a *Applier) Apply(ctx context.Context) error {
	defer a.Intake.Memory.Use()()
	for _, s := range a.Steps.After(a.Load.Outline().Reached - 1) {
		if !isBatched(s) {
			continue
		}
		if a.Load.Outline().Reached < s.ID {
			a.Load.Reach(s.ID)
			if err := a.Load.Save(plan.Entry{}); err != nil {
				return err
			}
		}
		err := a.applyStep(ctx, s)
		if err == nil && s.Expects != nil {
			err = a.writerFor(s).checkSaved(ctx)
		}
		if err != nil {
			return s.Wrap(err)
		}
	}
	return nil
}

func (a *Applier) applyStep(ctx context.Context, s *step.Step) error {
	switch err := cmp.Or(s.Revive(ctx, a.Load.Dir), a.saved.open()); {
	case err != nil:
		return err
	case s.Delete:
		return a.writerFor(s).delete(ctx)
	case s.Batches == 0:
		return nil
	}
	s.Written.Skipped = 0 // a try in one transaction may have counted some
	return a.verified(ctx, s, func() error { return a.writerFor(s).write(ctx) })
}

// verified runs a write that commits in batches under the step's verifier.
func (a *Applier) verified(ctx context.Context, s *step.Step, write func() error) error {
	if v, ok := s.Verifier.(*verifier); ok {
		v.replaces = replacedBy(&a.Steps, s) != nil
	}
	return s.Verified(ctx, committed(ctx, s), write)
}

// saveStep stores a step whose rows or progress have changed.
func (a *Applier) saveStep(s *step.Step) error {
	if err := s.Persist(a.Load.Dir); err != nil {
		return err
	}
	return a.Load.Save(plan.Entry{Load: plan.Load{Steps: []*plan.Step{&s.Step}}})
}

func progressOf(steps ...*step.Step) plan.Entry {
	e := plan.Entry{Progress: map[int]plan.Progress{}}
	for _, s := range steps {
		e.Progress[s.ID] = s.Progress
	}
	return e
}

// count changes what the batches in flight share.
func (a *Applier) count(change func()) {
	a.counting.Lock()
	defer a.counting.Unlock()
	change()
}
