package migration

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// A site is a source, and a copyfan whose one route leads to some targets.
type site struct {
	*rig.Copyfan
	t       *testing.T
	source  string
	targets map[string]*backend.Backend
}

func newSite(t *testing.T, source string, targets map[string]*backend.Backend) *site {
	names, config := slices.Sorted(maps.Keys(targets)), "targets:\n"
	for _, name := range names {
		config += fmt.Sprintf("  %s: %s\n", name, targets[name].Config)
	}
	config += fmt.Sprintf("routes: [{match: \"*.*\", to: [%s]}]\n", strings.Join(names, ", "))
	return &site{Copyfan: rig.Configure(t, config), t: t, source: source, targets: targets}
}

// simpleSite has a source with a schema, and PostgreSQL as its target "db".
func simpleSite(t *testing.T, schema string) *site {
	s := newSite(t, rig.LogicalPostgres(t), map[string]*backend.Backend{"db": backend.Postgres(t)})
	s.write(schema)
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// ask runs SQL in a PostgreSQL, and returns its rows as a|b, parted by spaces.
func ask(t *testing.T, url, sql string) string {
	t.Helper()
	rows, err := backend.RedshiftQuery(url, sql)
	must(t, err)
	var lines []string
	for _, row := range rows {
		fields := make([]string, len(row))
		for i, field := range row {
			if fields[i] = backend.Null; field != nil {
				fields[i] = *field
			}
		}
		lines = append(lines, strings.Join(fields, "|"))
	}
	return strings.Join(lines, " ")
}

func (s *site) write(sql string) string { s.t.Helper(); return ask(s.t, s.source, sql) }

// stored asks the target "db".
func (s *site) stored(sql string) string { s.t.Helper(); return ask(s.t, s.targets["db"].URL, sql) }

// same checks that a query has one answer in the source and in the target "db".
func (s *site) same(sql string) { s.t.Helper(); equal(s.t, s.stored(sql), s.write(sql)) }

// converges waits for that.
func (s *site) converges(p *process, sql string) {
	s.t.Helper()
	rig.Eventually(s.t, "the target agrees on "+sql, func() bool {
		p.requireRunning()
		_, err := backend.RedshiftQuery(s.targets["db"].URL, sql)
		return err == nil && s.stored(sql) == s.write(sql)
	})
}

func (s *site) run(command string, args ...string) rig.Result {
	s.t.Helper()
	return s.Run(append([]string{command, "--from", s.source}, args...)...)
}

// fails runs a command that must exit with 1, and returns all that it printed.
func (s *site) fails(command string, args ...string) string {
	s.t.Helper()
	result := s.run(command, args...)
	if result.ExitCode != 1 {
		s.t.Fatalf("%s ended with status %d\n%s%s", command, result.ExitCode, result.Stdout, result.Stderr)
	}
	return result.Stdout + result.Stderr
}

// compare reads the source and each target with their own clients.
func (s *site) compare(tables ...backend.Table) {
	s.t.Helper()
	source := backend.PostgresAt(s.t, s.source)
	for _, table := range tables {
		want := source.Rows(s.t, table)
		for name, target := range s.targets {
			if difference := cmp.Diff(want, target.Rows(s.t, table)); difference != "" {
				s.t.Errorf("%s in %s (-source +target):\n%.3000s", table.Name, name, difference)
			}
		}
	}
}

// A process runs beside the test, and is killed at its end.
type process struct {
	t    *testing.T
	cmd  *exec.Cmd
	path string
	done chan struct{}
}

func start(t *testing.T, cmd *exec.Cmd) *process {
	p := &process{t: t, cmd: cmd, path: filepath.Join(t.TempDir(), "log"), done: make(chan struct{})}
	log, err := os.Create(p.path)
	must(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	must(t, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(p.done)
	}()
	t.Cleanup(func() {
		p.kill()
		if log := p.log(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			t.Errorf("%s raced or panicked", cmd.Path)
		}
		if t.Failed() {
			t.Logf("%s:\n%.6000s", cmd.Args[:2], p.log())
		}
	})
	return p
}

func (s *site) start(args ...string) *process {
	return start(s.t, s.Command(append([]string{"migrate", "--from", s.source}, args...)...))
}

// follow returns once the copy is done.
func (s *site) follow(args ...string) *process {
	s.t.Helper()
	p := s.start(append(args, "--follow")...)
	p.await("Following")
	return p
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.path)
	return string(text)
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) requireRunning() {
	p.t.Helper()
	if p.exited() {
		p.t.Fatal("the process has ended")
	}
}

func (p *process) await(text string) {
	p.t.Helper()
	rig.Eventually(p.t, "it prints "+text, func() bool { return p.exited() || strings.Contains(p.log(), text) })
	if !strings.Contains(p.log(), text) {
		p.t.Fatalf("it ended before it printed %q", text)
	}
}

func (p *process) wait() (status int) {
	p.t.Helper()
	rig.Eventually(p.t, "the process ends", p.exited)
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) kill() {
	_ = p.cmd.Process.Signal(syscall.SIGKILL)
	<-p.done
}

// hold keeps a transaction open after some statements, until it is told to commit.
func hold(t *testing.T, url, sql string) (commit func()) {
	conn, err := pgconn.Connect(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	must(t, conn.Exec(t.Context(), "BEGIN; "+sql).Close())
	return func() { must(t, conn.Exec(t.Context(), "COMMIT").Close()) }
}
