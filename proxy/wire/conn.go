// Package wire is the server's side of the PostgreSQL protocol: framing, startup,
// TLS and SCRAM. It knows nothing of statements.
package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
)

const (
	headerBytes      = 5 // a message's type and length
	smallBufferBytes = 8 << 10
	copyBufferBytes  = 256 << 10
	flushBytes       = 64 << 10
	lingerTime       = 250 * time.Millisecond
	deliveryTime     = 30 * time.Second
)

// ErrIdle is returned when the client sent nothing for as long as a read may wait.
var ErrIdle = errors.New("client is idle")

// Conn is one client's connection. Only one goroutine may use it.
type Conn struct {
	// MaxMessageBytes bounds every message but CopyData, which is never held whole.
	MaxMessageBytes int
	// WriteTime is how long a client may leave a reply unread; 0 is for ever.
	WriteTime time.Duration
	// DeliveryTime is how long a reply that is being followed may go unacknowledged.
	DeliveryTime time.Duration

	socket net.Conn // under any TLS
	stream net.Conn

	in         []byte // in[start:end] is read and not yet consumed
	start, end int
	unread     int // of the current message's body
	received   int64
	wait       wait

	out    []byte
	broken error // why the connection can carry no more requests
	unsent error // why it can carry no more replies

	delivery  *Delivery                 // the last one begun
	lastState atomic.Pointer[sendState] // of the socket, once it is closed
}

// wait says when a blocked read gives up.
type wait struct {
	ctx  context.Context
	idle time.Duration // 0 is for ever
}

// NewConn wraps an accepted socket.
func NewConn(socket net.Conn) *Conn {
	return &Conn{socket: socket, stream: socket, in: make([]byte, smallBufferBytes), MaxMessageBytes: maxStartupBytes, DeliveryTime: deliveryTime}
}

// Broken returns why the connection must be closed, or nil.
func (c *Conn) Broken() error { return c.broken }

func (c *Conn) fail(err error) error {
	if c.broken == nil {
		c.broken = err
	}
	return err
}

func violation(format string, args ...any) *pgerr.Error {
	return pgerr.New(pgerr.ProtocolViolation, format, args...)
}

// watch makes reads end with the context, or after idle time, until stop is called.
func (c *Conn) watch(ctx context.Context, idle time.Duration) (stop func() bool) {
	c.wait = wait{ctx, idle}
	return context.AfterFunc(ctx, func() { _ = c.socket.SetReadDeadline(time.Unix(1, 0)) })
}

// fill reads from the socket once. Being interrupted leaves the stream in step.
func (c *Conn) fill() error {
	c.start, c.end = 0, copy(c.in, c.in[c.start:c.end])
	var deadline time.Time
	if c.wait.idle > 0 {
		deadline = time.Now().Add(c.wait.idle)
	}
	for {
		// In this order, a cancellation is either seen here or moves the deadline.
		_ = c.socket.SetReadDeadline(deadline)
		if c.wait.ctx.Err() != nil {
			return context.Cause(c.wait.ctx)
		}
		n, err := c.stream.Read(c.in[c.end:])
		c.end, c.received = c.end+n, c.received+int64(n)
		switch {
		case n > 0:
			return nil
		case err != nil && !errors.Is(err, os.ErrDeadlineExceeded):
			return c.fail(pgerr.New(pgerr.ConnectionFailure, "unexpected EOF on client connection").WithCause(err))
		case !deadline.IsZero() && !time.Now().Before(deadline):
			return ErrIdle
		}
	}
}

func (c *Conn) buffered() int { return c.end - c.start }

func (c *Conn) need(n int) error {
	for c.buffered() < n {
		if err := c.fill(); err != nil {
			return err
		}
	}
	return nil
}

// take consumes up to n buffered bytes of the current body. They live until the next fill.
func (c *Conn) take(n int) []byte {
	n = min(n, c.unread, c.buffered())
	c.start, c.unread = c.start+n, c.unread-n
	return c.in[c.start-n : c.start]
}

// next skips what is left of the current message and returns the type of the next.
func (c *Conn) next() (byte, error) {
	for c.unread > 0 {
		if err := c.need(1); err != nil {
			return 0, err
		}
		c.take(c.unread)
	}
	if err := c.need(headerBytes); err != nil {
		return 0, err
	}
	kind, length := c.in[c.start], int32(binary.BigEndian.Uint32(c.in[c.start+1:]))
	if length < 4 {
		return 0, c.fail(violation("invalid message length"))
	}
	c.start, c.unread = c.start+headerBytes, int(length)-4
	return kind, nil
}

// body returns the current message's body in memory of its own, which grows only as bytes arrive.
func (c *Conn) body() ([]byte, error) {
	if c.unread > c.MaxMessageBytes {
		return nil, pgerr.New(pgerr.ProgramLimitExceeded, "message of %d bytes is over the limit of %d", c.unread, c.MaxMessageBytes).
			WithHint("Send the rows with COPY, which has no such limit, or in smaller statements.")
	}
	body := make([]byte, 0, min(c.unread, smallBufferBytes))
	for c.unread > 0 {
		if err := c.need(1); err != nil {
			return nil, err
		}
		body = append(body, c.take(c.unread)...)
	}
	return body, nil
}

// Receive returns the next request, which the caller may keep. Messages of a COPY that
// is over are dropped. It fails with the context's cause, with ErrIdle, or with the
// connection Broken. When only the message is at fault, it is returned, empty, with the error.
func (c *Conn) Receive(ctx context.Context, idle time.Duration) (pgproto3.FrontendMessage, error) {
	defer c.watch(ctx, idle)()
	for c.broken == nil {
		kind, err := c.next()
		if err != nil {
			return nil, err
		}
		if kind == 'd' || kind == 'c' || kind == 'f' {
			continue
		}
		msg := newRequest(kind)
		if msg == nil {
			return nil, c.fail(violation("invalid frontend message type %d", kind))
		}
		tooLong := c.unread > c.MaxMessageBytes
		body, err := c.body()
		switch {
		case tooLong:
			return msg, err
		case err != nil:
			return nil, err
		case kind != 'F' && msg.Decode(body) != nil:
			return newRequest(kind), violation("invalid message format")
		}
		return msg, nil
	}
	return nil, c.broken
}

func newRequest(kind byte) pgproto3.FrontendMessage {
	switch kind {
	case 'Q':
		return &pgproto3.Query{}
	case 'P':
		return &pgproto3.Parse{}
	case 'B':
		return &pgproto3.Bind{}
	case 'D':
		return &pgproto3.Describe{}
	case 'E':
		return &pgproto3.Execute{}
	case 'C':
		return &pgproto3.Close{}
	case 'S':
		return &pgproto3.Sync{}
	case 'H':
		return &pgproto3.Flush{}
	case 'F':
		return &pgproto3.FunctionCall{}
	case 'X':
		return &pgproto3.Terminate{}
	}
	return nil
}

// SyncIsNext reports whether the next message is known to be Sync. It does not wait.
func (c *Conn) SyncIsNext() bool {
	return c.unread == 0 && c.buffered() >= headerBytes && c.in[c.start] == 'S'
}

// Send queues a reply. A failure shows in Flush and Broken.
func (c *Conn) Send(msg pgproto3.BackendMessage) {
	out, err := msg.Encode(c.out)
	if err != nil {
		c.unsent = c.fail(err)
		return
	}
	if c.out = out; len(c.out) >= flushBytes {
		_ = c.Flush()
	}
}

// Flush writes the queued replies.
func (c *Conn) Flush() error {
	if c.unsent == nil && len(c.out) > 0 {
		if c.WriteTime > 0 {
			_ = c.socket.SetWriteDeadline(time.Now().Add(c.WriteTime))
		}
		if _, err := c.stream.Write(c.out); err != nil {
			c.unsent = c.fail(pgerr.New(pgerr.ConnectionFailure, "could not send data to client").WithCause(err))
		}
	}
	if c.out = c.out[:0]; cap(c.out) > 4*flushBytes {
		c.out = nil
	}
	return c.unsent
}

// Close sends what is queued and closes the socket. Closing with input unread would
// reset the connection and lose the last error, so it reads on for a moment.
func (c *Conn) Close() {
	c.WriteTime = lingerTime
	lastWords := len(c.out) > 0
	if half, ok := c.stream.(interface{ CloseWrite() error }); c.Flush() == nil && ok && lastWords {
		_ = half.CloseWrite()
		_ = c.socket.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, c.socket)
	}
	c.awaitDelivery()
	_ = c.stream.Close()
}

// growBuffer makes reads large, for a connection that carries data. The buffer stays
// a small part of what it has carried, so that a crowd of small loads costs little.
func (c *Conn) growBuffer() {
	if size := len(c.in); size < copyBufferBytes && c.received > 32*int64(size) {
		c.in = slices.Grow(c.in, size)[:2*size]
	}
}
