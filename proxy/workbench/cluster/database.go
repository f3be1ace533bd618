package cluster

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"copyfan/internal/pgerr"
	"copyfan/targets/pgfamily"
)

// A Database is one session's.
type Database struct {
	Conn *pgconn.PgConn
	// Secret is what sql/1_guards.sql knows copyfan's own calls by.
	Secret string

	cluster  *Cluster
	name     string
	size     atomic.Int64 // the bytes that it has beyond the template's
	measured atomic.Int64 // when, in Unix nanoseconds
}

// Open makes a database for a user, who knows it by another name, and connects with no more rights than its owner has.
func (c *Cluster) Open(ctx context.Context, user, knownAs string) (*Database, error) {
	if err := c.Available(); err != nil {
		return nil, err
	}
	d := &Database{Secret: rand.Text(), cluster: c, name: newName()}
	var config *pgconn.Config
	err := c.withAdmin(ctx, func() error {
		config = c.configFor(d.name)
		config.User, config.Password = c.roleFor(user, d), rand.Text()
		role, login := pgx.Identifier{config.User}.Sanitize(), "LOGIN"
		if c.remote != nil {
			login += " PASSWORD '" + config.Password + "'"
		}
		if found, err := c.ask("SELECT FROM pg_roles WHERE rolname = " + pgfamily.Quote(config.User)); err != nil {
			return err
		} else if len(found) == 0 {
			if err := c.exec("CREATE ROLE " + role + " " + login); err != nil {
				return err
			}
		}
		return c.exec("CREATE DATABASE "+d.name+" TEMPLATE "+c.template+" OWNER "+role, d.settings(role))
	})
	if err != nil {
		return nil, err
	}
	if d.Conn, err = pgconn.ConnectConfig(ctx, config); err == nil {
		_, err = d.Conn.ExecParams(ctx, "SELECT information_schema._open($1, $2)", [][]byte{[]byte(d.Secret), []byte(knownAs)}, nil, nil, nil).Close()
	}
	if err != nil {
		d.Close()
		return nil, pgerr.New(pgerr.TooManyConnections, "the workbench did not take another session: %v", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[d.name] = d
	return d, nil
}

// roleFor gives current_user the user's name, where that can be a role's and can meet no other.
func (c *Cluster) roleFor(user string, d *Database) string {
	if c.remote != nil || len(user) > 63 || strings.HasPrefix(user, "pg_") || slices.Contains([]string{"public", "none", superuser}, user) {
		return d.name
	}
	return user
}

// settings are those that RESET goes back to. They are the role's, since pg_dump would copy the database's.
// Rows must be read by one process, in the order in which they are stored.
func (d *Database) settings(role string) string {
	sql := "REVOKE ALL ON DATABASE " + d.name + " FROM PUBLIC; ALTER ROLE " + role + " RESET ALL;"
	for _, setting := range []string{
		"temp_file_limit = " + strconv.FormatInt(min(max(d.cluster.cfg.Room()>>10, 1<<10), 1<<31-1), 10),
		"backtrace_functions = ''", "track_counts = on", "track_activities = off", "log_statement = none", "log_min_messages = panic",
		"log_min_error_statement = panic", "max_parallel_workers_per_gather = 0", "max_parallel_maintenance_workers = 0",
		"synchronize_seqscans = off", "synchronous_commit = off", "work_mem = '32MB'", "lc_monetary = 'C'", "client_connection_check_interval = 1000",
	} {
		sql += "ALTER ROLE " + role + " SET " + setting + ";"
	}
	return sql
}

// Close drops the database, off the caller's time.
func (d *Database) Close() {
	c := d.cluster
	if d.Conn != nil {
		_ = d.Conn.Conn().Close()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.open, d.name)
	c.work.Go(func() {
		c.turn <- struct{}{}
		defer func() { <-c.turn }()
		if c.admin != nil { // what stays is a leftover
			_ = c.exec("DROP DATABASE "+d.name+" WITH (FORCE)", "DROP ROLE IF EXISTS "+d.name)
		}
	})
}
