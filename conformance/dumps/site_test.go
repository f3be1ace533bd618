package dumps

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

var (
	mysql    = backend.Kind{Name: "mysql", Open: backend.MySQL}
	dsql     = backend.Kind{Name: "dsql", Open: backend.DSQL}
	redshift = backend.Kind{Name: "redshift", Open: backend.Redshift}
	dynamodb = backend.Kind{Name: "dynamodb", Open: backend.QuietDynamoDB}
	sqlite   = backend.Kind{Name: "sqlite", Open: backend.SQLite}
	postgres = backend.Kind{Name: "postgres", Open: backend.Postgres}

	everyKind = []backend.Kind{mysql, dsql, redshift, dynamodb, sqlite, postgres}
)

// A site is a copyfan that routes every table to each of some backends.
type site struct {
	*rig.Copyfan
	t        *testing.T
	stateDir string
	backends []*backend.Backend
	kinds    []string
}

func open(t *testing.T, kinds ...backend.Kind) *site {
	return openThrough(t, func(entry string) string { return entry }, kinds...)
}

// plain turns the workbench off, so that what needs it is refused.
func (s *site) plain() *site {
	config, err := os.ReadFile(s.ConfigPath)
	if err != nil {
		s.t.Fatal(err)
	}
	s.WriteConfig(regexp.MustCompile(`(?m)^workbench: .*`).ReplaceAllString(string(config), "workbench: off"))
	s.Restart()
	return s
}

// openThrough lets a function change each target's entry in the config.
func openThrough(t *testing.T, edit func(string) string, kinds ...backend.Kind) *site {
	s := &site{t: t, stateDir: t.TempDir()}
	config := fmt.Sprintf("state_dir: %q\nlease: 1s\ntargets:\n", s.stateDir)
	for _, kind := range kinds {
		b := kind.Open(t)
		s.backends, s.kinds = append(s.backends, b), append(s.kinds, kind.Name)
		config += fmt.Sprintf("  %s: %s\n", kind.Name, edit(b.Config))
	}
	s.Copyfan = rig.Proxy(t, config+fmt.Sprintf("routes:\n  - {match: \"*\", to: [%s]}\n", strings.Join(s.kinds, ", ")))
	return s
}

func onEach(t *testing.T, kinds []backend.Kind, test func(*testing.T, *site)) {
	for _, kind := range kinds {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t, kind))
		})
	}
}

// run runs a script that must succeed, and returns the rows that it printed.
func (s *site) run(script string) string {
	s.t.Helper()
	return strings.TrimSpace(s.Psql(script, "-qAt").OK(s.t))
}

// refuses runs a script that must fail with the given SQLSTATE.
func (s *site) refuses(code, script string) {
	s.t.Helper()
	if result := s.Psql(script); result.ExitCode == 0 || !regexp.MustCompile("(ERROR|FATAL):  "+code).MatchString(result.Stderr) {
		s.t.Fatalf("%s\ngot %q, want error %s", script, result.Stderr, code)
	}
}

// program runs one of PostgreSQL's, whose last argument is the database, with psql's environment.
func program(t *testing.T, name, url string, args ...string) rig.Result {
	t.Helper()
	cmd := exec.Command(rig.Program(t, name), append(args, url)...)
	cmd.Env = rig.PsqlCommand(t, url).Env
	return rig.Run(t, cmd)
}

func native(b *backend.Backend, table string, columns []backend.Column) backend.Table {
	stored := backend.Table{Name: table, Columns: slices.Clone(columns)}
	if b.Lacks.MixedCase {
		stored.Name = strings.ToLower(stored.Name)
		for i := range stored.Columns {
			stored.Columns[i].Name = strings.ToLower(stored.Columns[i].Name)
		}
	}
	return stored
}

func columns(names string) (list []backend.Column) {
	for name := range strings.FieldsSeq(names) {
		list = append(list, backend.Column{Name: name, Type: backend.Text})
	}
	return list
}

// holds checks what each backend has stored in some columns of a table.
func (s *site) holds(table, names string, want ...string) {
	s.t.Helper()
	for _, b := range s.backends {
		equal(s.t, table, b.Rows(s.t, native(b, table, columns(names))), want)
	}
}

// lacks checks that no backend has a table.
func (s *site) lacks(table, column string) {
	s.t.Helper()
	for _, b := range s.backends {
		if _, err := b.Native.Read(native(b, table, columns(column))); err == nil {
			s.t.Errorf("table %s exists", table)
		}
	}
}

// settles waits until no marker and no table of a rebuild is left.
func (s *site) settles() {
	s.t.Helper()
	rig.Eventually(s.t, "nothing is left", func() bool {
		return !slices.ContainsFunc(s.backends, func(b *backend.Backend) bool {
			left, err := b.Native.Leftovers()
			return err != nil || len(left) > 0
		})
	})
}

func equal(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s differs (-want +got):\n%.3000s", what, cmp.Diff(want, got))
	}
}
