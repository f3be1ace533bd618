package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"copyfan/conformance/rig"
)

// These clients read much of the catalog. The upstream has a table of the same name, which they must leave alone.
func TestClientsThatNeedAnUpstream(t *testing.T) {
	t.Parallel()
	const describe = "\\d orders\n\\d+ orders\n\\dt orders\n\\copy orders from good.tsv\n"
	newMatrix(t, bothPaths, true).run(t,
		job{"psql describe", func(s site) string { return s.psql("psql", describe) }, textRows},
		job{"psql 15 describe", func(s site) string { return s.psql(bin15+"psql", "\\dt orders\n\\copy orders from good.tsv\n") }, textRows},
		job{"psql staging", script("psql", "staging.sql"), textRows + 1},
		job{"pgloader", withPgloader, 3},
		job{"ogr2ogr", withOgr2ogr, 2},
		job{"pandas", program(python, "with_pandas.py"), csvRows + 2},
		job{"asyncpg", program(python, "with_asyncpg.py"), csvRows + 4},
		job{"JDBC", java(t.TempDir(), "Load"), csvRows + textRows + 2},
	)
}

// withPgloader returns the rows that pgloader sets aside. It finds them by the line in the error's CONTEXT.
func withPgloader(s site) string {
	dir := s.t.TempDir()
	commands := filepath.Join(dir, "orders.load")
	must(s.t, os.WriteFile(commands, fmt.Appendf(nil, "LOAD CSV FROM '%s' INTO %s TARGET TABLE %s WITH truncate, fields terminated by ',';",
		filepath.Join(s.inputs, "bad.csv"), s.url, s.table), 0o600))
	s.t.Log(s.output(s.command("pgloader", "--root-dir", dir, commands)))
	rejects, err := filepath.Glob(filepath.Join(dir, "*", s.table+".dat"))
	if err != nil || len(rejects) != 1 {
		s.t.Fatalf("found the reject files %q and the error %v", rejects, err)
	}
	return readFile(s.t, rejects[0])
}

func withOgr2ogr(s site) string {
	dir := s.t.TempDir()
	for name, content := range map[string]string{
		"in.csv":  "name,price,placed\nZoë,1.5,2024-01-02 03:04:05+00\n\"a,b\",,\n",
		"in.csvt": "String,Real,DateTime\n",
	} {
		must(s.t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	r := rig.Run(s.t, s.command("ogr2ogr", "--config", "PG_USE_COPY", "YES", "-append", "-preserve_fid", "-nln", s.table, "PG:", filepath.Join(dir, "in.csv")))
	return r.OK(s.t) + r.Stderr // it reports some errors only there
}
