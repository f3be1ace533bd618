package fanout

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// slots is how many batches of one load are in memory: one being filled,
// one being written, and one between them. A slow target so slows the client.
const slots = 3

// A pump moves one load's rows from its source, through the checks, to its steps.
type pump struct {
	load   *Load
	source Source
	rows   int64
	spare  targets.Batch
}

// A slot is one batch from the source, and the same rows as each step takes them.
type slot struct {
	read    targets.Batch
	cast    []targets.Batch
	out     []*targets.Batch
	readers sync.WaitGroup
}

func (p *pump) run(ctx context.Context) error {
	first := &slot{}
	err := p.fill(ctx, first)
	switch {
	case err == nil, p.mayHideEarlier(first, err):
		return p.runLarge(ctx, first, err)
	case err != io.EOF:
		return err
	case first.read.Len() == 0:
		return nil
	}
	// The whole load is here, so it needs no goroutines.
	l := p.load
	alone := l.isAlone() && l.steps[0].verifier == nil && first.read.Defaults.Empty()
	for i, s := range l.steps {
		sink, err := l.sink(ctx, s, alone)
		if err == nil {
			err = sink(targets.RowsOf(first.out[i]))
		}
		if err != nil {
			return blame(s.Place.Target, err)
		}
	}
	return nil
}

// mayHideEarlier reports whether a live target might refuse one of the rows
// before a bad one. It is then given them, because the first bad line is the one to name.
func (p *pump) mayHideEarlier(s *slot, err error) bool {
	return err != io.EOF && pgerr.From(err).Class == pgerr.BadRow && s.read.Len() > 0 && !p.load.opts.DryRun &&
		slices.ContainsFunc(p.load.steps, func(s *step) bool { return s.Mode == live })
}

// runLarge gives each step a goroutine. firstErr is what filling the first slot returned.
func (p *pump) runLarge(ctx context.Context, first *slot, firstErr error) error {
	var sinks sync.WaitGroup
	var feeds []*feed
	failed := make(chan error, len(p.load.steps))
	var err error
	for i, s := range p.load.steps {
		var sink func(targets.Rows) error
		if sink, err = p.load.sink(ctx, s, false); err != nil {
			break
		}
		f := &feed{step: i, slots: make(chan *slot, slots)}
		feeds = append(feeds, f)
		sinks.Go(func() {
			defer f.discard()
			if err := guard(func() error { return sink(f) }); err != nil && (!f.ended || !errors.Is(err, f.end)) {
				failed <- blame(s.Place.Target, err)
			}
		})
	}
	if err == nil {
		err = guard(func() error { return p.feed(ctx, first, firstErr, feeds, failed) })
	}
	for _, f := range feeds {
		f.end = err
		close(f.slots)
	}
	sinks.Wait()
	close(failed)
	if err == io.EOF || errors.Is(err, errAbandoned) {
		err = nil
	}
	for sinkErr := range failed {
		err = earlier(err, sinkErr)
	}
	return err
}

// errAbandoned stops one side of a load because the other has failed.
var errAbandoned = errors.New("the load was abandoned")

// feed hands out batches until it returns io.EOF or a failure.
func (p *pump) feed(ctx context.Context, first *slot, err error, feeds []*feed, failed chan error) error {
	ring := [slots]*slot{first}
	for n := 0; ; {
		if s := ring[n]; s.read.Len() > 0 {
			s.readers.Add(len(feeds))
			for _, f := range feeds {
				f.slots <- s
			}
		}
		if err != nil {
			return err
		}
		if n = (n + 1) % slots; ring[n] == nil {
			ring[n] = &slot{}
		}
		ring[n].readers.Wait()
		if len(failed) > 0 {
			return errAbandoned
		}
		if err = p.fill(ctx, ring[n]); err != nil && err != io.EOF && !p.mayHideEarlier(ring[n], err) {
			return err
		}
	}
}

// fill reads and checks the next batch. With an error, the slot holds the rows before it.
func (p *pump) fill(ctx context.Context, s *slot) error {
	l := p.load
	if err := context.Cause(ctx); err != nil {
		return err
	}
	s.read.Limit = l.txn.engine.share(4*slots*len(l.steps), 32<<10, targets.BatchBytes)
	if !l.opts.DryRun {
		// A step has read these, often on another core. One sweep takes their cache
		// lines back far quicker than the writes of small fields would.
		clear(s.read.Data)
		clear(s.read.Ends)
	}
	s.read.Reset(len(l.opts.Columns))
	readErr := p.source.Fill(&s.read)
	readErr = cmp.Or(p.check(s), readErr)
	l.content.add(&s.read)
	p.rows += int64(s.read.Len())
	l.txn.engine.cfg.Observer.Received(s.read.Len(), len(s.read.Data))
	l.job.update(func(r *ledger.Record) {
		r.Rows += int64(s.read.Len())
		r.Bytes += int64(len(s.read.Data))
	})
	return readErr
}

// check fills the slot's batches for the steps. A row that one step refuses is left out of all.
func (p *pump) check(s *slot) (err error) {
	checks := p.load.checks
	if s.out == nil {
		s.cast, s.out = make([]targets.Batch, len(checks)), make([]*targets.Batch, len(checks))
	}
	var rejected targets.Bitmap
	for i, c := range checks {
		s.cast[i].Reset(s.read.Width)
		if s.out[i] = &s.read; c.casts != nil {
			s.out[i] = &s.cast[i]
		}
	}
	kept := 0
	for row := range s.read.Len() {
		var refusal *pgerr.Error
		for i := 0; i < len(checks) && refusal == nil; i++ {
			refusal = checks[i].row(&s.read, row, &s.cast[i])
		}
		if refusal == nil {
			kept++
			continue
		}
		// As in PostgreSQL, ON_ERROR covers values that do not fit, and not constraints.
		if err = refusal; refusal.Code[:2] != "23" {
			err = p.source.Reject(refusal)
		}
		for i := range s.cast {
			s.cast[i].Truncate(min(kept, s.cast[i].Len()))
		}
		if err != nil {
			s.read.Truncate(row)
			break
		}
		rejected.Set(row)
	}
	if !rejected.Empty() {
		without(&p.spare, &s.read, rejected, 0)
		s.read, p.spare = p.spare, s.read
	}
	return err
}

// without fills dst with the rows of src that are not in a set, where they count from first.
func without(dst, src *targets.Batch, set targets.Bitmap, first int) {
	dst.Reset(src.Width)
	from := 0
	for row := range src.Len() + 1 {
		if row == src.Len() || set.Has(first+row) {
			dst.AddRows(src, from, row)
			from = row + 1
		}
	}
}

// A feed is one step's stream of a large load.
type feed struct {
	step  int
	slots chan *slot
	held  *slot
	end   error // set before slots closes
	ended bool
}

func (f *feed) Next() (*targets.Batch, error) {
	if f.held != nil {
		f.held.readers.Done()
	}
	if f.held = <-f.slots; f.held == nil {
		f.ended = true
		return nil, f.end
	}
	return f.held.out[f.step], nil
}

// discard lets go of every batch, so that a step that has failed holds nobody up.
func (f *feed) discard() {
	_ = targets.Each(f, func(*targets.Batch) error { return nil })
}

// earlier returns the error that names the earlier line, or else the first one.
func earlier(a, b error) error {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	if lineA, lineB := pgerr.From(a).Line, pgerr.From(b).Line; lineB > 0 && lineB < lineA {
		return b
	}
	return a
}

// guard turns a panic into an error, so that a broken invariant ends one load and not the process.
func guard(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = pgerr.New(pgerr.InternalError, "internal error: %v", cause)
		}
	}()
	return do()
}
