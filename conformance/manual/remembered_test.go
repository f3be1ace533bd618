package manual

import (
	"fmt"
	"testing"

	"copyfan/conformance/rig"
)

func TestPartialLoadOfVersion1(t *testing.T) {
	t.Parallel()
	for name, finish := range map[string]func(*testing.T, restored){
		"rerun":  func(t *testing.T, k restored) { equal(t, k.rerun().OK(t), "COPY 3000\n") },
		"resume": func(t *testing.T, k restored) { k.proxy.Run("resume", "20270102-082941-002784-s2456eru").OK(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := restore(t, version1+"partial", "file")
			k.proxy.Restart()
			contains(t, k.proxy.Psql("INSERT INTO events VALUES (0)").Stderr, "55000")
			k.ask("ALTER TABLE events DROP CONSTRAINT known")
			finish(t, k)
			k.awaitTidy()
			equal(t, k.ask(summary), "3000|3000|1|3000")
		})
	}
}

func TestUnansweredUpsertOfVersion1(t *testing.T) {
	t.Parallel()
	k := restore(t, version1+"unanswered", "file")
	k.proxy.Restart()
	contains(t, k.rerun().Stderr, "already stored by load")
	k.awaitTidy()
	equal(t, k.ask(summary), "2|2|1|2")
	equal(t, k.ask("SELECT * FROM stock ORDER BY id"), "1|new\n2|two")
}

func TestSkipRepeatsOfVersion1(t *testing.T) {
	t.Parallel()
	k := restore(t, version1+"repeats", "file")
	k.proxy.Restart()
	equal(t, k.rerun().OK(t), "COPY 0\n")
	equal(t, k.ask(summary), "3|3|1|3")
}

func TestFactsOfVersion1(t *testing.T) {
	t.Parallel()
	k := restore(t, version1+"facts", "file")
	k.proxy.Restart()
	contains(t, k.proxy.Psql("INSERT INTO people (id) VALUES (1)").Stderr, "0A000", `"name"`)
	contains(t, k.proxy.Psql("INSERT INTO sales VALUES (2, 2)").Stderr, "0A000", "partitions")
	equal(t, k.proxy.Psql(`
		SELECT * FROM sales;
		CREATE TABLE orders (id int NOT NULL DEFAULT nextval('tickets'), c code, n int);
		INSERT INTO orders (n) VALUES (1);
		INSERT INTO people VALUES (1, 'x');
		ALTER TABLE people ADD PRIMARY KEY (id);
		CREATE INDEX ON people (twice);
		CREATE INDEX ON everyone (id);`, "-qAt").OK(t), "1|5\n")
	equal(t, k.ask("SELECT o.id, c, n, p.id, name FROM orders o, people p"), "100|abc|1|1|x")
	const index = "SELECT tablename FROM pg_indexes WHERE indexname = 'by_name'"
	equal(t, k.ask(index), "people")
	k.proxy.Psql("DROP INDEX by_name").OK(t)
	equal(t, k.ask(index), "")

	// The target has been given a copy of them.
	fresh := rig.Proxy(t, fmt.Sprintf("targets: {db: {type: dsql, url: %q}}\n", k.db.URL)+routeAll)
	contains(t, fresh.Psql("INSERT INTO people (id) VALUES (2)").Stderr, "0A000", `"name"`)
	equal(t, fresh.Psql("SELECT * FROM sales", "-At").OK(t), "1|5\n")
}

func TestCopiesOfVersion1(t *testing.T) {
	t.Parallel()
	k := restore(t, version1+"copies", "none")
	k.proxy.Restart()
	contains(t, k.proxy.Psql("INSERT INTO people (id) VALUES (1)").Stderr, "0A000", `"name"`)
	contains(t, k.proxy.Psql("INSERT INTO sales_1 VALUES (2, 'word')").Stderr, "22P02")
	k.proxy.Psql("INSERT INTO people VALUES (DEFAULT, 1, 'x'); TRUNCATE sales").OK(t)
	equal(t, k.ask("SELECT *, (SELECT count(*) FROM sales_1) FROM people"), "1|x|0")
}
