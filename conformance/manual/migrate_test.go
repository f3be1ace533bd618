package manual

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"copyfan/cmd/copyfan/migrate"
	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	"copyfan/fanout/declared"
	"copyfan/fanout/ledger/fileledger"
)

func TestMigrationGuide(t *testing.T) {
	t.Parallel()
	source, db := rig.LogicalPostgres(t), backend.SQLite(t)
	execute(t, "pgx", source, "CREATE TABLE visits (page integer); INSERT INTO visits VALUES (1)")
	c := rig.Configure(t, sqliteConfig(db))
	g := openGuide(t, "migrate.md", filepath.Dir(c.ConfigPath))
	// The plan is refused until the next step has been taken, and the application writes until the last.
	last := len(g.steps) - 1
	g.steps[0] = "! " + g.steps[0]
	g.steps[last] = `psql "$SOURCE" -c 'INSERT INTO visits VALUES (2)'` + "\n" + g.steps[last] + "wait $!"

	result := g.follow("SOURCE=" + source)
	contains(t, result.OK(t), "public.visits in db: 1 row, no difference")
	contains(t, result.Stderr, "REPLICA IDENTITY FULL", "Migrated 1 table")
	contains(t, read(t, filepath.Join(g.dir, "migrate.log")), "pg_drop_replication_slot")
	equal(t, strings.Join(db.Rows(t, backend.Table{Name: "visits", Columns: []backend.Column{{Name: "page", Type: backend.Integer}}}), " "), "1 2")
}

// TestMigrationOfVersion2 gives a stored migration a source that has lost its slot, and has other rows by now.
func TestMigrationOfVersion2(t *testing.T) {
	t.Parallel()
	source, db := rig.LogicalPostgres(t), backend.SQLite(t)
	execute(t, "pgx", source, "CREATE TABLE events (n int); ALTER TABLE events REPLICA IDENTITY FULL; INSERT INTO events VALUES (2), (3)")
	identity := strings.Fields(rig.Psql(t, source, "SELECT system_identifier, current_database() FROM pg_control_system()", "-AtF ").OK(t))
	stored := func(name string) string {
		return strings.NewReplacer("7726268967574899082", identity[0], "test_gfpvdm2ripny", identity[1]).Replace(read(t, version2+"migration/"+name))
	}
	execute(t, "sqlite3", db.URL, stored("target.sql"))
	var facts []declared.Fact
	must(t, json.Unmarshal([]byte(stored("facts.json")), &facts))
	position, err := declared.Decode[migrate.Position](facts[3].Value)
	must(t, err)
	copied, err := declared.Decode[migrate.Copied](facts[4].Value)
	must(t, err)
	equal(t, position.LSN.String()+" "+copied.LSN.String()+" "+(copied.Start-position.Start).String(), "0/1965018 0/1964F70 0/0")

	c := rig.Configure(t, sqliteConfig(db))
	must(t, os.MkdirAll(c.StateDir, 0o700))
	ledger, err := fileledger.Open(filepath.Join(c.StateDir, "ledger.db"), time.Hour)
	must(t, err)
	must(t, ledger.Learn(t.Context(), facts))
	must(t, ledger.Close())
	result := c.Run("migrate", "--from", source, "--cutover")
	result.OK(t)
	contains(t, result.Stderr, "has been lost", "Following copyfan_zirmi6zrcb4c", "2 of those from before mended")
	equal(t, strings.Join(db.Rows(t, backend.Table{Name: "events", Columns: []backend.Column{{Name: "n", Type: backend.Integer}}}), " "), "2 3")
}
