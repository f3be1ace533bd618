package queue

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"copyfan/internal/pause"
	"copyfan/internal/pgerr"
)

const (
	defaultGatherTime  = 5 * time.Second
	defaultGatherBytes = 128 << 20
	// maxGathered bounds the locks of a load, and the messages that are kept invisible for it.
	maxGathered = 1000
	// suspects is how many objects are taken out of a failing load one by one, before it is halved.
	suspects = 3
)

// Job is one entry of the config's ingest.
type Job struct {
	Queue, Match   string
	Table, Options string // pieces of a COPY
	User, Database string
	GatherTime     time.Duration
	GatherBytes    int64
	// Alone is set when each object is a manifest, and so a load of its own.
	Alone bool

	queue    *Queue
	arrivals chan arrival
}

// Unready is a Loader's failure before it came to any object, for which none is refused however long it lasts.
type Unready struct{ Cause error }

func (u Unready) Error() string { return u.Cause.Error() }
func (u Unready) Unwrap() error { return u.Cause }

// run loads what it has gathered, and gathers the next load meanwhile.
func (j *Job) run(ctx context.Context) {
	gathered := make(chan []arrival)
	go j.gather(ctx, gathered)
	for arrivals := range gathered {
		// The versions of one key go in the order of their writes, each in a later load.
		slices.SortStableFunc(arrivals, func(a, b arrival) int { return strings.Compare(a.Sequencer, b.Sequencer) })
		for len(arrivals) > 0 {
			var first []arrival
			first, arrivals = firstVersions(arrivals)
			j.load(ctx, first, suspects)
		}
	}
}

func (j *Job) gather(ctx context.Context, gathered chan<- []arrival) {
	defer close(gathered)
	var (
		arrivals []arrival
		bytes    int64
		timer    <-chan time.Time
		due      bool
	)
	for {
		in, out := j.arrivals, gathered
		if j.Alone && arrivals != nil || len(arrivals) == maxGathered || bytes >= cmp.Or(j.GatherBytes, defaultGatherBytes) {
			in = nil
		} else if !due {
			out = nil
		}
		select {
		case a := <-in:
			if arrivals == nil {
				timer = time.After(cmp.Or(j.GatherTime, defaultGatherTime))
			}
			arrivals, bytes = append(arrivals, a), bytes+a.Size
		case <-timer:
			due = true
		case out <- arrivals:
			arrivals, bytes, timer, due = nil, 0, nil, false
		case <-ctx.Done():
			return
		}
	}
}

func firstVersions(arrivals []arrival) (first, later []arrival) {
	versions := map[string]string{}
	for _, a := range arrivals {
		if version := cmp.Or(versions[a.Locations[0]], a.Version()); version == a.Version() {
			first, versions[a.Locations[0]] = append(first, a), version
		} else {
			later = append(later, a)
		}
	}
	return first, later
}

// load settles some objects, unless the context ends. A load that fails is split until each bad object has failed
// alone, so that none is refused for another's fault. So many times, it is split by the object that the error names.
func (j *Job) load(ctx context.Context, arrivals []arrival, byName int) {
	outcomes, err := j.persist(ctx, arrivals)
	switch {
	case err == nil:
		for i := range arrivals {
			arrivals[i].outcome = outcomes[i]
		}
		j.queue.settle(arrivals)
		return
	case ctx.Err() != nil:
		return
	case len(arrivals) == 1:
		arrivals[0].outcome = Refused
		j.queue.Log.Warn("an object was refused",
			zap.String("object", arrivals[0].Locations[0]), zap.String("error", pgerr.From(err).Redacted()))
		j.queue.settle(arrivals)
		return
	}
	var named, rest []arrival
	for _, a := range arrivals {
		if slices.Contains(a.Locations, pgerr.From(err).File) {
			named = append(named, a)
		} else {
			rest = append(rest, a)
		}
	}
	if byName <= 0 || named == nil || rest == nil {
		rest, named = arrivals[:len(arrivals)/2], arrivals[len(arrivals)/2:]
	}
	j.load(ctx, rest, byName-1)
	j.load(ctx, named, byName-1)
}

// persist tries a load until it succeeds, or fails in a way that the objects may be to blame for.
func (j *Job) persist(ctx context.Context, arrivals []arrival) ([]Outcome, error) {
	q, objects := j.queue, make([]Object, len(arrivals))
	for i, a := range arrivals {
		objects[i] = a.Object
	}
	var since time.Time
	for delay := 100 * time.Millisecond; ctx.Err() == nil; delay = min(2*delay, q.client.hold/3) {
		outcomes, err := q.Load(j, objects)
		since = cmp.Or(since, time.Now())
		var advice string
		if errors.As(err, new(Unready)) { // it came to no row, so its detail quotes none
			since, advice = time.Time{}, " "+pgerr.From(err).Detail+" "+pgerr.From(err).Hint
		} else if err == nil || !mayPass(pgerr.From(err)) || time.Since(since) > q.Patience {
			return outcomes, err
		}
		q.setBack("a load of objects will be tried again", errors.New(strings.TrimSpace(pgerr.From(err).Redacted()+advice)))
		_ = pause.About(ctx, delay)
	}
	return nil, context.Cause(ctx)
}

// mayPass picks the failures of a connection, a transaction, a lock or a server.
func mayPass(e *pgerr.Error) bool {
	return pgerr.IsTransient(e) || strings.HasPrefix(e.Code, "08") || strings.HasPrefix(e.Code, "57P") ||
		pgerr.Is(e, pgerr.SerializationFailure, pgerr.DeadlockDetected, pgerr.ObjectInUse, pgerr.LockNotAvailable,
			pgerr.ReadOnlyTransaction, pgerr.TooManyConnections)
}
