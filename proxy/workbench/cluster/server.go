package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"copyfan/internal/pause"
	"copyfan/internal/pgerr"
)

const (
	superuser   = "copyfan_workbench"
	oldestMajor = 15
)

// programs are PostgreSQL's, and who is to run them.
type programs struct {
	bin   string
	major int
	as    *syscall.Credential // nil unless this process is root's
}

func findPrograms() (*programs, error) {
	p := &programs{as: unprivileged()}
	places := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range []string{"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin"} {
		found, _ := filepath.Glob(pattern)
		slices.Reverse(found) // the newest first
		places = append(places, found...)
	}
	for _, p.bin = range places {
		if _, err := os.Stat(filepath.Join(p.bin, "initdb")); err != nil {
			continue
		}
		version, _ := p.command(filepath.Join(p.bin, "postgres"), "--version").Output() // one that cannot run has none
		if p.major = majorOf(string(version)); p.major >= oldestMajor {
			return p, nil
		}
	}
	install := "apt install postgresql"
	if runtime.GOOS == "darwin" {
		install = "brew install postgresql@18"
	}
	return nil, pgerr.New(pgerr.FeatureNotSupported, "there is no server of PostgreSQL %d or later on copyfan's machine", oldestMajor).
		WithHint("Install one there, as with `%s`. It need not be running.", install)
}

var number = regexp.MustCompile(`\d+`)

func majorOf(version string) int {
	major, _ := strconv.Atoi(number.FindString(version))
	return major
}

func utf8Locale() string {
	if runtime.GOOS == "darwin" {
		return "en_US.UTF-8"
	}
	return "C.UTF-8"
}

// unprivileged is who runs PostgreSQL in root's place.
func unprivileged() *syscall.Credential {
	const nobody = 65534
	if os.Geteuid() != 0 {
		return nil
	}
	as := &syscall.Credential{Uid: nobody, Gid: nobody}
	if own, err := user.Lookup("copyfan"); err == nil {
		_, _ = fmt.Sscan(own.Uid+" "+own.Gid, &as.Uid, &as.Gid)
	}
	return as
}

// command gives a program none of copyfan's environment, which may hold secrets.
func (p *programs) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...) //nolint:noctx // a server outlives the request that starts it
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + p.bin + ":/usr/bin:/bin", "LC_ALL=C"}
	// In a group of its own, it does not get the terminal's Ctrl-C, and so serves the transactions that a shutdown waits for.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.as, Setpgid: true}
	return cmd
}

// keeper runs the server until its own input ends, which it does however copyfan dies, and then removes the files.
// No process of the server may take more than 4 GB.
const keeper = `
dir=$1; shift
trap 'rm -rf "$dir"' EXIT
trap '' PIPE
ulimit -d 4194304 2>/dev/null
initdb -D "$dir/data" -U ` + superuser + ` --auth=trust --encoding=UTF8 --locale=C --no-sync >/dev/null </dev/null || exit
postgres -D "$dir/data" -k "$dir" "$@" </dev/null &
read _
kill -QUIT $! 2>/dev/null
wait`

var serverSettings = []string{
	"listen_addresses=", "max_connections=300", "max_locks_per_transaction=512", "shared_buffers=32MB", "dynamic_shared_memory_type=mmap",
	"fsync=off", "full_page_writes=off", "wal_level=minimal", "max_wal_senders=0", "max_wal_size=64MB", "min_wal_size=32MB", "wal_init_zero=off",
	"autovacuum=off", "max_worker_processes=0", "log_min_messages=fatal", "log_checkpoints=off", "timezone=UTC",
}

// A server is a PostgreSQL of this process's own.
type server struct {
	config *pgconn.Config
	leash  io.Closer
	ended  chan struct{}
}

func (p *programs) start(ctx context.Context) (*server, *pgconn.PgConn, error) {
	locked, err := p.privateDir()
	if err != nil {
		return nil, nil, err
	}
	dir := locked.Name()
	args := []string{"-c", keeper, "keeper", dir}
	for _, setting := range serverSettings {
		args = append(args, "-c", setting)
	}
	cmd, s := p.command("/bin/sh", args...), &server{ended: make(chan struct{})}
	complaints := &firstBytes{}
	cmd.Stderr, cmd.WaitDelay = complaints, time.Second
	if s.config, err = pgconn.ParseConfig("port=5432 sslmode=disable dbname=postgres user=" + superuser + " host=/"); err == nil {
		s.config.Host, s.config.RuntimeParams = dir, map[string]string{}
		s.leash, err = cmd.StdinPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, nil, errors.Join(err, locked.Close(), os.Remove(dir))
	}
	go func() {
		defer close(s.ended)
		defer locked.Close()
		_ = cmd.Wait()
	}()
	for {
		admin, err := pgconn.ConnectConfig(ctx, s.config)
		if err == nil {
			return s, admin, nil
		}
		select {
		case <-s.ended:
		default:
			if pause.For(ctx, 10*time.Millisecond) == nil {
				continue
			}
		}
		s.stop()
		return nil, nil, fmt.Errorf("PostgreSQL did not start: %s", bytes.TrimSpace(complaints.kept))
	}
}

// privateDir is in TMPDIR, since a socket's path must be short and the server may be unable to enter the state folder.
// It comes locked, which tells it from one whose keeper was killed along with its copyfan.
func (p *programs) privateDir() (*os.File, error) {
	const pattern = "copyfan-workbench-*"
	others, _ := filepath.Glob(filepath.Join(os.TempDir(), pattern))
	for _, path := range others {
		if info, err := os.Lstat(path); err != nil || !info.IsDir() || time.Since(info.ModTime()) < patience {
			continue
		}
		if left, err := openLocked(path); err == nil {
			_, _ = os.RemoveAll(path), left.Close()
		}
	}
	path, err := os.MkdirTemp("", pattern)
	if err == nil && p.as != nil {
		err = os.Chown(path, int(p.as.Uid), int(p.as.Gid))
	}
	if err != nil {
		return nil, err
	}
	return openLocked(path)
}

func openLocked(path string) (*os.File, error) {
	dir, err := os.Open(path)
	if err == nil {
		if err = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
			_ = dir.Close()
		}
	}
	return dir, err
}

func (s *server) stop() {
	if s != nil {
		_ = s.leash.Close()
		<-s.ended
	}
}

// firstBytes keeps enough to say why a start failed.
type firstBytes struct{ kept []byte }

func (f *firstBytes) Write(p []byte) (int, error) {
	f.kept = append(f.kept, p[:min(len(p), max(1<<10-len(f.kept), 0))]...)
	return len(p), nil
}
