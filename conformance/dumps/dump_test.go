package dumps

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

func loadSource(t *testing.T, script string) (url string, tables []original) {
	source := backend.Postgres(t)
	rig.Psql(t, source.URL, "", "-q", "-f", script).OK(t)
	return source.URL, readOriginals(t, source)
}

func TestLibrary(t *testing.T) {
	t.Parallel()
	source, tables := loadSource(t, "testdata/library.sql")
	plain, archive := filepath.Join(t.TempDir(), "plain.sql"), filepath.Join(t.TempDir(), "archive")
	program(t, "pg_dump", source, "--encoding=LATIN1", "-f", plain).OK(t)
	program(t, "pg_dump", source, "-Fc", "-f", archive).OK(t)

	t.Run("psql", func(t *testing.T) {
		t.Parallel()
		onEach(t, backend.Sample(2, everyKind...), func(t *testing.T, s *site) {
			result := s.Psql("", "-f", plain)
			result.OK(t)
			s.matches(tables)
			for _, unheld := range []string{"view shelf", "function touch", "rules of public.book", "public.loan_2030"} {
				if !strings.Contains(result.Stderr, unheld) {
					t.Errorf("no WARNING names %s", unheld)
				}
			}
			s.Restart()
			behavesAsDeclared(t, s)
		})
	})
	t.Run("pg_restore", func(t *testing.T) {
		t.Parallel()
		onEach(t, backend.Sample(1, dsql, mysql, dynamodb, sqlite), func(t *testing.T, s *site) {
			program(t, "pg_restore", archive, "-d", s.URL(), "-j2", "--exit-on-error").OK(t)
			s.matches(tables)
			s.run("INSERT INTO event VALUES (NULL, 'not in the dump')")
			program(t, "pg_restore", archive, "-d", s.URL(), "-1", "--clean").OK(t)
			s.matches(tables)
			s.refuses("23505", "INSERT INTO stock VALUES ('north', 1, 1)")
		})
	})
	t.Run("two targets", func(t *testing.T) {
		t.Parallel()
		s := open(t, postgres, redshift)
		s.Psql("", "-1", "-f", plain).OK(t)
		s.run("INSERT INTO event VALUES (NULL, 'not in the dump')")
		program(t, "pg_restore", archive, "-d", s.URL(), "--clean", "--if-exists", "--exit-on-error").OK(t)
		s.matches(tables)
	})
}

// behavesAsDeclared loads more rows into the library, which get its keys, types and defaults.
func behavesAsDeclared(t *testing.T, s *site) {
	s.refuses("23505", "INSERT INTO stock VALUES ('north', 1, 1)")
	s.refuses("22P02", "INSERT INTO book (id, author, title, bound) OVERRIDING SYSTEM VALUE VALUES (90, 1, 'x', 'glue')")
	s.refuses("23514", "INSERT INTO book (id, author, title, price) OVERRIDING SYSTEM VALUE VALUES (90, 1, 'x', -1)")
	s.refuses("428C9", "INSERT INTO book (id, author, title) VALUES (90, 1, 'x')")
	s.refuses("23503", "INSERT INTO book (id, author, title) OVERRIDING SYSTEM VALUE VALUES (90, 77, 'x')")
	if got := s.run(`INSERT INTO "Back Office"."Branch" (code) VALUES ('south') RETURNING motto = md5('x');
		INSERT INTO loan VALUES (9, '2030-01-01'); SELECT count(*) FROM loan_2030 WHERE id = 9`); got != "t\n1" {
		t.Errorf("a default and a partition gave %q", got)
	}
	s.run("INSERT INTO book (id, author, title) OVERRIDING SYSTEM VALUE VALUES (90, 1, 'x'); CREATE TABLE more (b binding, g \"Back Office\".grade); INSERT INTO more (b) VALUES ('cloth')")
	if got := s.run("SELECT bound, tags, price, lent FROM book WHERE id = 90; SELECT * FROM more"); got != "paper|{}|4.99|f\ncloth|B" {
		t.Errorf("defaults gave %q", got)
	}
	const counted = "INSERT INTO author (name) VALUES ('next'); SELECT id FROM author WHERE name = 'next'"
	if got := s.run(counted); got != "4" {
		t.Errorf("the counter gave %q, want 4", got)
	}
}

func TestPgbench(t *testing.T) {
	t.Parallel()
	onEach(t, []backend.Kind{sqlite}, func(t *testing.T, s *site) {
		s.run("CREATE TABLE pgbench_branches (stale int)")
		program(t, "pgbench", s.URL(), "-i", "-q", "--foreign-keys").OK(t)
		s.holds("pgbench_branches", "bid bbalance", "1|0")
		if got := len(s.backends[0].Rows(t, native(s.backends[0], "pgbench_accounts", columns("aid")))); got != 100000 {
			t.Errorf("pgbench_accounts has %d rows", got)
		}
		s.refuses("23505", "INSERT INTO pgbench_accounts (aid) VALUES (77)")
	})
}

// TestFolder restores, into every kind of target, each plain dump in the folder that COPYFAN_TEST_DUMPS
// names. With none, it restores what pg_dump writes with its other options.
func TestFolder(t *testing.T) {
	t.Parallel()
	folder, kinds := os.Getenv("COPYFAN_TEST_DUMPS"), everyKind
	if folder == "" {
		folder, kinds = t.TempDir(), []backend.Kind{mysql}
		source, _ := loadSource(t, "testdata/library.sql")
		program(t, "pg_dump", source, "--inserts", "--clean", "--if-exists", "-f", filepath.Join(folder, "inserts.sql")).OK(t)
	}
	dumps, _ := filepath.Glob(filepath.Join(folder, "*.sql"))
	if len(dumps) == 0 {
		t.Fatalf("%s has no .sql files", folder)
	}
	for _, dump := range dumps {
		t.Run(filepath.Base(dump), func(t *testing.T) {
			_, tables := loadSource(t, dump)
			onEach(t, kinds, func(t *testing.T, s *site) {
				s.Psql("", "-q", "-f", dump).OK(t)
				s.matches(tables)
			})
		})
	}
}
