package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"copyfan/internal/config"
	"copyfan/internal/pgerr"
	"copyfan/proxy"
	"copyfan/proxy/queue"
	"copyfan/proxy/workbench/cluster"
	"copyfan/targets"
)

// certificateNotice is how long before a certificate's end check warns of it.
const certificateNotice = 14 * 24 * time.Hour

type checkCommand struct {
	configFlags
	Tables   []string      `arg:"" optional:"" help:"Tables to try besides those that the config names, for routes that have a *."`
	Database string        `short:"d" placeholder:"NAME" help:"Try the tables that clients of this database reach."`
	Timeout  time.Duration `default:"20s" help:"How long each target and each table may take to answer."`
	Live     bool          `help:"Also prove each target: create a scratch table, load it, read it back and drop it."`
}

// A checker tries all that a load would need, and changes no row of any user's table.
type checker struct {
	config   *config.Config
	settings proxy.Config
	backend  *backend
	queues   queue.Set
	timeout  time.Duration
	database string // or empty for all

	down               map[string]bool // services that failed, so that tables behind them are not tried
	problems, warnings []string
}

func (cmd *checkCommand) Run() error {
	c, err := (&serveCommand{configFlags: cmd.configFlags}).load()
	if err != nil {
		return err
	}
	if _, err := newLogger(c.LogLevel); err != nil {
		return err
	}
	k := &checker{config: c, timeout: cmd.Timeout, database: cmd.Database, down: map[string]bool{}}
	if k.settings, err = proxyConfig(c); err != nil {
		return err
	}
	if k.backend, err = openBackend(c, zap.NewNop(), false); err != nil {
		return err
	}
	defer k.backend.Close()
	k.settings.Engine = k.backend.Engine
	server, err := k.backend.newServer(k.settings)
	if err != nil {
		return err
	}
	if k.queues, err = openQueues(c, server, k.backend, zap.NewNop()); err != nil {
		return err
	}
	if cmd.Config == "" {
		k.warn("config", "none was given, so every table goes to a SQLite file in "+c.StateDir, "To try a config, name it with --config or COPYFAN_CONFIG.")
	}
	k.checkCertificate()
	services := k.checkServices()
	routes, err := k.checkRoutes(cmd.Tables)
	if err != nil {
		return err
	}
	if err := cmp.Or(printColumns(services+"\n"), printColumns(routes+"\n"), printColumns(k.checkQueues())); err != nil {
		return err
	}
	if cmd.Live {
		if err := k.checkLive(); err != nil {
			return err
		}
	}
	fmt.Print(strings.Join(append(k.warnings, k.problems...), ""))
	if len(k.problems) > 0 {
		return fmt.Errorf("problems found: %d", len(k.problems))
	}
	fmt.Println("No problems found.")
	return nil
}

func finding(kind, where, what, fix string) string {
	return fmt.Sprintf("%s: %s: %s\n    fix: %s\n\n", kind, where, strings.Join(strings.Fields(what), " "), fix)
}

func (k *checker) problem(where, what, fix string) {
	k.problems = append(k.problems, finding("problem", where, what, fix))
}

func (k *checker) warn(where, what, fix string) {
	k.warnings = append(k.warnings, finding("warning", where, what, fix))
}

func (k *checker) checkCertificate() {
	if k.settings.TLS == nil {
		return
	}
	const fix = "Renew it, and reload."
	switch end := k.settings.TLS.Certificates[0].Leaf.NotAfter; {
	case time.Until(end) < 0:
		k.problem("tls", "the certificate expired on "+end.Format(time.DateOnly), fix)
	case time.Until(end) < certificateNotice:
		k.warn("tls", "the certificate expires on "+end.Format(time.DateOnly), fix)
	}
}

// A service is one of the things that loads depend on.
type service struct {
	name, kind, location string
	try                  func(context.Context) error
	fix                  func(*pgerr.Error) string
	err                  error
}

func (k *checker) services() []*service {
	c, b := k.config, k.backend
	services := []*service{{
		name: ledgerService, kind: "file", location: c.StateDir, try: b.Ping,
		fix: func(*pgerr.Error) string {
			return "Check the address and the password in `redis`, and that Redis is running."
		},
	}, {
		name: "spool", kind: "directory", location: strings.TrimSuffix(c.SpoolDir()+", "+c.Spool.S3, ", "),
		try: func(context.Context) error { return b.spool.Try() },
		fix: func(*pgerr.Error) string { return "Let copyfan list, read, write and delete there, or change `spool`." },
	}}
	if c.Redis != "" {
		services[0].kind, services[0].location = "redis", config.WithoutLogin(c.Redis)
	}
	if err := b.workbench.Available(); err == nil {
		services = append(services, &service{
			name: "workbench", kind: "postgres", location: cmp.Or(config.WithoutLogin(c.Workbench), "private"), try: b.workbench.Try,
			fix: func(*pgerr.Error) string {
				return "It needs PostgreSQL 15 or later, and room in TMPDIR. At a URL, its login must be a superuser's."
			},
		})
	} else if c.Workbench != cluster.Off {
		k.warn("workbench", pgerr.From(err).Message+", so only plain loads and plain DDL will run", pgerr.From(err).Hint)
	}
	if c.Upstream != "" {
		services = append(services, &service{
			name: "upstream", kind: "postgres", location: config.WithoutLogin(c.Upstream), try: k.settings.Upstream.Try,
			fix: func(*pgerr.Error) string {
				return "Check the address and the login in `upstream`, and that PostgreSQL is running."
			},
		})
	}
	for _, name := range slices.Sorted(maps.Keys(c.Targets)) {
		entry := c.Targets[name]
		services = append(services, &service{
			name: targetService(name), kind: entry.Type, location: entry.Location(),
			try: func(ctx context.Context) error { return b.TryTarget(ctx, name) },
			fix: func(e *pgerr.Error) string { return cmp.Or(e.Hint, targetFix(entry, e)) },
		})
	}
	return services
}

// checkServices tries them all at once, and returns their table.
func (k *checker) checkServices() string {
	services := k.services()
	ctx, cancel := context.WithTimeout(context.Background(), k.timeout)
	defer cancel()
	var tries sync.WaitGroup
	for _, s := range services {
		answer := make(chan error, 1)
		go func() { answer <- s.try(ctx) }()
		tries.Go(func() {
			select {
			case s.err = <-answer:
			case <-ctx.Done(): // the spool and a COMMIT do not heed a context
				s.err = ctx.Err()
			}
			s.err = k.orTimeout(ctx, s.err)
		})
	}
	tries.Wait()
	table := "SERVICE\tTYPE\tSTATUS\tWHERE\n"
	for _, s := range services {
		if s.err != nil {
			k.down[s.name] = true
			k.problem(s.name, pgerr.From(s.err).Message, s.fix(pgerr.From(s.err)))
		}
		table += strings.Join([]string{s.name, s.kind, verdict(s.err == nil), s.location}, "\t") + "\n"
	}
	return table
}

const ledgerService = "ledger"

func targetService(name string) string { return "target " + name }

func verdict(ok bool) string {
	if ok {
		return "ok"
	}
	return "PROBLEM"
}

func (k *checker) orTimeout(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return pgerr.New(pgerr.ConnectionFailure, "no answer in %s", k.timeout)
	}
	return err
}

func targetFix(entry config.Target, e *pgerr.Error) string {
	switch {
	case e.Code == pgerr.InsufficientPrivilege:
		return fmt.Sprintf("Give the target's user its database, and let it create, read, insert into and delete from %s. See docs/targets/%s.md.", targets.MarkerTable, entry.Type)
	case strings.HasPrefix(e.Code, "28"):
		return fmt.Sprintf("Correct the login at line %d, or the AWS credentials if it has no password.", entry.At)
	}
	return fmt.Sprintf("Check the address at line %d, and that the database is running, writable and reachable from this machine.", entry.At)
}
