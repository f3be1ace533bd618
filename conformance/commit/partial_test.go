package commit

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

var badLine = map[int]string{7000: "7000\tbad"}

// leavePartial fails a stream in the third of its four batches, and returns its ID.
func (s *site) leavePartial() string {
	s.t.Helper()
	r := failed(s.t, s.stream(lines(10_000, badLine)), "23514", "line 7000", "is partial")
	_, listed, _ := strings.Cut(r.Stderr, "core/public.t: lines ")
	listed, _, _ = strings.Cut(listed, "\n")
	var ranges []string
	for _, found := range regexp.MustCompile(`(\d+)-(\d+)`).FindAllStringSubmatch(listed, -1) {
		ranges = append(ranges, "SELECT generate_series("+found[1]+", "+found[2]+") AS id")
	}
	s.expect("SELECT array_agg(id ORDER BY id) = (SELECT array_agg(id ORDER BY id) FROM ("+strings.Join(ranges, " UNION ")+") listed) FROM t", "t")
	return loadID.FindString(r.Stderr)
}

func TestRerunWritesOnlyWhatIsMissing(t *testing.T) {
	s := newSite(t, keyless, routeAll("writers: 4"))
	id := s.leavePartial()
	if shown := s.Run("loads", id).OK(t); !strings.Contains(shown, "partial") || strings.Contains(shown+s.Log(), "bad") {
		t.Errorf("the load should be partial, and its values unsaid:\n%s%s", shown, s.Log())
	}
	// One more mistake, and this time the line is removed instead.
	failed(t, s.stream(lines(10_000, map[int]string{7001: "7001\tbad"})), "23514")
	if out := s.copy(lines(10_000, map[int]string{7000: "", 7001: "7000\tx\n7001\tx"})).OK(t); !strings.Contains(out, "COPY 10000") {
		t.Errorf("got %q", out)
	}
	s.expectOnce(10_000)
	s.expectTidy()

	s.copy(lines(10_000, nil)).OK(t)
	s.expect("SELECT count(*) FROM t", "20000") // a repeat of an answered load is a new one
}

func TestRerunMustLineUpWithEveryRunOfItsJob(t *testing.T) {
	s := newSite(t, keyless, routeAll("writers: 1"))
	failed(t, s.stream(lines(10_000, map[int]string{4000: "4000\tbad"})), "is partial")
	failed(t, s.stream(lines(10_000, badLine)), "is partial")
	// Each run left one batch, and a line of it has changed since.
	for _, line := range []int{5, 3005} {
		failed(t, s.copy(lines(10_000, map[int]string{line: fmt.Sprint(line, "\tchanged")})), "does not line up")
	}
	s.copy(lines(10_000, nil)).OK(t)
	s.expectOnce(10_000)
}

func TestOtherInputIsRefusedUntilForgotten(t *testing.T) {
	s := newSite(t, keyless, routeAll("writers: 4"))
	id := s.leavePartial()
	before := s.query("SELECT count(*) FROM t")
	failed(t, s.copy("0\tother\n"), "55000", "copyfan forget "+id)
	s.expect("SELECT count(*) FROM t", before)
	failed(t, s.Run("undo", id), "partial")
	s.Run("forget", id).OK(t)
	s.copy("0\tother\n").OK(t)
	s.expect("SELECT count(*) - 1 FROM t", before)
	s.expectTidy()
}

func TestRerunNoticesACleanUpByHand(t *testing.T) {
	s := newSite(t, keyless, routeAll("writers: 4"))
	s.leavePartial()
	s.exec("DELETE FROM t WHERE id < 10")
	failed(t, s.copy(lines(10_000, nil)), "no longer holds")
	s.exec("TRUNCATE t")
	s.copy(lines(10_000, nil)).OK(t)
	s.expectOnce(10_000)
	s.expectTidy()
}

func TestRefreshReplacesAPartialLoad(t *testing.T) {
	s := newSite(t, keyless, routeAll("writers: 4"))
	s.leavePartial()
	s.Psql(lines(5, nil), "-1", "-c", "TRUNCATE t", "-c", copyT).OK(t)
	s.expectOnce(5)
	s.expectTidy()
}

func TestPartialUpsertIsCompletedByItsRerun(t *testing.T) {
	s := newSite(t, keyed+"; INSERT INTO t VALUES (1, 'old')", routeAll("writers: 4, on_conflict: update")+"http: 127.0.0.1:0")
	id := s.leavePartial()
	s.copy("20000\tunrelated\n").OK(t)
	s.Psql("", "-c", "DELETE FROM t WHERE id = 20000").OK(t)
	rig.Eventually(t, "the other loads to be tidied up", func() bool { return s.query("SELECT count(DISTINCT load_id) FROM copyfan_markers_v1") == "1" })
	if shown := s.Run("loads", id).OK(t); !strings.Contains(shown, "partial") || strings.Contains(shown, "by load") {
		t.Errorf("another job has settled the load:\n%s", shown)
	}
	if !s.hasMetric("copyfan_partial_loads 1") {
		t.Error("the load is no longer counted as partial")
	}
	s.copy(lines(10_000, nil) + "1\tlast\n").OK(t)
	s.expectOnce(10_000)
	s.expect("SELECT v FROM t WHERE id = 1", "last")
	s.expectTidy()
	rig.Eventually(t, "no load to be counted as partial", func() bool { return s.hasMetric("copyfan_partial_loads 0") })
}

func (s *site) hasMetric(line string) bool {
	s.t.Helper()
	address := regexp.MustCompile(`"serving http","address":"([^"]*)"`).FindStringSubmatch(s.Log())[1]
	response, err := http.Get("http://" + address + "/metrics")
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	return err == nil && strings.Contains(string(page), "\n"+line+"\n")
}

func TestStreamReportsAndSkipsWhatLanded(t *testing.T) {
	for name, table := range map[string]string{"keyed": keyed, "keyless": keyless} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, table, routeAll("commit: stream")+"limits: {memory: 256kB}\n")
			r := failed(t, s.copy(lines(10_000, map[int]string{9000: "x\ty"})), "22P02", "line 9000", "core/public.t: lines 1-")
			landed := regexp.MustCompile(`lines 1-(\d+)`).FindStringSubmatch(r.Stderr)[1]
			n, _ := strconv.Atoi(landed)
			s.expectOnce(n)
			s.copy(lines(10_000, nil)).OK(t)
			s.expectOnce(10_000)
			s.expectTidy()
		})
	}
}

func TestRerunFindsTheLandedRowsInEveryTarget(t *testing.T) {
	const rows = 1000
	var input strings.Builder
	for id := range rows {
		fmt.Fprintf(&input, "%d\t%[1]d.5\t{\"b\": 1, \"a\": [%[1]d]}\t2024-01-02 03:04:05.%[1]d+02\t\\N\t%s\n", id, strings.Repeat("x", 600))
	}
	for _, kind := range backend.Usual {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			b := kind.Open(t)
			table := backend.Table{Name: "landed", Columns: []backend.Column{
				{Name: "id", Type: backend.Integer, NotNull: true}, {Name: "n", Type: backend.Numeric}, {Name: "doc", Type: backend.JSONB},
				{Name: "at", Type: backend.Timestamptz}, {Name: "ok", Type: backend.Boolean}, {Name: "v", Type: backend.Text},
			}}
			if kind.Name == "dynamodb" {
				table.Key = []string{"id"}
			}
			table = b.CreateTable(t, table)
			proxy := rig.Proxy(t, fmt.Sprintf("limits: {memory: 1MB}\ntargets: {a: %s}\nroutes: [{match: t, to: [a], table: %s, columns: %q, commit: stream}]",
				b.Config, table.Name, table.RouteColumns()))
			failed(t, proxy.Psql(input.String()+"bad\n", "-c", copyT), "is partial")
			if r := proxy.Psql(input.String(), "-c", copyT); r.ExitCode != 0 || !strings.Contains(r.Stderr, "will not be stored again") {
				t.Fatalf("got %+v", r)
			}
			if got := b.Rows(t, table); len(got) != rows || len(slices.Compact(got)) != rows {
				t.Errorf("got %d rows", len(got))
			}
		})
	}
}

func TestRollbackOfAStreamIsAnError(t *testing.T) {
	s := newSite(t, keyless, routeAll("commit: stream"))
	failed(t, s.Psql(lines(10, nil), "-c", "BEGIN", "-c", copyT, "-c", "ROLLBACK"), "cannot take back", "lines 1-10")
	s.copy(lines(12, nil)).OK(t)
	s.expectOnce(12)
	s.expectTidy()
}

func TestTableThatCannotRollBackNeedsStream(t *testing.T) {
	t.Parallel()
	url := rig.MySQL(t)
	db := rig.OpenMySQL(t, url)
	if _, err := db.ExecContext(t.Context(), "CREATE TABLE t (id int, v text) ENGINE = MyISAM"); err != nil {
		t.Fatal(err)
	}
	proxy := rig.Proxy(t, `targets: {m: {type: mysql, url: "`+url+`"}}`+"\nroutes: [{match: t, to: [m]}]")
	failed(t, proxy.Psql(lines(3, nil), "-c", copyT), "0A000", "commit: stream")
	proxy.Psql(lines(3, nil), "-c", "SET copyfan.commit = stream", "-c", copyT).OK(t)
	var sum int
	if err := db.QueryRowContext(t.Context(), "SELECT sum(id) FROM t").Scan(&sum); err != nil || sum != 6 {
		t.Errorf("the ids add up to %d: %v", sum, err)
	}
	failed(t, proxy.Psql("", "-c", "SET copyfan.commit = stream", "-c", "BEGIN", "-c", "TRUNCATE t", "-c", "ROLLBACK"), "cannot put back")
}
