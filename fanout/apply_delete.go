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
