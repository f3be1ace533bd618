package rig

import (
	"os/exec"
	"testing"
)

// The servers of the benchmarks. StartShared leaves them out, so each starts on first use.
var (
	durablePostgres = &shared{variable: "COPYFAN_RIG_DURABLE_POSTGRES", recipe: postgres.recipe.with(
		"-c", "fsync=on", "-c", "synchronous_commit=on", "-c", "full_page_writes=on", "-c", "wal_level=replica",
		"-c", "shared_buffers=1GB", "-c", "max_wal_size=4GB", "-c", "max_connections=600", "-c", "autovacuum=on")}
	durableMySQL = &shared{variable: "COPYFAN_RIG_DURABLE_MYSQL", recipe: mysqlInfile.recipe.with(
		"--innodb-flush-method=O_DIRECT", "--innodb-flush-log-at-trx-commit=1", "--innodb-doublewrite=ON",
		"--innodb-buffer-pool-size=2G", "--innodb-redo-log-capacity=2G")}
)

// DurablePostgres is Postgres on a server that flushes each commit to disk, as one in service does.
func DurablePostgres(t testing.TB) string { t.Helper(); return freshPostgres(t, durablePostgres) }

// DurableMySQL is MySQL on a server that flushes each commit to disk. It keeps no binary log.
func DurableMySQL(t testing.TB) string { t.Helper(); return freshMySQL(t, durableMySQL) }

// with adds arguments to the server's command, where the last value of a setting wins.
func (r recipe) with(args ...string) recipe {
	base := r.command
	r.command = func(dir, port string) (*exec.Cmd, error) {
		cmd, err := base(dir, port)
		if err == nil {
			cmd.Args = append(cmd.Args, args...)
		}
		return cmd, err
	}
	return r
}
