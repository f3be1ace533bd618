package dumps

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

const declarations = `CREATE TABLE people (id int, name text DEFAULT lower('X'), twice int GENERATED ALWAYS AS (id * 2) STORED, a int, b int);
	CREATE TABLE sale (id int) PARTITION BY RANGE (id); CREATE TABLE low (id int);
	ALTER TABLE sale ATTACH PARTITION low DEFAULT; INSERT INTO low VALUES (1);`

func TestDeclarationsOutliveTheLedger(t *testing.T) {
	t.Parallel()
	check := func(s *site, lose func()) {
		s.run(declarations)
		lose()
		s.run("INSERT INTO people (id) VALUES (3); INSERT INTO sale VALUES (4)")
		s.holds("low", "id", "1", "4")
		s.run("INSERT INTO people VALUES (1, 'y', DEFAULT, 5); TRUNCATE sale")
		s.holds("people", "id name twice a b", `1|y|2|5|\N`, `3|x|6|\N|\N`)
		s.holds("low", "id")

		// What was taken back does not return.
		s.run("ALTER TABLE sale DETACH PARTITION low; INSERT INTO low VALUES (2); DROP TABLE people; CREATE TABLE people (id int, name text)")
		lose()
		s.run("INSERT INTO people (id) VALUES (2); TRUNCATE sale")
		s.holds("people", "id name", `2|\N`)
		s.holds("low", "id", "2")
	}
	onEach(t, everyKind, func(_ *testing.T, s *site) {
		check(s, func() {
			s.settles() // only the ledger leads to the marker of a keyed load in one transaction
			s.loseLedger()
			s.Restart()
		})
		s.settles()
	})
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		redis, db := rig.StartRedis(t), backend.SQLite(t)
		proxy := rig.Proxy(t, "redis: "+redis.URL+"\ntargets: {db: "+db.Config+"}\nroutes: [{match: \"*\", to: [db]}]")
		check(&site{Copyfan: proxy, t: t, backends: []*backend.Backend{db}}, redis.Flush)
	})
}

func TestTypeThatTheLedgerLacksIsNamed(t *testing.T) {
	t.Parallel()
	s := open(t, sqlite)
	s.run("CREATE DOMAIN grade AS text DEFAULT 'B'")
	if warned := s.Psql("CREATE TABLE known (g grade, p point, x xml, r int4range)").Stderr; strings.Contains(warned, "not known") {
		t.Errorf("known types gave %s", warned)
	}
	s.loseLedger()
	s.Restart()
	if warned := s.Psql("CREATE TABLE unknown (g grade)").Stderr; !strings.Contains(warned, "WARNING") || !strings.Contains(warned, "grade") {
		t.Errorf("no WARNING names the type: %q", warned)
	}
	s.says(s.Psql("INSERT INTO known (p) VALUES (NULL)"), "55000", "public.grade", "create that again")
	s.run("CREATE DOMAIN grade AS text DEFAULT 'B'; INSERT INTO known (p) VALUES (NULL)")
	s.holds("known", "g", "B")
}

// A role may have grants for nothing but its own tables and the markers.
func TestTargetThatRefusesTheCopy(t *testing.T) {
	t.Parallel()
	role := rig.Unique("loader_")
	s := openThrough(t, func(entry string) string { return strings.Replace(entry, "//postgres:", "//"+role+":", 1) }, postgres)
	address, err := url.Parse(s.backends[0].URL)
	if err != nil {
		t.Fatal(err)
	}
	password, _ := address.User.Password()
	s.directly(fmt.Sprintf(`CREATE ROLE %[1]s LOGIN PASSWORD '%s'; CREATE SCHEMA app AUTHORIZATION %[1]s;
		CREATE TABLE copyfan_markers_v1 (load_id varchar(64), marker_key varchar(64), note varchar(255), PRIMARY KEY (load_id, marker_key));
		GRANT ALL ON copyfan_markers_v1 TO %[1]s`, role, password))
	t.Cleanup(func() { s.directly("DROP OWNED BY " + role + "; DROP ROLE " + role) })
	warns := func(script string) {
		t.Helper()
		if result := s.Psql(script); result.ExitCode != 0 || !strings.Contains(result.Stderr, "copyfan_facts_v1") {
			t.Errorf("%s gave %q", script, result.Stderr)
		}
	}
	warns("CREATE TABLE app.things (id int, v text DEFAULT lower('X'))")
	if got := s.run("INSERT INTO app.things (id) VALUES (1); SELECT v FROM app.things"); got != "x" {
		t.Errorf("the default gave %q", got)
	}

	s.directly("CREATE TABLE copyfan_facts_v1 (table_name text, fact_key text, fact_value text); CREATE TABLE other (id int); GRANT ALL ON other TO " + role)
	warns("INSERT INTO other VALUES (1)")
	s.holds("other", "id", "1")
}
