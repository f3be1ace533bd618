package migration

import (
	"bytes"
	"os"
	"sync/atomic"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

const varied = `
CREATE SCHEMA crm;
CREATE TYPE crm.mood AS ENUM ('ok', 'it''s bad');
CREATE DOMAIN code AS varchar(5) NOT NULL DEFAULT 'none' CHECK (VALUE <> '');
CREATE TABLE crm."Lead ""x""" (
	id serial PRIMARY KEY, "a b" code, feeling crm.mood DEFAULT 'ok', tags text[], span interval, price numeric CHECK (price > 0),
	twice integer GENERATED ALWAYS AS (id * 2) STORED, raw bytea, doc json, at timestamptz, ratio float8, gone int);
ALTER TABLE crm."Lead ""x""" DROP gone;
CREATE TABLE notes (
	n bigint GENERATED ALWAYS AS IDENTITY (START WITH 70), lead integer REFERENCES crm."Lead ""x""" ON DELETE CASCADE, body text, UNIQUE (n));
CREATE INDEX by_lead ON notes (lead);
CREATE INDEX by_body ON notes (lower(body));
CREATE TABLE replies (answer text) INHERITS (notes);
CREATE TABLE empty (id int);
CREATE SEQUENCE tickets;
CREATE VIEW everyone AS TABLE notes;
INSERT INTO crm."Lead ""x""" (tags, span, price, raw, doc, at, ratio) VALUES
	('{a,NULL,"b c"}', '1 mon -2 days', 1.50, '\x00ff', '{"b": 1,  "a": 2}', '2024-02-29 10:00:00.5+02', 0.1 + 0.2::float8), (NULL, NULL, NULL, '', NULL, 'infinity', 'NaN');
INSERT INTO notes (lead, body) VALUES (1, E'tab\there\n\\N'), (2, ''), (NULL, NULL);
INSERT INTO replies VALUES (1, 1, 'child', 'yes');
DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET datestyle = German; ALTER DATABASE %1$I SET bytea_output = escape;
	ALTER DATABASE %1$I SET extra_float_digits = -3; ALTER DATABASE %1$I SET search_path = crm, public', current_database()); END $$;`

func TestCopy(t *testing.T) {
	t.Parallel()
	s := simpleSite(t, varied)
	plan := s.run("migrate", "--dry-run")
	plan.OK(t)
	contains(t, plan.Stderr, "public.notes ", "create and copy", "by_body", "Left out: 1 free-standing sequence, 1 view.",
		`Left out of crm.Lead "x": constraint Lead "x"_price_check, the checks of domain public.code, the expression of column twice.`)
	equal(t, s.stored("SELECT count(*) FROM pg_tables WHERE schemaname IN ('public', 'crm')"), "0")

	s.run("migrate").OK(t)
	const plain = "SET datestyle = ISO; SET bytea_output = hex; SET extra_float_digits = 1; "
	for _, table := range []string{`crm."Lead ""x"""`, "ONLY notes", "replies", "empty"} {
		s.same(plain + "SELECT t::text FROM " + table + " t ORDER BY 1")
	}
	equal(t, s.stored(`INSERT INTO crm."Lead ""x""" DEFAULT VALUES RETURNING id, "a b", feeling; INSERT INTO notes (lead) VALUES (3) RETURNING n`), "3|none|ok 73")
	equal(t, s.stored("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'notes'::regclass AND contype IN ('p', 'f') ORDER BY 1"),
		`FOREIGN KEY (lead) REFERENCES crm."Lead ""x"""(id) ON DELETE CASCADE PRIMARY KEY (n)`)
	equal(t, s.stored("SELECT tablename FROM pg_indexes WHERE indexname = 'by_lead'"), "notes")

	// The tables are now their user's, with or without the ledger.
	must(t, os.RemoveAll(s.StateDir))
	contains(t, s.run("migrate").Stderr, "4 tables are already migrated")
	contains(t, s.fails("migrate", "--follow"), "has finished")
	equal(t, s.stored("SELECT count(*) FROM notes"), "4")
}

// TestTablesThatLeanOnTheSource use a type and a function that no target has, and that the workbench has not either.
func TestTablesThatLeanOnTheSource(t *testing.T) {
	t.Parallel()
	s := simpleSite(t, `CREATE TYPE pair AS (x int, y int); CREATE FUNCTION tidy(text) RETURNS text IMMUTABLE RETURN lower($1);
		CREATE TABLE odd (id int PRIMARY KEY, name text DEFAULT tidy('X'), at pair, span int4range); CREATE UNIQUE INDEX by_name ON odd (tidy(name));
		INSERT INTO odd VALUES (1, DEFAULT, (1, 2), '[1,3)')`)
	result := s.run("migrate")
	result.OK(t)
	contains(t, result.Stderr, "by_name on public.odd was skipped", "type public.pair is not known", `column "name" of public.odd has no default`)
	s.same("TABLE odd")
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	s := simpleSite(t, `CREATE TABLE taken (id int PRIMARY KEY); CREATE TABLE bare (n int); INSERT INTO bare VALUES (1);
		CREATE UNLOGGED TABLE cache (id int PRIMARY KEY); CREATE TABLE late (id int PRIMARY KEY DEFERRABLE);
		CREATE TABLE virtual (n int, twice int GENERATED ALWAYS AS (n * 2) VIRTUAL); ALTER TABLE virtual REPLICA IDENTITY FULL`)
	s.stored("CREATE TABLE taken (id int PRIMARY KEY)")
	contains(t, s.fails("migrate"), "public.taken: target db already has the table")
	contains(t, s.fails("migrate", "--follow", "bare", "cache", "late", "virtual"),
		"public.bare: it has no replica identity", "public.cache: it is unlogged", "public.late: its primary key is deferrable", "public.virtual: it has a full")
	contains(t, s.fails("migrate", "-j2000000000", "late"), "from 1 to 256")
	contains(t, s.fails("migrate", "Absent"), "no table public.absent")
	contains(t, s.fails("migrate", "--cutover", "late"), "no migration to cut over")
	equal(t, s.write("UPDATE bare SET n = 2 RETURNING n; SELECT count(*) FROM pg_publication"), "2 0")

	s.source = rig.Postgres(t)
	s.write("CREATE TABLE fine (id int PRIMARY KEY)")
	contains(t, s.fails("migrate", "--follow"), "wal_level = minimal")
	equal(t, s.stored("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"), "taken")
}

// TestResume kills a copy between two parts, and changes the rows on both sides of that point.
func TestResume(t *testing.T) {
	t.Parallel()
	s := simpleSite(t, `CREATE TABLE a_done (id int PRIMARY KEY); INSERT INTO a_done VALUES (1), (2);
		CREATE TABLE keyed (id int PRIMARY KEY, note text); INSERT INTO keyed SELECT i, 'first' FROM generate_series(1, 2000) i;
		CREATE TABLE keyless AS SELECT i % 7 AS n FROM generate_series(1, 2000) i`)
	link := rig.NewLink(t, s.source)
	killAtThirdPart := func(table string) {
		var parts atomic.Int32
		reached, killed := make(chan struct{}), make(chan struct{})
		link.Watch(func(sent []byte) rig.Verdict {
			if bytes.Contains(sent, []byte(table+" WHERE ctid")) && parts.Add(1) == 3 {
				close(reached)
				<-killed
			}
			return rig.Pass
		})
		p := start(t, s.Command("migrate", "--from", link.URL, "-j1", "--part-bytes=20000"))
		select {
		case <-reached:
		case <-p.done:
			t.Fatal("it ended before the third part")
		}
		p.kill()
		close(killed)
	}
	killAtThirdPart("keyed")
	const untouched = "SELECT xmin FROM keyed WHERE id = 100"
	written := s.stored(untouched)
	equal(t, s.stored("SELECT count(*) BETWEEN 100 AND 1999 FROM keyed"), "t")
	s.write("UPDATE keyed SET note = 'moved' WHERE id <= 50; DELETE FROM keyed WHERE id IN (60, 1990); DELETE FROM a_done WHERE id = 1")
	killAtThirdPart("keyless")
	s.write("UPDATE keyless SET n = n WHERE n = 1; UPDATE keyless SET n = 9 WHERE n = 2")

	contains(t, s.run("migrate").Stderr, "public.keyed: 0 rows copied", "Migrated 3 tables")
	s.compare(backend.Table{Name: "a_done", Columns: columns("id integer")},
		backend.Table{Name: "keyed", Columns: columns("id integer", "note text")}, backend.Table{Name: "keyless", Columns: columns("n integer")})
	equal(t, s.stored(untouched), written)
}
