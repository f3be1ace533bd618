package ledger_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"copyfan/conformance/sim"
	"copyfan/fanout/ledger"
)

const shared, exclusive = 1, 2

func lockOn(resource string, mode uint32) ledger.Lock {
	return ledger.Lock{Resource: resource, Modes: mode, Conflicts: map[uint32]uint32{shared: exclusive, exclusive: shared | exclusive}[mode]}
}

func update(id string, u ledger.Update) ledger.Update {
	u.Record, u.Lease = record(id, "open"), ledger.In(time.Hour)
	return u
}

func describe(w *ledger.Wait) string {
	if w == nil {
		return "granted"
	}
	return fmt.Sprint("held by ", w.Holders, " behind ", w.Ahead)
}

func testQueue(t *testing.T, l ledger.Ledger) {
	ask := func(id string, mode uint32, want string) {
		t.Helper()
		reply, err := l.Put(t.Context(), update(id, ledger.Update{Request: &ledger.Request{Locks: []ledger.Lock{lockOn("q", mode)}}}))
		if got := describe(reply.Wait); err != nil || got != want {
			t.Fatalf("%s: %s, %v; want %s", id, got, err, want)
		}
	}
	unlock := func(id string) {
		_, err := l.Put(t.Context(), update(id, ledger.Update{Unlock: true}))
		must(t, err)
	}
	ask("q1", shared, "granted")
	ask("q2", shared, "granted")
	ask("q3", exclusive, "held by [q1 q2] behind ")
	ask("q4", shared, "held by [] behind q3")
	if waits, err := l.Waits(t.Context()); err != nil || len(waits) != 2 {
		t.Errorf("the graph is %+v, %v", waits, err)
	}
	unlock("q1")
	unlock("q2")
	ask("q4", shared, "held by [] behind q3")
	ask("q3", exclusive, "granted")
	ask("q4", shared, "held by [q3] behind ")
	unlock("q3")
	ask("q4", shared, "granted")
	unlock("q4")
}

// Every ledger must give the answers of the simulator's, on which the engine is tested.
func testLocksAgainstModel(t *testing.T, l ledger.Ledger) {
	random, model := rand.New(rand.NewPCG(3, 3)), sim.NewLedger(time.Hour)
	pending, waited := map[string]*ledger.Request{}, 0
	for i := range 1500 {
		id := "m" + strconv.Itoa(random.IntN(5))
		var u ledger.Update
		switch choice := random.IntN(10); {
		case choice < 2:
			u.Unlock, u.Keep = true, []string{"", "", "r0"}[random.IntN(3)]
		case choice == 2:
			u.Withdraw = true
		case pending[id] != nil:
			u.Request = pending[id]
			u.Request.Jump = random.IntN(8) == 0
		default:
			u.Request = &ledger.Request{Instant: random.IntN(6) == 0, Reclaim: random.IntN(20) == 0, Passing: []string{"m" + strconv.Itoa(random.IntN(20))}}
			u.Request.Instant = u.Request.Instant && !u.Request.Reclaim
			if u.Request.Instant && random.IntN(2) == 0 {
				u.Request.Site = "target"
			}
			for _, r := range random.Perm(3)[:1+random.IntN(2)] {
				u.Request.Locks = append(u.Request.Locks, lockOn("r"+strconv.Itoa(r), shared<<(random.IntN(4)/3)))
			}
		}
		got, err := l.Put(t.Context(), update(id, u))
		want, _ := model.Put(t.Context(), update(id, u))
		if err != nil || describe(got.Wait) != describe(want.Wait) {
			t.Fatalf("update %d, of %s with %+v: %s, %v; want %s", i, id, u.Request, describe(got.Wait), err, describe(want.Wait))
		}
		if delete(pending, id); got.Wait != nil {
			pending[id], waited = u.Request, waited+1
		}
	}
	if waited < 200 {
		t.Errorf("only %d requests had to wait", waited)
	}
}

func testRevisions(t *testing.T, l ledger.Ledger) {
	ctx := t.Context()
	epoch, err := l.Epoch(ctx)
	must(t, err)
	try := func(id string, revision int64, known bool) error {
		u := update(id, ledger.Update{Epoch: epoch, Known: known})
		u.Record.Revision = revision
		_, err := l.Put(ctx, u)
		return err
	}
	must(t, try("revised", 2, false))
	must(t, try("revised", 2, true))
	if err := try("revised", 1, true); !errors.Is(err, ledger.ErrStale) {
		t.Errorf("an earlier revision: %v", err)
	}
	if err := try("unheard of", 1, true); !errors.Is(err, ledger.ErrLost) {
		t.Errorf("a record that it should have known: %v", err)
	}
}

func testHistory(t *testing.T, l ledger.Ledger) {
	ctx := t.Context()
	id := func(n int) string { return fmt.Sprintf("2%05d", n) }
	must(t, put(ctx, l, record(id(0), "open"), 0))
	_, err := l.Put(ctx, ledger.Update{Record: record("0-content"), Unlisted: true})
	must(t, err)
	for n := 1; n <= ledger.History+300; n++ {
		must(t, put(ctx, l, record(id(n)), 0))
	}
	for name, want := range map[string]error{id(0): nil, "0-content": nil, id(1): ledger.ErrNotFound, id(150): ledger.ErrNotFound, id(310): nil} {
		if _, err := l.Get(ctx, name); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", name, err, want)
		}
	}
	if recent := ids(l.Recent(ctx, 2*ledger.History)); len(recent) > ledger.History+101 || slices.Contains(recent, "0-content") {
		t.Errorf("%d records are listed", len(recent))
	}
}

// Were it not to, a deadlock through a load that took the row first would never be found.
func TestAStalledCallWaitsForLaterHoldersToo(t *testing.T) {
	later := []ledger.Claim{{Resource: "r", Load: "later", Modes: shared, Ticket: 2}}
	r := ledger.Request{Locks: []ledger.Lock{lockOn("r", shared<<1)}, Instant: true}
	if wait := r.Judge("own", 1, later); wait != nil {
		t.Errorf("an instant request waits for %v", wait.Holders)
	}
	if r.Site = "target"; r.Judge("own", 1, later) == nil {
		t.Error("a stalled call waits for nobody")
	}
}
