package upstream

import (
	"fmt"
	"strings"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

func TestReadsPassThrough(t *testing.T) {
	for _, kind := range []backend.Kind{{Name: "postgres", Open: backend.Postgres}, {Name: "dsql", Open: backend.DSQL}, {Name: "redshift", Open: backend.Redshift}} {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			proxy := rig.Proxy(t, fmt.Sprintf(`
workbench: off
targets: {core: %s, side: {type: sqlite, path: side.db}}
routes: [{match: "side_*", to: [side]}, {match: both_places, to: [side, core]}, {match: "*", to: [core], table: "moved_*"}]`, kind.Open(t).Config)+users)
			c := open(t, proxy.URL())
			for _, sql := range []string{
				`CREATE TABLE orders (id int PRIMARY KEY, buyer int, price numeric(8,2), at timestamptz)`, `CREATE TABLE buyers (id int PRIMARY KEY, name text)`,
				`CREATE TABLE side_a (id int)`, `CREATE TABLE both_places (id int)`, `INSERT INTO both_places VALUES (1), (2)`,
				`INSERT INTO orders VALUES (1, 1, 1.50, '2024-01-01 20:00+00'), (2, 1, 2.25, NULL), (3, 2, 9, NULL)`, `INSERT INTO buyers VALUES (1, 'O''Neil\'), (2, 'Bo')`,
			} {
				c.do(sql)
			}
			c.want(`SELECT b.name, sum(public.orders.price) FROM public.orders JOIN buyers b ON b.id = buyer GROUP BY 1 ORDER BY 2`, `O'Neil\|3.75;Bo|9.00`)
			c.want(`WITH orders AS (SELECT max(id) AS id FROM orders) SELECT * FROM orders`, "3")
			c.want(`SELECT * FROM both_places ORDER BY id DESC`, "2;1")
			c.want(`SET TIME ZONE 'Asia/Tokyo'; SELECT at::date, at FROM orders WHERE at > '2024-01-02' ORDER BY 1`, "2024-01-02|2024-01-02 05:00:00+09")
			c.want(`RESET TIME ZONE; SELECT min(at)::date FROM orders`, "2024-01-01")

			var total float64
			must(t, c.QueryRow(t.Context(), `SELECT sum(price) FROM orders o, buyers b WHERE b.id = buyer AND name = $1 AND o.id >= $2 LIMIT $3`, `O'Neil\`, 2, 1).Scan(&total))
			var out strings.Builder
			_, err := c.PgConn().CopyTo(t.Context(), &out, `COPY (SELECT id FROM buyers ORDER BY name) TO STDOUT (FORMAT csv, HEADER)`)
			if must(t, err); total != 2.25 || out.String() != "id\n2\n1\n" {
				t.Errorf("got %v and %q", total, out.String())
			}

			if got := proxy.Psql(`COPY (SELECT id FROM buyers WHERE id = $1 ORDER BY 1) TO STDOUT \bind 2 \g`).OK(t); got != "2\n" {
				t.Errorf("a COPY with a parameter gave %q", got)
			}

			const own = `BEGIN; INSERT INTO orders VALUES (4); SELECT max(id) FROM orders`
			if kind.Name == "dsql" {
				c.refuses(own, "0A000", "only at COMMIT")
			} else {
				c.want(own, "4")
			}
			c.want(`ROLLBACK; SELECT max(id) FROM orders`, "3")

			c.do(`CREATE TABLE days (n int)`)
			c.do(`CREATE TABLE day_1 () INHERITS (days)`)
			c.refuses(`SELECT sum(n) FROM days`, "0A000", "partitions")
			c.refuses(`SELECT * FROM orders JOIN side_a USING (id)`, "0A000", "holds all the query's tables")
			for _, sql := range []string{
				`WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone`, `SELECT id FROM orders FOR UPDATE`, `SELECT * INTO backup FROM orders`,
				`SELECT pg_read_file('PG_VERSION') FROM orders`, `SELECT (name).pg_read_file FROM buyers`, `SELECT * FROM orders, pg_authid`,
				`SELECT id FROM buyers WHERE name = current_user ORDER BY 1`,
			} {
				c.refuses(sql, "0A000", "")
			}
			clerk := open(t, strings.Replace(proxy.URL(), "etl@", "clerk@", 1))
			clerk.refuses(`SELECT max(id) FROM orders WHERE buyer IN (SELECT id FROM buyers)`, "42501", "buyers")
			clerk.refuses(`WITH a AS (TABLE buyers), buyers AS (TABLE orders) TABLE a`, "42501", "buyers")
			clerk.want(`SELECT count(DISTINCT buyer) FROM orders`, "2")
		})
	}
}
