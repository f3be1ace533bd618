package clients

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"copyfan/conformance/backend"
)

// Where a target cannot do what PostgreSQL would, and there is no workbench, the job fails and the table stays as it was.
func TestRefusalsLeaveTheTableAlone(t *testing.T) {
	t.Parallel()
	cases := []struct{ name, backend, script, code string }{
		{"update of some columns", "dynamodb", "INSERT INTO orders (id, name) VALUES (1001, 'x') ON CONFLICT (id) DO UPDATE SET name = excluded.name", "0A000"},
		{"update with a constant", "dynamodb", `INSERT INTO orders VALUES (1001, 'x', 1, NULL, NULL, NULL, NULL, NULL) ON CONFLICT (id) DO UPDATE
			SET name = 'y', price = 1, paid = NULL, due = NULL, placed = NULL, raw = NULL, doc = NULL`, "0A000"},
		{"constant that the target cannot hold", "redshift", "INSERT INTO orders (id) VALUES (1001) ON CONFLICT (id) DO UPDATE SET due = 'infinity'", "22008"},
		{"late savepoint", "redshift", "BEGIN; INSERT INTO orders (id) VALUES (1); SAVEPOINT s; INSERT INTO orders (id) VALUES (2); ROLLBACK TO s; COMMIT", "0A000"},
		{"taken key after a delete of own rows", "dynamodb", loadDeleteCollide(3), "23505"},
		{"taken key after a delete of own rows", "dsql", loadDeleteCollide(3100), "23505"},
	}
	m := newMatrix(t, func(k backend.Kind) bool { return k.Name == "dynamodb" || k.Name == "redshift" || k.Name == "dsql" }, false, "workbench: off")
	for _, c := range cases {
		t.Run(c.backend+"/"+c.name, func(t *testing.T) {
			at := m.stands[slices.IndexFunc(m.stands, func(s stand) bool { return s.name == c.backend })]
			table := at.db.CreateTable(t, orders)
			s := m.site(t, at, table)
			s.psql("psql", `\copy orders from good.tsv`)
			before := at.db.Rows(t, table)
			if printed := s.psql("psql", c.script); len(before) != textRows || !strings.Contains(printed, ":  "+c.code) {
				t.Errorf("with %d rows stored, the job printed:\n%s", len(before), printed)
			}
			wantSame(t, "stored rows", before, at.db.Rows(t, table))
		})
	}
}

// loadDeleteCollide fails at COMMIT, after a load and a delete have been applied.
// On DSQL that takes more rows than one transaction holds.
func loadDeleteCollide(rows int) string {
	var data strings.Builder
	for id := range rows {
		fmt.Fprintln(&data, 5000+id)
	}
	return "BEGIN; COPY orders (id) FROM stdin;\n" + data.String() + "\\.\n" +
		"DELETE FROM orders WHERE id IN (1002, 5001); INSERT INTO orders (id) VALUES (1001); COMMIT;"
}
