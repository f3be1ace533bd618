package workbench

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// kinds are the six targets.
var kinds = []backend.Kind{
	{Name: "postgres", Open: backend.Postgres}, {Name: "dsql", Open: backend.DSQL}, {Name: "mysql", Open: backend.MySQL},
	{Name: "sqlite", Open: backend.SQLite}, {Name: "dynamodb", Open: backend.QuietDynamoDB}, {Name: "redshift", Open: backend.Redshift},
}

// A site is a copyfan that sends every table to one target.
type site struct {
	*rig.Copyfan
	backend *backend.Backend
}

func newSite(t *testing.T, b *backend.Backend, config string, options ...rig.Option) site {
	return site{rig.Proxy(t, "targets:\n  db: "+b.Config+"\nroutes:\n  - {match: '*.*', to: [db]}\n"+config, options...), b}
}

var (
	greeting  = regexp.MustCompile(`(?m)^(You are now connected |psql \().*\n`)
	complaint = regexp.MustCompile(`(?m)^psql:<stdin>:(\d+): (?:ERROR|FATAL|error): +(\w+).*`)
)

// An outcome is what a script has been told.
type outcome struct {
	output   string   // its statements, results and tags
	failures []string // the line and the SQLSTATE of each error
	messages []string // one for each of those
}

// run runs a script to its end, whatever fails.
func run(t *testing.T, url, script string) (o outcome) {
	t.Helper()
	result := rig.Psql(t, url, script, "-v", "ON_ERROR_STOP=0", "-A", "-e", "-f", "-")
	for _, match := range complaint.FindAllStringSubmatch(result.Stderr, -1) {
		o.failures, o.messages = append(o.failures, match[1]+" "+match[2]), append(o.messages, match[0])
	}
	o.output = greeting.ReplaceAllString(result.Stdout, "")
	return o
}

func (o outcome) want(t *testing.T, want outcome) {
	t.Helper()
	for _, pair := range [][2]outcome{{o, want}, {want, o}} {
		if i := slices.IndexFunc(pair[0].failures, func(f string) bool { return !slices.Contains(pair[1].failures, f) }); i >= 0 {
			t.Errorf("only one of copyfan and PostgreSQL has failed so (copyfan: %v): %s", slices.Contains(o.failures, pair[0].failures[i]), pair[0].messages[i])
		}
	}
	wantSame(t, "the output", o.output, want.output)
}

// wantSame shows where two texts first differ.
func wantSame(t *testing.T, what, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	at := 0
	for at < min(len(gotLines), len(wantLines)) && gotLines[at] == wantLines[at] {
		at++
	}
	if around := func(lines []string) string { return strings.Join(lines[at:min(at+5, len(lines))], "\n") }; got != want {
		t.Errorf("%s differs after\n%s\n--- got\n%s\n--- want\n%s", what, strings.Join(gotLines[max(at-4, 0):at], "\n"), around(gotLines), around(wantLines))
	}
}

// A stored table is one of the oracle's, in the columns that every target spells alike.
type stored struct {
	backend.Table
	rows []string
}

// storedIn reads the tables of a PostgreSQL that targets hold one for one.
func storedIn(t *testing.T, url string) []stored {
	t.Helper()
	rows, _ := rig.Connect(t, url).Query(t.Context(), `SELECT relname, array_agg(attname::text ORDER BY attnum), array_agg(type ORDER BY attnum)
		FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped JOIN pg_type t ON t.oid = atttypid,
		LATERAL (SELECT CASE WHEN typtype = 'e' OR typname IN ('varchar', 'citext', 'money', 'int4range') THEN 'text'
			WHEN typname = 'numeric' THEN 'numeric(12,2)' WHEN typname = 'timestamp' THEN 'timestamp' ELSE atttypid::regtype::text END) AS spelled (type)
		WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'm') AND NOT relispartition AND NOT relhassubclass
			AND type IN ('text', 'integer', 'bigint', 'boolean', 'date', 'timestamp', 'numeric(12,2)') AND attname !~ '^(drawn|stamped)'
		GROUP BY relname ORDER BY relname`)
	tables, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (table stored, err error) {
		var columns, types []string
		err = row.Scan(&table.Name, &columns, &types)
		for i := range columns {
			table.Columns = append(table.Columns, backend.Column{Name: columns[i], Type: backend.Type(types[i])})
		}
		return table, err
	})
	if err != nil {
		t.Fatal(err)
	}
	oracle := backend.PostgresAt(t, url)
	for i := range tables {
		tables[i].rows = oracle.Rows(t, tables[i].Table)
	}
	return tables
}

// wantStored reads the target itself.
func (s site) wantStored(t *testing.T, tables []stored) {
	t.Helper()
	for _, table := range tables {
		if got := s.backend.Rows(t, table.Table); !slices.Equal(got, table.rows) {
			wantSame(t, "table "+table.Name, strings.Join(got, "\n"), strings.Join(table.rows, "\n"))
		}
	}
}
