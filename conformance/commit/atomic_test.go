package commit

import (
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"copyfan/conformance/rig"
	"copyfan/conformance/standin/dsql"
)

const family = `CREATE TABLE t (id int PRIMARY KEY, v text CHECK (v <> 'bad'));
	CREATE TABLE child (id int PRIMARY KEY REFERENCES t, v text CHECK (v <> 'bad'))`

func script(statements ...string) string { return strings.Join(statements, "\n") + "\n" }

func inline(table, rows string) string { return "COPY " + table + " FROM stdin;\n" + rows + `\.` }

func TestTransactionOverTablesKeepsItsOrderAndIsUndoneWhole(t *testing.T) {
	s := newSite(t, family, routeAll(""))
	refresh := func(n int, children string) string {
		return script("BEGIN;", "TRUNCATE t, child;", inline("t", lines(n, nil)), inline("child", children), "SELECT count(*) FROM child;", "COMMIT;")
	}
	if out := s.Psql(refresh(4000, lines(3500, nil)), "-At").OK(t); !strings.Contains(out, "\n3500\nCOMMIT") {
		t.Errorf("the count did not see the transaction's rows: %s", out)
	}
	failed(t, s.Psql(refresh(7000, lines(7000, map[int]string{6999: "6999\tbad"}))), "23514", "line 6999")
	s.expectOnce(4000)
	s.expect("SELECT count(*) FROM child", "3500")
	failed(t, s.Psql("", "-c", "TRUNCATE t"), "0A000", "child")
	s.expectTidy()
}

func TestRepeatedKeyIsRefusedBeforeAnyWrite(t *testing.T) {
	s := newSite(t, keyed, routeAll(""))
	failed(t, s.copy(lines(9000, nil)+"0017\tagain\n"), "23505", "line 9001", "line 17")
	if commits := s.cluster.Stats().Commits; commits != 0 {
		t.Errorf("%d batches were written", commits)
	}
}

func TestFullSpoolFailsTheLoadCleanly(t *testing.T) {
	s := newSite(t, keyed, routeAll("")+"spool: {quota: 1500kB}\n")
	failed(t, s.copy(lines(100_000, nil)), "53100", "spool.quota")
	s.copy(lines(4000, nil)).OK(t)
	s.expectOnce(4000)
	s.expectTidy()
}

func TestRefreshesOfOneTableTakeTurns(t *testing.T) {
	s := newSite(t, keyless, routeAll(""))
	var clients sync.WaitGroup
	for range 3 {
		clients.Go(func() {
			if r := s.Psql(lines(3500, nil), "-1", "-c", "TRUNCATE t", "-c", copyT); r.ExitCode != 0 {
				t.Error(r.Stderr)
			}
		})
	}
	clients.Wait()
	s.expectOnce(3500)
}

func TestIdenticalLoadsFromLiveClientsAllLand(t *testing.T) {
	s := newSite(t, keyless, routeAll(""))
	var clients sync.WaitGroup
	for range 6 {
		clients.Go(func() {
			if r := s.copy(lines(10, nil)); r.ExitCode != 0 {
				t.Error(r.Stderr)
			}
		})
	}
	clients.Wait()
	s.expect("SELECT count(*) FROM t", "60")
}

// pauseAt holds the n'th commit until release is called, and reports when it has arrived.
func (s *site) pauseAt(n int) (arrived <-chan struct{}, release func()) {
	here, gate := make(chan struct{}), make(chan struct{})
	s.cluster.OnCommit(func(commit int) dsql.Fault {
		if commit == n {
			close(here)
			<-gate
		}
		return dsql.None
	})
	release = sync.OnceFunc(func() { close(gate) })
	s.t.Cleanup(release)
	return here, release
}

func TestClientThatHungUpIsJoinedByItsRerun(t *testing.T) {
	s := newSite(t, keyless, routeAll("writers: 1"))
	arrived, release := s.pauseAt(2)
	client := rig.PsqlCommand(t, s.URL(), "-c", copyT)
	client.Stdin = strings.NewReader(lines(7000, nil))
	if err := client.Start(); err != nil {
		t.Fatal(err)
	}
	<-arrived
	_ = client.Process.Kill()
	_ = client.Wait()
	release()
	if r := s.copy(lines(7000, nil)); !strings.Contains(r.OK(t), "COPY 7000") || !strings.Contains(r.Stderr, "already stored") {
		t.Errorf("got %+v", r)
	}
	s.expectOnce(7000)
	s.expectTidy()
}

func TestRerunIsJoinedAlthoughItsNowIsLater(t *testing.T) {
	s := newSite(t, keyless+"; CREATE TABLE runs (id int PRIMARY KEY, v text, w int, at timestamptz); INSERT INTO runs VALUES (1)", routeAll("writers: 1"))
	job := func(set string) string {
		return script("BEGIN;", inline("t", lines(7000, nil)), "INSERT INTO runs (id, w) VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET at = now(), "+set+"; COMMIT")
	}
	arrived, release := s.pauseAt(2)
	go func() { <-arrived; s.Kill(); release() }()
	failed(t, s.Psql(job("v = 'a'")), "connection")
	s.Restart()

	for _, next := range []struct{ set, stored string }{
		{"v = 'b'", "(14000,b)"},                 // another job
		{"v = 'a', w = excluded.w", "(21000,a)"}, // and another
		{"v = 'a'", "(21000,a)"},
	} {
		s.Psql(job(next.set)).OK(t)
		s.expect("SELECT (count(*), min(runs.v)) FROM t, runs", next.stored)
	}
}

// TestRerunWhoseUpdateMeetsOtherRows cannot tell the rerun from a new job, so it may neither double the rows nor drop the update.
func TestRerunWhoseUpdateMeetsOtherRows(t *testing.T) {
	s := newSite(t, keyless+"; CREATE TABLE runs (id int PRIMARY KEY, n int); INSERT INTO runs VALUES (1, 0)", routeAll("writers: 1"))
	job := func(rows int) string {
		return script("BEGIN;", inline("t", lines(rows, nil)), "UPDATE runs SET n = n + 1; COMMIT")
	}
	const stored = "SELECT (count(*), min(runs.n)) FROM t, runs"
	arrived, release := s.pauseAt(2)
	go func() { <-arrived; s.Kill(); release() }()
	failed(t, s.Psql(job(7000)), "connection")
	s.Restart()

	refusal := s.Psql(job(7000))
	failed(t, refusal, "55000")
	s.expect(stored, "(7000,1)")
	s.Psql(job(10)).OK(t) // another job
	s.expect(stored, "(7010,2)")
	_, id, _ := strings.Cut(refusal.Stderr, "copyfan forget ")
	id, _, _ = strings.Cut(id, "`")
	s.Run("forget", id).OK(t)
	s.Psql(job(7000)).OK(t)
	s.expect(stored, "(14010,3)")
}

func TestAnswerThatTheNetworkLostIsJoinedByItsRerun(t *testing.T) {
	s := newSite(t, keyless, routeAll("writers: 1"))
	arrived, release := s.pauseAt(2)
	client := rig.Connect(t, s.URL()).PgConn()
	socket := client.Conn().(*net.TCPConn)
	gaveUp := make(chan error)
	go func() {
		_, err := client.CopyFrom(t.Context(), strings.NewReader(lines(7000, nil)), "COPY t FROM STDIN")
		gaveUp <- err
	}()
	<-arrived
	rig.Deafen(t, socket)
	release()
	rig.Eventually(t, "the answer to be sent", func() bool { return strings.Contains(s.Log(), "load ended") })
	time.Sleep(time.Second) // several of TCP's timeouts

	// The rerun gets to its commit while the first answer could still arrive.
	rerun := make(chan rig.Result)
	go func() { rerun <- s.copy(lines(7000, nil)) }()
	time.Sleep(time.Second)
	_ = socket.SetLinger(0)
	_ = socket.Close()
	if err := <-gaveUp; err == nil {
		t.Fatal("the client got its answer")
	}
	if r := <-rerun; !strings.Contains(r.OK(t), "COPY 7000") || !strings.Contains(r.Stderr, "already stored") {
		t.Errorf("got %+v", r)
	}
	s.expectOnce(7000)
	s.expectTidy()
}

func TestOperatorUndoesAnInterruptedLoad(t *testing.T) {
	s := newSite(t, keyed, routeAll("writers: 1")+"lease: 1s\n")
	arrived, release := s.pauseAt(2)
	go func() { <-arrived; s.Kill(); release() }()
	failed(t, s.copy(lines(7000, nil)), "connection")
	listed := s.Run("loads").OK(t)
	if !strings.Contains(listed, "committing") {
		t.Fatalf("got %s", listed)
	}
	s.Run("undo", loadID.FindString(listed)).OK(t)
	s.expect("SELECT count(*) FROM t", "0")
	s.expectTidy()
}

func TestRecoveryFinishesAnUpsertWithItsConstants(t *testing.T) {
	s := newSite(t, keyed+"; INSERT INTO t SELECT generate_series(1, 7000, 2), 'old'", routeAll("writers: 1"))
	arrived, release := s.pauseAt(2)
	go func() { <-arrived; s.Kill(); release() }()
	failed(t, s.Psql("INSERT INTO t VALUES "+repeated(",(#, 'new')", 1, 7000)[1:]+" ON CONFLICT (id) DO UPDATE SET v = 'set'"), "connection")
	s.Restart()
	s.expectTidy()
	s.expect("SELECT count(*) FROM t WHERE v = CASE id % 2 WHEN 1 THEN 'set' ELSE 'new' END", "7000")
}

func TestRedisOutageRefusesNewLoadsAndSparesCommittedOnes(t *testing.T) {
	redis := rig.StartRedis(t)
	s := newSite(t, keyed, routeAll("writers: 1")+"lease: 1s\nredis: "+redis.URL+"\n")
	arrived, release := s.pauseAt(1)
	go func() { <-arrived; redis.Stop(); release() }()
	s.copy(lines(7000, nil)).OK(t)
	failed(t, s.copy("0\tx\n"), "57P03", "ledger")
	s.expectOnce(7000)
	redis.Restart()
	s.expectTidy()
	if listed := s.Run("loads").OK(t); !strings.Contains(listed, "done ") || strings.Contains(listed, "unanswered") {
		t.Errorf("got %s", listed)
	}
}

func TestUndoSparesTheRowOfAnUpsertThatCameMeanwhile(t *testing.T) {
	s := newSite(t, keyed, routeAll("writers: 1"))
	arrived, release := s.pauseAt(2)
	var clients sync.WaitGroup
	var refused, upsert rig.Result
	clients.Go(func() { refused = s.copy(lines(7000, badLine)) })
	<-arrived
	clients.Go(func() { upsert = s.Psql("1\tmine\n", "-c", "SET copyfan.on_conflict = update", "-c", copyT) })
	rig.Eventually(t, "the upsert waits", func() bool { return strings.Contains(s.Run("loads").Stdout, "waits for") })
	release()
	clients.Wait()
	failed(t, refused, "23514")
	upsert.OK(t)
	s.expect("SELECT string_agg(v, ',') FROM t", "mine")
}

func TestRedisOverTLS(t *testing.T) {
	url, trust := rig.RedisOverTLS(t)
	s := newSite(t, keyed, routeAll("")+"redis: "+url+"\n")
	failed(t, s.copy(lines(3, nil)), "57P03", "certificate")
	s.Restart("SSL_CERT_FILE=" + trust)
	s.copy(lines(3, nil)).OK(t)
	s.expectOnce(3)
}
