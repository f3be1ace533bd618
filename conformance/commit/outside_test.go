package commit

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	"copyfan/conformance/standin/dsql"
)

// These tests are of loads beside programs that write to the target directly.

// meanwhile runs a job, and runs SQL in the cluster while the job's n'th commit is held.
func (s *site) meanwhile(n int, sql string, job func() rig.Result) rig.Result {
	s.t.Helper()
	arrived, release := s.pauseAt(n)
	result := make(chan rig.Result, 1)
	go func() { result <- job() }()
	select {
	case <-arrived:
	case r := <-result:
		s.t.Fatalf("the job had no commit number %d: %+v", n, r)
	}
	s.exec(sql)
	release()
	return <-result
}

const rowsOfT = "SELECT md5(string_agg(t::text, ',' ORDER BY t::text)) FROM t"

// A second table fails the job once all the rows of the first have landed.
const failsLast = "; CREATE TABLE last (v text PRIMARY KEY CHECK (v <> 'bad'))"

func (s *site) thenFail(statements ...string) rig.Result {
	return s.Psql(script("BEGIN;", script(statements...), "INSERT INTO last VALUES ('bad');", "COMMIT;"))
}

func TestFailedLoadLeavesNothingWhateverItsTable(t *testing.T) {
	const old = "; INSERT INTO t (id, v) SELECT n, 'old' FROM generate_series(1, 4000, 2) n"
	const twins = "; INSERT INTO t (id, v) SELECT n % 100, 'v' || n % 100 FROM generate_series(1, 300) n"
	alike := strings.Repeat("1\tv1\n", 5000) + lines(2000, nil)
	for name, c := range map[string]struct{ table, route, input string }{
		"skip":                {keyed + old, "on_conflict: skip", lines(7000, nil)},
		"update":              {keyed + old, "on_conflict: update", lines(7000, nil)},
		"update of some":      {keyed + "; ALTER TABLE t ADD n int DEFAULT 7" + old, "on_conflict: update", lines(7000, nil)},
		"no key":              {keyless + twins, "", alike},
		"no key and defaults": {keyless + "; ALTER TABLE t ADD r float8 DEFAULT random(), ADD note text" + twins, "", alike},
		"a key by default":    {keyless + "; ALTER TABLE t ADD k uuid PRIMARY KEY DEFAULT gen_random_uuid()" + twins, "", alike},
		"skip with no key":    {"CREATE TABLE t (id int UNIQUE, v text); INSERT INTO t VALUES (5, 'v5'), (6, 'old')", "on_conflict: skip", lines(7000, nil)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, c.table+failsLast, routeAll(c.route))
			before := s.query(rowsOfT)
			if r := failed(t, s.thenFail(inline("t (id, v)", c.input)), "23514"); strings.Contains(r.Stderr, "Load ") || s.cluster.Stats().Commits < 4 {
				t.Errorf("after %d commits: %s", s.cluster.Stats().Commits, r.Stderr)
			}
			s.expect(rowsOfT, before)
			s.expectTidy()
		})
	}
}

func TestBadLastLineLeavesNothing(t *testing.T) {
	for route, table := range map[string]string{"": keyless, "on_conflict: skip": keyed, "on_conflict: update": keyed} {
		t.Run(route, func(t *testing.T) {
			s := newSite(t, table+"; INSERT INTO t VALUES (1, 'old')", routeAll(route))
			failed(t, s.copy(lines(20_000, map[int]string{20_000: "20000\tbad"})), "23514", "line 20000")
			s.copy("0\tanother job\n").OK(t)
			s.expect("SELECT string_agg(v, ',' ORDER BY id) FROM t", "another job,old")
			s.expectTidy()
		})
	}
}

func TestUndoOfAKeylessRefreshKeepsWhatOthersInsert(t *testing.T) {
	for name, created := range map[string]bool{"native": false, "with a hidden key": true} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "SELECT"+failsLast, routeAll("writers: 1"))
			if created {
				s.Psql("", "-c", "CREATE TABLE t (id int, v text)").OK(t)
			} else {
				s.exec(keyless)
			}
			s.copy(lines(4000, nil)).OK(t)
			outside := rig.Connect(t, s.cluster.Postgres)
			var inserted atomic.Int64
			s.cluster.OnCommit(func(int) dsql.Fault { // some of them equal the load's
				if _, err := outside.Exec(t.Context(), "INSERT INTO t (id, v) VALUES ($1::int, 'v' || $1::int)", 3995+inserted.Add(1)); err != nil {
					t.Error(err)
				}
				return dsql.None
			})
			failed(t, s.thenFail("TRUNCATE t;", inline("t", lines(7000, nil))), "23514")
			s.expect("SELECT array_agg(id ORDER BY id) = (SELECT array_agg(n ORDER BY n) FROM (SELECT generate_series(1, 4000) AS n UNION ALL "+
				fmt.Sprintf("SELECT generate_series(3996, %d)) wanted) FROM t", 3995+inserted.Load()), "t")
		})
	}
}

func TestUndoSparesRowsThatOthersHaveChanged(t *testing.T) {
	const table = keyed + "; ALTER TABLE t ADD note text, ADD n int DEFAULT 7; INSERT INTO t VALUES (4, 'old'), (5, 'old')" +
		"; CREATE TABLE kin (id int REFERENCES t ON DELETE CASCADE); CREATE TABLE ward (id int REFERENCES t)"
	const theirs = "UPDATE t SET v = 'theirs' WHERE id IN (1, 4); UPDATE t SET note = 'theirs' WHERE id IN (2, 5); UPDATE t SET n = 8 WHERE id = 3;" +
		"INSERT INTO kin VALUES (6); INSERT INTO ward VALUES (7); DELETE FROM t WHERE id = 8"
	s := newSite(t, table, routeAll("writers: 1, on_conflict: update"))
	r := s.meanwhile(2, theirs, func() rig.Result { return s.Psql(lines(7000, badLine), "-c", `\copy t (id, v) from pstdin`) })
	failed(t, r, "23514", "but for 6 rows that other writers have changed or point at")
	s.expect("SELECT string_agg(t::text, ' ' ORDER BY id) FROM t", "(1,theirs,,7) (2,v2,theirs,7) (3,v3,,8) (4,theirs,,7) (5,old,theirs,7) (6,v6,,7) (7,v7,,7)")
	s.expect("SELECT count(*) FROM kin", "1")
	s.expectTidy()
}

func TestUndoInATableThatCascadesToItself(t *testing.T) {
	s := newSite(t, "CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t ON DELETE CASCADE)"+failsLast, routeAll(""))
	var tree strings.Builder
	for id := 1; id <= 7000; id++ {
		fmt.Fprintf(&tree, "%d\t%d\n", id, max(id/10, 1))
	}
	job := func() rig.Result { return s.thenFail(inline("t", tree.String())) }
	failed(t, s.meanwhile(2, "INSERT INTO t VALUES (0, 123)", job), "23514", "but for 3 rows")
	s.expect("SELECT string_agg(id::text, ' ' ORDER BY id) FROM t", "0 1 12 123")

	s.exec("DELETE FROM t")
	s.copy(tree.String()).OK(t)
	failed(t, s.Psql("TRUNCATE t;"), "0A000", "cascades to its own rows")
	s.expect("SELECT count(*) FROM t", "7000")
}

func TestUndoOfADeletePutsBackWhatItTook(t *testing.T) {
	s := newSite(t, keyed+"; INSERT INTO t SELECT n, 'old' FROM generate_series(1, 7000) n"+failsLast, routeAll("writers: 1"))
	// The delete has listed its rows, and is removing the last of them.
	failed(t, s.meanwhile(1, "UPDATE t SET v = 'theirs' WHERE id = 1", func() rig.Result { return s.thenFail("DELETE FROM t WHERE id > 0;") }), "23514")
	s.expectOnce(7000)
	s.expect("SELECT v FROM t WHERE id = 1", "theirs")
}

// Every value that a target stores must be known for the load's own again, or the undo would leave its row.
func TestUndoKnowsItsOwnValuesInEveryTarget(t *testing.T) {
	columns := []backend.Column{
		{Name: "id", Type: backend.Integer, NotNull: true}, {Name: "n", Type: backend.Numeric}, {Name: "doc", Type: backend.JSONB}, {Name: "f", Type: backend.Double},
		{Name: "at", Type: backend.Timestamptz}, {Name: "ok", Type: backend.Boolean}, {Name: "raw", Type: backend.Bytea}, {Name: "v", Type: backend.Text},
	}
	input := func(first, last int, label string) string {
		return repeated("#\t#.50\t{\"b\": 1.0, \"a\": [#]}\t0.#e-3\t2024-01-02 03:04:05.#+02\t\\N\t\\\\x00ff\t"+label+" "+strings.Repeat("é", 200)+" \n", first, last)
	}
	for _, kind := range backend.Usual {
		if slices.Contains([]string{"sqlite", "redshift"}, kind.Name) {
			continue // they take no batches
		}
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			b := kind.Open(t)
			table := b.CreateTable(t, backend.Table{Name: "undone", Columns: columns, Key: []string{"id"}})
			proxy := rig.Proxy(t, fmt.Sprintf("limits: {memory: 1MB}\ntargets: {a: %s}\nroutes: [{match: t, to: [a], table: %s, columns: %q, writers: 2}]",
				b.Config, table.Name, table.RouteColumns()))
			proxy.Psql(input(301, 700, "old"), "-c", copyT).OK(t)
			before := b.Rows(t, table)
			r := proxy.Psql(script("BEGIN;", "SET copyfan.on_conflict = update;", inline("t", input(1, 600, "new")),
				"SET copyfan.on_conflict = error;", inline("t", input(700, 700, "clash")), "COMMIT;"))
			if failed(t, r, "23505"); strings.Contains(r.Stderr, "Load ") || !slices.Equal(b.Rows(t, table), before) {
				t.Errorf("the table has changed: %s", r.Stderr)
			}
		})
	}
}
