// Package cluster gives each session a database of its own in a PostgreSQL that keeps
// nothing: one that it starts at first need, or one at a URL.
package cluster

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/zap"

	"copyfan/internal/pause"
	"copyfan/internal/pgerr"
	"copyfan/targets/pgfamily"
)

// The values of Config.Where beside a URL.
const (
	Auto = "auto"
	Off  = "off"
)

// Config is what a Cluster needs.
type Config struct {
	Where string
	// Extensions may be created though they are not trusted.
	Extensions []string
	// Room returns how many bytes of disk the databases may take together.
	Room func() int64
	Log  *zap.Logger
}

// Cluster is safe for concurrent use.
type Cluster struct {
	cfg    Config
	remote *pgconn.Config // nil unless Where is a URL

	turn     chan struct{} // of what follows
	server   *server
	admin    *pgconn.PgConn
	template string

	mu       sync.Mutex
	programs *programs
	open     map[string]*Database
	work     sync.WaitGroup
}

// New starts nothing.
func New(cfg Config) (c *Cluster, err error) {
	c = &Cluster{cfg: cfg, turn: make(chan struct{}, 1), open: map[string]*Database{}}
	if cfg.Where != Auto && cfg.Where != Off {
		c.remote, err = pgfamily.ParseURL(cfg.Where, false)
	}
	return c, err
}

// Available says why there can be no workbench, if so.
func (c *Cluster) Available() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.cfg.Where == Off:
		return pgerr.New(pgerr.FeatureNotSupported, "the workbench is off").WithHint("Remove `workbench: off` from copyfan's config.")
	case c.remote == nil && c.programs == nil:
		var err error
		c.programs, err = findPrograms()
		return err
	}
	return nil
}

// Major returns the version of the server that it would start, or zero.
func (c *Cluster) Major() int {
	if c.remote != nil || c.Available() != nil {
		return 0
	}
	return c.programs.major // which is set only once
}

// Allows reports whether the config lists an extension.
func (c *Cluster) Allows(extension string) bool { return slices.Contains(c.cfg.Extensions, extension) }

// withAdmin runs a function on the superuser's connection, which it makes again if the server has gone.
func (c *Cluster) withAdmin(ctx context.Context, use func() error) error {
	leave, err := pause.ForTurn(ctx, c.turn)
	if err != nil {
		return err
	}
	defer leave()
	if c.admin == nil || c.admin.Ping(context.WithoutCancel(ctx)) != nil {
		err = c.connect(context.WithoutCancel(ctx))
	}
	if err == nil {
		err = use()
	}
	if err != nil {
		return pgerr.New(pgerr.SystemError, "the workbench could not be used: %v", err).WithHint("Run `copyfan check`.")
	}
	return nil
}

// patience bounds each thing that the superuser does.
const patience = time.Minute

func (c *Cluster) connect(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c.disconnect()
	if c.remote != nil {
		c.admin, err = pgconn.ConnectConfig(ctx, c.remote)
	} else if c.server, c.admin, err = c.programs.start(ctx); err == nil {
		c.cfg.Log.Info("workbench started", zap.String("version", c.admin.ParameterStatus("server_version")))
	}
	if err == nil && c.admin.ParameterStatus("is_superuser") != "on" {
		err = fmt.Errorf("user %q is no superuser", c.remote.User)
	}
	if err == nil {
		err = c.makeTemplate(ctx)
	}
	if err != nil {
		c.disconnect()
	}
	return err
}

func (c *Cluster) disconnect() {
	if c.admin != nil {
		_ = c.admin.Conn().Close()
	}
	c.server.stop()
	c.admin, c.server = nil, nil
}

func (c *Cluster) exec(statements ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, sql := range statements {
		if err := c.admin.Exec(ctx, sql).Close(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) ask(sql string) (rows [][][]byte, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	result := c.admin.ExecParams(ctx, sql, nil, nil, nil, nil).Read()
	return result.Rows, result.Err
}

func (c *Cluster) configFor(database string) *pgconn.Config {
	config := c.remote
	if config == nil {
		config = c.server.config
	}
	config = config.Copy()
	config.Database = database
	return config
}

//go:embed sql/*.sql
var scripts embed.FS

// prefix begins the name of each database, and of each role on a server that is not copyfan's own.
const prefix = "copyfan_workbench_"

// makeTemplate makes the database that those of sessions are copies of, unless another process has.
func (c *Cluster) makeTemplate(ctx context.Context) error {
	var setup strings.Builder
	names, _ := fs.Glob(scripts, "sql/*.sql")
	for _, name := range names {
		text, _ := scripts.ReadFile(name)
		setup.Write(text)
	}
	fmt.Fprintf(&setup, "INSERT INTO _allowed SELECT unnest(string_to_array(%s, ','))", pgfamily.Quote(strings.Join(c.cfg.Extensions, ",")))
	c.template = fmt.Sprintf("%s%.8x", prefix, sha256.Sum256([]byte(setup.String())))
	c.dropLeftovers()
	if err := c.exec("SELECT pg_advisory_lock(hashtext('" + c.template + "'))"); err != nil {
		return err
	}
	defer c.exec("SELECT pg_advisory_unlock_all()") //nolint:errcheck // or the connection has gone, and the lock with it
	if found, err := c.ask("SELECT FROM pg_database WHERE datname = '" + c.template + "'"); err != nil || len(found) > 0 {
		return err
	}
	draft := newName()
	if err := c.exec("CREATE DATABASE " + draft + " TEMPLATE template0 ENCODING 'UTF8' " + locale(c.admin)); err != nil {
		return err
	}
	conn, err := pgconn.ConnectConfig(ctx, c.configFor(draft))
	if err != nil {
		return err
	}
	err = conn.Exec(ctx, setup.String()).Close()
	if _ = conn.Close(ctx); err != nil {
		return err
	}
	return c.exec("ALTER DATABASE "+draft+" ALLOW_CONNECTIONS false", "ALTER DATABASE "+draft+" RENAME TO "+c.template)
}

// locale orders text by its bytes, as the targets are asked to, and knows the case of every letter where it can.
func locale(conn *pgconn.PgConn) string {
	if majorOf(conn.ParameterStatus("server_version")) >= 17 {
		return "LOCALE 'C' LOCALE_PROVIDER builtin BUILTIN_LOCALE 'C.UTF-8'"
	}
	return "LC_COLLATE 'C' LC_CTYPE '" + utf8Locale() + "' LOCALE_PROVIDER libc"
}

// newName tells its age, by which a leftover is known.
func newName() string {
	return fmt.Sprintf("%s%d_%s", prefix, time.Now().Unix(), strings.ToLower(rand.Text()[:10]))
}

// dropLeftovers drops the databases and roles of processes that have died. One that is in use refuses.
func (c *Cluster) dropLeftovers() {
	const old = `SELECT name FROM (SELECT datname FROM pg_database d WHERE NOT EXISTS (SELECT FROM pg_stat_activity WHERE datid = d.oid)) AS idle (name)
		WHERE substring(name FROM '^` + prefix + `(\d+)_\w+$')::bigint < extract(epoch FROM now()) - 600`
	names, _ := c.ask(old)
	for _, name := range names {
		_ = c.exec("DROP DATABASE "+pgx.Identifier{string(name[0])}.Sanitize(), "DROP ROLE IF EXISTS "+pgx.Identifier{string(name[0])}.Sanitize())
	}
}

// Try opens a database.
func (c *Cluster) Try(ctx context.Context) error {
	d, err := c.Open(ctx, "copyfan", "copyfan")
	if err == nil {
		d.Close()
	}
	return err
}

// Close stops the server, if it was started. Every Database must have been closed.
func (c *Cluster) Close() error {
	c.work.Wait()
	leave, _ := pause.ForTurn(context.Background(), c.turn)
	defer leave()
	c.disconnect()
	return nil
}
