package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"copyfan/internal/config"
	"copyfan/proxy"
)

// A reloader puts a changed config's routes, users and certificate in force.
type reloader struct {
	read    func() (*config.Config, error)
	running *config.Config // as the server started
	server  *proxy.Server
	log     *zap.Logger

	mu  sync.Mutex
	tls atomic.Pointer[tls.Config] // for the HTTP server
}

// reload returns the changed keys that wait for a restart. After an error nothing has changed.
func (r *reloader) reload() (pending []string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if pending, err = r.apply(); err != nil {
		r.log.Error("reload failed, and the old config stays in force", zap.Error(err))
		return nil, err
	}
	if len(pending) > 0 {
		r.log.Warn("changes to some keys need a restart", zap.Strings("keys", pending))
	}
	r.log.Info("reloaded routes, users and certificate")
	return pending, nil
}

func (r *reloader) apply() ([]string, error) {
	next, err := r.read()
	if err != nil {
		return nil, err
	}
	pending := r.running.NeedRestart(next)
	if err := r.suits(next); err != nil {
		return nil, err
	}
	settings, err := proxyConfig(next)
	if err != nil {
		return nil, err
	}
	if err := r.server.Reload(settings.Routes, settings.Users, settings.TLS); err != nil {
		return nil, err
	}
	r.tls.Store(settings.TLS)
	return pending, nil
}

// suits refuses a config whose reloadable keys would be wrong beside the old values of the others.
func (r *reloader) suits(next *config.Config) error {
	if next.Trusts() != r.running.Trusts() {
		return errors.New("auth has changed, which needs a restart")
	}
	if r.running.ExposesHTTP() && (next.TLS == nil) != (r.running.TLS == nil) {
		return errors.New("tls has been added or removed, which needs a restart when http is not on loopback")
	}
	for _, route := range next.Routes {
		for _, name := range route.To {
			if target, known := next.Targets[name]; known && !target.Equal(r.running.Targets[name]) {
				return route.At.Errorf("target %q is new or has changed, which needs a restart", name)
			}
		}
	}
	mixed := *next
	mixed.Listen, mixed.HTTP = r.running.Listen, r.running.HTTP
	if err := mixed.CheckAccess(); err != nil {
		return fmt.Errorf("until a restart, %w", err)
	}
	return nil
}

// follow reloads at each signal, until the context ends.
func (r *reloader) follow(ctx context.Context, signals <-chan os.Signal) {
	for {
		select {
		case <-signals:
			_, _ = r.reload() // it logs the outcome
		case <-ctx.Done():
			return
		}
	}
}
