package link

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A service takes a batch in about its latency. Past its ceiling it refuses batches, or else slows them all.
type service struct {
	latency time.Duration
	ceiling int
	refuses bool

	mu                    sync.Mutex
	random                *rand.Rand
	inside, peak, refused int
	landed                []time.Time
}

func (s *service) write() error {
	const roundTrip = time.Millisecond / 2
	time.Sleep(roundTrip)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refuses && s.inside == s.ceiling {
		s.refused++
		return pgerr.New(pgerr.ConfigLimitExceeded, "throttled").WithClass(pgerr.Retry)
	}
	s.inside++
	s.peak = max(s.peak, s.inside)
	const slices = 3
	slice := float64(s.latency-roundTrip) / slices * (0.9 + 0.2*s.random.Float64())
	for range slices {
		took := time.Duration(slice * max(1, float64(s.inside)/float64(s.ceiling)))
		s.mu.Unlock()
		time.Sleep(took)
		s.mu.Lock()
	}
	s.inside--
	s.landed = append(s.landed, time.Now())
	return nil
}

func newLink() *Link {
	return &Link{Traits: targets.Traits{MaxWriters: 256}, gate: newGate(gateWidth, 256), retryDeadline: time.Hour}
}

// load starts batches as the engine does, and returns how long they took.
func (s *service) load(t *testing.T, l *Link, batches int) time.Duration {
	s.random, s.peak, s.refused, s.landed = rand.New(rand.NewPCG(1, 1)), 0, 0, nil
	w, ended, began := l.NewWindow(l.MaxWriters, false), make(chan error), time.Now()
	for inFlight := 0; batches+inFlight > 0; {
		limit, again := w.Limit()
		for ; batches > 0 && inFlight < limit; batches, inFlight = batches-1, inFlight+1 {
			go func() {
				ended <- l.Retry(t.Context(), func(ctx context.Context) error { return w.Do(ctx, s.write) })
			}()
		}
		select {
		case <-again:
		case err := <-ended:
			if inFlight--; err != nil {
				t.Error(err)
			}
		}
	}
	return time.Since(began)
}

func TestSlowAndWideServiceGetsEveryBatchAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, l := &service{latency: 400 * time.Millisecond, ceiling: 1000}, newLink()
		if took := s.load(t, l, 335); took > 1100*time.Millisecond || s.peak != 256 {
			t.Errorf("the first load took %v, with %d at once", took, s.peak)
		}
		if took := s.load(t, l, 200); took > 450*time.Millisecond {
			t.Errorf("the next took %v", took)
		}
	})
}

func TestWindowFindsTheCeiling(t *testing.T) {
	for _, latency := range []time.Duration{20 * time.Millisecond, 400 * time.Millisecond} {
		for _, ceiling := range []int{8, 32, 100} {
			for _, refuses := range []bool{false, true} {
				synctest.Test(t, func(t *testing.T) {
					s, l := &service{latency: latency, ceiling: ceiling, refuses: refuses}, newLink()
					batches := max(40*ceiling, 2000)
					from := time.Now().Add(5 * latency)
					s.load(t, l, batches)
					early := 0
					for s.landed[early].Before(from) {
						early++
					}
					last := batches - 2*ceiling // the end of a load cannot keep it full
					share := float64(last-early) / float64(ceiling) * float64(latency) / float64(s.landed[last].Sub(from))
					repeated, kept := float64(s.refused)/float64(batches), int(l.pace.Load().size)
					report := t.Logf
					if share < 0.9 || repeated > 0.02 || kept > 3*ceiling {
						report = t.Errorf
					}
					report("%v, ceiling %d, refuses %t: %.0f%% of it after five rounds, %.1f%% repeated, ends at %d",
						latency, ceiling, refuses, 100*share, 100*repeated, kept)
				})
			}
		}
	}
}

func TestConflictsOfOneRoundCountAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newLink().NewWindow(16, true)
		var batches sync.WaitGroup
		for range 16 {
			batches.Go(func() {
				_ = w.Do(t.Context(), func() error {
					time.Sleep(time.Millisecond)
					return pgerr.New(pgerr.SerializationFailure, "conflict").WithClass(pgerr.Retry)
				})
			})
		}
		batches.Wait()
		if limit, _ := w.Limit(); limit != 12 {
			t.Errorf("the limit is %d", limit)
		}
	})
}
