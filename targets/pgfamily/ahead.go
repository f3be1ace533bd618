package pgfamily

import (
	"context"
	"slices"
	"time"
)

// aheadTime bounds a login that nobody waits for yet.
const aheadTime = 30 * time.Second

// An opening is a connection that is being made ahead of need. It yields nil if that fails.
type opening chan *conn

// OpenAhead implements targets.Pooled. It does nothing for a while after a login has been refused.
func (db *DB) OpenAhead(connections int) {
	p := &db.idle
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.closed && !p.isScarce() && time.Since(p.aheadFailed) > maxIdleTime && len(p.conns)+len(p.openings) < connections {
		o := make(opening, 1)
		p.openings = append(p.openings, o)
		go db.open(o)
	}
}

func (db *DB) open(o opening) {
	ctx, cancel := context.WithTimeout(context.Background(), aheadTime)
	defer cancel()
	c, err := db.connect(ctx)
	p := &db.idle
	p.mu.Lock()
	if err != nil {
		p.aheadFailed = time.Now()
	}
	unclaimed := slices.Contains(p.openings, o)
	p.openings = slices.DeleteFunc(p.openings, func(other opening) bool { return other == o })
	p.mu.Unlock()
	if o <- c; unclaimed {
		db.shelve(o)
	}
}

// shelve keeps an opening's connection for later.
func (db *DB) shelve(o opening) {
	if c := <-o; c != nil {
		db.release(c)
	}
}

// awaitOpening returns the connection that was begun first, or nil.
func (db *DB) awaitOpening(ctx context.Context) *conn {
	p := &db.idle
	p.mu.Lock()
	if len(p.openings) == 0 {
		p.mu.Unlock()
		return nil
	}
	o := p.openings[0]
	p.openings = p.openings[1:]
	p.mu.Unlock()
	select {
	case c := <-o:
		return c
	case <-ctx.Done():
		go db.shelve(o)
		return nil
	}
}
