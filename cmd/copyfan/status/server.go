// Package status is the HTTP side of a server: probes, Prometheus metrics and a read-only page.
package status

import (
	"context"
	"embed"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"copyfan/fanout/ledger"
	"copyfan/internal/config"
)

const (
	ledgerTimeout = 2 * time.Second
	requestTime   = 15 * time.Second
	maxScrapes    = 8
)

// Engine is what is shown of a fanout.Engine.
type Engine interface {
	Loads(ctx context.Context, recent int) ([]*ledger.Record, error)
	Running() []*ledger.Record
	Ping(ctx context.Context) error
	MemoryBudget() int
}

// Proxy is what is shown of a proxy.Server.
type Proxy interface {
	Connections() (sessions, loggingIn int)
	Draining() bool
	IsAdmin(user, password string) bool
}

// Config is what the server reports on.
type Config struct {
	Engine     Engine
	Ledger     Ledger
	Proxy      Proxy
	Metrics    *Metrics
	Spool      interface{ Used() int64 }
	SpoolQuota int64
	Replica    string
	// NeedsLogin is set when other machines can reach the listener.
	NeedsLogin bool
	Log        *zap.Logger
}

type server struct {
	Config
	history history
	// loggingIn is held while a password is hashed, so that strangers can take one core at most.
	loggingIn sync.Mutex
}

//go:embed page
var page embed.FS

// Serve answers requests until stop is called.
func Serve(listener net.Listener, cfg Config) (stop func()) {
	s := &server{Config: cfg}
	cfg.Metrics.registry.MustRegister(gauges{&s.Config})
	// Failed handshakes are all that net/http logs, and any port scan causes those.
	quiet, _ := zap.NewStdLogAt(cfg.Log, zap.DebugLevel)
	web := &http.Server{
		Handler: withHeaders(s.routes()), ErrorLog: quiet, MaxHeaderBytes: 64 << 10,
		ReadTimeout: requestTime, WriteTimeout: requestTime, IdleTimeout: time.Minute,
	}
	ctx, cancel := context.WithCancel(context.Background())
	var work sync.WaitGroup
	work.Go(func() { s.history.follow(ctx, cfg.Metrics) })
	work.Go(func() {
		if err := web.Serve(listener); ctx.Err() == nil {
			cfg.Log.Error("the http server has stopped", zap.Error(err))
		}
	})
	return func() {
		cancel()
		_ = web.Close()
		work.Wait()
	}
}

func (s *server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.Handle("GET /metrics", s.byOwnName(promhttp.HandlerFor(s.Metrics.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})))
	mux.Handle("GET /status.json", s.forAdmins(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(s.report(r.Context()))
	}))
	for path, file := range map[string]string{"{$}": "index.html", "page.css": "page.css", "page.js": "page.js", "icon.svg": "icon.svg"} {
		mux.Handle("GET /"+path, s.forAdmins(func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, page, "page/"+file) }))
	}
	return mux
}

// ready leaves the targets out: one that is down is no reason to turn away loads for the others.
func (s *server) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), ledgerTimeout)
	defer cancel()
	switch {
	case s.Proxy.Draining():
		http.Error(w, "shutting down", http.StatusServiceUnavailable)
	case s.Engine.Ping(ctx) != nil:
		http.Error(w, "the ledger cannot be reached", http.StatusServiceUnavailable)
	default:
		_, _ = io.WriteString(w, "ok\n")
	}
}

// byOwnName stops DNS rebinding, by which a site that the operator visits points its
// own name at loopback, and has the browser read what needs no login there.
func (s *server) byOwnName(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if local, _ := config.IsLoopback(net.JoinHostPort(host, "0")); !local && !s.NeedsLogin {
			http.Error(w, "on loopback, the Host must be localhost or a loopback address", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *server) forAdmins(next http.HandlerFunc) http.Handler {
	return s.byOwnName(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.NeedsLogin && !s.fromAdmin(r) {
			w.Header().Set("WWW-Authenticate", `Basic realm="copyfan", charset="UTF-8"`)
			http.Error(w, "log in as a user who has admin: true", http.StatusUnauthorized)
			return
		}
		next(w, r)
	}))
}

func (s *server) fromAdmin(r *http.Request) bool {
	user, password, given := r.BasicAuth()
	if !given {
		return false
	}
	s.loggingIn.Lock()
	defer s.loggingIn.Unlock()
	if s.Proxy.IsAdmin(user, password) {
		return true
	}
	s.Log.Info("http login refused", zap.String("client", r.RemoteAddr))
	return false
}

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
