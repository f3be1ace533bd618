package sqlite

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext/sqltest"
	"copyfan/targets/value"
)

func openAt(t testing.TB, path, schema string) sqltest.DB {
	target, err := New(Config{Path: path})
	d := sqltest.DB{T: t, Target: target}
	d.OK(err)
	t.Cleanup(func() { d.OK(target.Close()) })
	_, err = target.db.ExecContext(t.Context(), schema)
	d.OK(err)
	return d
}

func open(t testing.TB, schema string) sqltest.DB {
	return openAt(t, filepath.Join(t.TempDir(), "a?b #%.db"), schema)
}

func TestEveryKind(t *testing.T)        { open(t, "").EveryKind() }
func TestDump(t *testing.T)             { open(t, "").Dump() }
func TestComputedDefaults(t *testing.T) { open(t, "").ComputedDefaults() }

func TestCreatedFloatsKeepSpecialValues(t *testing.T) {
	d := open(t, `CREATE TABLE t (f FLOAT BLOB /*copyfan:v1 {"type":{"kind":"double precision"}}*/)`)
	rows := []string{"NaN", "-0", "Infinity", "-Infinity", "1e+20"}
	d.OK(d.Load("t", rows...))
	d.Equal(d.Rows("t"), rows...)
	d.Equal(d.Rows("t", d.Where("t", "f", targets.GreaterOrEqual, "Infinity")), "Infinity", "NaN")
}

func TestAffinityChangesNothing(t *testing.T) {
	for _, c := range []struct {
		column        string
		kept, refused []string
	}{
		{"NUMERIC", []string{"1.1", "-9223372036854775808", "0.000000123", "NaN"}, []string{"1.10", "12345678901234567890", "0.1234567890123456789"}},
		{"DECIMAL(30,2)", []string{"1.10", "100.00", "0.00", "9999999999999.99"}, []string{"12345678901234567.89", "9007199254740993.00"}},
		{"STRING", []string{"2134", "1a", "", "0x10"}, []string{"02134", " 1", "1e3", "+1", "1.", "-0"}},
		{"JSON", []string{`"1"`, "[1.10]", "7"}, []string{"1.10"}},
		{"REAL", []string{"0.1", "Infinity", "1e+300"}, []string{"NaN", "-0"}},
		{"VARCHAR(9)", []string{"02134"}, nil},
		{"", []string{"02134"}, nil},
		{"DATETIME", []string{"2024-01-02 03:04:05.5", "infinity"}, nil},
	} {
		d := open(t, "CREATE TABLE t (v "+c.column+")")
		d.OK(d.Load("t", c.kept...))
		for _, v := range c.refused {
			d.Refused(d.Load("t", v), pgerr.NumericValueOutOfRange, 1)
		}
		d.Equal(d.Rows("t"), c.kept...)
	}
}

func TestKeyHoldsANumberInOneSpelling(t *testing.T) {
	d, columns := open(t, ""), []targets.ColumnDef{{Name: "n", Type: value.Type{Kind: value.Numeric}}}
	d.OK(d.Apply(targets.CreateTable{Table: targets.Name{Table: "early"}, Columns: columns, Key: []string{"n"}}))
	d.OK(d.Apply(targets.CreateTable{Table: targets.Name{Table: "late"}, Columns: columns}))
	d.OK(d.Apply(targets.CreateIndex{Table: d.Table("late"), Name: "one", Columns: []string{"n"}, Unique: true}))
	for _, table := range []string{"early", "late"} {
		d.OK(d.Load(table, "1.0", "10", "100.50"))
		d.Refused(d.Load(table, "100", "1"), pgerr.UniqueViolation, 2)
		_, err := d.Write(d.Spec(table, targets.ConflictSkip), "1.00", "10.0", "100.5", "0.1")
		d.OK(err)
		d.Equal(d.Rows(table), "1.0", "10", "100.50", "0.1")
	}
	d.Equal(d.Table("early").Key, "n")
	d.OK(d.Apply(targets.DropConstraint{Table: d.Table("late"), Name: "one"}))
	d.OK(d.Load("late", "1"))
}

func TestRefusalsNameTheirLine(t *testing.T) {
	d := open(t, `CREATE TABLE t (id INTEGER PRIMARY KEY ON CONFLICT REPLACE, n INT CHECK (n > 0), boss INT REFERENCES t)`)
	d.Refused(d.Load("t", `1|1|1`, `\N|1|1`), pgerr.NotNullViolation, 2)
	d.Refused(d.Load("t", "1|1|1", "2|1|1", "1|2|1"), pgerr.UniqueViolation, 3)
	_, err := d.Write(d.Spec("t", targets.ConflictSkip), "1|1|1", "1|1|1", "2|0|1")
	d.Refused(err, pgerr.CheckViolation, 3)
	d.Refused(d.Load("t", "1|1|9"), pgerr.ForeignKeyViolation, 0)
	d.Equal(d.Rows("t"))

	var rows []string
	for id := range 2000 {
		rows = append(rows, strconv.Itoa(id)+"|1|1999")
	}
	d.OK(d.Load("t", rows...)) // the parent comes last
	d.Equal(d.Rows("t"), rows...)
}

func TestTriggerThatEndsTheTransaction(t *testing.T) {
	d := open(t, `CREATE TABLE t (n INT); CREATE TRIGGER r BEFORE INSERT ON t WHEN new.n = 2 BEGIN SELECT raise(ROLLBACK, 'no'); END`)
	d.Refused(d.Load("t", "1", "2"), pgerr.IntegrityConstraintViolation, 0)
	d.Equal(d.Rows("t"))
}

func TestWritersQueueAndReadersDoNot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.db")
	d := openAt(t, path, "CREATE TABLE t (n INT)")
	other := openAt(t, path, "") // as another process would
	write := func(ctx context.Context, d sqltest.DB, tx targets.Tx, row string) error {
		_, err := tx.Write(ctx, d.Plan("t"), targets.RowsOf(sqltest.Batch(1, row)))
		return err
	}
	first := d.Begin()
	d.OK(write(t.Context(), d, first, "1"))
	done := make(chan error)
	for _, d := range []sqltest.DB{d, other} {
		d.Equal(d.Rows("t"))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(20*time.Millisecond, cancel)
		d.Refused(write(ctx, d, d.Begin(), "2"), pgerr.QueryCanceled, 0)
		go func() { done <- d.Load("t", "3") }()
	}
	time.Sleep(100 * time.Millisecond)
	d.OK(first.Commit(t.Context()))
	d.OK(<-done)
	d.OK(<-done)
	d.Equal(d.Rows("t"), "1", "3", "3")

	for _, suffix := range []string{"", "-wal"} {
		info, err := os.Stat(path + suffix)
		d.OK(err)
		if info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", info.Name(), info.Mode())
		}
	}
}

func FuzzParseDefinition(f *testing.F) {
	f.Add("CREATE TABLE \"a(\" (x TEXT /*copyfan:v1 {}*/ DEFAULT ',', -- )\n [y,] DECIMAL(1,2)) STRICT")
	f.Fuzz(func(t *testing.T, sql string) {
		d := parseDefinition(sql)
		d.memo(0)
		nearestType(sql)
		if d.String() != sql {
			t.Errorf("%q came back as %q", sql, d)
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	d := open(b, "CREATE TABLE t (id INTEGER, name TEXT, at TEXT, n INTEGER, note TEXT)")
	rows := make([]string, 100000)
	for i := range rows {
		rows[i] = strconv.Itoa(i) + "|Ada Lovelace|2024-01-02 03:04:05|123456|some words about the order"
	}
	batch, plan := sqltest.Batch(5, rows...), d.Plan("t")
	b.SetBytes(int64(len(batch.Data)))
	for b.Loop() {
		d.OK(d.In(func(tx targets.Tx) error {
			_, err := tx.Write(b.Context(), plan, targets.RowsOf(batch))
			return err
		}))
	}
}
