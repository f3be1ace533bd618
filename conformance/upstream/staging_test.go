package upstream

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"copyfan/conformance/rig"
)

// stagingJob needs no upstream. It ends with what it has stored.
const stagingJob = `
INSERT INTO orders VALUES (1, 'old', 1, 'keep'), (2, 'old', 2, 'keep');
BEGIN;
CREATE TEMP TABLE stage (LIKE orders INCLUDING DEFAULTS) ON COMMIT DROP;
COPY stage (id, item, price) FROM STDIN CSV;
2,new,20.005
3,"",
\.
SAVEPOINT s;
TRUNCATE stage;
INSERT INTO stage VALUES (4, 'undone');
ROLLBACK TO s;
SELECT count(*) FROM stage;
INSERT INTO orders SELECT * FROM stage ON CONFLICT (id) DO UPDATE SET price = excluded.price;
COMMIT;
CREATE TEMP TABLE stage (n serial, id bigint, at timestamptz, price float8 DEFAULT 1.5);
SET TIME ZONE 'Asia/Tokyo';
COPY stage (id, at) FROM STDIN;
3	2024-01-01
5	2024-01-02 03:00+00
\.
BEGIN; DELETE FROM stage; ROLLBACK;
ANALYZE stage;
SELECT n, id FROM stage;
INSERT INTO orders (item, id, price, note) SELECT at, id, price, 'x' FROM pg_temp.stage s ON CONFLICT DO NOTHING;
DROP TABLE stage;
CREATE TEMP TABLE stage (LIKE orders INCLUDING IDENTITY);
INSERT INTO stage (id, item) VALUES (9, 'has no note');
INSERT INTO stage SELECT * FROM stage;
SELECT * FROM stage;
DROP TABLE stage;
CREATE TEMP TABLE orders ON COMMIT DELETE ROWS AS SELECT id, item FROM orders WITH NO DATA;
INSERT INTO orders VALUES (6, 'shadowed');
SELECT count(*) FROM orders;
DISCARD TEMP;
SELECT * FROM orders ORDER BY id;
`

func sameAsPostgres(t *testing.T, url, script string) {
	t.Helper()
	oracle := rig.Postgres(t)
	open(t, oracle).do(ordersTable)
	if got, want := rig.Psql(t, url, script).OK(t), rig.Psql(t, oracle, script).OK(t); got != want {
		t.Errorf("through copyfan:\n%s\non PostgreSQL:\n%s", got, want)
	}
}

func TestStagingWithoutUpstream(t *testing.T) {
	t.Parallel()
	url := rig.Postgres(t)
	target := open(t, url)
	target.do(ordersTable)
	proxy := rig.Proxy(t, fmt.Sprintf("targets: {core: {type: postgres, url: %q}}\nroutes: [{match: orders, to: [core]}]\nspool: {quota: 8MiB}", url))
	sameAsPostgres(t, proxy.URL(), stagingJob)
	const stored = "1|old|1.00|keep;2|old|20.01|keep;3||NULL|none;5|2024-01-02 12:00:00+09|1.50|x"
	target.want(`SELECT * FROM orders ORDER BY id`, stored)

	c := open(t, proxy.URL())
	const temps = `CREATE TEMP TABLE s (LIKE orders INCLUDING DEFAULTS); CREATE TEMP TABLE wide (id bigint, item text)`
	c.do(temps)
	_, err := c.tryCopy(`COPY s (id, item) FROM STDIN`, "7\tx\n8\t\\N\n")
	c.wantError("a NULL", err, "23502", "COPY s, line 2")
	c.want(`INSERT INTO s (id, item) VALUES (7, 'x'); SELECT id FROM s`, "7")
	c.want(`SELECT note FROM s WHERE id > 6`, "none")
	c.refuses(`INSERT INTO wide VALUES (8, 'x'), (3000000000, 'y'); INSERT INTO orders SELECT * FROM wide`, "22003", "row 2 of the query's result")
	c.refuses(`INSERT INTO wide VALUES (8, 'x'), (8, 'y'); INSERT INTO orders SELECT * FROM wide ON CONFLICT (id) DO UPDATE SET item = excluded.item`, "21000", "")
	open(t, proxy.URL()).refuses(`SELECT count(*) FROM s`, "42P01", "")
	target.want(`SELECT * FROM orders ORDER BY id`, stored)

	// The rows count against the quota for as long as they are held.
	var rows strings.Builder
	for id := range 2500 {
		fmt.Fprintf(&rows, "%d\t%01000d\n", 100+id, id)
	}
	c.copyIn(`COPY wide FROM STDIN`, rows.String())
	for copies := 1; copies < 100; copies++ {
		if _, err = c.tryCopy(`COPY wide FROM STDIN`, rows.String()); err != nil {
			break
		}
	}
	c.wantError("rows past the quota", err, "53100", "quota")
	c.do(`TRUNCATE wide`)
	c.copyIn(`COPY wide FROM STDIN`, rows.String())
	if files, err := os.ReadDir(filepath.Join(proxy.StateDir, "spool")); err != nil || strings.Contains(fmt.Sprint(files), "private") {
		t.Errorf("the spool holds %v, %v", files, err)
	}
	_, err = c.Exec(t.Context(), `INSERT INTO orders (id, item, note) SELECT id, item, $1 FROM wide`, "bulk")
	must(t, err)
	target.want(`SELECT count(*) FROM orders WHERE note = 'bulk' AND item::numeric = id - 100`, "2500")
}

func TestStagingWithUpstream(t *testing.T) {
	s := newSite(t, "")
	sameAsPostgres(t, strings.Replace(s.URL(), "etl@", "clerk@", 1), stagingJob+`
CREATE TEMP TABLE raw (id int, item text, cents int);
COPY raw FROM STDIN CSV;
10, a ,150
10,b,250
1,c,
\.
UPDATE raw SET cents = 0 WHERE cents IS NULL;
WITH best AS (SELECT DISTINCT ON (id) * FROM raw ORDER BY id, cents)
INSERT INTO orders SELECT id, upper(trim(item)), cents / 100.0 FROM best ON CONFLICT (id) DO UPDATE SET (item, id) = (excluded.item, excluded.id);
INSERT INTO orders VALUES (5 + 6, lower('X'));
COPY orders (id, item) FROM STDIN CSV WHERE id % 2 = 0 AND orders.item <> 'no';
20,"a	\b"
21,b
22,no
\.
SELECT * FROM orders ORDER BY id;
`)
	s.target.want(`SELECT id, item, price FROM orders WHERE id IN (1, 10, 11) OR id >= 20 ORDER BY 1`, "1|C|1.00;10|A|1.50;11|x|NULL;20|a\t\\b|NULL")

	c := s.as("etl")
	_, err := c.tryCopy(`COPY orders (id, item) FROM STDIN CSV WHERE id <> 31`, "31,a\n32,b\n20,taken\n")
	c.wantError("a duplicate", err, "23505", "COPY orders, line 3")
	_, err = c.tryCopy(`COPY orders (id, item) FROM STDIN CSV WHERE id <> 31`, "31,a\nx,b\n")
	c.wantError("a bad value", err, "22P02", "COPY orders, line 2, column id")
	c.refuses(`INSERT INTO orders SELECT n, 1 / (60000 - n) FROM generate_series(100, 60000) n`, "22012", "")
	c.refuses(`INSERT INTO orders SELECT n, NULL FROM generate_series(100, 200000) n`, "23502", "row 1 of")
	_, err = c.Exec(t.Context(), `INSERT INTO orders SELECT n, 'n' FROM generate_series(40, $1) n`, 41)
	must(t, err)
	s.target.want(`SELECT id FROM orders WHERE id > 20 ORDER BY 1`, "40;41")

	s.old.do(`ALTER TABLE orders ALTER note DROP DEFAULT`)
	c.refuses(`CREATE TEMP TABLE s (LIKE orders INCLUDING ALL); INSERT INTO s VALUES (1, 'x')`, "22P02", "column note needs a value")

	// With its temporary tables gone, a name could mean a lasting one.
	c.do(`INSERT INTO notes (body) VALUES ('kept'); CREATE TEMP TABLE notes (id int)`)
	s.link.Cut()
	c.refuses(`TRUNCATE notes`, "08006", "")
	if _, err := c.Exec(t.Context(), `TRUNCATE notes`); err == nil || !c.IsClosed() {
		t.Errorf("the session went on: %v", err)
	}
	s.old.want(`SELECT body FROM notes`, "kept")
}

// The delete trigger makes TRUNCATE lock the table, which the session's other connection must not wait for.
func TestRefreshOfATableInTheUpstreamsOwnDatabase(t *testing.T) {
	t.Parallel()
	url := rig.Postgres(t)
	target := open(t, url)
	target.do(ordersTable + `INSERT INTO orders VALUES (1, 'old');
		CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN old; END';
		CREATE TRIGGER audit AFTER DELETE ON orders FOR EACH ROW EXECUTE FUNCTION audit()`)
	proxy := rig.Proxy(t, fmt.Sprintf("upstream: %q\ntargets: {core: {type: postgres, url: %[1]q}}\nroutes: [{match: orders, to: [core]}]", url)+users)
	open(t, proxy.URL()).do(`SET statement_timeout = '30s'; TRUNCATE orders; CREATE TEMP TABLE stage (LIKE orders INCLUDING DEFAULTS);
		INSERT INTO stage VALUES (2, 'new'); INSERT INTO orders SELECT * FROM stage`)
	target.want(`SELECT id, note FROM orders`, "2|none")
}
