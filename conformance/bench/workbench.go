package bench

import (
	"fmt"
	"strings"

	"copyfan/conformance/rig"
)

// stagedRows are merged into a table that has all their keys.
const stagedRows = 10_000

// workbenchCases time statements that the fast path does not run.
func workbenchCases() (all []benchCase) {
	for _, on := range to(mySQL, dsql) {
		all = append(all, benchCase{
			name: "goal/workbench-" + on.name + "-merge", to: to(on), rows: 100 * stagedRows, fixedSize: true, before: 1, client: mergeStaged,
			baselines: []baseline{{name: "the same, into a table 100 times smaller", prepare: mergeIntoSmall, goal: within(1.5)}},
		})
	}
	// The target can pick the rows of the first. Those of the second are known only to PostgreSQL.
	for _, c := range [][2]string{{"range", "qty <= 50"}, {"expression", "id % 10 = 0"}} {
		sql := "UPDATE " + table + " SET total = total + 1 WHERE " + c[1]
		all = append(all, benchCase{
			name: "goal/workbench-update-" + c[0], to: to(mySQL), rows: million, before: 1, client: updateTenth(sql),
			baselines: []baseline{{name: "the same, on PostgreSQL", prepare: updateOnPostgres(sql), goal: within(5)}},
		})
	}
	return append(all, benchCase{
		name: "goal/workbench-rules", to: to(dsql), rows: million, client: copyWithRules,
		baselines: []baseline{{name: "the same, into PostgreSQL", prepare: rulesOnPostgres, goal: within(1.5)}},
	})
}

func (t *trial) ask(url string, commands ...string) string {
	var args []string
	for _, command := range commands {
		args = append(args, "-c", command)
	}
	return t.output(rig.PsqlCommand(t, url, args...))
}

// resized is the trial with another number of rows.
func (t *trial) resized(rows int) *trial {
	other := *t
	other.rows = rows
	return &other
}

func mergeStaged(t *trial, s *store) load {
	stage := strings.Replace(t.resized(stagedRows).copyFile(), table, "stage", 1)
	t.ask(s.url, "CREATE TEMP TABLE warm ()") // the workbench starts once in a server's life
	return func() sample {
		var tags string
		took := t.timed(func() {
			tags = t.ask(s.url, "CREATE TEMP TABLE stage (LIKE "+table+")", stage, "MERGE INTO "+table+" t USING stage s ON s.id = t.id "+
				"WHEN MATCHED THEN UPDATE SET total = t.total + s.total, qty = s.qty WHEN NOT MATCHED THEN INSERT VALUES (s.*)")
		})
		if !strings.HasSuffix(tags, fmt.Sprintf("MERGE %d\n", stagedRows)) {
			t.Fatalf("psql printed %q", tags)
		}
		return took
	}
}

func mergeIntoSmall(t *trial, _ *store) load {
	small := t.resized(stagedRows)
	reset, merge := small.prepareReset(), mergeStaged(small, t.front())
	return func() sample {
		reset()
		return merge()
	}
}

func updateTenth(sql string) client {
	return func(t *trial, s *store) load {
		t.ask(s.url, "CREATE TEMP TABLE warm ()")
		return func() sample {
			var changed int
			took := t.timed(func() { _, _ = fmt.Sscanf(t.ask(s.url, sql), "UPDATE %d", &changed) })
			if changed < t.rows/11 || changed > t.rows/9 {
				t.Fatalf("%d rows of %d were updated", changed, t.rows)
			}
			return took
		}
	}
}

func updateOnPostgres(sql string) client {
	return func(t *trial, _ *store) load {
		other := postgres.open(t)
		fill, update := psqlFile(t, other), updateTenth(sql)(t, other)
		return func() sample {
			other.empty()
			fill()
			other.exec("VACUUM ANALYZE " + table)
			other.exec("CHECKPOINT")
			return update()
		}
	}
}

func copyWithRules(t *trial, s *store) load {
	t.ask(s.url, "DROP TABLE "+table,
		"CREATE TABLE "+table+" ("+t.definition(nil)+", CHECK (qty > 0), worth numeric GENERATED ALWAYS AS (total * qty) STORED)")
	return psqlFile(t, s)
}

func rulesOnPostgres(t *trial, _ *store) load {
	other := postgres.open(t)
	send := copyWithRules(t, other)
	return func() sample {
		other.empty()
		took := send()
		took.stored = 0
		return took
	}
}
