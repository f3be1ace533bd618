package commit

import (
	"fmt"
	"strings"
	"testing"

	"copyfan/conformance/rig"
)

// An undo by key would delete the old rows that the trigger kept the new ones from replacing.
func TestTriggerThatDropsRows(t *testing.T) {
	t.Parallel()
	url := rig.Postgres(t)
	s := &site{t: t, core: rig.Connect(t, url)}
	s.exec(keyed + `; INSERT INTO t VALUES (1, 'old');
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		CREATE TRIGGER taken BEFORE INSERT ON t FOR EACH ROW WHEN (new.id = 1) EXECUTE FUNCTION refuse();
		CREATE TRIGGER soft BEFORE DELETE ON t FOR EACH ROW WHEN (old.id = 2) EXECUTE FUNCTION refuse()`)
	s.Copyfan = rig.Proxy(t, fmt.Sprintf("targets: {core: {type: postgres, url: %q}}\n", url)+routeAll("writers: 2"))

	failed(t, s.copy(lines(100_000, map[int]string{99_999: "99999\tbad"})), "23514")
	s.expect("SELECT string_agg(v, ',') FROM t", "old")

	if r := s.copy(lines(3, nil)); !strings.Contains(r.OK(t), "COPY 2") || !strings.Contains(r.Stderr, "1 row was left out") {
		t.Errorf("got %s%s", r.Stdout, r.Stderr)
	}
	s.expectOnce(3)

	s.Psql("", "-c", "TRUNCATE t").OK(t)
	s.expect("SELECT count(*) FROM t", "0")
}
