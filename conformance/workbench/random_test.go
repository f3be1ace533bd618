package workbench

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"copyfan/conformance/rig"
)

// In these, # is the script's prefix and each ? a small number. No result depends on an order of rows, or on a gap in a counter.
var (
	randomTables = `CREATE TABLE #k (id int PRIMARY KEY, v int, note text DEFAULT 'n');
CREATE TABLE #bag (id int, v int);
CREATE TABLE #ruled (id int PRIMARY KEY, v int CHECK (v < 9), twice int GENERATED ALWAYS AS (v * 2) STORED);
CREATE TEMP TABLE s (id int, v int);
INSERT INTO #k VALUES (1, 1), (3, 3), (5, 5);
INSERT INTO #bag VALUES (1, 1), (1, 1), (2, NULL);
`
	randomStatements = []string{
		"COPY s FROM STDIN CSV;\n?,?\n1?,?\n\\.", "COPY #bag FROM STDIN CSV;\n?,?\n?,\n\\.", "COPY #bag FROM STDIN CSV WHERE v > ?;\n?,?\n?,?\n\\.",
		"COPY #ruled (id, v) FROM STDIN CSV WHERE id NOT IN (0);\n??,?\n\\.", "TRUNCATE s;", "TRUNCATE #bag;",
		"INSERT INTO #k VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET v = #k.v + excluded.v;",
		"INSERT INTO #k SELECT id, max(v) FROM s GROUP BY id ON CONFLICT (id) DO UPDATE SET v = excluded.v, note = #k.note || 'u' WHERE #k.v <> ?;",
		"INSERT INTO #k SELECT DISTINCT id, 0 FROM #bag b WHERE NOT EXISTS (SELECT FROM #k k WHERE k.id = b.id);",
		"INSERT INTO #ruled SELECT id, v FROM #k WHERE id > ? ON CONFLICT DO NOTHING;", "INSERT INTO #bag SELECT id, v FROM #k WHERE v IN (?, ?);",
		"UPDATE #k SET v = v + 1 WHERE id BETWEEN ? AND 1?;", "UPDATE #k SET id = id + 100 + ??? * 100 WHERE id = ?;", "UPDATE #bag SET v = ? WHERE id = ?;",
		"UPDATE #k k SET v = m.v FROM (SELECT id, min(v) AS v FROM s GROUP BY id) m WHERE m.id = k.id;", "UPDATE #ruled SET v = v + ? WHERE id >= ?;",
		"UPDATE #k k SET note = note || 's' WHERE (k.id + v) % 4 = ? / 3 OR v IS NULL;", "DELETE FROM #ruled WHERE id % 5 = ? OR twice = ?;",
		"DELETE FROM #k WHERE id = ?;", "DELETE FROM #bag WHERE v = ?;", "DELETE FROM #bag b USING #k k WHERE k.id = b.id AND k.v > ?;",
		"DELETE FROM #k WHERE id IN (SELECT id FROM s WHERE v < ?);", "WITH gone AS (DELETE FROM #ruled WHERE v = ? RETURNING id, twice) INSERT INTO #bag TABLE gone;",
		"MERGE INTO #k k USING (SELECT id, max(v) AS v FROM s GROUP BY id) m ON k.id = m.id WHEN MATCHED AND m.v < ? THEN DELETE " +
			"WHEN MATCHED THEN UPDATE SET v = m.v WHEN NOT MATCHED THEN INSERT VALUES (m.id, m.v);",
		"SELECT count(*), sum(k.v) FROM #k k JOIN #bag b USING (id);", "SELECT * FROM #ruled WHERE id < ?? ORDER BY id;", "SELECT count(*) FROM #bag;",
		"ALTER TABLE #k ADD COLUMN IF NOT EXISTS more? int DEFAULT ?;", "DO $$ BEGIN UPDATE #bag SET v = (SELECT max(v) FROM #k) WHERE v IS NULL; END $$;",
	}
	digit = regexp.MustCompile(`\?`)
)

func randomScript(seed int) string {
	r, script := rand.New(rand.NewPCG(uint64(seed), 0)), []string{randomTables}
	some := func() {
		for range 1 + r.IntN(2) {
			script = append(script, randomStatements[r.IntN(len(randomStatements))])
		}
	}
	for range 5 {
		if some(); r.IntN(4) == 0 {
			continue
		}
		script = append(script, "BEGIN;")
		some()
		script = append(script, "SAVEPOINT a;")
		some()
		script = append(script, []string{"ROLLBACK TO a;", "RELEASE a;"}[r.IntN(2)])
		some()
		script = append(script, []string{"ROLLBACK;", "COMMIT;", "COMMIT;", "COMMIT;"}[r.IntN(4)])
	}
	text := digit.ReplaceAllStringFunc(strings.Join(script, "\n"), func(string) string { return strconv.Itoa(r.IntN(10)) })
	return strings.ReplaceAll(text, "#", fmt.Sprintf("r%d_", seed)) + "\n"
}

// Each target gets seeds of its own.
func TestRandomTransactions(t *testing.T) {
	t.Parallel()
	seeds, _ := strconv.Atoi(cmp.Or(os.Getenv("COPYFAN_WORKBENCH_SEEDS"), "1"))
	for first, kind := range kinds {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			site := newSite(t, kind.Open(t), "")
			for seed := first; seed < seeds*len(kinds) && !t.Failed(); seed += len(kinds) {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					script, oracle := randomScript(seed), rig.Postgres(t)
					run(t, site.URL(), script).want(t, run(t, oracle, script))
					if site.wantStored(t, storedIn(t, oracle)); t.Failed() {
						t.Log(script)
					}
				})
			}
		})
	}
}
