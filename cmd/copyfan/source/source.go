// Package source reads the PostgreSQL database that `copyfan migrate` and `copyfan diff` start from:
// its catalog, the rows of one snapshot, and the changes that follow.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
	"copyfan/proxy/copyin"
	"copyfan/targets/pgfamily"
)

// oldestVersion is the first that reads a range of pages without scanning the table.
const oldestVersion = 140000

// setup makes the server print canonical values in a steady order, and keeps a role's settings from hiding rows or ending a long read.
const setup = pgfamily.CanonicalSettings + `; SET bytea_output = 'hex'; SET row_security = off; SET statement_timeout = 0;
	SET idle_in_transaction_session_timeout = 0; SET idle_session_timeout = 0; SET lock_timeout = 0; SET jit = off;
	SET synchronize_seqscans = off; SET max_parallel_workers_per_gather = 0;
	SET standard_conforming_strings = on; SET default_transaction_isolation = 'read committed';
	SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'transaction_timeout'`

// Database is a source. It holds no connection.
type Database struct {
	Name    string
	Version int // as in server_version_num
	// Identity tells it from other databases, whatever its address.
	Identity string

	url      string
	config   *pgconn.Config
	watching sync.Mutex
}

// framing is what a message may hold beside a row's values.
const framing = 1 << 20

// Open connects once, to learn what the database is. A row of more than rowBytes is refused before it is read.
func Open(ctx context.Context, url string, rowBytes int) (d *Database, err error) {
	joint := "?"
	if strings.Contains(url, "?") {
		joint = "&"
	}
	// The server then prints every name with its schema.
	d = &Database{url: strings.TrimRight(url, "&") + joint + "search_path=pg_catalog"}
	if d.config, err = pgfamily.ParseURL(d.url, false); err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	d.config.MaxProtocolMessageBodyLen = cmp.Or(rowBytes, copyin.DefaultMaxRowBytes) + framing
	conn, err := connect(ctx, d.config)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	rows, err := conn.Query(ctx, `SELECT current_database(), current_setting('server_version_num'), system_identifier
		FROM pg_control_system()`)
	if err != nil {
		return nil, err
	}
	d.Name, d.Identity = rows[0][0], rows[0][2]+"/"+rows[0][0]
	if d.Version, _ = strconv.Atoi(rows[0][1]); d.Version < oldestVersion {
		return nil, errors.New("the source must be PostgreSQL 14 or later; move an older one with pg_dump")
	}
	return d, nil
}

// Conn is a session in the source. Query and Value are safe for concurrent use.
type Conn struct {
	mu sync.Mutex
	pg *pgconn.PgConn
}

// Connect opens a session.
func (d *Database) Connect(ctx context.Context) (*Conn, error) { return open(ctx, d.config) }

func (d *Database) connectToReplicate(ctx context.Context) (*Conn, error) {
	config := d.config.Copy()
	config.RuntimeParams["replication"] = "database"
	config.MaxProtocolMessageBodyLen *= 2 // an update may bring the old row too
	return open(ctx, config)
}

func open(ctx context.Context, config *pgconn.Config) (*Conn, error) {
	conn, err := connect(ctx, config)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Query(ctx, setup); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func connect(ctx context.Context, config *pgconn.Config) (*Conn, error) {
	pg, err := pgconn.ConnectConfig(ctx, config)
	return &Conn{pg: pg}, failure(err)
}

// Close ends the session.
func (c *Conn) Close() { _ = c.pg.Close(context.Background()) }

// Query runs statements, and returns the rows of the last as text. NULL is empty.
func (c *Conn) Query(ctx context.Context, sql string) (rows [][]string, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	results, err := c.pg.Exec(ctx, sql).ReadAll()
	if err != nil {
		return nil, failure(err)
	}
	for _, fields := range results[len(results)-1].Rows {
		row := make([]string, len(fields))
		for i, field := range fields {
			row[i] = string(field)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// Value is Query for one field. It is empty if there is no row.
func (c *Conn) Value(ctx context.Context, sql string) (string, error) {
	rows, err := c.Query(ctx, sql)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

// failure names the source in an error. What a new connection may get past is of class Retry.
func failure(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if report := pgfamily.ServerError(err); report != nil {
		e := pgerr.New(report.Code, "the source: %s", report.Message)
		e.Detail, e.Hint = report.Detail, report.Hint
		if strings.HasPrefix(e.Code, "57P0") || pgerr.Is(e, pgerr.TooManyConnections, pgerr.ObjectInUse, pgerr.LockNotAvailable) {
			e.Class = pgerr.Retry
		}
		return e
	}
	if long, ok := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); ok {
		return pgerr.New(pgerr.ProgramLimitExceeded, "the source sent %d bytes for one row, which is past limits.row_size", long.ActualBodyLen).
			WithHint("Raise that in the config, and run the same command.")
	}
	e := pgerr.New(pgerr.ConnectionFailure, "the source: %v", err)
	_, network := errors.AsType[net.Error](err)
	ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
	if network || ended || pgconn.SafeToRetry(err) {
		e.Class = pgerr.Retry
	}
	return e
}

// Changed says that the source is no longer as it was read, so that the work must start again from its catalog.
func Changed(format string, args ...any) error {
	return pgerr.New(pgerr.SerializationFailure, format, args...)
}
