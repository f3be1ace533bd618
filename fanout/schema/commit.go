package schema

import (
	"context"
	"fmt"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/fanout/link"
	"copyfan/fanout/lock"
	"copyfan/fanout/plan"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// IsEmpty reports whether the transaction has had no DDL.
func (s *Schema) IsEmpty() bool { return len(s.changes.all)+len(s.Facts.pending.All()) == 0 }

// A Mark is a point that the schema can return to.
type Mark struct{ changes, facts int }

// Mark returns the present point.
func (s *Schema) Mark() Mark { return Mark{len(s.changes.all), len(s.Facts.pending.All())} }

// RollBackTo forgets what followed a mark. A table that was made since is
// dropped when the transaction ends, which until then may hold a lock on it.
func (s *Schema) RollBackTo(m Mark) {
	s.Facts.pending.Keep(m.facts)
	s.changes.moveBack(m.changes)
	for _, c := range s.changes.all[m.changes:] {
		switch {
		case c.Kind == declared.CreateTable && c.When == plan.Early:
			drop := *c
			drop.Alteration, drop.When = declared.Alteration{Kind: declared.DropTable}, plan.AtCommit
			s.changes.add(&drop)
		case c.When != plan.Never:
			s.changes.cancel(c)
		}
	}
}

// Unsaved returns the changes and facts that the journal lacks, and what to call once it has them.
func (s *Schema) Unsaved() (e plan.Entry, saved func()) {
	if s.IsEmpty() {
		return e, func() {}
	}
	slices.SortFunc(s.changes.unsaved, func(a, b *change) int { return a.ID - b.ID })
	s.changes.unsaved = slices.Compact(s.changes.unsaved)
	for _, c := range s.changes.unsaved {
		e.Changes = append(e.Changes, &c.Change)
	}
	unchanged, rest := s.Facts.pending.Unsaved()
	e.FactsFrom, e.Facts = &unchanged, rest
	if !s.Facts.copiesSaved {
		e.Copies = s.Facts.copies
	}
	return e, func() {
		s.changes.unsaved, s.Facts.copiesSaved = nil, s.Facts.copies != nil
		s.Facts.pending.Saved()
	}
}

// save comes before something is done that recovery must know of.
func (s *Schema) save() error {
	e, saved := s.Unsaved()
	err := s.cfg.Applier.Load.Save(e)
	if err == nil {
		saved()
	}
	return err
}

// Restore gives the schema what a load that has been taken over had stored.
func (s *Schema) Restore(stored *plan.Load) {
	for _, c := range stored.Changes {
		// Their IDs are their places in the list, since none is ever left out of the journal.
		s.changes.add(&change{Change: *c, link: s.cfg.Links[c.Place.Target]})
	}
	for _, f := range stored.Facts {
		s.Facts.pending.Learn(f.Subject, f.Key, f.Value)
	}
	s.Facts.copies = stored.Copies
	_, saved := s.Unsaved()
	saved()
}

// AdoptedLocks are those that its changes were made under.
func (s *Schema) AdoptedLocks() (locks []lock.Lock) {
	for _, c := range s.changes.all {
		locks = append(locks, lock.OnTable(c.Place, modeFor(c.Alteration)))
	}
	return locks
}

// Seal follows the transaction's last statement.
func (s *Schema) Seal() { s.Facts.planCopies() }

// Dropped returns the places whose table the transaction drops.
func (s *Schema) Dropped() (places []plan.Place) {
	for _, c := range s.changes.all {
		if c.Kind == declared.DropTable && c.When != plan.Never {
			places = append(places, c.StoredPlace())
		}
	}
	return places
}

// IsOneChange reports whether the transaction is nothing but one change that waits, and so fails as a whole if that does.
func (s *Schema) IsOneChange() bool {
	a := s.cfg.Applier
	made := slices.DeleteFunc(slices.Clone(s.changes.all), func(c *change) bool {
		return c.When == plan.Never && !c.HasShadow() || c.Kind == declared.VacateName
	})
	return len(a.Steps.All()) == 0 && !a.Load.Adopted() && len(made) == 1 && made[0].When == plan.AtCommit
}

// FinalName returns the name that a table has after the commit, if it has another until then.
func (s *Schema) FinalName(place plan.Place) targets.Name {
	if c := s.changes.last(place, func(c *change) bool { return c.Occupies() && c.Present() == place.Name }); c != nil {
		return c.Stored
	}
	return place.Name
}

// Transactional returns the targets in whose transaction the load has made changes.
func (s *Schema) Transactional() (names []string) {
	for _, c := range s.changes.all {
		if c.When == plan.InTransaction && !slices.Contains(names, c.Place.Target) {
			names = append(names, c.Place.Target)
		}
	}
	return names
}

// Replay does a target's changes and steps again in one transaction, in the client's order, unless they have committed.
func (s *Schema) Replay(ctx context.Context, l *link.Link) error {
	a := s.cfg.Applier
	defer s.Facts.pending.Keep(len(s.Facts.pending.All())) // the first run has noted them
	return a.Redo(ctx, l, func(tx targets.Tx) (err error) {
		steps, ed := a.Steps.On(l.Name, plan.Transactional), s.editor(l)
		changes := slices.DeleteFunc(slices.Clone(s.changes.all), func(c *change) bool { return c.When != plan.InTransaction || c.link != l })
		if len(changes) > 0 {
			ed.tx = tx.(targets.Editor)
		}
		for err == nil && len(changes)+len(steps) > 0 {
			if len(steps) == 0 || len(changes) > 0 && changes[0].After < steps[0].ID {
				err, changes = ed.perform(ctx, changes[0]), changes[1:]
			} else {
				err, steps = ed.replay(ctx, tx, steps[0]), steps[1:]
			}
		}
		return err
	})
}

// replay does a step whose table only the editor's transaction may be able to see.
func (ed *editor) replay(ctx context.Context, tx targets.Tx, s *step.Step) error {
	if ed.tx != nil {
		table, err := ed.describe(ctx, s.Place.Name)
		if err == nil {
			err = s.Bind(table)
		}
		if err != nil {
			return err
		}
	}
	return ed.cfg.Applier.Replay(ctx, tx, s)
}

// Finish makes the changes that waited for a load which has now committed, and stores its facts.
// It returns the first change that a target refused, or else an error that time may heal.
func (s *Schema) Finish(ctx context.Context) (refusal *pgerr.Error, err error) {
	alone := s.IsOneChange()
	if !alone {
		ctx = s.cfg.Applier.Load.Journal.Ctx // a cancel comes too late
	}
	for _, c := range s.changes.all {
		if c.waits() && s.changes.isDroppedLater(c) {
			s.changes.cancel(c)
		}
		refused, err := s.finish(ctx, c)
		if err != nil {
			return nil, err
		}
		if refusal == nil {
			refusal = refused
		}
	}
	if refusal != nil && alone {
		return refusal, nil
	}
	return refusal, s.Facts.store()
}

func (s *Schema) finish(ctx context.Context, c *change) (refusal *pgerr.Error, err error) {
	ed := s.editor(c.link)
	switch {
	case c.waits():
		err = c.link.Wrap(ed.perform(ctx, c))
	case c.When == plan.Never && c.HasShadow() && !c.Finished:
		err = ed.drop(ctx, c.Shadow)
	default:
		return nil, nil
	}
	if err != nil && (ed.load.MustStop() || c.HasShadow() || pgerr.IsTransient(err) && ctx.Err() == nil) {
		return nil, err
	}
	c.Finished = true
	s.changes.touch(c)
	if err != nil {
		s.giveUp(c)
		return pgerr.From(err), s.save()
	}
	// To make any other change twice does no harm, but a second drop would hit the new table.
	if c.Kind == declared.DropTable || c.Kind == declared.RenameTable || c.HasShadow() {
		return nil, s.save()
	}
	return nil, nil
}

// giveUp leaves a table as it is after one of its changes has failed.
func (s *Schema) giveUp(failed *change) {
	for _, c := range s.changes.all[failed.ID:] {
		if c.Place != failed.Place && (failed.Kind != declared.RenameTable || c.link != failed.link) || c.When != plan.AtCommit {
			continue
		}
		if s.changes.cancel(c); c.Kind == declared.SetDefault {
			s.Facts.pending.KeepUnfilled(c.Key(), c.Columns[0])
		}
	}
	if failed.Kind == declared.DropTable {
		s.Facts.pending.Forget(failed.Key())
		s.Facts.pending.Forget(placeKey(failed.StoredPlace()))
		s.Facts.pending.KeepDisplaced()
	}
}

// Revert drops the tables that a transaction which did not commit has made.
func (s *Schema) Revert(ctx context.Context) error {
	for _, c := range slices.Backward(s.changes.all) {
		ed := s.editor(c.link)
		for _, name := range []targets.Name{c.Shadow, c.Aside} {
			if name.Table != "" && c.Expects == nil {
				if err := ed.drop(ctx, name); err != nil {
					return err
				}
			}
		}
		if c.Kind == declared.CreateTable && c.When == plan.Early {
			if err := ed.dropIfEmpty(ctx, c.Place.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// GiveWay takes back the DDL of a transaction that has turned out to be the rerun of another load.
func (s *Schema) GiveWay(ctx context.Context, joined string) error {
	for _, c := range s.changes.all {
		if c.When != plan.Never {
			s.cfg.Notify(pgerr.Notice{
				Warning: true, Message: fmt.Sprintf("%s was skipped in target %s: this transaction repeats load %s", c, c.Place.Target, joined),
				Hint: "If that load did not make the change, make it in a transaction of its own.",
			})
		}
	}
	return s.Revert(ctx)
}
