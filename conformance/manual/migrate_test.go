package manual

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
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

// restoreMigration makes a stored migration one of the given source. It takes pairs of another stored text and its value now.
func restoreMigration(t *testing.T, name, source string, pairs ...string) (*rig.Copyfan, *backend.Backend, []declared.Fact) {
	db := backend.SQLite(t)
	identity := strings.Fields(rig.Psql(t, source, "SELECT system_identifier, current_database() FROM pg_control_system()", "-AtF ").OK(t))
	was := regexp.MustCompile(`"source":"(\d+)/(\w+)"`).FindStringSubmatch(read(t, version2+name+"/target.sql"))
	moved := strings.NewReplacer(append(pairs, was[1], identity[0], was[2], identity[1])...)
	execute(t, "sqlite3", db.URL, moved.Replace(read(t, version2+name+"/target.sql")))
	var facts []declared.Fact
	must(t, json.Unmarshal([]byte(moved.Replace(read(t, version2+name+"/facts.json"))), &facts))

	c := rig.Configure(t, sqliteConfig(db))
	must(t, os.MkdirAll(c.StateDir, 0o700))
	ledger, err := fileledger.Open(filepath.Join(c.StateDir, "ledger.db"), time.Hour)
	must(t, err)
	must(t, ledger.Learn(t.Context(), facts))
	must(t, ledger.Close())
	return c, db, facts
}

var migratedEvents = backend.Table{Name: "events", Columns: []backend.Column{{Name: "n", Type: backend.Integer}}}

// TestMigrationOfVersion2 gives a stored migration a source that has lost its slot, and has other rows by now.
func TestMigrationOfVersion2(t *testing.T) {
	t.Parallel()
	source := rig.LogicalPostgres(t)
	execute(t, "pgx", source, "CREATE TABLE events (n int); ALTER TABLE events REPLICA IDENTITY FULL; INSERT INTO events VALUES (2), (3)")
	c, db, facts := restoreMigration(t, "migration", source)
	position, err := declared.Decode[migrate.Position](facts[3].Value)
	must(t, err)
	copied, err := declared.Decode[migrate.Copied](facts[4].Value)
	must(t, err)
	equal(t, position.LSN.String()+" "+copied.LSN.String()+" "+(copied.Start-position.Start).String(), "0/1965018 0/1964F70 0/0")

	result := c.Run("migrate", "--from", source, "--cutover")
	result.OK(t)
	contains(t, result.Stderr, "has been lost", "Following copyfan_zirmi6zrcb4c", "2 of those from before mended")
	equal(t, strings.Join(db.Rows(t, migratedEvents), " "), "2 3")
}

func TestCopiedPartOfVersion2(t *testing.T) {
	t.Parallel()
	source := rig.Postgres(t)
	oid := rig.Psql(t, source, "CREATE TABLE events AS SELECT generate_series(1, 500) AS n; SELECT 'events'::regclass::oid", "-qAt").OK(t)
	c, db, _ := restoreMigration(t, "copying", source, "part 16385", "part "+strings.TrimSpace(oid))
	result := c.Run("migrate", "--from", source)
	result.OK(t)
	contains(t, result.Stderr, "274 rows copied, and 0 of those from before mended")
	equal(t, strings.Join(db.Rows(t, migratedEvents), " "), strings.Join(backend.PostgresAt(t, source).Rows(t, migratedEvents), " "))
}
