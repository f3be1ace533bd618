package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"copyfan/fanout"
	"copyfan/internal/config"
)

const defaultShutdownTime = time.Minute

type serveCommand struct {
	configFlags
	Listen string `placeholder:"HOST:PORT" help:"Listen here, whatever the config says."`

	CPUProfile string `hidden:"" env:"COPYFAN_CPU_PROFILE" placeholder:"FILE" help:"Profile the whole run, for go tool pprof."`
}

func (s *serveCommand) load() (*config.Config, error) {
	c, err := s.configFlags.load()
	if err != nil {
		return nil, err
	}
	c.Listen = cmp.Or(s.Listen, c.Listen)
	return c, c.CheckAccess()
}

func (s *serveCommand) Run() error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP) // first, so that an early one does not end the process
	c, err := s.load()
	if err != nil {
		return err
	}
	log, err := newLogger(c.LogLevel)
	if err != nil {
		return err
	}
	stopProfile, err := startProfile(s.CPUProfile)
	if err != nil {
		return err
	}
	defer stopProfile()
	limitHeap(c)
	settings, err := proxyConfig(c)
	if err != nil {
		return err
	}
	backend, err := openBackend(c, log, true)
	if err != nil {
		return err
	}
	defer backend.Close()
	reloads := &reloader{read: s.load, running: c, log: log}
	settings.Reread = reloads.reload
	server, err := backend.newServer(settings)
	if err != nil {
		return err
	}
	reloads.server = server
	reloads.tls.Store(settings.TLS)
	queues, err := openQueues(c, server, backend, log)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return err
	}
	stopHTTP, err := serveHTTP(c, backend, server, reloads, log)
	if err != nil {
		return err
	}
	defer stopHTTP()
	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	go reloads.follow(signalled, hangups)
	backend.Recover()
	defer startQueues(signalled, queues)()
	if s.Config == "" {
		log.Info("no --config was given, so every table goes to a SQLite file in state_dir")
	}
	log.Info("listening", zap.Stringer("address", listener.Addr()), zap.String("state_dir", c.StateDir))

	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err = <-served:
	case <-signalled.Done():
	}
	stop() // a second signal ends the process at once
	log.Info("shutting down once running loads have ended")
	drain, cancel := context.WithTimeout(context.Background(), cmp.Or(c.Limits.ShutdownTime, defaultShutdownTime))
	defer cancel()
	if err := server.Shutdown(drain); err != nil {
		log.Warn("loads were still running, and have been cut off")
	}
	return err
}

// limitHeap has the garbage collector work harder, instead of letting the heap double,
// once loads have taken their memory. The rest is for connections and the targets' buffers.
func limitHeap(c *config.Config) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(cmp.Or(int64(c.Limits.Memory), fanout.DefaultMemoryBytes) + 32<<20)
	}
}

func newLogger(level string) (*zap.Logger, error) {
	threshold, err := zapcore.ParseLevel(level)
	if err != nil {
		return nil, fmt.Errorf("log_level: %w", err)
	}
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime = zapcore.ISO8601TimeEncoder
	return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(format), zapcore.Lock(os.Stderr), threshold)), nil
}
