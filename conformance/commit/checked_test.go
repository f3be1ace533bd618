package commit

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

func TestVerifyAndSkipRepeatsOnEveryTarget(t *testing.T) {
	for _, kind := range backend.Usual {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			b := kind.Open(t)
			table := b.CreateTable(t, backend.Table{Name: "checked", Key: []string{"id"}, Columns: []backend.Column{
				{Name: "id", Type: backend.Integer, NotNull: true}, {Name: "n", Type: backend.Numeric}, {Name: "doc", Type: backend.JSONB},
				{Name: "at", Type: backend.Timestamptz}, {Name: "ok", Type: backend.Boolean}, {Name: "raw", Type: backend.Bytea},
			}})
			proxy := rig.Proxy(t, fmt.Sprintf("targets: {a: %s}\nroutes: [{match: t, to: [a], table: %s, columns: %q, verify: full, skip_repeats: true}]",
				b.Config, table.Name, table.RouteColumns()))
			const input = "1\t1.5\t{\"b\": 1, \"a\": [2]}\t2024-01-02 03:04:05.5+02\tyes\t\\\\x00ff\n2\t\\N\t\\N\t\\N\t\\N\t\\N\n"
			load := func(input, want string, args ...string) {
				t.Helper()
				if got := proxy.Psql(input, append(args, "-c", copyT)...).OK(t); !strings.HasSuffix(got, want+"\n") {
					t.Fatalf("got %q, want %s", got, want)
				}
			}
			load(input, "COPY 2")
			load(input, "COPY 0")
			load(input, "COPY 2", "-c", "TRUNCATE t")
			load(input+strings.Replace(input, "1.5", "7", 1), "COPY 4", "-c", "SET copyfan.on_conflict = update")
			if rows := b.Rows(t, table); len(rows) != 2 || !strings.HasPrefix(rows[0], "1|7.00|") {
				t.Errorf("got %q", rows)
			}
		})
	}
}

func TestVerifyCatchesATargetThatChangesRows(t *testing.T) {
	t.Parallel()
	url := rig.Postgres(t)
	s := &site{t: t, core: rig.Connect(t, url)}
	s.exec(keyed + `; CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		IF NEW.v = 'lose' THEN RETURN NULL; END IF; NEW.v := replace(NEW.v, 'change', 'changed'); RETURN NEW; END $$;
		CREATE TRIGGER meddle BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION meddle()`)
	s.Copyfan = rig.Proxy(t, `targets: {core: {type: postgres, url: "`+url+`"}}`+"\n"+`routes:
  - {match: t, to: [core], verify: full}
  - {match: batched, to: [core], table: t, verify: full, writers: 2}`)
	for _, table := range []string{"t", "batched"} {
		copyIn := `\copy ` + table + " from pstdin"
		failed(t, s.Psql(lines(9, map[int]string{5: "5\tchange"}), "-c", copyIn), "verifying", "1 of the rows")
		failed(t, s.Psql(lines(9, map[int]string{5: "5\tlose"}), "-c", "SET copyfan.verify = count", "-c", copyIn), "9 rows", "8")
		s.expect("SELECT count(*) FROM t", "0")
	}
}

func TestJobThatFiresTwiceAtOnceLoadsOnce(t *testing.T) {
	s := newSite(t, keyless, routeAll("skip_repeats: true"))
	var clients sync.WaitGroup
	for range 3 {
		clients.Go(func() {
			if r := s.copy(lines(4000, nil)); r.ExitCode != 0 {
				t.Error(r.Stderr)
			}
		})
	}
	clients.Wait()
	s.expectOnce(4000)
	s.exec("DELETE FROM t WHERE id <= 4000; INSERT INTO t SELECT 0, 'other' FROM generate_series(1, 5000)")
	s.copy(lines(4000, nil)).OK(t) // its rows have gone, so it is no repeat
	s.expect("SELECT count(*) FROM t", "9000")
}
