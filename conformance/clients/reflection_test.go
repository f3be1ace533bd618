package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

const reflected = `
CREATE TYPE state AS ENUM ('open', 'shut');
CREATE DOMAIN amount AS numeric(12,2) CHECK (VALUE >= 0);
CREATE TABLE makers (id serial PRIMARY KEY, name varchar(40) NOT NULL UNIQUE);
CREATE TABLE lines (id bigint PRIMARY KEY, maker int REFERENCES makers ON DELETE CASCADE, price amount DEFAULT 1, state state, CHECK (id > 0));
CREATE INDEX ON lines (maker);
CREATE VIEW dear AS SELECT id FROM lines WHERE price > 10;
CREATE FUNCTION doubled(n numeric) RETURNS numeric LANGUAGE sql RETURN n * 2;
INSERT INTO makers (name) VALUES ('Zoë');
INSERT INTO lines VALUES (1, 1, 12.5, 'open');`

// These clients read much of the catalog, which the workbench answers.
func TestClientsThatReflect(t *testing.T) {
	t.Parallel()
	oracle, db := backend.Postgres(t), backend.MySQL(t)
	proxy, inputs, classes := rig.Proxy(t, fmt.Sprintf("targets: {db: %s}\nroutes: [{match: '*', to: [db]}]", db.Config)), writeInputs(t), t.TempDir()
	jobs := []func(site) string{
		func(s site) string { return s.psql("psql", reflected) },
		script("psql", "describe.sql"), dumpOf, program(python, "reflect_rules.py"), java(classes, "Reflect"),
		program(python, "reflect.py"), ogr2ogrCreates, pgloaderCreates,
	}
	for i, job := range jobs {
		want := job(site{t: t, url: oracle.URL, table: "orders", inputs: inputs})
		wantSame(t, fmt.Sprint("the transcript of job ", i), want, job(site{t: t, url: proxy.URL(), table: "orders", inputs: inputs}))
	}
	for name, column := range map[string]backend.Column{
		"orders_new": {Name: "n", Type: backend.Bigint}, "places": {Name: "name", Type: backend.Text}, "visits": {Name: "name", Type: backend.Text},
	} {
		table := backend.Table{Name: name, Columns: []backend.Column{column}}
		if want := oracle.Rows(t, table); len(want) == 0 {
			t.Errorf("PostgreSQL itself has no rows in %s", name)
		} else {
			wantSame(t, name, want, db.Rows(t, table))
		}
	}
}

var dumpKey = regexp.MustCompile(`(?m)^(\\(un)?restrict|-- Dumped from) .*`)

func dumpOf(s site) string {
	return dumpKey.ReplaceAllString(s.output(s.command("pg_dump", "--no-owner")), "")
}

func ogr2ogrCreates(s site) string {
	path := filepath.Join(s.t.TempDir(), "places.csv")
	must(s.t, os.WriteFile(path, []byte("name,price\nZoë,1.5\n\"a,b\",\n"), 0o600))
	r := rig.Run(s.t, s.command("ogr2ogr", "-oo", "AUTODETECT_TYPE=YES", "PG:", path))
	return r.OK(s.t) + r.Stderr // it reports some errors only there
}

func pgloaderCreates(s site) string {
	dir := s.t.TempDir()
	commands := filepath.Join(dir, "visits.load")
	must(s.t, os.WriteFile(commands, fmt.Appendf(nil, `LOAD CSV FROM '%s' (id, name) INTO %s TARGET TABLE visits (id, name) WITH fields terminated by ','
		BEFORE LOAD DO $$ CREATE TABLE visits (id int PRIMARY KEY, name text); $$;`, filepath.Join(s.inputs, "bad.csv"), s.url), 0o600))
	s.t.Log(s.output(s.command("pgloader", "--root-dir", dir, commands)))
	return ""
}
