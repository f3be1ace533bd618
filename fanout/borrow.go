package fanout

import (
	"context"
	"slices"

	"copyfan/fanout/borrow"
	"copyfan/fanout/ingest"
	"copyfan/fanout/lock"
	"copyfan/fanout/plan"
	"copyfan/fanout/schema"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// LockRows keeps other loads from the rows of a table: lock.Revise before they are borrowed to be changed, and lock.Rely to rely on them.
func (t *Txn) LockRows(ctx context.Context, table *schema.Table, mode lock.Mode) error {
	var locks []lock.Lock
	for _, stored := range table.Stored {
		locks = append(locks, lock.OnRows(stored.Place(), mode))
	}
	tableMode := lock.RowShare
	if mode != lock.Rely {
		tableMode = lock.RowExclusive
	}
	if err := t.Catalog.Lock(ctx, tableMode, table.Destination); err != nil {
		return err
	}
	return t.Locks().Acquire(ctx, locks...)
}

// Locks are the transaction's.
func (t *Txn) Locks() *lock.Set { return t.load.applier.Locks }

// Borrow reads rows of a table's own, in all its columns, as this transaction has left them. Each row's line is its stamp.
func (t *Txn) Borrow(ctx context.Context, table *schema.Table, pick borrow.Pick, emit func(*targets.Batch) error) error {
	q, err := t.query(ctx, table, nil, pick.Where)
	if err != nil || q == nil {
		return err
	}
	return borrow.Rows(ctx, &t.view, table, *q, pick, emit)
}

// removeEqual is Run for a removal from a table with no key. A target cannot be told to remove
// one of several equal rows, so it deletes some that include them, and writes the others again.
func (w *Write) removeEqual(ctx context.Context, source ingest.Source) (Result, error) {
	t, table := w.txn, w.table
	doomed, err := borrow.NewRemoval(table, w.opts.Columns, w.opts.Stamped, source)
	if err != nil || doomed.Rows == 0 || w.opts.DryRun {
		return Result{Rows: doomed.Rows}, err
	}
	if slices.ContainsFunc(table.Stored[0].Referrers, func(r targets.Referrer) bool { return r.Cascades }) {
		return Result{}, pgerr.Unsupported("changing rows of "+table.Name+", which has no primary key, and to which a foreign key cascades", "Give it a primary key.")
	}
	kept, err := t.load.engine.Scratch().PrivateRows()
	if err != nil {
		return Result{}, err
	}
	defer kept.Remove()
	expects, where := &plan.Expectation{}, doomed.Conditions()
	if expects.Columns, err = table.Stamped(); err == nil {
		err = t.LockRows(ctx, table, lock.Revise)
	}
	if err == nil {
		err = t.Borrow(ctx, table, borrow.Pick{Where: where, Whole: true, AsLoaded: true}, func(b *targets.Batch) error {
			for _, stamp := range b.Lines {
				expects.Sum += stamp
			}
			return kept.Append(doomed.Sift(b))
		})
	}
	if err == nil && w.opts.Stamped && !doomed.AllFound() {
		err = step.Changed(table.Name)
	}
	if err == nil {
		_, err = t.delete(ctx, table, where, false, expects)
	}
	if err != nil || kept.Count() == 0 {
		return Result{Rows: doomed.Rows}, err
	}
	again, err := t.Prepare(ctx, table, WriteOptions{Columns: doomed.Stored, Locate: func(e *pgerr.Error) { e.Line = 0 }})
	if err == nil {
		_, err = again.Run(ctx, ingest.From(step.Map(step.Batches(kept, nil), doomed.Others)))
	}
	return Result{Rows: doomed.Rows}, err
}
