package main

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"go.uber.org/zap"

	"copyfan/cmd/copyfan/rehearse"
	"copyfan/fanout/ledger"
	"copyfan/fanout/ledger/fileledger"
	"copyfan/fanout/ledger/redisledger"
	"copyfan/internal/config"
	"copyfan/proxy"
	"copyfan/targets"
	"copyfan/targets/rehearsal"
	"copyfan/targets/sqlite"
)

type rehearseCommand struct {
	configFlags
	Command []string `arg:"" passthrough:"partial" help:"The job and its arguments, after --. It must connect where the PG variables say."`
}

func (cmd *rehearseCommand) Run() error {
	c, err := (&serveCommand{configFlags: cmd.configFlags}).load()
	if err != nil {
		return err
	}
	command := cmd.Command
	if command[0] == "--" && len(command) > 1 {
		command = command[1:]
	}
	dir, err := os.MkdirTemp("", "copyfan-rehearsal-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	report := &rehearse.Report{}
	b := &backend{targets: map[string]targets.Target{}}
	defer b.Close()
	server, err := b.openRehearsal(c, dir, report)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() { _ = server.Serve(listener) }() // the job's connections fail if it does
	failure := rehearse.Run(command, listener.Addr())
	now, cancel := context.WithCancel(context.Background())
	cancel()
	_ = server.Shutdown(now) // whatever the job has left running
	return report.Conclude(os.Stderr, failure)
}

// openRehearsal builds a server as serve does, with all its state in a directory and a stand-in before each target.
// The config's users log in as they would for real, which also keeps out the machine's other users.
func (b *backend) openRehearsal(actual *config.Config, dir string, report *rehearse.Report) (*proxy.Server, error) {
	if err := refuseRoot(actual.StateDir); err != nil {
		return nil, err
	}
	c := *actual
	c.StateDir, c.Spool, c.Redis, c.TLS = dir, config.Spool{Quota: actual.Spool.Quota}, "", nil
	limitHeap(&c)
	settings, err := proxyConfig(&c)
	if err != nil {
		return nil, err
	}
	owner, err := b.open(&c, dir)
	if err == nil {
		err = b.openWorkbench(&c, zap.NewNop())
	}
	if err != nil {
		return nil, err
	}
	b.shieldTargets(&c)
	if err := b.seedLedger(actual); err != nil {
		return nil, err
	}
	b.start(&c, zap.NewNop(), owner)
	settings.Rehearsal = report
	return b.newServer(settings)
}

func (b *backend) shieldTargets(c *config.Config) {
	newStore := func() *sqlite.Target {
		store, _ := sqlite.New(sqlite.Config{Path: filepath.Join(c.StateDir, randomName()+".db")}) // it has a path
		b.closers = append(b.closers, store)
		return store
	}
	for name, entry := range c.Targets {
		// The first look at a SQLite file would create it.
		if file, err := config.Settings[sqlite.Config](entry); entry.Type == "sqlite" && err == nil && isAbsent(file.Path) {
			b.targets[name] = newStore()
		}
		b.targets[name] = rehearsal.New(b.targets[name], newStore(), newStore())
	}
}

// seedLedger lets the private ledger read what DDL has declared in the real one.
func (b *backend) seedLedger(c *config.Config) (err error) {
	var actual ledger.Ledger
	switch path := filepath.Join(c.StateDir, ledgerFile); {
	case c.Redis != "":
		redisledger.Quiet()
		actual, err = redisledger.Open(c.Redis, c.Retention)
	case isAbsent(path):
		return nil
	default:
		actual, err = fileledger.OpenToRead(path)
	}
	if err == nil {
		b.ledger, b.closers = rehearse.Ledger(b.ledger, actual), append(b.closers, actual)
	}
	return err
}

func isAbsent(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
