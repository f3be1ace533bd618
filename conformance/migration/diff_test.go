package migration

import (
	"strings"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// TestDiffFindsWhatIsPlanted compares tables that copyfan did not create, and repairs them past their foreign keys.
func TestDiffFindsWhatIsPlanted(t *testing.T) {
	t.Parallel()
	const tables = `CREATE TABLE parents (id int PRIMARY KEY, a text, b text, price numeric);
		CREATE TABLE children (id int PRIMARY KEY, parent int REFERENCES parents, code int UNIQUE); CREATE TABLE bag (n int, note text);
		INSERT INTO parents SELECT i, 'ab', 'c', 1.5 FROM generate_series(1, 3000) i; INSERT INTO children VALUES (1, 1, 1), (2, 2, 2), (3, 9, 3);
		INSERT INTO bag VALUES (1, 'x'), (1, 'x'), (1, 'x'), (2, NULL), (3, E'a\nb');`
	s := simpleSite(t, tables+"CREATE TABLE rounded (n numeric); INSERT INTO rounded VALUES (1.5), (1.234); CREATE TABLE absent (n int)")
	s.stored(tables + "CREATE TABLE rounded (n numeric(5,2)); INSERT INTO rounded VALUES (1.5), (1.234)")
	all := []string{"parents", "children", "bag"}
	equal(t, s.run("diff", all...).OK(t),
		"public.bag in db: 5 rows, no difference\npublic.children in db: 3 rows, no difference\npublic.parents in db: 3000 rows, no difference\n")

	s.stored(`UPDATE parents SET a = 'a', b = 'bc' WHERE id = 3; UPDATE parents SET b = NULL WHERE id = 4; UPDATE parents SET price = 1.50 WHERE id = 5;
		UPDATE parents SET a = 'AB' WHERE id > 2000; DELETE FROM children WHERE id = 3; DELETE FROM parents WHERE id = 9;
		INSERT INTO parents VALUES (0); INSERT INTO children VALUES (4, 0, 4);
		UPDATE children SET code = -code WHERE id < 3; UPDATE children SET code = 3 + code WHERE id < 3;
		DELETE FROM bag WHERE ctid IN ('(0,1)', '(0,2)'); UPDATE bag SET note = '' WHERE n = 2; INSERT INTO bag VALUES (3, E'a\nb')`)
	equal(t, s.fails("diff"), `public.absent in db: the table is missing
public.bag in db: 5 rows, 3 missing, 2 extra, 0 changed
  missing n=1, note="x"
  missing n=1, note="x"
  extra   n=2, note=""
  missing n=2, note=NULL
  extra   n=3, note="a\nb"
public.children in db: 3 rows, 1 missing, 1 extra, 2 changed
  changed id=1 in code
  changed id=2 in code
  missing id=3
  extra   id=4
public.parents in db: 3000 rows, 1 missing, 1 extra, 1003 changed
  extra   id=0
  changed id=3 in a, b
  changed id=4 in b
  changed id=5 in price
  missing id=9
  changed id=2001 in a
  changed id=2002 in a
  changed id=2003 in a
  changed id=2004 in a
  changed id=2005 in a
public.rounded in db: 2 rows, 1 missing, 1 extra, 0 changed
  extra   n="1.23"
  missing n="1.234"
copyfan: there are differences in public.absent, public.bag, public.children, public.parents, public.rounded
`)
	s.run("diff", append(all, "--repair")...).OK(t)
	s.same("TABLE parents ORDER BY 1; TABLE children ORDER BY 1; TABLE bag ORDER BY 1")
	contains(t, s.fails("diff", "--repair", "rounded"), "cannot hold")
}

func TestDiffAmongTargets(t *testing.T) {
	t.Parallel()
	first, second := backend.Postgres(t), backend.MySQL(t)
	s := newSite(t, rig.LogicalPostgres(t), map[string]*backend.Backend{"a": first, "b": second})
	s.write(`CREATE TABLE items (id int PRIMARY KEY, name text, at timestamptz, "Name" text);
		INSERT INTO items SELECT i, 'name', now(), 'other' FROM generate_series(1, 3) i`)
	s.run("migrate").OK(t)
	equal(t, s.Run("diff").OK(t), "public.items in b: 3 rows, no difference\n")
	_, err := rig.OpenMySQL(t, second.URL).Exec("UPDATE items SET name = 'name ', at = at + INTERVAL 1 MICROSECOND, Name_2 = '' WHERE id = 2")
	must(t, err)
	if result := s.Run("diff"); result.ExitCode != 1 || !strings.Contains(result.Stdout, "changed id=2 in name, at, Name") {
		t.Errorf("diff gave %+v", result)
	}
	s.Run("diff", "--repair").OK(t)
	s.compare(backend.Table{Name: "items", Columns: columns("id integer", "name text", "at timestamptz")})
}

// TestDiffBesideAFollower has rows that are always in flight, some of which come and go, and a few that are wrong.
func TestDiffBesideAFollower(t *testing.T) {
	t.Parallel()
	s := simpleSite(t, strings.ReplaceAll(shop, "$n", "30")+
		"CREATE TABLE counters (id int PRIMARY KEY, n int); INSERT INTO counters VALUES (1, 0), (2, 0);"+
		"CREATE TABLE jobs (id int PRIMARY KEY); CREATE TABLE tags (id int); ALTER TABLE tags REPLICA IDENTITY FULL")
	p := s.follow()
	stop := work(t, s.source, 7, 0)
	busy := start(t, rig.PsqlCommand(t, s.source, "-qc",
		"SET client_connection_check_interval = 50", "-c", `DO $$ BEGIN LOOP
			UPDATE counters SET n = 1 - n WHERE id = 1; DELETE FROM jobs; DELETE FROM tags;
			INSERT INTO jobs SELECT i FROM generate_series(1, 200) i WHERE random() < 0.4; INSERT INTO tags TABLE jobs;
			COMMIT; PERFORM pg_sleep(0.02);
		END LOOP; END $$`))
	s.stored("UPDATE counters SET n = 5 WHERE id = 2; INSERT INTO jobs VALUES (0); INSERT INTO tags VALUES (0)")
	contains(t, s.fails("diff"), "0 missing, 0 extra, 1 changed\n  changed id=2 in n\n", "there are differences in public.counters, public.jobs, public.tags\n",
		"0 missing, 1 extra, 0 changed\n  extra   id=0\npublic.orders", "0 missing, 1 extra, 0 changed\n  extra   id=0\npublic.visits")
	s.run("diff", "--repair", "counters", "jobs", "tags").OK(t)
	stop()
	busy.kill()
	s.converges(p, "TABLE counters ORDER BY 1; TABLE jobs ORDER BY 1; TABLE tags ORDER BY 1")
	p.kill()
	rig.Eventually(t, "a repair is refused", func() bool { return strings.Contains(s.run("diff", "--repair").Stderr, "is not following") })
}
