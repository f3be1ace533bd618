// Package sqlite is the embedded target: one database file, with no server.
package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/mattn/go-sqlite3"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext"
)

// Config is the target's part of the configuration.
type Config struct {
	Path string `yaml:"path"` // the database file, created when missing
}

// Target is one SQLite file.
type Target struct {
	db      *sql.DB
	writer  chan struct{}           // full while a transaction has SQLite's one write lock; the others queue here
	catalog sqltext.Catalog[layout] // of committed tables only
}

// New checks the configuration. The file is opened on first use.
func New(cfg Config) (*Target, error) {
	if cfg.Path == "" || cfg.Path == ":memory:" {
		return nil, errors.New("path must name a database file")
	}
	path, err := filepath.Abs(cfg.Path)
	if err != nil {
		return nil, fmt.Errorf("path: %w", err)
	}
	db := sql.OpenDB(&connector{path: path})
	db.SetMaxIdleConns(4)
	return &Target{db: db, writer: make(chan struct{}, 1)}, nil
}

// Traits implements targets.Target.
func (*Target) Traits() targets.Traits {
	return targets.Traits{MaxWriters: 1, SingleWriter: true, TransactionalDDL: true, CountsByRows: true}
}

// Describe implements targets.Target. It reads a table again only once the file's schema has changed.
func (t *Target) Describe(ctx context.Context, name targets.Name) (*targets.Table, error) {
	var version int64
	if err := t.db.QueryRowContext(ctx, "PRAGMA schema_version").Scan(&version); err != nil {
		return nil, translate(err)
	}
	if l, err := t.catalog.Get(name); err == nil && l.version == version {
		return l.table, nil
	}
	l, err := describe(ctx, t.db, name)
	if err != nil {
		return nil, err
	}
	l.version = version
	t.catalog.Put(l.table.Name, l)
	return l.table, nil
}

// Tables implements targets.Lister.
func (t *Target) Tables(ctx context.Context) ([]targets.Name, error) {
	names, err := sqltext.Names(ctx, t.db, "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'")
	return names, translate(err)
}

// Begin implements targets.Transactional. The write lock is taken at the first write.
func (t *Target) Begin(ctx context.Context, opts targets.TxOptions) (targets.Tx, error) {
	conn, err := t.db.Conn(ctx)
	if err != nil {
		return nil, translate(err)
	}
	return &tx{target: t, conn: conn, opts: opts}, nil
}

// Markers implements targets.Transactional.
func (t *Target) Markers(ctx context.Context, load, prefix string, visit func(targets.Marker)) error {
	return unlessMissing(dialect.ReadMarkers(ctx, t.db, load, prefix, visit))
}

// unlessMissing translates the error of a read of one of the tables that are created at their first write.
func unlessMissing(err error) error {
	if err = translate(err); pgerr.Is(err, pgerr.UndefinedTable) {
		return nil
	}
	return err
}

// Unmark implements targets.Target.
func (t *Target) Unmark(ctx context.Context, loads []string) error {
	conn, err := t.db.Conn(ctx)
	if err != nil {
		return translate(err)
	}
	x := &tx{target: t, conn: conn}
	defer x.Rollback()
	for some := range slices.Chunk(loads, 1000) {
		if _, err := x.exec(ctx, createMarkers+dialect.DeleteMarkers(some)); err != nil {
			return err
		}
	}
	return x.Commit(ctx)
}

// Close implements targets.Target.
func (t *Target) Close() error { return t.db.Close() }

// connector opens connections to one file.
type connector struct {
	path string
	mu   sync.Mutex // one at a time, as the first sets the file up
}

// A short busy timeout lets whileBusy notice a cancel. The cache is in KiB.
const connectOptions = "_journal_mode=WAL&_synchronous=FULL&_foreign_keys=on&_busy_timeout=50&_cache_size=-16384"

// Driver implements driver.Connector.
func (*connector) Driver() driver.Driver {
	return &sqlite3.SQLiteDriver{ConnectHook: func(conn *sqlite3.SQLiteConn) error {
		_, err := conn.Exec("PRAGMA fullfsync = on", nil) // on macOS, a plain sync stops at the drive's cache
		return errors.Join(err, conn.RegisterFunc(respelled, newRespeller(), true),
			conn.RegisterCollation(numberOrder, compareNumbers), conn.RegisterCollation(timeOrder, compareTimes))
	}}
}

// Connect implements driver.Connector.
func (c *connector) Connect(ctx context.Context) (conn driver.Conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := createPrivate(c.path); err != nil {
		return nil, pgerr.New(pgerr.IOError, "could not create the SQLite file: %v", err).WithCause(err)
	}
	dsn := url.URL{Scheme: "file", Path: filepath.ToSlash(c.path), RawQuery: connectOptions}
	err = whileBusy(ctx, func() error {
		conn, err = c.Driver().Open(dsn.String())
		return err
	})
	return conn, err
}

// createPrivate makes a missing file that only its owner can read; SQLite gives the
// journal files the same mode. An existing file is not opened, since closing any
// descriptor of it would drop the locks that SQLite holds.
func createPrivate(path string) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

// whileBusy repeats a call for as long as another process has the file locked.
func whileBusy(ctx context.Context, call func() error) error {
	for {
		err := call()
		if e, ok := errors.AsType[sqlite3.Error](err); !ok || e.Code != sqlite3.ErrBusy {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// The engine finds these by assertion.
var (
	_ targets.Transactional = (*Target)(nil)
	_ targets.Editor        = (*tx)(nil)
	_ targets.Defaulter     = (*tx)(nil)
	_ targets.Savepointer   = (*tx)(nil)
)
