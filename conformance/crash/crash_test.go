package crash

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	"copyfan/conformance/standin/dsql"
)

// A job is what a client's script does.
type job struct {
	name    string
	targets []func(testing.TB) *backend.Backend
	route   string
	rows    int
	keyless bool
	refresh bool // TRUNCATE first, in the same transaction
	merges  bool // the route updates rows that are there
	// refused makes the last target refuse a row of the first run. The rerun has it corrected.
	refused bool
	// clashes is set where the target itself refuses the rerun of a load that had landed.
	clashes bool
	// crowded jobs are run by several clients at once in the short run too.
	crowded bool
}

// busyDSQL is slow, and answers every third commit with a conflict, or with no sign of what it did.
func busyDSQL(t testing.TB) *backend.Backend {
	cluster := dsql.Start(t, dsql.Options{})
	cluster.SetLatency(time.Millisecond)
	cluster.OnCommit(func(n int) dsql.Fault {
		return []dsql.Fault{dsql.Conflict, dsql.None, dsql.None, dsql.UnavailableButCommits, dsql.None, dsql.None}[n%6]
	})
	return backend.DSQLStandIn(t, cluster)
}

func to(targets ...func(testing.TB) *backend.Backend) []func(testing.TB) *backend.Backend {
	return targets
}

// severalBatches is more rows than DSQL takes in one transaction.
const severalBatches = 3100

var jobs = []job{
	{name: "dsql", targets: to(backend.DSQL), route: "writers: 2", rows: severalBatches},
	{name: "dsql keyless", targets: to(busyDSQL), route: "writers: 2", rows: severalBatches, keyless: true},
	{name: "dsql small keyless", targets: to(backend.DSQL), rows: 10, keyless: true},
	{name: "dsql undo", targets: to(backend.DSQL), route: "writers: 2", rows: severalBatches, refused: true},
	{name: "dsql keyless refused", targets: to(backend.DSQL), route: "writers: 2", rows: severalBatches, keyless: true, refused: true, crowded: true},
	{name: "dsql keyless undo", targets: to(backend.DSQL, backend.DSQL), route: "writers: 2", rows: severalBatches, keyless: true, refused: true},
	{name: "dsql upsert undo", targets: to(backend.DSQL), route: "writers: 2, on_conflict: update", rows: severalBatches, merges: true, refused: true, crowded: true},
	{name: "dsql refresh undo", targets: to(backend.DSQL), route: "writers: 2", rows: severalBatches, refresh: true, refused: true},
	{name: "dsql keyless refresh undo", targets: to(backend.DSQL), route: "writers: 2", rows: severalBatches, keyless: true, refresh: true, refused: true},
	{name: "dsql stream keyless", targets: to(backend.DSQL), route: "writers: 2, commit: stream", rows: 2 * severalBatches, keyless: true},
	{name: "dsql upsert", targets: to(backend.DSQL), route: "writers: 2, on_conflict: update", rows: severalBatches, merges: true},
	{name: "postgres and mysql upsert", targets: to(backend.Postgres, backend.MySQL), route: "on_conflict: update", rows: 300, merges: true, crowded: true},
	{name: "dynamodb and dsql upsert", targets: to(backend.DynamoDB, backend.DSQL), route: "on_conflict: update", rows: 220, merges: true},
	{name: "postgres", targets: to(backend.Postgres), rows: 300, clashes: true},
	{name: "sqlite and mariadb refresh", targets: to(backend.SQLite, backend.MariaDB), rows: 300, refresh: true},
	{name: "mysql keyless", targets: to(backend.MySQL), rows: 300, keyless: true},
	{name: "mysql writers", targets: to(backend.MySQL), route: "writers: 2", rows: severalBatches},
	{name: "redshift keyless", targets: to(backend.Redshift), rows: 300, keyless: true},
	{name: "redshift keyless refresh", targets: to(backend.Redshift), rows: 300, keyless: true, refresh: true, crowded: true},
	{name: "redshift refresh with mysql", targets: to(backend.MySQL, backend.Redshift), rows: 300, refresh: true},
	{name: "dynamodb", targets: to(backend.DynamoDB), rows: 220},
	{name: "dynamodb refresh with postgres", targets: to(backend.DynamoDB, backend.Postgres), rows: 220, refresh: true, crowded: true},
	{name: "fan-out keyless", targets: to(backend.Postgres, backend.DSQL, backend.MySQL), rows: severalBatches, keyless: true},
}

const refusedValue = "refused"

func TestEveryRowIsStoredOnce(t *testing.T) {
	sample := map[bool]int{false: 3, true: 5}[backend.Exhaustive] // faults a job
	seed, _ := strconv.ParseUint(os.Getenv("COPYFAN_SEED"), 10, 64)
	chosen := regexp.MustCompile(os.Getenv("COPYFAN_FAULTS"))
	for n, j := range jobs {
		t.Run(j.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, j)
			steps := s.try(j, fault{name: "no fault"}, 0)
			type trial struct {
				fault fault
				step  int
			}
			var trials []trial
			for step := 1; step <= steps; step++ {
				for _, f := range faults {
					if chosen.MatchString(f.name) {
						trials = append(trials, trial{f, step})
					}
				}
			}
			rand.New(rand.NewPCG(seed, uint64(n))).Shuffle(len(trials), func(a, b int) { trials[a], trials[b] = trials[b], trials[a] })
			if limit, err := strconv.Atoi(os.Getenv("COPYFAN_CRASH")); err == nil {
				trials = trials[:min(limit, len(trials))]
			} else if os.Getenv("COPYFAN_CRASH") != "all" {
				trials = trials[:min(sample, len(trials))]
			}
			for _, trial := range trials {
				s.try(j, trial.fault, trial.step)
			}
			t.Logf("%d faults over %d steps", len(trials), steps)
		})
	}
}

// input returns rows as psql sends them, and as the backends show them.
func input(first, count int, label string) (text string, rows []string) {
	var lines strings.Builder
	for id := first; id < first+count; id++ {
		v := fmt.Sprintf("%s %d %s", label, id, strings.Repeat("x", 60))
		fmt.Fprintf(&lines, "%d\t%s\n", id, v)
		rows = append(rows, fmt.Sprintf("%d|%s", id, v))
	}
	return lines.String(), rows
}

func withRefusedRow(text string, id int) string {
	line := fmt.Sprintf("\n%d\t", id)
	before, after, _ := strings.Cut(text, line)
	_, after, _ = strings.Cut(after, "\n")
	return before + line + refusedValue + "\n" + after
}

func (s *site) load(table backend.Table, text string, refresh bool) rig.Result {
	var args []string
	if refresh {
		args = []string{"-1", "-c", "TRUNCATE " + table.Name}
	}
	return s.proxy.Psql(text, append(args, "-c", `\copy `+table.Name+" from pstdin")...)
}

// try runs a job with one fault, reruns it as its user would, and returns how many steps it had.
func (s *site) try(j job, f fault, step int) int {
	t := s.t
	when := fmt.Sprintf("%s at step %d", f.name, step)
	table := s.createTable(j)
	oldText, old := input(-2, 3, "old")
	if j.refresh || j.merges {
		oldText, old = input(-j.rows/2, j.rows, "old") // half of them are overwritten
	}
	s.load(table, oldText, false).OK(t)
	s.expectTidy(when + ", before the job")
	text, want := input(1, j.rows, "new")
	if j.merges {
		want = append(want, old[:j.rows/2+1]...)
	} else if !j.refresh {
		want = append(want, old...)
	}

	first := text
	if j.refused {
		first = withRefusedRow(text, j.rows-1)
	}
	stopOutside := func() {}
	if s.outside = nil; !j.refresh || j.refused { // a refresh that commits rightly removes some of its rows
		stopOutside = s.writeOutside(table)
	}
	s.arm(f, step)
	result := s.load(table, first, j.refresh)
	for deadline := time.Now().Add(150 * time.Millisecond); !s.proxy.Exited() && len(s.unsettled()) > 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond) // tidying up has steps too
	}
	steps := s.arm(fault{}, 0)
	s.mend()
	stopOutside()

	if j.refused && result.ExitCode == 0 {
		t.Fatalf("%s: a load with a refused row succeeded", when)
	}
	if j.refused {
		s.expectTidy(when + ", after the refusal")
		s.expectRows(when+", after the refusal", table, old)
	}
	if j.refresh {
		s.outside = nil
	}
	answered := result.ExitCode == 0
	for runs := 1; result.ExitCode != 0; runs++ {
		if j.clashes && strings.Contains(result.Stderr, "23505") {
			break
		}
		if result = s.load(table, text, j.refresh); runs == 3 && result.ExitCode != 0 {
			t.Fatalf("%s: reruns keep failing: %s\n%s", when, result.Stderr, s.recentLog())
		}
	}
	s.expectRows(when, table, want)
	if answered && (strings.HasPrefix(f.name, "kill") || f.name == "pause") {
		// Its process may have died, or lost the load, between answering and recording so. copyfan
		// rightly keeps such a load, for a rerun that here never comes.
		s.forget("done (unanswered)")
	}
	s.markerMayStay = s.markerMayStay || j.clashes && f.name == killAndFlush
	s.expectTidy(when)
	s.expectRows(when+", once settled", table, want)
	return steps
}

// forget drops the loads that come to rest in a state, as an operator would.
func (s *site) forget(state string) {
	rig.Eventually(s.t, "the loads to be settled", func() bool {
		for _, id := range s.unsettled() {
			if strings.Contains(s.proxy.Run("loads", id).Stdout, state) {
				s.proxy.Run("forget", id)
			}
		}
		return len(s.unsettled()) == 0
	})
}

func (s *site) expectTidy(when string) {
	s.t.Helper()
	left := s.unsettled()
	for deadline := time.Now().Add(40 * time.Second); len(left) > 0 && time.Now().Before(deadline); left = s.unsettled() {
		time.Sleep(20 * time.Millisecond)
	}
	if len(left) > 0 {
		s.t.Fatalf("%s: loads are left:\n%s\n%s", when, s.proxy.Run("loads", left[0]).Stdout, s.recentLog())
	}
	if s.markerMayStay {
		return
	}
	var markers []string
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		markers = nil
		for _, b := range s.backends {
			markers = slices.Concat(markers, b.Leftovers(s.t))
		}
		if len(markers) == 0 {
			return
		}
	}
	s.t.Fatalf("%s: left in the targets: %q\n%s", when, markers, s.recentLog())
}
