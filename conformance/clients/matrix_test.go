package clients

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// orders is the table that every job loads, under a name of its own.
var orders = backend.Table{Name: "orders", Key: []string{"id"}, Columns: []backend.Column{
	{Name: "id", Type: backend.Integer, NotNull: true},
	{Name: "name", Type: backend.Text},
	{Name: "price", Type: backend.Numeric},
	{Name: "paid", Type: backend.Boolean},
	{Name: "due", Type: backend.Date},
	{Name: "placed", Type: backend.Timestamptz},
	{Name: "raw", Type: backend.Bytea},
	{Name: "doc", Type: backend.JSONB},
}}

// A job works on an empty table, and returns a transcript.
type job struct {
	name string
	run  func(site) string
	// rows is how many it leaves, so that a job that fails everywhere does not pass.
	rows int
}

// A stand is a database, and the address at which clients reach it.
type stand struct {
	name string
	db   *backend.Backend
	url  string
}

// matrix is PostgreSQL itself, and a copyfan in front of each of some backends.
type matrix struct {
	oracle stand
	stands []stand
	inputs string
}

// bothPaths are a target that loads in one transaction and one that loads in chunks.
func bothPaths(kind backend.Kind) bool { return kind.Name == "mysql" || kind.Name == "dsql" }

func everyBackend(backend.Kind) bool { return true }

// newMatrix routes the tables named orders*. With withUpstream, the oracle is also the upstream.
func newMatrix(t *testing.T, wanted func(backend.Kind) bool, withUpstream bool, settings ...string) *matrix {
	oracle := backend.Postgres(t)
	m := &matrix{oracle: stand{"oracle", oracle, oracle.URL}, inputs: writeInputs(t)}
	for _, kind := range backend.Usual {
		if !wanted(kind) {
			continue
		}
		db, columns := kind.Open(t), ""
		if db.Target(t).Traits().Schemaless {
			columns = fmt.Sprintf(", columns: %q", orders.RouteColumns())
		}
		config := fmt.Sprintf("targets:\n  db: %s\nroutes:\n  - {match: \"orders*\", to: [db]%s}\n", db.Config, columns)
		if withUpstream {
			config += fmt.Sprintf("upstream: %q\n", oracle.URL)
		}
		m.stands = append(m.stands, stand{kind.Name, db, rig.Proxy(t, config+strings.Join(settings, "\n")).URL()})
	}
	return m
}

func (m *matrix) run(t *testing.T, jobs ...job) {
	for _, j := range jobs {
		t.Run(j.name, func(t *testing.T) {
			t.Parallel()
			table := m.oracle.db.CreateTable(t, orders)
			printed := j.run(m.site(t, m.oracle, table))
			stored := m.oracle.db.Rows(t, table)
			if len(stored) != j.rows {
				t.Fatalf("PostgreSQL itself holds %d rows, want %d; the job printed:\n%s", len(stored), j.rows, printed)
			}
			t.Logf("against PostgreSQL:\n%s", printed)
			for _, s := range m.stands {
				t.Run(s.name, func(t *testing.T) {
					must(t, s.db.Native.Create(table))
					rig.Cleanup(t, func() error { return s.db.Native.Drop(table) })
					wantSame(t, "transcript", printed, j.run(m.site(t, s, table)))
					wantSame(t, "stored rows", stored, s.db.Rows(t, table))
					wantSame(t, "PostgreSQL's own rows afterwards", stored, m.oracle.db.Rows(t, table))
				})
			}
		})
	}
}

func (m *matrix) site(t *testing.T, s stand, table backend.Table) site {
	return site{t: t, url: s.url, table: table.Name, inputs: m.inputs, oracle: m.oracle.url}
}

func wantSame[T string | []string](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-PostgreSQL +copyfan):\n%.3000s", what, diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestClients(t *testing.T) {
	t.Parallel()
	newMatrix(t, bothPaths, false).run(t, slices.Concat(psqlJobs(), toolJobs, libraryJobs(t), goJobs)...)
}

func TestScriptsOnEveryBackend(t *testing.T) {
	t.Parallel()
	newMatrix(t, everyBackend, false).run(t, scriptJobs...)
}
