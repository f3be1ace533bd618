package workbench

import (
	"fmt"
	"strings"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// numbersRowsAsLoaded reads a staging table with no ORDER BY, as scripts do when they give its rows their IDs.
func (s site) numbersRowsAsLoaded(t *testing.T, kind backend.Kind) {
	var script strings.Builder
	// DynamoDB keeps no trace of the order of rows that have no key.
	fmt.Fprintf(&script, "CREATE TABLE arrivals (n int %s, filler char(200));\n", map[string]string{"dynamodb": "PRIMARY KEY"}[kind.Name])
	for file := range 5 {
		script.WriteString("\\copy arrivals from stdin\n")
		for line := range 20 {
			fmt.Fprintf(&script, "%d\tx\n", 1+20*file+line)
		}
		script.WriteString("\\.\n")
	}
	// A temporary table keeps the query from the target. The long rows, which are lent first, leave room for short ones between them.
	script.WriteString("CREATE TEMP TABLE once AS SELECT 1; CREATE TABLE anvils AS SELECT repeat('x', 1700) FROM generate_series(1, 9);\n")
	script.WriteString(strings.Repeat(`SELECT count(*) FILTER (WHERE n = place)
		FROM (SELECT n, row_number() OVER () AS place FROM arrivals, once WHERE EXISTS (TABLE anvils)) a;`, 2))
	wantSame(t, "the number of rows in place", s.Psql(script.String(), "-Atq").OK(t), "100\n100\n")
}

// dropsDatabases runs twice a script that begins by making its database anew. Nothing of the first run may be left, and nothing of another database be lost.
func (s site) dropsDatabases(t *testing.T) {
	s.Psql("CREATE TABLE outlasts (n int); INSERT INTO outlasts VALUES (1)").OK(t)
	for _, run := range []string{"first", "second"} {
		got := s.Psql(`\set run `+run+`
			DROP DATABASE IF EXISTS nightly;
			CREATE DATABASE nightly;
			\c nightly
			CREATE SCHEMA raw;
			CREATE DOMAIN run AS text DEFAULT :'run';
			CREATE SEQUENCE tickets;
			CREATE TABLE raw.runs (id serial PRIMARY KEY, run run);
			CREATE VIEW latest AS SELECT id, run, nextval('tickets') FROM raw.runs;
			INSERT INTO raw.runs DEFAULT VALUES;
			TABLE latest;`, "-Atq").OK(t)
		wantSame(t, "the view", got, "1|"+run+"|1\n")
	}
	conn := rig.Connect(t, s.URL())
	answers(t, conn, "DROP DATABASE app", "55006")
	answers(t, conn, "SELECT 1; DROP DATABASE nightly", "25001")
	answers(t, conn, "DROP DATABASE nightly WITH (FORCE)", "")
	answers(t, rig.Connect(t, strings.Replace(s.URL(), "/app", "/nightly", 1)), "TABLE raw.runs", "42P01")
	s.wantStored(t, []stored{{backend.Table{Name: "outlasts", Columns: []backend.Column{{Name: "n", Type: backend.Integer}}}, []string{"1"}}})
}

// keepsValuesWithTheirRows loads a type that the workbench respells, in rows so uneven that a short one would fit in an earlier page.
func (s site) keepsValuesWithTheirRows(t *testing.T) {
	script := "CREATE TABLE uneven (n int, filler text CHECK (filler <> ''), span int4range);\n\\copy uneven from stdin\n"
	want := stored{Table: backend.Table{Name: "uneven", Columns: []backend.Column{{Name: "n", Type: backend.Integer}, {Name: "span", Type: backend.Text}}}}
	for n := 100; n < 300; n++ {
		script += fmt.Sprintf("%d\t%s\t[%[1]d,998]\n", n, strings.Repeat("x", 1+n*n*n%1700))
		want.rows = append(want.rows, fmt.Sprintf("%d|[%[1]d,999)", n))
	}
	s.Psql(script + "\\.\n").OK(t)
	s.wantStored(t, []stored{want})
}
