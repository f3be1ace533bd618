package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"
)

// Password is the password of every database user that the rig makes.
const Password = "rig-s3cret"

// recipe says how to run one kind of server, with its files in a given folder.
type recipe struct {
	prepare func(dir string) error // optional
	command func(dir, port string) (*exec.Cmd, error)
	url     func(port string) string
	// banner matches what it logs once it holds its port. Until then, whatever answers there is someone else's.
	banner string
	ready  func(url string) error
	quit   bool // see launch
}

// server is a running recipe.
type server struct {
	recipe
	dir, port string
	process   *process
}

func (r recipe) start() (*server, error) {
	dir, err := os.MkdirTemp("", "copyfan-rig-")
	if err != nil {
		return nil, err
	}
	s := &server{recipe: r, dir: dir}
	if r.prepare != nil {
		err = r.prepare(dir)
	}
	if err == nil {
		err = onFreePort(s.listen)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return s, nil
}

func (s *server) listen(port string) error {
	cmd, err := s.command(s.dir, port)
	if err != nil {
		return err
	}
	cmd.Dir = s.dir
	earlier, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	p, err := start(launch{cmd: cmd, logPath: filepath.Join(s.dir, "log"), scratch: s.dir, quit: s.quit})
	if err != nil {
		return err
	}
	s.port, s.process = port, p
	err = p.await(func() error {
		if !regexp.MustCompile(s.banner).MatchString(p.log()[len(earlier):]) {
			return fmt.Errorf("it has not logged %q", s.banner)
		}
		return s.ready(s.url(port))
	})
	if err != nil {
		return errors.Join(err, s.halt())
	}
	return nil
}

func (s *server) halt() error {
	if s.quit {
		return s.process.stop(syscall.SIGQUIT)
	}
	return s.process.stop(syscall.SIGKILL)
}

func (s *server) remove() error { return errors.Join(s.halt(), os.RemoveAll(s.dir)) }

// private starts a server that ends with the test.
func (r recipe) private(t testing.TB) *server {
	t.Helper()
	s, err := r.start()
	check(t, err)
	Cleanup(t, s.remove)
	return s
}

// shared is a server that every test uses.
type shared struct {
	variable string // holds its URL when another process has started it
	recipe   recipe

	once   sync.Once
	server *server
	err    error
}

func (s *shared) locate() (string, error) {
	if url := os.Getenv(s.variable); url != "" {
		return url, nil
	}
	s.once.Do(func() { s.server, s.err = s.recipe.start() })
	if s.err != nil {
		return "", s.err
	}
	return s.server.url(s.server.port), nil
}

func (s *shared) url(t testing.TB) string {
	t.Helper()
	url, err := s.locate()
	check(t, err)
	return url
}

// StartShared starts every shared server that the environment does not name already.
// It returns the variables (NAME=URL) that lead other processes to them, and a
// function that stops them, which is to be called after an error too.
func StartShared() (env []string, stop func() error, err error) {
	all := []*shared{postgres, mysqlInfile, mysqlNoInfile, mariadb, minio, dynalite, moto}
	env = make([]string, len(all))
	var group errgroup.Group
	for i, s := range all {
		group.Go(func() error {
			url, err := s.locate()
			env[i] = s.variable + "=" + url
			return err
		})
	}
	stop = func() (err error) {
		for _, s := range all {
			if s.server != nil {
				err = errors.Join(err, s.server.remove())
			}
		}
		return err
	}
	return env, stop, group.Wait()
}

// command is exec.Command for a program that findProgram finds.
func command(name string, args ...string) (*exec.Cmd, error) {
	path, err := findProgram(name)
	if err != nil {
		return nil, err
	}
	return exec.Command(path, args...), nil
}
