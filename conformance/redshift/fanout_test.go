package redshift

import (
	"fmt"
	"slices"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	standin "copyfan/conformance/standin/redshift"
)

// TestFourTargets has one route load DSQL, Redshift, DynamoDB and MySQL: all of them, or none.
func TestFourTargets(t *testing.T) {
	t.Parallel()
	w := &warehouse{Server: standin.Start(t, standin.Options{})}
	w.backend = backend.RedshiftOn(w.Server, rig.Bucket)
	all := map[string]*backend.Backend{"core": backend.DSQL(t), "dw": w.backend, "kv": backend.DynamoDB(t), "shop": backend.MySQL(t)}
	table := backend.Table{Name: rig.Unique("orders_"), Key: []string{"id"}, Columns: []backend.Column{
		{Name: "id", Type: backend.Bigint}, {Name: "v", Type: backend.Text},
	}}
	config := fmt.Sprintf("routes:\n  - {match: \"*\", to: [core, dw, kv, shop], columns: %q}\ntargets:\n", table.RouteColumns())
	for name, b := range all {
		must(t, b.Native.Create(table))
		rig.Cleanup(t, func() error { return b.Native.Drop(table) })
		config += "  " + name + ": " + b.Config + "\n"
	}
	w.proxy = rig.Proxy(t, config)
	wantEverywhere := func(c *client, rows ...string) {
		for name, b := range all {
			if got := b.Rows(c.t, table); !slices.Equal(got, rows) {
				c.t.Errorf("%s holds %q, want %q", name, got, rows)
			}
		}
	}
	w.run(t,
		testCase{"all", func(c *client) {
			c.Inject("COMMIT", standin.CutAfter)
			c.csv(table.Name, "1,a\n")
			wantEverywhere(c, "1|a")
		}},
		testCase{"none when Redshift refuses a row", func(c *client) {
			c.RefuseValue("refused")
			wantError(c.t, c.tryCSV(table.Name, "2,b\n3,refused\n"), "22021", "line 2")
			wantEverywhere(c, "1|a")
		}},
		testCase{"none when another target does", func(c *client) {
			must(c.t, rig.Connect(c.t, all["core"].URL).PgConn().Exec(c.ctx, "INSERT INTO "+table.Name+" VALUES (3, 'only here')").Close())
			wantError(c.t, c.tryCSV(table.Name, "2,b\n3,c\n"), "23505", "line 2")
			must(c.t, rig.Connect(c.t, all["core"].URL).PgConn().Exec(c.ctx, "DELETE FROM "+table.Name+" WHERE id = 3").Close())
			wantEverywhere(c, "1|a")
		}},
		testCase{"all when Redshift's commit is cut off", func(c *client) {
			c.Inject("COMMIT", standin.CutBefore)
			if err := c.tryCSV(table.Name, "2,b\n"); err != nil {
				wantEverywhere(c, "1|a")
				c.csv(table.Name, "2,b\n")
			}
			wantEverywhere(c, "1|a", "2|b")
		}},
	)
}
