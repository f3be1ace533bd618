package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"copyfan/internal/pgerr"
)

// CopyReader is the payloads of a COPY's CopyData messages, as one stream.
// Only CopyDone ends it with io.EOF.
type CopyReader struct {
	conn *Conn
	stop func() bool
	err  error
}

// CopyIn returns the data that the client sends next. A read fails with the context's
// cause, or when the client is silent for idle time. Close it before the next Receive.
func (c *Conn) CopyIn(ctx context.Context, idle time.Duration) *CopyReader {
	return &CopyReader{conn: c, stop: c.watch(ctx, idle)}
}

// Close stops watching the context. What the client still sends is dropped by Receive.
func (r *CopyReader) Close() { r.stop() }

// Read fills p from as many messages as have arrived, and waits only when none has.
func (r *CopyReader) Read(p []byte) (int, error) {
	c, n := r.conn, 0
	for n < len(p) && r.err == nil {
		switch {
		case c.unread > 0 && c.buffered() > 0:
			n += copy(p[n:], c.take(len(p)-n))
		case c.unread == 0 && c.buffered() >= headerBytes:
			r.err = r.nextMessage()
		case n > 0:
			return n, nil
		default:
			if c.end == len(c.in) { // the last read filled the buffer
				c.growBuffer()
			}
			r.err = r.explain(c.fill())
		}
	}
	if n > 0 {
		return n, nil
	}
	return 0, r.err
}

func (r *CopyReader) nextMessage() error {
	c := r.conn
	kind, err := c.next()
	if err != nil || kind == 'd' {
		return err
	}
	switch {
	case kind == 'f':
		reason, err := c.body()
		if err != nil {
			return r.explain(err)
		}
		failure := pgerr.New(pgerr.QueryCanceled, "COPY from stdin failed: %s", bytes.TrimRight(reason, "\x00"))
		failure.Logged = "COPY from stdin failed in the client" // a driver's reason can quote the value that it could not send
		return failure
	case kind != 'c' && kind != 'S' && kind != 'H' || c.unread > 0:
		_ = c.fail(violation("terminating connection because protocol synchronization was lost"))
		return violation("unexpected message type 0x%02X during COPY from stdin", kind)
	case c.wait.ctx.Err() != nil:
		return context.Cause(c.wait.ctx)
	case kind == 'c':
		return io.EOF
	}
	return nil // Sync and Flush come from clients that did not know the statement was a COPY
}

func (r *CopyReader) explain(err error) error {
	if errors.Is(err, ErrIdle) {
		return r.conn.fail(pgerr.New(pgerr.IdleInTransaction, "terminating connection because COPY got no data for %s", r.conn.wait.idle))
	}
	return err
}
