package manual

import (
	"path/filepath"
	"strings"
	"testing"

	"copyfan/conformance/backend"
)

// storedIn returns two columns of a table in a guide's SQLite file.
func storedIn(t *testing.T, file, table, first, second string) string {
	t.Helper()
	db := backend.SQLite(t)
	execute(t, "sqlite3", db.URL, "ATTACH '"+file+"' AS guide; CREATE TABLE stored AS SELECT * FROM guide."+table)
	columns := []backend.Column{{Name: first, Type: backend.Text}, {Name: second, Type: backend.Text}}
	return strings.Join(db.Rows(t, backend.Table{Name: "stored", Columns: columns}), " ")
}

func TestExistingScriptGuide(t *testing.T) {
	t.Parallel()
	g := openGuide(t, "existing-script.md", t.TempDir())
	// The rehearsals must leave no table for the real run to find.
	last := len(g.steps) - 1
	g.steps[last] = strings.Replace(g.steps[last], "psql", "psql -Atc \"SELECT 'before:', to_regclass('readings') IS NULL\"\npsql", 1)

	result := g.follow()
	contains(t, result.OK(t), "No problems found.", "not yet", "before:|t", "1 | OSLO    |    -3.5")
	contains(t, result.Stderr, "line 3, column celsius", "1 refusal")
	equal(t, storedIn(t, filepath.Join(g.dir, "new.db"), "readings", "station", "celsius"), `LIMA|\N OSLO|-3.5`)
}

func TestNightlyMergeGuide(t *testing.T) {
	t.Parallel()
	g := openGuide(t, "nightly-merge.md", t.TempDir())
	result := g.follow()
	contains(t, result.OK(t), "MERGE 2", "MERGE 3", "nothing changed")
	contains(t, result.Stderr, "WARNING", "products_price_check")
	equal(t, storedIn(t, filepath.Join(g.dir, "copyfan-data", "copyfan.db"), "products", "sku", "price"), "A1|9.75 C3|12.00")
}
