package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"copyfan/fanout"
	"copyfan/internal/filestore"
	"copyfan/internal/pgerr"
	"copyfan/proxy/access"
	"copyfan/proxy/admin"
	"copyfan/proxy/statement"
	"copyfan/proxy/upstream"
	"copyfan/proxy/workbench/cluster"
	"copyfan/router"
)

// abortGrace is how long sessions get to say goodbye once a shutdown stops waiting for them.
const abortGrace = time.Second

// Server accepts PostgreSQL clients.
type Server struct {
	engine    *fanout.Engine
	upstream  *upstream.Database
	workbench *cluster.Cluster
	s3        *filestore.S3
	trust     bool
	plainDDL  bool
	limits    Limits
	log       *zap.Logger
	observer  Observer
	policy    atomic.Pointer[policy]

	rehearsal        Rehearsal // or nil
	targets          []admin.Target
	reread           func() ([]string, error)
	progressInterval time.Duration

	// accepting ends when a shutdown begins, and alive when it will wait no longer.
	accepting, alive context.Context
	drain, abort     context.CancelCauseFunc
	connections      sync.WaitGroup

	mu        sync.Mutex
	loggingIn int
	sessions  map[uint32]*session // by the process ID that their clients were given
	perUser   map[string]int
	lastID    uint32
}

// NewServer checks the config. It opens nothing.
func NewServer(cfg Config) (*Server, error) {
	s := &Server{
		engine: cfg.Engine, upstream: cfg.Upstream, trust: cfg.Trust, limits: cfg.Limits.withDefaults(), log: cfg.Log,
		targets: cfg.Targets, reread: cfg.Reread, progressInterval: cmp.Or(cfg.ProgressInterval, defaultProgressInterval),
		sessions: map[uint32]*session{}, perUser: map[string]int{}, observer: cmp.Or[Observer](cfg.Observer, unobserved{}),
	}
	s.rehearsal, s.plainDDL = cfg.Rehearsal, cfg.PlainDDL
	if s.s3 = cfg.S3; s.s3 == nil {
		s.s3 = filestore.NewS3("", "")
	}
	if s.workbench = cfg.Workbench; s.workbench == nil {
		s.workbench, _ = cluster.New(cluster.Config{Where: cluster.Off}) // which has no URL to refuse
	}
	if s.log == nil {
		s.log = zap.NewNop()
	}
	s.alive, s.abort = context.WithCancelCause(context.Background())
	s.accepting, s.drain = context.WithCancelCause(s.alive)
	if err := s.Reload(cfg.Routes, cfg.Users, cfg.TLS); err != nil {
		return nil, err
	}
	return s, nil
}

// Reload replaces the routes, users and certificate. A transaction that is open keeps the old ones.
func (s *Server) Reload(routes router.Routes, users []access.User, config *tls.Config) error {
	accounts, err := access.NewAccounts(users, s.trust)
	if err == nil {
		s.policy.Store(&policy{routes, accounts, config})
	}
	return err
}

// Serve accepts clients until Shutdown, and then returns nil. It closes the listener.
func (s *Server) Serve(listener net.Listener) error {
	defer listener.Close()
	defer context.AfterFunc(s.accepting, func() { _ = listener.Close() })()
	_, _ = statement.Parse("COPY t FROM STDIN (FORMAT csv)") // the parser's first use takes milliseconds
	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			s.start(socket)
		case s.accepting.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // most likely out of file descriptors, which passes
			s.log.Warn("could not accept a connection", zap.Error(err))
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (s *Server) start(socket net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.accepting.Err() != nil {
		_ = socket.Close()
		return
	}
	s.connections.Go(func() {
		defer context.AfterFunc(s.alive, func() { time.AfterFunc(abortGrace, func() { _ = socket.Close() }) })()
		newSession(s, socket).run()
	})
}

// Shutdown stops accepting clients, ends idle sessions, and waits for open transactions
// to finish. When the context ends first, it cancels them and returns the context's error.
func (s *Server) Shutdown(ctx context.Context) error {
	s.mu.Lock()
	s.drain(shuttingDown())
	s.mu.Unlock()
	stop := context.AfterFunc(ctx, func() { s.abort(shuttingDown()) })
	done := make(chan struct{})
	go func() {
		s.connections.Wait()
		close(done)
	}()
	select {
	case <-done:
		stop()
		return nil
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-time.After(2 * abortGrace): // a commit that was decided goes on in the engine
	}
	return ctx.Err()
}

func shuttingDown() error {
	return pgerr.New(pgerr.AdminShutdown, "terminating connection due to administrator command")
}

// Draining reports whether a shutdown has begun.
func (s *Server) Draining() bool { return s.accepting.Err() != nil }

// IsAdmin checks a password that was sent as it is. It takes as long for a user who does not exist.
func (s *Server) IsAdmin(user, password string) bool {
	account, _ := s.policy.Load().accounts.Find(user)
	return account.Verifier.Matches(user, password) && account.Admin
}
