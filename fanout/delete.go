package fanout

import (
	"context"
	"crypto/rand"
	"slices"
	"sync/atomic"

	"copyfan/fanout/keyset"
	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Truncate empties tables. As in PostgreSQL, every table that refers to one must be among them.
func (t *Txn) Truncate(ctx context.Context, tables []*Table) error {
	var steps []*step
	for _, table := range tables {
		more, err := t.deleteSteps(table, nil)
		if err != nil {
			return t.note(err)
		}
		steps = append(steps, more...)
	}
	for _, s := range steps {
		s.Truncate = true
	}
	steps, err := referrersFirst(steps)
	if err == nil {
		err = t.runDeletes(ctx, steps)
	}
	return t.note(err)
}

// referrersFirst orders deletes so that no row is deleted while another points at it.
func referrersFirst(steps []*step) ([]*step, error) {
	var ordered, path []*step
	var visit func(s *step) error
	visit = func(s *step) error {
		if slices.Contains(ordered, s) || slices.Contains(path, s) {
			return nil
		}
		path = append(path, s)
		for _, referrer := range s.table.Referrers {
			i := slices.IndexFunc(steps, func(other *step) bool { return other.Place == Place{s.Place.Target, referrer.Table} })
			if i < 0 {
				return blame(s.Place.Target, pgerr.New(pgerr.FeatureNotSupported, "cannot truncate a table referenced in a foreign key constraint").
					WithDetail("Table %q references %q.", referrer.Table, s.Place.Name).
					WithHint("Truncate table %q at the same time.", referrer.Table))
			}
			if err := visit(steps[i]); err != nil {
				return err
			}
		}
		ordered = append(ordered, s)
		return nil
	}
	for _, s := range steps {
		if err := visit(s); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}

func (t *Txn) deleteFrom(ctx context.Context, table *Table, where []targets.Condition, alone bool) (int64, error) {
	steps, err := t.deleteSteps(table, where)
	if err != nil {
		return 0, t.note(err)
	}
	for _, s := range steps {
		if err := t.refuseLastingDelete(s); err != nil {
			return 0, t.note(blame(s.Place.Target, err))
		}
		s.Counted = s.Mode == deferred && !alone
	}
	if t.isNewTo(table) {
		if err := t.awaitClaim(ctx, claim{excluding: []string{emptyingTag(table.Name)}}); err != nil {
			return 0, t.note(err)
		}
	}
	if err := t.runDeletes(ctx, steps); err != nil {
		return 0, t.note(err)
	}
	return steps[0].Rows, nil
}

// refuseLastingDelete refuses a deferred delete whose rows could not be put back.
func (t *Txn) refuseLastingDelete(s *step) error {
	if s.Mode != deferred {
		return nil
	}
	if !s.Keyed && len(s.Where) > 0 {
		return pgerr.New(pgerr.FeatureNotSupported, "DELETE with WHERE needs a primary key on %q, so that it can be undone", s.Place.Name)
	}
	for _, referrer := range s.table.Referrers {
		if referrer.Cascades && !slices.ContainsFunc(t.planned().at(Place{s.Place.Target, referrer.Table}), (*step).deletesAll) {
			return pgerr.New(pgerr.FeatureNotSupported, "DELETE would cascade to %q, which could not be undone", referrer.Table).
				WithHint("Empty that table first, in the same transaction.")
		}
	}
	return nil
}

func (t *Txn) deleteSteps(table *Table, where []targets.Condition) (steps []*step, err error) {
	for i := range table.Places {
		if table.stored[i].Missing {
			return nil, blame(table.Places[i].Target, pgerr.New(pgerr.UndefinedTable, "relation %q does not exist", table.Places[i].Name))
		}
		s := t.newStep(table, i)
		traits := t.engine.Traits(s.Place.Target)
		s.Delete, s.Mode = true, live
		if limited(traits) {
			s.Mode = deferred
		}
		if s.Where, err = table.storedConditions(i, traits, where); err != nil {
			return nil, err
		}
		if err := t.engine.bind(s, table.stored[i]); err != nil {
			return nil, err
		}
		if s.table.NoRollback && !table.Stream {
			return nil, blame(s.Place.Target, cannotRollBack(s))
		}
		steps = append(steps, s)
	}
	return steps, nil
}

func (t *Txn) runDeletes(ctx context.Context, steps []*step) (err error) {
	for _, s := range steps {
		if s.Mode == deferred {
			q := s.query()
			if s.Truncate && len(q.Keys) == 0 && len(t.planned().at(s.Place)) == 0 {
				// No count is reported, so all that matters is whether the rows fit one transaction.
				q.Limit = int64(t.engine.Traits(s.Place.Target).MaxTxRows) + 1
			}
			if s.Rows, err = t.countDeferred(ctx, s.Place, q); err != nil {
				return err
			}
		}
		if err := t.add(ctx, s); err != nil {
			return err
		}
		if s.Mode == deferred && s.Truncate {
			if err := t.job.announceEmptying(s.Table); err != nil {
				return err
			}
		}
		// A load that is being recovered may need the locks that this one is about to take.
		if s.Mode == live && !t.liveOn(s.Place.Target).isOpen() {
			if _, err := t.job.await(ctx, claim{excluding: []string{soleTag(s.Place)}}); err != nil {
				return err
			}
		}
		if s.Mode == live {
			tx, err := t.open(ctx, t.liveOn(s.Place.Target), false)
			if err == nil {
				s.Rows, err = tx.Delete(ctx, s.query())
			}
			if err != nil {
				return blame(s.Place.Target, err)
			}
		}
	}
	return nil
}

// applyDelete saves the rows that a deferred delete picks, and then removes them.
func (j *job) applyDelete(ctx context.Context, s *step, done landed) error {
	if !s.Prepared {
		if err := j.saveOldRows(ctx, s); err != nil {
			return err
		}
	}
	switch {
	case s.Refresh:
		return nil
	case s.Keyed:
		return j.deleteKeys(ctx, s, removing, nil, func(i int) bool { return !done.has(s, removing, i) })
	}
	return j.clear(ctx, s)
}

func (j *job) saveOldRows(ctx context.Context, s *step) error {
	q := s.query()
	q.Image = true
	err := j.engine.retry(ctx, nil, func(ctx context.Context) error {
		if s.rows != nil {
			s.rows.Remove()
		}
		s.rows = j.dir.NewRows(s.file("rows"))
		c := cutter{engine: j.engine, traits: j.target(s).Traits(), rows: s.rows}
		save := func(b *targets.Batch) error {
			j.worked()
			return c.add(b)
		}
		if err := j.engine.aside(ctx, s.Place.Target, j.id, func(tx targets.Tx) error { return tx.Scan(ctx, q, save) }); err != nil {
			return err
		}
		return c.into(s)
	})
	if err == nil {
		err = s.checkDeleted(int64(s.rows.Count()))
	}
	if err == nil {
		err = s.rows.Sync()
	}
	if err != nil {
		return err
	}
	s.Prepared, s.Batches = true, s.rows.Len()
	return j.save(ledger.Committing, onDisk)
}

// deleteKeys deletes the rows with the keys of the step's picked batches, last first
// when rows may point at earlier ones.
func (j *job) deleteKeys(ctx context.Context, s *step, p phase, except targets.Bitmap, picked func(int) bool) error {
	w := j.windowFor(s)
	order := slices.DeleteFunc(scatter(s.Batches, w.most == 1), func(i int) bool { return !picked(i) })
	slices.Reverse(order)
	var damage atomic.Pointer[pgerr.Error]
	err := j.inParallel(ctx, s, w, order, func(ctx context.Context, reader *batchReader, i int) error {
		b, err := reader.read(s.rows, except, i)
		if p == unwriting && pgerr.Is(err, pgerr.DataCorrupted) {
			damage.Store(pgerr.From(err)) // the other batches can still be taken back
			return nil
		}
		if err != nil || b.Len() == 0 {
			return err
		}
		return j.once(ctx, s.Place.Target, batchKey(s, p, i), "", func(tx targets.Tx) error { return tx.DeleteKeys(ctx, s.plan, b) })
	})
	if err == nil && damage.Load() != nil {
		return damage.Load()
	}
	return err
}

// clear empties a table a batch at a time, for when no keys are at hand.
func (j *job) clear(ctx context.Context, s *step) error {
	q := targets.Query{Table: s.table, Keys: s.Options.Keys, Limit: int64(j.target(s).Traits().MaxTxRows), Left: &targets.Estimate{}}
	for {
		var deleted int64
		err := j.engine.retry(ctx, nil, func(ctx context.Context) error {
			// Deleting twice does no harm, so the marker is only there to fence.
			return j.once(ctx, s.Place.Target, string(clearing)+":"+rand.Text(), "", func(tx targets.Tx) (err error) {
				deleted, err = tx.Delete(ctx, q)
				return err
			})
		})
		switch {
		case pgerr.Is(err, pgerr.ProgramLimitExceeded) && q.Limit > 1:
			q.Limit /= 2
		case err != nil || deleted == 0:
			return err
		}
	}
}

// pairRefreshes finds each "delete all, then load once" on a store that overwrites.
// There the new items are written first and only the others deleted, so that the
// table is never empty and no item is paid for twice. A delete by key templates saves
// only its route's items, so the write must still look for others under its keys.
func (p *plan) pairRefreshes(e *Engine) {
	for _, s := range p.Steps {
		if steps := p.at(s.Place); s.deletesAll() && e.Traits(s.Place.Target).PutsOnly && len(steps) == 2 && steps[0] == s {
			s.Refresh = s.Keyed && len(s.Options.Keys) == 0 && !steps[1].Delete && steps[1].Keyed && steps[1].Mode == deferred
		}
	}
}

// replacedBy returns the delete that a write does the work of, or nil.
func (p *plan) replacedBy(s *step) *step {
	if first := p.at(s.Place)[0]; first != s && first.Delete && first.Refresh {
		return first
	}
	return nil
}

// prune deletes the old rows whose keys are not among the new ones.
func (j *job) prune(ctx context.Context, old, fresh *step, done landed) error {
	if err := j.revive(ctx, old); err != nil {
		return err
	}
	set := keyset.New(j.dir, j.engine.share(4, 0, 8<<20))
	defer set.Close()
	var key []byte
	var position int64
	// The old rows come first, so that their positions are their places in the spool.
	for _, s := range []*step{old, fresh} {
		err := targets.Each(&spooledRows{step: s}, func(b *targets.Batch) error {
			for row := range b.Len() {
				key = s.plan.AppendKey(key[:0], b, row)
				if err := set.Add(key, position); err != nil {
					return err
				}
				position++
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	var kept targets.Bitmap
	if err := set.Repeats(func(earlier, _ int64) { kept.Set(int(earlier)) }); err != nil {
		return err
	}
	return j.deleteKeys(ctx, old, removing, kept, func(i int) bool { return !done.has(old, removing, i) })
}
