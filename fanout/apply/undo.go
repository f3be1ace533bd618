package apply

import (
	"context"
	"errors"
	"slices"

	"copyfan/fanout/plan"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// An undo touches only rows that still hold what the load wrote. It spares those that others have changed, or point at.

// Remains is what an undo could not take back.
type Remains struct {
	// Lines has an entry for each step whose rows stay.
	Lines []string
	// Spared counts the rows that were left to other writers.
	Spared int64
}

// Undo takes back the batched steps, last first, from wherever the load had got to.
func (a *Applier) Undo(ctx context.Context) (Remains, error) {
	defer a.Intake.Memory.Use()()
	for _, s := range slices.Backward(a.Steps.All()) {
		if s.ID > a.Load.Outline().Reached || !isBatched(s) {
			continue
		}
		if err := a.undoStep(ctx, s); err != nil {
			return Remains{}, s.Link.Wrap(err)
		}
		// Whoever came back to this step would take the rows that earlier ones put back for its own.
		a.Load.Reach(s.ID - 1)
		if err := a.Load.Note(progressOf(s)); err != nil {
			return Remains{}, err
		}
	}
	remains := Remains{Spared: a.spared}
	for _, s := range a.Steps.Where(func(s *step.Step) bool { return s.Stays || s.Mode == plan.Stream && s.Batches > 0 }) {
		lines, err := a.LandedLines(ctx, s)
		if err != nil {
			return Remains{}, err
		}
		if s.Stays = lines != ""; s.Stays {
			remains.Lines = append(remains.Lines, lines)
		}
	}
	return remains, nil
}

func (a *Applier) undoStep(ctx context.Context, s *step.Step) error {
	err := s.Revive(ctx, a.Load.Dir)
	switch {
	case pgerr.Is(err, pgerr.UndefinedTable): // and its rows with it
		return nil
	case pgerr.Is(err, pgerr.DataCorrupted):
		s.Stays, s.Undone = true, true
		return nil
	case err != nil:
		return err
	case cannotUndo(&a.Steps, s):
		s.Stays = true
		return nil
	}
	s.Undone = true
	if err := a.saved.open(); err != nil {
		return err
	}
	return a.writerFor(s).undo(ctx)
}

// cannotUndo reports whether version 1 began a write that it could not have undone, or one whose rows such a write's may point at.
func cannotUndo(all *step.List, s *step.Step) bool {
	switch {
	case !s.Version1 || s.Delete || s.Refresh:
		return false
	case s.Link.Store != nil:
		return s.Keyed && s.OnConflict == targets.ConflictUpdate
	}
	return !s.Keyed || s.Merges() || slices.ContainsFunc(s.Stored.Referrers, func(r targets.Referrer) bool {
		return slices.ContainsFunc(all.At(plan.Place{Target: s.Place.Target, Name: r.Table}), func(other *step.Step) bool { return other.Stays })
	})
}

// unlessDamaged lets an undo go on with the other batches when the spool has lost one.
func (c *crew) unlessDamaged(err error) error {
	if !pgerr.Is(err, pgerr.DataCorrupted) {
		return err
	}
	c.count(func() { c.step.Stays = true })
	return nil
}

// undoTask is for work that counts the rows which it spares. One that the target refuses to take back is spared too.
func (c *crew) undoTask(work func(context.Context, targets.Tx) (int64, error)) *task {
	var spared int64
	return &task{
		work: func(ctx context.Context, tx targets.Tx) (_ saving, err error) {
			spared, err = work(ctx, tx)
			return saving{}, err
		},
		ended: func(err error) error {
			if pgerr.IsBadRow(err) {
				spared, err = 1, nil
			}
			if err == nil {
				c.spare(spared)
			}
			return err
		},
	}
}

// Progress returns how far each step has come.
func (a *Applier) Progress() plan.Entry { return progressOf(a.Steps.All()...) }

// Reopen readies the steps of a partial load for their missing batches, and returns what has changed.
func (a *Applier) Reopen() (plan.Entry, error) {
	steps := a.Steps.All()
	if len(steps) == 0 || slices.ContainsFunc(steps, func(s *step.Step) bool { return !isBatched(s) || s.Undone }) {
		return plan.Entry{}, errors.New("the spool does not hold the whole of this load; run its job again instead")
	}
	a.Load.Reach(steps[0].ID)
	for _, s := range steps {
		if s.Stays { // those before the last that stays had all landed
			a.Load.Reach(s.ID)
		}
		s.Stays, s.Torn = false, false
	}
	return a.Progress(), nil
}
