package commit

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

const generations = `CREATE TABLE elders (id int PRIMARY KEY);
	CREATE TABLE parents (id int PRIMARY KEY, elder int REFERENCES elders ON DELETE CASCADE);
	CREATE TABLE children (id int PRIMARY KEY, parent int REFERENCES parents ON DELETE CASCADE);
	CREATE TABLE t (id int PRIMARY KEY, v text);
	INSERT INTO elders VALUES (1); INSERT INTO parents VALUES (1, 1); INSERT INTO children VALUES (1, 1)`

func answer(t *testing.T, conn *pgx.Conn, sql string) string {
	t.Helper()
	var text strings.Builder
	if strings.HasPrefix(sql, "COPY") {
		if _, err := conn.PgConn().CopyTo(t.Context(), &text, sql); err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		return text.String()
	}
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return fmt.Sprintf("%s", results[0].Rows)
}

func TestRepeatableRead(t *testing.T) {
	t.Parallel()
	oracle, target := backend.Postgres(t), backend.Postgres(t)
	proxy := rig.Proxy(t, fmt.Sprintf("targets: {a: %s}\nroutes: [{match: '*', to: [a]}]", target.Config))
	const repeatable = "BEGIN ISOLATION LEVEL REPEATABLE READ"
	transcript := func(url string) (seen []string) {
		reader, writer := rig.Connect(t, url), rig.Connect(t, url)
		run(t, writer, generations)
		for _, c := range []struct{ begin, read, write string }{
			{repeatable, "SELECT count(*) FROM t", "INSERT INTO t VALUES (1, 'a')"},
			{"BEGIN; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", "COPY t TO STDOUT", "UPDATE t SET v = v || 'b'"},
			{repeatable, "SELECT sum(id) FROM t", "INSERT INTO t VALUES (2, 'c') ON CONFLICT DO NOTHING"},
			{repeatable, "SELECT count(*), pg_typeof(1) FROM t, generate_series(1, 2)", "DELETE FROM t WHERE id = 1"},
			{repeatable, "SELECT id FROM children", "DELETE FROM elders"},
			{"BEGIN", "SELECT count(*) FROM t", "INSERT INTO t VALUES (3, 'd')"},
			{"SET default_transaction_isolation = 'repeatable read'; COMMIT; BEGIN", "SELECT count(*) FROM t", "DELETE FROM t"},
		} {
			run(t, reader, c.begin)
			seen = append(seen, answer(t, reader, c.read))
			finish := start(t, proxy, writer, c.write)
			seen = append(seen, answer(t, reader, c.read))
			if run(t, reader, "COMMIT"); finish() != nil {
				t.Fatalf("%s failed", c.write)
			}
			seen = append(seen, answer(t, reader, c.read))
		}
		// Those who only load do not wait for each other, nor do those who only read.
		run(t, reader, repeatable+"; SELECT * FROM elders; INSERT INTO t VALUES (4, 'e')")
		run(t, writer, repeatable+"; SELECT * FROM elders; INSERT INTO t VALUES (5, 'f'); COMMIT")
		run(t, reader, "COMMIT")
		return seen
	}
	if want, got := fmt.Sprintf("%q", transcript(oracle.URL)), fmt.Sprintf("%q", transcript(proxy.URL())); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}

	one, other := rig.Connect(t, proxy.URL()), rig.Connect(t, proxy.URL())
	run(t, one, repeatable+"; LOCK TABLE elders, t IN ACCESS SHARE MODE")
	run(t, other, repeatable+"; SELECT count(*) FROM elders")
	finish := start(t, proxy, other, "INSERT INTO t VALUES (6, 'g'); COMMIT")
	if got := answer(t, one, "SELECT count(*) FROM t"); got != "[[2]]" {
		t.Errorf("a table that was locked has %s rows", got)
	}
	if _, err := one.Exec(t.Context(), "INSERT INTO elders VALUES (2)"); !strings.Contains(fmt.Sprint(err), "40P01") || finish() != nil {
		t.Errorf("got %v", err)
	}
}

func TestDumpIsPipedIntoAnotherDatabase(t *testing.T) {
	t.Parallel()
	db := backend.SQLite(t) // which has one writer at a time
	proxy := rig.Proxy(t, fmt.Sprintf("targets: {a: %s}\nroutes: [{match: '*', to: [a]}]\nretry_deadline: 10s", db.Config))
	const rows = 20_000 // more than a pipe holds
	proxy.Psql(script("CREATE TABLE t (id int PRIMARY KEY, v text);", inline("t", lines(rows, nil)))).OK(t)
	other := strings.Replace(proxy.URL(), "/app", "/other", 1)
	dump, restore := exec.Command(rig.Program(t, "pg_dump"), "--no-owner", "--clean", "--if-exists", proxy.URL()), rig.PsqlCommand(t, other)
	pipe, err := dump.StdoutPipe()
	if restore.Stdin = pipe; err != nil || dump.Start() != nil {
		t.Fatal("pg_dump did not start")
	}
	rig.Run(t, restore).OK(t)
	if err := dump.Wait(); err != nil {
		t.Fatal(err)
	}
	for _, url := range []string{proxy.URL(), other} {
		if got := answer(t, rig.Connect(t, url), "COPY t TO STDOUT"); got != lines(rows, nil) {
			t.Errorf("%s has %d rows", url, strings.Count(got, "\n"))
		}
	}
}
