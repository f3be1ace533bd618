package upstream

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/conformance/rig"
)

func TestUnroutedTables(t *testing.T) {
	s := newSite(t, "")
	c := s.as("etl")
	c.do(`CREATE TABLE log (at timestamptz, n int CHECK (n > 0), tags text[]); CREATE INDEX log_n ON log (n); DROP INDEX log_n`)
	c.do(`SET TIME ZONE 'Asia/Tokyo'; SET DateStyle = 'ISO, DMY'`)
	if tag := c.copyIn(`COPY log (at, n) FROM STDIN CSV`, "01/02/2024 09:00,1\n"); tag != "COPY 1" {
		t.Errorf("tag %s", tag)
	}
	_, err := c.tryCopy(`COPY log (n) FROM STDIN`, "2\n0\n"+strings.Repeat("3\n", 200_000))
	c.wantError("a bad row", err, "23514", "COPY log, line 2")
	s.old.want(`SELECT at, n FROM log`, "2024-02-01 00:00:00+00|1")
	c.want(`BEGIN; SET LOCAL TIME ZONE 'UTC'; SELECT at FROM log`, "2024-02-01 00:00:00+00")
	c.want(`ROLLBACK; SELECT at FROM log`, "2024-02-01 09:00:00+09")

	var out strings.Builder
	_, err = c.PgConn().CopyTo(t.Context(), &out, `COPY (SELECT n + 1 FROM log) TO STDOUT`)
	if must(t, err); out.String() != "2\n" {
		t.Errorf("COPY TO gave %q", out.String())
	}
	c.want(`SELECT setval('notes_id_seq', 40); INSERT INTO notes (body) VALUES ('x') RETURNING id`, "41")
	c.want(`BEGIN; DECLARE c CURSOR FOR SELECT body FROM notes; FETCH 1 FROM c`, "x")
	c.do(`CLOSE c; COMMIT`)
	c.do(`VACUUM log`)
	c.refuses(`BEGIN READ ONLY; DELETE FROM log`, "25006", "read-only")
	c.do(`ROLLBACK; SET copyfan.dry_run = on; DELETE FROM log; DROP TABLE log; RESET copyfan.dry_run`)
	s.old.want(`SELECT count(*) FROM log`, "1")

	c.do(`SET client_encoding = 'LATIN1'`)
	c.want("UPDATE notes SET body = 'caf\xe9' RETURNING body", "caf\xe9")
	s.old.want(`SELECT body FROM notes`, "café")

	_, err = c.PgConn().Exec(t.Context(), `SELECT 1; SELECT nope FROM log`).ReadAll()
	if e, ok := err.(*pgconn.PgError); !ok || e.Position != 18 { //nolint:errorlint // pgconn returns it bare
		t.Errorf("the error is not at the column: %#v", err)
	}
}

func TestExtendedProtocol(t *testing.T) {
	s := newSite(t, `CREATE TABLE shapes (n int8, at point, tags int4[])`)
	c, ctx := s.as("etl"), t.Context()
	_, err := c.CopyFrom(ctx, pgx.Identifier{"shapes"}, []string{"n"}, pgx.CopyFromSlice(5, func(i int) ([]any, error) { return []any{i}, nil })) //nolint:forbidigo // pgx's signature
	must(t, err)
	for range 2 { // the second run uses the prepared statement
		var sum int64
		var tags []int32
		must(t, c.QueryRow(ctx, `UPDATE shapes SET tags = $1 WHERE n = $2 RETURNING n + 1, tags`, []int32{7, 8}, int64(3)).Scan(&sum, &tags))
		if sum != 4 || len(tags) != 2 || tags[1] != 8 {
			t.Errorf("got %d, %v", sum, tags)
		}
	}
	s.old.want(`SELECT n FROM shapes WHERE tags = '{7,8}'`, "3")

	// A portal is read two rows at a time, with another statement in between.
	c.do("BEGIN")
	front := c.PgConn().Frontend()
	for _, m := range []pgproto3.FrontendMessage{
		&pgproto3.Parse{Query: "SELECT n FROM shapes ORDER BY n"}, &pgproto3.Bind{DestinationPortal: "p"}, &pgproto3.Execute{Portal: "p", MaxRows: 2},
		&pgproto3.Parse{Query: "SELECT max(n) * 2 FROM shapes"}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Execute{Portal: "p"}, &pgproto3.Sync{},
	} {
		front.Send(m)
	}
	must(t, front.Flush())
	got := ""
	for done := false; !done; {
		msg, err := front.Receive()
		must(t, err)
		switch m := msg.(type) {
		case *pgproto3.DataRow:
			got += string(m.Values[0])
		case *pgproto3.PortalSuspended:
			got += "-"
		case *pgproto3.ReadyForQuery:
			done = true
		}
	}
	if got != "01-8234" {
		t.Errorf("the portals gave %s", got)
	}
}

func TestCatalogs(t *testing.T) {
	s := newSite(t, "")
	clerk := strings.Replace(s.URL(), "etl@", "clerk@", 1)
	commands := `\dt` + "\n" + `\d orders` + "\n" + `\d+ notes` + "\n" + `\di` + "\n" + `\dn` + "\n"
	if got, want := rig.Psql(t, clerk, commands).OK(t), rig.Psql(t, s.link.URL, commands).OK(t); got != want {
		t.Errorf("psql shows\n%s\nand on the upstream itself\n%s", got, want)
	}
	s.as("etl").want("SHOW server_version_num", s.old.do("SHOW server_version_num"))
}

func TestTransactions(t *testing.T) {
	s := newSite(t, `CREATE TABLE late (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)`)
	c := s.as("etl")
	stored := func(orders, notes string) {
		t.Helper()
		s.target.want(`SELECT id FROM orders ORDER BY 1`, orders)
		s.old.want(`SELECT body FROM notes ORDER BY 1`, notes)
	}
	c.do(`BEGIN; INSERT INTO orders VALUES (1, 'a'); INSERT INTO notes (body) VALUES ('a'); ROLLBACK`)
	stored("", "")
	c.do(`BEGIN; SAVEPOINT early; INSERT INTO notes (body) VALUES ('undone'); ROLLBACK TO early; INSERT INTO notes (body) VALUES ('a'); SAVEPOINT s`)
	c.refuses(`INSERT INTO orders VALUES (2, 'b'); INSERT INTO notes VALUES (NULL)`, "23502", "")
	c.do(`ROLLBACK TO s; RELEASE early; INSERT INTO orders VALUES (1, 'a'); COMMIT`)
	stored("1", "a")

	// Either side can refuse as late as COMMIT.
	c.refuses(`BEGIN; INSERT INTO orders VALUES (3, 'c'); INSERT INTO late VALUES (1), (1); COMMIT`, "23505", "late")
	s.target.do(`ALTER TABLE orders ADD UNIQUE (item) DEFERRABLE INITIALLY DEFERRED`)
	c.refuses(`BEGIN; INSERT INTO notes (body) VALUES ('b'); INSERT INTO orders VALUES (3, 'a'); COMMIT`, "23505", "orders")
	stored("1", "a")

	c.do(`BEGIN; INSERT INTO notes (body) VALUES ('lost'); INSERT INTO orders VALUES (4, 'd')`)
	s.link.Cut()
	c.refuses(`COMMIT`, "08006", "upstream")
	stored("1", "a")

	c.do(`BEGIN; INSERT INTO notes (body) VALUES ('lost'); INSERT INTO orders VALUES (5, 'e')`)
	s.link.CutBefore("COMMIT")
	c.refuses(`COMMIT`, "08007", "changes to routed tables are committed, but it is not known")
	stored("1;5", "a")
	c.want(`SELECT body FROM notes`, "a")
}

func TestCancel(t *testing.T) {
	s := newSite(t, "")
	c := s.as("etl")
	c.do(`BEGIN; INSERT INTO notes (body) VALUES ('kept'); SAVEPOINT s`)
	failed := make(chan error)
	go func() {
		_, err := c.PgConn().Exec(t.Context(), `SELECT pg_sleep(60)`).ReadAll()
		failed <- err
	}()
	rig.Eventually(t, "the statement runs", func() bool {
		return s.old.do(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`) == "1"
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, c.PgConn().CancelRequest(ctx))
	c.wantError("the cancel", <-failed, "57014", "")
	c.do(`ROLLBACK TO s; COMMIT`)
	s.old.want(`SELECT body FROM notes`, "kept")
}

func TestDumpIsSplit(t *testing.T) {
	t.Parallel()
	source, old, target := rig.Postgres(t), rig.Postgres(t), rig.Postgres(t)
	open(t, source).do(`CREATE SCHEMA shop; CREATE TYPE shop.mood AS ENUM ('sad', 'ok');
		CREATE TABLE shop.orders (id serial PRIMARY KEY, mood shop.mood); CREATE INDEX ON shop.orders (mood);
		CREATE TABLE shop.notes (id serial PRIMARY KEY, mood shop.mood); CREATE INDEX ON shop.notes (mood); CREATE VIEW shop.latest AS TABLE shop.notes;
		CREATE SEQUENCE shop.tickets; SELECT nextval('shop.tickets');
		INSERT INTO shop.orders (mood) VALUES ('ok'), ('sad'); INSERT INTO shop.notes (mood) VALUES ('sad')`)
	dump := rig.Run(t, exec.Command(rig.Program(t, "pg_dump"), "--no-owner", "--clean", "--if-exists", source)).OK(t)
	proxy := rig.Proxy(t, fmt.Sprintf("upstream: %q\ntargets: {core: {type: postgres, url: %q}}\nroutes: [{match: shop.orders, to: [core]}]", old, target))
	for range 2 {
		proxy.Psql(dump).OK(t)
	}
	open(t, proxy.URL()).do(`INSERT INTO shop.orders (mood) VALUES ('ok'); INSERT INTO shop.notes (mood) VALUES ('ok')`)
	open(t, target).want(`SELECT *, to_regclass('shop.notes') FROM shop.orders ORDER BY id`, "1|ok|NULL;2|sad|NULL;3|ok|NULL")
	open(t, old).want(`SELECT *, to_regclass('shop.orders') FROM shop.latest ORDER BY id`, "1|sad|NULL;2|ok|NULL")
}
