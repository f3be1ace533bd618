package rig

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
)

var (
	mysqlInfile   = &shared{variable: "COPYFAN_RIG_MYSQL", recipe: mysqlRecipe("--local-infile=ON")}
	mysqlNoInfile = &shared{variable: "COPYFAN_RIG_MYSQL_NO_INFILE", recipe: mysqlRecipe("--local-infile=OFF")}
	mariadb       = &shared{variable: "COPYFAN_RIG_MARIADB", recipe: mysqlFamily(
		[]string{"mariadb-install-db", "--skip-test-db", "--auth-root-authentication-method=socket"},
		[]string{"mariadbd", "--local-infile=ON", "--innodb-flush-method=nosync"},
	)}
)

// MySQL returns the URL of a fresh database in MySQL, with local_infile on.
//
// To catch code that leans on a server's defaults, every server of this family has the
// time zone -07:00 and the character set latin1. The user has every privilege.
func MySQL(t testing.TB) string { t.Helper(); return freshMySQL(t, mysqlInfile) }

// MySQLNoInfile is MySQL with local_infile off, as a new installation has it.
func MySQLNoInfile(t testing.TB) string { t.Helper(); return freshMySQL(t, mysqlNoInfile) }

// MariaDB returns the URL of a fresh database in MariaDB.
func MariaDB(t testing.TB) string { t.Helper(); return freshMySQL(t, mariadb) }

// OpenMySQL opens a mysql:// URL until the test ends. Its connections speak utf8mb4,
// are in UTC and take several statements at once.
func OpenMySQL(t testing.TB, url string) *sql.DB {
	t.Helper()
	db, err := openMySQL(url)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func mysqlRecipe(infile string) recipe {
	return mysqlFamily(
		[]string{"mysqld", "--initialize-insecure", "--innodb-flush-method=nosync", "--innodb-doublewrite=OFF"},
		[]string{"mysqld", infile, "--mysqlx=OFF", "--innodb-flush-method=nosync", "--innodb-log-writer-threads=OFF", "--innodb-redo-log-capacity=512M"},
	)
}

func mysqlFamily(install, serve []string) recipe {
	const makeUser = "CREATE USER IF NOT EXISTS copyfan@'%' IDENTIFIED BY '" + Password + "';\n" +
		"GRANT ALL ON *.* TO copyfan@'%' WITH GRANT OPTION;\n"
	return recipe{
		prepare: func(dir string) error {
			cmd, err := mysqlCommand(dir, install)
			if err != nil {
				return err
			}
			return errors.Join(run(cmd), os.WriteFile(filepath.Join(dir, "init.sql"), []byte(makeUser), 0o600))
		},
		command: func(dir, port string) (*exec.Cmd, error) {
			return mysqlCommand(dir, serve, "--bind-address="+host, "--port="+port, "--skip-name-resolve",
				"--socket="+filepath.Join(dir, "socket"), "--init-file="+filepath.Join(dir, "init.sql"),
				"--skip-log-bin", "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0",
				"--innodb-buffer-pool-size=512M", "--max-connections=800", "--max-connect-errors=1000000",
				"--default-time-zone=-07:00", "--character-set-server=latin1", "--collation-server=latin1_swedish_ci")
		},
		url:    func(port string) string { return "mysql://copyfan:" + Password + "@" + host + ":" + port + "/" },
		banner: "ready for connections",
		ready: func(url string) error {
			return withMySQL(url, func(ctx context.Context, db *sql.DB) error { return db.PingContext(ctx) })
		},
	}
}

func mysqlCommand(dir string, program []string, more ...string) (*exec.Cmd, error) {
	// Servers that share a temporary folder delete one another's files as they start.
	args := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return command(program[0], append(append(args, program[1:]...), more...)...)
}

func freshMySQL(t testing.TB, s *shared) string {
	t.Helper()
	admin, name := s.url(t), Unique("test_")
	check(t, withMySQL(admin, func(ctx context.Context, db *sql.DB) error {
		_, err := db.ExecContext(ctx, "CREATE DATABASE "+name)
		return err
	}))
	Cleanup(t, func() error {
		return withMySQL(admin, func(ctx context.Context, db *sql.DB) error { return dropMySQL(ctx, db, name) })
	})
	u := parseURL(t, admin)
	u.Path = "/" + name
	return u.String()
}

// dropMySQL first ends the database's connections, whose locks would hold the drop up.
func dropMySQL(ctx context.Context, db *sql.DB, name string) error {
	var ids sql.NullString
	err := db.QueryRowContext(ctx, "SELECT GROUP_CONCAT(id) FROM information_schema.processlist WHERE db = ?", name).Scan(&ids)
	if err != nil {
		return err
	}
	for id := range strings.FieldsSeq(strings.ReplaceAll(ids.String, ",", " ")) {
		_, _ = db.ExecContext(ctx, "KILL "+id) // it may have gone by itself
	}
	_, err = db.ExecContext(ctx, "DROP DATABASE IF EXISTS "+name)
	return err
}

func withMySQL(url string, use func(context.Context, *sql.DB) error) error {
	db, err := openMySQL(url)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return errors.Join(use(ctx, db), db.Close())
}

func openMySQL(raw string) (*sql.DB, error) {
	u, err := url.Parse(raw)
	if err != nil {
		return nil, errors.New("the MySQL URL is not valid")
	}
	cfg := mysql.NewConfig()
	cfg.Net, cfg.Addr, cfg.DBName = "tcp", u.Host, strings.TrimPrefix(u.Path, "/")
	cfg.User = u.User.Username()
	cfg.Passwd, _ = u.User.Password()
	cfg.MultiStatements, cfg.InterpolateParams = true, true
	cfg.Params = map[string]string{"time_zone": "'+00:00'"}
	cfg.Logger = &mysql.NopLogger{}
	if u.Hostname() != host {
		cfg.TLSConfig = "preferred"
	}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, fmt.Errorf("opening MySQL: %w", err)
	}
	return sql.OpenDB(connector), nil
}
