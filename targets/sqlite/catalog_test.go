package sqlite

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"copyfan/targets"
	"copyfan/targets/sqltext"
	"copyfan/targets/sqltext/sqltest"
	"copyfan/targets/value"
)

func TestOthersPlanByTheCommittedTable(t *testing.T) {
	d := open(t, "")
	id := targets.ColumnDef{Name: "id", Type: value.Type{Kind: value.Int4}, Default: &targets.Default{Kind: targets.Counter}}
	d.OK(d.Apply(targets.CreateTable{Table: targets.Name{Table: "t"}, Columns: []targets.ColumnDef{id, {Name: "v"}}}))
	spec := d.Spec("t", targets.ConflictError, "v")

	// Between another session's Describe and its Plan, a transaction takes the counter away.
	tx := d.Begin()
	d.OK(tx.(targets.Editor).Apply(t.Context(), targets.SetDefault{Table: spec.Table, Column: "id"}))
	changed, err := tx.(targets.Editor).Describe(t.Context(), spec.Table.Name)
	d.OK(err)
	plan, err := d.Target.Plan(spec)
	d.OK(err)
	if changed.Columns[0].HasDefault || !d.Table("t").Columns[0].HasDefault {
		t.Error("the change is not the transaction's alone")
	}
	tx.Rollback()
	d.OK(d.In(func(tx targets.Tx) error {
		_, err := tx.Write(t.Context(), plan, targets.RowsOf(sqltest.Batch(1, "a")))
		return err
	}))
	d.Equal(d.Rows("t"), "1|a")
}

// Another program's change gives the schema the version that the one which was rolled back had.
func TestARolledBackDefaultIsForgotten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	d := openAt(t, path, "")
	d.Target.(*Target).db.SetMaxOpenConns(1)
	constant := func(text string) *targets.Default { return &targets.Default{Value: []byte(text)} }
	d.OK(d.Apply(targets.CreateTable{Table: targets.Name{Table: "t"}, Columns: []targets.ColumnDef{{Name: "v"}, {Name: "w", Default: constant("kept")}}}))
	spec := d.Spec("t", targets.ConflictError, "v")
	tx := d.Begin()
	d.OK(tx.(targets.Editor).Apply(t.Context(), targets.SetDefault{Table: spec.Table, Column: "w", Default: constant("undone")}))
	tx.Rollback()
	openAt(t, path, "CREATE TABLE other (n)")
	_, err := d.Write(spec, "a")
	d.OK(err)
	d.Equal(d.Rows("t"), "a|kept")
}

func TestAmongUsesTheKey(t *testing.T) {
	d := open(t, "")
	for i, key := range [][]string{{"a"}, {"a", "b"}, {"n"}, {"a", "n"}} {
		name := fmt.Sprint("t", i)
		d.OK(d.Apply(targets.CreateTable{Table: targets.Name{Table: name}, Key: key, Columns: []targets.ColumnDef{
			{Name: "a", Type: value.Type{Kind: value.Int4}}, {Name: "b"}, {Name: "n", Type: value.Type{Kind: value.Numeric}}, {Name: "v"},
		}}))
		var rows []string
		for n := range targets.AmongRows {
			rows = append(rows, fmt.Sprintf("%d|b%[1]d|%[1]d.0|v", n))
		}
		q := d.Among(name, rows...)
		filter, err := filtering(q)
		d.OK(err)
		var step string
		d.OK(sqltext.Each(t.Context(), d.Target.(*Target).db, "EXPLAIN QUERY PLAN "+filter.Select("v", q), func() error {
			if strings.HasPrefix(step, "SCAN") || strings.HasPrefix(step, "SEARCH") && strings.Count(step, "=?") < len(key) {
				t.Fatalf("key %v: %s", key, step)
			}
			return nil
		}, new(int), new(int), new(int), &step))
	}
}

func TestDefaultsOfAnotherProgram(t *testing.T) {
	d := open(t, `CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, a TEXT DEFAULT word, b TEXT DEFAULT "two words", c INT DEFAULT (1 + 2),
			e DATETIME DEFAULT CURRENT_TIMESTAMP, f INT DEFAULT (unixepoch()), g INT DEFAULT (random()), h TEXT);
		INSERT INTO t (id) VALUES (41); DELETE FROM t; CREATE TABLE plain (id INTEGER PRIMARY KEY); INSERT INTO plain VALUES (6)`)
	d.Equal(d.Fillings("t"), "id counter", "a constant word", "b constant two words", "c constant 3", "e now", "f now", "g volatile")
	d.Equal([]string{d.Draw("t", "id"), d.Draw("plain", "id"), d.Draw("t", "h")}, "42", "7", sqltest.Null)
	d.OK(d.Apply(targets.SetCounter{Table: d.Table("plain"), Column: "id", Next: 1, Restart: true}))
}
