package dsql

import (
	"context"
	"io"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/value"
)

// flushBytes is where inlined rows are sent. With the longest row after it, doubled by
// escapes, a message stays under 10 MiB. There are no parameters, so no limit on those.
const flushBytes = 1 << 20

// lookUpRows is the size from which an update looks for new keys, whose rows COPY stores at a
// quarter of an upsert's cost. In a smaller batch that would not pay for two more round trips.
const lookUpRows = 500

// statementRows keeps an upsert small, since the server spends more on each row of a large one.
const statementRows = 200

// Write implements targets.Tx.
func (t *tx) Write(ctx context.Context, plan targets.Plan, rows targets.Rows) (targets.Written, error) {
	p := pgfamily.BaseOf(plan)
	var written targets.Written
	if !pgfamily.Resolves(p) {
		return written, t.Settled(t.copyRows(ctx, p, rows))
	}
	for {
		b, err := rows.Next()
		if err == io.EOF {
			return written, nil
		} else if err != nil {
			return written, err
		}
		skipped, err := t.resolve(ctx, p, b)
		if err != nil {
			return written, t.Settled(err)
		}
		if p.OnConflict == targets.ConflictSkip {
			written.Skipped += skipped
		}
	}
}

func (t *tx) copyRows(ctx context.Context, p *targets.ColumnPlan, rows targets.Rows) error {
	sent, counted, err := t.CopyIn(ctx, pgfamily.Copy{Table: p.Table.Name, Columns: p.Spec.Columns}, rows)
	if err != nil {
		return err
	}
	return checkCount(sent, counted)
}

func checkCount(sent, counted int64) error {
	if sent != counted {
		return pgerr.New(pgerr.InternalError, "Aurora DSQL reported %d rows for the %d that it was sent", counted, sent)
	}
	return nil
}

// resolve writes a batch that may conflict, and counts the rows that it skipped. It never
// sends several rows with ON CONFLICT DO NOTHING, which is reported to lose some.
func (t *tx) resolve(ctx context.Context, p *targets.ColumnPlan, b *targets.Batch) (skipped int64, err error) {
	updates := p.OnConflict == targets.ConflictUpdate && len(pgfamily.Updated(p))+len(p.Set) > 0
	switch byKey := p.Keyed() && !p.Table.OrderMatters; {
	case updates && (!byKey || p.Table.SelfReferring || b.Len() < lookUpRows):
		return 0, t.upsert(ctx, p, b)
	case !byKey:
		// Only the server can tell what clashes, so each row is a statement.
		stored, err := t.insert(ctx, p, b, func(int) bool { return true })
		return int64(b.Len()) - stored, err
	}
	others, err := t.copyNew(ctx, p, b)
	if err != nil {
		return 0, err
	}
	if updates {
		return 0, t.upsert(ctx, p, others)
	}
	return int64(others.Len()), nil
}

// upsert starts a new statement at a repeated key, since one cannot touch a row twice.
func (t *tx) upsert(ctx context.Context, p *targets.ColumnPlan, b *targets.Batch) error {
	seen := map[string]bool{}
	var key []byte
	stored, err := t.insert(ctx, p, b, func(row int) bool {
		key = p.AppendKey(key[:0], b, row)
		apart := seen[string(key)] || len(seen) == statementRows && !p.Table.SelfReferring
		if apart {
			clear(seen)
		}
		seen[string(key)] = true
		return apart
	})
	if err != nil {
		return err
	}
	return checkCount(int64(b.Len()), stored)
}

// insert sends INSERT ... ON CONFLICT statements, with a new one for each row that apart picks.
func (t *tx) insert(ctx context.Context, p *targets.ColumnPlan, b *targets.Batch, apart func(row int) bool) (stored int64, err error) {
	head, tail := insertInto(p)+"VALUES ", pgfamily.OnConflict(p)+";"
	var sql strings.Builder
	for row := range b.Len() {
		switch fresh := apart(row); {
		case sql.Len() == 0:
			sql.WriteString(head)
		case fresh:
			sql.WriteString(tail + head)
		default:
			sql.WriteByte(',')
		}
		writeRow(&sql, p.Spec.Columns, b, row)
		if sql.Len() >= flushBytes || row == b.Len()-1 {
			sql.WriteString(tail)
			n, err := t.Modify(ctx, sql.String())
			if err != nil {
				return 0, err
			}
			stored += n
			sql.Reset()
		}
	}
	return stored, nil
}

// insertInto overrides an identity only where there can be one, the use of the clause that AWS documents.
func insertInto(p *targets.ColumnPlan) string {
	if slices.ContainsFunc(p.Table.Columns, func(c targets.Column) bool { return c.HasDefault && c.Type.Is(value.Int8) }) {
		return pgfamily.InsertInto(p)
	}
	return "INSERT INTO " + dialect.Table(p.Table.Name) + " (" + dialect.Columns(p.Spec.Columns) + ") "
}

func writeRow(sql *strings.Builder, columns []targets.Column, b *targets.Batch, row int) {
	joint := byte('(')
	for i := range columns {
		sql.WriteByte(joint)
		joint = ','
		if field, null := b.Field(row, i); null {
			sql.WriteString("NULL")
		} else {
			sql.WriteString(dialect.Literal(&columns[i], field))
		}
	}
	sql.WriteByte(')')
}

// copyNew looks the batch's keys up, copies the first row of each that is free, and returns the other rows.
func (t *tx) copyNew(ctx context.Context, p *targets.ColumnPlan, b *targets.Batch) (*targets.Batch, error) {
	taken, err := t.takenKeys(ctx, p, b)
	if err != nil {
		return nil, err
	}
	fresh, others := &targets.Batch{Width: b.Width}, &targets.Batch{Width: b.Width}
	var key []byte
	for row := range b.Len() {
		if key = p.AppendKey(key[:0], b, row); taken[string(key)] {
			others.AddRows(b, row, row+1)
		} else {
			taken[string(key)] = true
			fresh.AddRows(b, row, row+1)
		}
	}
	err = t.copyRows(ctx, p, targets.RowsOf(fresh))
	if pgerr.Is(err, pgerr.UniqueViolation) {
		err = pgerr.New(pgerr.SerializationFailure, "another writer took a key after it was looked up")
	}
	return others, err
}
