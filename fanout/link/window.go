package link

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

const (
	// startingWriters is how many batches a load has in flight before it knows its target.
	startingWriters = 4
	// A target that has answered none of those after slowAnswer is taken to be slow, and
	// not busy. Until its first answer, it gets one more batch in each openingStep.
	slowAnswer, openingStep = 100 * time.Millisecond, 500 * time.Microsecond
	// paceLife is how long the next load starts where the last one ended.
	paceLife = 10 * time.Minute
	// probeRound is when a size that was guessed is first tested. A load that is over by then loses nothing.
	probeRound = 2

	// The gain is cut to these after each kind of push back, and doubles in every round that has none.
	gainAfterQueueing, gainAfterConflict, gainAfterRefusal = 1.0 / 4, 1.0 / 8, 1.0 / 1024
)

// A pace is what one window leaves to the next.
type pace struct {
	size float64
	gain float64 // the share of its size by which it may grow in a round
	at   time.Time
}

// A Window is how many of a step's batches may be in flight. It is safe for concurrent use.
//
// After each round of batches it moves towards the size at which they take twice their best
// time, which keeps the target busy with a short queue. A batch that is refused for lack of
// capacity shrinks it by one, so that it ends at the number which the target took.
type Window struct {
	link     *Link
	adaptive bool // no route has fixed its size

	mu sync.Mutex
	pace
	least, most float64
	busy        int
	waiting     []chan struct{}

	opens   time.Time // when it next opens by one; zero once the target has answered
	guessed bool      // it has not grown to its size, so even its best time may include a queue
	probing bool      // it is being shrunk, for as long as that makes batches quicker
	round   round
	rounds  int
	best    time.Duration // of the rounds' mean times
	cut     time.Time     // when a conflict last shrank it
}

// A round is the batches that have started since the window last changed.
type round struct {
	began        time.Time
	landed, peak int
	total        time.Duration
}

func (l *Link) lastPace() pace {
	if last := l.pace.Load(); last != nil && time.Since(last.at) < paceLife {
		return *last
	}
	return pace{gain: 1}
}

// Expect tells a slow target how many batches are waiting for it, so that their connections are ready.
func (l *Link) Expect(batches int) {
	pool, pooled := l.Target.(targets.Pooled)
	if !pooled {
		return
	}
	if last := l.lastPace(); last.gain < 1 {
		batches = min(batches, int(last.size))
	}
	pool.OpenAhead(min(batches, l.MaxWriters))
}

// NewWindow takes the most batches that may ever be in flight. With fixed, that is where it starts.
func (l *Link) NewWindow(most int, fixed bool) *Window {
	now := time.Now()
	w := &Window{link: l, adaptive: !fixed, most: float64(most), least: float64(most), pace: pace{gain: 1}, round: round{began: now}}
	if w.adaptive {
		w.least = min(w.most, float64(cmp.Or(l.FirstWriters, startingWriters)))
		switch w.pace = l.lastPace(); {
		case w.gain < 1, l.FirstWriters > 0:
		case l.Slow:
			w.opens = now
		default:
			w.opens = now.Add(slowAnswer)
		}
	}
	w.size = min(max(w.size, w.least), w.most)
	w.guessed = w.size > w.least
	l.gate.widen(int(w.size))
	return w
}

// Limit is for a caller that has more batches to start. If the limit may
// rise with no batch ending, it also returns a channel that says when to ask again.
func (w *Window) Limit() (int, <-chan time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.opens.IsZero() || w.size == w.most {
		return int(w.size), nil
	}
	if late := time.Since(w.opens); late >= 0 {
		steps := late/openingStep + 1
		w.opens, w.guessed = w.opens.Add(steps*openingStep), true
		w.resize(w.size + float64(steps))
	}
	return int(w.size), time.After(time.Until(w.opens))
}

// Do waits for room, makes one try at a batch, and learns from its time or its error.
func (w *Window) Do(ctx context.Context, try func() error) (err error) {
	if err := w.enter(ctx); err != nil {
		return err
	}
	started := time.Now()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.learn(started, err)
		w.busy--
		w.admit()
	}()
	return try()
}

func (w *Window) enter(ctx context.Context) error {
	turn := make(chan struct{})
	w.mu.Lock()
	w.waiting = append(w.waiting, turn)
	w.admit()
	w.mu.Unlock()
	select {
	case <-turn:
	case <-ctx.Done():
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if i := slices.Index(w.waiting, turn); i >= 0 {
		w.waiting = slices.Delete(w.waiting, i, i+1)
		return context.Cause(ctx)
	}
	return nil
}

func (w *Window) admit() {
	for len(w.waiting) > 0 && w.busy < int(w.size) {
		close(w.waiting[0])
		w.waiting = w.waiting[1:]
		w.busy++
		w.round.peak = max(w.round.peak, w.busy)
	}
}

func (w *Window) learn(started time.Time, err error) {
	w.opens = time.Time{}
	switch {
	case err == nil && !started.Before(w.round.began):
		w.round.landed++
		w.round.total += time.Since(started)
		if w.round.landed >= max(w.round.peak/2, startingWriters) {
			w.endRound(w.round.total / time.Duration(w.round.landed))
		}
	case !pgerr.IsTransient(err):
	case pgerr.Is(err, pgerr.TooManyConnections, pgerr.ConfigLimitExceeded):
		w.gain, w.guessed, w.probing = gainAfterRefusal, false, false
		w.resize(w.size - 1)
	case started.After(w.cut): // batches that were in flight together count as one
		w.gain, w.cut = min(w.gain, gainAfterConflict), time.Now()
		w.resize(w.size * 3 / 4)
	}
}

func (w *Window) endRound(mean time.Duration) {
	size, quicker := w.size, mean < w.best*3/4
	if w.best == 0 || mean < w.best || size <= w.least {
		w.best = max(mean, 1)
	}
	switch w.rounds++; {
	case w.probing && quicker && size > w.least:
		w.gain = min(w.gain, gainAfterQueueing)
		w.remember()
		size /= 4
	case w.probing:
		size, w.probing = 2*size, false
	case w.guessed && w.rounds >= probeRound:
		size, w.guessed, w.probing = size/2, false, true
	default:
		room := 2 * float64(w.best) / float64(max(mean, 1))
		size = min(size*min(max(room, 0.5), 1+w.gain), max(size, 2*float64(w.round.peak)))
		if w.gain = min(2*w.gain, 1); room < 4.0/3 {
			w.gain = min(w.gain, gainAfterQueueing)
		}
	}
	w.resize(max(size, min(w.size, w.least)))
	w.round = round{began: time.Now(), peak: w.busy}
}

func (w *Window) resize(size float64) {
	w.size = min(max(size, 1), w.most)
	w.link.gate.widen(int(w.size))
	if !w.probing {
		w.remember()
	}
	w.admit()
}

func (w *Window) remember() {
	if w.adaptive && w.most > 1 {
		w.link.pace.Store(&pace{size: w.size, gain: w.gain, at: time.Now()})
	}
}
