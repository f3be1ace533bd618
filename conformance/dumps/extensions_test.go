package dumps

import (
	"path/filepath"
	"strings"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// everyExtension also gives one of them a table of settings, as PostGIS has, since none of the server's own has any.
const everyExtension = `
SELECT format('CREATE EXTENSION IF NOT EXISTS %I CASCADE', name) FROM pg_available_extensions \gexec
CREATE TABLE spatial_ref_sys (srid int, srtext text);
ALTER EXTENSION cube ADD TABLE spatial_ref_sys;
UPDATE pg_extension SET extconfig = ARRAY['spatial_ref_sys'::regclass::oid], extcondition = '{""}' WHERE extname = 'cube';
CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw;
CREATE USER MAPPING FOR PUBLIC SERVER far;
CREATE TABLE things (id uuid PRIMARY KEY DEFAULT uuid_generate_v4(), name citext, tags hstore, path ltree, note text);
CREATE INDEX ON things USING gin (note gin_trgm_ops);
INSERT INTO things VALUES (DEFAULT, 'Ada', 'a=>1', 'x.y', 'first');`

func TestDumpWithEveryExtension(t *testing.T) {
	t.Parallel()
	source, archive := rig.Postgres(t), filepath.Join(t.TempDir(), "archive")
	rig.Psql(t, source, everyExtension, "-q").OK(t)
	plain := program(t, "pg_dump", source).OK(t)
	program(t, "pg_dump", source, "-Fc", "-f", archive).OK(t)
	if !strings.Contains(plain, "COPY public.spatial_ref_sys") || strings.Count(plain, "CREATE EXTENSION") < 40 {
		t.Fatalf("the dump lacks what is to be tested:\n%s", plain)
	}
	onEach(t, []backend.Kind{mysql, postgres}, func(t *testing.T, s *site) {
		restored := s.Psql(plain)
		restored.OK(t)
		s.says(restored, "CREATE EXTENSION dblink was skipped", "extension pgcrypto works only through copyfan", "the empty COPY into public.spatial_ref_sys was skipped")
		s.holds("things", "name tags path note", `Ada|"a"=>"1"|x.y|first`)

		s.run("TRUNCATE things")
		program(t, "pg_restore", archive, "-d", s.URL(), "-j2", "--clean", "--if-exists", "--exit-on-error").OK(t)
		s.holds("things", "name", "Ada")

		// Rows are never skipped, nor is any other COPY into a table that does not exist.
		const asInDump = "SET search_path = ''; COPY public.spatial_ref_sys (srid) FROM stdin;\n"
		s.says(s.Psql(asInDump+"1\n\\.\n"), "42P01", "--exclude-table-data=public.spatial_ref_sys")
		s.says(s.tryIn("other", asInDump+"\\.\n"), "42P01")
		s.refuses("42P01", "COPY public.spatial_ref_sys FROM stdin;\n\\.\n")
	})
}

func TestIfExistsOfNothingIsANotice(t *testing.T) {
	t.Parallel()
	var script []string
	for _, kind := range []string{"INDEX", "TYPE", "DOMAIN", "SEQUENCE", "SCHEMA", "VIEW", "MATERIALIZED VIEW", "FUNCTION", "EXTENSION", "SUBSCRIPTION"} {
		script = append(script, "DROP "+kind+" IF EXISTS nothing;")
	}
	script = append(script, "DROP TRIGGER IF EXISTS nothing ON things;", "ALTER SEQUENCE IF EXISTS nothing RESTART WITH 1;",
		"ALTER INDEX IF EXISTS nothing SET (fillfactor = 50);",
		"ALTER TABLE things DROP CONSTRAINT IF EXISTS nothing;", "ALTER TABLE things DROP CONSTRAINT IF EXISTS things_pkey;")
	onEach(t, []backend.Kind{sqlite, mysql, postgres}, func(t *testing.T, s *site) {
		s.run("CREATE TABLE things (id int)")
		result := s.Psql(strings.Join(script, "\n"))
		result.OK(t)
		if strings.Count(result.Stderr, "NOTICE:") != len(script) || strings.Contains(result.Stderr, "WARNING") {
			t.Errorf("%d statements gave\n%s", len(script), result.Stderr)
		}
		s.says(result, `index "nothing" does not exist, skipping`)
	})
}
