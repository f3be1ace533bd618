package link

import (
	"context"
	"sync"
	"time"

	"copyfan/internal/pause"
)

const (
	gateWidth    = 32
	gatePatience = 200 * time.Millisecond
)

// A gate queues brief work for a target, so that a burst of loads does not take every
// connection that the server has. When nothing leaves, it lets the next in all the same:
// those inside may be waiting for a lock whose holder is in the queue.
type gate struct {
	inside chan struct{}
	head   chan struct{} // held by the first in the queue

	mu    sync.Mutex
	width int // the other places in inside are kept filled
}

func newGate(width, widest int) *gate {
	g := &gate{inside: make(chan struct{}, max(width, widest)), head: make(chan struct{}, 1), width: width}
	for range cap(g.inside) - width {
		g.inside <- struct{}{}
	}
	return g
}

// widen is for a target that has shown that it takes more at once.
func (g *gate) widen(width int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for ; g.width < min(width, cap(g.inside)); g.width++ {
		<-g.inside
	}
}

// enter waits for its turn, or until the context ends, which the work then notices.
func (g *gate) enter(ctx context.Context) (leave func()) {
	passed, err := pause.ForTurn(ctx, g.head)
	if err != nil {
		return func() {}
	}
	defer passed()
	patience := time.NewTimer(gatePatience)
	defer patience.Stop()
	select {
	case g.inside <- struct{}{}:
		return func() { <-g.inside }
	case <-patience.C:
		return func() {}
	}
}
