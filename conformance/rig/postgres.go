package rig

import (
	"context"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// nobody is the user and group that runs PostgreSQL in root's place.
const nobody = 65534

var postgres = &shared{variable: "COPYFAN_RIG_POSTGRES", recipe: recipe{
	prepare: initPostgres,
	command: func(dir, port string) (*exec.Cmd, error) {
		return postgresCommand(dir, "postgres", "-D", "data", "-h", host, "-p", port, "-k", "",
			"-c", "fsync=off", "-c", "synchronous_commit=off", "-c", "full_page_writes=off",
			"-c", "wal_level=minimal", "-c", "max_wal_senders=0", "-c", "max_wal_size=2GB",
			"-c", "max_connections=800", "-c", "shared_buffers=256MB", "-c", "jit=off", "-c", "autovacuum=off",
			"-c", "dynamic_shared_memory_type=mmap", "-c", "timezone=UTC", "-c", "log_min_messages=log")
	},
	url: func(port string) string {
		return "postgres://postgres:" + Password + "@" + host + ":" + port + "/postgres?sslmode=disable"
	},
	banner: "ready to accept connections",
	ready:  func(url string) error { return execPostgres(url, "SELECT 1") },
	quit:   true, // lets it release its shared memory
}}

// Postgres returns the URL of a fresh database in PostgreSQL 18, the oracle. The user is
// a superuser, any password is accepted, the encoding is UTF8 and the time zone is UTC.
func Postgres(t testing.TB) string { t.Helper(); return freshPostgres(t, postgres) }

func freshPostgres(t testing.TB, s *shared) string {
	t.Helper()
	admin, name := s.url(t), Unique("test_")
	check(t, execPostgres(admin, "CREATE DATABASE "+name))
	Cleanup(t, func() error { return execPostgres(admin, "DROP DATABASE "+name+" WITH (FORCE)") })
	u := parseURL(t, admin)
	u.Path = "/" + name
	return u.String()
}

// Connect opens a pgx connection, to PostgreSQL or to copyfan, that ends with the test.
func Connect(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func execPostgres(url, sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	return errors.Join(conn.Exec(ctx, sql).Close(), conn.Close(ctx))
}

func initPostgres(dir string) error {
	if os.Geteuid() == 0 {
		if err := os.Chown(dir, nobody, nobody); err != nil {
			return err
		}
	}
	cmd, err := postgresCommand(dir, "initdb", "-D", "data", "-U", "postgres", "--auth=trust",
		"--encoding=UTF8", "--locale=C", "--no-sync", "--no-data-checksums")
	if err != nil {
		return err
	}
	return run(cmd)
}

func postgresCommand(dir, name string, args ...string) (*exec.Cmd, error) {
	bin, err := postgresBin()
	if err != nil {
		return nil, err
	}
	cmd := unprivileged(exec.Command(filepath.Join(bin, name), args...))
	cmd.Dir = dir
	return cmd, nil
}

// postgresBin finds a PostgreSQL 18 that the user who will run it can read.
var postgresBin = sync.OnceValues(func() (string, error) {
	places := append([]string{filepath.Join(Tools(), "conda", "bin"), rootsPostgres}, filepath.SplitList(os.Getenv("PATH"))...)
	for _, bin := range append(places, "/usr/lib/postgresql/18/bin") {
		version, err := unprivileged(exec.Command(filepath.Join(bin, "postgres"), "--version")).Output()
		if err == nil && strings.Contains(string(version), "(PostgreSQL) 18") {
			return bin, nil
		}
	}
	return "", errors.New("found no PostgreSQL 18 that an ordinary user can run: run `make tools`")
})

func unprivileged(cmd *exec.Cmd) *exec.Cmd {
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		cmd.Dir = "/"
	}
	return cmd
}

func parseURL(t testing.TB, raw string) *url.URL {
	t.Helper()
	u, err := url.Parse(raw)
	check(t, err)
	return u
}
