package rig

import (
	"bufio"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"
)

var redisRecipe = keyValueRecipe("redis-server")

func keyValueRecipe(program string) recipe {
	return recipe{
		command: func(dir, port string) (*exec.Cmd, error) {
			return command(program, "--bind", host, "--port", port, "--dir", dir,
				"--save", "", "--appendonly", "yes", "--appendfsync", "no")
		},
		url:    func(port string) string { return "redis://" + host + ":" + port + "/0" },
		banner: "Ready to accept connections|Sentinel ID is",
		ready:  func(url string) error { return tellRedis(url, "PING") },
	}
}

// Valkey returns the URL of an empty Valkey that belongs to the test.
func Valkey(t testing.TB) string {
	t.Helper()
	s := keyValueRecipe("valkey-server").private(t)
	return s.url(s.port)
}

// RedisServer is a Redis that belongs to one test.
type RedisServer struct {
	URL string

	t      testing.TB
	server *server
}

// Redis returns the URL of an empty Redis that belongs to the test.
func Redis(t testing.TB) string { t.Helper(); return StartRedis(t).URL }

// StartRedis is Redis for a test that will stop, restart or flush it.
func StartRedis(t testing.TB) *RedisServer {
	t.Helper()
	s := redisRecipe.private(t)
	return &RedisServer{URL: s.url(s.port), t: t, server: s}
}

// Stop kills the server. Its data stays on disk.
func (r *RedisServer) Stop() { r.t.Helper(); check(r.t, r.server.halt()) }

// Restart starts the server again on the same port with the data that it had,
// killing it first if it runs.
func (r *RedisServer) Restart() {
	r.t.Helper()
	r.Stop()
	check(r.t, r.server.listen(r.server.port))
}

// Flush makes the running server lose all its data.
func (r *RedisServer) Flush() { r.t.Helper(); check(r.t, tellRedis(r.URL, "FLUSHALL")) }

func tellRedis(url, request string) error {
	conn, err := net.Dial("tcp", strings.TrimSuffix(strings.TrimPrefix(url, "redis://"), "/0"))
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	if _, err := fmt.Fprintf(conn, "%s\r\n", request); err != nil {
		return err
	}
	reply, err := bufio.NewReader(conn).ReadString('\n')
	if err == nil && reply[0] != '+' {
		return fmt.Errorf("%s answered %q", request, reply)
	}
	return err
}
