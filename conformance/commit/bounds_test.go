package commit

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	"copyfan/fanout/ledger"
	"copyfan/fanout/ledger/redisledger"
)

// These tests are of what must not grow faster than the work.

func TestTruncateOfATableMadeWithNoKeyReadsEachRowTwice(t *testing.T) {
	const rows = 20_000
	// In so small a table, the planner would rightly scan.
	s := newSite(t, "DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET enable_seqscan = off', current_database()); END $$", routeAll(""))
	s.Psql("", "-c", "CREATE TABLE t (id int, v text)").OK(t)
	s.copy(lines(rows, nil)).OK(t)
	s.Psql("", "-c", "TRUNCATE t").OK(t)
	s.Stop() // a connection reports its counts when it ends
	const counts = " FROM pg_stat_user_tables WHERE relname = 't'"
	rig.Eventually(t, "every row to be counted as deleted", func() bool { return s.query("SELECT n_tup_del"+counts) == fmt.Sprint(rows) })
	s.expect(fmt.Sprintf("SELECT (seq_tup_read + idx_tup_fetch) / %d <= 2", rows)+counts, "t")
	s.expect("SELECT count(*) FROM t", "0")
}

func TestLongRowsTakeTurns(t *testing.T) {
	t.Parallel()
	proxy := rig.Proxy(t, fmt.Sprintf("targets: {db: %s}\nroutes: [{match: t, to: [db]}]", backend.Postgres(t).Config))
	proxy.Psql("CREATE TABLE t (id int, v text)").OK(t)
	send := func(rows io.Reader) <-chan error {
		conn, done := rig.Connect(t, proxy.URL()).PgConn(), make(chan error, 1)
		go func() {
			_, err := conn.CopyFrom(t.Context(), rows, "COPY t FROM STDIN")
			done <- err
		}()
		return done
	}
	// This is more than the sockets hold, so once it is written, its row has the turn.
	const firstBytes, secondBytes = 20 << 20, 5 << 20
	unfinished, rest := io.Pipe()
	first := send(unfinished)
	if _, err := io.WriteString(rest, "1\t"+strings.Repeat("x", firstBytes)); err != nil {
		t.Fatal(err)
	}
	second := send(strings.NewReader("2\t" + strings.Repeat("x", secondBytes)))
	proxy.Psql("3\tshort\n", "-c", copyT).OK(t)
	select {
	case err := <-second:
		t.Fatalf("the second long row did not wait for the first: %v", err)
	case <-time.After(time.Second):
	}
	if err := errors.Join(rest.Close(), <-first, <-second); err != nil {
		t.Fatal(err)
	}
	if got, want := proxy.Psql("SELECT sum(length(v)) FROM t", "-At").OK(t), fmt.Sprintln(firstBytes+secondBytes+len("short")); got != want {
		t.Errorf("the table has %q bytes, want %q", got, want)
	}
}

func TestLedgerForgetsASettledLoadAndKeepsAPartialOne(t *testing.T) {
	redis := rig.Redis(t)
	s := newSite(t, keyed, routeAll("")+"redis: "+redis)
	s.copy("0\tsettled\n").OK(t)
	settled := loadID.FindString(s.Run("loads").OK(t))
	s.expectTidy()
	s.exec("DELETE FROM t")
	partial := s.leavePartial()

	// Records stand in for the thousands of loads that would come later.
	later, err := redisledger.Open(redis, time.Hour)
	for n := 0; err == nil && n < ledger.History+200; n++ {
		_, err = later.Put(t.Context(), ledger.Update{Record: &ledger.Record{ID: fmt.Sprintf("9%05d", n), Fence: 1, State: ledger.Done}})
	}
	if err != nil {
		t.Fatal(err)
	}
	defer later.Close()
	for id, want := range map[string]error{settled: ledger.ErrNotFound, partial: nil} {
		if _, err := later.Get(t.Context(), id); id == "" || !errors.Is(err, want) {
			t.Errorf("load %q: %v, want %v", id, err, want)
		}
	}
}
