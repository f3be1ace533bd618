package rerun

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"copyfan/fanout/ledger"
	"copyfan/fanout/lock"
	"copyfan/fanout/plan"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
)

// Lock takes the locks that the load needs in order to commit, once no earlier run of it is in doubt. If it
// repeats one that was stored and never answered, it returns that one, whose place this load takes. dropped are the tables that it drops.
func (h *History) Lock(ctx context.Context, locks []lock.Lock, dropped []plan.Place) (joined string, err error) {
	a := h.Applier
	places := plan.LeftBy(step.Stored(a.Steps.All()))
	// A load that has keys is known by those alone. Another with equal rows is no rerun of it, nor it of another.
	hasKeys := slices.ContainsFunc(h.contents, isKey)
	accumulates := !hasKeys && slices.ContainsFunc(a.Steps.All(), (*step.Step).Accumulates)
	a.Load.Update(func(r *ledger.Record) {
		r.Digest, r.Outline.Left, r.Outline.Closes, r.Outline.Contents = cmp.Or(h.digest, h.derived).of(r.User), nil, nil, h.contents
		if r.Outline.Derived = ""; h.derived != (Digest{}) {
			r.Outline.Derived = h.derived.of(r.User)
		}
		if r.Revision++; accumulates {
			r.Outline.Left = places
		}
	})
	request := lock.Request{Locks: locks}
	for _, place := range dropped {
		places = append(places, plan.Left{Place: place})
	}
	for _, left := range places {
		if accumulates || h.empties(left.Place, dropped) || !h.IsFirstRun(left.Place) {
			request.Find = append(request.Find, ledger.LeftTag(left.Place))
		}
		if h.Skips(left.Place) {
			request.Locks = append(request.Locks, lock.OnRows(left.Place, lock.Sole))
		}
	}
	found, err := h.ask(ctx, request, accumulates)
	for i := 0; err == nil && joined == "" && i < len(found); i++ {
		if accumulates && h.repeats(found[i]) {
			joined, err = h.join(ctx, found[i])
		}
	}
	for i := 0; err == nil && joined == "" && i < len(places); i++ {
		err = h.settle(ctx, places[i].Place, found, h.empties(places[i].Place, dropped))
	}
	if err == nil && hasKeys {
		err = h.saveKeys()
	}
	return joined, err
}

// DigestLock is held from a load's commit until it is known whether its client got the answer.
func DigestLock(r *ledger.Record) lock.Lock { return lock.OnContent(r.Digest) }

func (h *History) ask(ctx context.Context, request lock.Request, accumulates bool) ([]*ledger.Record, error) {
	a := h.Applier
	if !accumulates {
		return a.Ask(ctx, request)
	}
	// The same rows from a client that is still there are a load of their own, and not a first run.
	digest := lock.Request{Locks: []lock.Lock{DigestLock(a.Load.Record())}, Always: true, Passes: func(id string) bool {
		other := a.Load.Journal.Holding(id)
		return other != nil && other.HasClient()
	}}
	if len(request.Locks) == 0 {
		digest.Find = request.Find
		return a.Ask(ctx, digest)
	}
	if _, err := a.Ask(ctx, digest); err != nil {
		return nil, err
	}
	return a.Ask(ctx, request)
}

func (h *History) empties(place plan.Place, dropped []plan.Place) bool {
	steps := h.Applier.Steps.At(place)
	return h.Applier.Steps.Emptied(place) != nil || len(steps) > 0 && steps[0].Refresh || slices.Contains(dropped, place)
}

// repeats reports whether the load is the same as an earlier one that was never answered.
func (h *History) repeats(earlier *ledger.Record) bool {
	own := h.Applier.Load.Record()
	if earlier.Outline.Version1 { // its digest was of another kind, so it is the rows in the table that must decide
		return earlier.Unanswered && earlier.User == own.User && earlier.Rows == own.Rows && earlier.Bytes == own.Bytes
	}
	return earlier.Unanswered && earlier.Digest == own.Digest
}

// join returns an earlier run if the load would store its rows a second time, and nothing else is left to do.
func (h *History) join(ctx context.Context, earlier *ledger.Record) (joined string, err error) {
	id := earlier.ID
	// Of two reruns at once, only the first repeats that one.
	if err := h.Applier.Locks.Acquire(ctx, lock.OnContent(id)); err != nil {
		return "", err
	}
	switch earlier, err = h.Applier.Load.Journal.Get(ctx, id); {
	case errors.Is(err, ledger.ErrNotFound): // the ledger has lost its data, and the record will be put back
		return "", changedMeanwhile(id)
	case err != nil, !earlier.Unanswered:
		return "", err
	}
	// Where only the derived rows differ, this may be a rerun or a new job, so it is safe neither to join nor to double rows.
	differs := earlier.Outline.Derived != h.Applier.Load.Outline().Derived && !earlier.Outline.Version1
	switch v, err := h.judge(ctx, earlier, differs); {
	case err != nil:
		return "", err
	case differs && v.doublesKeyless:
		return "", pgerr.New(pgerr.NotInPrerequisiteState, "load %s, whose client never got its answer, has stored the same rows in a table with no key", id).
			WithHint("If this is a rerun of that job, it is not needed. If it is a new one, run `copyfan forget %s` first.", id)
	case differs:
		return "", nil
	case v.doubles && !v.lacks:
		joined = earlier.ID
	case earlier.Outline.Version1: // it may be another job's
		return "", nil
	case v.doublesKeyless:
		return "", pgerr.New(pgerr.NotInPrerequisiteState, "the tables hold only some of the rows that load %s, an earlier run of this job, has stored", earlier.ID).
			WithHint("Delete the rest. To load all the rows again as they are, run `copyfan forget %s`.", earlier.ID)
	}
	for _, left := range earlier.Outline.Left {
		if joined != "" || len(left.Batches) == 0 {
			h.close(plan.Closure{Load: earlier.ID, Place: left.Place, Completes: joined != ""})
		}
	}
	return joined, nil
}

// A verdict is what the tables say of an earlier run.
type verdict struct {
	doubles, doublesKeyless bool // were the load to commit
	lacks                   bool // something that it stored is no longer there
}

func (h *History) judge(ctx context.Context, earlier *ledger.Record, givenOnly bool) (v verdict, err error) {
	steps := &h.Applier.Steps
	for _, s := range steps.All() {
		replaced := s.Refresh && !earlier.Outline.Version1 && earlier.Outline.LeftIn(s.Place) == nil
		v.lacks = v.lacks || replaced
	}
	var rewritten [][]*step.Step
	adds := func(s *step.Step) bool {
		return !s.Idempotent() && s.Rows > 0 && s.Mode != plan.Stream && (!givenOnly || !s.Derived)
	}
	for _, like := range alike(steps.Where(adds)) {
		found, err := h.doubled(ctx, like)
		if err != nil {
			return v, like[0].Link.Wrap(err)
		}
		if found == none && h.deletesIn(like[0].Place) {
			rewritten = append(rewritten, like)
			continue
		}
		v.doubles, v.lacks = v.doubles || found >= some, v.lacks || found == none || found == some
		v.doublesKeyless = v.doublesKeyless || found >= some && !like[0].Keyed
	}
	for i := 0; v.doubles && !v.lacks && i < len(rewritten); i++ {
		found, err := h.committed(ctx, rewritten[i])
		if err != nil {
			return v, err
		}
		v.lacks = found == none || found == some
	}
	return v, nil
}

// settle checks that the input has allowed for every earlier load's rows in a place, and notes the loads that this one deals with.
func (h *History) settle(ctx context.Context, place plan.Place, found []*ledger.Record, emptied bool) error {
	p := h.places[place]
	if !emptied {
		if err := h.checkLeftovers(ctx, place, found); err != nil {
			return err
		}
	}
	for _, earlier := range found {
		i := slices.IndexFunc(p.all(), func(l *leftover) bool { return l.load == earlier.ID })
		completes := i >= 0 && p.leftovers[i].met()
		switch {
		case earlier.Outline.LeftIn(place) == nil:
		case emptied || completes || p != nil && slices.Contains(p.gone, earlier.ID):
			h.close(plan.Closure{Load: earlier.ID, Place: place, Completes: completes})
		case p == nil || earlier.Unanswered || slices.Contains(p.seen, earlier.ID):
		case slices.ContainsFunc(h.Applier.Steps.At(place), func(s *step.Step) bool { return !s.Delete && !s.Keyed && s.Mode != plan.Stream }):
			return changedMeanwhile(earlier.ID) // it has ended partial since this load began
		}
	}
	return nil
}

func (h *History) checkLeftovers(ctx context.Context, place plan.Place, found []*ledger.Record) error {
	if err := h.Mismatch(place); err != nil {
		return err
	}
	for _, l := range h.places[place].all() {
		if l.skippedBy == nil {
			continue
		}
		if !slices.ContainsFunc(found, func(r *ledger.Record) bool { return r.ID == l.load && r.Outline.LeftIn(place) != nil }) {
			return changedMeanwhile(l.load)
		}
		if err := l.checkSkipped(ctx); err != nil {
			return l.skippedBy.Link.Wrap(err)
		}
	}
	return nil
}

func (h *History) close(c plan.Closure) {
	h.Applier.Load.Amend(func(o *plan.Outline) { o.Closes = append(slices.Clip(o.Closes), c) })
}

func changedMeanwhile(load string) error {
	return pgerr.New(pgerr.SerializationFailure, "what load %s left in the table changed while this load was running", load).
		WithHint("See `copyfan loads %s`, and run this job again.", load)
}
