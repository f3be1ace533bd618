// Package pgfamily is what the targets that speak PostgreSQL's protocol share:
// connections, error classes, transactions, markers, reads, COPY and DDL text.
//
// Everything goes as simple queries with inlined literals. One message can then carry
// BEGIN and several statements, of which none runs after one has failed.
package pgfamily

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext"
)

// Options are what differs between the members of the family.
type Options struct {
	// Config comes from ParseURL.
	Config *pgconn.Config
	// BeforeConnect, when set, changes a copy of Config for one new connection:
	// the place for fresh credentials and for a rate limit.
	BeforeConnect func(ctx context.Context, cfg *pgconn.Config) error
	// Setup runs on each new connection. It must make values print in canonical form.
	Setup string
	// Setting, when set, is a session setting that only some statements may have.
	Setting *Setting
	// MaxConnAge, when set, keeps older connections from starting a transaction.
	MaxConnAge time.Duration

	Dialect sqltext.Dialect
	// Begin gives the statements that open a transaction. With nil it is BEGIN.
	Begin func(idleLimit time.Duration) []string
	// CheckDeferred, when set, is the statement that runs deferred constraints.
	CheckDeferred string
	// MaxTxRows, when set, is how many markers one transaction may remove.
	MaxTxRows int
	// Classify, when set, corrects an error that the server sent, or that a login ended with. It may give
	// class Unknown to one that leaves a commit in doubt: outside a commit that becomes Retry.
	Classify func(e *pgerr.Error)
	// CopiesAlone sends each COPY as a query of its own, and its rows once the server has asked for them.
	CopiesAlone bool
	// IgnoresCancel is set when the server does nothing on a CancelRequest.
	IgnoresCancel bool
}

// Setting is turned on and off in round trips of their own, since it may change how a whole query is parsed.
type Setting struct {
	On, Off string
	// NeededBy reports whether a query must have the setting on. For any other it is off.
	NeededBy func(sql string) bool
}

// DB is a pool of connections to one database. It is safe for concurrent use.
// It has the Markers, Unmark and Close of a targets.Transactional.
type DB struct {
	opts        Options
	idle        idleConns
	haveMarkers atomic.Bool
	ensuring    chan struct{} // held while the marker table is looked for
}

// Open returns a DB that connects on first use.
func Open(opts Options) *DB { return &DB{opts: opts, ensuring: make(chan struct{}, 1)} }

// Result is the answer to one statement.
type Result struct {
	Tag     string
	Columns []targets.Column
	Rows    [][]string // NULL is the empty string
}

// Count is the number of rows that the statement reported.
func (r Result) Count() int64 { return pgconn.NewCommandTag(r.Tag).RowsAffected() }

// Runner runs statements: a DB does so in a transaction of their own, a Tx in itself.
type Runner interface {
	// Exec runs one or more statements in one round trip, and returns a result for
	// each. With an error, the results are those of the statements before it.
	Exec(ctx context.Context, sql string) ([]Result, error)
	// Stream runs a query and hands over each row, which lives until onRow returns.
	// NULL is nil. An error from onRow stops the query and is returned as it is.
	Stream(ctx context.Context, sql string, onRow func(row [][]byte) error) error
}

// Exec implements Runner. A lost link is of class Retry, so sql should be safe to repeat.
func (db *DB) Exec(ctx context.Context, sql string) ([]Result, error) {
	return db.run(ctx, request{sql: sql})
}

// Stream implements Runner.
func (db *DB) Stream(ctx context.Context, sql string, onRow func(row [][]byte) error) error {
	_, err := db.run(ctx, request{sql: sql, onRow: onRow, harmless: true})
	return err
}

// passing are the errors that leave nothing behind and are soon over. Aurora DSQL
// reports a conflict to the first statement on each connection after a schema change.
var passing = []string{pgerr.SerializationFailure, pgerr.TooManyConnections, pgerr.ConfigLimitExceeded}

// run repeats a request for a fraction of a second while its error is a passing one.
func (db *DB) run(ctx context.Context, req request) ([]Result, error) {
	const tries, pause = 6, 5 * time.Millisecond
	delivered := false
	if onRow := req.onRow; onRow != nil {
		req.onRow = func(row [][]byte) error {
			delivered = true
			return onRow(row)
		}
	}
	for try := 1; ; try++ {
		results, err := db.runOnce(ctx, req)
		if err == nil || try == tries || delivered || !slices.Contains(passing, pgerr.From(err).Code) {
			return results, err
		}
		if err := Sleep(ctx, rand.N(pause<<try)); err != nil { //nolint:gosec // jitter
			return nil, err
		}
	}
}

// Sleep waits, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return interrupted(ctx)
	}
}

func (db *DB) runOnce(ctx context.Context, req request) ([]Result, error) {
	c, err := db.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer db.release(c)
	return c.send(ctx, req)
}

// Close closes the idle connections, and the others as their transactions end.
func (db *DB) Close() error {
	for _, c := range db.idle.shut() {
		c.close()
	}
	return nil
}
