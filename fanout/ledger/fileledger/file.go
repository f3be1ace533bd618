// Package fileledger keeps the ledger in a SQLite file, which a server and the
// commands of its operator can share on one machine.
package fileledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"
	"time"

	_ "github.com/mattn/go-sqlite3" // the driver
)

// The file is not synced on every write: it survives the process, and the spool
// holds whatever must survive the machine. `expires` is NULL while a load has tags.
// A write costs by the pages that it touches, so the few locks that are held at once have no index by load.
const (
	options = "_journal_mode=WAL&_synchronous=NORMAL&_busy_timeout=10000"
	schema  = `
CREATE TABLE IF NOT EXISTS loads_v1 (
	id TEXT PRIMARY KEY, owner TEXT NOT NULL, fence INTEGER NOT NULL, lease INTEGER NOT NULL,
	expires INTEGER, tags TEXT NOT NULL, record BLOB);
CREATE INDEX IF NOT EXISTS loads_v1_expires ON loads_v1 (expires);
CREATE TABLE IF NOT EXISTS facts_v1 (subject TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (subject, key)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS locks_v2 (
	resource TEXT, load TEXT, waiting INTEGER, modes INTEGER NOT NULL, ticket INTEGER NOT NULL,
	PRIMARY KEY (resource, load, waiting)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS waits_v2 (load TEXT PRIMARY KEY, ticket INTEGER NOT NULL, wait BLOB NOT NULL) WITHOUT ROWID`
)

// Ledger is a ledger.Ledger in a file. Its calls are too brief to cancel, which would cost a goroutine each.
type Ledger struct {
	db        *sql.DB
	retention time.Duration

	mu       sync.Mutex // of the one connection, and all that follows
	prepared map[string]*sql.Stmt
	ticket   int64
	settled  int // records since the file was opened
}

// Open opens or creates the file.
func Open(path string, retention time.Duration) (*Ledger, error) {
	// SQLite would create the file readable by all. O_EXCL, because closing a file that
	// this process has open already would drop SQLite's locks on it.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close()
	}
	db, err := sql.Open("sqlite3", "file:"+url.PathEscape(path)+"?"+options)
	if err != nil {
		return nil, fmt.Errorf("opening the ledger %s: %w", path, err)
	}
	db.SetMaxOpenConns(1)
	if _, err := db.Exec(schema); err != nil {
		return nil, fmt.Errorf("opening the ledger %s: %w", path, errors.Join(err, db.Close()))
	}
	return &Ledger{db: db, retention: retention, prepared: map[string]*sql.Stmt{}}, nil
}

// OpenToRead opens a file that exists, and can change nothing in it.
func OpenToRead(path string) (*Ledger, error) {
	db, err := sql.Open("sqlite3", "file:"+url.PathEscape(path)+"?mode=ro&_busy_timeout=10000")
	return &Ledger{db: db, prepared: map[string]*sql.Stmt{}}, err
}

// Epoch implements ledger.Ledger. The file cannot lose its data under a running process.
func (l *Ledger) Epoch(context.Context) (string, error) { return "file", nil }

// Close implements ledger.Ledger.
func (l *Ledger) Close() error { return l.db.Close() }

// A session runs statements until one fails, and keeps that error.
type session struct {
	*Ledger
	err error
}

func (l *Ledger) read(work func(*session)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := &session{Ledger: l}
	work(s)
	return s.err
}

// write does work in a transaction.
func (l *Ledger) write(work func(*session)) error {
	return l.read(func(s *session) {
		s.exec("BEGIN IMMEDIATE")
		work(s)
		s.exec("COMMIT")
		if s.err != nil {
			_, _ = l.db.Exec("ROLLBACK") // which fails only if there is nothing to roll back
		}
	})
}

func (s *session) statement(text string) *sql.Stmt {
	if s.prepared[text] == nil && s.err == nil {
		s.prepared[text], s.err = s.db.Prepare(text)
	}
	return s.prepared[text]
}

// exec counts the rows that a statement changed.
func (s *session) exec(text string, args ...any) (changed int64) {
	statement := s.statement(text)
	if s.err != nil {
		return 0
	}
	result, err := statement.Exec(args...)
	if s.err = err; err == nil {
		changed, s.err = result.RowsAffected()
	}
	return changed
}

// query calls visit for each row.
func (s *session) query(text string, visit func(*sql.Rows) error, args ...any) {
	statement := s.statement(text)
	if s.err != nil {
		return
	}
	rows, err := statement.Query(args...)
	if s.err = err; err != nil {
		return
	}
	for s.err == nil && rows.Next() {
		s.err = visit(rows)
	}
	s.err = errors.Join(s.err, rows.Err(), rows.Close())
}
