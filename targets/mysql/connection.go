package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"
)

// idleSeconds is how long the server waits for us, and so how long a client may pause in a transaction.
const idleSeconds = 86400

// sessionSettings make a connection behave alike whatever the server's defaults are.
var sessionSettings = fmt.Sprintf(`SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, completion_type = 'NO_CHAIN',
	sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION,ERROR_FOR_DIVISION_BY_ZERO',
	foreign_key_checks = 1, unique_checks = 1, sql_notes = 1, sql_safe_updates = 0, sql_quote_show_create = 1,
	sql_auto_is_null = 0, lc_messages = 'en_US',
	sql_select_limit = 18446744073709551615, lock_wait_timeout = 300, wait_timeout = %[1]d, net_write_timeout = %[1]d`, idleSeconds)

// server is what differs between the servers of this family, or their settings.
type server struct {
	identity    string // tells apart the servers behind one address
	mariaDB     bool
	rowAlias    bool // INSERT ... AS alias has replaced VALUES()
	localInfile bool
	maxPacket   int
	keepsUTC    bool // its own time zone is UTC

	misreadsDoubles bool // in JSON
}

// collation compares text byte by byte, trailing spaces included.
func (s server) collation() string {
	if s.mariaDB {
		return "utf8mb4_nopad_bin"
	}
	return "utf8mb4_0900_bin"
}

type driverConn interface {
	driver.Conn
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	driver.Validator
	driver.Pinger
}

// connection is the driver's, with what we know of it.
type connection struct {
	driverConn
	server
	id       int64
	lastUsed time.Time
}

// IsValid is called as the connection returns to the pool.
func (c *connection) IsValid() bool {
	c.lastUsed = time.Now()
	return c.driverConn.IsValid()
}

// ResetSession is called as the connection leaves the pool, which replaces a bad one.
// The driver notices a closed socket; only a ping notices one that a firewall has forgotten.
func (c *connection) ResetSession(ctx context.Context) error {
	if err := c.driverConn.ResetSession(ctx); err != nil || time.Since(c.lastUsed) < time.Second {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if c.Ping(ctx) != nil {
		return driver.ErrBadConn
	}
	return nil
}

type connector struct{ driver.Connector }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	raw, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	conn := &connection{driverConn: raw.(driverConn), lastUsed: time.Now()}
	if err := conn.setUp(ctx); err != nil {
		_ = raw.Close()
		return nil, err
	}
	return conn, nil
}

func (c *connection) setUp(ctx context.Context) error {
	rows, err := c.QueryContext(ctx, sessionSettings+`; SELECT CONCAT_WS(' ', CONNECTION_ID(), @@local_infile + 0, @@max_allowed_packet,
		@@log_bin AND @@binlog_format = 'STATEMENT', `+serverKeepsUTC+`, JSON_EXTRACT('`+misreadNumber+`', '$'),
		CONCAT_WS(':', @@server_id, @@port, HEX(@@hostname)), VERSION())`, nil)
	if err != nil {
		return err
	}
	row := make([]driver.Value, 1)
	err = rows.Next(row)
	facts := fmt.Sprintf("%s", row[0])
	if err := errors.Join(err, rows.Close()); err != nil {
		return err
	}
	var logsStatements bool
	var number string
	var major, minor, patch int
	if _, err := fmt.Sscanf(facts, "%d %t %d %t %t %s %s %d.%d.%d", &c.id, &c.localInfile, &c.maxPacket, &logsStatements, &c.keepsUTC, &number, &c.identity, &major, &minor, &patch); err != nil {
		return fmt.Errorf("reading the server's settings %q: %w", facts, err)
	}
	c.misreadsDoubles = number != misreadNumber
	c.mariaDB = strings.Contains(facts, "MariaDB")
	c.rowAlias = !c.mariaDB && major*10000+minor*100+patch >= 80019

	// A longer list of warnings only saves time, and some servers want a privilege for it.
	optional := "SET max_error_count = 65535"
	if !logsStatements {
		// As in PostgreSQL. It takes no gap locks, so parallel writers seldom deadlock.
		optional = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; " + optional
	}
	if _, err := c.ExecContext(ctx, optional, nil); err != nil && errorNumber(err) != errNeedsPrivilege {
		return err
	}
	return nil
}

// session is a connection that has been taken from the pool.
type session struct {
	conn *sql.Conn
	link driverConn // the driver's side of conn
	id   int64
	*server
}

func (t *Target) openSession(ctx context.Context) (session, error) {
	conn, err := t.db.Conn(ctx)
	if err != nil {
		return session{}, translate(err)
	}
	s := session{conn: conn}
	err = conn.Raw(func(raw any) error { //nolint:forbidigo // database/sql's signature
		c := raw.(*connection)
		s.link, s.id, s.server = c.driverConn, c.id, &c.server
		return nil
	})
	return s, translate(err)
}

func (s session) release() { _ = s.conn.Close() }

// discard closes the connection, which rolls back its transaction.
func (s session) discard() {
	_ = s.conn.Raw(func(any) error { return driver.ErrBadConn }) //nolint:forbidigo // database/sql's signature
}

// alive reports, without a round trip, whether the server has kept its end of the socket open.
func (s session) alive(ctx context.Context) bool {
	return s.conn.Raw(func(any) error { return s.link.ResetSession(ctx) }) == nil //nolint:forbidigo // database/sql's signature
}

// killTime is how long a cancelled statement has to stop before its connection is closed.
const killTime = 3 * time.Second

// killable runs work so that cancelling ctx stops its statement in the server. The driver
// would only close the socket, which leaves the statement running and loses the savepoints.
func (t *Target) killable(ctx context.Context, s session, work func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return translate(err)
	}
	linkCtx, cutLink := context.WithCancel(context.WithoutCancel(ctx))
	defer cutLink()
	finished, killed := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(killed)
		defer cutLink()
		t.kill(context.WithoutCancel(ctx), s, finished)
	})
	err := work(linkCtx)
	close(finished)
	if !stop() {
		<-killed // so that no late KILL hits the next statement
		return translate(ctx.Err())
	}
	return translate(err)
}

func (t *Target) kill(ctx context.Context, victim session, finished <-chan struct{}) {
	ctx, cancel := context.WithTimeout(ctx, killTime)
	defer cancel()
	killer, err := t.openSession(ctx)
	if err != nil {
		return
	}
	defer killer.release()
	if killer.identity != victim.identity {
		return // there the id is someone else's
	}
	// A KILL that falls between two statements does nothing, so it is repeated.
	for {
		_, _ = killer.conn.ExecContext(ctx, fmt.Sprintf("KILL QUERY %d", victim.id))
		select {
		case <-finished:
			return
		case <-ctx.Done():
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}
