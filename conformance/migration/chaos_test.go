package migration

import (
	"cmp"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

var mainTargets = map[string]func(testing.TB) *backend.Backend{
	"dsql": backend.DSQL, "dynamodb": backend.QuietDynamoDB, "mysql": backend.MySQL, "redshift": backend.Redshift,
}

// A trial is a migration under load, with faults at seeded moments.
type trial struct {
	targets   []string
	faults    int // in the copy, and as many again as it follows
	customers int
	accounts  int // of pgbench, which does not run with 0
}

// TestKillsAndRestarts is one small trial on a route with the four main targets. COPYFAN_MIGRATIONS
// is the number of faults in long ones, which also take each target on its own.
func TestKillsAndRestarts(t *testing.T) {
	t.Parallel()
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("COPYFAN_SEED"), "1"), 10, 64)
	must(t, err)
	all := []string{"dsql", "dynamodb", "mysql", "redshift"}
	faults, _ := strconv.Atoi(os.Getenv("COPYFAN_MIGRATIONS"))
	if faults == 0 {
		trial{targets: all, faults: 2, customers: 40}.run(t, seed)
		return
	}
	for i, name := range all {
		t.Run(name, func(t *testing.T) { trial{[]string{name}, faults, 2000, 20_000}.run(t, seed*10+uint64(i)) })
	}
	t.Run("all", func(t *testing.T) { trial{all, faults, 500, 2000}.run(t, seed) })
}

func (tr trial) run(t *testing.T, seed uint64) {
	source, targets := rig.PrivateSource(t), map[string]*backend.Backend{}
	for _, name := range tr.targets {
		targets[name] = mainTargets[name](t)
	}
	s := newSite(t, source.URL, targets)
	s.write(strings.ReplaceAll(shop, "$n", strconv.Itoa(tr.customers)))
	tables, pgbench := shopTables, func() *process { return nil }
	if tr.accounts > 0 {
		tables, pgbench = slices.Concat(shopTables, pgbenchTables), s.preparePgbench(tr.accounts)
	}
	stopWork, bench := work(t, s.source, seed, 10*time.Millisecond), pgbench()
	random := rand.New(rand.NewPCG(seed, 2))
	small := []string{"--part-bytes", strconv.Itoa(400 * tr.customers), "--batch-bytes", "20000"}
	p := s.start(append(small, "--follow")...)
	for i := range 2 * tr.faults {
		if i >= tr.faults {
			p.await("Following")
		} else {
			p.await("Plan for")
		}
		pause := func() {
			time.Sleep(time.Duration(random.IntN(300*min(tr.faults, 6))) * time.Millisecond)
			p.requireRunning()
		}
		if pause(); i == tr.faults || random.IntN(4) == 0 {
			source.Crash()
			bench = pgbench()
			pause()
		}
		if i == 2*tr.faults-1 {
			s.write("ALTER TABLE customers ADD rank integer NOT NULL DEFAULT 3")
			tables = append([]backend.Table{{Name: "customers", Columns: slices.Concat(tables[0].Columns, columns("rank integer"))}}, tables[1:]...)
			small = nil // batches so small might never catch up with the workload
		}
		if i != tr.faults {
			p.kill()
			p = s.start(append(small, "--follow")...)
		}
	}
	p.await("Following")
	if tr.accounts > 0 {
		s.awaitSlot()
		live := start(t, s.Command("diff", "--from", s.source)) // which takes no row in flight for a difference
		<-live.done
		equal(t, live.cmd.ProcessState.String(), "exit status 0")
		t.Log(live.log())
		bench.kill()
	}
	if committed := stopWork(); committed < 20 {
		t.Errorf("only %d transactions committed", committed)
	}
	s.run("migrate", "--cutover").OK(t)
	equal(t, strconv.Itoa(p.wait()), "0")
	s.compare(tables...)
	equal(t, s.write("SELECT count(*) FROM pg_replication_slots; SELECT count(*) FROM pg_publication"), "0 0")
	if report := s.run("diff").OK(t); strings.Count(report, "no difference") != len(tables)*len(targets) {
		t.Errorf("diff has not compared each table in each target:\n%s", report)
	}
	s.plantAndRepair(tables)
}

func (s *site) awaitSlot() {
	rig.Eventually(s.t, "the slot is in use", func() bool {
		return s.write("SELECT count(*) FROM pg_replication_slots WHERE active AND NOT temporary") == "1"
	})
}

// preparePgbench returns a function that starts pgbench.
func (s *site) preparePgbench(accounts int) func() *process {
	program := rig.Program(s.t, "pgbench")
	rig.Run(s.t, exec.Command(program, "-i", "-q", s.source)).OK(s.t)
	s.write("DELETE FROM pgbench_accounts WHERE aid > " + strconv.Itoa(accounts) + "; ALTER TABLE pgbench_history REPLICA IDENTITY FULL")
	return func() *process { return start(s.t, exec.Command(program, "-n", "-c2", "-R200", "-T3600", s.source)) }
}

// plantAndRepair makes differences of each kind, in the source, so that every target has them.
func (s *site) plantAndRepair(tables []backend.Table) {
	changed := s.write("UPDATE customers SET bio = concat(bio, '!') WHERE id = (SELECT min(id) FROM customers) RETURNING id")
	missing := s.write("INSERT INTO customers (email) VALUES ('planted') RETURNING id")
	extra := s.write("DELETE FROM orders WHERE id = (SELECT min(id) FROM orders) RETURNING 'region=' || region || ', id=' || id")
	s.write("INSERT INTO visits TABLE visits UNION ALL SELECT 0, '' LIMIT 1") // a second copy of a row, unless the workload has left none
	report := s.fails("diff")
	for name := range s.targets {
		for table, finding := range map[string]string{
			"customers": "1 missing, 0 extra, 1 changed\n  changed id=" + changed + " in bio\n  missing id=" + missing + "\n",
			"orders":    "0 missing, 1 extra, 0 changed\n  extra   " + extra + "\n",
			"visits":    "1 missing, 0 extra, 0 changed\n",
		} {
			contains(s.t, report, "public."+table+" in "+name+": "+s.write("SELECT count(*) FROM "+table)+" rows, "+finding)
		}
	}
	s.run("diff", "--repair").OK(s.t)
	s.compare(tables...)
}
