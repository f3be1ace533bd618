package commit

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// repeated returns a statement for each number from first to last, which takes the place of every #.
func repeated(statement string, first, last int) string {
	var text strings.Builder
	for n := first; n <= last; n++ {
		text.WriteString(strings.ReplaceAll(statement, "#", fmt.Sprint(n)))
	}
	return text.String()
}

// transaction sends statements as one query, and so as one transaction.
func transaction(proxy *rig.Copyfan, statements ...string) rig.Result {
	return proxy.Psql(strings.ReplaceAll(strings.Join(statements, ""), ";", `\;`)+";", "-At")
}

const insertT = "INSERT INTO t VALUES (#, 'v#');"

func TestInsertsOfALongTransactionShareBatches(t *testing.T) {
	s := newSite(t, family, routeAll(""))
	transaction(s.Copyfan, repeated(insertT+"INSERT INTO child VALUES (#, 'v#');", 1, 1600)).OK(t)
	s.expectOnce(1600)
	s.expect("SELECT count(*) FROM child", "1600")
	if commits := s.cluster.Stats().Commits; commits > 24 {
		t.Errorf("3,200 statements took %d transactions", commits)
	}

	more := repeated(insertT, 1601, 1800)
	failed(t, transaction(s.Copyfan, more, "INSERT INTO t VALUES (0, 'x'), (1700, 'x');"), "23505", "row 2", "INSERT number 201", "INSERT number 100")
	failed(t, transaction(s.Copyfan, more, "INSERT INTO t VALUES (0, 'x'), (-1, 'bad');"), "23514", "row 2", "INSERT number 201")
	s.expectOnce(1600)
	s.expectTidy()
}

func TestLongKeylessTransactionIsUndoneWhole(t *testing.T) {
	s := newSite(t, keyless, routeAll("writers: 1"))
	job := func(last string) rig.Result {
		return transaction(s.Copyfan, repeated(insertT, 1, 3099), "INSERT INTO t VALUES (3100, '"+last+"');")
	}
	failed(t, job("bad"), "23514", "INSERT number 3100")
	s.expect("SELECT count(*) FROM t", "0")
	job("good").OK(t)
	s.expectOnce(3100)
	s.expectTidy()
}

func TestLongTransactionOnEveryTarget(t *testing.T) {
	for _, kind := range backend.Usual {
		if kind.Name == "redshift" || kind.Name == "mysql_no_infile" {
			continue // slow by the statement, and on the same path as the other one-transaction targets
		}
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			b := kind.Open(t)
			table := b.CreateTable(t, idAndValue("long"))
			proxy := rig.Proxy(t, fmt.Sprintf("targets: {a: %s, first: {type: sqlite, path: first.db}}\nroutes: [{match: t, to: [a], table: %s, columns: %q}, {match: pivot, to: [first]}]",
				b.Config, table.Name, table.RouteColumns()))
			out := transaction(proxy, "BEGIN; CREATE TABLE pivot (id int);", repeated(insertT, 1, 80),
				"SAVEPOINT s;", repeated(insertT, 81, 90), "ROLLBACK TO s;",
				repeated(insertT, 91, 95), "SELECT count(*) FROM t;",
				repeated("INSERT INTO t VALUES (96, 'first #') ON CONFLICT DO NOTHING;", 1, 5),
				repeated("INSERT INTO t VALUES (97, 'last #') ON CONFLICT (id) DO UPDATE SET v = excluded.v;", 1, 5), "COMMIT").OK(t)
			rows := b.Rows(t, table)
			if got := strings.Join(rows[max(0, len(rows)-4):], ","); len(rows) != 87 || got != "95|v95,96|first 1,97|last 5,9|v9" || !strings.Contains(out, "\n85\n") {
				t.Errorf("got %d rows, ending %s", len(rows), got)
			}
		})
	}
}

func idAndValue(name string) backend.Table {
	return backend.Table{
		Name: name, Key: []string{"id"},
		Columns: []backend.Column{{Name: "id", Type: backend.Integer, NotNull: true}, {Name: "v", Type: backend.Varchar}},
	}
}

// What a transaction costs the ledger and its target must not grow faster than its statements.
func TestTrafficGrowsWithTheStatements(t *testing.T) {
	for name, c := range map[string]struct {
		each string
		n    int
	}{
		"a savepoint for each row":            {"SAVEPOINT s;" + insertT + "RELEASE s;", 800},
		"a savepoint that stays for each row": {"SAVEPOINT s;" + insertT, 800},
		"a delete for each row":               {"DELETE FROM t WHERE id = #;" + insertT, 60},
		"a table for each row":                {"CREATE TABLE t# (id int PRIMARY KEY); INSERT INTO t# VALUES (1);" + insertT, 5},
	} {
		t.Run(name, func(t *testing.T) {
			link := rig.NewLink(t, rig.Redis(t))
			s := newSite(t, keyed, routeAll("")+"lease: 1m\nredis: "+link.URL)
			var sent atomic.Int64
			link.Watch(func(data []byte) rig.Verdict { sent.Add(int64(len(data))); return rig.Pass })
			cost := func(first, last int) (ledger, target float64) {
				trips := s.cluster.Stats().RoundTrips
				sent.Store(0)
				transaction(s.Copyfan, "BEGIN;", repeated(c.each, first, last), "COMMIT").OK(t)
				s.expectTidy()
				return float64(sent.Load()), float64(s.cluster.Stats().RoundTrips - trips)
			}
			ledger, target := cost(1, c.n)
			moreLedger, moreTarget := cost(c.n+1, 6*c.n) // with more rows than one transaction takes
			if moreLedger > 7*ledger || moreTarget > 7*target {
				t.Errorf("five times the statements cost the ledger %.1f times as much, and the target %.1f", moreLedger/ledger, moreTarget/target)
			}
			s.expectOnce(6 * c.n)
		})
	}
}

func TestLongRowsOfSeveralLoadsArriveWhole(t *testing.T) {
	t.Parallel()
	b := backend.Postgres(t)
	proxy := rig.Proxy(t, fmt.Sprintf("targets: {db: %s}\nroutes: [{match: t, to: [db]}]", b.Config))
	proxy.Psql("CREATE TABLE t (id int, v text)").OK(t)
	long := "0\t" + strings.Repeat("x", 5<<20) + "\n"
	var clients sync.WaitGroup
	for range 3 {
		clients.Go(func() {
			if r := proxy.Psql(long+lines(100, nil)+long+"0\ta\\tb\n", "-c", copyT); r.ExitCode != 0 {
				t.Error(r.Stderr)
			}
		})
	}
	clients.Wait()
	got := proxy.Psql("SELECT count(*), sum(length(v)) FILTER (WHERE id = 0) FROM t", "-At").OK(t)
	if want := fmt.Sprintf("309|%d\n", 3*(10<<20+3)); got != want {
		t.Errorf("the table has %q, want %q", got, want)
	}
}
