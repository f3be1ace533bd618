package dsql

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"copyfan/conformance/rig"
	standin "copyfan/conformance/standin/dsql"
)

// fixture is a proxy that routes every table to a stand-in of its own.
type fixture struct {
	*standin.Cluster
	t              *testing.T
	proxy          *rig.Copyfan
	client, behind *pgx.Conn
}

type setup struct {
	standin.Options
	tables        string // SQL
	target, route string // further keys, each after a comma
}

// start fails the test in the end if copyfan broke one of the cluster's rules.
func start(t *testing.T, s setup) *fixture {
	t.Parallel()
	f := &fixture{Cluster: standin.Start(t, s.Options), t: t}
	f.behind = rig.Connect(t, f.Postgres)
	f.exec(f.behind, s.tables)
	f.proxy = rig.Proxy(t, fmt.Sprintf("targets:\n  core: {type: dsql, url: %q%s}\nroutes:\n  - {match: \"*\", to: [core]%s}\n", f.URL, s.target, s.route))
	f.client = rig.Connect(t, f.proxy.URL())
	t.Cleanup(func() {
		if violations := f.Stats().Violations; len(violations) > 0 {
			t.Errorf("the cluster refused %q", violations)
		}
	})
	return f
}

func (f *fixture) exec(conn *pgx.Conn, sql string) {
	f.t.Helper()
	if err := conn.PgConn().Exec(f.t.Context(), sql).Close(); err != nil {
		f.t.Fatal(err)
	}
}

// numbered is COPY text for the ids 1 to n, each followed by the given fields.
func numbered(n int, rest string) string {
	var data strings.Builder
	for id := 1; id <= n; id++ {
		fmt.Fprintf(&data, "%d\t%s\n", id, rest)
	}
	return data.String()
}

func (f *fixture) try(table, data string) (pgconn.CommandTag, error) {
	return f.client.PgConn().CopyFrom(f.t.Context(), strings.NewReader(data), "COPY "+table+" FROM STDIN")
}

func (f *fixture) load(table string, n int, rest string) {
	f.t.Helper()
	if tag, err := f.try(table, numbered(n, rest)); err != nil || tag.RowsAffected() != int64(n) {
		f.t.Fatalf("got %q, %v", tag, err)
	}
}

// wantOnce checks that the table holds each id from 1 to n once, in rows for which the condition holds.
func (f *fixture) wantOnce(table string, n int, condition string) {
	f.t.Helper()
	var rows, right int
	sql := fmt.Sprintf("SELECT count(*), count(DISTINCT id) FILTER (WHERE id BETWEEN 1 AND %d AND %s) FROM %s", n, condition, table)
	if err := f.behind.QueryRow(f.t.Context(), sql).Scan(&rows, &right); err != nil || rows != n || right != n {
		f.t.Errorf("%s has %d rows, of which %d are right; want %d (%v)", table, rows, right, n, err)
	}
}

func (f *fixture) wantRefused(err error, code, where string) {
	f.t.Helper()
	if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Code != code || !strings.Contains(e.Where, where) {
		f.t.Errorf("got %v (%+v), want SQLSTATE %s at %q", err, e, code, where)
	}
}

func TestBatchesAreCutByRowsAndBytes(t *testing.T) {
	f := start(t, setup{tables: "CREATE TABLE small (id int PRIMARY KEY, v text); CREATE TABLE large (id int PRIMARY KEY, v text)"})
	f.load("small", 3001, "a")
	f.wantOnce("small", 3001, "v = 'a'")
	f.load("large", 200, strings.Repeat("x", 100_000))
	f.wantOnce("large", 200, "v = repeat('x', 100000)")

	// The old rows are removed within the limits too.
	f.exec(f.client, "BEGIN; TRUNCATE small, large")
	f.load("large", 2, "new")
	f.exec(f.client, "COMMIT")
	f.wantOnce("small", 0, "true")
	f.wantOnce("large", 2, "v = 'new'")
}

func TestConnectionsAreOpenedWhileRowsArrive(t *testing.T) {
	const batches, rows = 12, 12 * 2990
	f := start(t, setup{tables: "CREATE TABLE t (id int PRIMARY KEY, v text)"})
	data, feed := io.Pipe()
	done := make(chan error, 1)
	go func() {
		_, err := f.client.PgConn().CopyFrom(t.Context(), data, "COPY t FROM STDIN")
		done <- err
	}()
	if _, err := io.WriteString(feed, numbered(rows, strings.Repeat("x", 40))); err != nil {
		t.Fatal(err)
	}
	rig.Eventually(t, "a connection for each batch that has been cut", func() bool { return f.Stats().Logins >= batches/2 })
	if err := errors.Join(feed.Close(), <-done); err != nil {
		t.Fatal(err)
	}
	f.wantOnce("t", rows, "true")
	if logins := f.Stats().Logins; logins > batches+2 { // the sweeper and the facts may have one each
		t.Errorf("%d logins for %d batches", logins, batches)
	}
}

func TestMoreValuesThanAStatementHasParameters(t *testing.T) {
	columns := ""
	for i := range 21 {
		columns += fmt.Sprintf(", c%d int", i)
	}
	f := start(t, setup{tables: "CREATE TABLE t (id int PRIMARY KEY" + columns + ")"})
	for _, step := range []struct {
		onConflict string
		rows       int
		v, want    string
	}{
		{"error", 3000, "1", "c20 = 1"},
		{"skip", 3100, "2", "c20 = CASE WHEN id > 3000 THEN 2 ELSE 1 END"},
		{"update", 3200, "3", "c20 = 3"},
	} {
		f.exec(f.client, "SET copyfan.on_conflict = "+step.onConflict)
		f.load("t", step.rows, strings.Repeat(step.v+"\t", 20)+step.v)
		f.wantOnce("t", step.rows, step.want)
	}
}

func TestSchemaChangeUnderOlderConnections(t *testing.T) {
	f := start(t, setup{Options: standin.Options{StaleCatalogs: true}, tables: "CREATE TABLE first (id int, v text)"})
	f.load("first", 12_000, "a") // fills the pool
	f.exec(f.client, "CREATE TABLE second (id int, v int[])")
	f.load("second", 12_000, "{1}")
	f.wantOnce("first", 12_000, "v = 'a'")
	f.wantOnce("second", 12_000, "v = '{1}'")
}

// The table has no key, so a batch that was written twice would show.
func TestEveryFaultStoresEachRowOnce(t *testing.T) {
	f := start(t, setup{tables: "CREATE TABLE t (id int, v text)"})
	for _, fault := range []standin.Fault{
		standin.Conflict, standin.StaleSchema, standin.Unavailable, standin.UnavailableButCommits,
		standin.ConnectionLost, standin.ConnectionLostAfterwards,
	} {
		for _, rows := range []int{5, 6500} {
			before := f.Stats().Commits
			f.FailWrites(fault)
			f.FailCommits(fault, standin.None, fault)
			f.load("t", rows, "a")
			f.wantOnce("t", rows, "v = 'a'")
			if f.Stats().Commits == before {
				t.Errorf("fault %d was not injected", fault)
			}
			f.exec(f.behind, "TRUNCATE t")
		}
	}
	rig.Eventually(t, "the removal of the markers", func() bool {
		var markers int
		return f.behind.QueryRow(t.Context(), "SELECT count(*) FROM copyfan_markers_v1").Scan(&markers) == nil && markers == 0
	})
}

func TestRefusedConnectionsAreTriedAgain(t *testing.T) {
	f := start(t, setup{tables: "CREATE TABLE t (id int, v text)"})
	f.RefuseLogins("53400", "53300")
	f.load("t", 5, "a")
	f.wantOnce("t", 5, "v = 'a'")
}

func TestBatchThatRunsOutOfTime(t *testing.T) {
	f := start(t, setup{Options: standin.Options{TransactionAge: time.Second}, tables: "CREATE TABLE t (id int, v text)"})
	f.OnCommit(func(n int) standin.Fault {
		if n == 1 {
			time.Sleep(time.Second)
		}
		return standin.None
	})
	f.load("t", 3500, "a")
	f.wantOnce("t", 3500, "v = 'a'")
	if commits := f.Stats().Commits; commits < 3 {
		t.Errorf("two batches took %d commits", commits)
	}
}

func TestLoadOutlastsTokensAndConnections(t *testing.T) {
	const batches = 12
	f := start(t, setup{
		Options: standin.Options{TokenLife: 2 * time.Second, ConnectionLife: 3 * time.Second},
		tables:  "CREATE TABLE t (id int, v text)", target: ", max_connection_age: 500ms", route: ", writers: 1",
	})
	f.OnCommit(func(int) standin.Fault {
		time.Sleep(300 * time.Millisecond)
		return standin.None
	})
	f.load("t", batches*2990, "a")
	f.wantOnce("t", batches*2990, "v = 'a'")
	if stats := f.Stats(); stats.Logins < batches/2 || stats.CutOff > 0 {
		t.Errorf("%d logins, and %d transactions were cut off", stats.Logins, stats.CutOff)
	}
}

func TestOversizeValueIsRefusedBeforeTheFirstWrite(t *testing.T) {
	f := start(t, setup{tables: "CREATE TABLE t (id text PRIMARY KEY, v text)"})
	_, err := f.try("t", numbered(4000, "a")+strings.Repeat("k", 1025)+"\ta\n")
	f.wantRefused(err, "54000", "line 4001, column id")
	_, err = f.try("t", numbered(4000, "a")+"k\t"+strings.Repeat("v", 1<<20+1)+"\n")
	f.wantRefused(err, "22001", "line 4001, column v")
	if commits := f.Stats().Commits; commits > 0 {
		t.Errorf("%d batches were written", commits)
	}
}

func TestRefusedRowUndoesTheLoadThroughFaults(t *testing.T) {
	f := start(t, setup{tables: "CREATE TABLE t (id int PRIMARY KEY CHECK (id <> 8000), v text)", route: ", writers: 1"})
	f.load("t", 3100, "old")
	f.OnCommit(func(n int) standin.Fault {
		return []standin.Fault{standin.None, standin.Conflict, standin.ConnectionLostAfterwards}[n%3]
	})
	f.exec(f.client, "BEGIN; TRUNCATE t")
	_, err := f.try("t", numbered(9000, "new"))
	if err == nil {
		err = f.client.PgConn().Exec(t.Context(), "COMMIT").Close()
	}
	f.wantRefused(err, "23514", "line 8000")
	f.wantOnce("t", 3100, "v = 'old'")
}

func TestBareNumericRoundsWithANotice(t *testing.T) {
	f := start(t, setup{tables: "CREATE TABLE t (id int, v numeric)"})
	result := f.proxy.Psql("1\t0.1234567\n", "-c", `\copy t from pstdin`)
	if result.OK(t); !strings.Contains(result.Stderr, "rounded") {
		t.Errorf("no notice in %q", result.Stderr)
	}
	f.wantOnce("t", 1, "v = 0.123457")
}

func TestKeyOfTypesThatNoIndexTakes(t *testing.T) {
	f := start(t, setup{})
	const rows = "\\\\x00ff\t1 day\n"
	f.proxy.Psql(rows, "-c", "CREATE TABLE t (digest bytea, span interval, PRIMARY KEY (digest, span))", "-c", `\copy t from pstdin`).OK(t)
	_, err := f.try("t", rows)
	f.wantRefused(err, "23505", "line 1")
	result := f.proxy.Psql("", "-c", `COPY (SELECT * FROM t WHERE digest = '\x00FF') TO STDOUT`)
	if result.OK(t); result.Stdout != rows {
		t.Errorf("read back %q, want %q", result.Stdout, rows)
	}
}
