package dynamodb

import "copyfan/internal/pgerr"

// Throttles implements targets.Throttled.
func (t *Target) Throttles() int64 { return t.client.throttles.Load() }

// An attempt is the items of a write that are still to be stored.
type attempt struct {
	items    int
	units    float64
	repeated bool
}

// noteOutcome takes a write's error, or else how many of its items came back unprocessed.
func (c *client) noteOutcome(ceiling *ceiling, a *attempt, left int, err error) {
	if err != nil {
		if left = a.items; !pgerr.Is(classify(err, ""), pgerr.ConfigLimitExceeded) {
			return
		}
	}
	if left > 0 {
		c.throttles.Add(1)
	}
	refused := a.units * float64(left) / float64(a.items)
	ceiling.learn(a.units-refused, refused, a.repeated)
	*a = attempt{items: left, units: refused, repeated: true}
}
