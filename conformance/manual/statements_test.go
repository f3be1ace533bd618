package manual

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// A claim is a few words of a page, and the statements that put them to the test.
type claim struct {
	page, words string
	statements  []string
}

// claims reads a file of testdata/statements. A line "-- PAGE: WORDS" starts a claim, and each other line is a statement.
func claims(t *testing.T, name string) (all []claim) {
	t.Helper()
	for line := range strings.Lines(read(t, "testdata/statements/"+name)) {
		line = strings.TrimSpace(line)
		if heading, starts := strings.CutPrefix(line, "-- "); starts {
			name, words, _ := strings.Cut(heading, ": ")
			if !strings.Contains(strings.Join(strings.Fields(page(t, "docs/"+name)), " "), words) {
				t.Errorf("docs/%s no longer says %q", name, words)
			}
			all = append(all, claim{page: name, words: words})
		} else if line != "" {
			all[len(all)-1].statements = append(all[len(all)-1].statements, line)
		}
	}
	return all
}

// A client connects again when a refusal has ended its session.
type client struct {
	t        *testing.T
	url      string
	conn     *pgconn.PgConn
	warnings []string
}

// run returns a statement's tags and rows, or its SQLSTATE. The text after " <<< " is a COPY's data, with ↵ for each line's end.
func (c *client) run(statement string) string {
	c.t.Helper()
	if c.conn == nil || c.conn.IsClosed() {
		config, err := pgconn.ParseConfig(c.url)
		must(c.t, err)
		config.RuntimeParams["timezone"] = "UTC"
		config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) {
			if n.Severity == "WARNING" {
				c.warnings = append(c.warnings, n.Message)
			}
		}
		conn, err := pgconn.ConnectConfig(c.t.Context(), config)
		must(c.t, err)
		c.t.Cleanup(func() { _ = conn.Conn().Close() })
		c.conn = conn
	}
	c.warnings = nil
	var out strings.Builder
	var tag pgconn.CommandTag
	var err error
	if sql, data, copies := strings.Cut(statement, " <<< "); copies {
		tag, err = c.conn.CopyFrom(c.t.Context(), strings.NewReader(strings.ReplaceAll(data, "↵", "\n")), sql)
	} else if strings.Contains(statement, "TO STDOUT") {
		tag, err = c.conn.CopyTo(c.t.Context(), &out, statement)
	} else {
		var results []*pgconn.Result
		results, err = c.conn.Exec(c.t.Context(), statement).ReadAll()
		for _, result := range results {
			fmt.Fprintf(&out, "%s %q; ", result.CommandTag, result.Rows)
		}
	}
	if err != nil {
		return "error " + rig.Code(err)
	}
	return out.String() + tag.String()
}

func sqliteClient(t *testing.T) (*client, *backend.Backend) {
	t.Helper()
	db := backend.SQLite(t)
	return &client{t: t, url: rig.Proxy(t, sqliteConfig(db)).URL()}, db
}

// TestSupportedStatements wants PostgreSQL's own answer to each, be that an error.
func TestSupportedStatements(t *testing.T) {
	t.Parallel()
	proxy, _ := sqliteClient(t)
	oracle := &client{t: t, url: rig.Postgres(t)}
	for _, c := range claims(t, "supported.sql") {
		for _, statement := range c.statements {
			statement, fails := strings.CutPrefix(statement, "! ")
			got, want := proxy.run(statement), oracle.run(statement)
			if got != want || strings.HasPrefix(want, "error") != fails {
				t.Errorf("%s says %q, but\n%s\ngives %s\nand in PostgreSQL %s", c.page, c.words, statement, got, want)
			}
		}
	}
}

// TestSkippedAndRefusedStatements reads lines that start with their outcome: a SQLSTATE, "skipped", or "ok".
func TestSkippedAndRefusedStatements(t *testing.T) {
	t.Parallel()
	proxy, db := sqliteClient(t)
	equal(t, proxy.run("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'kept')"), "CREATE TABLE []; INSERT 0 1 []; ")
	for _, c := range claims(t, "exceptions.sql") {
		for _, line := range c.statements {
			want, statement, _ := strings.Cut(line, " ")
			got, failed := strings.CutPrefix(proxy.run(statement), "error ")
			switch {
			case failed:
			case len(proxy.warnings) > 0:
				got = "skipped"
			default:
				got = "ok"
			}
			if got != want {
				t.Errorf("%s says %q, but\n%s\ngives %s %q, not %s", c.page, c.words, statement, got, proxy.warnings, want)
			}
		}
	}
	columns := []backend.Column{{Name: "id", Type: backend.Integer}, {Name: "v", Type: backend.Text}}
	equal(t, strings.Join(db.Rows(t, backend.Table{Name: "t", Columns: columns}), " "), "1|kept")
}

func TestAChangeOfColumnsKeepsTheTargetsOwnRules(t *testing.T) {
	t.Parallel()
	proxy, db := sqliteClient(t)
	for table, rule := range map[string]string{
		"keyed":   "CREATE UNIQUE INDEX own ON keyed (n)",
		"guarded": "CREATE TRIGGER own BEFORE INSERT ON guarded BEGIN SELECT raise(ABORT, 'no'); END",
	} {
		proxy.run(fmt.Sprintf("CREATE TABLE %[1]s (id int PRIMARY KEY, n int); INSERT INTO %[1]s VALUES (1, 1)", table))
		execute(t, "sqlite3", db.URL, rule)
		equal(t, proxy.run("ALTER TABLE "+table+" ADD COLUMN more int"), "error 0A000")
		contains(t, proxy.run("INSERT INTO "+table+" VALUES (2, 1)"), "error")
		columns := []backend.Column{{Name: "id", Type: backend.Integer}}
		equal(t, strings.Join(db.Rows(t, backend.Table{Name: table, Columns: columns}), " "), "1")
	}
}

// DynamoDB has no counters, and a MySQL table has only one.
func TestRestartIdentityWithNoCounter(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) *backend.Backend{"dynamodb": backend.DynamoDB, "mysql": backend.MySQL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, table := open(t), rig.Unique("counted_")
			rig.Proxy(t, sqliteConfig(db)).Psql(fmt.Sprintf(`CREATE TABLE %[1]s (a serial PRIMARY KEY, b serial, v int);
				INSERT INTO %[1]s (v) VALUES (1), (2); SELECT setval('%[1]s_a_seq', 50);
				TRUNCATE %[1]s RESTART IDENTITY; INSERT INTO %[1]s (v) VALUES (3)`, table)).OK(t)
			columns := []backend.Column{{Name: "a", Type: backend.Integer}, {Name: "b", Type: backend.Integer}, {Name: "v", Type: backend.Integer}}
			equal(t, strings.Join(db.Rows(t, backend.Table{Name: table, Columns: columns}), " "), "1|1|3")
		})
	}
}
