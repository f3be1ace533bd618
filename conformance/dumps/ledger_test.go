package dumps

import (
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
		s.refuses("0A000", "INSERT INTO people (id) VALUES (1)")
		s.refuses("0A000", "INSERT INTO sale VALUES (1)")
		s.run("INSERT INTO people VALUES (1, 'x', DEFAULT, 5); TRUNCATE sale")
		s.holds("people", "id name a b", `1|x|5|\N`)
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
	if warned := s.Psql("CREATE TABLE known (g grade, p point, x xml, r int4range)").Stderr; warned != "" {
		t.Errorf("known types gave %s", warned)
	}
	s.loseLedger()
	s.Restart()
	if warned := s.Psql("CREATE TABLE unknown (g grade)").Stderr; !strings.Contains(warned, "WARNING") || !strings.Contains(warned, "grade") {
		t.Errorf("no WARNING names the type: %q", warned)
	}
	s.run("INSERT INTO known (p) VALUES (NULL)")
	s.holds("known", "g", "B")
}
