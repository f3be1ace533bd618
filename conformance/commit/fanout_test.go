package commit

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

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

func TestUpsertsAtOnceLeaveEveryTargetAlike(t *testing.T) {
	second := rig.Postgres(t)
	link, direct := rig.NewLink(t, second), rig.Connect(t, second)
	if _, err := direct.Exec(t.Context(), keyed); err != nil {
		t.Fatal(err)
	}
	s := newSite(t, keyed, fmt.Sprintf("  copy: {type: postgres, url: %q}\nroutes: [{match: t, to: [core, copy], writers: 2, on_conflict: update}]", link.URL))
	// The first load is held between its two targets, for long enough that the second could overtake it.
	arrived, overtaken := make(chan struct{}), make(chan struct{})
	link.Watch(func(sent []byte) rig.Verdict {
		if bytes.Contains(sent, []byte("first")) {
			close(arrived)
			select {
			case <-overtaken:
			case <-time.After(time.Second):
			}
		}
		return rig.Pass
	})
	first := make(chan rig.Result)
	go func() { first <- s.copy("1\tfirst\n") }()
	<-arrived
	s.copy("1\tsecond\n").OK(t)
	close(overtaken)
	(<-first).OK(t)

	s.expect("SELECT v FROM t", "second")
	var got string
	if err := direct.QueryRow(t.Context(), "SELECT v FROM t").Scan(&got); err != nil || got != "second" {
		t.Errorf("the other target has %q: %v", got, err)
	}
}
