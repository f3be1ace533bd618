package dumps

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// in runs a script that must succeed in another database.
func (s *site) in(database, script string) string {
	s.t.Helper()
	return strings.TrimSpace(s.tryIn(database, script).OK(s.t))
}

func (s *site) tryIn(database, script string) rig.Result {
	s.t.Helper()
	return rig.Psql(s.t, s.urlOf(database), script, "-qAt")
}

func (s *site) urlOf(database string) string {
	return strings.Replace(s.URL(), "/app?", "/"+database+"?", 1)
}

func (s *site) prints(database, script, want string) {
	s.t.Helper()
	if got := strings.Join(strings.Fields(s.in(database, script)), " "); got != want {
		s.t.Errorf("in %s, %s\ngot %q, want %q", database, script, got, want)
	}
}

func (s *site) says(result rig.Result, texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if !strings.Contains(result.Stdout+result.Stderr, text) {
			s.t.Errorf("%q is not in %s%s", text, result.Stdout, result.Stderr)
		}
	}
}

func TestATableAnswersOnlyToItsName(t *testing.T) {
	t.Parallel()
	const listMembers = `SELECT tablename FROM pg_tables \g | grep -i member
`
	onEach(t, everyKind, func(_ *testing.T, s *site) {
		s.in("sales", `CREATE TABLE "Member" (id int); INSERT INTO "Member" VALUES (1)`)
		s.in("hr", `DROP TABLE IF EXISTS "Member"`)
		s.in("sales", `DROP TABLE IF EXISTS member; CREATE TABLE member (id int); INSERT INTO member VALUES (2)`)
		s.in("hr", `CREATE TABLE "Member" (id int); INSERT INTO "Member" VALUES (3)`)

		s.settles()
		s.loseLedger()
		s.Restart()
		s.says(s.tryIn("shop", `TRUNCATE "Member"`), "42P01", `database "sales"`)
		s.prints("sales", `SELECT id FROM "Member"; SELECT id FROM member`, "1 2")
		s.holds("Member", "id", "1")
		s.prints("hr", listMembers+`SELECT id FROM "Member"`, "Member 3")

		// A displaced table stays where it is when its name comes free.
		s.in("sales", `DROP TABLE "Member"`)
		s.prints("hr", `SELECT id FROM "Member"; DROP TABLE "Member";`+listMembers, "3")
	})
}

func TestASchemaIsPartOfTheName(t *testing.T) {
	t.Parallel()
	s := open(t, mysql, dynamodb)
	s.run(`CREATE TABLE sales.item (id int); INSERT INTO sales.item VALUES (1); DROP TABLE IF EXISTS public.sales_item`)
	s.refuses("42P01", `INSERT INTO sales_item VALUES (2)`)
	s.says(s.Psql(`CREATE TABLE sales_item (id int); INSERT INTO sales_item VALUES (2)`), "WARNING", "is stored as sales_item_")
	s.holds("sales_item", "id", "1")
	s.prints("app", `SELECT schemaname, tablename FROM pg_tables; SELECT id FROM sales_item`, "public|sales_item sales|item 2")

	// Neither a rollback nor a replacement changes whose a table is.
	s.run(`BEGIN; DROP TABLE sales.item; CREATE TABLE sales.item (id int); ROLLBACK;
		BEGIN; DROP TABLE sales_item; CREATE TABLE sales_item (id int); INSERT INTO sales_item VALUES (3); COMMIT`)
	s.prints("app", `SELECT id FROM sales.item; SELECT id FROM sales_item`, "1 3")
	s.says(s.tryIn("hr", `DROP TABLE sales_item`), "42P01")
}

// One script, run in two databases, makes two of everything.
func TestDatabasesDeclareTheirOwn(t *testing.T) {
	t.Parallel()
	const script = `CREATE DOMAIN mood AS text DEFAULT '%[1]s'; CREATE SEQUENCE numbers START %[2]d;
		CREATE TABLE crm.team (id int PRIMARY KEY); INSERT INTO crm.team VALUES (%[2]d);
		CREATE TABLE person (id int NOT NULL DEFAULT nextval('numbers') PRIMARY KEY, m mood, team int CONSTRAINT in_team REFERENCES crm.team);
		CREATE UNIQUE INDEX IF NOT EXISTS by_team ON person (team); INSERT INTO person (team) VALUES (%[2]d);`
	onEach(t, []backend.Kind{mysql, postgres}, func(_ *testing.T, s *site) {
		s.in("sales", fmt.Sprintf(script, "glad", 10))
		s.in("hr", fmt.Sprintf(script, "sad", 20))
		s.says(s.tryIn("hr", `INSERT INTO person (team) VALUES (10)`), "23503")
		s.says(s.tryIn("hr", `INSERT INTO person (team) VALUES (20)`), "23505")
		s.prints("hr", `ALTER TABLE person DROP CONSTRAINT in_team; DROP INDEX by_team; SELECT setval('numbers', 29);
			INSERT INTO person (team) VALUES (20), (7); DROP SCHEMA crm CASCADE; DROP DOMAIN mood CASCADE;
			SELECT id FROM person WHERE team = 7`, "29 31")
		s.prints("sales", `CREATE TABLE later (id int, m mood); INSERT INTO later (id) VALUES (1); SELECT m FROM later`, "glad")
		s.prints("sales", `SELECT * FROM person; SELECT * FROM crm.team`, "10|glad|10 10")
		s.says(s.tryIn("sales", `INSERT INTO person (team) VALUES (10)`), "23505")
	})
}

func TestRoutesNameDatabases(t *testing.T) {
	t.Parallel()
	db := backend.SQLite(t)
	const routes = `routes:
  - {match: "*", database: hr, to: [db], table: "hr_*"}
  - {match: common, database: "*", to: [db]}
  - {match: fixed, to: [db], table: pinned%s}
  - {match: "*", to: [db]}`
	config := "targets: {db: " + db.Config + "}\n" + routes
	s := &site{Copyfan: rig.Proxy(t, fmt.Sprintf(config, "")), t: t, backends: []*backend.Backend{db}}
	theirs := db.CreateTable(t, backend.Table{Name: "theirs", Columns: columns("id")}).Name
	for _, table := range []string{"common", "fixed", "items"} {
		s.in("sales", "CREATE TABLE "+table+" (id int)")
	}
	s.in("hr", `CREATE TABLE items (id int); INSERT INTO items VALUES (1)`)
	s.in("shop", `INSERT INTO common VALUES (2); INSERT INTO `+theirs+` VALUES ('3')`)
	s.holds("hr_items", "id", "1")
	s.holds("common", "id", "2")
	s.holds(theirs, "id", "3")
	s.says(s.tryIn("shop", `CREATE TABLE IF NOT EXISTS fixed (id int)`), "42P07", `database: "*"`)

	// A dry run sees its own tables, and claims nothing.
	s.in("shop", `SET copyfan.dry_run = on; CREATE TABLE items (name text); INSERT INTO items (name) VALUES ('x')`)
	s.says(s.tryIn("shop", `SELECT * FROM items`), "42P01")

	s.Run("check", "items").OK(t)
	s.says(s.Run("check", "-d", "hr", "items"), "hr_items")
	s.says(s.Run("check", "-d", "shop", "items"), `was created in database "sales"`)
	s.says(s.Run("schema", "-d", "hr"), `CREATE TABLE "public"."items"`)
	load := s.Command("load", "-d", "sales", "-t", "items", "-", "--url", s.URL())
	load.Stdin = strings.NewReader("id\n4\n")
	rig.Run(t, load).OK(t)
	s.holds("items", "id", "4")

	s.WriteConfig(fmt.Sprintf(config, `, database: "*"`))
	s.Restart()
	s.in("shop", `INSERT INTO fixed VALUES (5)`)
	s.holds("pinned", "id", "5")
}

// A statement that has waited for a table must not go on to the one that another name has put in its place.
func TestATableThatChangesHandsDuringAWait(t *testing.T) {
	t.Parallel()
	s := open(t, mysql)
	s.run("CREATE TABLE sales.item (id int)")
	replacer, waiter := rig.Connect(t, s.URL()), rig.Connect(t, s.URL())
	exec := func(sql string) {
		if _, err := replacer.Exec(t.Context(), sql); err != nil {
			t.Fatal(err)
		}
	}
	exec("BEGIN; DROP TABLE sales.item")
	done := make(chan error)
	go func() {
		_, err := waiter.Exec(t.Context(), "TRUNCATE sales.item")
		done <- err
	}()
	rig.Eventually(t, "the TRUNCATE waits", func() bool { return strings.Contains(s.run("SHOW LOADS"), "wait") })
	exec("CREATE TABLE sales_item (id int); INSERT INTO sales_item VALUES (1); COMMIT")
	if err := <-done; err == nil || !strings.Contains(err.Error(), "42P01") {
		t.Errorf("the TRUNCATE gave %v", err)
	}
	s.holds("sales_item", "id", "1")
}

// Version 0.1 kept no owner, but only that a name had created its table.
func TestTablesOfVersion1KeepTheirReach(t *testing.T) {
	t.Parallel()
	db, state := backend.SQLite(t), t.TempDir()
	config := fmt.Sprintf("state_dir: %q\ntargets: {db: %s}\n", state, db.Config) + `routes: [{match: "crm.*", to: [db]}, {match: "hr.*", to: [db]}]`
	s := &site{Copyfan: rig.Proxy(t, config), t: t, backends: []*backend.Backend{db}}
	pay := db.CreateTable(t, backend.Table{Name: "pay", Columns: columns("id")}).Name
	ledger, err := sql.Open("sqlite3", filepath.Join(state, "ledger.db"))
	if err == nil {
		_, err = ledger.Exec("INSERT INTO facts_v1 VALUES (?, 'created', 'yes')", "table hr."+pay)
		err = errors.Join(err, ledger.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	s.in("sales", "INSERT INTO hr."+pay+" VALUES ('1'); DROP TABLE IF EXISTS crm."+pay)
	s.prints("shop", "SELECT id FROM hr."+pay, "1")
}
