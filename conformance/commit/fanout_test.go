package commit

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

func TestOneRouteLoadsEveryTargetOrNone(t *testing.T) {
	t.Parallel()
	table := backend.Table{
		Name: rig.Unique("fan"), Key: []string{"id"},
		Columns: []backend.Column{{Name: "id", Type: backend.Integer, NotNull: true}, {Name: "v", Type: backend.Varchar}},
	}
	var backends []*backend.Backend
	var names []string
	config := "targets:\n"
	for _, kind := range backend.All {
		b := kind.Open(t)
		if err := b.Native.Create(table); err != nil {
			t.Fatal(err)
		}
		backends, names = append(backends, b), append(names, kind.Name)
		config += fmt.Sprintf("  %s: %s\n", kind.Name, b.Config)
	}
	// Each target also has a route of its own, through which it alone is loaded.
	config += "routes:\n"
	for _, name := range names {
		config += fmt.Sprintf("  - {match: only_%s, to: [%[1]s], table: %s, columns: %q}\n", name, table.Name, table.RouteColumns())
	}
	proxy := rig.Proxy(t, config+fmt.Sprintf("  - {match: t, to: [%s], table: %s}\n", strings.Join(names, ", "), table.Name))

	want := []string{"1|v1", "2|v2", "3|v3"}
	expect := func(when string, clashing int) {
		t.Helper()
		for i, b := range backends {
			got := slices.DeleteFunc(b.Rows(t, table), func(row string) bool { return i <= clashing && strings.HasSuffix(row, "|taken") })
			if !slices.Equal(got, want) {
				t.Fatalf("%s: %s has %q", when, names[i], got)
			}
		}
	}
	proxy.Psql(lines(3, nil), "-c", copyT).OK(t)
	expect("after the first load", -1)
	for i, name := range names {
		taken := 100 + i
		proxy.Psql(fmt.Sprintf("%d\ttaken\n", taken), "-c", `\copy only_`+name+" from pstdin").OK(t)
		failed(t, proxy.Psql(fmt.Sprintf("4\tv4\n%d\tclash\n", taken), "-c", copyT), "23505", "line 2", name)
		expect("after "+name+" refused a row", i)
	}
	proxy.Psql(lines(2, nil), "-1", "-c", "TRUNCATE t", "-c", copyT).OK(t)
	want = want[:2]
	expect("after a refresh", -1)
}
