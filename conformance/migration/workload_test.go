package migration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"copyfan/conformance/backend"
	"copyfan/targets/pgfamily"
)

// shop is the schema of the mixed workload. $n stands for its number of customers.
const shop = `
CREATE TABLE customers (id bigserial PRIMARY KEY, email varchar(40) NOT NULL UNIQUE, vip boolean, bio text, photo bytea);
ALTER TABLE customers ALTER bio SET STORAGE EXTERNAL, ALTER photo SET STORAGE EXTERNAL;
CREATE TABLE orders (
	id bigint GENERATED ALWAYS AS IDENTITY, region integer, customer bigint NOT NULL REFERENCES customers ON UPDATE CASCADE ON DELETE CASCADE,
	total numeric(12,2), placed timestamptz DEFAULT now(), detail jsonb, PRIMARY KEY (region, id)) PARTITION BY LIST (region);
CREATE TABLE orders_0 PARTITION OF orders FOR VALUES IN (0);
CREATE TABLE orders_1 PARTITION OF orders DEFAULT;
CREATE INDEX ON orders (customer);
CREATE TABLE visits (page integer, note text);
ALTER TABLE visits REPLICA IDENTITY FULL;
INSERT INTO customers (email, bio, photo) SELECT 'c' || i, CASE WHEN i % 4 = 0 THEN repeat(md5(i::text), 80) END, sha256(i::text::bytea) FROM generate_series(1, $n) i;
INSERT INTO orders (region, customer, total, detail) SELECT i % 2, i % $n + 1, i / 8.0, jsonb_build_object('n', i) FROM generate_series(1, 2 * $n) i;
INSERT INTO visits SELECT i % 5, CASE WHEN i % 3 > 0 THEN E'a\tb' END FROM generate_series(1, $n) i;`

func columns(pairs ...string) (all []backend.Column) {
	for _, pair := range pairs {
		name, typ, _ := strings.Cut(pair, " ")
		all = append(all, backend.Column{Name: name, Type: backend.Type(typ)})
	}
	return all
}

var (
	shopTables = []backend.Table{
		{Name: "customers", Columns: columns("id bigint", "email varchar(40)", "vip boolean", "bio text", "photo bytea")},
		{Name: "orders", Columns: columns("id bigint", "region integer", "customer bigint", "total numeric(12,2)", "placed timestamptz", "detail jsonb")},
		{Name: "visits", Columns: columns("page integer", "note text")},
	}
	pgbenchTables = []backend.Table{
		{Name: "pgbench_accounts", Columns: columns("aid integer", "bid integer", "abalance integer")},
		{Name: "pgbench_branches", Columns: columns("bid integer", "bbalance integer")},
		{Name: "pgbench_tellers", Columns: columns("tid integer", "bid integer", "tbalance integer")},
		{Name: "pgbench_history", Columns: columns("tid integer", "bid integer", "aid integer", "delta integer", "mtime timestamp")},
	}
)

// moves are the workload's transactions. $c picks a customer, and $r is a random number.
var moves = []struct {
	weight int
	sql    string
}{
	{8, `INSERT INTO customers (email, bio) VALUES ('n$r', repeat(md5('$r'), 80))`},
	{8, `UPDATE customers SET vip = vip IS NOT TRUE WHERE id = $c`}, // leaves its long values as they are
	{3, `UPDATE customers SET photo = convert_to(repeat(md5('$r'), 70), 'UTF8') WHERE id = $c`},
	{4, `UPDATE customers SET id = nextval('customers_id_seq') WHERE id = $c`},
	{2, `DELETE FROM customers WHERE id = $c`},
	{3, `CREATE TEMP TABLE two ON COMMIT DROP AS SELECT id, email FROM customers WHERE id >= $c ORDER BY id LIMIT 2;
		UPDATE customers SET email = id || '-$r' WHERE id IN (SELECT id FROM two);
		UPDATE customers c SET email = two.email FROM two WHERE c.id IN (SELECT id FROM two) AND c.id <> two.id`},
	{8, `INSERT INTO orders (region, customer, total, detail) SELECT $r % 2, $c, 1.5, '{"a": [1, "x"]}'`},
	{4, `UPDATE orders SET region = 1 - region, total = total + 1 WHERE customer = $c`},
	{8, `INSERT INTO visits VALUES (1, 'same'), (1, 'same'), ($r % 5, NULL)`},
	{3, `DELETE FROM visits WHERE ctid = (SELECT ctid FROM visits WHERE page = $r % 5 LIMIT 1)`},
	{3, `UPDATE visits SET page = page + 1 WHERE ctid = (SELECT ctid FROM visits WHERE page = $r % 5 LIMIT 1)`},
	{2, `INSERT INTO visits VALUES (9, 'never'); ROLLBACK; BEGIN`},
	{1, `TRUNCATE visits; INSERT INTO visits VALUES (0, '')`},
	{1, `UPDATE orders SET total = total + 1 WHERE id % 2 = 0; INSERT INTO visits SELECT 2, 'bulk' FROM generate_series(1, 300)`},
}

// work runs seeded transactions, through any restarts of the source, until stop is called. That returns how many committed.
func work(t *testing.T, url string, seed uint64, pause time.Duration) (stop func() int) {
	ctx, cancel := context.WithCancel(t.Context())
	var deck []string
	for _, move := range moves {
		for range move.weight {
			deck = append(deck, move.sql)
		}
	}
	committed := make(chan int, 1)
	go func() {
		random, count := rand.New(rand.NewPCG(seed, 1)), 0
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			conn, err := pgconn.Connect(ctx, url)
			for err == nil && ctx.Err() == nil {
				customer := fmt.Sprintf("(SELECT id FROM customers ORDER BY id OFFSET %d %% (SELECT count(*) FROM customers) LIMIT 1)", random.Uint32())
				sql := strings.NewReplacer("$c", customer, "$r", fmt.Sprint(random.Int64())).Replace(deck[random.IntN(len(deck))])
				// A TRUNCATE would wait for the snapshot.
				err = conn.Exec(context.Background(), "BEGIN; SET LOCAL lock_timeout = 20; "+sql+"; COMMIT").Close()
				if report := pgfamily.ServerError(err); err == nil {
					count++
				} else if report != nil && !strings.HasPrefix(report.Code, "5") {
					t.Errorf("%s: %v", sql, err)
				}
				time.Sleep(pause)
			}
			if conn != nil {
				_ = conn.Close(context.Background())
			}
		}
		committed <- count
	}()
	return func() int { cancel(); return <-committed }
}
