package postgres

import (
	"context"
	"io"

	"copyfan/targets"
	"copyfan/targets/pgfamily"
)

// smallLoadBytes bounds the loads that wait for Commit. BEGIN, the marker,
// the COPY and COMMIT then take one round trip together.
const smallLoadBytes = 64 << 10

type heldLoad struct {
	pgfamily.Copy
	rows targets.Batch
}

// copyOrHold reads ahead, and keeps a load that turns out to be small.
func (t *tx) copyOrHold(ctx context.Context, c pgfamily.Copy, rows targets.Rows) error {
	held := &heldLoad{Copy: c, rows: targets.Batch{Width: len(c.Columns)}}
	for {
		b, err := rows.Next()
		switch {
		case err == io.EOF:
			if held.rows.Len() > 0 {
				t.held = held
			}
			return nil
		case err != nil:
			return err
		case held.rows.Size()+b.Size() > smallLoadBytes:
			_, _, err = t.CopyIn(ctx, c, &resumed{ahead: targets.RowsOf(&held.rows, b), rest: rows})
			return err
		}
		held.rows.AddRows(b, 0, b.Len())
	}
}

// resumed is a stream with the batches that were read ahead put back.
type resumed struct{ ahead, rest targets.Rows }

func (r *resumed) Next() (*targets.Batch, error) {
	if b, err := r.ahead.Next(); err == nil {
		return b, nil
	}
	return r.rest.Next()
}

// Commit implements targets.Tx.
func (t *tx) Commit(ctx context.Context) error {
	if t.held == nil {
		return t.Tx.Commit(ctx)
	}
	defer t.Rollback()
	t.held.Commits = true
	_, _, err := t.CopyIn(ctx, t.held.Copy, targets.RowsOf(&t.held.rows))
	return err
}
