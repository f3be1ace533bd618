package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"copyfan/fanout"
	"copyfan/fanout/ledger"
	enginePlan "copyfan/fanout/plan"
	"copyfan/fanout/spool"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// These tests stage single faults that a real process cannot be made to meet at will.

// A stage has one keyed table in an optimistic database, and engines whose ledger and target a test can wrap.
type stage struct {
	*run
	t     *testing.T
	table *table
}

func onStage(t *testing.T, play func(*stage)) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		d := newDatabase("occ", optimistic)
		d.tables["t"] = &targets.Table{Name: targets.Name{Table: "t"}, Columns: columns, Key: []string{"id"}}
		s := &stage{t: t, table: &table{in: []*database{d}}, run: &run{random: rand.New(rand.NewPCG(0, 0)), spoolDir: dir, ledger: NewLedger(time.Hour)}}
		s.world, s.table.Name, s.table.Places = &world{started: time.Now(), over: make(chan struct{})}, "public.t", []enginePlan.Place{{Target: "occ", Name: d.tables["t"].Name}}
		defer s.stop()
		play(s)
	})
}

func (s *stage) start(change func(*fanout.Config)) *replica {
	p := s.newProcess("replica")
	shared, _ := spool.Open(s.spoolDir, 0, nil)
	cfg := fanout.Config{
		Targets: map[string]targets.Target{"occ": s.table.in[0].from(p)}, Ledger: remoteLedger{s.ledger, p}, Spool: shared, Log: zap.NewNop(), Owner: p.name, Lease: lease,
	}
	change(&cfg)
	life := &replica{process: p, engine: fanout.New(cfg)}
	s.lives = append(s.lives, life)
	life.engine.Recover()
	return life
}

// load has two batches, of which the second may be refused.
func (s *stage) load(life *replica, first int, last string) error {
	insert := statement{table: s.table, conflict: targets.ConflictError}
	for id := first; id < first+2*maxTxRows; id++ {
		insert.rows = append(insert.rows, row{id: strconv.Itoa(id), v: "v"})
	}
	insert.rows[len(insert.rows)-1].v = last
	receipt, err := (&job{name: strconv.Itoa(first), statements: []statement{insert}}).run(context.Background(), s.world, life.engine.Begin(fanout.Client{}))
	if receipt != nil {
		receipt.Answered(heard{})
	}
	return err
}

func (s *stage) expectRows(n int) {
	s.t.Helper()
	if got := len(s.table.in[0].contents("t")); got != n {
		s.t.Errorf("the table has %d rows, want %d", got, n)
	}
}

type hookedLedger struct {
	ledger.Ledger
	before func(id string)
}

func (l hookedLedger) Put(ctx context.Context, u ledger.Update) (ledger.Reply, error) {
	l.before(u.Record.ID)
	return l.Ledger.Put(ctx, u)
}

type hookedTarget struct {
	targets.Transactional
	before func(call string)
}

func (h hookedTarget) Begin(ctx context.Context, opts targets.TxOptions) (targets.Tx, error) {
	h.before("begin")
	return h.Transactional.Begin(ctx, opts)
}

func (h hookedTarget) Markers(ctx context.Context, load, prefix string, visit func(targets.Marker)) error {
	h.before("markers")
	return h.Transactional.Markers(ctx, load, prefix, visit)
}

func hookTarget(before func(call string)) func(*fanout.Config) {
	return func(cfg *fanout.Config) {
		cfg.Targets["occ"] = hookedTarget{cfg.Targets["occ"].(targets.Transactional), before}
	}
}

func TestOneSlowRenewalCostsNoOtherLoadItsLease(t *testing.T) {
	onStage(t, func(s *stage) {
		var slow atomic.Value
		life := s.start(func(cfg *fanout.Config) {
			cfg.Ledger = hookedLedger{cfg.Ledger, func(id string) {
				if id == slow.Load() {
					time.Sleep(3 * lease)
				}
			}}
		})
		var ids []string
		for range 3 {
			txn := life.engine.Begin(fanout.Client{})
			if _, err := txn.LockToWrite(s.t.Context(), s.table.Destination); err != nil {
				s.t.Fatal(err)
			}
			ids = append(ids, txn.Progress().ID)
		}
		slow.Store(ids[1])
		time.Sleep(2 * lease)
		for i, id := range ids {
			if r, err := s.ledger.Get(s.t.Context(), id); err != nil || r.Leased == (i == 1) {
				s.t.Errorf("load %d: %+v, %v", i, r, err)
			}
		}
	})
}

func TestRecoveryTakesOverHundredsOfSlowLoads(t *testing.T) {
	onStage(t, func(s *stage) {
		const loads = 200
		first := s.start(hookTarget(func(string) { <-s.over }))
		for n := range loads {
			s.work.Go(func() { _ = s.load(first, 100*n, "v") })
		}
		time.Sleep(3 * time.Minute) // they queue for the target
		first.kill()
		next := s.start(func(cfg *fanout.Config) {
			cfg.Ledger = hookedLedger{cfg.Ledger, func(string) { time.Sleep(200 * time.Millisecond) }}
		})
		open, _ := s.ledger.Find(s.t.Context(), ledger.OpenTag)
		if i := slices.IndexFunc(open, func(r *ledger.Record) bool { return r.Fence == 1 }); i >= 0 || len(open) == 0 {
			s.t.Errorf("of %d loads, number %d was not taken over before clients were served", len(open), i)
		}
		time.Sleep(time.Minute)
		s.expectRows(loads * 2 * maxTxRows)
		if running := next.engine.Running(); len(running) > 0 {
			s.t.Errorf("%d loads are still running", len(running))
		}
	})
}

func TestAPanicEndsNeitherTheProcessNorTheLoadsChances(t *testing.T) {
	for _, call := range []string{"begin", "markers"} { // in the commit, and in its undo
		onStage(t, func(s *stage) {
			var broken atomic.Bool
			life := s.start(hookTarget(func(made string) {
				if made == call && broken.Load() {
					panic(fmt.Sprint("a fault in ", made))
				}
			}))
			broken.Store(true)
			if err := s.load(life, 0, "bad"); !pgerr.Is(err, pgerr.InternalError, pgerr.CheckViolation) {
				s.t.Errorf("%s: got %v", call, err)
			}
			time.Sleep(4 * lease) // recovery meets it too
			broken.Store(false)
			if err := s.load(life, 0, "v"); err != nil {
				s.t.Errorf("%s: %v", call, err)
			}
			s.expectRows(2 * maxTxRows)
		})
	}
}

// forgetfulLedger has lost its data by the time that any one record is asked for.
type forgetfulLedger struct{ ledger.Ledger }

func (forgetfulLedger) Get(context.Context, string) (*ledger.Record, error) {
	return nil, ledger.ErrNotFound
}

func TestARerunDoesNotCommitWhenTheLedgerLosesItsFirstRun(t *testing.T) {
	onStage(t, func(s *stage) {
		s.table.in[0].tables["t"].Key = nil
		life := s.start(func(cfg *fanout.Config) { cfg.Ledger = forgetfulLedger{cfg.Ledger} })
		insert := &job{name: "job", statements: []statement{{table: s.table, conflict: targets.ConflictError, rows: []row{{id: "1", v: "v"}}}}}
		receipt, err := insert.run(s.t.Context(), s.world, life.engine.Begin(fanout.Client{}))
		if err != nil {
			s.t.Fatal(err)
		}
		receipt.Unanswered()
		rerun := life.engine.Begin(fanout.Client{Notify: func(pgerr.Notice) {}})
		if _, err = insert.run(s.t.Context(), s.world, rerun); !pgerr.Is(err, pgerr.SerializationFailure) {
			s.t.Errorf("got %v", err)
		}
		s.expectRows(1)
	})
}

func TestARerunThatJoinedAndWasNotAnsweredOutlivesTheLedger(t *testing.T) {
	onStage(t, func(s *stage) {
		s.table.in[0].tables["t"].Key = nil
		life := s.start(func(*fanout.Config) {})
		insert := &job{name: "job", statements: []statement{{table: s.table, conflict: targets.ConflictError, rows: []row{{id: "1", v: "v"}}}}}
		for run := range 3 {
			if run == 2 {
				s.ledger.Flush()
			}
			receipt, err := insert.run(s.t.Context(), s.world, life.engine.Begin(fanout.Client{Notify: func(pgerr.Notice) {}}))
			if err != nil {
				s.t.Fatal(err)
			}
			receipt.Unanswered()
			time.Sleep(lease)
		}
		s.expectRows(1)
	})
}
