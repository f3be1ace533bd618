package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"copyfan/fanout"
	enginePlan "copyfan/fanout/plan"
	"copyfan/fanout/spool"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

const (
	lease = 5 * time.Second
	// patience is far longer than any fault lasts, so no wait that should end is given up.
	patience = 5 * time.Minute
)

// Report says what a run did.
type Report struct {
	// Trace is the same for runs that made the same calls at the same times.
	Trace uint64
	// Counts has how often each outcome, SQLSTATE and fault came up.
	Counts map[string]int
}

// A run is a world with its servers and clients.
type run struct {
	*world
	random    *rand.Rand // only for setting up, and for the goroutine that makes faults
	spoolDir  string
	ledger    *Ledger
	databases []*database
	tables    []*table
	jobs      []*job // the outside program's too

	mu       sync.Mutex
	replicas [2]*replica
	lives    []*replica
	counts   map[string]int
	work     sync.WaitGroup
}

type replica struct {
	*process
	engine *fanout.Engine
	ready  chan struct{}
}

// Run must be called in a synctest bubble, with an empty directory for the spool. log may be nil.
func Run(seed uint64, spoolDir string, log io.Writer) (Report, error) {
	r := &run{random: rand.New(rand.NewPCG(seed, 0)), spoolDir: spoolDir, ledger: NewLedger(time.Hour), counts: map[string]int{}}
	r.world = &world{seed: seed, started: time.Now(), over: make(chan struct{}), log: log}
	r.losses, r.calm = []uint64{0, 5, 30}[r.random.IntN(3)], time.Now().Add(time.Minute)
	r.createTables()
	for i := range r.replicas {
		r.start(i)
	}
	err := r.serve()
	if err == nil {
		err = r.settle()
	}
	if err == nil {
		err = r.check()
	}
	r.world.mu.Lock()
	report := Report{r.trace, r.counts}
	r.log = nil
	r.world.mu.Unlock()
	r.stop()
	return report, err
}

func (r *run) count(what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[what]++
}

func (r *run) createTables() {
	r.databases = []*database{newDatabase("a", locking), newDatabase("b", locking), newDatabase("occ", optimistic), newDatabase("kv", store)}
	for n := range 1 + r.random.IntN(2) {
		t := &table{keyed: r.random.IntN(3) > 0}
		t.Name, t.Writers = "public.t"+strconv.Itoa(n), r.random.IntN(3)
		choices := []int{0, 1, 2, 2, 3}
		if !t.keyed {
			choices = choices[:4]
		}
		for range 1 + r.random.IntN(2) {
			d, name := r.databases[choices[r.random.IntN(len(choices))]], targets.Name{Table: "t" + strconv.Itoa(n)}
			if d.tables[name.Table] != nil {
				continue
			}
			stored := &targets.Table{Name: name, Columns: columns, Checked: r.random.IntN(2) == 0}
			if t.keyed {
				stored.Key = []string{"id"}
			} else if d.kind == optimistic && r.random.IntN(2) == 0 {
				stored.RowID = &rowID
			}
			d.tables[name.Table], t.in, t.Places = stored, append(t.in, d), append(t.Places, enginePlan.Place{Target: d.name, Name: name})
		}
		// A put store cannot update or delete in batches on condition that a row is as it was read.
		t.outside = len(t.in) == 1 && r.random.IntN(3) > 0
		t.addsOnly = t.outside && t.in[0].kind == store
		r.tables = append(r.tables, t)
		r.note("table %s in %v: keyed %t, outside %t, writers %d", t.Name, t.Places, t.keyed, t.outside, t.Writers)
	}
}

// start gives a replica a new life, under its old name.
func (r *run) start(i int) {
	p := r.newProcess("replica" + strconv.Itoa(i))
	all := map[string]targets.Target{}
	for _, d := range r.databases {
		all[d.name] = d.from(p)
	}
	shared, _ := spool.Open(r.spoolDir, 0, nil) // the directory exists
	life := &replica{process: p, ready: make(chan struct{}), engine: fanout.New(fanout.Config{
		Targets: all, Ledger: remoteLedger{r.ledger, p}, Spool: shared, Log: zap.NewNop(), Owner: p.name, Lease: lease, RetryDeadline: patience,
	})}
	r.mu.Lock()
	r.replicas[i], r.lives = life, append(r.lives, life)
	r.mu.Unlock()
	r.work.Go(func() {
		life.engine.Recover()
		close(life.ready)
	})
}

func (r *run) replica(i uint64) *replica {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.replicas[i%2]
}

// serve returns once every client is done, and the faults are over.
func (r *run) serve() error {
	var actors sync.WaitGroup
	for client := range 2 + r.random.IntN(3) {
		var jobs []*job
		for n := range 1 + r.random.IntN(3) {
			jobs = append(jobs, newJob(r.random, fmt.Sprintf("c%dj%d", client, n), r.tables))
		}
		r.jobs = append(r.jobs, jobs...)
		actors.Go(func() {
			for _, j := range jobs {
				r.runToTheEnd(j)
			}
		})
	}
	outside := r.outsideJobs()
	r.jobs = append(r.jobs, outside...)
	actors.Go(func() { r.writeOutside(outside) })
	actors.Go(r.makeFaults)
	done := make(chan struct{})
	r.work.Go(func() {
		actors.Wait()
		close(done)
	})
	select {
	case <-done:
		return nil
	case <-time.After(patience - time.Minute):
		return errors.New("a wait did not end")
	}
}

func (r *run) makeFaults() {
	for range r.random.IntN(4) {
		time.Sleep(time.Duration(r.random.IntN(1 + r.random.IntN(6e8))))
		i := r.random.IntN(2)
		fault := []string{"kill", "pause", "flush"}[r.random.IntN(3)]
		r.note("FAULT %s %d", fault, i)
		r.count(fault)
		switch victim := r.replica(uint64(i)); fault {
		case "kill":
			victim.kill()
			time.Sleep(time.Second + time.Duration(r.random.IntN(int(2*lease))))
			r.start(i)
		case "pause":
			victim.pause(time.Duration(r.random.IntN(int(5 * lease))))
		default:
			r.ledger.Flush()
		}
	}
}

// runToTheEnd runs a job again for as long as its outcome is unknown, and a stream until it is whole.
func (r *run) runToTheEnd(j *job) {
	r.note("JOB %s", j)
	for len(j.attempts) < 4 {
		time.Sleep(time.Duration(r.dice(j.name) % 100e6))
		life := r.replica(r.dice(j.name))
		select {
		case <-life.ready:
		case <-life.killed:
		}
		if isClosed(r.over) {
			return
		}
		if isClosed(life.killed) {
			continue
		}
		a := r.attempt(j, life)
		j.attempts = append(j.attempts, a)
		r.note("ATTEMPT %s on %s: %s %v", j.name, life.name, a.outcome, a.err)
		if r.count(string(a.outcome)); a.err != nil {
			r.count(pgerr.From(a.err).Code)
		}
		if a.outcome != unknown && (a.outcome != failed || !j.streams() && !pgerr.Is(a.err, pgerr.DeadlockDetected, pgerr.SerializationFailure)) {
			return
		}
	}
}

type heard struct{}

func (heard) Arrived() (arrived, known bool) { return true, true }

func (r *run) attempt(j *job, life *replica) *attempt {
	ctx, cancel := context.WithCancelCause(context.Background())
	if j.cancelIn > 0 && j.attempts == nil {
		time.AfterFunc(j.cancelIn, func() { cancel(pgerr.New(pgerr.QueryCanceled, "the client cancelled")) })
	}
	began, result, gone := time.Now(), make(chan attempt, 1), make(chan struct{})
	r.work.Go(func() {
		defer cancel(nil)
		a := attempt{outcome: committed}
		receipt, err := j.run(ctx, r.world, life.engine.Begin(fanout.Client{
			Waiting: func() bool { return !isClosed(gone) },
			Notify: func(n pgerr.Notice) {
				if strings.Contains(n.Message, "already stored") {
					a.outcome = joined
				}
			},
		}))
		if err == nil {
			err = life.travel("answer " + j.name)
		}
		switch {
		case pgerr.Is(err, pgerr.TransactionResolutionUnknown), errors.Is(err, errOver):
			a.outcome, a.err = unknown, err
		case err != nil:
			a.outcome, a.err = failed, err
		case receipt != nil && r.dice(j.name)%8 == 0:
			a.outcome = unknown
			close(gone)
			result <- a // the client does not wait for the load to end
			receipt.Unanswered()
			return
		case receipt != nil:
			defer receipt.Answered(heard{})
		}
		result <- a
	})
	a := attempt{outcome: unknown}
	select {
	case a = <-result:
	case <-life.killed:
	}
	a.began, a.ended = began, time.Now()
	return &a
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// stop lets every goroutine end, those of dead processes too.
func (r *run) stop() {
	close(r.over)
	for _, life := range r.lives {
		if !isClosed(life.killed) {
			life.kill()
		}
	}
	r.work.Wait()
	for _, life := range r.lives {
		life.engine.Close()
	}
	time.Sleep(time.Minute)
}
