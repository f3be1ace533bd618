package dynamodb

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
)

// writeAll sends requests of so many items from many writers to a table that has a token bucket. It
// returns the share of the items that were sent again.
func writeAll(t *testing.T, table *rate.Limiter, c *ceiling, requests, items int) float64 {
	const roundTrip = 5 * time.Millisecond
	var started, refused atomic.Int64
	var writers sync.WaitGroup
	sender := &client{timeout: time.Minute}
	for range maxItemRequests / items {
		writers.Go(func() {
			for started.Add(1) <= int64(requests) {
				next := attempt{items: items, units: float64(items)}
				err := sender.persist(t.Context(), "t", items, c.before(t.Context(), &next.units, nil), func() (left int, _ error) {
					for range next.items {
						if !table.Allow() {
							left++
						}
					}
					time.Sleep(roundTrip)
					refused.Add(int64(left))
					sender.noteOutcome(c, &next, left, nil)
					return left, nil
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	return float64(refused.Load()) / float64(requests*items)
}

func TestWritesKeepToWhatTheTableTakes(t *testing.T) {
	const total = 100_000
	for name, c := range map[string]struct{ stated, takes, items int }{
		"a new table":               {4000, 4000, maxWriteItems},
		"a new table, item by item": {4000, 4000, 1},
		"one hot partition":         {4000, 1000, maxWriteItems},
		"an index that lags":        {40_000, 2500, maxWriteItems},
		"a small provisioned table": {200, 200, maxWriteItems},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, table := time.Now(), rate.NewLimiter(rate.Limit(c.takes), c.takes)
			repeated := writeAll(t, table, &ceiling{turn: make(chan struct{}, 1), stated: float64(c.stated)}, total/c.items, c.items)
			share := float64(total-c.takes) / float64(c.takes) / time.Since(began).Seconds()
			report := t.Logf
			if share < 0.9 || repeated > 0.02 {
				report = t.Errorf
			}
			report("%s: %.1f%% of its rate, %.1f%% sent again", name, 100*share, 100*repeated)
		})
	}
}

func TestWritesFindAddedCapacity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &ceiling{turn: make(chan struct{}, 1), stated: 4000}
		writeAll(t, rate.NewLimiter(4000, 4000), c, 1000, maxWriteItems)
		began := time.Now()
		if writeAll(t, rate.NewLimiter(rate.Inf, 0), c, 16_000, maxWriteItems); time.Since(began) > 30*time.Second {
			t.Errorf("what took 100 s before took %v", time.Since(began))
		}
	})
}
