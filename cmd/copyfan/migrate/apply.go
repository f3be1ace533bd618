package migrate

import (
	"context"
	"maps"
	"slices"
	"time"

	"copyfan/cmd/copyfan/source"
	"copyfan/fanout"
	"copyfan/fanout/declared"
	"copyfan/internal/pause"
	"copyfan/internal/pgerr"
)

// applyAll lets a batch that it has begun run to its end, so that the position is known when it returns.
func (f *follower) applyAll(ctx, running context.Context, batches <-chan *batch, stream *source.Stream) error {
	for {
		var b *batch
		select {
		case <-running.Done():
			return context.Cause(running)
		case b = <-batches:
		}
		next := time.Now().Add(pace)
		if err := f.apply(ctx, b, stream); err != nil {
			return err
		}
		f.position = b.end
		f.reached.Store(uint64(b.end.LSN))
		if !b.full {
			f.oldest.Store(nil)
			_ = pause.For(running, time.Until(next))
		}
	}
}

// apply gives a table up as stale when a target refuses one of its rows. The slot would send that row for ever,
// whereas a snapshot has it as its user has mended it, under the rules that the source has by then.
func (f *follower) apply(ctx context.Context, b *batch, stream *source.Stream) error {
	defer b.close()
	if len(b.tables) > 0 {
		if f.frozen {
			return source.Changed("the source was written to during the cut-over")
		}
		f.written.Add(1)
		f.oldest.Store(&b.oldest)
	}
	suspects, err := f.commit(ctx, b, stream, false)
	if pgerr.Is(err, pgerr.UniqueViolation) { // a target has a row that the source did not
		suspects, err = f.commit(ctx, b, stream, true)
	}
	if pgerr.IsBadRow(err) {
		return &staleError{suspects, "had a change that a target refused with SQLSTATE " + pgerr.From(err).Code}
	}
	return err
}

// commit commits a batch's rows and its position together. If it fails, the fault is with one of the suspects.
func (f *follower) commit(ctx context.Context, b *batch, stream *source.Stream, cautious bool) (suspects []*table, err error) {
	suspects = slices.Collect(maps.Keys(b.tables))
	err = f.Store.DoThen(ctx, func(txn *fanout.Txn) error {
		txn.Facts.Learn(f.subject(), positionFact, declared.Encode(b.end))
		for _, t := range f.tables {
			if changes := b.tables[t]; changes != nil {
				if err := changes.apply(ctx, f.Store, txn, cautious); err != nil {
					suspects = []*table{t}
					return t.blame(err)
				}
			}
		}
		return nil
	}, func() { _ = stream.Confirm(b.end.LSN) }) // the reader meets a broken link too
	return suspects, err
}
