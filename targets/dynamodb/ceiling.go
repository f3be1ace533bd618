package dynamodb

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"copyfan/internal/pause"
	"copyfan/targets"
)

const (
	// partitionWriteUnits is what one partition takes in a second, and so the least that a table with more capacity should.
	partitionWriteUnits = 1000
	// A rate is measured over a period within these bounds.
	shortestPeriod, longestPeriod = 30 * time.Millisecond, time.Second
	// borneShare of the units may be throttled with no change of rate.
	borneShare = 0.01
	// Writes start at this share of the rate that was measured, and are twice as fast after doublingTime.
	headroom, doublingTime = 0.97, 8 * time.Second
	// ceilingLife is how long a table must go unthrottled to be paced no more.
	ceilingLife = 2 * time.Minute
	// catchUp is how much of the time that was overslept is made good.
	catchUp = 50 * time.Millisecond
)

// A ceiling paces the writes to a table that has been throttled, so that few are sent twice. It starts at
// the table's stated capacity. Whenever too many are throttled, it falls to what the table has just taken,
// and then rises, slowly at first, to find any capacity that has been added. It is safe for concurrent use.
type ceiling struct {
	turn chan struct{} // held by the write that goes next, so that a new rate applies to all that wait

	mu     sync.Mutex
	stated float64   // all rates are units a second
	rate   float64   // as it was found
	found  time.Time // zero until the first throttle
	next   time.Time // when the next write may go

	period period
}

// A period counts units.
type period struct {
	began          time.Time
	taken, refused float64
	refusedAtFirst float64
}

// statedWriteUnits is the rate that a table's description promises.
func statedWriteUnits(d *types.TableDescription) float64 {
	var provisioned, warm int64
	if d.ProvisionedThroughput != nil { // zero on demand
		provisioned = aws.ToInt64(d.ProvisionedThroughput.WriteCapacityUnits)
	}
	if d.WarmThroughput != nil {
		warm = aws.ToInt64(d.WarmThroughput.WriteUnitsPerSecond)
	}
	units := cmp.Or(provisioned, warm, coldWriteUnits)
	if most := d.OnDemandThroughput; most != nil && aws.ToInt64(most.MaxWriteRequestUnits) > 0 {
		units = min(units, *most.MaxWriteRequestUnits)
	}
	return float64(units)
}

// ceilingOf returns the ceiling that all loads of a table share.
func (t *Target) ceilingOf(l *layout) *ceiling {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.ceilings[l.name]
	if c == nil {
		c = &ceiling{turn: make(chan struct{}, 1)}
		t.ceilings[l.name] = c
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stated = cmp.Or(l.writeUnits, coldWriteUnits)
	return c
}

// before returns a fence that first waits for the turn of some units. In that order, the check is fresh when they are sent.
func (c *ceiling) before(ctx context.Context, units *float64, fence targets.Fence) targets.Fence {
	return func() error {
		if err := c.wait(ctx, *units); err != nil {
			return classify(ctx.Err(), "")
		}
		return fence.Check()
	}
}

func (c *ceiling) wait(ctx context.Context, units float64) error {
	c.mu.Lock()
	paces := c.paces()
	c.mu.Unlock()
	if !paces {
		return nil
	}
	leave, err := pause.ForTurn(ctx, c.turn)
	if err != nil {
		return err
	}
	defer leave()
	if wait := c.book(units); wait > time.Millisecond { // a shorter sleep would cost more than its request
		return pause.For(ctx, wait)
	}
	return nil
}

func (c *ceiling) paces() bool { return !c.found.IsZero() && time.Since(c.found) < ceilingLife }

// book returns the wait for the units' turn.
func (c *ceiling) book(units float64) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if now.Sub(c.next) > catchUp {
		c.next = now.Add(-catchUp)
	}
	wait := c.next.Sub(now)
	c.next = c.next.Add(time.Duration(units / c.rateNow() * float64(time.Second)))
	return wait
}

func (c *ceiling) rateNow() float64 {
	age := float64(time.Since(c.found)) / float64(doublingTime)
	return c.rate * (headroom + age*age)
}

// learn takes the outcome of a request. Only first tries can lower the
// rate, or a few items on a key that others keep hot would slow all the rest.
func (c *ceiling) learn(taken, refused float64, repeated bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.paces() {
		if refused > 0 {
			c.restart(c.stated)
			c.next = c.found
		}
		return
	}
	p := &c.period
	if time.Since(p.began) > longestPeriod {
		*p = period{began: time.Now()}
	}
	if p.taken, p.refused = p.taken+taken, p.refused+refused; !repeated {
		p.refusedAtFirst += refused
	}
	if length := time.Since(p.began); length >= shortestPeriod && p.refusedAtFirst > borneShare*(p.taken+p.refused) {
		// A stall makes the first too low, and a burst the second.
		byTime, byShare := p.taken/length.Seconds(), c.rateNow()*p.taken/(p.taken+p.refused)
		c.restart(max(min(byTime, c.rateNow()), byShare, min(c.stated, partitionWriteUnits)))
	}
}

func (c *ceiling) restart(rate float64) {
	now := time.Now()
	c.rate, c.found, c.period = rate, now, period{began: now}
}
