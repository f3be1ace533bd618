package apply

import (
	"context"
	"sync/atomic"
	"time"

	"copyfan/fanout/keyset"
	"copyfan/fanout/plan"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// puts is the writer for a store with no transactions. Whatever an undo must know is durable before a row is put.
type puts struct {
	crew
	fenced atomic.Int64 // when the load was last found to be this process's
}

// fenceAge is how long one check of the fence serves. A store asks before each request, and a check can take one of its own.
const fenceAge = 50 * time.Millisecond

func (p *puts) options() targets.PutOptions {
	return targets.PutOptions{Load: p.Load.ID, Fence: func() error {
		now := time.Now().UnixNano()
		if age := now - p.fenced.Load(); age >= 0 && age < int64(fenceAge) {
			return nil
		}
		err := p.Load.Fence()
		if err == nil {
			p.fenced.Store(now)
		}
		return err
	}}
}

// exec does work that is safe to repeat, and then logs its marker.
func (p *puts) exec(ctx context.Context, key, note string, work func() error) error {
	l := p.step.Link
	defer l.Enter(ctx)()
	p.markers.setUnsure(l, key, true)
	started := time.Now()
	err := work()
	p.Load.Journal.Observer.Attempted(l.Name, time.Since(started), err)
	if err != nil {
		return err
	}
	p.Load.Worked()
	if err = p.Load.Dir.AppendLine(markerLog(l.Name), p.markers.marker(key, note).Key+" "+note); err == nil {
		p.markers.setUnsure(l, key, false)
	}
	return err
}

// probes reports whether a write must first find which of its keys are taken. A put that is repeated after a lost
// reply meets its own row, so only that look tells whether an equal row was there before.
func probes(all *step.List, s *step.Step) bool {
	return s.Link.Store != nil && !s.Delete && !s.Creates && s.Plan.Keyed() &&
		s.OnConflict != targets.ConflictUpdate && replacedBy(all, s) == nil
}

// isConditional reports whether each put must fail if another writer has taken its key since.
func isConditional(all *step.List, s *step.Step) bool {
	return probes(all, s) && !s.Options.SoleWriter && (!s.Refresh || len(s.Options.Keys) > 0)
}

// savesOldRows reports whether each batch first saves the rows that it replaces.
func (p *puts) savesOldRows() bool {
	s := p.step
	return isUndone(s) && s.Plan.Keyed() && s.OnConflict == targets.ConflictUpdate && !s.Creates && replacedBy(&p.Steps, s) == nil
}

// imports reports whether the store takes the step's rows at once. An import has no conditions.
func (p *puts) imports() bool {
	return p.step.Options.BulkImport && isBatched(p.step) && !isConditional(&p.Steps, p.step)
}

func (p *puts) write(ctx context.Context) error {
	s := p.step
	if probes(&p.Steps, s) && !s.Prepared {
		if err := p.probe(ctx); err != nil {
			return err
		}
	}
	put := p.writeBatches
	if p.imports() {
		put = p.importAll
	}
	err := put(ctx)
	if old := replacedBy(&p.Steps, s); err == nil && old != nil {
		return p.prune(ctx, old)
	}
	return err
}

func (p *puts) writeBatches(ctx context.Context) error {
	writes, err := p.resume(ctx, writing)
	if err != nil {
		return err
	}
	return p.each(ctx, false, func(w *worker, batch int) error {
		if writes.isDone(batch) {
			return nil
		}
		return p.writeBatch(w, writes.key(piece{batch: batch}), batch)
	})
}

func (p *puts) writeBatch(w *worker, key string, batch int) error {
	s := p.step
	whole, err := w.whole(batch)
	if err != nil {
		return err
	}
	rows, note := p.kept(whole, p.all(batch)), ""
	if rows.Len() == 0 {
		return nil
	}
	if !isUndone(s) {
		note = noteOn(whole, s.Given()).String()
	}
	var written targets.Written
	err = w.try(func(ctx context.Context) error {
		if err := p.saveOldRows(ctx, batch, rows); err != nil {
			return err
		}
		return p.exec(ctx, key, note, func() (err error) {
			written, err = ownPlan(s).inRuns(s, targets.RowsOf(rows), func(plan targets.Plan, run targets.Rows) (targets.Written, error) {
				if isConditional(&p.Steps, s) {
					return p.add(ctx, plan, run)
				}
				return s.Link.Store.Put(ctx, plan, run, p.options())
			})
			return err
		})
	})
	if err == nil {
		p.wrote(rows.Len(), written)
		p.batchDone()
	}
	return err
}

func (p *puts) add(ctx context.Context, plan targets.Plan, rows targets.Rows) (total targets.Written, err error) {
	err = targets.Each(rows, func(b *targets.Batch) error {
		written, taken, err := p.step.Link.Store.Add(ctx, plan, b, p.options())
		total.Add(written)
		for _, t := range taken {
			switch {
			case t.Same: // the key was free, so an earlier try has put it
			case p.step.OnConflict == targets.ConflictSkip:
				total.Skipped++
			default:
				err = pgerr.Earlier(err, p.keyTaken(b.Lines[t.Row]))
			}
		}
		return err
	})
	return total, err
}

func (p *puts) keyTaken(line int64) error {
	return p.step.DuplicateKey(line).WithDetail("The table already has an item with this key.")
}

func (p *puts) saveOldRows(ctx context.Context, batch int, rows *targets.Batch) error {
	s, key := p.step, savedKey{step: p.step.ID, batch: batch}
	if !p.savesOldRows() || p.saved.has(key) { // a second look could find the batch's own rows
		return nil
	}
	read := func(q targets.Query, into *targets.Batch) error {
		q.Table, q.Among = s.Stored, &targets.Among{Plan: s.Plan, Rows: rows}
		return s.Link.ScanAmong(ctx, s.Link.Store, q, func(b *targets.Batch) error {
			into.Width = b.Width
			into.AddRows(b, 0, b.Len())
			return nil
		})
	}
	saved := saving{&targets.Batch{}, &targets.Batch{}}
	err := read(targets.Query{Image: true}, saved.old)
	if err == nil && s.Expects != nil {
		err = read(targets.Query{Columns: s.Expects.Columns, Whole: true}, saved.drawn)
	}
	if err != nil {
		return err
	}
	return p.saved.put(key, saved)
}

// probe refuses the first row whose key is taken, or drops all such rows.
func (p *puts) probe(ctx context.Context) error {
	s := p.step
	var err error
	present := int64(1)
	if s.Batches-p.first() > 1 { // one read may spare many
		present, err = s.Link.Count(ctx, targets.Query{Table: s.Stored, Limit: 1})
	}
	if err == nil && present > 0 {
		err = p.each(ctx, false, func(w *worker, batch int) error { return p.probeBatch(w, batch) })
	}
	if err != nil || s.Mode == plan.Stream {
		return err
	}
	s.Prepared = true
	return p.saveStep(s)
}

func (p *puts) probeBatch(w *worker, batch int) error {
	s := p.step
	rows, err := w.whole(batch)
	if err != nil {
		return err
	}
	var taken []int
	err = w.try(func(ctx context.Context) (err error) {
		taken, err = s.Link.Store.Existing(ctx, s.Plan, rows)
		return err
	})
	if err == nil && len(taken) > 0 && s.OnConflict == targets.ConflictError {
		err = p.keyTaken(rows.Lines[taken[0]])
	}
	if err != nil {
		return err
	}
	p.Load.Worked()
	p.count(func() {
		for _, row := range taken {
			if at := s.Spooled.FirstRow(batch-p.first()) + row; !s.Dropped.Has(at) {
				s.Dropped.Set(at)
				s.Written.Skipped++
			}
		}
	})
	return nil
}

func (p *puts) importAll(ctx context.Context) error {
	s := p.step
	imports, err := p.resume(ctx, importing)
	if err != nil || imports.isDone(0) {
		return err
	}
	if p.savesOldRows() {
		err = p.each(ctx, false, func(w *worker, batch int) error {
			rows, err := w.Read(s.Spooled, s.Dropped, batch)
			if err != nil || rows.Len() == 0 {
				return err
			}
			return w.try(func(ctx context.Context) error { return p.saveOldRows(ctx, batch, rows) })
		})
		if err != nil {
			return err
		}
	}
	var written targets.Written
	err = s.Link.Retry(ctx, func(ctx context.Context) error {
		return p.exec(ctx, imports.key(piece{}), "", func() (err error) {
			written, err = ownPlan(s).inRuns(s, s.Kept(), func(plan targets.Plan, run targets.Rows) (targets.Written, error) {
				return s.Link.Store.Put(ctx, plan, run, p.options())
			})
			return err
		})
	})
	if err == nil {
		p.wrote(int(s.Rows), written)
	}
	return err
}

func (p *puts) settle(ctx context.Context) error {
	writes, err := p.review(ctx, writing)
	for batch := p.first(); batch < p.step.Batches; batch++ {
		p.step.Torn = p.step.Torn || !writes.isDone(batch) && p.mayHavePut(writes, batch)
	}
	return err
}

// mayHavePut reports whether any of a batch's work may have been done.
func (p *puts) mayHavePut(pass *pass, batch int) bool {
	return pass.isDone(batch) || p.markers.mayHaveLanded(p.step.Link, pass.key(piece{batch: batch}))
}

// delete spools the images of its rows, and then removes them.
func (p *puts) delete(ctx context.Context) error {
	if !p.step.Prepared {
		if err := p.spoolImages(ctx); err != nil {
			return err
		}
	}
	if p.step.Refresh {
		return nil
	}
	return p.remove(ctx, nil)
}

func (p *puts) spoolImages(ctx context.Context) error {
	s := p.step
	if s.Expects != nil {
		err := s.Link.Read(ctx, func(r targets.Reader) error {
			_, err := p.checkExpected(ctx, r, s)
			return err
		})
		if err != nil {
			return err
		}
	}
	return p.spoolMatches(ctx, s, nil)
}

func (p *puts) remove(ctx context.Context, except targets.Bitmap) error {
	s := p.step
	removals, err := p.resume(ctx, removing)
	if err != nil {
		return err
	}
	return p.each(ctx, true, func(w *worker, batch int) error {
		rows, err := w.Read(s.Spooled, except, batch)
		if err != nil || rows.Len() == 0 || removals.isDone(batch) {
			return err
		}
		return w.try(func(ctx context.Context) error {
			return p.exec(ctx, removals.key(piece{batch: batch}), "", func() error { return s.Link.Store.Remove(ctx, s.Plan, rows, p.options()) })
		})
	})
}

// isPaired reports whether a delete of every row is followed by just one write. The new rows are then put first and only
// the others removed, so that the table is never empty and no row is paid for twice. A delete by key
// templates saves only its route's rows, so its write must still look for others under its keys.
func isPaired(all *step.List, s *step.Step) bool {
	steps := all.At(s.Place)
	return s.DeletesAll() && s.Expects == nil && len(s.Options.Keys) == 0 && len(steps) == 2 && steps[0] == s &&
		!steps[1].Delete && isBatched(steps[1]) && steps[1].Plan.Keyed() && steps[1].Batches > 0
}

// replacedBy returns the delete that a write does the work of, or nil.
func replacedBy(all *step.List, s *step.Step) *step.Step {
	if steps := all.At(s.Place); len(steps) > 1 && steps[1] == s && steps[0].Delete && steps[0].Refresh {
		return steps[0]
	}
	return nil
}

// prune removes the old rows whose keys are not among the new ones.
func (p *puts) prune(ctx context.Context, old *step.Step) error {
	if err := old.Revive(ctx, p.Load.Dir); err != nil {
		return err
	}
	set := keyset.New(p.Load.Dir, p.Intake.Memory.ForKeys())
	defer set.Close()
	var key []byte
	var position int64
	// The old rows come first, so that their positions are their places in the spool.
	for _, s := range []*step.Step{old, p.step} {
		err := targets.Each(s.Kept(), func(b *targets.Batch) (err error) {
			for row := 0; err == nil && row < b.Len(); row, position = row+1, position+1 {
				key = s.Plan.AppendKey(key[:0], b, row)
				err = set.Add(key, position)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	var kept targets.Bitmap
	if err := set.Repeats(func(earlier, _ int64) { kept.Set(int(earlier)) }); err != nil {
		return err
	}
	return (&puts{crew: p.crewFor(old)}).remove(ctx, kept)
}
