package bench

import (
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"copyfan/conformance/rig"
)

// migrationCases time `copyfan migrate` and `copyfan diff`, which are programs of their own and not loads through a server.
func migrationCases() []benchCase {
	dump := []baseline{{name: `pg_dump \| psql, through copyfan`, goal: faster(2)}}
	subscription := []baseline{{name: "PostgreSQL's own subscription", goal: faster(2)}}
	reads := []baseline{{name: "COPY TO of each table in turn", goal: within(1.5)}, {name: "of both at once"}}
	return []benchCase{
		{name: "goal/migrate", to: to(dsql), rows: million, command: timeMigrate, baselines: dump},
		{name: "goal/follow", to: to(postgres), rows: million / 2, command: timeFollow, baselines: subscription},
		{name: "goal/diff", to: to(postgres), rows: million, command: timeDiff, baselines: reads},
		{name: "wide/dsql/follow", to: to(dsql), rows: million / 2, command: timeFollow, baselines: []baseline{{name: subscription[0].name}}},
		{name: "tenfold/migrate", to: to(dsql), rows: 10 * million, command: timeMigrate, limit: smallMemory, once: true, diskGB: 10},
		{name: "tenfold/follow", to: to(postgres), rows: 5 * million, command: timeFollow, limit: smallMemory, once: true, diskGB: 10},
		{name: "tenfold/diff", to: to(postgres), rows: 10 * million, command: timeDiff, limit: smallMemory, once: true, diskGB: 10},
	}
}

// A migration is a trial with a source that holds its rows.
type migration struct {
	*trial
	from    string
	profile string
	peak    float64
}

// A command prepares a migration. It returns what comes before each round, and then copyfan's load and each baseline's.
type command func(*migration) (before func(), loads []load)

func (t *trial) runCommand(opts Options) Result {
	m := &migration{trial: t, from: rig.PrivateSource(t).URL}
	if opts.Profile {
		m.profile = filepath.Join(opts.Out, strings.ReplaceAll(t.name, "/", "-")+".pprof")
	}
	m.ask(m.from, t.createTable(nil))
	psqlStream(t, &store{url: m.from})()
	m.ask(m.from, "VACUUM ANALYZE")
	before, loads := t.command(m)
	samples := make([][]sample, 1+len(t.baselines))
	for round := range opts.rounds(t.once) {
		before()
		for turn := range samples {
			i := (round + turn) % len(samples)
			samples[i] = append(samples[i], loads[i]())
		}
	}
	return t.summarize(samples, m.peak)
}

func (m *migration) ask(url, sql string) string {
	return m.output(rig.PsqlCommand(m, url, "-qAtc", sql))
}

// newTarget returns an empty database, and a copyfan that routes to it.
func (m *migration) newTarget() (string, *rig.Copyfan) {
	url := rig.DurablePostgres(m)
	m.ask(url, "CHECKPOINT")
	return url, rig.Configure(m, fmt.Sprintf("targets: {db: {type: %s, url: %q}}\nroutes: [{match: '*', to: [db]}]", m.to[0].name, url))
}

func (m *migration) checkSame(url string) {
	const sum = "SELECT count(*), sum(hashtext(t::text)) FROM " + table + " t"
	if got, want := m.ask(url, sum), m.ask(m.from, sum); got != want {
		m.Fatalf("the target's rows and their sum are %s, and the source's %s", got, want)
	}
}

// copyfan times a command to its end or, with done, until that holds. It is then stopped.
func (m *migration) copyfan(c *rig.Copyfan, done func() bool, args ...string) sample {
	var output strings.Builder
	cmd := c.Command(append(args, "--from", m.from)...)
	cmd.Stdout, cmd.Stderr, cmd.Env = &output, &output, append(cmd.Env, "COPYFAN_CPU_PROFILE="+m.profile)
	start, ended := time.Now(), make(chan error, 1)
	m.check(cmd.Start())
	go func() { ended <- cmd.Wait() }()
	var took sample
	for ; len(ended) == 0; time.Sleep(poll) {
		kibibytes, _ := strconv.ParseFloat(strings.TrimSuffix(procValue(fmt.Sprint(cmd.Process.Pid, "/status"), "VmHWM"), " kB"), 64)
		if m.peak = max(m.peak, kibibytes*1024/1e6); took.wall == 0 && done != nil && done() {
			took.wall = time.Since(start).Seconds()
			m.check(cmd.Process.Signal(syscall.SIGTERM))
		}
	}
	if err := <-ended; err != nil {
		m.Fatalf("copyfan %s: %v\n%s", args[0], err, output.String())
	}
	if done == nil {
		took.wall = time.Since(start).Seconds()
	}
	took.cpu = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	return took
}

const poll = 10 * time.Millisecond

// holds returns a function that asks a database a question.
func (m *migration) holds(url, condition string) func() bool {
	conn := rig.Connect(m, url)
	return func() (yes bool) {
		return conn.QueryRow(m.Context(), "SELECT "+condition).Scan(&yes) == nil && yes
	}
}

func await(done func() bool) {
	for !done() {
		time.Sleep(poll)
	}
}

func timeMigrate(m *migration) (func(), []load) {
	into := func(fill func(*rig.Copyfan) sample) load {
		return func() sample {
			url, c := m.newTarget()
			took := fill(c)
			m.checkSame(url)
			m.ask(url, "DROP TABLE "+table)
			return took
		}
	}
	return func() {}, []load{
		into(func(c *rig.Copyfan) sample { return m.copyfan(c, nil, "migrate") }),
		into(func(c *rig.Copyfan) sample {
			c.Restart()
			defer c.Stop()
			dump, restore := exec.Command(rig.Program(m, "pg_dump"), "--no-owner", m.from), rig.PsqlCommand(m, c.URL())
			var err error
			restore.Stdin, err = dump.StdoutPipe()
			m.check(err)
			return m.timed(func() {
				m.check(dump.Start())
				m.output(restore)
				m.check(dump.Wait())
			})
		}),
	}
}

// backlog makes transactions of ten changes: six updates and a delete of rows picked at random, and three inserts.
const backlog = `DO $$ DECLARE top bigint := (SELECT max(id) FROM loaded); model loaded := (SELECT l FROM loaded l LIMIT 1); pick bigint; BEGIN
	SET synchronous_commit = off;
	FOR i IN 0 .. %d - 1 LOOP
		IF i %% 10 > 6 THEN
			top := top + 1; model.id := top; INSERT INTO loaded VALUES (model.*);
		ELSE LOOP
			pick := 1 + floor(random() * top);
			IF i %% 10 = 6 THEN DELETE FROM loaded WHERE id = pick; ELSE UPDATE loaded SET qty = qty + 1, paid = NOT paid WHERE id = pick; END IF;
			EXIT WHEN FOUND;
		END LOOP; END IF;
		IF i %% 10 = 9 THEN COMMIT; END IF;
	END LOOP;
	model.id := top + 1; INSERT INTO loaded VALUES (model.*);
END $$`

func timeFollow(m *migration) (func(), []load) {
	ours, c := m.newTarget()
	theirs, _ := m.newTarget()
	arrived := func(url string) func() bool {
		return m.holds(url, "max(id) = "+m.ask(m.from, "SELECT max(id) FROM "+table)+" FROM "+table)
	}
	m.copyfan(c, m.holds(m.from, "count(*) > 0 FROM pg_stat_replication WHERE state = 'streaming'"), "migrate", "--follow")
	if m.baselines != nil {
		m.ask(m.from, "CREATE PUBLICATION own FOR TABLE "+table)
		m.ask(theirs, m.createTable(nil))
		m.ask(theirs, "CREATE SUBSCRIPTION own CONNECTION "+literal(m.from)+" PUBLICATION own")
		m.Cleanup(func() { m.ask(theirs, "DROP SUBSCRIPTION own") })
		await(m.holds(theirs, "bool_and(srsubstate = 'r') FROM pg_subscription_rel"))
		m.ask(theirs, "ALTER SUBSCRIPTION own DISABLE")
	}
	m.peak = 0
	return func() { m.ask(m.from, fmt.Sprintf(backlog, m.rows)) }, []load{
		func() sample {
			m.ask(ours, "CHECKPOINT")
			defer m.checkSame(ours)
			return m.copyfan(c, arrived(ours), "migrate", "--follow")
		},
		func() sample {
			m.ask(theirs, "CHECKPOINT")
			defer m.checkSame(theirs)
			defer m.ask(theirs, "ALTER SUBSCRIPTION own DISABLE")
			done, started := arrived(theirs), m.holds(m.from, "active FROM pg_replication_slots WHERE slot_name = 'own'")
			m.ask(theirs, "ALTER SUBSCRIPTION own ENABLE")
			await(started) // its launcher may wait for some seconds
			return m.timed(func() { await(done) })
		},
	}
}

func timeDiff(m *migration) (func(), []load) {
	url, c := m.newTarget()
	m.copyfan(c, nil, "migrate")
	m.ask(url, "VACUUM ANALYZE")
	m.peak = 0
	read := func(atOnce int) load {
		conns := []string{m.from, url}
		return func() sample {
			var group errgroup.Group
			group.SetLimit(atOnce)
			return m.timed(func() {
				for _, url := range conns {
					conn := rig.Connect(m, url).PgConn()
					group.Go(func() error {
						_, err := conn.CopyTo(m.Context(), io.Discard, "COPY "+table+" TO STDOUT")
						return err
					})
				}
				m.check(group.Wait())
			})
		}
	}
	return func() {}, []load{func() sample { return m.copyfan(c, nil, "diff") }, read(1), read(2)}
}
