package dsql

import (
	"context"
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

// insertRows is the most rows that go by an INSERT each. Those travel with
// BEGIN and the marker, where a COPY takes two more round trips.
const insertRows = 8

// Write implements targets.Tx.
func (t *tx) Write(ctx context.Context, planned targets.Plan, rows targets.Rows) (written targets.Written, _ error) {
	p := planned.(plan) //nolint:forcetypeassert // the engine gives a target only its own plans
	if p.Table.SelfReferring && !pgfamily.Resolves(p.Base()) {
		// In one statement, since a row may come before its parent.
		return written, t.tooMuch(t.copyRows(ctx, p, rows))
	}
	err := targets.Each(rows, func(b *targets.Batch) error {
		if !pgfamily.Resolves(p.Base()) {
			return t.add(ctx, p, b, rows)
		}
		skipped, err := t.resolve(ctx, p, b)
		if err == nil && p.OnConflict == targets.ConflictSkip {
			written.Skipped += skipped
		}
		return err
	})
	return written, t.tooMuch(err)
}

// add writes rows whose keys must be free. A COPY takes the rest of their stream too, which then ends before its answer.
func (t *tx) add(ctx context.Context, p plan, b *targets.Batch, rest targets.Rows) error {
	if b.Len() == 0 {
		return nil
	}
	if b.Len() > insertRows || len(b.Data) > flushBytes || b.Width == 0 {
		return t.copyRows(ctx, p, &resumed{b, rest})
	}
	var sql strings.Builder
	for row := range b.Len() {
		sql.WriteString(insertInto(p) + "VALUES ")
		dialect.WriteRow(&sql, p.Spec.Columns, b, row)
		sql.WriteByte(';')
	}
	results, err := t.Exec(ctx, sql.String())
	if pgerr.IsBadRow(err) && !pgfamily.IsMarkerError(err) {
		return pgerr.From(err).WithLine(b.Lines[len(results)])
	} else if err != nil {
		return err
	}
	var stored int64
	for _, r := range results {
		stored += r.Count()
	}
	return checkCount(int64(b.Len()), stored)
}

// resumed is a stream whose first batch has been looked at.
type resumed struct {
	first *targets.Batch
	rest  targets.Rows
}

func (r *resumed) Next() (b *targets.Batch, err error) {
	if b, r.first = r.first, nil; b != nil {
		return b, nil
	}
	return r.rest.Next()
}

func (t *tx) copyRows(ctx context.Context, p plan, rows targets.Rows) error {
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
func (t *tx) resolve(ctx context.Context, p plan, b *targets.Batch) (skipped int64, err error) {
	updates := p.OnConflict == targets.ConflictUpdate && len(pgfamily.Updated(p.Base()))+len(p.Set) > 0
	switch byKey := p.Keyed() && !p.Table.OrderMatters; {
	case updates && (!byKey || p.Taken || p.Table.SelfReferring || b.Len() < lookUpRows):
		return 0, t.upsert(ctx, p, b)
	case !byKey:
		// Only the server can tell what clashes, so each row is a statement.
		stored, err := t.insert(ctx, p, b, func(int) bool { return true })
		return int64(b.Len()) - stored, err
	}
	others, err := t.addNew(ctx, p, b)
	if err != nil {
		return 0, err
	}
	if updates {
		return 0, t.upsert(ctx, p, others)
	}
	return int64(others.Len()), nil
}

// upsert starts a new statement at a repeated key, since one cannot touch a row twice.
func (t *tx) upsert(ctx context.Context, p plan, b *targets.Batch) error {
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
func (t *tx) insert(ctx context.Context, p plan, b *targets.Batch, apart func(row int) bool) (stored int64, err error) {
	head, tail := insertInto(p)+"VALUES ", dialect.OnConflict(p.Spec, pgfamily.Updated(p.Base()), p.keyTwin)+";"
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
		dialect.WriteRow(&sql, p.Spec.Columns, b, row)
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
func insertInto(p plan) string {
	if slices.ContainsFunc(p.Table.Columns, func(c targets.Column) bool { return c.HasDefault && c.Type.Is(value.Int8) }) {
		return pgfamily.InsertInto(p.Base())
	}
	return "INSERT INTO " + dialect.Table(p.Table.Name) + " (" + dialect.Columns(p.Spec.Columns) + ") "
}

// addNew looks the batch's keys up, adds the first row of each that is free, and returns the other rows.
func (t *tx) addNew(ctx context.Context, p plan, b *targets.Batch) (*targets.Batch, error) {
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
	err = t.add(ctx, p, fresh, targets.RowsOf())
	if pgerr.Is(err, pgerr.UniqueViolation) {
		err = pgerr.New(pgerr.SerializationFailure, "another writer took a key after it was looked up")
	}
	return others, err
}
