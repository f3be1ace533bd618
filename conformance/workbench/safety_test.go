package workbench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

const counters = "CREATE TABLE counters (id int PRIMARY KEY, n int); INSERT INTO counters VALUES (1, 0), (2, 0);"

func (s site) holds(t *testing.T, want ...string) {
	t.Helper()
	table := backend.Table{Name: "counters", Columns: []backend.Column{{Name: "id", Type: backend.Integer}, {Name: "n", Type: backend.Integer}}}
	s.wantStored(t, []stored{{table, want}})
}

func answers(t *testing.T, conn *pgx.Conn, sql, code string) {
	t.Helper()
	if err := conn.PgConn().Exec(t.Context(), sql).Close(); code == "" && err != nil || code != "" && rig.Code(err) != code {
		t.Errorf("%s\ngot %v, want SQLSTATE %q", sql, err, code)
	}
}

func TestSessionsLoseNoUpdate(t *testing.T) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, kind.Open(t), "")
			s.Psql(counters).OK(t)
			var sessions sync.WaitGroup
			for _, sql := range []string{
				"UPDATE counters SET n = n + 1 WHERE id = 1", "INSERT INTO counters AS c VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET n = c.n + 1",
				"DO $$ BEGIN UPDATE counters SET n = n + 1 WHERE id < 2; END $$",
			} {
				conn := rig.Connect(t, s.URL())
				sessions.Go(func() {
					for range 4 {
						answers(t, conn, sql, "")
					}
				})
			}
			sessions.Wait()
			s.holds(t, "1|12", "2|0")
		})
	}
}

func TestAStatementLooksUpOnlyItsOwnTables(t *testing.T) {
	t.Parallel()
	b := backend.Postgres(t)
	link := rig.NewLink(t, b.URL)
	s := site{newSite(t, backend.PostgresAt(t, link.URL), "").Copyfan, b}
	s.Psql(`CREATE TABLE bystander (id int); CREATE EXTENSION citext; CREATE DOMAIN small int CHECK (VALUE < 9);
		CREATE TABLE counters (id int PRIMARY KEY, n small)`).OK(t)
	link.Watch(func(sent []byte) rig.Verdict {
		if strings.Contains(string(sent), "bystander") {
			t.Error("another table was looked up")
		}
		return rig.Pass
	})
	s.Psql("INSERT INTO counters VALUES (1, 1); UPDATE counters SET n = n + 1").OK(t)
	s.holds(t, "1|2")
}

// PostgreSQL refuses both statements, where the target would delete the child.
func TestAChangedKeyDeletesNoChild(t *testing.T) {
	t.Parallel()
	s := newSite(t, backend.SQLite(t), "")
	s.Psql(`CREATE TABLE owners (id int PRIMARY KEY); CREATE TABLE counters (id int PRIMARY KEY, n int REFERENCES owners ON DELETE CASCADE);
		INSERT INTO owners VALUES (1); INSERT INTO counters VALUES (1, 1), (2, 1)`).OK(t)
	for _, sql := range []string{"UPDATE owners SET id = 2", "WITH moved AS (UPDATE owners SET id = 2) UPDATE counters SET n = 2 WHERE id = 1"} {
		answers(t, rig.Connect(t, s.URL()), sql, "0A000")
		s.holds(t, "1|1", "2|1")
	}
}

func TestAnotherProgramsChangeIsKept(t *testing.T) {
	t.Parallel()
	s := newSite(t, backend.DSQL(t), "")
	s.Psql(counters).OK(t)
	conn, other := rig.Connect(t, s.URL()), rig.Connect(t, s.backend.URL)
	for i, sql := range []string{"UPDATE counters SET n = n + 1", "DELETE FROM counters WHERE n % 1 = 0", "ALTER TABLE counters ADD more int"} {
		answers(t, conn, "BEGIN;"+sql, "")
		answers(t, other, "UPDATE counters SET n = n + 10 WHERE id = 2", "")
		answers(t, conn, "COMMIT", "40001")
		s.holds(t, "1|0", fmt.Sprintf("2|%d0", i+1))
	}
}

func TestLocksHoldAmongSessions(t *testing.T) {
	t.Parallel()
	s := newSite(t, backend.SQLite(t), "")
	s.Psql(counters).OK(t)
	first, second := rig.Connect(t, s.URL()), rig.Connect(t, s.URL())
	const tries = "SELECT 1 / pg_try_advisory_xact_lock(7)::int"
	answers(t, first, "BEGIN; LOCK counters; SELECT pg_advisory_lock(7)", "")
	answers(t, second, "BEGIN; LOCK counters IN ACCESS SHARE MODE NOWAIT", "55P03")
	answers(t, first, "ROLLBACK;"+tries, "")
	answers(t, second, "ROLLBACK;"+tries, "22012")
	answers(t, first, "SELECT pg_advisory_unlock_all()", "")
	answers(t, second, tries, "")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			_ = first.PgConn().CancelRequest(ctx)
		}
	}()
	answers(t, first, "UPDATE counters SET n = 1 WHERE pg_sleep(600) IS NOT NULL", "57014")
	s.holds(t, "1|0", "2|0")
}

func TestNarrowGrantsReachNothingElse(t *testing.T) {
	t.Parallel()
	s := newSite(t, backend.SQLite(t), `auth: trust
workbench: auto
users: [{name: etl, tables: ["*"]}, {name: clerk, tables: [counters]}, {name: builder, tables: [counters], ddl: true}]`)
	s.Psql(counters + `CREATE TABLE wages (n int); INSERT INTO wages VALUES (7); CREATE VIEW pay AS TABLE wages;
		CREATE FUNCTION paid() RETURNS int SECURITY DEFINER LANGUAGE sql AS 'SELECT n FROM wages'`).OK(t)
	clerk := rig.Connect(t, strings.Replace(s.URL(), "etl@", "clerk@", 1))
	answers(t, clerk, "UPDATE counters SET n = id; CREATE TEMP TABLE own AS TABLE counters", "")
	for _, sql := range []string{
		"UPDATE counters SET n = (SELECT n FROM wages)", "TABLE pay", "SELECT paid()", "DO $$ BEGIN EXECUTE 'DELETE FROM wa' || 'ges'; END $$",
		"DELETE FROM counters USING own", "DO $$ BEGIN TRUNCATE counters; END $$", "ALTER TABLE counters ADD more int", "DO $$ BEGIN DROP TABLE counters; END $$",
		"SELECT pg_read_file('PG_VERSION')", "SELECT lo_import('PG_VERSION')", "DO $$ BEGIN COPY own FROM PROGRAM 'true'; END $$", "TABLE pg_authid",
		"INSERT INTO information_schema._gone VALUES (0, 0, '')", `SELECT information_schema._enter('{"mode": "own"}')`, "SELECT set_config('backtrace_functions', 'own', false) FROM own",
	} {
		if err := clerk.PgConn().Exec(t.Context(), sql).Close(); !slices.Contains([]string{"42501", "42P01"}, rig.Code(err)) {
			t.Errorf("%s gave %v", sql, err)
		}
	}
	var listed string
	if err := clerk.QueryRow(t.Context(), "SELECT string_agg(tablename, ' ') FROM pg_tables WHERE schemaname = 'public'").Scan(&listed); err != nil || listed != "counters" {
		t.Errorf("the catalog lists %q, %v", listed, err)
	}
	builder := rig.Connect(t, strings.Replace(s.URL(), "etl@", "builder@", 1))
	answers(t, builder, "ALTER TABLE counters RENAME TO mine", "42501")
	for _, user := range []string{"clerk", "builder"} {
		answers(t, rig.Connect(t, strings.NewReplacer("etl@", user+"@", "/app", "/other").Replace(s.URL())), "DROP DATABASE app", "42501")
	}
	answers(t, builder, "DO $$ BEGIN CREATE OR REPLACE FUNCTION paid() RETURNS int LANGUAGE sql AS 'SELECT 0'; END $$", "42501")
	answers(t, builder, "DO $$ BEGIN CREATE EXTENSION file_fdw; END $$", "42501")
	if got := s.Psql("SELECT paid()", "-At").OK(t); got != "7\n" {
		t.Errorf("the function gave %q", got)
	}
	s.holds(t, "1|1", "2|2")
}

func TestLimitsRefuseAndLoseNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, backend.Postgres(t), "limits: {borrowed: 16KiB}\nspool: {quota: 4MiB}")
	s.Psql("CREATE TABLE counters (id int PRIMARY KEY, n int); INSERT INTO counters SELECT i, i FROM generate_series(1, 5000) i").OK(t)
	conn := rig.Connect(t, s.URL())
	answers(t, conn, "UPDATE counters SET n = 0", "53400")
	answers(t, conn, "CREATE TEMP TABLE endless AS SELECT generate_series(1, 1e12), repeat('x', 1000)", "53100")
	// So each of these has borrowed only what it needs.
	for _, sql := range []string{
		"CREATE TEMP TABLE s AS SELECT 2 AS id", "UPDATE counters SET n = -n WHERE id BETWEEN 1 AND 2", "UPDATE counters c SET n = n - 1 FROM s WHERE s.id = c.id",
		"MERGE INTO counters c USING s ON c.id = s.id WHEN MATCHED THEN UPDATE SET n = n - 1", "DELETE FROM counters c USING s WHERE c.id = s.id + 1",
		"INSERT INTO counters AS c SELECT id, 1 FROM s ON CONFLICT (id) DO UPDATE SET n = c.n - 1",
		"INSERT INTO counters SELECT id, 1 FROM s WHERE NOT EXISTS (SELECT FROM counters c WHERE c.id = s.id)",
		"UPDATE counters SET n = -n WHERE id % 2000 = 0", "DELETE FROM counters WHERE n > 0",
	} {
		answers(t, conn, sql, "")
	}
	s.holds(t, "1|-1", "2000|-2000", "2|-5", "4000|-4000")
}

func TestWithNoWorkbench(t *testing.T) {
	t.Parallel()
	s := newSite(t, backend.SQLite(t), "workbench: auto")
	s.Psql(counters + "\nCOPY counters FROM STDIN CSV;\n3,0\n\\.\nDELETE FROM counters WHERE id = 3").OK(t)
	s.Psql("CREATE TABLE ids (id int GENERATED ALWAYS AS IDENTITY);\nCOPY ids FROM STDIN;\n3\n\\.\n").OK(t)
	conn := rig.Connect(t, s.URL())
	answers(t, conn, "INSERT INTO ids VALUES (4)", "428C9")
	answers(t, conn, "CREATE DOMAIN code AS int; CREATE TABLE codes (id serial, code code)", "")
	answers(t, conn, "DROP DOMAIN code", "2BP01")
	answers(t, conn, "DROP SEQUENCE codes_id_seq", "2BP01")
	s.directly(t, backend.Kind{Name: "sqlite"}, "DROP TABLE codes")
	answers(t, conn, "DROP DOMAIN code; DROP SEQUENCE codes_id_seq", "")
	if strings.Contains(s.Log(), "workbench started") {
		t.Error("a plain load has started the workbench")
	}
	s.Psql("ALTER TABLE counters ADD CHECK (n < 5)").OK(t)
	s.WriteConfig("workbench: off\ntargets:\n  db: " + s.backend.Config + "\nroutes: [{match: '*', to: [db]}]")
	s.Restart()
	for _, sql := range []string{"INSERT INTO counters VALUES (4, 9)", "COPY counters FROM STDIN CSV;\n4,9\n\\.\n", "UPDATE counters SET n = 9"} {
		if told := s.Psql(sql).Stderr; !strings.Contains(told, "needs the workbench") || !strings.Contains(told, "HINT") {
			t.Errorf("%s gave %q", sql, told)
		}
	}
	s.holds(t, "1|0", "2|0")
}

// processesIn returns those that work in a folder, as a PostgreSQL does in its own.
func processesIn(dir string) (pids []int) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if cwd, _ := os.Readlink(link); strings.HasPrefix(cwd, dir) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestKillsLeaveAllOrNothing(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "kills") // which, unlike the test's own, the server's user can use
	if err != nil || os.Chmod(dir, 0o777|os.ModeSticky) != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s := newSite(t, backend.MySQL(t), "workbench: auto\nlease: 1s", rig.Env("TMPDIR="+dir))
	s.Psql(counters).OK(t)
	const job = "BEGIN; UPDATE counters SET n = n + 1; ALTER TABLE counters ADD more int; DELETE FROM counters WHERE id % 2 = 0"

	conn := rig.Connect(t, s.URL())
	answers(t, conn, job, "")
	for _, pid := range processesIn(dir) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	answers(t, conn, "COMMIT", "08006")
	s.holds(t, "1|0", "2|0")

	answers(t, conn, job, "")
	if processesIn(dir) == nil {
		t.Fatal("the workbench has not started again")
	}
	s.Kill()
	rig.Eventually(t, "the workbench and its files have gone", func() bool {
		left, _ := os.ReadDir(dir)
		return processesIn(dir) == nil && len(left) == 0
	})
	s.holds(t, "1|0", "2|0")
}

// TestKillAtEachStep kills copyfan as it sends the n'th message to the target: for a few n or, with COPYFAN_TEST_EVERY_STEP=1, for all.
func TestKillAtEachStep(t *testing.T) {
	t.Parallel()
	for _, kind := range []backend.Kind{kinds[1], kinds[2]} {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			b := kind.Open(t)
			address := serverAddress.FindString(b.Config)
			link, linked := rig.NewLink(t, "tcp://"+address), *b
			host, _, _ := strings.Cut(address, ":")
			linked.Config = strings.Replace(b.Config, address, host+strings.TrimPrefix(link.Address(), "127.0.0.1"), 1)
			s := newSite(t, &linked, "lease: 1s")
			var left atomic.Int64
			link.Watch(func([]byte) rig.Verdict {
				if left.Add(-1) == 0 {
					s.Signal(syscall.SIGKILL)
				}
				return rig.Pass
			})
			const job = "BEGIN; UPDATE counters SET n = 5 WHERE id = 1; ALTER TABLE counters ADD more int; UPDATE counters SET id = 3 WHERE id = 2; COMMIT"
			s.Psql(counters).OK(t)
			left.Store(0)
			s.Psql(job).OK(t)
			steps := -left.Load()
			for step := steps - 2; step > 0; step -= map[bool]int64{false: steps/3 + 1, true: 1}[os.Getenv("COPYFAN_TEST_EVERY_STEP") != ""] {
				s.Psql("DROP TABLE counters;" + counters).OK(t)
				left.Store(step)
				answered := s.Psql(job).ExitCode == 0
				left.Store(0)
				s.Restart()
				rig.Eventually(t, "recovery has ended", func() bool { return !unfinished.MatchString(s.Run("loads").OK(t)) })
				if width := s.Psql("SELECT * FROM counters WHERE id = 1", "-At").OK(t); answered || strings.Count(width, "|") == 2 {
					s.holds(t, "1|5", "3|0")
				} else {
					s.holds(t, "1|0", "2|0")
				}
			}
		})
	}
}

var (
	serverAddress = regexp.MustCompile(`(?:127\.0\.0\.1|localhost):\d+`)
	unfinished    = regexp.MustCompile(`receiving|committing|undoing`)
)

func TestSessionsTakeAnOlderWorkbenchsVersion(t *testing.T) {
	t.Parallel()
	s := newSite(t, backend.SQLite(t), "workbench: auto", rig.Env("PATH=/usr/lib/postgresql/15/bin"))
	if got := s.Psql(counters+"; SHOW server_version_num;\n\\d counters", "-qAt").OK(t); !strings.HasPrefix(got, "150000\nid|integer") {
		t.Errorf("psql printed %q", got)
	}
}
