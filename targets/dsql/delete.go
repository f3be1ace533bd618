package dsql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/value"
)

// Delete implements targets.Tx.
func (t *tx) Delete(ctx context.Context, q targets.Query) (n int64, err error) {
	if err := checkComparisons(q); err != nil {
		return 0, err
	}
	t.deletes = true
	if q.Limit = min(q.Limit, maxTxRows); q.Limit > 0 {
		n, err = t.deleteSample(ctx, q)
	} else {
		n, err = t.remove(ctx, q, dialect.From(q))
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = pgerr.New(pgerr.ProgramLimitExceeded, "the delete did not end in time").WithHint(slowDeleteHint).WithCause(err)
	}
	return n, t.tooMuch(err)
}

// removedBytes is all that a delete holds of its rows before the engine has found memory for them. Hundreds may run at once.
const removedBytes = 32 << 10

// remove runs one DELETE, and hands its rows to Query.Removed.
func (t *tx) remove(ctx context.Context, q targets.Query, from string) (int64, error) {
	if q.Removed == nil {
		return t.Modify(ctx, "DELETE"+from)
	}
	columns := q.Table.Image()
	out := pgfamily.NewCollector(columns, q.Removed)
	out.EmitAt(removedBytes)
	if err := t.Stream(ctx, "DELETE"+from+" RETURNING "+cmp.Or(dialect.Columns(columns), "1"), out.Add); err != nil {
		return 0, err
	}
	return out.Rows, out.Flush()
}

const slowDeleteHint = "Index the columns of each foreign key that points at the table."

// Commit implements targets.Tx.
func (t *tx) Commit(ctx context.Context) error { return t.tooMuch(t.Tx.Commit(ctx)) }

// tooMuch reports a delete that ran out of time as one of too many rows. Each row can cost
// a scan of a table that refers to it, so the same rows would run out of time again.
func (t *tx) tooMuch(err error) error {
	if !t.deletes || !ranOutOfTime(err) {
		return err
	}
	return pgerr.From(err).WithClass(pgerr.Fatal).WithHint(slowDeleteHint)
}

// rowBytes is an expression for about the size of a row.
func rowBytes(table *targets.Table) string {
	const smallValue = 16
	terms := []string{strconv.Itoa(smallValue * len(table.Columns))}
	for _, c := range table.Columns {
		name := dialect.Ident(c.Name)
		if c.Type.Size() > 0 {
			continue
		} else if !c.Type.Is(value.Bytea, value.Char) {
			name += "::text"
		}
		terms = append(terms, "coalesce(octet_length("+name+"), 0)")
	}
	return strings.Join(terms, " + ")
}

// deleteSample serves a table with no key. With no ctid, nothing tells equal rows apart,
// so it removes a random share that is all but certain to fit, in rows and in bytes. Nor can a DELETE
// stop early, so each scans the table, and the rows are counted only when half of them have gone.
func (t *tx) deleteSample(ctx context.Context, q targets.Query) (int64, error) {
	const (
		margin = 0.8 // for a full transaction, twelve standard deviations
		tries  = 100
	)
	from := dialect.From(q)
	joint := " WHERE "
	if len(q.Where) > 0 || q.Among != nil {
		joint = " AND "
	}
	left := cmp.Or(q.Left, &targets.Estimate{})
	for range tries {
		if left.Rows <= max(left.Counted/2, 2*float64(q.Limit)) {
			results, err := t.Exec(ctx, "SELECT count(*), coalesce(sum("+rowBytes(q.Table)+"), 0)"+from)
			if err != nil {
				return 0, err
			}
			rows, _ := strconv.ParseFloat(results[0].Rows[0][0], 64)
			bytes, _ := strconv.ParseFloat(results[0].Rows[0][1], 64)
			*left = targets.Estimate{Counted: rows, Rows: rows, Bytes: bytes}
		}
		// The rows of any one batch fit this, however rowBytes errs.
		if left.Rows <= float64(q.Limit) && left.Bytes <= 2*maxTxBytes {
			n, err := t.remove(ctx, q, from)
			left.None = err == nil
			return n, err
		}
		share := math.Min(float64(q.Limit)/left.Rows, maxTxBytes/left.Bytes)
		n, err := t.remove(ctx, q, fmt.Sprintf("%s%srandom() < %g", from, joint, margin*share))
		if err == nil && n > 0 {
			left.Rows, left.Bytes = left.Rows-float64(n), left.Bytes*(1-float64(n)/left.Rows)
			return n, nil
		}
		*left = targets.Estimate{}
		if err != nil {
			return 0, err
		}
	}
	return 0, pgerr.New(pgerr.SerializationFailure, "no row was drawn for removal")
}
