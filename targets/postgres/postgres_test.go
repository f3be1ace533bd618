package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"copyfan/conformance/rig"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/postgres"
	"copyfan/targets/sqltext/sqltest"
	"copyfan/targets/value"
)

type fixture struct {
	sqltest.DB
	url    string
	native *pgx.Conn
}

func setUp(t *testing.T, sql string) fixture {
	t.Parallel()
	url := rig.Postgres(t)
	f := fixture{DB: open(t, url), url: url, native: rig.Connect(t, url)}
	f.exec(sql)
	return f
}

func open(t testing.TB, url string) sqltest.DB {
	target, err := postgres.New(postgres.Config{URL: url})
	d := sqltest.DB{T: t, Target: target}
	d.OK(err)
	t.Cleanup(func() { d.OK(target.Close()) })
	return d
}

func (f fixture) exec(sql string) {
	f.T.Helper()
	_, err := f.native.Exec(f.T.Context(), sql)
	f.OK(err)
}

func (f fixture) number(sql string) (n int) {
	f.T.Helper()
	f.OK(f.native.QueryRow(f.T.Context(), sql).Scan(&n))
	return n
}

func (f fixture) write(tx targets.Tx, plan targets.Plan, rows ...string) error {
	_, err := tx.Write(f.T.Context(), plan, targets.RowsOf(sqltest.Batch(len(plan.Columns()), rows...)))
	return err
}

func (f fixture) wantClass(err error, class pgerr.Class) {
	f.T.Helper()
	if err == nil || pgerr.From(err).Class != class {
		f.T.Errorf("got %v, want class %d", err, class)
	}
}

type rowsFunc func() (*targets.Batch, error)

func (f rowsFunc) Next() (*targets.Batch, error) { return f() }

func TestDescribe(t *testing.T) {
	f := setUp(t, `CREATE TYPE mood AS ENUM ('sad', 'ok');
		CREATE DOMAIN code AS varchar(3) NOT NULL DEFAULT 'x'; CREATE DOMAIN short AS code; CREATE DOMAIN ints AS int[];
		CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, gone int, c short, m mood, ms mood[], cs code[], i ints, bits bit(3)[], boxes box[],
			twice int GENERATED ALWAYS AS (id * 2) STORED, UNIQUE (id) INCLUDE (m)) PARTITION BY HASH (id);
		ALTER TABLE t DROP gone; CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
		CREATE TABLE child (id int REFERENCES t (id) ON DELETE SET NULL) PARTITION BY HASH (id);
		CREATE TABLE child0 PARTITION OF child FOR VALUES WITH (MODULUS 1, REMAINDER 0);
		CREATE TABLE tree (id int PRIMARY KEY, up int REFERENCES tree); CREATE TABLE two (id int PRIMARY KEY, u int UNIQUE);
		CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE TABLE names (name text COLLATE loose PRIMARY KEY); CREATE SEQUENCE s;
		CREATE TABLE elder (id int); CREATE TABLE heir () INHERITS (elder)`)
	labels := []string{"sad", "ok"}
	want := &targets.Table{
		Name: targets.Name{Schema: "public", Table: "t"}, Key: []string{"id"},
		Referrers: []targets.Referrer{{Table: targets.Name{Schema: "public", Table: "child"}, Cascades: true}},
		Columns: []targets.Column{
			{Name: "id", Type: value.Type{Kind: value.Int4}, NotNull: true, HasDefault: true, Identity: targets.Always},
			{Name: "c", Type: value.Type{Kind: value.Varchar, Length: 3}, NotNull: true, HasDefault: true},
			{Name: "m", Type: value.Type{Kind: value.Enum, Name: "mood", Labels: labels}},
			{Name: "ms", Type: value.Type{Kind: value.Enum, Name: "mood", Labels: labels, Array: true}},
			{Name: "cs", Type: value.Type{Kind: value.Varchar, Length: 3, Array: true}},
			{Name: "i", Type: value.Type{Kind: value.Int4, Array: true}},
			{Name: "bits", Type: value.Type{Kind: value.Other, Name: "bit(3)", Array: true}},
			{Name: "boxes", Type: value.Type{Kind: value.Other, Name: "box[]"}},
			{Name: "twice", Type: value.Type{Kind: value.Int4}, HasDefault: true, Generated: true},
		},
	}
	f.exec("BEGIN; LOCK t, child") // must not hold Describe up
	if diff := cmp.Diff(want, f.Table("t")); diff != "" {
		t.Error(diff)
	}
	for _, name := range []string{"tree", "two", "names"} {
		if table := f.Table(name); table.SelfReferring != (name == "tree") || table.OrderMatters == table.SelfReferring || len(table.Key) != 1 || table.Referrers != nil {
			t.Errorf("%s is described as %+v", name, table)
		}
	}
	if got := f.Table("elder").Referrers; len(got) != 1 || got[0].Table.Table != "heir" {
		t.Errorf("elder's referrers are %v", got)
	}
	_, err := f.Target.Describe(t.Context(), targets.Name{Table: "s"})
	f.Refused(err, pgerr.WrongObjectType, 0)
	_, err = f.Target.Describe(t.Context(), targets.Name{Schema: "nowhere", Table: "t"})
	f.Refused(err, pgerr.UndefinedTable, 0)
}

func TestSettingsOfTheDatabaseChangeNothing(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (d date, at timestamptz, i interval, b bytea, a text[], x float8, s text);
		DO $$ DECLARE setting text; BEGIN
			FOREACH setting IN ARRAY ARRAY['datestyle = German, DMY', 'timezone = ''Asia/Tokyo''', 'intervalstyle = sql_standard', 'bytea_output = escape',
				'array_nulls = off', 'extra_float_digits = -5', 'standard_conforming_strings = off', 'client_encoding = LATIN1'] LOOP
				EXECUTE format('ALTER DATABASE %I SET %s', current_database(), setting);
			END LOOP; END $$`)
	row := "2024-01-02|2024-01-02 03:04:05+00|-1 days +02:00:00|\x00\\|{NULL}|0.12345678901234568|é\\'"
	f.OK(f.Load("t", row))
	f.Equal(f.Rows("t", f.Where("t", "s", targets.Equal, `é\'`)), row)
	if f.number(`SELECT count(*) FROM t WHERE a[1] IS NULL AND i = '-22 hours' AND length(s) = 3`) != 1 {
		t.Error("the stored row differs")
	}
}

func TestDefaultsSeeTheServersTimeZone(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (at timestamptz, wall timestamp DEFAULT '2024-01-01 00:00+00'::timestamptz);
		DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET timezone = ''Asia/Tokyo''', current_database()); END $$`)
	const at = "2024-01-02 03:04:05+00"
	var want []string
	for range 2 { // the second follows a read
		_, err := f.Write(f.Spec("t", targets.ConflictError, "at"), at)
		f.OK(err)
		want = append(want, at+"|2024-01-01 09:00:00")
		f.Equal(f.Rows("t"), want...)
	}
}

func TestRangeWithNoOffsetIsInUTC(t *testing.T) {
	f := setUp(t, `CREATE DOMAIN stay AS tstzrange; CREATE TABLE t (id int PRIMARY KEY, r tstzrange); CREATE TABLE u (id int PRIMARY KEY, r stay);
		DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET timezone = ''Asia/Tokyo''', current_database()); END $$`)
	for table, mode := range map[string]targets.Conflict{"t": targets.ConflictError, "u": targets.ConflictUpdate} {
		_, err := f.Write(f.Spec(table, mode), "1|[2024-01-01 00:00,)")
		f.OK(err)
		f.Equal(f.Rows(table), `1|["2024-01-01 00:00:00+00",)`)
	}
}

func TestRefusedRowNamesItsInputLine(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (id int PRIMARY KEY CHECK (id <> 2500), p point); CREATE TABLE u (id int PRIMARY KEY, up int REFERENCES u)`)
	for _, onConflict := range []targets.Conflict{targets.ConflictError, targets.ConflictSkip, targets.ConflictUpdate} {
		plan, err := f.Target.Plan(f.Spec("t", onConflict))
		f.OK(err)
		id := 0
		_, err = f.Begin().Write(t.Context(), plan, rowsFunc(func() (*targets.Batch, error) {
			if id == 5000 {
				return nil, io.EOF
			}
			b := &targets.Batch{Width: 2}
			for range 1000 {
				id++
				b.Add(fmt.Append(nil, id))
				b.AddNull()
				b.EndRow(int64(id + id/2))
			}
			return b, nil
		}))
		f.Refused(err, pgerr.CheckViolation, 3750)
		f.exec("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()")

		_, err = f.Write(f.Spec("t", onConflict), "1|(1,2)", "2|nowhere")
		f.Refused(err, pgerr.InvalidTextRepresentation, 2)
		if e := pgerr.From(err); e.Column != "p" || e.Input != "nowhere" {
			t.Errorf("column %q, input %q", e.Column, e.Input)
		}
	}
	_, err := f.Write(f.Spec("u", targets.ConflictSkip), "1|1", "2|1", "3|9", "4|1")
	f.Refused(err, pgerr.ForeignKeyViolation, 3)
	_, err = f.Write(f.Spec("u", targets.ConflictSkip), "1|3", "2|2", "3|3", "4|9")
	f.Refused(err, pgerr.ForeignKeyViolation, 0) // rather than the innocent first line
}

func TestEarlierOfTwoBadRowsIsReported(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (id int CHECK (id > 0))`)
	rows := targets.RowsOf(sqltest.Batch(1, "1", "0"))
	_, err := f.Begin().Write(t.Context(), f.Plan("t"), rowsFunc(func() (*targets.Batch, error) {
		if b, err := rows.Next(); err == nil {
			return b, nil
		}
		return nil, pgerr.New(pgerr.InvalidTextRepresentation, "not a number").WithLine(3)
	}))
	f.Refused(err, pgerr.CheckViolation, 2)
}

func TestChildBeforeParent(t *testing.T) {
	f := setUp(t, `CREATE TABLE tree (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, up int REFERENCES tree)`)
	for _, onConflict := range []targets.Conflict{targets.ConflictError, targets.ConflictSkip, targets.ConflictUpdate} {
		f.exec("TRUNCATE tree")
		plan, err := f.Target.Plan(f.Spec("tree", onConflict))
		f.OK(err)
		f.OK(f.In(func(tx targets.Tx) error {
			_, err := tx.Write(t.Context(), plan, targets.RowsOf(sqltest.Batch(2, "1|2"), sqltest.Batch(2, `2|\N`)))
			return err
		}))
		f.Equal(f.Rows("tree"), "1|2", `2|\N`)
	}
}

func TestDeleteKeysOfRowsThatReferToEachOther(t *testing.T) {
	f := setUp(t, `CREATE TABLE ring (id int PRIMARY KEY, next int REFERENCES ring)`)
	rows := make([]string, 1200)
	for i := range rows {
		rows[i] = fmt.Sprintf("%d|%d", i, (i+1)%len(rows))
	}
	f.OK(f.Load("ring", rows...))
	f.OK(f.Delete(f.Among("ring", rows...)))
	f.Equal(f.Rows("ring"))
}

func TestUpdateColumnsWithRepeatedKeys(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (id int PRIMARY KEY, a text, b json); INSERT INTO t VALUES (1, 'old', '0')`)
	spec := f.Spec("t", targets.ConflictUpdate)
	spec.UpdateColumns = []string{"a"}
	_, err := f.Write(spec, "1|x|1", "2|x|2", "1|y|3", "2|y|4")
	f.OK(err)
	f.Equal(f.Rows("t"), "1|y|0", "2|y|2")
}

func TestNoticesDoNotStallACopy(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (v text);
		CREATE FUNCTION echo() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE '%', NEW.v; RETURN NULL; END $$;
		CREATE TRIGGER echo BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION echo()`)
	f.OK(f.Load("t", strings.Split(strings.Repeat(strings.Repeat("x", 100_000)+",", 200), ",")...))
}

func TestMarkRunsDeferredChecks(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (id int PRIMARY KEY, up int REFERENCES t DEFERRABLE INITIALLY DEFERRED)`)
	tx := f.Begin()
	f.OK(f.write(tx, f.Plan("t"), "1|2"))
	f.Refused(tx.Mark(t.Context(), targets.Marker{Load: "l", Key: "k"}), pgerr.ForeignKeyViolation, 0)
	f.Refused(tx.Commit(t.Context()), pgerr.InFailedTransaction, 0) // the server answers ROLLBACK
}

func TestDroppedMarkerTableComesBack(t *testing.T) {
	f := setUp(t, "")
	mark := func(tx targets.Tx) error { return tx.Mark(t.Context(), targets.Marker{Load: "l", Key: "k"}) }
	f.OK(f.In(mark))
	f.exec("DROP TABLE " + targets.MarkerTable)
	f.wantClass(f.In(mark), pgerr.Retry)
	f.OK(f.In(mark))
	f.Refused(f.In(mark), pgerr.UniqueViolation, 0)
}

func TestBrokenLink(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (id int)`)
	link := rig.NewLink(t, f.url)
	d := open(t, link.URL)
	link.CutBefore("COPY")
	f.wantClass(d.Load("t", "1"), pgerr.Retry)
	link.CutBefore("COMMIT\x00")
	f.wantClass(d.Load("t", "2"), pgerr.Unknown)
	link.CutAfter("COMMIT\x00")
	f.wantClass(d.Load("t", "3"), pgerr.Unknown)
	rig.Eventually(t, "the commit", func() bool { return len(f.Rows("t")) > 0 })
	f.Equal(f.Rows("t"), "3")
	link.Down()
	_, err := d.Target.Begin(t.Context(), targets.TxOptions{})
	f.wantClass(err, pgerr.Retry)
}

func TestLoadAlone(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (id int PRIMARY KEY, v text)`)
	link := rig.NewLink(t, f.url)
	d := open(t, link.URL)
	load := func(marker string, batches ...*targets.Batch) error {
		tx, err := d.Target.Begin(t.Context(), targets.TxOptions{Load: "l", Alone: true})
		f.OK(err)
		defer tx.Rollback()
		f.OK(tx.Mark(t.Context(), targets.Marker{Load: "l", Key: marker}))
		if _, err = tx.Write(t.Context(), d.Plan("t"), targets.RowsOf(batches...)); err != nil {
			return err
		}
		return tx.Commit(t.Context())
	}
	long := "4|" + strings.Repeat("x", 100_000)
	f.OK(load("small", sqltest.Batch(2, "1|"), sqltest.Batch(2, "2|")))
	f.OK(load("large", sqltest.Batch(2, "3|"), sqltest.Batch(2, long), sqltest.Batch(2, "5|")))
	f.Refused(load("clash", sqltest.Batch(2, "6|", "1|")), pgerr.UniqueViolation, 2)
	f.Refused(load("small", sqltest.Batch(2, "7|")), pgerr.UniqueViolation, 0)
	link.CutBefore("COMMIT\x00") // and not READ COMMITTED
	f.wantClass(load("lost", sqltest.Batch(2, "8|")), pgerr.Unknown)
	f.Equal(f.Rows("t"), "1|", "2|", "3|", long, "5|")
	f.Equal(f.Rows(targets.MarkerTable), "l|small|", "l|large|")
}

func TestIdleLimit(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (id int PRIMARY KEY)`)
	stalled, err := f.Target.Begin(t.Context(), targets.TxOptions{IdleLimit: 50 * time.Millisecond})
	f.OK(err)
	f.OK(f.write(stalled, f.Plan("t"), "1"))
	f.OK(f.Load("t", "1"))
	if stalled.Commit(t.Context()) == nil {
		t.Error("the stalled transaction committed")
	}
}

func TestCancelReachesTheServerAndKeepsSavepoints(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (id int PRIMARY KEY)`)
	f.exec("BEGIN; INSERT INTO t VALUES (2)")
	tx, plan := f.Begin(), f.Plan("t")
	savepoints, ok := tx.(targets.Savepointer)
	if !ok {
		t.Fatal("no savepoints")
	}
	f.OK(f.write(tx, plan, "1"))
	f.OK(savepoints.Savepoint(t.Context(), "s"))

	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		_, err := tx.Write(ctx, plan, targets.RowsOf(sqltest.Batch(1, "2")))
		done <- err
	}()
	rig.Eventually(t, "the wait for the lock", func() bool {
		return f.number("SELECT count(*) FROM pg_locks WHERE NOT granted AND transactionid = pg_current_xact_id()::xid") == 1
	})
	cancel()
	f.Refused(<-done, pgerr.QueryCanceled, 0)
	f.OK(savepoints.RollbackTo(t.Context(), "s"))
	f.OK(tx.Commit(t.Context()))
	f.Equal(f.Rows("t"), "1")
}

func TestScanStopsAtAnError(t *testing.T) {
	f := setUp(t, `CREATE VIEW endless AS SELECT generate_series(1, 1e15::int8) AS n`)
	enough := errors.New("enough")
	err := f.Begin().Scan(t.Context(), targets.Query{Table: f.Table("endless"), Image: true}, func(*targets.Batch) error { return enough })
	if !errors.Is(err, enough) {
		t.Errorf("got %v", err)
	}
}

func TestCreateTableProvidesTypes(t *testing.T) {
	f := setUp(t, "")
	mood := value.Type{Kind: value.Enum, Name: "app.mood", Labels: []string{"it's", `\`}}
	missing := value.Type{Kind: value.Other, Name: "public.geometry(Point,4326)", Array: true}
	odd := value.Type{Kind: value.Other, Name: "int); DROP TABLE x; --"}
	create := targets.CreateTable{Table: targets.Name{Table: "t"}, Columns: []targets.ColumnDef{
		{Name: "m", Type: mood}, {Name: "again", Type: mood}, {Name: "g", Type: missing}, {Name: "odd", Type: odd},
		{Name: "v", Type: value.Type{Kind: value.Other, Name: "tsvector"}},
	}}
	f.OK(f.Apply(create))
	want := []targets.Column{
		{Name: "m", Type: mood}, {Name: "again", Type: mood}, {Name: "g", Type: value.Type{Array: true}, Declared: &missing},
		{Name: "odd", Declared: &odd}, {Name: "v", Type: create.Columns[4].Type},
	}
	if diff := cmp.Diff(want, f.Table("t").Columns); diff != "" {
		t.Error(diff)
	}
	create.Table.Table, create.Columns[0].Type.Labels = "u", []string{"new"}
	f.Refused(f.Apply(create), pgerr.DuplicateObject, 0)
}

func TestChangesOfADump(t *testing.T) {
	f := setUp(t, `CREATE TABLE parent (id int, v text); CREATE TABLE child (id int)`)
	parent, child := f.Table("parent"), f.Table("child")
	for _, change := range []targets.Change{
		targets.SetDefault{Table: parent, Column: "id", Default: &targets.Default{Kind: targets.Counter}},
		targets.SetDefault{Table: parent, Column: "v", Default: &targets.Default{Value: []byte("it's")}},
		targets.SetCounter{Table: parent, Column: "id", Next: 40},
		targets.AddKey{Table: parent, Columns: []string{"id"}},
		targets.CreateIndex{Table: child, Columns: []string{"id"}, Unique: true},
		targets.AddForeignKey{Table: child, Parent: parent, Columns: []string{"id"}, OnDelete: "CASCADE"},
		targets.Maintain{Table: parent, Vacuum: true, Analyze: true},
	} {
		f.OK(f.Apply(change))
	}
	_, err := f.Write(targets.Spec{Table: f.Table("parent")}, "", "")
	f.OK(err)
	f.Equal(f.Rows("parent"), "40|it's", "41|it's")
	f.Refused(f.Load("child", "40", "40"), pgerr.UniqueViolation, 2)
	f.Refused(f.Load("child", "7"), pgerr.ForeignKeyViolation, 0)
	f.Refused(f.Apply(targets.SetCounter{Table: child, Column: "id", Next: 1}), pgerr.FeatureNotSupported, 0)
}

// The grants are those of the manual.
func TestLeastPrivilege(t *testing.T) {
	role := rig.Unique("loader")
	f := setUp(t, `CREATE TABLE t (id int PRIMARY KEY, v text); CREATE ROLE `+role+` LOGIN; GRANT INSERT ON t TO `+role)
	t.Cleanup(func() {
		_, err := f.native.Exec(context.Background(), "DROP OWNED BY "+role+"; DROP ROLE "+role)
		f.OK(err)
	})
	d := open(t, f.url+map[bool]string{true: "&", false: "?"}[strings.Contains(f.url, "?")]+"user="+role)
	_, err := d.Target.Begin(t.Context(), targets.TxOptions{Load: "l"})
	f.Refused(err, pgerr.InsufficientPrivilege, 0)
	_, create, _ := strings.Cut(pgerr.From(err).Hint, ": ")
	f.exec(create + "; GRANT SELECT, INSERT, DELETE ON " + targets.MarkerTable + " TO " + role)
	f.OK(d.In(func(tx targets.Tx) error {
		return errors.Join(f.write(tx, d.Plan("t"), "1|a"), tx.Mark(t.Context(), targets.Marker{Load: "l", Key: "k"}))
	}))
	f.OK(d.Target.Unmark(t.Context(), []string{"l"}))
	f.exec("GRANT SELECT, UPDATE ON t TO " + role)
	_, err = d.Write(d.Spec("t", targets.ConflictUpdate), "1|b")
	f.OK(err)
	f.Equal(f.Rows("t"), "1|b")
}

// BenchmarkSmallLoad is all that a target does for a load of ten rows.
func BenchmarkSmallLoad(b *testing.B) {
	url := rig.Postgres(b)
	d := open(b, url)
	_, err := rig.Connect(b, url).Exec(b.Context(), "CREATE TABLE t (id int, v text)")
	d.OK(err)
	rows := sqltest.Batch(2, strings.Fields(strings.Repeat("1|abc ", 10))...)
	for i := 0; b.Loop(); i++ {
		plan := d.Plan("t")
		tx, err := d.Target.Begin(b.Context(), targets.TxOptions{Load: "l", Alone: true})
		d.OK(err)
		d.OK(tx.Mark(b.Context(), targets.Marker{Load: "l", Key: fmt.Sprint(i)}))
		_, err = tx.Write(b.Context(), plan, targets.RowsOf(rows))
		d.OK(errors.Join(err, tx.Commit(b.Context())))
	}
}
