package operations_test

import (
	"strings"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

const (
	refusedWrite = "INSERT INTO orders (id) VALUES (4711);\n" // the target has not got the other column's default
	refusedRead  = "SET array_nulls = off;\n"
	goodWrite    = "INSERT INTO orders VALUES (2, 'b');\n"
)

func TestARefusalThatCostsAWriteStopsTheScript(t *testing.T) {
	t.Parallel()
	db := backend.SQLite(t)
	p := rig.Proxy(t, localHTTP+"workbench: off\ntargets: {db: "+db.Config+"}\nroutes: [{match: '*', to: [db]}]")
	p.Psql(`CREATE TABLE orders (id int, name text DEFAULT lower('Secret')); CREATE TABLE staging (id int);
		INSERT INTO staging VALUES (1); GRANT SELECT ON staging TO PUBLIC; GRANT SELECT ON orders TO PUBLIC`).OK(t)
	staging := backend.Table{Name: "staging", Columns: []backend.Column{{Name: "id", Type: backend.Integer}}}
	run := func(script string) rig.Result { return p.Psql(script, "-v", "ON_ERROR_STOP=0", "-qAt") }

	for _, c := range []struct{ script, says string }{
		{"INSERT INTO orders SELECT id + 1, 'a' FROM staging;", "INSERT on orders was refused"},
		{refusedWrite, "INSERT on orders was refused"},
		{"/* why */ alter table orders add column more int;", "ALTER TABLE on orders was refused"},
		{"DO 'BEGIN END';", "DO was refused"},
		{`INSERT INTO orders (id) VALUES ($1) \bind 4711 \g` + "\n", "INSERT on orders was refused"},
		{"\\set ON_ERROR_ROLLBACK on\nBEGIN;" + refusedWrite + "COMMIT;", "INSERT on orders was refused"},
		// The refusal of any statement takes the writes of its transaction with it.
		{"BEGIN;" + goodWrite + refusedRead + "COMMIT;", "SET was refused"},
		{"BEGIN;" + refusedRead + goodWrite + "COMMIT;", "SET was refused"},
		{strings.Replace(goodWrite, ";", `\;`, 1) + refusedRead, "SET was refused"},
		{strings.Replace(refusedRead, ";", `\;`, 1) + goodWrite, "SET was refused"},
	} {
		result := run(c.script + "TRUNCATE staging;")
		matches(t, result.Stderr, "FATAL:  0A000: "+c.says)
		lacks(t, result.Stderr, "`upstream`") // which could run none of them
		equal(t, result.ExitCode, 2)
		equal(t, db.Rows(t, staging), []string{"1"})
	}

	// Neither a refusal that costs nothing, nor an error that PostgreSQL gives too, ends the session.
	for _, script := range []string{
		refusedRead, "BEGIN;" + refusedRead + "COMMIT;", "BEGIN;" + goodWrite + refusedRead + "ROLLBACK;",
		"BEGIN; SAVEPOINT s;" + goodWrite + refusedRead + "ROLLBACK TO s; COMMIT;",
		"COPY orders FROM '/dev/null';", "\\copy orders from /dev/null (quote 'x')\n", "DELETE FROM other.public.orders;",
	} {
		result := run(script + "SELECT count(*) FROM orders;")
		matches(t, result.Stderr, "ERROR:  ")
		equal(t, result.OK(t), "0\n")
	}

	page := get(t, "http://"+httpAddress(t, p)+"/metrics", nil)
	matches(t, page, `^copyfan_refused_statements_total{kind="INSERT"} 4$`, `^copyfan_refused_statements_total{kind="SET"} 8$`,
		`^copyfan_refused_statements_total{kind="ALTER TABLE"} 1$`,
		`^copyfan_skipped_statements_total{kind="GRANT"} 2$`, `^copyfan_skipped_statements_total{kind="CREATE TABLE"} 1$`)
	lacks(t, page, `kind="COPY"`, `kind="DELETE"`, `kind="COMMIT"`)
	matches(t, p.Log(), `"statement refused".*"statement":"INSERT","table":"orders".*"fatal":true`,
		`"statement skipped".*"statement":"GRANT","table":"staging"`)
	lacks(t, p.Log(), "(4711", "Secret")
}
