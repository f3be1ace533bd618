// Package mysql is the target for MySQL 8 and later, Aurora MySQL and MariaDB.
package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"

	"copyfan/targets"
	"copyfan/targets/sqltext"
)

// Target is one database in a server.
type Target struct {
	db       *sql.DB
	database string
	catalog  sqltext.Catalog[layout]
}

// New checks the configuration. It connects on first use.
func New(cfg Config) (*Target, error) {
	driverConfig, err := cfg.driverConfig()
	if err != nil {
		return nil, err
	}
	driverConnector, err := mysql.NewConnector(driverConfig)
	if err != nil {
		return nil, fmt.Errorf("url: %w", err)
	}
	db := sql.OpenDB(connector{driverConnector})
	db.SetMaxIdleConns(maxWriters)
	db.SetConnMaxIdleTime(5 * time.Minute)
	db.SetConnMaxLifetime(time.Hour)
	return &Target{db: db, database: driverConfig.DBName}, nil
}

const maxWriters = 32

// Traits implements targets.Target.
func (*Target) Traits() targets.Traits {
	return targets.Traits{MaxWriters: maxWriters, CountsByRows: true}
}

// Begin implements targets.Transactional. BEGIN travels with the first statement.
func (t *Target) Begin(ctx context.Context, opts targets.TxOptions) (targets.Tx, error) {
	s, err := t.openSession(ctx)
	if err != nil {
		return nil, err
	}
	x := &tx{target: t, session: s, alone: opts.Alone, fence: opts.Fence, idleSeconds: idleSeconds}
	if opts.IdleLimit > 0 {
		x.idleSeconds = int(math.Ceil(opts.IdleLimit.Seconds()))
	}
	return x, nil
}

// Markers implements targets.Transactional.
func (t *Target) Markers(ctx context.Context, load, prefix string, visit func(targets.Marker)) error {
	err := plain.ReadMarkers(ctx, t.db, load, prefix, visit)
	if errorNumber(err) == errNoSuchTable {
		return nil
	}
	return translate(err)
}

// Unmark implements targets.Target.
func (t *Target) Unmark(ctx context.Context, loads []string) error {
	for some := range slices.Chunk(loads, 1000) {
		if _, err := t.db.ExecContext(ctx, plain.DeleteMarkers(some)); err != nil && errorNumber(err) != errNoSuchTable {
			return translate(err)
		}
	}
	return nil
}

// createMarkers uses a connection of its own, since DDL would commit the transaction that needs the table.
func (t *Target) createMarkers(ctx context.Context) error {
	_, err := t.db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+targets.MarkerTable+
		" (load_id VARBINARY(64) NOT NULL, marker VARBINARY(64) NOT NULL, note VARBINARY(255) NOT NULL, PRIMARY KEY (load_id, marker)) ENGINE=InnoDB")
	return translate(err)
}

// Close implements targets.Target.
func (t *Target) Close() error { return t.db.Close() }

// The engine finds these by assertion.
var (
	_ targets.Transactional   = (*Target)(nil)
	_ targets.Editor          = (*tx)(nil)
	_ targets.Defaulter       = (*tx)(nil)
	_ targets.Savepointer     = (*tx)(nil)
	_ targets.ReferenceLister = (*tx)(nil)
)
