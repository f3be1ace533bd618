// Package sim runs the real engine against targets and a ledger in memory, on the clock of testing/synctest.
//
// Two replicas serve clients whose jobs overlap, beside a program that writes to the targets directly. Replicas are killed and
// paused, replies are lost, commits land late, and the ledger loses its data. What the tables hold at the end is checked against what the clients were told.
// Every delay and fault follows from the seed and the simulated time, so a seed replays its run.
package sim

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"sync"
	"time"

	"copyfan/fanout/declared"
	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
)

// A world is one run.
type world struct {
	seed    uint64
	started time.Time
	over    chan struct{} // closed once the run has been checked
	// losses is how many calls in a thousand fail, for as long as there are faults.
	losses uint64
	calm   time.Time

	log   io.Writer // or nil
	mu    sync.Mutex
	trace uint64 // a sum over every call and its time
}

// dice is a number that follows from the seed, the time and a label.
func (w *world) dice(label string) uint64 {
	h := fnv.New64a()
	_, _ = fmt.Fprint(h, w.seed, time.Since(w.started).Nanoseconds(), label)
	n := h.Sum64() * 0x9e3779b97f4a7c15
	return n ^ n>>31
}

func (w *world) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.log != nil {
		_, _ = fmt.Fprintf(w.log, "%12.6f %s\n", time.Since(w.started).Seconds(), fmt.Sprintf(format, args...))
	}
}

// stable leaves out the random end of a load's ID.
func stable(load string) string { return load[:max(len(load)-len("-random78"), 0)] }

// A process is one life of a replica, or the outside program, as its calls meet the network.
type process struct {
	*world
	name   string
	killed chan struct{}

	mu     sync.Mutex
	paused time.Time // until then
	open   map[*tx]bool
}

func (w *world) newProcess(name string) *process {
	return &process{world: w, name: name, killed: make(chan struct{}), open: map[*tx]bool{}}
}

var errOver = pgerr.New(pgerr.AdminShutdown, "the run is over").WithClass(pgerr.Fatal)

// travel is half of a call. A process that is killed stays in it until the run is over.
func (p *process) travel(label string) error {
	dice := p.dice(p.name + label)
	delay := 50*time.Microsecond + time.Duration(dice%2e6)
	if dice>>32%50 == 0 {
		delay *= 100
	}
	for ; delay > 0; delay = time.Until(p.pausedUntil()) {
		time.Sleep(delay)
		if time.Until(p.pausedUntil()) > 0 {
			time.Sleep(time.Until(p.pausedUntil()) + delay) // so that the calls do not all wake at one instant
		}
	}
	select {
	case <-p.killed:
		<-p.over
		return errOver
	default:
		return nil
	}
}

func (p *process) pausedUntil() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.paused
}

func (p *process) pause(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.paused = time.Now().Add(d)
}

// kill closes the process's connections.
func (p *process) kill() {
	close(p.killed)
	p.mu.Lock()
	open := p.open
	p.open = map[*tx]bool{}
	p.mu.Unlock()
	for t := range open {
		t.end()
	}
}

var errLost = errors.New("the connection was lost")

func lostConnection() error {
	return pgerr.New(pgerr.ConnectionFailure, "%v", errLost).WithClass(pgerr.Unknown).WithCause(errLost)
}

// call makes a request, which may be lost before or after it has its effect.
func (p *process) call(ctx context.Context, label string, effect func() error) error {
	if err := p.travel(label); err != nil {
		return err
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	dice, err := p.dice(p.name+label+"?"), error(nil)
	lost := time.Now().Before(p.calm) && dice%1000 < p.losses
	if !lost || dice>>32%3 > 0 {
		err = effect()
	}
	p.world.mu.Lock()
	p.trace += dice
	logs := p.log != nil
	p.world.mu.Unlock()
	if logs {
		p.note("%s %s: %v, lost %t", p.name, label, err, lost)
	}
	if err := p.travel(label + "!"); err != nil {
		return err
	}
	if lost {
		return lostConnection()
	}
	return err
}

func ask[T any](ctx context.Context, p *process, label string, effect func() (T, error)) (answer T, err error) {
	var got T
	if err = p.call(ctx, label, func() (err error) { got, err = effect(); return err }); err == nil {
		answer = got
	}
	return answer, err
}

// remoteLedger is the ledger as a process reaches it.
type remoteLedger struct {
	*Ledger
	p *process
}

func (l remoteLedger) Epoch(ctx context.Context) (string, error) {
	return ask(ctx, l.p, "epoch", func() (string, error) { return l.Ledger.Epoch(ctx) })
}

func (l remoteLedger) Put(ctx context.Context, u ledger.Update) (ledger.Reply, error) {
	label := fmt.Sprint("put ", stable(u.Record.ID), " ", u.Record.Outline.Phase, " ", u.Request != nil)
	return ask(ctx, l.p, label, func() (ledger.Reply, error) {
		reply, err := l.Ledger.Put(ctx, u)
		if u.Request != nil {
			l.p.note("    %+v: %+v", u.Request, reply.Wait)
		}
		return reply, err
	})
}

func (l remoteLedger) Claim(ctx context.Context, id, owner string, floor int64, lease time.Duration) (int64, error) {
	return ask(ctx, l.p, "claim "+stable(id), func() (int64, error) { return l.Ledger.Claim(ctx, id, owner, floor, lease) })
}

func (l remoteLedger) Get(ctx context.Context, id string) (*ledger.Record, error) {
	return ask(ctx, l.p, "get "+stable(id), func() (*ledger.Record, error) { return l.Ledger.Get(ctx, id) })
}

func (l remoteLedger) Find(ctx context.Context, tags ...string) ([]*ledger.Record, error) {
	return ask(ctx, l.p, fmt.Sprint("find ", tags), func() ([]*ledger.Record, error) { return l.Ledger.Find(ctx, tags...) })
}

func (l remoteLedger) Waits(ctx context.Context) ([]ledger.Wait, error) {
	return ask(ctx, l.p, "waits", func() ([]ledger.Wait, error) { return l.Ledger.Waits(ctx) })
}

func (l remoteLedger) Facts(ctx context.Context, subject string) (map[string]string, error) {
	return ask(ctx, l.p, "facts "+subject, func() (map[string]string, error) { return l.Ledger.Facts(ctx, subject) })
}

func (l remoteLedger) Learn(ctx context.Context, facts []declared.Fact) error {
	return l.p.call(ctx, "learn "+facts[0].Subject, func() error { return l.Ledger.Learn(ctx, facts) })
}
