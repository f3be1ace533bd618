package link

import (
	"context"
	"errors"
	"time"

	"copyfan/internal/pause"
	"copyfan/internal/pgerr"
)

const (
	firstBackoff = 10 * time.Millisecond
	maxBackoff   = 5 * time.Second
	// attemptTimeout bounds one try at one batch, so that a link that has gone silent is
	// given up and tried again. It is below the age at which any target ends a transaction.
	attemptTimeout = 4 * time.Minute
)

// Retry runs work until it succeeds, fails for good, or has failed for the retry
// deadline. Work whose outcome can be unknown must be safe to repeat.
func (l *Link) Retry(ctx context.Context, work func(context.Context) error) error {
	return l.Wrap(retry(ctx, l.retryDeadline, work))
}

func retry(ctx context.Context, patience time.Duration, work func(context.Context) error) error {
	var deadline time.Time
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff, patience/4) {
		err := work(ctx)
		if !pgerr.IsTransient(err) {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(patience)
		}
		if time.Now().After(deadline) {
			gaveUp := *pgerr.From(err)
			gaveUp.Message += "; gave up after trying for " + patience.String()
			return &gaveUp
		}
		if err := pause.About(ctx, backoff); err != nil {
			return err
		}
	}
}

// ErrTimedOut is the cause of WithTimeout's own error.
var ErrTimedOut = errors.New("the attempt took too long")

// WithTimeout gives up on one try at a transaction that takes too long. A put store
// bounds each request by itself, and may rightly be throttled for longer.
func (l *Link) WithTimeout(ctx context.Context, work func(context.Context) error) error {
	if l.Store != nil {
		return work(ctx)
	}
	attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	err := work(attempt)
	if err != nil && ctx.Err() == nil && errors.Is(attempt.Err(), context.DeadlineExceeded) {
		return pgerr.New(pgerr.ConnectionFailure, "the target did not answer in %s", attemptTimeout).
			WithClass(pgerr.Unknown).WithCause(ErrTimedOut)
	}
	return err
}
