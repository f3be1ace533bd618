package clients

import (
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"copyfan/conformance/rig"
)

// Debian's libraries belong to Debian's interpreters, whatever else is on the path.
const (
	python  = "/usr/bin/python3"
	jdbcJar = "/usr/share/java/postgresql.jar"
)

// libraryJobs each begin with a load that fails and, where the library can, one that the
// client gives up. Then they load over the same connection.
func libraryJobs(t *testing.T) []job {
	const both = csvRows + textRows
	return []job{
		{"psycopg2", program(python, "with_psycopg2.py"), both + 2},
		{"psycopg 3", program(python, "with_psycopg3.py"), both + 4},
		{"asyncpg", program(python, "with_asyncpg.py"), csvRows + 4},
		{"pandas", program(python, "with_pandas.py"), csvRows + 2},
		{"JDBC", java(t.TempDir(), "Load"), both + 2},
		{"node", program("node", "load.js"), both},
		{"Ruby", program("/usr/bin/ruby", "load.rb"), both},
		{"Perl", program("/usr/bin/perl", "load.pl"), both + 1},
		{"PHP", program("/usr/bin/php", "load.php"), both + 2},
		{"R", program("/usr/bin/Rscript", "load.R"), 3},
	}
}

func program(interpreter, name string) func(site) string {
	return func(s site) string {
		cmd := s.command(interpreter, testdata(s.t, "programs/"+name))
		cmd.Env = append(cmd.Env, "NODE_PATH="+filepath.Join(rig.Tools(), "npm", "node_modules"), "R_DEFAULT_PACKAGES=methods,utils")
		return s.output(cmd)
	}
}

func java(classes, class string) func(site) string {
	var compile sync.Once
	return func(s site) string {
		compile.Do(func() {
			s.output(exec.Command(rig.Program(s.t, "javac"), "-J-XX:TieredStopAtLevel=1", "-cp", jdbcJar, "-d", classes, testdata(s.t, "programs/"+class+".java")))
		})
		return s.output(s.command("java", "-XX:TieredStopAtLevel=1", "-cp", jdbcJar+":"+classes, class))
	}
}
