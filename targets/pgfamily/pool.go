package pgfamily

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"copyfan/internal/pgerr"
)

// The pool has no upper bound: the engine bounds its writers and the proxy its clients,
// and a transaction that waited for a second connection could wait for itself.
const (
	maxIdleTime = time.Minute
	// For scarceTime after the server has run out of connections, only scarceIdle may rest, lest its other clients be kept out.
	scarceIdle, scarceTime = 8, 10 * time.Minute
	// pingAfter is how long a connection may rest before it must prove itself with a
	// round trip. Before that, a look at its socket is enough.
	pingAfter = time.Second
	// cleanupTime bounds a ping, a rollback and the wait for a cancelled statement.
	cleanupTime = 3 * time.Second
)

func (db *DB) acquire(ctx context.Context) (*conn, error) {
	for ctx.Err() == nil {
		c := db.idle.take()
		if c == nil {
			if c = db.awaitOpening(ctx); c != nil {
				return c, nil
			}
			return db.connect(ctx)
		}
		if !c.expired() && c.quiet() && (time.Since(c.idleSince) < pingAfter || c.tidy(";")) {
			return c, nil
		}
		c.close()
	}
	return nil, interrupted(ctx)
}

func (db *DB) release(c *conn) {
	// Even on a connection that is to be closed, so that its locks are gone when the caller goes on.
	clean := !c.broken && (c.status == statusIdle || c.tidy("ROLLBACK"))
	if clean && c.everOn {
		clean = c.tidy(db.opts.Setting.Off)
		c.settingOn, c.everOn = false, false
	}
	readOnly := c.readOnly // another goroutine may have c once it is put back
	if !clean || c.cancelled || readOnly || c.expired() || !db.idle.put(c) {
		c.close()
	}
	// The idle connections lead to the same server, and a new one may find the new primary.
	for readOnly {
		idle := db.idle.take()
		if idle == nil {
			return
		}
		idle.close()
	}
}

func (db *DB) connect(ctx context.Context) (*conn, error) {
	cfg := db.opts.Config.Copy()
	if db.opts.BeforeConnect != nil {
		if err := db.opts.BeforeConnect(ctx, cfg); err != nil {
			return nil, pgerr.From(err)
		}
	}
	opened := time.Now()
	pg, err := pgconn.ConnectConfig(ctx, cfg)
	if err != nil {
		err = connectError(ctx, err, db.opts.Classify)
		if pgerr.Is(err, pgerr.TooManyConnections) {
			db.idle.noteRanOut()
		}
		return nil, err
	}
	c := &conn{pg: pg, opts: &db.opts, status: statusIdle}
	if age := db.opts.MaxConnAge; age > 0 {
		// The jitter keeps writers that started together from reconnecting together.
		c.retireAt = opened.Add(age - rand.N(age/10+1)) //nolint:gosec // not a secret
	}
	if db.opts.Setup != "" {
		if _, err := c.roundTrip(ctx, request{sql: db.opts.Setup}); err != nil {
			c.close()
			return nil, err
		}
	}
	return c, nil
}

// idleConns is a stack, so that the connections which a burst left over time out.
type idleConns struct {
	mu     sync.Mutex
	conns  []*conn
	reaper *time.Timer
	closed bool
	ranOut time.Time // when the server last had no connection to spare

	openings    []opening // that nobody has claimed
	aheadFailed time.Time
}

func (p *idleConns) noteRanOut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ranOut = time.Now()
}

func (p *idleConns) isScarce() bool { return time.Since(p.ranOut) < scarceTime }

func (p *idleConns) take() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.conns) - 1
	if last < 0 {
		return nil
	}
	c := p.conns[last]
	p.conns = slices.Delete(p.conns, last, last+1)
	return c
}

func (p *idleConns) put(c *conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.isScarce() && len(p.conns) >= scarceIdle {
		return false
	}
	c.idleSince = time.Now()
	p.conns = append(p.conns, c)
	if p.reaper == nil {
		p.reaper = time.AfterFunc(maxIdleTime, p.reap)
	}
	return true
}

func (p *idleConns) reap() {
	p.mu.Lock()
	n := 0
	for n < len(p.conns) && time.Since(p.conns[n].idleSince) >= maxIdleTime {
		n++
	}
	stale := slices.Clone(p.conns[:n])
	p.conns = slices.Delete(p.conns, 0, n)
	p.reaper = nil
	if len(p.conns) > 0 {
		p.reaper = time.AfterFunc(maxIdleTime, p.reap)
	}
	p.mu.Unlock()
	for _, c := range stale {
		c.close()
	}
}

func (p *idleConns) shut() []*conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reaper != nil {
		p.reaper.Stop()
	}
	conns := p.conns
	p.conns, p.closed = nil, true
	return conns
}
