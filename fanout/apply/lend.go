package apply

import (
	"context"
	"io"

	"copyfan/fanout/step"
	"copyfan/internal/pause"
	"copyfan/targets"
)

// writerBytes is the memory for a batch in flight beside its rows: a stack, a connection and their buffers.
const writerBytes = 192 << 10

// A lender has the memory for some batches' rows. It lends it only while they travel, and not
// while their target works on them, so that more batches can be in flight than memory would hold.
type lender struct {
	loans chan struct{}
	free  chan *step.Reader
}

// eachLent is each for work that borrows the memory for its rows, and keeps only so many bytes
// while in flight. The loans take half of the load's memory, and the batches in flight the other.
func (c *crew) eachLent(ctx context.Context, backward bool, keptBytes int, do func(w *worker, l *lender, batch int) error) error {
	memory, most := c.Intake.Memory, c.mostWriters()
	loans := memory.Share(2*3*c.batchBytes(), 1, most)
	l := &lender{loans: make(chan struct{}, loans), free: make(chan *step.Reader, loans)}
	held := memory.Share(2*(writerBytes+keptBytes), 1, most)
	return c.run(ctx, c.order(c.step.Batches, backward), held, func(w *worker, batch int) error { return do(w, l, batch) })
}

// A loan is the memory for one batch. It is taken when it is first needed.
type loan struct {
	lender *lender
	reader *step.Reader
	leave  func()
}

func (l *loan) take(ctx context.Context) error {
	if l.reader != nil {
		return nil
	}
	leave, err := pause.ForTurn(ctx, l.lender.loans)
	if err != nil {
		return err
	}
	select {
	case l.reader = <-l.lender.free:
	default:
		l.reader = &step.Reader{}
	}
	l.leave = leave
	return nil
}

func (l *loan) giveBack() {
	if l.reader != nil {
		l.lender.free <- l.reader
		l.reader = nil
		l.leave()
	}
}

// lentRows is a piece as a stream. It reads the spool when it is first asked, and gives the memory back when it is asked again.
type lentRows struct {
	loan
	ctx  context.Context
	crew *crew
	at   piece
	read bool
}

func (r *lentRows) Next() (*targets.Batch, error) {
	if r.read {
		r.giveBack()
		return nil, io.EOF
	}
	if err := r.take(r.ctx); err != nil {
		return nil, err
	}
	r.read = true
	whole, err := r.reader.Read(r.crew.step.Spooled, nil, r.at.batch-r.crew.first())
	if err != nil {
		return nil, err
	}
	return whole.Slice(r.at.from, r.at.to), nil
}

// isPlain reports whether a write needs its rows only in order to send them.
func (b *batches) isPlain() bool {
	s := b.step
	return isUndone(s) && s.Link.Limited() && s.OnConflict == targets.ConflictError && b.drawn == nil && len(s.Dropped) == 0
}

// writePlain is writeBatches with rows that are lent.
func (b *batches) writePlain(ctx context.Context, p *pass) error {
	return b.eachLent(ctx, false, 0, func(w *worker, l *lender, batch int) error {
		if p.isDone(batch) {
			return nil
		}
		err := p.land(w, b.all(batch), func(at piece) *task { return b.plainTask(w, l, at) })
		if err == nil {
			b.batchDone()
		}
		return err
	})
}

func (b *batches) plainTask(w *worker, l *lender, at piece) *task {
	var written targets.Written
	withRows := func(ctx context.Context, use func(targets.Rows) error) error {
		rows := &lentRows{loan: loan{lender: l}, ctx: ctx, crew: &b.crew, at: at}
		defer rows.giveBack()
		return use(rows)
	}
	return &task{
		work: func(ctx context.Context, tx targets.Tx) (saving, error) {
			return saving{}, withRows(ctx, func(rows targets.Rows) (err error) {
				written, err = b.Applier.write(ctx, tx, b.step, b.own, rows)
				return err
			})
		},
		ended: func(failure error) error {
			if failure == nil {
				b.wrote(at.to-at.from, written)
				return nil
			}
			return withRows(context.WithoutCancel(w.ctx), func(rows targets.Rows) error {
				refused, err := rows.Next()
				if err != nil {
					return failure
				}
				return b.locate(w.ctx, b.step, refused, failure)
			})
		},
	}
}
