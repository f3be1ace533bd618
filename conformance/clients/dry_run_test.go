package clients

import (
	"fmt"
	"strings"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// Each statement fails, or not, in a dry run as it does when PostgreSQL runs it.
const rehearsed = `
CREATE TYPE mood AS ENUM ('sad', 'glad');
DROP TABLE orders;
COPY orders FROM stdin;
\.
CREATE TABLE orders (n int, feels mood NOT NULL, code varchar(2), day date NOT NULL DEFAULT current_date);
CREATE TABLE orders (n int);
COPY orders (n, feels, code) FROM stdin;
1	glad	ab
2	sad	\N
\.
COPY orders (feels) FROM stdin;
cross
\.
INSERT INTO orders (feels, code) VALUES ('sad', 'abc');
INSERT INTO orders (code) VALUES ('a');
ALTER TABLE ONLY orders ADD PRIMARY KEY (n);
CREATE INDEX ON orders (code);
INSERT INTO orders (n, feels) VALUES (7, 'sad'), (7, 'glad');
TRUNCATE orders;
SELECT count(*) FROM orders;
SELECT * FROM orders;
BEGIN;
CREATE TABLE orders_undone (n int);
INSERT INTO orders_undone VALUES (1);
ROLLBACK;
INSERT INTO orders_undone VALUES (1);
CREATE TABLE orders_new (feels mood);
`

func TestDryRunRehearsesAWholeScript(t *testing.T) {
	t.Parallel()
	oracle := backend.Postgres(t)
	table := oracle.CreateTable(t, orders)
	want := site{t: t, url: oracle.URL, oracle: oracle.URL, table: table.Name}.psql("psql", rehearsed, "-f", "-")
	if strings.Count(want, "ERROR") != 7 {
		t.Fatalf("PostgreSQL printed:\n%s", want)
	}
	for _, open := range []func(testing.TB) *backend.Backend{backend.SQLite, backend.MySQL, backend.DynamoDB} {
		db := open(t)
		must(t, db.Native.Create(table))
		rig.Cleanup(t, func() error { return db.Native.Drop(table) })
		s := site{t: t, url: rig.Proxy(t, fmt.Sprintf("targets: {db: %s}\nroutes: [{match: \"*\", to: [db]}]", db.Config)).URL(), table: table.Name}
		s.psql("psql", "INSERT INTO orders (id) VALUES (1)")
		got := s.psql("psql", rehearsed+"RESET copyfan.dry_run;\nSELECT to_regclass('orders_new');", "-c", "SET copyfan.dry_run = on", "-f", "-")
		wantSame(t, "transcript", "SET\n"+strings.Replace(want, "psql:", "RESET\nNULL\npsql:", 1), got)
		wantSame(t, "stored rows", []string{"1" + strings.Repeat("|"+backend.Null, len(orders.Columns)-1)}, db.Rows(t, table))
	}
}
