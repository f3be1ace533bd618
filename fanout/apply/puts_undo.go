package apply

import (
	"context"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

func (p *puts) undo(ctx context.Context) error {
	s := p.step
	switch {
	case s.Delete:
		return p.restore(ctx)
	case probes(&p.Steps, s) && !s.Prepared: // nothing was put, and equal rows may have been there before
		return nil
	case s.Stored.Missing:
		if _, err := s.Link.Describe(ctx, s.Place.Name); pgerr.Is(err, pgerr.UndefinedTable) {
			return nil
		}
	}
	writes, err := p.review(ctx, writing)
	if err != nil {
		return err
	}
	unwrites, err := p.resume(ctx, unwriting)
	if err != nil {
		return err
	}
	return p.each(ctx, true, func(w *worker, batch int) error {
		if unwrites.isDone(batch) || !p.imports() && !p.mayHavePut(writes, batch) {
			return nil
		}
		return p.unlessDamaged(p.revert(w, unwrites.key(piece{batch: batch}), batch))
	})
}

func (p *puts) revert(w *worker, key string, batch int) error {
	s, saved := p.step, saving{old: &targets.Batch{}}
	rows, err := w.Read(s.Spooled, s.Dropped, batch)
	if err != nil || rows.Len() == 0 {
		return err
	}
	if p.savesOldRows() {
		if !p.saved.has(savedKey{step: s.ID, batch: batch}) { // so nothing was put
			return nil
		}
		if saved, err = p.saved.get(savedKey{step: s.ID, batch: batch}); err != nil {
			return err
		}
	}
	return p.sparing(w, key, func(ctx context.Context) (spared int64, err error) {
		_, err = ownPlan(s).inRuns(s, targets.RowsOf(rows), func(plan targets.Plan, run targets.Rows) (targets.Written, error) {
			return targets.Written{}, targets.Each(run, func(b *targets.Batch) error {
				changed, err := s.Link.Store.Revert(ctx, plan, b, saved.old, p.options())
				spared += changed
				return err
			})
		})
		return spared, err
	})
}

// sparing does a batch of an undo, whose work counts the rows that it spares.
func (p *puts) sparing(w *worker, key string, work func(context.Context) (int64, error)) error {
	var spared int64
	err := w.try(func(ctx context.Context) error {
		return p.exec(ctx, key, "", func() (err error) {
			spared, err = work(ctx)
			return err
		})
	})
	if err == nil {
		p.spare(spared)
	}
	return err
}

// restore puts back the rows that a delete saved, unless others have taken their keys.
func (p *puts) restore(ctx context.Context) error {
	s := p.step
	if !s.Prepared {
		return nil
	}
	removals, err := p.review(ctx, removing)
	if err != nil {
		return err
	}
	restores, err := p.resume(ctx, restoring)
	if err != nil {
		return err
	}
	return p.each(ctx, false, func(w *worker, batch int) error {
		// The undo of a write that did the delete's work has removed rows of any batch.
		if restores.isDone(batch) || !s.Refresh && !p.mayHavePut(removals, batch) {
			return nil
		}
		images, err := w.whole(batch)
		if err != nil {
			return p.unlessDamaged(err)
		}
		return p.sparing(w, restores.key(piece{batch: batch}), func(ctx context.Context) (spared int64, err error) {
			_, taken, err := s.Link.Store.Add(ctx, s.Plan, images, p.options())
			for _, t := range taken {
				if !t.Same && !s.Refresh { // or that undo has counted it
					spared++
				}
			}
			return spared, err
		})
	})
}
