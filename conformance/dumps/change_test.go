package dumps

import (
	"strings"
	"testing"
	"time"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	standin "copyfan/conformance/standin/dsql"
)

const (
	oldTable = "CREATE TABLE things (id int, v text); INSERT INTO things VALUES (1, 'old'), (2, 'old');"
	replace  = "BEGIN; DROP TABLE things; CREATE TABLE things (id int, v text, w text DEFAULT 'w');\nCOPY things (id, v) FROM STDIN;\n7\tnew\n8\tnew\n\\.\n"
	addKey   = "ALTER TABLE things ADD PRIMARY KEY (id);"
)

func TestTransactionIsAllOrNothing(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, s *site) {
		s.run(oldTable)
		if got := s.run(replace + "SELECT v FROM things; CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE extra (a int); INSERT INTO extra VALUES (1); ROLLBACK"); got != "new\nnew" {
			t.Errorf("the transaction read %q", got)
		}
		s.refuses("22P02", replace+"INSERT INTO things VALUES ('x'); COMMIT")
		s.refuses("23505", replace+"INSERT INTO things VALUES (7, 'again');"+addKey+"COMMIT")
		s.refuses("23502", replace+"INSERT INTO things VALUES (NULL, 'no key');"+addKey+"COMMIT")
		s.run("BEGIN; SAVEPOINT a; DROP TABLE things; CREATE TABLE things (b int); CREATE TABLE extra (a int); ROLLBACK TO a; COMMIT")
		s.holds("things", "id v", "1|old", "2|old")
		s.lacks("extra", "a")

		s.run(replace + addKey + "CREATE TABLE extra (a mood); ANALYZE things; COMMIT; INSERT INTO extra VALUES ('any text')")
		s.holds("things", "id v w", "7|new|w", "8|new|w")
		s.refuses("23505", "INSERT INTO things VALUES (7)")
		s.settles()
	}
	onEach(t, []backend.Kind{mysql, dsql, redshift, dynamodb}, check)
	t.Run("three targets", func(t *testing.T) {
		t.Parallel()
		check(t, open(t, sqlite, dsql, postgres))
	})
}

func TestKeyAfterTheData(t *testing.T) {
	t.Parallel()
	onEach(t, []backend.Kind{dsql, dynamodb, redshift}, func(t *testing.T, s *site) {
		s.run(oldTable + "CREATE INDEX by_v ON things (v); INSERT INTO things VALUES (2, 'twice')")
		s.refuses("23505", addKey)
		s.holds("things", "id v", "1|old", "2|old", "2|twice")
		s.run("ALTER TABLE things ADD PRIMARY KEY (id, v)")
		s.holds("things", "id v", "1|old", "2|old", "2|twice")
		s.refuses("23505", "INSERT INTO things VALUES (2, 'twice')")
		s.refuses("42P16", addKey)
		if result := s.Psql("DROP INDEX by_v"); s.kinds[0] == dsql.Name && result.Stderr != "" {
			t.Errorf("the index did not survive: %s", result.Stderr)
		}

		// Nothing says what a table that copyfan did not create would lose.
		if b := s.backends[0]; !b.Lacks.KeylessTables {
			made := b.CreateTable(t, backend.Table{Name: "native", Columns: columns("id")})
			s.refuses("0A000", "ALTER TABLE "+made.Name+" ADD PRIMARY KEY (id)")
		}
		s.settles()
	})
}

func TestForeignKeysAndIndexes(t *testing.T) {
	t.Parallel()
	onEach(t, []backend.Kind{mysql, dsql, sqlite, postgres}, func(_ *testing.T, s *site) {
		s.run(`CREATE TABLE parent (id int PRIMARY KEY, code text UNIQUE); CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent);
			INSERT INTO parent VALUES (1, 'a'); CREATE INDEX IF NOT EXISTS by_parent ON child (parent); CREATE INDEX IF NOT EXISTS by_parent ON child (parent)`)
		s.refuses("23503", "INSERT INTO child VALUES (1, 2)")
		s.refuses("23505", "INSERT INTO parent VALUES (2, 'a')")
		s.refuses("2BP01", "DROP TABLE parent")
		s.run("ALTER TABLE child DROP CONSTRAINT child_parent_fkey; ALTER TABLE parent DROP CONSTRAINT parent_code_key; INSERT INTO child VALUES (1, 2)")
		s.refuses("23503", "BEGIN; INSERT INTO child VALUES (2, 1); ALTER TABLE child ADD FOREIGN KEY (parent) REFERENCES parent; COMMIT")
		s.run("INSERT INTO parent VALUES (2, 'a'); ALTER TABLE child ADD FOREIGN KEY (parent) REFERENCES parent; DROP TABLE parent CASCADE; INSERT INTO child VALUES (3, 9)")
		s.holds("child", "id parent", "1|2", "3|9")
		s.lacks("parent", "id")
	})
}

func TestPartitionsAndInheritance(t *testing.T) {
	t.Parallel()
	s := open(t, sqlite)
	s.run(`CREATE TABLE sale (id int PRIMARY KEY, v text DEFAULT 'd') PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF sale FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF sale DEFAULT;
		INSERT INTO low VALUES (1), (2); INSERT INTO high VALUES (11); DELETE FROM sale WHERE id = 2;
		CREATE TABLE elder (id int); CREATE TABLE kin (more int) INHERITS (elder); CREATE TABLE twin (LIKE low INCLUDING DEFAULTS); INSERT INTO twin VALUES (5), (5)`)
	s.holds("low", "id v", "1|d")
	s.holds("twin", "id v", "5|d", "5|d")
	if got := s.run("SELECT count(*) FROM sale; SELECT v FROM sale LIMIT 1"); got != "2\nd" {
		t.Errorf("the parent gave %q", got)
	}
	s.refuses("23505", "INSERT INTO sale VALUES (1)")
	s.refuses("23514", "INSERT INTO low VALUES (12)")
	s.run("INSERT INTO kin VALUES (12); TRUNCATE ONLY elder")
	s.holds("kin", "id", "12")
	s.refuses("2BP01", "DROP TABLE elder")
	s.run("TRUNCATE sale, elder; INSERT INTO sale VALUES (3)")
	s.holds("sale", "id", "3")
	s.holds("kin", "id")
	if got := s.run("SELECT count(*) FROM low; SELECT count(*) FROM high"); got != "1\n0" {
		t.Errorf("the partitions gave %q", got)
	}
	s.run("DROP TABLE sale")
	s.lacks("low", "id")

	s.run("CREATE SCHEMA crm; CREATE TABLE crm.lead (id int)")
	s.refuses("2BP01", "DROP SCHEMA crm")
	s.run("DROP SCHEMA crm CASCADE")
	s.lacks("crm_lead", "id")
}

func TestDefaultsAreKeptOrRequired(t *testing.T) {
	t.Parallel()
	s := open(t, mysql).plain()
	s.run(`CREATE TABLE d (id int GENERATED BY DEFAULT AS IDENTITY (START 50), far timestamp DEFAULT 'infinity', day date DEFAULT ('now'::text)::date, v text DEFAULT 'a');
		INSERT INTO d (far, day) VALUES (NULL, NULL)`)
	s.refuses("0A000", "INSERT INTO d (v) VALUES ('no far')")
	s.refuses("0A000", "BEGIN; ALTER TABLE d ALTER v SET DEFAULT 'b'; INSERT INTO d (far) VALUES (NULL); COMMIT")
	s.run("ALTER TABLE d ALTER far DROP DEFAULT, ALTER v SET DEFAULT 'c'; INSERT INTO d (day) VALUES (NULL)")
	s.holds("d", "id far v", `50|\N|a`, `51|\N|c`)
}

func TestTableMissingFromOneTarget(t *testing.T) {
	t.Parallel()
	s := open(t, sqlite, mysql)
	dropFromSecond := func() {
		if err := s.backends[1].Native.Drop(backend.Table{Name: "things"}); err != nil {
			t.Fatal(err)
		}
	}
	s.run(oldTable)
	dropFromSecond()
	s.refuses("42P07", oldTable)
	s.run(strings.Replace(oldTable, "TABLE", "TABLE IF NOT EXISTS", 1) + "TRUNCATE things")
	dropFromSecond()
	s.run("DROP TABLE things")
	s.lacks("things", "id")
}

// pg_restore -j sets a table's counter while another of its connections is loading the table.
func TestChangeWaitsForAnOpenLoad(t *testing.T) {
	t.Parallel()
	s := open(t, mysql)
	s.run("CREATE TABLE things (id serial, v text)")
	loader := rig.Connect(t, s.URL())
	exec := func(sql string) {
		if _, err := loader.Exec(t.Context(), sql); err != nil {
			t.Fatal(err)
		}
	}
	exec("BEGIN; TRUNCATE things; INSERT INTO things VALUES (1, 'loaded')")
	setter := rig.PsqlCommand(t, s.URL(), "-c", "SELECT setval('things_id_seq', 8)")
	if err := setter.Start(); err != nil {
		t.Fatal(err)
	}
	rig.Eventually(t, "the change waits", s.hasWaiter)
	exec("COMMIT")
	if err := setter.Wait(); err != nil {
		t.Fatal(err)
	}
	s.run("INSERT INTO things (v) VALUES ('counted')")
	s.holds("things", "id v", "1|loaded", "9|counted")
}

func TestLoadThatOverlapsARebuild(t *testing.T) {
	t.Parallel()
	s := open(t, dynamodb)
	s.run(oldTable)
	loader, changer := s.session(), s.session()
	loader.run("BEGIN; INSERT INTO things VALUES (3, 'new')")
	rebuilt := changer.start(addKey)
	rig.Eventually(t, "the rebuild waits", s.hasWaiter)
	loader.run("COMMIT")
	changer.succeeds(rebuilt)
	s.refuses("23505", "INSERT INTO things VALUES (3, 'again')")
	s.holds("things", "id v", "1|old", "2|old", "3|new")
}

// The reader has looked the table up before the rebuild takes its name away.
func TestReadThatOverlapsARebuild(t *testing.T) {
	t.Parallel()
	cluster := standin.Start(t, standin.Options{})
	s := open(t, backend.Kind{Name: "dsql", Open: func(t testing.TB) *backend.Backend { return backend.DSQLStandIn(t, cluster) }})
	s.run(oldTable)
	reader, changer := s.session(), s.session()
	reader.run("BEGIN; SELECT count(*) FROM things")
	release := make(chan struct{})
	cluster.OnCommit(func(int) standin.Fault { <-release; return standin.None })
	rebuilt := changer.start(addKey)
	rig.Eventually(t, "the table is aside", func() bool { return s.directly("SELECT to_regclass('things')") == "" })
	time.AfterFunc(time.Second, func() { close(release) })
	var count int
	if err := reader.conn.QueryRow(t.Context(), "SELECT count(*) FROM things").Scan(&count); err != nil || count != 2 {
		t.Errorf("got %d rows and the error %v", count, err)
	}
	changer.succeeds(rebuilt)
}

// Redshift folds the names, and is rebuilt for each default.
func TestDefaultsOfColumnsWithCapitals(t *testing.T) {
	t.Parallel()
	s := open(t, redshift)
	s.run(`CREATE TABLE things (id int, "A" text, "B" text DEFAULT lower('X'));
		ALTER TABLE things ALTER "A" SET DEFAULT 'a'; ALTER TABLE things ALTER "B" SET DEFAULT 'b'; INSERT INTO things (id) VALUES (1)`)
	s.holds("things", "id a b", "1|a|b")
}

func TestDefaultThatWasNotSetIsStillRequired(t *testing.T) {
	t.Parallel()
	s := open(t, mysql).plain()
	s.run("CREATE TABLE things (id int, v text DEFAULT lower('X')); CREATE INDEX taken ON things (id)")
	if s.Psql("BEGIN; CREATE INDEX taken ON things (id); ALTER TABLE things ALTER v SET DEFAULT 'x'; COMMIT").ExitCode == 0 {
		t.Fatal("an index was created twice")
	}
	s.refuses("0A000", "INSERT INTO things (id) VALUES (1)")
	s.holds("things", "id v")
}

func TestDropNeedsItsForeignKeysDropped(t *testing.T) {
	t.Parallel()
	s := open(t, mysql)
	s.run(`CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (a int REFERENCES parent, b int REFERENCES parent, v int);
		CREATE INDEX by_v ON child (v); INSERT INTO parent VALUES (1)`)
	const dropA, dropB = "ALTER TABLE child DROP CONSTRAINT child_a_fkey;", "ALTER TABLE child DROP CONSTRAINT child_b_fkey;"
	s.refuses("2BP01", "BEGIN; DROP INDEX by_v; DROP TABLE parent; COMMIT")
	s.refuses("2BP01", "BEGIN;"+dropA+"DROP TABLE parent; COMMIT")
	s.holds("parent", "id", "1")
	s.run("BEGIN;" + dropA + dropB + "DROP TABLE parent; COMMIT")
	s.lacks("parent", "id")
}

func TestDropOfAPartitionWhoseRowsAreInItsParent(t *testing.T) {
	t.Parallel()
	s := open(t, sqlite)
	s.run("CREATE TABLE sale (id int) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF sale DEFAULT; INSERT INTO sale VALUES (1)")
	s.holds("sale", "id", "1")
	s.run("DROP TABLE low")
	s.holds("sale", "id")
}
