package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/term"

	"copyfan/cmd/copyfan/loader"
	"copyfan/cmd/copyfan/rehearse"
	"copyfan/internal/config"
	"copyfan/internal/filestore"
)

type loadCommand struct {
	loader.Options
	URL      string `placeholder:"URL" help:"The proxy, as postgres://USER@HOST:PORT/DATABASE. By default the PG variables say, and else it is on this machine."`
	Database string `short:"d" placeholder:"NAME" help:"The database that the table is in. By default the URL or PGDATABASE says, and else it is the user's name, as in psql."`
	Config   string `short:"c" env:"COPYFAN_CONFIG" placeholder:"FILE" help:"Run the proxy of this config inside the command, unless --url is given."`
	StateDir string `placeholder:"DIR" help:"Use this state directory, whatever the config says. With no config, load into its SQLite file."`
}

func (l *loadCommand) Run() error {
	ctx, stop := untilSignalled()
	defer stop()

	env := loader.Environment{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Terminal: term.IsTerminal(int(os.Stderr.Fd()))}
	if l.URL != "" || l.Config == "" && l.StateDir == "" || os.Getenv(rehearse.Variable) != "" {
		var err error
		if env.Proxy, err = remoteProxy(l.URL); err != nil {
			return err
		}
		env.Proxy.Database = cmp.Or(l.Database, env.Proxy.Database)
		env.S3 = filestore.NewS3("", "")
		return loader.Run(ctx, l.Options, env)
	}
	c, err := configFlags{Config: l.Config, StateDir: l.StateDir}.load()
	if err != nil {
		return err
	}
	own, err := startOwnProxy(c)
	if err != nil {
		return err
	}
	env.Proxy, env.S3 = own.client, own.s3
	env.Proxy.Database = cmp.Or(l.Database, env.Proxy.Database)
	return errors.Join(loader.Run(ctx, l.Options, env), own.stop())
}

// remoteProxy reads a URL as libpq does, but defaults to where `copyfan serve` listens.
func remoteProxy(url string) (*pgconn.Config, error) {
	if url == "" && os.Getenv("PGSERVICE") == "" {
		host, port, _ := net.SplitHostPort(config.DefaultListen)
		if os.Getenv("PGHOST") == "" {
			url = "host=" + host
		}
		if os.Getenv("PGPORT") == "" {
			url += " port=" + port
		}
	}
	settings, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("reading the address of the proxy: %w", err)
	}
	return settings, nil
}
