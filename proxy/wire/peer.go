package wire

import (
	"net"
	"syscall"
	"time"
)

// sendState is what the kernel knows of the replies on a socket.
type sendState struct {
	acknowledged uint64 // bytes, since the connection began
	outstanding  uint64 // bytes written after those
	retrying     bool   // the oldest of them has timed out, and was sent again
	ended        bool
}

// control runs a function on the socket's descriptor, if it has one. It reports false once that is closed.
func (c *Conn) control(use func(fd int)) bool {
	socket, ok := c.socket.(syscall.Conn)
	if !ok {
		return true
	}
	raw, err := socket.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) { use(int(fd)) }) == nil
}

// HungUp reports whether the client has closed its side, so that a reply would
// reach nobody. It does not wait, consumes nothing, and may be called from any goroutine.
func (c *Conn) HungUp() bool {
	closed := false
	return !c.control(func(fd int) { closed = peerClosed(fd) }) || closed
}

// Stalled reports whether replies are going unacknowledged, as when the client's
// machine or network has gone without a word. It may be called from any goroutine.
func (c *Conn) Stalled() bool { return c.sendState().retrying }

func (c *Conn) sendState() (state sendState) {
	c.control(func(fd int) { state = readSendState(fd) })
	if last := c.lastState.Load(); last != nil {
		return *last
	}
	return state
}

// keepSendState must come before the socket is closed, for the deliveries that are asked later.
func (c *Conn) keepSendState() {
	state := c.sendState()
	state.ended = true
	c.lastState.CompareAndSwap(nil, &state)
}

// A Delivery follows flushed replies to the client's machine. Any goroutine may use it.
type Delivery struct {
	conn     *Conn
	end      uint64 // of the replies, in the connection's bytes
	deadline time.Time
}

// Delivery follows the replies that have been flushed so far. Close waits for its outcome.
func (c *Conn) Delivery() *Delivery {
	state := c.sendState()
	c.delivery = &Delivery{conn: c, end: state.acknowledged + state.outstanding, deadline: time.Now().Add(c.DeliveryTime)}
	return c.delivery
}

// Arrived reports whether the replies reached the client, once that is known. Only a reply that
// timed out counts as lost: a client may read its answer and reset the connection with no acknowledgement.
func (d *Delivery) Arrived() (arrived, known bool) {
	switch state := d.conn.sendState(); {
	case state.acknowledged >= d.end || state.outstanding == 0:
		return true, true
	case state.ended:
		return !state.retrying, true
	case time.Now().Before(d.deadline):
		return false, false
	case !state.retrying:
		return true, true // the client is there, and slow to read
	}
	// Dropping the connection makes sure that a reply which counts as lost never arrives.
	d.conn.keepSendState()
	if socket, ok := d.conn.socket.(*net.TCPConn); ok {
		_ = socket.SetLinger(0)
	}
	_ = d.conn.socket.Close()
	return d.Arrived()
}

func (c *Conn) awaitDelivery() {
	if c.delivery == nil {
		return
	}
	for _, known := c.delivery.Arrived(); !known; _, known = c.delivery.Arrived() {
		time.Sleep(10 * time.Millisecond)
	}
	c.keepSendState()
}
