package fanout

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A rerun is what a transaction knows of the earlier loads that left rows in one place.
type rerun struct {
	seen []string // their IDs
	// lineUps, oldest first, each take one earlier load's rows out of the input.
	// What passes one is what the next load was given.
	lineUps []*leftover
}

func (r *rerun) isFirstRun() bool { return r == nil || len(r.seen) == 0 }
func (r *rerun) skipping() bool   { return r != nil && len(r.lineUps) > 0 }

// unproven reports whether rows that an earlier keyless load left are yet to be met in the input.
func (r *rerun) unproven() bool { return r.mismatch() != nil }

// mismatch refuses input that lacks the rows of a keyless load, unless it has proved to be another job's.
func (r *rerun) mismatch() error {
	for _, l := range r.all() {
		if l.keyless && !l.met() && !r.isAnotherJobThan(l) {
			return mustForget(l.load, "the input does not line up with the rows that load %s left in the table")
		}
	}
	return nil
}

// isAnotherJobThan reports whether the input has none of a load's rows, and all those of one that ran beside it.
func (r *rerun) isAnotherJobThan(l *leftover) bool {
	return l.skippedBy == nil && slices.ContainsFunc(r.lineUps, (*leftover).met) &&
		!slices.ContainsFunc(r.lineUps, func(other *leftover) bool { return other.met() && other.mayBeRunOf(l) })
}

func mustForget(load, format string) *pgerr.Error {
	return pgerr.New(pgerr.NotInPrerequisiteState, format, load).
		WithHint("Run that job again with only its refused lines changed. Or see `copyfan loads %s`, deal with its rows, and run `copyfan forget %[1]s`.", load)
}

// filter returns a step's rows without those that earlier runs left.
func (r *rerun) filter(s *step, rows targets.Rows) targets.Rows {
	rows = tap{rows, func(b *targets.Batch) error {
		if s.sample.Len() == 0 {
			s.sample.Reset(b.Width)
			s.sample.AddRows(b, 0, 1)
		}
		return nil
	}}
	for _, l := range r.all() {
		if !s.overwrites() {
			rows = l.over(s, rows)
		}
	}
	if s.verifier != nil {
		rows = tap{rows, s.verifier.expect}
	}
	return rows
}

func planOf(r *ledger.Record) (p plan, err error) {
	if len(r.Plan) > 0 {
		err = json.Unmarshal(r.Plan, &p)
	}
	return p, err
}

// lookBack finds the rows that earlier runs left where a step is about to write.
// The transaction's first statement on a table also waits for any other that is emptying it.
func (t *Txn) lookBack(ctx context.Context, s *step, first bool) error {
	j := t.job
	c := claim{places: []Place{s.Place}}
	if !s.Keyed || s.Mode != deferred { // keyed rows can be spooled meanwhile
		c.exclude(soleTag(s.Place))
	}
	if !s.Keyed && s.Mode == stream {
		// Its rerun may start while it is still draining, and must not miss its last batches.
		c.ownTable(s.Place)
		c.exclude(schemaTag(s.Place))
	}
	if t.reruns[s.Place] != nil && c.locks == nil {
		return nil
	}
	if first {
		c.exclude(emptyingTag(s.Table))
	}
	left, err := j.await(ctx, c)
	if err == nil && len(left) > 0 && !slices.Contains(c.excluding, soleTag(s.Place)) {
		c.exclude(soleTag(s.Place))
		left, err = j.await(ctx, c)
	}
	if err != nil || t.reruns[s.Place] != nil {
		return err
	}
	r := &rerun{}
	for _, earlier := range left {
		r.seen = append(r.seen, earlier.ID)
		if s.Refresh {
			continue
		}
		l, err := t.lineUpWith(ctx, s, earlier)
		if err != nil {
			return blame(s.Place.Target, err)
		}
		if l != nil {
			r.lineUps = append(r.lineUps, l)
		}
	}
	if t.reruns == nil {
		t.reruns = map[Place]*rerun{}
	}
	t.reruns[s.Place] = r
	return nil
}

// lineUpWith returns what skips an earlier load's rows, or nil if they need no skipping.
func (t *Txn) lineUpWith(ctx context.Context, s *step, earlier *ledger.Record) (*leftover, error) {
	p, err := planOf(earlier)
	steps := slices.DeleteFunc(p.at(s.Place), func(old *step) bool { return !old.leftBatches() })
	if err != nil || len(steps) == 0 || s.overwrites() {
		return nil, err
	}
	dir, _, err := t.engine.spoolOf(earlier.ID)
	if err != nil {
		return nil, err
	}
	done, err := t.engine.markers(ctx, earlier.ID, dir, s.Place.Target)
	if err != nil {
		return nil, err
	}
	l := t.job.newLeftover(earlier.ID, p.Follows)
	var rows int64
	for _, old := range steps {
		if !old.Keyed && (old.Torn || old.OnConflict != targets.ConflictError) {
			return nil, mustForget(earlier.ID, "load %s left rows in the table that cannot be told from the input's")
		}
		l.keyless = l.keyless || !old.Keyed
		for i := range old.Batches {
			if note, ok := readNote(done[batchKey(old, writing, i)]); ok && !done.has(old, unwriting, i) {
				l.batches, rows = append(l.batches, note), rows+int64(note.rows)
			}
		}
	}
	// Someone may have cleaned up by hand, and then skipping those rows would lose them.
	switch count, err := t.countUpTo(ctx, s, nil, max(rows, 1)); {
	case err != nil:
		return nil, err
	case count == 0, rows == 0 && !l.keyless:
		return nil, nil
	case count < rows || rows == 0:
		return nil, mustForget(earlier.ID, rowsAreGone)
	}
	t.notify(pgerr.Notice{Message: fmt.Sprintf("load %s left %s in %s, which will not be stored again", earlier.ID, counted(rows, "row", "rows"), s.Place)})
	return l, nil
}

// leftBatches reports whether an ended step's markers are kept, for a rerun to skip those batches.
func (s *step) leftBatches() bool {
	return !s.overwrites() && (s.Stays || s.Mode == stream && s.Batches > 0)
}

// countUpTo counts the rows in a step's table, in the transaction that would otherwise be in the way.
func (t *Txn) countUpTo(ctx context.Context, s *step, where []targets.Condition, limit int64) (count int64, err error) {
	err = t.reading(ctx, s.Place.Target, func(tx targets.Tx) error {
		count, err = tx.Count(ctx, targets.Query{Table: s.table, Where: where, Keys: s.Options.Keys, Limit: limit})
		return err
	})
	return count, err
}

// settleReruns checks, at the commit, that the input has allowed for every earlier load's
// rows, and notes the loads that this one deals with.
func (t *Txn) settleReruns(ctx context.Context, places []Place, left []*ledger.Record) error {
	p := &t.job.plan
	for _, place := range places {
		r, steps := t.reruns[place], p.at(place)
		emptied := slices.ContainsFunc(steps, func(s *step) bool { return s.deletesAll() || s.Refresh }) || slices.Contains(t.schema.dropped(), place)
		writes := slices.ContainsFunc(steps, func(s *step) bool { return !s.Delete })
		if err := r.mismatch(); err != nil && writes && !emptied {
			return err
		}
		for _, l := range r.all() {
			if emptied || l.skippedBy == nil {
				continue
			}
			if !slices.ContainsFunc(left, func(earlier *ledger.Record) bool { return earlier.ID == l.load }) {
				return changedMeanwhile(l.load)
			}
			if err := t.checkSkipped(ctx, l); err != nil {
				return blame(place.Target, err)
			}
		}
		for _, earlier := range left {
			if !hasAny(earlier, []string{leftTag(place)}) || !emptied && !writes {
				continue
			}
			i := slices.IndexFunc(r.all(), func(l *leftover) bool { return l.load == earlier.ID })
			completes := i >= 0 && r.lineUps[i].met()
			known := r != nil && slices.Contains(r.seen, earlier.ID)
			switch {
			case emptied || completes:
			case i >= 0 || earlier.Unanswered:
				continue // its own rerun may yet come
			case !known && slices.ContainsFunc(steps, func(s *step) bool { return !s.Keyed && s.Mode != stream }):
				return changedMeanwhile(earlier.ID)
			case !known && earlier.Digest != t.job.snapshot().Digest && slices.ContainsFunc(steps, func(s *step) bool { return !s.overwrites() }):
				continue // it ended partial after this load began, and may be another job's
			}
			p.Closes = append(p.Closes, closure{Load: earlier.ID, Place: place, Completes: completes})
		}
	}
	return nil
}

const rowsAreGone = "the table no longer holds all the rows that load %s left in it"

// checkSkipped makes sure that the rows which were taken out of the input are in the table, and
// will stay. A job that deletes its day's rows first has removed them, however many others there are.
func (t *Txn) checkSkipped(ctx context.Context, l *leftover) error {
	s := l.skippedBy
	if slices.ContainsFunc(t.planned().at(s.Place), func(d *step) bool { return d.Delete && d.Mode == deferred && d.Rows > 0 && d.ID < s.ID }) {
		return mustForget(l.load, "the DELETE may remove rows that load %s left in the table, and that would not be stored again")
	}
	for _, w := range l.witnesses {
		missing, err := w.missing(ctx, t)
		if err != nil {
			return err
		}
		if missing > 0 {
			return mustForget(l.load, rowsAreGone).WithDetail("%s been deleted or changed.", counted(missing, "has", "have"))
		}
	}
	return nil
}

func (r *rerun) all() []*leftover {
	if r == nil {
		return nil
	}
	return r.lineUps
}

func changedMeanwhile(load string) error {
	return pgerr.New(pgerr.SerializationFailure, "what load %s left in the table changed while this load was running", load).
		WithHint("See `copyfan loads %s`, and run this job again.", load)
}
