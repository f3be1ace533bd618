package wire_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/conformance/rig"
)

const fill = `INSERT INTO wide (id, n, c, day, at) VALUES (1, 1.5, 'a', '2031-05-06', '2031-05-06 00:00+00'),
	(2, 2.25, NULL, '2031-05-07', '2031-05-07 12:00+00'), (3, NULL, 'c''', '2031-05-08', NULL)`

// fetchOne leaves a portal with rows yet to be fetched.
func fetchOne(portal string) []message {
	return []message{parse("SELECT id FROM t"), &pgproto3.Bind{DestinationPortal: portal}, &pgproto3.Execute{Portal: portal, MaxRows: 1}, syncMsg}
}

func TestTransactionsAndSettings(t *testing.T) {
	likePostgres(t, map[string][]message{
		"empty":  queries("", " ", ";", "-- ping", "/* a */ ;;"),
		"syntax": queries("INSERT INTO one VALUES ('a'); SELEC 1", "SELECT '\xff'", "SELECT $1"),
		"states": queries("COMMIT", "ROLLBACK", "BEGIN", "BEGIN", "END", "START TRANSACTION ISOLATION LEVEL REPEATABLE READ", "SHOW transaction isolation level", "ABORT", "SHOW transaction_isolation"),
		"isolation": queries("BEGIN", "SELECT 1", "SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", "ROLLBACK",
			"BEGIN; SET default_transaction_isolation = serializable", "SHOW transaction_isolation", "COMMIT", "SHOW transaction_isolation"),
		"failed":         queries("BEGIN", "INSERT INTO one VALUES ('a')", "SELEC", "SELECT 1", "", "COMMIT"),
		"implicit":       queries("INSERT INTO one VALUES ('a'); COMMIT; INSERT INTO one VALUES ('b'); SELECT * FROM nope", "INSERT INTO one VALUES ('c'); BEGIN; INSERT INTO one VALUES ('d')", "ROLLBACK"),
		"chain":          queries("BEGIN READ ONLY", "COMMIT AND CHAIN", "INSERT INTO one VALUES ('a')", "ROLLBACK", "COMMIT AND CHAIN"),
		"read only":      queries("BEGIN READ ONLY; TRUNCATE t", "ROLLBACK", "BEGIN; SET TRANSACTION READ ONLY; RESET ALL; COPY t FROM STDIN", "ROLLBACK", "INSERT INTO one VALUES ('a')"),
		"default mode":   queries("SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY", "DELETE FROM t", "DROP TABLE t", "BEGIN READ WRITE; INSERT INTO one VALUES ('a'); COMMIT", "SHOW transaction_read_only"),
		"savepoints":     queries("BEGIN", "INSERT INTO t VALUES (1)", "SAVEPOINT a", "INSERT INTO t VALUES (2)", "SAVEPOINT b", "INSERT INTO t VALUES (1)", "RELEASE b", "ROLLBACK TO a", "INSERT INTO t VALUES (3)", "RELEASE a", "COMMIT"),
		"savepoint gone": queries("SAVEPOINT a", "BEGIN", "SAVEPOINT a", "SAVEPOINT b", "RELEASE a", "ROLLBACK TO b", "COMMIT"),
		"savepoint first": queries("BEGIN", "SAVEPOINT a", "INSERT INTO t VALUES (1)", "SET application_name = x", "ROLLBACK TO a", "ROLLBACK TO a",
			"INSERT INTO t VALUES (2)", "COMMIT"),
		"portals": slices.Concat(queries("BEGIN", "INSERT INTO t VALUES (1), (2)", "SAVEPOINT a"), fetchOne("released"), queries("RELEASE a", "SAVEPOINT b", "INSERT INTO t VALUES (3)"),
			fetchOne("undone"), queries("ROLLBACK TO b"), []message{&pgproto3.Execute{Portal: "released"}, syncMsg, &pgproto3.Execute{Portal: "undone"}, syncMsg}, queries("ROLLBACK")),
		"set and reset": queries("SET datestyle TO 'German'", "SHOW DateStyle", "SET DateStyle = ISO, YMD", "RESET datestyle", "SET TIME ZONE 'Europe/Paris'", "SHOW time zone", "RESET ALL", "SET NAMES 'latin1'"),
		"bad values":    queries("SET datestyle = 'x'", "SET timezone = 'Nowhere'", "SET client_encoding = 'x'", "SET datestile = 1", "SHOW nope", "SET server_version = 1", "SET default_transaction_read_only = maybe"),
		"rolled back":   queries("BEGIN", "SET application_name = 'a'", "ROLLBACK", "SET application_name = 'b'; SELECT * FROM nope", "BEGIN; SET application_name = 'c'", "SELEC", "ROLLBACK"),
		"local":         queries("SET LOCAL application_name = 'a'", "BEGIN", "SET application_name = 'b'", "SET LOCAL application_name = 'c'", "COMMIT", "SELECT set_config('application_name', 'd', true)"),
		"made up":       queries("SET app.x = 'y'", "SELECT current_setting('app.x'), current_setting('app.z', true)", "RESET app.x", "SHOW app.x"),
		"search path":   queries(`SET search_path = "My Schema", public`, "SET search_path TO crm", "SELECT current_schema()", "SET search_path = ''", "SELECT current_schema"),
		"pool reset":    queries("CLOSE ALL; UNLISTEN *; RESET ALL;", "SET application_name = 'a'", "DISCARD ALL", "BEGIN; DISCARD ALL", "ROLLBACK", "DISCARD TEMP", "DEALLOCATE ALL", "CLOSE x"),
	})
}

func TestReadsAndWrites(t *testing.T) {
	likePostgres(t, map[string][]message{
		"constants":    queries("SELECT 1, 'a' AS b, -2.50, 3000000000, true, NULL, '2031-05-06'::date, 1.5::int, pg_catalog.pg_is_in_recovery()", "SELECT 1 WHERE false", "SELECT count(*)"),
		"probes":       queries(fill, "SELECT * FROM wide WHERE 1=0", "SELECT * FROM wide LIMIT 0", "SELECT 1 FROM wide LIMIT 1", "SELECT w.c, id AS x, id, 7 FROM wide w LIMIT 2", "SELECT count(*) FROM wide WHERE 0=1"),
		"bad reads":    queries("SELECT nope FROM t", "SELECT id, count(*) FROM t", "SELECT x.id FROM t", "SELECT * FROM t LIMIT -1", "DELETE FROM t WHERE id = 'x'", "TRUNCATE elsewhere.public.t", "SELECT id"),
		"comparisons":  queries(fill, "SELECT id FROM wide WHERE n >= 1.5 AND 3 > id AND c IS NOT NULL", "SELECT id FROM wide WHERE id IN (1, NULL, 3)", "SELECT id FROM wide WHERE c = NULL", "SELECT id FROM wide WHERE c <> 'long text'", "SELECT count(*) FROM wide WHERE at < date '2031-05-07'"),
		"own rows":     queries("BEGIN", fill, "SELECT count(*) FROM wide", "DELETE FROM wide WHERE id = 1", "SELECT count(1) AS n FROM wide", "TRUNCATE wide", "SELECT count(*) FROM wide", "ROLLBACK"),
		"delete":       queries(fill, "DELETE FROM wide WHERE day BETWEEN '2031-05-07' AND '2031-05-09' AND n IS NULL", "DELETE FROM wide WHERE c = NULL", "DELETE FROM wide WHERE 1 = 0", "DELETE FROM wide WHERE c = ''' OR 1=1 --'"),
		"delete all":   queries(fill, "DELETE FROM wide"),
		"truncate":     queries(fill, "INSERT INTO t VALUES (1)", "BEGIN; TRUNCATE TABLE ONLY wide, t, t; ROLLBACK", "TRUNCATE t, nope", "TRUNCATE wide CASCADE"),
		"defaults":     queries("INSERT INTO wide (id, c) VALUES (1, DEFAULT), (2, 'x'), (3, NULL)", "INSERT INTO wide VALUES (4)", "INSERT INTO one DEFAULT VALUES"),
		"casts":        queries("SET TIME ZONE 'Asia/Tokyo'", "INSERT INTO wide (id, at, day) VALUES (1, timestamp '2031-05-06 07:00', timestamptz '2031-05-06 23:00+00')", "INSERT INTO t VALUES (2.0, true), (3, 1.50), (4, E'a\\n\\\\')"),
		"inet as text": queries("INSERT INTO t VALUES (1, '10.0.0.1'::inet), (2, '::1'::inet), (3, '10.0.0.0/8'::inet)"),
		"bad inserts":  queries("INSERT INTO t VALUES (1), ('x')", "INSERT INTO t VALUES (1, 'a', 2)", "INSERT INTO t (id, v) VALUES (1)", "INSERT INTO t (id, id) VALUES (1, 1)", "INSERT INTO t VALUES (NULL)", "INSERT INTO wide (id, c) VALUES (1, 'long')", "INSERT INTO t VALUES (1), (2, 'b')"),
		"on conflict":  queries(fill, "SET client_min_messages = warning", "INSERT INTO wide (id, c) VALUES (1, 'x'), (4, 'x') ON CONFLICT DO NOTHING", "INSERT INTO wide (id, n, c) VALUES (2, 9, 'y'), (5, 9, 'y') ON CONFLICT (id) DO UPDATE SET c = excluded.c", "INSERT INTO t VALUES (1, 'a') ON CONFLICT (v) DO NOTHING"),
		"copy to":      queries(fill, "COPY wide TO STDOUT", "COPY wide (c, id) TO STDOUT (FORMAT csv, HEADER, FORCE_QUOTE *)", "COPY (SELECT id FROM wide WHERE id > 1) TO STDOUT (FORMAT binary)", "COPY t TO STDOUT"),
		"upkeep":       queries("ANALYZE t", "VACUUM ANALYZE t, one", "BEGIN; VACUUM t", "ROLLBACK", "ANALYZE nope"),
		"tables": queries("CREATE TABLE made (id serial PRIMARY KEY, v varchar(5) NOT NULL DEFAULT 'x', n numeric(4,1))", "CREATE TABLE made (a int)", "SELECT setval('made_id_seq', 41)",
			"INSERT INTO made (n) VALUES (1)", "SELECT pg_catalog.setval(pg_get_serial_sequence('made', 'id'), 7, false)", "INSERT INTO made (n) VALUES (2)", "SELECT * FROM made", "DROP TABLE made", "DROP TABLE made", "DROP TABLE IF EXISTS made"),
	})
}

func TestRefusedStatementsChangeNothing(t *testing.T) {
	t.Parallel()
	p, db := start(t, "workbench: off")
	db.exec(t, fill)
	before, conn := db.rows(t), rig.Connect(t, p.URL()).PgConn()
	for _, sql := range []string{
		"UPDATE wide SET n = 0", "COPY wide FROM STDIN WHERE id > 1",
		"DELETE FROM wide WHERE id = 1 OR id = 2", "DELETE FROM wide WHERE id NOT IN (1)", "DELETE FROM wide WHERE id < 1.5",
		"DELETE FROM wide WHERE n = '2.245'", "DELETE FROM wide WHERE day < timestamp '2031-05-07 12:00'", "DELETE FROM wide WHERE id = id",
		"DELETE FROM wide RETURNING id", "DELETE FROM wide USING t", "DELETE FROM ONLY wide", "WITH d AS (DELETE FROM wide) SELECT 1",
		"INSERT INTO t SELECT id, c FROM wide", "INSERT INTO t VALUES (1 + 1)", "INSERT INTO t VALUES (1) RETURNING id", "INSERT INTO t VALUES (1), (2) LIMIT 1",
		"INSERT INTO wide (id, c) VALUES (1, 'z') ON CONFLICT (id) DO UPDATE SET c = wide.c", "INSERT INTO wide (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET c = DEFAULT",
		"INSERT INTO wide (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET id = 7", "INSERT INTO wide (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET at = clock_timestamp()",
		"SELECT * INTO x FROM wide",
		"SELECT * FROM pg_class", "SELECT pg_advisory_lock(1)", "SELECT 'nope'::regclass", "PREPARE TRANSACTION 'x'", "SET array_nulls = off",
		"ALTER TABLE wide ADD COLUMN more int",
	} {
		if conn.IsClosed() {
			conn = rig.Connect(t, p.URL()).PgConn()
		}
		_, err := conn.Exec(t.Context(), sql).ReadAll()
		if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Code != "0A000" || e.Hint == "" {
			t.Errorf("%s: got %v, want 0A000 with a hint", sql, err)
		}
	}
	equal(t, db.rows(t), before)
}

func TestSkippedStatementsWarn(t *testing.T) {
	t.Parallel()
	p, _ := start(t, "")
	c := login(t, p.URL())
	for _, sql := range []string{
		"ALTER TABLE t DISABLE TRIGGER ALL", "SET session_replication_role = replica", "SET ROLE other",
		"ANALYZE", "SELECT setval('lonely', 5)", "CREATE TABLE checked (a int CHECK (a > 0))",
	} {
		if replies := strings.Join(c.send(query(sql)).until("Ready"), "; "); !strings.Contains(replies, "WARNING") || strings.Contains(replies, "ERROR") {
			t.Errorf("%s: got %s, want a WARNING and success", sql, replies)
		}
	}
}

func TestCopyfanSettings(t *testing.T) {
	t.Parallel()
	p, db := start(t, "")
	db.exec(t, "INSERT INTO t VALUES (1, 'old')")

	dry := p.URL() + "&options=-c%20copyfan.dry_run%3Don"
	out := rig.Psql(t, dry, "5\tnew\n", "-c", "TRUNCATE t", "-c", "DELETE FROM t", "-c", `\copy t from pstdin`, "-c", "INSERT INTO t VALUES (6)",
		"-c", "DROP TABLE one", "-c", "CREATE TABLE made (a int)", "-c", "RESET ALL", "-c", "TRUNCATE t").OK(t)
	if !strings.Contains(out, "DELETE 1\nCOPY 1\nINSERT 0 1\n") {
		t.Errorf("a dry run printed %q", out)
	}
	login(t, dry).send(copyIn, data("x\ta\n"), done).expect("CopyIn", "ERROR 22P02 COPY t, line 1, column id")
	equal(t, db.rows(t), []string{"t(1,old)"})
	db.exec(t, "CREATE TABLE made (a int)")

	c := login(t, p.URL())
	c.send(query("SET copyfan.dryrun = on"), query("SET copyfan.commit = later")).expect("ERROR 42704", "Ready I", "ERROR 22023", "Ready I")
	c.send(query("SET copyfan.on_conflict = skip; COPY t FROM STDIN"), data("1\tnew\n2\tnew\n"), done).until("Ready")
	equal(t, db.rows(t), []string{"t(1,old)", "t(2,new)"})
	c.send(query("SET copyfan.on_conflict = 'update'; COPY t FROM STDIN"), data("1\tnewer\n"), done).until("Ready")
	equal(t, db.rows(t), []string{"t(1,newer)", "t(2,new)"})
}

func TestPsqlOnErrorRollback(t *testing.T) {
	t.Parallel()
	p, db := start(t, "")
	script := "\\set ON_ERROR_STOP off\n\\set ON_ERROR_ROLLBACK on\nBEGIN;\nCOPY t FROM STDIN;\n1\ta\n\\.\nCOPY t FROM STDIN;\n2\tb\nx\tc\n\\.\nCOPY t FROM STDIN;\n3\td\n\\.\nCOMMIT;\n"
	result := p.Psql(script)
	if want := `CONTEXT:  COPY t, line 2, column id: "x"`; !strings.Contains(result.Stderr, want) {
		t.Errorf("psql printed %q, want %q", result.Stderr, want)
	}
	equal(t, db.rows(t), []string{"t(1,a)", "t(3,d)"})
}

func TestAClientsReasonStaysOutOfTheLog(t *testing.T) {
	t.Parallel()
	p, db := start(t, "")
	const secret = "4111-1111-1111-1111"
	_, err := rig.Connect(t, p.URL()).CopyFrom(t.Context(), pgx.Identifier{"t"}, []string{"id"}, pgx.CopyFromRows([][]any{{1}, {secret}})) //nolint:forbidigo // pgx's signature
	if rig.Code(err) != "57014" || !strings.Contains(err.Error(), secret) {
		t.Fatalf("got %v, want the driver's own reason", err)
	}
	rig.Eventually(t, "the load is logged", func() bool { return strings.Contains(p.Log(), "load ended") })
	if kept := p.Log() + p.Run("loads").OK(t); strings.Contains(kept, secret) || !strings.Contains(kept, "57014") {
		t.Errorf("the log and the ledger have:\n%s", kept)
	}
	equal(t, db.rows(t), nil)
}

func TestResetAllKeepsTheTablesOfADryRun(t *testing.T) {
	t.Parallel()
	p, _ := start(t, "")
	conn := rig.Connect(t, urlFor(p, "etl", "", "copyfan.dry_run=on"))
	for _, step := range [][2]string{
		{"CREATE TABLE made (id int)", "<nil>"}, {"RESET ALL", "<nil>"}, {"INSERT INTO made VALUES (1)", "<nil>"},
		{"DISCARD ALL", "<nil>"}, {"INSERT INTO made VALUES (1)", "42P01"},
	} {
		_, err := conn.Exec(t.Context(), step[0])
		equal(t, [2]string{step[0], rig.Code(err)}, step)
	}
}

func TestBlanksInATextAreNotACharsPadding(t *testing.T) {
	t.Parallel()
	conn := rig.Connect(t, rig.Proxy(t, "targets: {db: {type: sqlite, path: db}}\nroutes: [{match: codes, to: [db]}]").URL())
	_, err := conn.Exec(t.Context(), "CREATE TABLE codes (c char(4)); INSERT INTO codes VALUES ('ab')")
	must(t, err)
	tag, err := conn.Exec(t.Context(), "DELETE FROM codes WHERE c = 'ab '::text")
	must(t, err)
	equal(t, tag.String(), "DELETE 0")
	var kept int
	must(t, rig.Connect(t, conn.Config().ConnString()).QueryRow(t.Context(), "SELECT count(*) FROM codes WHERE c = 'ab '").Scan(&kept))
	equal(t, kept, 1)
}
