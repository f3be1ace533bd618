package fanout

import (
	"context"
	"slices"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// apply does the deferred steps in statement order, from wherever the load had got to.
func (j *job) apply(ctx context.Context) error {
	j.engine.busy.Add(1)
	defer j.engine.busy.Add(-1)
	if !j.canUndo() {
		ctx = j.lasting() // a cancel would leave half a load, so it comes too late
	}
	for i := max(j.plan.Reached-1, 0); i < len(j.plan.Steps); i++ {
		s := j.plan.Steps[i]
		if s.Mode != deferred {
			continue
		}
		if j.plan.Reached <= i {
			j.plan.Reached = i + 1
			if err := j.save(ledger.Committing, onDisk); err != nil {
				return err
			}
		}
		if err := j.applyStep(ctx, s); err != nil {
			return s.blame(err)
		}
	}
	return nil
}

func (j *job) applyStep(ctx context.Context, s *step) (err error) {
	if err := j.revive(ctx, s); err != nil {
		return err
	}
	var done landed
	if j.adopted() {
		if done, err = j.landed(ctx, s.Place.Target); err != nil {
			return err
		}
	}
	if s.Delete {
		return j.applyDelete(ctx, s, done)
	}
	if s.OnConflict == targets.ConflictSkip { // a try in one transaction may have counted others
		s.written.Skipped = int64(s.dropped.Count())
	}
	if !s.Prepared && j.probes(s) {
		if err := j.probe(ctx, s); err != nil {
			return err
		}
		if err := j.keepDrops(s); err != nil {
			return err
		}
		s.Prepared = true
		if err := j.save(ledger.Committing, onDisk); err != nil {
			return err
		}
	}
	return s.verifier.around(ctx, j.reader(ctx, s), func() (err error) {
		if j.imports(s) {
			if err = j.importAll(ctx, s, done); err == nil {
				j.countRows(s)
			}
		} else {
			err = j.writeBatches(ctx, s, j.windowFor(s), 0, done)
		}
		if old := j.plan.replacedBy(s); err == nil && old != nil {
			err = j.prune(ctx, old, s, done)
		}
		return err
	})
}

// writeBatches writes the step's rows that have not landed. Its batches are numbered from first.
func (j *job) writeBatches(ctx context.Context, s *step, w *window, first int, done landed) error {
	target := s.Place.Target
	order := slices.DeleteFunc(scatter(s.rows.Len(), w.most == 1), func(i int) bool { return done.has(s, writing, first+i) })
	// A try that finds its marker writes nothing, so the count of skipped rows is kept from the try before.
	outcomes := make([]targets.Written, s.rows.Len())
	return j.inParallel(ctx, s, w, order, func(ctx context.Context, reader *batchReader, i int) error {
		b, err := reader.read(s.rows, s.dropped, i)
		if err != nil || b.Len() == 0 {
			return err
		}
		err = j.once(ctx, target, batchKey(s, writing, first+i), s.noteOnSpooled(b, i), func(tx targets.Tx) error {
			written, err := j.write(ctx, tx, s, targets.RowsOf(b))
			outcomes[i] = targets.Written{Skipped: max(outcomes[i].Skipped, written.Skipped), Dropped: written.Dropped, Units: written.Units}
			return err
		})
		if s.maySplit(b, err) {
			err = j.writeInParts(ctx, s, b, first+i)
		}
		if err != nil && s.table.NoRollback {
			return pgerr.From(blame(target, err)).WithClass(pgerr.Fatal) // a second try would repeat what the first left
		}
		if err != nil {
			return j.locate(ctx, s, b, err)
		}
		j.progress(target, func(p *ledger.Progress) {
			p.Rows, p.Done = p.Rows+int64(b.Len()), p.Done+1
			s.written.Skipped += outcomes[i].Skipped
			s.written.Dropped += outcomes[i].Dropped
			s.written.Units += outcomes[i].Units
		})
		return nil
	})
}

// locate adds the line to a refusal that has none.
func (j *job) locate(ctx context.Context, s *step, b *targets.Batch, err error) error {
	if refusal := pgerr.From(err); refusal.Class != pgerr.BadRow || refusal.Line > 0 || s.Delete || j.target(s).Traits().PutsOnly {
		return err
	}
	found := targets.Locate(b, func(part *targets.Batch) error {
		return j.engine.aside(ctx, s.Place.Target, j.id, func(tx targets.Tx) error {
			if err := tx.Mark(ctx, j.marker("locate", void)); err != nil {
				return err
			}
			_, err := j.write(ctx, tx, s, targets.RowsOf(part))
			return err
		})
	})
	if found == nil {
		return err
	}
	return found
}

// aside does work in a transaction that is then rolled back.
func (e *Engine) aside(ctx context.Context, target, load string, work func(targets.Tx) error) error {
	tx, err := e.cfg.Targets[target].Begin(ctx, targets.TxOptions{Load: load})
	if err != nil {
		return blame(target, err)
	}
	defer tx.Rollback()
	return work(tx)
}

// probes reports whether the step must look for existing keys before it writes,
// because its target would overwrite them.
func (j *job) probes(s *step) bool {
	return j.target(s).Traits().PutsOnly && s.Keyed && s.OnConflict != targets.ConflictUpdate &&
		!s.table.Missing && j.plan.replacedBy(s) == nil
}

// probe refuses the first row whose key is taken, or drops all such rows.
func (j *job) probe(ctx context.Context, s *step) error {
	w := j.windowFor(s)
	return j.inParallel(ctx, s, w, scatter(s.rows.Len(), true), func(ctx context.Context, reader *batchReader, i int) error {
		b, err := reader.read(s.rows, nil, i)
		if err != nil {
			return err
		}
		taken, err := j.existing(ctx, s, b)
		if err == nil && len(taken) > 0 && s.OnConflict == targets.ConflictError {
			err = duplicateKey(s, b.Lines[taken[0]]).WithDetail("The table already has an item with this key.")
		}
		j.mu.Lock()
		defer j.mu.Unlock()
		for _, row := range taken {
			if at := s.rows.FirstRow(i) + row; err == nil && !s.dropped.Has(at) {
				s.dropped.Set(at)
				s.written.Skipped++
			}
		}
		return err
	})
}

func (j *job) existing(ctx context.Context, s *step, b *targets.Batch) (taken []int, err error) {
	err = j.engine.aside(ctx, s.Place.Target, j.id, func(tx targets.Tx) error {
		prober, ok := tx.(targets.Prober)
		if !ok {
			return pgerr.New(pgerr.InternalError, "the target cannot look up keys")
		}
		taken, err = prober.Existing(ctx, s.plan, b)
		return err
	})
	return taken, err
}

// imports reports whether the target takes the step's rows as one bulk import.
func (j *job) imports(s *step) bool {
	return s.Options.BulkImport && s.Mode == deferred && !s.Delete && j.target(s).Traits().PutsOnly
}

const importing phase = "import"

func (j *job) importAll(ctx context.Context, s *step, done landed) error {
	if done.has(s, importing, 0) {
		return nil
	}
	// Any batch may land from here on, and none has a marker of its own.
	for i := range s.Batches {
		j.setTried(s.Place.Target, batchKey(s, writing, i), true)
	}
	return j.engine.retry(ctx, nil, func(ctx context.Context) error {
		return j.once(ctx, s.Place.Target, batchKey(s, importing, 0), "", func(tx targets.Tx) error {
			written, err := j.write(ctx, tx, s, &spooledRows{step: s})
			s.written.Units = written.Units
			return err
		})
	})
}
