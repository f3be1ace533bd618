// Package upstream runs statements on the PostgreSQL that holds the tables with no route.
//
// Each client has a Session, which follows the client's settings and transaction. Nothing
// is sent to it before a Guard has passed it: rights.go says what a user may do there, and
// reach.go finds what else a statement would touch, so that it never meets the stale copy
// of a routed table.
package upstream

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"copyfan/internal/pgerr"
	"copyfan/proxy/relay"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
)

const (
	// A login waits versionWait for the server's version, which is then good for versionAge.
	versionWait = 2 * time.Second
	versionAge  = time.Minute
)

// Database is the upstream. It connects on first use, and is safe for concurrent use.
type Database struct {
	config  *pgconn.Config
	catalog Catalog

	mu        sync.Mutex
	version   Version
	versionAt time.Time
}

// A Catalog describes tables.
type Catalog interface {
	Describe(ctx context.Context, name targets.Name) (*targets.Table, error)
}

// Version is the upstream's server_version and server_version_num.
type Version struct{ Text, Number string }

// New checks the URL. The catalog describes the tables of the same database.
func New(url string, catalog Catalog) (*Database, error) {
	config, err := pgfamily.ParseURL(url, false)
	return &Database{config: config, catalog: catalog}, err
}

// Name returns the name of the upstream's database.
func (d *Database) Name() string { return cmp.Or(d.config.Database, d.config.User) }

// Table returns the definition of a table, or nil when the upstream has none of that name.
func (d *Database) Table(ctx context.Context, name targets.Name) (*targets.Table, error) {
	table, err := d.catalog.Describe(ctx, name)
	switch {
	case err == nil:
		return table, nil
	case pgerr.Is(err, pgerr.UndefinedTable), pgerr.Is(err, pgerr.WrongObjectType), pgerr.Is(err, pgerr.InsufficientPrivilege):
		return nil, nil
	case ctx.Err() != nil:
		return nil, err
	}
	cause := pgerr.From(err)
	return nil, pgerr.New(cause.Code, "the upstream did not give the column types of %s", name).WithDetail("%s", cause.Message).
		WithHint("A route with `columns` or `schema_file` loads without the upstream.")
}

// Version is empty while the upstream has never been reached. Clients choose their catalog queries by it.
func (d *Database) Version(ctx context.Context) Version {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.versionAt) < versionAge {
		return d.version
	}
	ctx, cancel := context.WithTimeout(ctx, versionWait)
	defer cancel()
	if version, err := d.askVersion(ctx); err != nil {
		d.versionAt = time.Now().Add(5*versionWait - versionAge) // ask again soon, but not at every login
	} else {
		d.version, d.versionAt = version, time.Now()
	}
	return d.version
}

// Try logs in.
func (d *Database) Try(ctx context.Context) error {
	_, err := d.askVersion(ctx)
	return err
}

func (d *Database) askVersion(ctx context.Context) (Version, error) {
	conn, err := pgconn.ConnectConfig(ctx, d.config)
	if err != nil {
		return Version{}, err
	}
	defer conn.Close(ctx)
	result := conn.ExecParams(ctx, "SHOW server_version_num", nil, nil, nil, nil).Read()
	if result.Err != nil || len(result.Rows) != 1 {
		return Version{}, result.Err
	}
	return Version{Text: conn.ParameterStatus("server_version"), Number: string(result.Rows[0][0])}, nil
}

// Session is one client's connection to the upstream.
type Session struct{ *relay.Session }

// NewSession does not connect.
func (d *Database) NewSession(client relay.Client) *Session {
	return &Session{relay.NewSession(relay.Server{Name: "the upstream", Connect: d.connect}, client)}
}

func (d *Database) connect(ctx context.Context) (*pgconn.PgConn, error) {
	conn, err := pgconn.ConnectConfig(ctx, d.config)
	if err != nil {
		return nil, pgerr.New(pgerr.ConnectionFailure, "cannot connect to the upstream: %v", err)
	}
	return conn, nil
}
