package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"maps"
	"slices"

	"copyfan/internal/config"
	"copyfan/internal/filestore"
	"copyfan/proxy"
	"copyfan/proxy/access"
	"copyfan/proxy/admin"
	"copyfan/proxy/upstream"
	"copyfan/router"
	"copyfan/targets/postgres"
)

// proxyConfig builds all of the server's settings but its engine and log.
func proxyConfig(c *config.Config) (settings proxy.Config, err error) {
	l := c.Limits
	settings.Trust, settings.Targets, settings.ProgressInterval = c.Trusts(), describeTargets(c), c.ProgressInterval
	settings.S3 = filestore.NewS3(c.S3.Region, c.S3.Endpoint)
	settings.Limits = proxy.Limits{
		Connections: l.Connections, ConnectionsPerUser: l.ConnectionsPerUser, Unauthenticated: l.Unauthenticated,
		MessageBytes: int(l.MessageSize), RowBytes: int(l.RowSize), BorrowedBytes: int64(l.Borrowed),
		LoginTime: l.LoginTime, IdleInCopy: l.IdleInCopy, IdleInTransaction: l.IdleInTransaction,
	}
	if settings.Upstream, err = openUpstream(c.Upstream); err != nil {
		return settings, err
	}
	if settings.Routes, err = buildRoutes(c); err != nil {
		return settings, err
	}
	if settings.Users, err = buildUsers(c); err != nil || c.TLS == nil {
		return settings, err
	}
	certificate, err := tls.LoadX509KeyPair(c.TLS.Cert, c.TLS.Key)
	if err != nil {
		return settings, fmt.Errorf("tls: %w", err)
	}
	settings.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	return settings, nil
}

// newServer is how every command that runs statements puts a server on its backend.
func (b *backend) newServer(settings proxy.Config) (*proxy.Server, error) {
	settings.Engine, settings.Workbench, settings.Log, settings.Observer = b.Engine, b.workbench, b.log, b.metrics
	return proxy.NewServer(settings)
}

// openUpstream returns nil for no URL. It does not connect.
func openUpstream(url string) (*upstream.Database, error) {
	if url == "" {
		return nil, nil
	}
	catalog, err := postgres.New(postgres.Config{URL: url})
	if err != nil {
		return nil, fmt.Errorf("upstream: %w", err)
	}
	return upstream.New(url, catalog)
}

func buildUsers(c *config.Config) (users []access.User, err error) {
	for _, entry := range c.Users {
		everything := slices.Contains(entry.Tables, "*")
		user := access.User{
			Name: entry.Name, Password: entry.Password, Admin: entry.Admin, FullUpstream: entry.FullUpstream,
			DDL: *cmp.Or(entry.DDL, &everything), Truncate: *cmp.Or(entry.Truncate, &everything),
		}
		for _, text := range entry.Tables {
			pattern, err := router.ParsePattern(text)
			if err != nil {
				return nil, entry.At.Errorf("user %q: %w", entry.Name, err)
			}
			user.Tables = append(user.Tables, pattern)
		}
		for _, text := range entry.Sources {
			grant, err := filestore.ParseGrant(text)
			if err != nil {
				return nil, entry.At.Errorf("user %q: %w", entry.Name, err)
			}
			user.Sources = append(user.Sources, grant)
		}
		users = append(users, user)
	}
	return users, nil
}

func describeTargets(c *config.Config) (infos []admin.Target) {
	for _, name := range slices.Sorted(maps.Keys(c.Targets)) {
		infos = append(infos, admin.Target{Name: name, Type: c.Targets[name].Type, Location: c.Targets[name].Location()})
	}
	return infos
}
