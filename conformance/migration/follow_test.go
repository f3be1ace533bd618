package migration

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

const (
	events = `CREATE TABLE events (n int); ALTER TABLE events REPLICA IDENTITY FULL; INSERT INTO events VALUES (0);`
	tally  = "SELECT n, count(*) FROM events GROUP BY n ORDER BY n"
)

// TestPositionCommitsWithItsRows kills the follower as the target commits a part of one large transaction. All its parts
// hold the same rows, so only the position can tell which have been stored.
func TestPositionCommitsWithItsRows(t *testing.T) {
	t.Parallel()
	for name, verdict := range map[string]rig.Verdict{"before": rig.LoseAsk, "after": rig.LoseAnswer} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := backend.Postgres(t)
			link := rig.NewLink(t, db.URL)
			db.Config = strings.Replace(db.Config, db.URL, link.URL, 1)
			s := newSite(t, rig.LogicalPostgres(t), map[string]*backend.Backend{"db": db})
			s.write(events)
			p := s.follow("--batch-bytes=2000")
			var commits atomic.Int32
			link.Watch(func(sent []byte) rig.Verdict {
				if bytes.Contains(sent, []byte("COMMIT\x00")) && commits.Add(1) == 2 {
					p.kill()
					return verdict
				}
				return rig.Pass
			})
			s.write("INSERT INTO events SELECT 1 FROM generate_series(1, 1000)")
			p.wait()
			equal(t, s.stored("SELECT count(*) BETWEEN 2 AND 999 FROM events"), "t")
			p = s.follow("--batch-bytes=2000")
			s.write("INSERT INTO events VALUES (2)")
			s.converges(p, tally)
			if strings.Contains(p.log(), "mended") {
				t.Error("the table was compared, so the position has not been used")
			}
		})
	}
}

func TestLostLedgerOrSlot(t *testing.T) {
	t.Parallel()
	s := simpleSite(t, events)
	older := filepath.Join(t.TempDir(), "older")
	p := s.follow()
	p.kill()
	must(t, os.CopyFS(older, os.DirFS(s.StateDir)))
	p = s.follow()
	for _, lose := range []func(){
		func() { must(t, os.RemoveAll(s.StateDir)); must(t, os.CopyFS(s.StateDir, os.DirFS(older))) },
		func() { must(t, os.RemoveAll(s.StateDir)) },
		func() {
			_, removal, _ := strings.Cut(p.log(), "run this there: ")
			removal, _, _ = strings.Cut(removal, "\n")
			rig.Eventually(t, "the slot is free", func() bool { return rig.Psql(t, s.source, removal).ExitCode == 0 })
			equal(t, s.write("SELECT count(*) FROM pg_publication"), "0")
		},
	} {
		at := s.write("INSERT INTO events VALUES (1) RETURNING pg_current_wal_insert_lsn()")
		rig.Eventually(t, "the row is confirmed", func() bool {
			return s.write("SELECT confirmed_flush_lsn > '"+at+"' FROM pg_replication_slots WHERE database = current_database() AND NOT temporary") == "t"
		})
		p.kill()
		lose()
		s.write("INSERT INTO events VALUES (2)")
		p = s.follow()
		contains(t, p.log(), "has been lost")
		s.same(tally)
	}
}

func TestSchemaChanges(t *testing.T) {
	t.Parallel()
	s := simpleSite(t, events+`CREATE TABLE items (id int PRIMARY KEY, name text, price int); INSERT INTO items VALUES (1, 'a', 5);
		CREATE TABLE log (day int PRIMARY KEY) PARTITION BY RANGE (day); CREATE TABLE old PARTITION OF log FOR VALUES FROM (0) TO (10);
		CREATE TABLE recent PARTITION OF log FOR VALUES FROM (10) TO (20); INSERT INTO log VALUES (1), (11)`)
	p := s.follow()
	s.write("TRUNCATE old")
	s.converges(p, "TABLE log")
	// Logical replication says nothing of these.
	s.write(`CREATE TABLE later (day int PRIMARY KEY); INSERT INTO later VALUES (21); ALTER TABLE log ATTACH PARTITION later FOR VALUES FROM (20) TO (30);
		ALTER TABLE items ALTER price TYPE int USING price * 2; CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (1)`)
	s.converges(p, "TABLE log ORDER BY 1; TABLE items; TABLE fresh")

	s.write("INSERT INTO events VALUES (1); ALTER TABLE items DROP name; INSERT INTO items VALUES (2, 7); INSERT INTO fresh VALUES (2)")
	equal(t, strconv.Itoa(p.wait()), "1")
	contains(t, p.log(), `public.items: column "name" was dropped or renamed in the source`, "pg_drop_replication_slot")
	contains(t, s.fails("migrate", "--follow", "events"), "also follows 3 other tables")
	contains(t, s.fails("migrate"), "go on with --follow")
	s.stored("DROP TABLE items")
	p = s.follow()
	s.converges(p, tally+"; TABLE items ORDER BY 1; TABLE fresh ORDER BY 1")
	if log := p.log(); strings.Contains(log, "mended") {
		t.Errorf("the other tables did not go on where they stopped:\n%s", log)
	}
}

// TestDefinitionsFollow alters what decides the rows, with a backlog that fits only the rules of its own time.
func TestDefinitionsFollow(t *testing.T) {
	t.Parallel()
	s := simpleSite(t, `CREATE TABLE loosened (id int PRIMARY KEY, code int UNIQUE, size int DEFAULT 1, old int DEFAULT 2);
		CREATE TABLE tightened (id int PRIMARY KEY, code int); CREATE TABLE wider (id serial PRIMARY KEY, must int NOT NULL, may int);
		INSERT INTO loosened VALUES (1, 1); INSERT INTO tightened VALUES (1, 1), (2, 1); INSERT INTO wider (must, may) VALUES (1, 1)`)
	p := s.follow()
	s.write(`ALTER TABLE loosened DROP CONSTRAINT loosened_code_key; INSERT INTO loosened VALUES (2, 1)`)
	s.converges(p, "TABLE loosened ORDER BY 1")
	p.kill()
	s.write(`UPDATE tightened SET code = id; CREATE UNIQUE INDEX ON tightened (code); ALTER TABLE loosened ALTER size SET DEFAULT 5, ALTER old DROP DEFAULT;
		ALTER TABLE wider ADD filled int NOT NULL DEFAULT 7, ADD n serial, ALTER must DROP NOT NULL, ALTER may SET NOT NULL; INSERT INTO wider (may) VALUES (2)`)
	s.run("migrate", "--cutover").OK(t)
	s.same(`INSERT INTO loosened VALUES (3); INSERT INTO wider (may) VALUES (3);
		TABLE loosened ORDER BY 1; TABLE tightened ORDER BY 1; TABLE wider ORDER BY 1;
		SELECT indrelid::regclass::text, indkey FROM pg_index WHERE indrelid IN ('loosened'::regclass, 'tightened'::regclass) ORDER BY 1, indexrelid;
		SELECT attname, attnotnull FROM pg_attribute WHERE attrelid = 'wider'::regclass AND attnum > 0 ORDER BY attnum`)
}

// TestRefusedRow has a value that MySQL cannot hold, in the copy and then in a change. DynamoDB, first in the route, drops trailing zeros.
func TestRefusedRow(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.LogicalPostgres(t), map[string]*backend.Backend{"a": backend.QuietDynamoDB(t), "b": backend.MySQL(t)})
	s.write(`CREATE TABLE days (id int PRIMARY KEY, day date); INSERT INTO days VALUES (10, '2024-01-01'), (20, 'infinity'), (30, NULL);
		CREATE INDEX by_day ON days (day); CREATE TABLE prices (n numeric); ALTER TABLE prices REPLICA IDENTITY FULL; INSERT INTO prices VALUES (1.50), (1.5), (1.500), (2.0)`)
	contains(t, s.fails("migrate", "--follow"), "public.days", "target b, column day", "The row has id=20.",
		"Target b stops the migration at NaN, an infinity", "Target a cannot hold: by_day.")
	s.write("UPDATE days SET day = NULL WHERE id = 20")
	p := s.follow()
	s.write("UPDATE days SET day = '2024-01-02'; INSERT INTO days VALUES (40, 'infinity')")
	equal(t, strconv.Itoa(p.wait()), "1")
	contains(t, p.log(), "The row has id=40.")
	s.write("UPDATE days SET day = NULL WHERE id = 40; DELETE FROM prices WHERE n::text = '1.5'")
	s.run("migrate", "--cutover").OK(t)
	s.compare(backend.Table{Name: "days", Columns: columns("id integer", "day date")})
	var prices string
	must(t, rig.OpenMySQL(t, s.targets["b"].URL).QueryRow("SELECT group_concat(n ORDER BY n) FROM prices").Scan(&prices))
	equal(t, prices, "1.50,1.500,2.0")
}

// TestLongRow has one in the copy, and then one in a change. Each time, a higher limit lets the migration go on.
func TestLongRow(t *testing.T) {
	t.Parallel()
	s := simpleSite(t, "CREATE TABLE notes (id int PRIMARY KEY, body text); INSERT INTO notes VALUES (1, repeat('a', 1500000))")
	config, err := os.ReadFile(s.ConfigPath)
	must(t, err)
	limit := func(size string) { s.WriteConfig(string(config) + "limits: {row_size: " + size + "}") }
	limit("100KB")
	contains(t, s.fails("migrate", "--follow"), "public.notes", "past limits.row_size")
	contains(t, s.fails("diff"), "public.notes", "past limits.row_size")
	limit("1MB")
	p := s.follow()
	s.write("INSERT INTO notes VALUES (2, repeat('b', 4500000))")
	equal(t, strconv.Itoa(p.wait()), "1")
	contains(t, p.log(), "past limits.row_size")
	limit("5MB")
	s.run("migrate", "--cutover").OK(t)
	s.same("SELECT id, md5(body) FROM notes ORDER BY 1")
	s.stored("UPDATE notes SET body = left(body, -1) || '!' WHERE id = 1")
	contains(t, s.fails("diff"), "1 changed\n  changed id=1 in body\n")
}

func TestCutover(t *testing.T) {
	t.Parallel()
	s := simpleSite(t, `CREATE TABLE a (id serial PRIMARY KEY, b int); CREATE TABLE b (id int PRIMARY KEY, a int REFERENCES a);
		ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b DEFERRABLE INITIALLY DEFERRED`)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	get := func(path string) string {
		response, err := http.Get("http://" + listener.Addr().String() + path)
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		return string(body)
	}
	p := s.follow("--http", listener.Addr().String())
	contains(t, s.fails("migrate", "--follow"), "another `copyfan migrate`")

	release := hold(t, s.targets["db"].URL, "LOCK a")
	s.write("INSERT INTO a (b) VALUES (1); INSERT INTO b VALUES (1, 1)")
	lagging := func() bool {
		_, rest, _ := strings.Cut(get("/metrics"), "\ncopyfan_migration_lag_seconds{")
		line, _, _ := strings.Cut(rest, "\n")
		return line != "" && !strings.HasSuffix(line, "} 0")
	}
	rig.Eventually(t, "the metrics show a lag", lagging)
	contains(t, get("/status.json"), `"state":"following"`)
	release()
	rig.Eventually(t, "the lag has gone", func() bool { return !lagging() })

	commit := hold(t, s.source, "INSERT INTO a (b) VALUES (2); INSERT INTO b VALUES (2, 2)")
	cutover := s.start("--cutover")
	cutover.await("still being written to")
	commit()
	equal(t, strconv.Itoa(p.wait()+cutover.wait()), "0")
	s.same("TABLE a ORDER BY 1; TABLE b ORDER BY 1; SELECT conname FROM pg_constraint WHERE contype = 'f' ORDER BY 1")
	equal(t, s.stored("INSERT INTO a DEFAULT VALUES RETURNING id"), "3")
	equal(t, s.write("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"), "0")
}

// TestWriteDuringCutover deletes a row after the foreign keys have been added, before the slot is dropped.
func TestWriteDuringCutover(t *testing.T) {
	t.Parallel()
	s := simpleSite(t, `CREATE TABLE a (id serial PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY, a int REFERENCES a);
		INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (1, 1)`)
	s.follow().kill()
	link := rig.NewLink(t, s.source)
	var written atomic.Bool
	link.Watch(func(sent []byte) rig.Verdict {
		if bytes.Contains(sent, []byte("SELECT last_value")) && !written.Swap(true) {
			s.write("UPDATE b SET a = 2; DELETE FROM a WHERE id = 1")
		}
		return rig.Pass
	})
	result := s.Run("migrate", "--from", link.URL, "--cutover")
	result.OK(t)
	contains(t, result.Stderr, "written to during the cut-over")
	s.same("TABLE a; TABLE b; SELECT conname FROM pg_constraint WHERE contype = 'f'")
}
