package sqlite

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"

	"github.com/mattn/go-sqlite3"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext"
)

// statementValues is about how many values one INSERT takes.
const statementValues = 1024

func (x *tx) Write(ctx context.Context, p targets.Plan, rows targets.Rows) (targets.Written, error) {
	w := &writer{plan: p.(*plan), statements: map[int]*sqlite3.SQLiteStmt{}}
	w.skips = w.plan.skips()
	defer w.closeStatements()
	err := targets.Each(rows, func(b *targets.Batch) (err error) {
		if w.conn == nil { // the lock is not taken until there is something to write
			if w.counters, err = x.readCounters(ctx, w.plan); err != nil {
				return err
			}
		}
		return x.conn.Raw(func(conn any) error { //nolint:forbidigo // database/sql's signature
			w.conn = conn.(*sqlite3.SQLiteConn)
			return w.writeBatch(ctx, b)
		})
	})
	if w.deferred {
		err = x.resumeChecks(ctx, w.plan, err)
	}
	for i := 0; i < len(w.counters) && err == nil; i++ {
		err = x.setCounter(ctx, w.plan.Table.Name, w.plan.numbered[i], w.counters[i])
	}
	return w.written, err
}

// resumeChecks ends the deferral of foreign keys. SQLite then forgets the violations
// that it has counted, so every table that the write could have broken is checked.
func (x *tx) resumeChecks(ctx context.Context, p *plan, err error) error {
	tables := []string{p.Table.Name.Table}
	if p.OnConflict == targets.ConflictUpdate {
		for _, r := range p.Table.Referrers {
			tables = append(tables, r.Table.Table)
		}
	}
	if err == nil {
		err = x.checkForeignKeys(ctx, fmt.Sprintf("(%t OR s.name IN (%s))", p.Table.Triggered, sqltext.List(tables, dialect.Text)))
	}
	_, off := x.exec(context.WithoutCancel(ctx), "PRAGMA defer_foreign_keys = off")
	return cmp.Or(err, off)
}

// writer runs one Write on the driver's own connection, which binds a whole statement in one call to C.
type writer struct {
	plan       *plan
	conn       *sqlite3.SQLiteConn
	statements map[int]*sqlite3.SQLiteStmt // by their number of rows
	args       []driver.NamedValue
	counters   []int64 // the next value of each of plan.numbered
	skips      bool    // see plan.skips
	deferred   bool    // foreign keys are off until the end of the write
	written    targets.Written
}

func (w *writer) writeBatch(ctx context.Context, b *targets.Batch) error {
	most := 1
	if width := w.plan.width(); width > 0 {
		most = max(1, statementValues/width)
	}
	for from := 0; from < b.Len(); {
		if err := ctx.Err(); err != nil {
			return translate(err)
		}
		// The end of a batch goes in halves, so that few statements need preparing.
		n := most
		for n > b.Len()-from {
			n /= 2
		}
		if err := w.write(b, from, from+n); err != nil {
			return err
		}
		from += n
	}
	return nil
}

// write inserts rows [from, to), and finds the line of one that is refused.
func (w *writer) write(b *targets.Batch, from, to int) error {
	err := w.insert(b, from, to)
	if err == nil {
		return nil
	}
	refusal := pgerr.From(translate(err))
	switch {
	case refusal.Class != pgerr.BadRow || w.conn.AutoCommit(): // a trigger can end the transaction
		return refusal
	case refusal.Code == pgerr.ForeignKeyViolation && w.plan.Table.SelfReferring && !w.deferred:
		// PostgreSQL checks at the end of a COPY, so the parent may yet come.
		if _, err := w.conn.Exec("PRAGMA defer_foreign_keys = on", nil); err != nil {
			return translate(err)
		}
		w.deferred = true
		return w.write(b, from, to)
	case to-from == 1:
		return refusal.WithLine(b.Lines[from])
	}
	// Under FAIL the rows before the refused one have stayed.
	kept, err := w.changes()
	for row := from + int(kept); row < to && err == nil; row++ {
		err = w.write(b, row, row+1)
	}
	if err != nil && pgerr.From(err).Code == refusal.Code {
		return err
	}
	return refusal
}

func (w *writer) insert(b *targets.Batch, from, to int) error {
	// An interrupt would roll back the whole transaction, savepoints and all, and one statement is brief.
	ctx := context.Background()
	statement, err := w.statement(to - from)
	if err != nil {
		return err
	}
	w.bind(b, from, to)
	result, err := statement.QueryContext(ctx, w.args)
	if err != nil {
		return err
	}
	if err := result.Close(); err != nil {
		return err
	}
	for i := range w.counters {
		w.counters[i] += int64(to - from)
	}
	stored, err := w.changes()
	switch missing := int64(to-from) - stored; {
	case err != nil:
		return err
	case w.plan.OnConflict == targets.ConflictSkip:
		w.written.Skipped += missing
	case w.skips || missing == 0:
	case w.plan.OnConflict == targets.ConflictUpdate:
		w.written.Dropped += missing
	default:
		return pgerr.New(pgerr.IntegrityConstraintViolation, "a trigger on table %q dropped rows", w.plan.Table.Name).WithClass(pgerr.Fatal)
	}
	return nil
}

// changes counts the rows that the last INSERT stored or updated.
func (w *writer) changes() (int64, error) {
	result, err := w.conn.Exec("SELECT 1", nil) // its result holds the count
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (w *writer) bind(b *targets.Batch, from, to int) {
	w.args = w.args[:0]
	add := func(v driver.Value) { w.args = append(w.args, driver.NamedValue{Ordinal: len(w.args) + 1, Value: v}) }
	text := string(b.Bytes(from, to))
	for row := from; row < to; row++ {
		for i := range w.plan.Spec.Columns {
			field, null := b.Field(row, i)
			if null {
				add(nil)
				continue
			}
			add(storedValue(w.plan.Spec.Columns[i].Type, text[:len(field)]))
			text = text[len(field):]
		}
		for _, next := range w.counters {
			add(next + int64(row-from))
		}
	}
}

func (w *writer) statement(rows int) (*sqlite3.SQLiteStmt, error) {
	if w.statements[rows] == nil {
		statement, err := w.conn.Prepare(w.plan.insert(rows))
		if err != nil {
			return nil, err
		}
		w.statements[rows] = statement.(*sqlite3.SQLiteStmt)
	}
	return w.statements[rows], nil
}

func (w *writer) closeStatements() {
	for _, statement := range w.statements {
		_ = statement.Close()
	}
}
