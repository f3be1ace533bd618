package relay

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"
)

// maxHeldNotices bounds those that wait for the end of a COPY's data.
const maxHeldNotices = 1000

// Feed sends the data of a COPY FROM, and waits for the outcome. An error from pour fails the COPY, and is returned as it is.
func (r *Reply) Feed(pour func(io.Writer) error) error {
	// The server is read meanwhile, as it would stop reading once its own writes block.
	var held []pgproto3.NoticeResponse
	deliver, done, w := r.notice, make(chan struct{}), &feeder{reply: r}
	r.notice = func(n *pgproto3.NoticeResponse) {
		if len(held) < maxHeldNotices {
			held = append(held, *n)
		}
	}
	go func() {
		defer close(done)
		for !r.ended {
			r.receive()
			w.refused.Store(r.refusal != nil)
		}
	}()
	err := pour(w)
	if err == nil {
		r.conn.Frontend().Send(&pgproto3.CopyDone{})
	} else {
		r.conn.Frontend().Send(&pgproto3.CopyFail{Message: "the client's data did not arrive whole"})
	}
	r.flush()
	<-done
	for i := range held {
		deliver(&held[i])
	}
	if err != nil && !errors.Is(err, errRefused) {
		return err
	}
	return r.refusal
}

var errRefused = errors.New("the server has refused the COPY")

type feeder struct {
	reply   *Reply
	refused atomic.Bool
}

func (f *feeder) Write(data []byte) (int, error) {
	if f.refused.Load() {
		return 0, errRefused
	}
	f.reply.conn.Frontend().Send(&pgproto3.CopyData{Data: data})
	f.reply.flush()
	return len(data), nil
}
