// Package rerun keeps a job that is run again from storing a row twice, or leaving one out. It joins a load
// whose client never got its answer, skips the batches that a partial one left, and serves skip_repeats.
package rerun

import (
	"context"
	"fmt"
	"slices"

	"copyfan/fanout/apply"
	"copyfan/fanout/ledger"
	"copyfan/fanout/overlay"
	"copyfan/fanout/plan"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// History is what a load knows of the earlier ones that have left rows where it writes.
type History struct {
	Applier *apply.Applier
	View    *overlay.View
	Notify  func(pgerr.Notice)
	// Deriving is set during a statement whose rows depend on what its table holds. Those have
	// a digest of their own, since a rerun, which meets the first run's changes, has others.
	Deriving bool

	places   map[plan.Place]*past
	digest   Digest
	derived  Digest
	contents []string
}

// past is the history of one place.
type past struct {
	seen       []string // the loads
	unanswered bool     // one of them is
	gone       []string // those whose rows are no longer there
	// leftovers are oldest first. What passes one is what the next load was given.
	leftovers []*leftover
}

// Wanted returns the tags of the loads that Meet must be given for some steps.
func (h *History) Wanted(steps []*step.Step) (tags []string) {
	for _, s := range steps {
		if h.places[s.Place] == nil {
			tags = append(tags, ledger.LeftTag(s.Place))
		}
	}
	return tags
}

// Meet comes before some steps write, and learns what earlier loads left in their places.
func (h *History) Meet(ctx context.Context, steps []*step.Step, found []*ledger.Record) error {
	for _, s := range steps {
		if h.places[s.Place] != nil {
			continue
		}
		p := &past{}
		for _, earlier := range found {
			if err := h.meet(ctx, p, s, earlier); err != nil {
				return s.Link.Wrap(err)
			}
		}
		if h.places == nil {
			h.places = map[plan.Place]*past{}
		}
		h.places[s.Place] = p
	}
	return nil
}

func (h *History) meet(ctx context.Context, p *past, s *step.Step, earlier *ledger.Record) error {
	left := earlier.Outline.LeftIn(s.Place)
	if left == nil {
		return nil
	}
	p.seen, p.unanswered = append(p.seen, earlier.ID), p.unanswered || earlier.Unanswered
	if s.Refresh || len(left.Batches) == 0 {
		return nil
	}
	l, err := h.readLeftover(ctx, s, earlier, left.Batches)
	if err != nil {
		return err
	}
	if l.takes {
		// Someone may have cleaned up by hand, and then skipping those rows would lose them.
		switch count, err := h.countUpTo(ctx, s, max(l.rows, 1)); {
		case err != nil:
			return err
		case count == 0:
			p.gone = append(p.gone, earlier.ID)
			return nil
		case count < l.rows || l.rows == 0 && l.keyless:
			return mustForget(earlier.ID, rowsAreGone)
		case l.rows > 0:
			h.Notify(pgerr.Notice{Message: fmt.Sprintf("load %s left %s in %s, which will not be stored again", earlier.ID, pgerr.Count(l.rows, "row", "rows"), s.Place)})
		}
	}
	p.leftovers = append(p.leftovers, l)
	return nil
}

// countUpTo counts the rows in a step's table, in the transaction that would otherwise be in the way.
func (h *History) countUpTo(ctx context.Context, s *step.Step, limit int64) (count int64, err error) {
	err = h.Applier.Transactions.Read(ctx, s.Link, func(r targets.Reader) error {
		count, err = r.Count(ctx, targets.Query{Table: s.Stored, Keys: s.Options.Keys, Limit: limit})
		return err
	})
	return count, err
}

// IsFirstRun reports whether no earlier load has left rows in a place.
func (h *History) IsFirstRun(place plan.Place) bool {
	return h.places[place] == nil || len(h.places[place].seen) == 0
}

// MayJoin reports whether a step's rows should be kept, to be looked for at the commit.
func (h *History) MayJoin(s *step.Step) bool {
	return h.places[s.Place] != nil && h.places[s.Place].unanswered && !s.Idempotent()
}

// Skips reports whether rows are being taken out of the input for a place.
func (h *History) Skips(place plan.Place) bool {
	return slices.ContainsFunc(h.places[place].all(), func(l *leftover) bool { return l.takes })
}

func (p *past) all() []*leftover {
	if p == nil {
		return nil
	}
	return p.leftovers
}

// Filter returns a step's rows without those that earlier runs left.
func (h *History) Filter(s *step.Step, rows targets.Rows) targets.Rows {
	for _, l := range h.places[s.Place].all() {
		rows = l.filter(s, rows)
	}
	return rows
}

// Mismatch refuses input that has so far lacked the rows of a keyless load, unless it has proved to be another job's.
func (h *History) Mismatch(place plan.Place) error {
	all := h.places[place].all()
	for _, l := range all {
		if l.takes && l.keyless && !l.met() && !l.isAnotherJob(all) {
			return mustForget(l.load, "the input does not line up with the rows that load %s left in the table")
		}
	}
	return nil
}

const rowsAreGone = "the table no longer holds all the rows that load %s left in it"

func mustForget(load, format string) *pgerr.Error {
	return pgerr.New(pgerr.NotInPrerequisiteState, format, load).
		WithHint("Run that job again with only its refused lines changed. Or see `copyfan loads %s`, deal with its rows, and run `copyfan forget %[1]s`.", load)
}

// A Mark is a point that the history can return to.
type Mark struct {
	digest, derived Digest
	contents        int
}

// Mark returns the present point.
func (h *History) Mark() Mark { return Mark{h.digest, h.derived, len(h.contents)} }

// RollBackTo follows the removal of some steps, none of which Skips.
func (h *History) RollBackTo(m Mark, removed []*step.Step) {
	h.digest, h.derived, h.contents = m.digest, m.derived, h.contents[:m.contents]
	for _, s := range removed {
		// What the next statement there must skip depends on those that are left.
		if !slices.ContainsFunc(h.Applier.Steps.At(s.Place), func(s *step.Step) bool { return !s.Delete }) {
			delete(h.places, s.Place)
		}
	}
}
