package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"
	"go.uber.org/zap"
	"golang.org/x/term"

	"copyfan/cmd/copyfan/migrate"
	"copyfan/cmd/copyfan/mirror"
	"copyfan/cmd/copyfan/screen"
	"copyfan/cmd/copyfan/source"
	"copyfan/internal/config"
	"copyfan/internal/pause"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
)

type migrateCommand struct {
	configFlags
	migrate.Options
	From string `required:"" placeholder:"URL" help:"The source, as postgres://USER@HOST:PORT/DATABASE. PGPASSWORD and .pgpass apply."`
	HTTP string `placeholder:"HOST:PORT" help:"Serve the status page and the metrics here. Any server with the same ledger shows the lag too."`

	CPUProfile string `hidden:"" env:"COPYFAN_CPU_PROFILE"`
}

// untilSignalled ends at the first signal. A second ends the process at once.
func untilSignalled() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func (cmd *migrateCommand) Run() error {
	ctx, stop := untilSignalled()
	defer stop()
	c, err := cmd.load()
	if err != nil {
		return err
	}
	if c.HTTP = cmd.HTTP; c.ExposesHTTP() {
		return errors.New("--http takes a loopback address; `copyfan serve` shows the same lag to other machines")
	}
	stopProfile, err := startProfile(cmd.CPUProfile)
	if err != nil {
		return err
	}
	defer stopProfile()
	limitHeap(c)
	env := migrate.Environment{
		Screen: &screen.Screen{Out: os.Stderr, Terminal: term.IsTerminal(int(os.Stderr.Fd()))}, Types: map[string]string{},
	}
	for name, target := range c.Targets {
		env.Types[name] = target.Type
	}
	if env.Source, err = source.Open(ctx, cmd.From, int(c.Limits.RowSize)); err != nil {
		return err
	}
	b, err := cmd.takeTurn(ctx, c, env, stop)
	if err != nil {
		return err
	}
	defer b.Close()
	return cmd.migrate(ctx, c, b, env)
}

func (cmd *migrateCommand) migrate(ctx context.Context, c *config.Config, b *backend, env migrate.Environment) error {
	c.Upstream = "" // which is often the source itself
	settings, err := proxyConfig(c)
	if err != nil {
		return err
	}
	settings.Trust, settings.Users, settings.TLS = true, nil, nil
	// The workbench would lack the source's types and functions, and would borrow a whole table to check an index that holds already.
	settings.PlainDDL = true
	server, err := b.newServer(settings)
	if err != nil {
		return err
	}
	stopHTTP, err := serveHTTP(c, b, server, nil, zap.NewNop())
	if err != nil {
		return err
	}
	defer stopHTTP()
	client, stopServer, err := serveOnSocket(server)
	if err != nil {
		return err
	}
	client.User, client.Database = "migrate", env.Source.Name
	env.Proxy = client
	env.Store = &mirror.Store{
		Namespace: scope.NewNamespace(b.Engine, settings.Routes, env.Source.Name), User: client.User, Warn: warnOnce(env.Screen),
	}
	b.Recover()
	return errors.Join(migrate.Run(ctx, cmd.Options, env), stopServer())
}

// warnOnce leaves out what has already been said, as by the plan.
func warnOnce(s *screen.Screen) func(pgerr.Notice) {
	var told sync.Map
	return func(n pgerr.Notice) {
		if _, again := told.LoadOrStore(n.Message, true); !again {
			s.Say("WARNING: %s", n.Message)
		}
	}
}

const handoverPoll = 100 * time.Millisecond

// takeTurn opens the engine in a directory that one process owns for this source and these tables. A cut-over
// asks the one that is following to give way, by a file there; a follower calls stop when it sees that.
func (cmd *migrateCommand) takeTurn(ctx context.Context, c *config.Config, env migrate.Environment, stop func()) (*backend, error) {
	job := fmt.Sprintf("%s %q", env.Source.Identity, slices.Sorted(slices.Values(cmd.Tables)))
	home := filepath.Join(c.StateDir, "migrations", fmt.Sprintf("%016x", xxh3.HashString(job)))
	if cmd.DryRun {
		return openBackend(c, zap.NewNop(), false)
	}
	request := filepath.Join(home, "cutover")
	b, err := openBackendIn(c, zap.NewNop(), home)
	for cmd.Cutover && errors.Is(err, errOwned) {
		if err = errors.Join(os.WriteFile(request, nil, 0o600), pause.For(ctx, handoverPoll)); err == nil {
			b, err = openBackendIn(c, zap.NewNop(), home)
		}
	}
	if errors.Is(err, errOwned) {
		return nil, errors.New("another `copyfan migrate` is working on these tables")
	}
	if err != nil {
		return nil, err
	}
	_ = os.Remove(request) // there is seldom one
	go func() {
		for cmd.Follow && !cmd.Cutover && pause.For(ctx, handoverPoll) == nil {
			if _, err := os.Stat(request); err == nil {
				env.Screen.Say("A cut-over is taking over.")
				stop()
			}
		}
	}()
	return b, nil
}
