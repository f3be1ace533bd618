package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Copyfan is a running `copyfan serve`. It is killed when the test ends, and the
// test fails if its log holds a race report or a panic.
type Copyfan struct {
	ConfigPath string
	StateDir   string // the state_dir that the rig supplies when the config has none

	t       testing.TB
	dir     string // the working directory
	env     []string
	address string
	process *process
}

// Option changes how Proxy runs copyfan.
type Option func(*Copyfan)

// Env adds variables (NAME=value) to copyfan's environment.
func Env(variables ...string) Option {
	return func(c *Copyfan) { c.env = append(c.env, variables...) }
}

// Proxy starts the real copyfan with the given config, and waits until it listens.
// Unless the config has them, it adds a free loopback port, a state_dir, `auth: trust`, and the oracle as its workbench.
func Proxy(t testing.TB, configYAML string, opts ...Option) *Copyfan {
	t.Helper()
	c := Configure(t, configYAML, opts...)
	c.Restart()
	return c
}

// Configure is Proxy without the start, for running other commands against a config.
func Configure(t testing.TB, configYAML string, opts ...Option) *Copyfan {
	t.Helper()
	dir := t.TempDir()
	c := &Copyfan{t: t, dir: dir, ConfigPath: filepath.Join(dir, "copyfan.yaml"), StateDir: filepath.Join(dir, "state")}
	// The race detector otherwise sleeps for a second at every exit.
	c.env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	c.env = append(c.env, "PATH="+workbenchPrograms(t)+string(filepath.ListSeparator)+os.Getenv("PATH"))
	if !RealAWS() {
		c.env = append(c.env, AWSEnv...)
	}
	for _, opt := range opts {
		opt(c)
	}
	c.WriteConfig(configYAML)
	t.Cleanup(c.finish)
	return c
}

// WriteConfig replaces the config file, for a reload or a restart.
func (c *Copyfan) WriteConfig(configYAML string) {
	c.t.Helper()
	for _, fallback := range []struct{ keys, line string }{
		{"listen", "listen: " + host + ":0"},
		{"state_dir", fmt.Sprintf("state_dir: %q", c.StateDir)},
		{"auth|users", "auth: trust"},
		{"workbench", "workbench: " + postgres.url(c.t)}, // a private one takes a second to start
	} {
		if !regexp.MustCompile(`(?m)^(` + fallback.keys + `):`).MatchString(configYAML) {
			configYAML += "\n" + fallback.line
		}
	}
	check(c.t, os.WriteFile(c.ConfigPath, []byte(configYAML+"\n"), 0o600))
}

// Restart kills copyfan if it runs, and starts it with the same config and state. The
// port may change. The variables are added for this one run.
func (c *Copyfan) Restart(env ...string) {
	c.t.Helper()
	c.Kill()
	earlier := len(c.Log())
	cmd := c.Command("serve")
	cmd.Env = append(cmd.Env, env...)
	p, err := start(launch{cmd: cmd, logPath: filepath.Join(c.dir, "copyfan.log")})
	check(c.t, err)
	c.process = p
	check(c.t, p.await(func() error {
		for line := range strings.Lines(p.log()[earlier:]) {
			var entry struct{ Msg, Address string }
			if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "listening" {
				c.address = entry.Address
				return nil
			}
		}
		return errors.New(`its log has no "listening" line`)
	}))
}

// Address returns the host and port that copyfan listens on.
func (c *Copyfan) Address() string { return c.address }

// URL returns a connection URL for the user "etl", with no password and no TLS.
func (c *Copyfan) URL() string { return "postgres://etl@" + c.address + "/app?sslmode=disable" }

// Psql runs psql against copyfan, as the package's Psql does.
func (c *Copyfan) Psql(stdin string, args ...string) Result {
	c.t.Helper()
	return Psql(c.t, c.URL(), stdin, args...)
}

// Command returns `copyfan ARGS --config FILE`, not yet started.
func (c *Copyfan) Command(args ...string) *exec.Cmd {
	c.t.Helper()
	cmd := exec.Command(Binary(c.t), args...)
	cmd.Args = append(cmd.Args, "--config", c.ConfigPath)
	cmd.Dir, cmd.Env = c.dir, append([]string(nil), c.env...)
	return cmd
}

// Run runs another copyfan command, such as `loads`, with the same config.
func (c *Copyfan) Run(args ...string) Result {
	c.t.Helper()
	result := Run(c.t, c.Command(args...))
	c.checkLog(result.Stderr)
	return result
}

// Pid returns the process ID.
func (c *Copyfan) Pid() int { return c.process.cmd.Process.Pid }

// Signal sends a signal and does not wait.
func (c *Copyfan) Signal(sig syscall.Signal) { c.process.signal(sig) }

// Exited reports whether the process has ended.
func (c *Copyfan) Exited() bool { return c.process.exited() }

// Wait waits for the process to end, and returns its exit status: -1 after a fatal signal.
func (c *Copyfan) Wait() int {
	c.t.Helper()
	check(c.t, c.process.wait())
	return c.process.status.ExitStatus()
}

// Stop asks for a clean shutdown with SIGTERM, and returns what Wait does.
func (c *Copyfan) Stop() int {
	c.t.Helper()
	c.Signal(syscall.SIGTERM)
	return c.Wait()
}

// Kill is kill -9. It returns when the process has gone.
func (c *Copyfan) Kill() {
	c.t.Helper()
	if c.process != nil {
		check(c.t, c.process.stop(syscall.SIGKILL))
	}
}

// Log returns all that `copyfan serve` has written, over every restart.
func (c *Copyfan) Log() string {
	if c.process == nil {
		return ""
	}
	return c.process.log()
}

func (c *Copyfan) finish() {
	if c.process != nil {
		if err := c.process.stop(syscall.SIGKILL); err != nil {
			c.t.Error(err)
		}
	}
	c.checkLog(c.Log())
	if c.t.Failed() && c.process != nil {
		c.t.Logf("the end of copyfan's log:\n%s", tail(c.Log()))
	}
}

// crashed matches the runtime's reports, and a log entry about a recovered panic.
var crashed = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )|"msg":"[^"]*panic|"panic":`)

func (c *Copyfan) checkLog(log string) {
	if at := crashed.FindStringIndex(log); at != nil {
		c.t.Errorf("copyfan raced or panicked:\n%.6000s", log[at[0]:])
	}
}

// Binary returns the copyfan program: COPYFAN_BIN, or else bin/copyfan-test, built once.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	check(t, err)
	return path
}

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("COPYFAN_BIN"); path != "" {
		return path, nil
	}
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", "copyfan-test")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	// Packages are tested side by side: one builds, and the others find it up to date.
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", path, "./cmd/copyfan")
	cmd.Dir = root
	return path, run(cmd)
})

// Root returns the folder that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	check(t, err)
	return root
}

func moduleRoot() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(goMod))), nil
}
