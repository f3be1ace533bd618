package apply

import (
	"context"

	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A delete in batches saves each row in the transaction that removes it, so its undo puts back exactly what it took.

func (b *batches) delete(ctx context.Context) error {
	s := b.step
	p, err := b.resume(ctx, removing)
	switch {
	case err != nil:
		return err
	case s.Stored.SelfCascades:
		return pgerr.New(pgerr.FeatureNotSupported, "a delete from %q cascades to its own rows, which could not be undone", s.Place.Name).
			WithHint("Delete few enough rows for one transaction of the target, or drop that foreign key first.")
	case s.Stored.Identity() == nil:
		return b.alone(ctx, func(w *worker) error { return p.deleteInRounds(w) })
	case !s.Prepared && !s.Listed:
		s.Version1 = false
		err = b.spoolMatches(ctx, s, s.Stored.Identity())
	}
	if err != nil {
		return err
	}
	return b.eachLent(ctx, true, 3*b.spooledBytes(), func(w *worker, l *lender, batch int) error {
		keys, err := w.whole(batch)
		if err != nil {
			return err
		}
		return p.land(w, b.all(batch), func(at piece) *task {
			room := &loan{lender: l}
			return &task{saves: true, saved: room.giveBack, work: func(ctx context.Context, tx targets.Tx) (saving, error) {
				q, removed := s.Query(), &targets.Batch{}
				q.Truncate, q.Among = false, &targets.Among{Plan: s.Plan, Rows: keys.Slice(at.from, at.to)}
				q.Removed = func(rows *targets.Batch) error {
					if err := room.take(ctx); err != nil {
						return err
					}
					return gather(removed, rows)
				}
				_, err := tx.Delete(ctx, q)
				return saving{old: removed}, err
			}}
		})
	})
}

// spoolMatches makes the rows that a delete picks its own, in some columns or, with none, as images.
func (a *Applier) spoolMatches(ctx context.Context, s *step.Step, columns []targets.Column) error {
	q, listed, listedPlan := s.Query(), s.Spooled, s.Plan
	q.Image, q.Columns, s.Columns = columns == nil, columns, columns
	if listed != nil { // which stay until the journal no longer names them
		s.Spooled, s.Rewrites = nil, s.Rewrites+1
	}
	if err := s.Bind(s.Stored); err != nil {
		return err
	}
	err := s.Link.Read(ctx, func(r targets.Reader) error {
		return a.Intake.Spool(s, func(add func(*targets.Batch) error) error {
			emit := func(b *targets.Batch) error {
				a.Load.Worked()
				return add(b)
			}
			if !s.Listed {
				return r.Scan(ctx, q, emit)
			}
			return targets.Each(step.Batches(listed, nil), func(b *targets.Batch) error {
				q.Among = &targets.Among{Plan: listedPlan, Rows: b}
				return s.Link.ScanAmong(ctx, r, q, emit)
			})
		})
	})
	if err == nil {
		err = s.CheckDeleted(int64(s.Spooled.Count()))
	}
	if err != nil {
		return err
	}
	s.Prepared = true
	return a.saveStep(s)
}

// remove deletes the rows of a query, and returns their images.
func remove(ctx context.Context, tx targets.Tx, q targets.Query) (*targets.Batch, error) {
	removed := &targets.Batch{}
	q.Removed = func(b *targets.Batch) error { return gather(removed, b) }
	_, err := tx.Delete(ctx, q)
	return removed, err
}

// deleteInRounds serves a table in which nothing tells the rows apart. Each round is a batch.
func (p *pass) deleteInRounds(w *worker) error {
	r := p.newRounds(p.step.Query())
	var total int64
	for batch := 0; !r.finished; batch++ {
		removed, err := r.next(w, piece{batch: batch}, nil)
		if err != nil {
			return err
		}
		total += int64(removed.Len())
		if err := p.step.CheckDeleted(total); err != nil {
			return err
		}
	}
	return nil
}

// rounds removes the rows of a query, as many in each transaction as fit.
type rounds struct {
	*pass
	query    targets.Query
	finished bool
}

func (p *pass) newRounds(q targets.Query) *rounds {
	q.Truncate, q.Limit, q.Left = false, int64(p.step.Link.MaxTxRows), &targets.Estimate{}
	return &rounds{pass: p, query: q}
}

// A sieve puts back those of some removed rows that should have stayed, and returns the others.
type sieve func(ctx context.Context, tx targets.Tx, removed *targets.Batch) (*targets.Batch, error)

// next does one round, unless it has been done, and returns the rows that it removed. sift may be nil.
func (r *rounds) next(w *worker, at piece, sift sieve) (removed *targets.Batch, err error) {
	got, tries := r.known(at), 0
	for got == absent {
		got, err = r.exec(w, at, task{saves: true, work: func(ctx context.Context, tx targets.Tx) (saved saving, err error) {
			tries++
			r.query.Left.None = false
			saved.old, err = remove(ctx, tx, r.query)
			if err == nil && sift != nil {
				saved.old, err = sift(ctx, tx, saved.old)
			}
			return saved, err
		}})
		if IsTooLarge(err) && r.query.Limit > 1 {
			r.query.Limit /= 2
		} else if err != nil {
			return nil, err
		}
	}
	saved, err := r.saved.get(savedKey{r.step.ID, at.batch, got})
	if err != nil {
		return nil, err
	}
	// After several tries, the one that landed need not be the one that left None.
	r.finished = saved.old.Len() == 0 || tries == 1 && r.query.Left.None
	return saved.old, nil
}

// restore puts back the rows that a delete removed, unless others have taken their keys.
func (b *batches) restore(ctx context.Context) error {
	s := b.step
	if s.Version1 && s.Prepared && s.Stored.Key == nil {
		return b.restoreWholeTable(ctx)
	}
	removals, err := b.review(ctx, removing)
	if err != nil {
		return err
	}
	p, err := b.resume(ctx, restoring)
	if err != nil {
		return err
	}
	end := s.Batches
	if s.Stored.Identity() == nil {
		end = len(removals.batches) + 1 // the next round may be on its way
	}
	return b.eachUpTo(ctx, end, false, func(w *worker, batch int) error {
		return b.unlessDamaged(removals.settle(w, b.all(batch), func(at piece, got outcome) error {
			removed, err := b.removedBy(w, at, got)
			if err != nil {
				return err
			}
			return p.putBack(w, at, removed)
		}))
	})
}

func (b *batches) removedBy(w *worker, at piece, got outcome) (*targets.Batch, error) {
	if got == landed { // by version 1, which had spooled whole rows
		return w.whole(at.batch)
	}
	saved, err := b.saved.get(savedKey{b.step.ID, at.batch, got})
	return saved.old, err
}

func (p *pass) putBack(w *worker, at piece, images *targets.Batch) error {
	plan, err := planFor(p.step, p.step.ImageSpec())
	if err != nil || images.Len() == 0 {
		return err
	}
	at.from, at.to = 0, images.Len()
	return p.land(w, at, func(part piece) *task {
		return p.undoTask(func(ctx context.Context, tx targets.Tx) (int64, error) {
			written, err := p.write(ctx, tx, p.step, plan, targets.RowsOf(images.Slice(part.from, part.to)))
			return written.Skipped, err
		})
	})
}

// restoreWholeTable undoes a delete that version 1 began in a table with no key. It had spooled
// every row, and kept no track of which it removed, so the rest go before all are put back.
func (b *batches) restoreWholeTable(ctx context.Context) error {
	s := b.step
	if !s.Cleared {
		r := b.begin(clearing).newRounds(s.Query())
		err := b.alone(ctx, func(w *worker) (err error) {
			for batch := 0; err == nil && !r.finished; batch++ {
				_, err = r.next(w, piece{batch: batch}, nil)
			}
			return err
		})
		if s.Cleared = err == nil; s.Cleared {
			err = b.Load.Note(progressOf(s))
		}
		if err != nil {
			return err
		}
	}
	p, err := b.review(ctx, restoring)
	if err != nil {
		return err
	}
	return b.each(ctx, false, func(w *worker, batch int) error {
		images, err := w.whole(batch)
		if err != nil {
			return err
		}
		return p.putBack(w, piece{batch: batch}, images)
	})
}
