package main

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/zap"

	"copyfan/internal/config"
	"copyfan/internal/filestore"
	"copyfan/proxy"
)

// An ownProxy serves one command, on a socket in a folder that only its user can enter.
// Whoever can read the config has the targets' passwords, so it asks for no login.
type ownProxy struct {
	client *pgconn.Config
	s3     *filestore.S3
	stop   func() error
}

func startOwnProxy(c *config.Config) (own ownProxy, err error) {
	settings, err := proxyConfig(c)
	if err != nil {
		return own, err
	}
	backend, err := openBackend(c, zap.NewNop(), false)
	if err != nil {
		return own, err
	}
	settings.Trust, settings.Users, settings.TLS = true, nil, nil
	server, err := backend.newServer(settings)
	if err == nil {
		own.client, own.stop, err = serveOnSocket(server)
	}
	if err != nil {
		backend.Close()
		return own, err
	}
	stopServer := own.stop
	own.s3, own.stop = settings.S3, func() error {
		defer backend.Close()
		return stopServer()
	}
	return own, nil
}

func serveOnSocket(server *proxy.Server) (client *pgconn.Config, stop func() error, err error) {
	// The folder is set afterwards, since its name may hold characters that a connection string cannot.
	if client, err = pgconn.ParseConfig("host=/ port=5432 sslmode=disable target_session_attrs=any"); err != nil {
		return nil, nil, err
	}
	if client.Host, err = os.MkdirTemp("", "copyfan-"); err != nil {
		return nil, nil, err
	}
	listener, err := net.Listen("unix", filepath.Join(client.Host, ".s.PGSQL.5432"))
	if err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(client.Host))
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	return client, func() error {
		return errors.Join(server.Shutdown(context.Background()), <-served, os.RemoveAll(client.Host))
	}, nil
}
