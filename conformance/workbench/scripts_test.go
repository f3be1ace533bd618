package workbench

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// Each script has tables of its own, so that all can share a target.
func TestScripts(t *testing.T) {
	t.Parallel()
	type script struct {
		name, text string
		outcome    outcome
		tables     []stored
	}
	var scripts []script
	paths, _ := filepath.Glob(filepath.Join(cmp.Or(os.Getenv("COPYFAN_SCRIPTS"), "testdata"), "*.sql"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		oracle := rig.Postgres(t)
		s := script{name: strings.TrimSuffix(filepath.Base(path), ".sql"), text: string(text), outcome: run(t, oracle, string(text))}
		s.tables = storedIn(t, oracle)
		scripts = append(scripts, s)
	}
	if scripts == nil {
		t.Fatal("no scripts")
	}
	for k, kind := range kinds {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			site := newSite(t, kind.Open(t), map[string]string{"sqlite": "workbench: auto"}[kind.Name])
			for i, s := range scripts {
				// MySQL and DSQL run them all, and the others take turns.
				if !backend.Exhaustive && kind.Name != "mysql" && kind.Name != "dsql" && (k+i)%2 == 0 {
					continue
				}
				t.Run(s.name, func(t *testing.T) {
					if run(t, site.URL(), s.text).want(t, s.outcome); !t.Failed() {
						site.wantStored(t, storedAs(kind, s.tables))
					}
				})
			}
			t.Run("order", func(t *testing.T) { site.numbersRowsAsLoaded(t, kind) })
			if kind.Name == "mysql" || kind.Name == "dsql" || backend.Exhaustive {
				t.Run("databases", site.dropsDatabases)
				t.Run("uneven", site.keepsValuesWithTheirRows)
			}
			if additions[kind.Name] != nil {
				t.Run("added", func(t *testing.T) { site.keepsWhatWasAdded(t, kind) })
			}
			if kind.Name == "postgres" {
				site.directly(t, kind, "CREATE TABLE native (id int GENERATED ALWAYS AS IDENTITY)")
				conn := rig.Connect(t, site.URL())
				answers(t, conn, "INSERT INTO native VALUES (1)", "428C9")
				answers(t, conn, "INSERT INTO native VALUES (1) RETURNING id", "428C9")
			}
			if status := site.Stop(); status != 0 {
				t.Errorf("copyfan exited with %d", status)
			}
		})
	}
}

// laterNamesake is how the scripts spell a column that gives way to another of its name.
var laterNamesake = regexp.MustCompile(`^[A-Z][a-z]+$`)

// storedAs gives the tables' columns the names that they have in a kind of target.
func storedAs(kind backend.Kind, tables []stored) (renamed []stored) {
	for _, table := range tables {
		table.Columns = slices.Clone(table.Columns)
		for i, c := range table.Columns {
			if slices.Contains([]string{"mysql", "sqlite", "redshift"}, kind.Name) {
				table.Columns[i].Name = strings.ToLower(laterNamesake.ReplaceAllString(c.Name, "${0}_2"))
			}
		}
		renamed = append(renamed, table)
	}
	return renamed
}
