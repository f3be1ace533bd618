// Package rig starts what the tests talk to: real database servers, AWS emulators and
// copyfan itself, each on a free loopback port.
//
// Servers that are slow to start are shared. A test binary finds them in its environment
// (see conformance/cmd/servers) or starts its own on first use, and each test gets a
// fresh database. No server outlives the process that started it. A missing program
// fails the test; `make tools` installs them all.
package rig

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// rootsPostgres is where scripts/install-tools puts PostgreSQL for root. PostgreSQL
// refuses to run as root, and no other user can read root's cache folder.
const rootsPostgres = "/var/cache/copyfan/postgres/bin"

// Tools returns the folder that holds the programs that the tests install.
func Tools() string {
	if dir := os.Getenv("COPYFAN_TOOLS"); dir != "" {
		return dir
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return filepath.Join(cache, "copyfan", "tools")
}

// Program returns the path of a program from the tools folder or else from PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := findProgram(name)
	check(t, err)
	return path
}

func findProgram(name string) (string, error) {
	for _, path := range []string{
		filepath.Join(Tools(), "conda", "bin", name),
		filepath.Join(Tools(), "valkey", "bin", name),
		filepath.Join(Tools(), "aws", "bin", name),
		filepath.Join(Tools(), "npm", "node_modules", ".bin", name),
		name,
		filepath.Join("/usr/sbin", name), // not on an ordinary user's PATH in Debian
	} {
		if found, err := exec.LookPath(path); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("%s is not in %s or on PATH: run `make tools`", name, Tools())
}

// Unique returns the prefix with a random ending, to name things on a shared server.
// The ending is lower-case letters and digits.
func Unique(prefix string) string {
	return prefix + strings.ToLower(rand.Text()[:12])
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("rig: %v", err)
	}
}

// workbenchPrograms is the folder of the PostgreSQL that copyfan is to start: COPYFAN_TEST_WORKBENCH_BIN, or else the oracle's.
func workbenchPrograms(t testing.TB) string {
	t.Helper()
	if dir := os.Getenv("COPYFAN_TEST_WORKBENCH_BIN"); dir != "" {
		return dir
	}
	dir, err := postgresBin()
	check(t, err)
	return dir
}
