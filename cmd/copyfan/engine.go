package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"go.uber.org/zap"

	"copyfan/cmd/copyfan/rehearse"
	"copyfan/cmd/copyfan/status"
	"copyfan/fanout"
	"copyfan/fanout/ledger"
	"copyfan/fanout/ledger/fileledger"
	"copyfan/fanout/ledger/redisledger"
	"copyfan/fanout/spool"
	"copyfan/internal/awsconf"
	"copyfan/internal/config"
	"copyfan/proxy/workbench/cluster"
	"copyfan/targets"
)

const ledgerFile = "ledger.db"

// A backend is the commit engine with all that it was opened on.
type backend struct {
	*fanout.Engine
	targets   map[string]targets.Target
	ledger    ledger.Ledger
	spool     *spool.Spool
	workbench *cluster.Cluster
	metrics   *status.Metrics
	log       *zap.Logger
	owner     string
	closers   []io.Closer
}

// openBackend opens the engine for a server, which owns the state directory,
// or for a command, which works beside it.
func openBackend(c *config.Config, log *zap.Logger, serving bool) (*backend, error) {
	if serving {
		return openBackendIn(c, log, c.StateDir)
	}
	return openBackendIn(c, log, "")
}

// openBackendIn takes the directory that the process owns, if any. The next to own it takes over its loads at once.
func openBackendIn(c *config.Config, log *zap.Logger, home string) (*backend, error) {
	if os.Getenv(rehearse.Variable) != "" {
		return nil, errors.New("this would reach the real targets, and `copyfan rehearse` is running the job")
	}
	b := &backend{targets: map[string]targets.Target{}}
	owner, err := b.open(c, home)
	if err == nil {
		err = b.openWorkbench(c, log)
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	b.start(c, log, owner)
	return b, nil
}

func (b *backend) start(c *config.Config, log *zap.Logger, owner string) {
	b.owner, b.log, b.metrics = owner, log, status.NewMetrics(b.targets)
	b.Engine = fanout.New(fanout.Config{
		Targets: b.targets, Ledger: b.ledger, Spool: b.spool, Log: log, Owner: owner, Observer: b.metrics,
		MemoryBytes: int(c.Limits.Memory), Lease: c.Lease, RetryDeadline: c.RetryDeadline, Retention: c.Retention,
	})
}

func (b *backend) open(c *config.Config, home string) (owner string, err error) {
	if err := os.MkdirAll(c.StateDir, 0o700); err != nil {
		return "", fmt.Errorf("creating state_dir: %w", err)
	}
	if err := refuseRoot(c.StateDir); err != nil && home != c.StateDir {
		return "", err
	}
	owner = "command-" + randomName()
	if home != "" {
		if owner, err = b.ownStateDir(home); err != nil {
			return "", err
		}
	}
	for name, entry := range c.Targets {
		if b.targets[name], err = openTarget(entry); err != nil {
			return "", fmt.Errorf("target %s: %w", name, err)
		}
		b.closers = append(b.closers, b.targets[name])
	}
	if b.spool, err = openSpool(c); err != nil {
		return "", err
	}
	if c.Redis == "" {
		b.ledger, err = fileledger.Open(filepath.Join(c.StateDir, ledgerFile), c.Retention)
	} else {
		redisledger.Quiet()
		b.ledger, err = redisledger.Open(c.Redis, c.Retention)
	}
	if err == nil {
		b.closers = append(b.closers, b.ledger)
	}
	return owner, err
}

// openWorkbench starts nothing.
func (b *backend) openWorkbench(c *config.Config, log *zap.Logger) (err error) {
	b.workbench, err = cluster.New(cluster.Config{Where: cmp.Or(c.Workbench, cluster.Auto), Extensions: c.WorkbenchExtensions, Room: b.spool.Room, Log: log})
	if err != nil {
		return fmt.Errorf("workbench: it must be auto, off or a URL: %w", err)
	}
	b.closers = append(b.closers, b.workbench)
	return nil
}

func openSpool(c *config.Config) (*spool.Spool, error) {
	var bucket *spool.Bucket
	if c.Spool.S3 != "" {
		client, err := awsconf.S3(c.Spool.S3Region, c.Spool.S3Endpoint)
		if err == nil {
			bucket, err = spool.NewBucket(client, c.Spool.S3)
		}
		if err != nil {
			return nil, fmt.Errorf("spool: %w", err)
		}
	}
	return spool.Open(c.SpoolDir(), int64(c.Spool.Quota), bucket)
}

// refuseRoot keeps `sudo copyfan ...` from leaving files that the server's user cannot open.
func refuseRoot(stateDir string) error {
	var dir syscall.Stat_t
	if os.Geteuid() != 0 || syscall.Stat(stateDir, &dir) != nil || dir.Uid == 0 {
		return nil
	}
	return fmt.Errorf("state_dir %s belongs to user %d, so run this as that user: sudo -u '#%[2]d' copyfan", stateDir, dir.Uid)
}

func randomName() string { return strings.ToLower(rand.Text()[:8]) }

var errOwned = errors.New("another server is using state_dir")

// ownStateDir locks the directory, and returns the name that its servers go by. The lock
// is how a server knows that the last one under this name is dead.
func (b *backend) ownStateDir(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	file, err := os.OpenFile(filepath.Join(dir, "replica"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return "", err
	}
	b.closers = append(b.closers, file)
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return "", fmt.Errorf("%w %s; give each its own, and share only spool.dir", errOwned, dir)
	} else if err != nil {
		return "", fmt.Errorf("locking state_dir: %w", err)
	}
	name, err := io.ReadAll(file)
	if err == nil && len(name) == 0 {
		name = []byte(randomName())
		_, err = file.Write(name)
	}
	if err != nil {
		return "", err
	}
	// With the host's name in it, a directory that was copied to another machine is another replica.
	host, err := os.Hostname()
	return host + "-" + string(name), err
}

// Close stops the engine, and closes the rest after it.
func (b *backend) Close() {
	if b.Engine != nil {
		b.Engine.Close()
	}
	for _, closer := range slices.Backward(b.closers) {
		_ = closer.Close() // nothing is waiting to be written
	}
}
