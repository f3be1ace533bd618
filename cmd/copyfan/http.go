package main

import (
	"crypto/tls"
	"fmt"
	"net"

	"go.uber.org/zap"

	"copyfan/cmd/copyfan/status"
	"copyfan/internal/config"
	"copyfan/proxy"
)

// serveHTTP starts the status page, metrics and probes, if the config asks for them.
func serveHTTP(c *config.Config, b *backend, server *proxy.Server, r *reloader, log *zap.Logger) (stop func(), err error) {
	if c.HTTP == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", c.HTTP)
	if err != nil {
		return nil, fmt.Errorf("http: %w", err)
	}
	if c.ExposesHTTP() && c.TLS != nil {
		listener = tls.NewListener(listener, &tls.Config{
			MinVersion:         tls.VersionTLS12,
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return r.tls.Load(), nil },
		})
	}
	log.Info("serving http", zap.Stringer("address", listener.Addr()))
	return status.Serve(listener, status.Config{
		Engine: b.Engine, Ledger: b.ledger, Proxy: server, Metrics: b.metrics, Spool: b.spool, SpoolQuota: int64(c.Spool.Quota),
		Replica: b.owner, NeedsLogin: c.ExposesHTTP(), Log: log,
	}), nil
}
