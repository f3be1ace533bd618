package clients

import (
	"fmt"
	"strings"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

func TestUpsertsWithConstants(t *testing.T) {
	t.Parallel()
	newMatrix(t, everyBackend, false).run(t, constantsJob, job{"one by one", upsertOneByOne, 20}, job{"many", upsertMany, csvRows})
}

var constantsJob = job{"constants", script("psql", "upsert_constants.sql"), 7}

// upsertMany has enough rows for the ways in which targets write large batches.
func upsertMany(s site) string {
	return s.psql("psql", `INSERT INTO orders (id, name) VALUES (3, 'old'), (600, 'old');
		CREATE TEMP TABLE stage (LIKE orders);
		\copy stage FROM good.csv CSV
		INSERT INTO orders SELECT * FROM stage ON CONFLICT (id) DO UPDATE SET price = excluded.price, due = '2000-01-01';`)
}

// upsertOneByOne is a transaction so long that like statements share a step. Its last keys come twice.
func upsertOneByOne(s site) string {
	const upsert = "INSERT INTO orders (id, name) VALUES (%d, 'first') ON CONFLICT (id) DO UPDATE SET name = '%s';\n"
	script := "BEGIN;\n"
	for id := range 20 {
		script += fmt.Sprintf(upsert, id, "again")
	}
	return s.psql("psql", script+fmt.Sprintf(upsert, 19, "again")+fmt.Sprintf(upsert, 18, "other")+"COMMIT;")
}

// The upstream reads the parameters of the query, and copyfan those of SET.
func TestUpsertsWithConstantsBesideAnUpstream(t *testing.T) {
	t.Parallel()
	newMatrix(t, bothPaths, true).run(t, constantsJob)
}

// uniqueTable has a column with a default, a second unique key, and names that its route spells in lower case.
const uniqueTable = `CREATE TABLE people (id int PRIMARY KEY, email varchar(40) UNIQUE, "Name" varchar(40), state varchar(40) DEFAULT 'new')`

func TestUpsertsHeedTheRestOfTheTable(t *testing.T) {
	t.Parallel()
	const job = `
INSERT INTO people (id, email, name) VALUES (1, 'a', 'Ann'), (2, 'b', 'Bo');
INSERT INTO people (id, email, name) VALUES (1, 'a', 'Anna'), (3, 'c', 'Cy') ON CONFLICT (id) DO UPDATE SET name = excluded.name, state = 'seen';
INSERT INTO people (id, email) VALUES (4, 'd'), (5, 'b') ON CONFLICT (id) DO NOTHING;
INSERT INTO people (id, email) VALUES (2, 'x'), (6, 'f') ON CONFLICT (id) DO NOTHING;
INSERT INTO people (id, email) VALUES (7, 'b') ON CONFLICT DO NOTHING;
SELECT * FROM people \g |sort
`
	oracle := site{t: t, url: rig.Postgres(t), table: "orders"}
	oracle.psql("psql", strings.Replace(uniqueTable, `"Name"`, "name", 1))
	want := oracle.psql("psql", job)
	for _, kind := range backend.Usual {
		if kind.Name == "dynamodb" || kind.Name == "redshift" { // which have no second unique key
			continue
		}
		t.Run(kind.Name, func(t *testing.T) {
			proxy := rig.Proxy(t, fmt.Sprintf(`
targets: {db: %s}
routes:
  - {match: people, to: [db], table: people, columns: "id int primary key, email varchar(40), name varchar(40), state varchar(40)"}
  - {match: plain, to: [db], table: people}`, kind.Open(t).Config))
			s := site{t: t, url: proxy.URL(), table: "orders"}
			s.psql("psql", strings.Replace(uniqueTable, "people", "plain", 1))
			wantSame(t, "transcript", want, s.psql("psql", job))
		})
	}
}
