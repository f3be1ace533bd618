package rehearse

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	"copyfan/targets"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// job returns a shell script as a command, with psql and copyfan on its path.
func job(t *testing.T, script string, before ...string) *exec.Cmd {
	words := slices.Concat(before, []string{"sh", "-c", script})
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = append(slices.Clone(rig.AWSEnv), "PATH="+filepath.Dir(rig.Program(t, "psql"))+":"+os.Getenv("PATH"),
		"COPYFAN="+rig.Binary(t), "PGUSER=etl", "PGDATABASE=app", "GORACE=atexit_sleep_ms=0")
	return cmd
}

func rehearsed(t *testing.T, proxy *rig.Copyfan, script string, env ...string) rig.Result {
	t.Helper()
	cmd := job(t, script, rig.Binary(t), "rehearse", "--config", proxy.ConfigPath, "--")
	cmd.Env = append(cmd.Env, env...)
	return rig.Run(t, cmd)
}

func forReal(t *testing.T, proxy *rig.Copyfan, script string) rig.Result {
	t.Helper()
	host, port, _ := net.SplitHostPort(proxy.Address())
	cmd := job(t, script)
	cmd.Env = append(cmd.Env, "PGHOST="+host, "PGPORT="+port)
	return rig.Run(t, cmd)
}

func says(t *testing.T, result rig.Result, status int, patterns ...string) {
	t.Helper()
	text := result.Stdout + result.Stderr
	if result.ExitCode != status {
		t.Errorf("the exit status is %d, want %d:\n%s", result.ExitCode, status, text)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("%q is missing from:\n%s", pattern, text)
		}
	}
}

var native = backend.Table{Name: "native", Key: []string{"id"}, Columns: []backend.Column{
	{Name: "id", Type: backend.Bigint}, {Name: "name", Type: backend.Varchar}, {Name: "price", Type: backend.Numeric},
}}

// eachOf runs scripts with no ON_ERROR_STOP, and prints their rows, tags, SQLSTATEs, warnings and exit statuses.
func eachOf(scripts, options string) string {
	return fmt.Sprintf(`for job in %s; do
		PGOPTIONS='--client_min_messages=warning %s' psql -X -v VERBOSITY=sqlstate -f $job 2>&1; echo "$job: $?"
	done`, scripts, options)
}

var dryFailure = regexp.MustCompile(`(?m)^psql:testdata/jobs/dry_.*(ERROR|FATAL).*`)

// Every script in testdata/jobs, or those that COPYFAN_JOBS names, must print in a rehearsal what it then prints for real.
// Those named dry_*.sql depend on no stored row, so they must fail in the same places under copyfan.dry_run too.
func TestAgreesWithTheRealRun(t *testing.T) {
	t.Parallel()
	jobs := eachOf("testdata/jobs/*.sql", "")
	backends := map[string]func(testing.TB) *backend.Backend{
		"mysql": backend.MySQL, "dsql": backend.DSQL, "redshift": backend.Redshift, "dynamodb": backend.DynamoDB,
	}
	if more := os.Getenv("COPYFAN_JOBS"); more != "" {
		jobs += ";" + eachOf(more, "")
		backends["postgres"], backends["sqlite"] = backend.Postgres, backend.SQLite // which preview nothing
	}
	for name, open := range backends {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, prefix := open(t), rig.Unique("r")
			table := db.CreateTable(t, native)
			proxy := rig.Proxy(t, fmt.Sprintf(`
targets: {db: %s}
routes: [{match: native, to: [db], table: %s}, {match: '*', to: [db], table: '%s_*'}]`, db.Config, table.Name, prefix))
			forReal(t, proxy, "psql -X -v ON_ERROR_STOP=1 -f testdata/before.sql").OK(t)
			lister := db.Target(t).(targets.Lister)
			state := func() string {
				foreign := func(n targets.Name) bool { return !strings.Contains(n.Table, prefix) }
				return fmt.Sprint(slices.DeleteFunc(must(lister.Tables(t.Context()))(t), foreign), db.Rows(t, table))
			}
			before := state()
			got := rehearsed(t, proxy, jobs)
			dry := forReal(t, proxy, eachOf("testdata/jobs/dry_*.sql", "--copyfan.dry_run=on")).OK(t)
			if after := state(); after != before {
				t.Errorf("the tables and rows were %s, and are now %s", before, after)
			}
			want := forReal(t, proxy, jobs).OK(t)
			if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got.Stdout, "\n")); diff != "" {
				t.Errorf("- for real, + rehearsed:\n%s\n%s", diff, got.Stderr)
			}
			if diff := cmp.Diff(dryFailure.FindAllString(want, -1), dryFailure.FindAllString(dry, -1)); diff != "" {
				t.Errorf("- for real, + in a dry run:\n%s", diff)
			}
			says(t, got, 1, `refused +1 +INSERT people +db +.*SQLSTATE 23505`)
		})
	}
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "shop.db")
	c := rig.Configure(t, fmt.Sprintf(`
users: [{name: etl, password: secret, tables: ["*"]}]
targets: {db: {type: sqlite, path: %q}}
routes: [{match: '*', to: [db]}]`, file))
	says(t, rehearsed(t, c, `set -e
		psql -Xc 'DROP TABLE t' -c 'CREATE TABLE t (n int PRIMARY KEY)' -c 'SET ROLE x' -c 'SET ROLE x'
		printf 'n\n1\n2\n' | "$COPYFAN" load - --table t --config `+c.ConfigPath+`
		psql -XAtc 'SELECT count(*) FROM t'
		! "$COPYFAN" serve --config `+c.ConfigPath, "PGPASSWORD=secret", "PGHOSTADDR=127.0.0.1", "PGSSLMODE=require"),
		0, `(?m)^2$`, `error +1 +DROP TABLE`, `warning +2 +SET`, "would reach the real targets", "0 refusals")
	says(t, rehearsed(t, c, "psql -Xc 'SELECT 1'; exit 7", "PGPASSWORD=secret"), 1, "the job failed: exit status 7")
	says(t, rehearsed(t, c, "psql -Xc 'SELECT 1'", "PGPASSWORD=wrong"), 1, "LOGIN .*28P01")
	says(t, rehearsed(t, c, "true"), 1, "never connected")
	for _, path := range []string{file, c.StateDir} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("a rehearsal made %s", path)
		}
	}
}

func TestTheUpstreamIsOnlyRead(t *testing.T) {
	t.Parallel()
	upstream := backend.Postgres(t).URL
	rig.Psql(t, upstream, "CREATE TABLE log (id serial, word text); INSERT INTO log (word) VALUES ('old')").OK(t)
	c := rig.Configure(t, fmt.Sprintf("upstream: %q\ntargets: {db: %s}\nroutes: [{match: words, to: [db]}]",
		upstream, backend.SQLite(t).Config))
	says(t, rehearsed(t, c, `psql -XAt -v ON_ERROR_STOP=1 <<'END'
INSERT INTO log (word) VALUES ('new');
COPY log (word) FROM stdin;
new
\.
CREATE TABLE words (word text);
CREATE TEMP TABLE picked (LIKE log INCLUDING DEFAULTS);
INSERT INTO picked SELECT * FROM log;
INSERT INTO words SELECT word FROM picked;
SELECT * FROM words;
DROP TABLE log;
\set ON_ERROR_STOP 0
INSERT INTO picked (word) VALUES ('drawn');
SELECT nextval('log_id_seq');
END`), 1, `(?m)^old$`, `warning +1 +INSERT log .*upstream`, `warning +1 +COPY`, `warning +1 +DROP`)
	if got := rig.Psql(t, upstream, "SELECT word, last_value FROM log, log_id_seq", "-At").OK(t); got != "old|1\n" {
		t.Errorf("the upstream has %q", got)
	}
}
