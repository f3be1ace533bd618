package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"go.uber.org/zap"

	"copyfan/fanout"
	"copyfan/fanout/keyset"
	"copyfan/internal/pgerr"
	"copyfan/proxy/reply"
	"copyfan/proxy/setting"
	"copyfan/proxy/upstream"
	"copyfan/proxy/wire"
	"copyfan/proxy/workbench"
)

// session is one client's connection. Other goroutines touch only key, interrupt, latest, terminate and gone.
type session struct {
	server *Server
	conn   *wire.Conn
	client *reply.Writer
	log    *zap.Logger

	user, database string
	id             uint32
	key            []byte
	interrupt      atomic.Pointer[context.CancelCauseFunc]
	latest         atomic.Pointer[fanout.Txn] // the open transaction, or the last

	// accepting and alive end with the server's, or when terminate is called.
	accepting, alive context.Context
	terminate        context.CancelCauseFunc
	gone             chan struct{}

	settings
	tried   keyset.History  // of copyfan.dry_run
	initial *setting.Values // what RESET goes back to

	request request
	ended   error // a refusal that has ended the session

	tx      *transaction    // nil between transactions
	receipt *fanout.Receipt // of a commit whose answer has not been flushed

	upstream  *upstream.Session  // nil when there is no upstream
	workbench *workbench.Session // nil until the login

	extended
}

func newSession(server *Server, socket net.Conn) *session {
	values := setting.Defaults("")
	accepting, drain := context.WithCancelCause(server.accepting)
	alive, abort := context.WithCancelCause(server.alive)
	s := &session{
		accepting: accepting, alive: alive, terminate: func(cause error) { drain(cause); abort(cause) }, gone: make(chan struct{}),
		server: server, conn: wire.NewConn(socket), log: server.log.With(zap.Stringer("client", socket.RemoteAddr())),
		settings: settings{current: values, lasting: values},
		extended: extended{prepared: map[string]*prepared{}, portals: map[string]*portal{}},
	}
	s.client = reply.NewWriter(s.conn, s.inForce, s.noteSkipped)
	return s
}

// run serves the connection to its end.
func (s *session) run() {
	defer s.conn.Close()
	defer s.terminate(nil)
	defer close(s.gone)
	defer s.survive()
	defer s.end()
	defer s.survive()

	ok, err := s.login()
	if ok {
		err = s.serve()
	}
	if err != nil && !pgerr.Is(err, pgerr.ConnectionFailure) {
		s.log.Info("connection refused or ended", zap.String("reason", pgerr.From(err).Redacted()))
		s.client.Error("FATAL", err)
	}
}

// survive keeps a broken invariant from ending more than its own connection.
func (s *session) survive() {
	cause := recover()
	if cause == nil {
		return
	}
	what := fmt.Sprintf("%T", cause) // other values may hold a row
	if err, ok := cause.(runtime.Error); ok {
		what = err.Error()
	}
	s.log.Error("connection ended by a panic", zap.String("panic", what), zap.Stack("stack"))
	s.client.Error("FATAL", pgerr.New(pgerr.InternalError, "internal error; the proxy's log has the details"))
}

func (s *session) end() {
	if s.id != 0 {
		defer s.server.unregister(s)
	}
	defer s.closeBeside()
	s.receipt.Unanswered()
	if cause := context.Cause(s.alive); cause != nil && s.tx != nil {
		s.tx.Txn.Blame(cause)
	}
	if err := s.rollback(); err != nil {
		s.log.Warn("a client left rows that cannot be taken back", zap.String("reason", pgerr.From(err).Redacted()))
	}
}

// serve answers requests until the client leaves, or returns why the connection must end.
func (s *session) serve() error {
	for s.conn.Broken() == nil && s.ended == nil {
		// A shutdown ends a session between transactions, and waits for one that is open.
		ctx, idle := s.accepting, time.Duration(0)
		if s.tx.underway() || s.receipt != nil {
			ctx, idle = s.alive, s.server.limits.IdleInTransaction
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		msg, err := s.conn.Receive(ctx, idle)
		switch _, terminate := msg.(*pgproto3.Terminate); {
		case terminate:
			return nil
		case errors.Is(err, wire.ErrIdle):
			return pgerr.New(pgerr.IdleInTransaction, "terminating connection due to idle-in-transaction timeout").WithDetail("The limit is %s.", idle)
		case msg == nil:
			return err
		}
		s.handle(msg, err)
	}
	return cmp.Or(s.ended, s.conn.Broken())
}

// handle answers one request, which a cancel can interrupt. err is why it could not be read, if so.
func (s *session) handle(msg pgproto3.FrontendMessage, err error) {
	ctx, cancel := context.WithCancelCause(s.alive)
	defer cancel(nil)
	s.interrupt.Store(&cancel)

	if _, ok := msg.(*pgproto3.Sync); ok {
		s.sync(ctx)
		return
	}
	if s.skipping {
		return
	}
	s.releaseTag()
	switch m := msg.(type) {
	case *pgproto3.Query:
		if err == nil {
			err = s.query(ctx, m.String)
		}
		s.finish(ctx, err)
	case *pgproto3.FunctionCall:
		s.finish(ctx, pgerr.Unsupported("the function call protocol", "Large objects cannot be loaded through copyfan."))
	default:
		if err == nil {
			err = s.step(ctx, msg)
		}
		if err != nil {
			s.fail(ctx, err)
			s.skipping = true
			s.flush()
		}
	}
}

// finish ends a Query or a Sync: it commits what is not in a transaction block, and says so.
func (s *session) finish(ctx context.Context, err error) {
	if err == nil && s.tx != nil && !s.tx.explicit {
		stop := s.reportProgress()
		err = s.commit(ctx)
		stop()
	}
	if err != nil {
		s.fail(ctx, err)
	}
	s.releaseTag()
	if s.conn.Broken() == nil && s.ended == nil && s.server.alive.Err() == nil {
		s.request = request{}
		s.ready()
	}
}

// fail reports an error, and aborts the transaction. A refusal may end the session.
func (s *session) fail(ctx context.Context, err error) {
	if errors.Is(err, context.Canceled) && s.alive.Err() != nil {
		err = context.Cause(ctx)
	}
	s.heldTag = ""
	if s.tx != nil && !s.tx.failed {
		s.tx.Txn.Blame(err)
	}
	fatal, err := s.judge(err)
	// Abort first, so that a client that sees the error finds the targets' locks gone.
	s.abort()
	if fatal {
		s.ended = err
	} else if broken := s.conn.Broken(); broken == nil || !pgerr.Is(broken, pgerr.IdleInTransaction) {
		s.client.Error("ERROR", err)
	}
}

func (s *session) ready() {
	s.client.ReportSettings()
	s.conn.Send(&pgproto3.ReadyForQuery{TxStatus: s.tx.status()})
	s.flush()
}

// flush sends the queued replies, and tells the engine whether a commit's answer reached a client.
func (s *session) flush() {
	receipt := s.receipt
	s.receipt = nil
	present := receipt != nil && !s.conn.HungUp()
	if s.conn.Flush() == nil && present {
		receipt.Answered(s.conn.Delivery())
	} else {
		receipt.Unanswered()
	}
}
