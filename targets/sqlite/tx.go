package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext"
)

const createMarkers = "CREATE TABLE IF NOT EXISTS " + targets.MarkerTable +
	" (load_id TEXT NOT NULL, marker TEXT NOT NULL, note TEXT NOT NULL, PRIMARY KEY (load_id, marker)) WITHOUT ROWID; "

// tx reads committed rows until its first write, which starts SQLite's transaction.
type tx struct {
	target  *Target
	conn    *sql.Conn // nil once the transaction has ended
	opts    targets.TxOptions
	writing bool
	marker  string   // the statements that Commit is to run first
	pending []string // savepoint statements from before the first write
}

// lock waits for the write lock, unless the transaction has it.
func (x *tx) lock(ctx context.Context) error {
	if x.writing {
		return nil
	}
	select {
	case x.target.writer <- struct{}{}:
	case <-ctx.Done():
		return translate(ctx.Err())
	}
	err := whileBusy(ctx, func() error {
		_, err := x.conn.ExecContext(context.WithoutCancel(ctx), "BEGIN IMMEDIATE")
		return err
	})
	if err != nil {
		<-x.target.writer
		return translate(err)
	}
	x.writing = true
	_, err = x.conn.ExecContext(context.WithoutCancel(ctx), strings.Join(x.pending, ";"))
	return translate(err)
}

// exec runs statements under the write lock, and counts the rows that the last one changed.
func (x *tx) exec(ctx context.Context, statements string) (int64, error) {
	if err := x.lock(ctx); err != nil {
		return 0, err
	}
	result, err := x.conn.ExecContext(ctx, statements)
	if err != nil {
		return 0, translate(err)
	}
	return result.RowsAffected()
}

// Describe reads a table as this transaction sees it, its own changes included.
func (x *tx) Describe(ctx context.Context, name targets.Name) (*targets.Table, error) {
	l, err := describe(ctx, x.conn, name)
	if err != nil {
		return nil, err
	}
	return l.table, nil
}

func (x *tx) Delete(ctx context.Context, q targets.Query) (int64, error) {
	if q.Truncate {
		return x.truncate(ctx, q.Table.Name)
	}
	d, err := filtering(q)
	if err != nil {
		return 0, err
	}
	return x.exec(ctx, "DELETE"+d.From(q))
}

func (x *tx) Scan(ctx context.Context, q targets.Query, emit func(*targets.Batch) error) error {
	d, err := filtering(q)
	if err != nil {
		return err
	}
	if q.Image {
		q.Columns = q.Table.Stored()
	}
	// The plus hides the column's type, by which the driver would convert dates and booleans.
	list := sqltext.List(q.Columns, func(c targets.Column) string { return "+" + dialect.Ident(c.Name) })
	if list == "" {
		list = "1"
	}
	return translate(sqltext.ReadBatches(ctx, x.conn, d.Select(list, q), q.Columns, emit))
}

func (x *tx) Count(ctx context.Context, q targets.Query) (n int64, err error) {
	d, err := filtering(q)
	if err != nil {
		return 0, err
	}
	err = x.conn.QueryRowContext(ctx, d.Count(q)).Scan(&n)
	return n, translate(err)
}

func (x *tx) Mark(ctx context.Context, m targets.Marker) error {
	if x.opts.Alone { // so that the write lock is not held while the rows are awaited
		x.marker = createMarkers + dialect.InsertMarker(m)
		return nil
	}
	if _, err := x.exec(ctx, createMarkers+dialect.InsertMarker(m)); err != nil {
		return err
	}
	return x.checkForeignKeys(ctx, "s.sql LIKE '%INITIALLY%DEFERRED%'")
}

// checkForeignKeys looks for rows with no parent in the tables that a filter on sqlite_schema picks.
func (x *tx) checkForeignKeys(ctx context.Context, filter string) error {
	var table, parent string
	query := "SELECT s.name, c.parent FROM sqlite_schema s, pragma_foreign_key_check(s.name) c WHERE s.type = 'table' AND " + filter + " LIMIT 1"
	return translate(sqltext.Each(ctx, x.conn, query, func() error {
		return pgerr.New(pgerr.ForeignKeyViolation, "a row of table %q violates its foreign key to table %q", table, parent)
	}, &table, &parent))
}

func (x *tx) Savepoint(ctx context.Context, name string) error {
	return x.control(ctx, "SAVEPOINT "+dialect.Ident(name))
}

func (x *tx) RollbackTo(ctx context.Context, name string) error {
	return x.control(ctx, "ROLLBACK TO "+dialect.Ident(name))
}

func (x *tx) Release(ctx context.Context, name string) error {
	return x.control(ctx, "RELEASE "+dialect.Ident(name))
}

func (x *tx) control(ctx context.Context, statement string) error {
	if !x.writing {
		x.pending = append(x.pending, statement)
		return nil
	}
	_, err := x.exec(context.WithoutCancel(ctx), statement)
	return err
}

func (x *tx) Commit(ctx context.Context) error {
	defer x.Rollback()
	if x.marker != "" {
		if _, err := x.exec(ctx, x.marker); err != nil {
			return err
		}
	}
	if !x.writing {
		return nil
	}
	if err := x.opts.Fence.Check(); err != nil {
		return err
	}
	_, err := x.exec(context.WithoutCancel(ctx), "COMMIT")
	if err == nil {
		x.release()
	} else if pgerr.Is(err, pgerr.IOError) {
		// A failed sync can still leave the commit in the log.
		return pgerr.From(err).WithClass(pgerr.Unknown)
	}
	return err
}

func (x *tx) Rollback() {
	if x.conn == nil {
		return
	}
	if x.writing {
		if _, err := x.conn.ExecContext(context.Background(), "ROLLBACK"); err != nil {
			// Closing the connection rolls back.
			_ = x.conn.Raw(func(any) error { return driver.ErrBadConn }) //nolint:forbidigo // database/sql's signature
		}
		x.release()
	}
	_ = x.conn.Close()
	x.conn = nil
}

func (x *tx) release() {
	x.writing = false
	<-x.target.writer
}
