package relay

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
)

// Reply is the server's answer to one request. The Session is busy until Close.
type Reply struct {
	Tag string

	session *Session
	conn    *pgconn.PgConn
	notice  func(*pgproto3.NoticeResponse)
	unwatch func()
	cause   func() error
	refusal error
	parsed  bool
	ended   bool
	lost    bool
}

// send starts a request, which the end of ctx cancels.
func (s *Session) send(ctx context.Context, messages ...pgproto3.FrontendMessage) (*Reply, error) {
	if s.conn == nil {
		return nil, s.linkLost("in this transaction")
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r := &Reply{session: s, conn: s.conn, notice: s.client.Notice, cause: func() error { return context.Cause(ctx) }}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(interrupted)
		r.interrupt()
	})
	r.unwatch = func() {
		if !stop() {
			<-interrupted
		}
	}
	for _, m := range messages {
		r.conn.Frontend().Send(m)
	}
	r.flush()
	return r, nil
}

// flush leaves a failure to the next read, which finds the socket closed.
func (r *Reply) flush() {
	if r.conn.Frontend().Flush() != nil {
		_ = r.conn.Conn().Close()
	}
}

// interrupt cancels the statement. The connection outlives that, unless the server fails to answer in time.
func (r *Reply) interrupt() {
	deadline := time.Now().Add(cleanupTime)
	_ = r.conn.Conn().SetDeadline(deadline)
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	_ = r.conn.CancelRequest(ctx)
}

// Next returns the next message that describes or holds data, which lives until the
// next call. After the last it returns the statement's error, or else io.EOF.
func (r *Reply) Next() (pgproto3.BackendMessage, error) {
	for !r.ended {
		if msg := r.receive(); msg != nil {
			return msg, nil
		}
	}
	if r.refusal != nil {
		return nil, r.refusal
	}
	return nil, io.EOF
}

// receive reads one message, and returns it unless it has dealt with it.
func (r *Reply) receive() pgproto3.BackendMessage {
	msg, err := r.conn.Frontend().Receive()
	if err != nil {
		if r.ended, r.lost = true, true; r.cause() != nil {
			r.refusal = r.cause()
		} else if r.refusal == nil {
			r.refusal = r.session.linkLost("during the statement").WithDetail("%v", err)
		}
		return nil
	}
	switch m := msg.(type) {
	case *pgproto3.DataRow, *pgproto3.RowDescription, *pgproto3.ParameterDescription,
		*pgproto3.CopyInResponse, *pgproto3.CopyOutResponse, *pgproto3.CopyData, *pgproto3.CopyDone:
		return msg
	case *pgproto3.ParseComplete:
		r.parsed = true
	case *pgproto3.CommandComplete:
		r.Tag = string(m.CommandTag)
	case *pgproto3.ErrorResponse:
		e := &Error{Response: *m, err: pgerr.New(m.Code, "%s", r.session.decode([]byte(m.Message)))}
		e.err.Detail, e.err.Hint, e.Where = r.session.decode([]byte(m.Detail)), r.session.decode([]byte(m.Hint)), r.session.decode([]byte(m.Where))
		e.err.Logged = r.session.server.Name + " refused a statement" // a message may quote any value
		e.err.Standard = true
		e.Response.Severity, e.Response.SeverityUnlocalized = "ERROR", "ERROR" // the client's own connection goes on
		if r.refusal = e; m.Code == pgerr.QueryCanceled && r.cause() != nil {
			r.refusal = r.cause()
		}
	case *pgproto3.NoticeResponse:
		r.notice(m)
	case *pgproto3.ParameterStatus: // a function may have changed a setting
		if r.session.applied = nil; m.Name == "client_encoding" {
			r.session.encoding = m.Value
		}
	case *pgproto3.ReadyForQuery:
		r.ended = true
	}
	return nil
}

// Close cancels a statement that is still running.
func (r *Reply) Close() {
	if !r.ended {
		r.interrupt()
		for !r.ended {
			r.receive()
		}
	}
	r.unwatch()
	r.session.lastUsed = time.Now()
	if _ = r.conn.Conn().SetDeadline(time.Time{}); r.lost {
		r.session.lose()
	}
}

// Each hands over every message of Next, closes the Reply, and returns the statement's tag.
func (r *Reply) Each(take func(pgproto3.BackendMessage) error) (string, error) {
	defer r.Close()
	for {
		msg, err := r.Next()
		if err == io.EOF {
			return r.Tag, nil
		}
		if err == nil {
			err = take(msg)
		}
		if err != nil {
			return "", err
		}
	}
}

func (s *Session) decode(text []byte) string {
	if decoded, err := s.client.Settings().Encoding.ToUTF8(text); err == nil {
		return string(decoded)
	}
	return strings.ToValidUTF8(string(text), "?")
}

func (s *Session) encode(text string) (string, error) {
	encoded, err := s.client.Settings().Encoding.FromUTF8([]byte(text))
	return string(encoded), err
}
