package dynamodb

import "copyfan/internal/pgerr"

// Throttles implements targets.Throttled.
func (t *Target) Throttles() int64 { return t.client.throttles.Load() }

func (c *client) noteThrottle(err error, answer writeAnswer) {
	if len(answer.UnprocessedItems) > 0 || err != nil && pgerr.Is(classify(err, ""), pgerr.ConfigLimitExceeded) {
		c.throttles.Add(1)
	}
}
