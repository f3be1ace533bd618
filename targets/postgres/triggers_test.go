package postgres_test

import (
	"fmt"
	"net/url"
	"testing"

	"copyfan/conformance/rig"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext/sqltest"
)

const refusing = "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';"

func TestOverlappingRefreshes(t *testing.T) {
	setUp(t, "CREATE TABLE t (n int)").OverlappingRefreshes("t")
}

func TestTruncateIsNotADelete(t *testing.T) {
	f := setUp(t, refusing+`CREATE TABLE soft (n int); CREATE TRIGGER keep BEFORE DELETE ON soft FOR EACH ROW EXECUTE FUNCTION refuse();
		CREATE TABLE ruled (n int); CREATE RULE keep AS ON DELETE TO ruled DO INSTEAD NOTHING;
		CREATE TABLE private (n int); ALTER TABLE private ENABLE ROW LEVEL SECURITY;
		CREATE TABLE split (n int) PARTITION BY LIST (n); CREATE TABLE split1 PARTITION OF split DEFAULT;
		CREATE TRIGGER keep BEFORE DELETE ON split1 FOR EACH ROW EXECUTE FUNCTION refuse();
		CREATE TABLE notes AS SELECT 1 AS n; CREATE VIEW seen AS TABLE notes; CREATE TABLE tidy AS TABLE notes;
		CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM notes; RETURN NULL; END';
		CREATE TRIGGER tidy AFTER DELETE ON tidy EXECUTE FUNCTION tidy()`)
	u, err := url.Parse(f.url)
	f.OK(err)
	role := rig.Unique("u")
	f.exec("CREATE ROLE " + role + " LOGIN PASSWORD 'p'; GRANT SELECT, DELETE ON ALL TABLES IN SCHEMA public TO " + role)
	defer f.exec("DROP OWNED BY " + role + "; DROP ROLE " + role)
	u.User = url.UserPassword(role, "p")
	limited := open(t, u.String())
	for _, table := range []string{"soft", "ruled", "private", "split"} {
		f.exec("INSERT INTO " + table + " VALUES (1)")
		f.Refused(limited.Truncate(table), pgerr.FeatureNotSupported, 0)
		f.exec("GRANT TRUNCATE ON " + table + " TO " + role)
		f.OK(limited.Truncate(table))
		f.Equal(f.Rows(table))
	}
	f.Refused(limited.Truncate("tidy"), pgerr.FeatureNotSupported, 0)
	f.OK(f.Truncate("tidy"))
	f.Refused(f.Truncate("seen"), pgerr.WrongObjectType, 0)
	f.Equal(f.Rows("tidy"))
	f.Equal(f.Rows("notes"), "1")
}

func TestWhatOnlyAPartitionHas(t *testing.T) {
	f := setUp(t, refusing+`CREATE TABLE t (n int) PARTITION BY RANGE (n); CREATE TABLE mid PARTITION OF t DEFAULT PARTITION BY LIST (n);
		CREATE TABLE leaf PARTITION OF mid DEFAULT; ALTER TABLE leaf ADD PRIMARY KEY (n);
		CREATE TRIGGER odd BEFORE INSERT ON leaf FOR EACH ROW WHEN (new.n < 0) EXECUTE FUNCTION refuse();
		CREATE TABLE child (n int REFERENCES leaf ON DELETE CASCADE)`)
	table := f.Table("t")
	if r := table.Referrers; len(r) != 1 || r[0].Table.Table != "child" || !r[0].Cascades || !table.Triggered {
		t.Errorf("got %+v", table)
	}
	_, err := f.Write(f.Spec("t", targets.ConflictSkip), "1", "1")
	f.OK(err)
	f.Equal(f.Rows("t"), "1")
}

func TestRowsThatATriggerDropsAreCounted(t *testing.T) {
	f := setUp(t, refusing+`CREATE TABLE t (n int PRIMARY KEY, v text);
		CREATE TRIGGER negative BEFORE INSERT ON t FOR EACH ROW WHEN (new.n < 0) EXECUTE FUNCTION refuse()`)
	for _, mode := range []targets.Conflict{targets.ConflictError, targets.ConflictUpdate} {
		plan, err := f.Target.Plan(f.Spec("t", mode))
		f.OK(err)
		tx, err := f.Target.Begin(t.Context(), targets.TxOptions{Alone: true})
		f.OK(err)
		written, err := tx.Write(t.Context(), plan, targets.RowsOf(sqltest.Batch(2, "1|"+string(mode), "-1|a", "-2|b")))
		f.OK(err)
		f.OK(tx.Commit(t.Context()))
		if written.Dropped != 2 {
			t.Errorf("%s: got %+v", mode, written)
		}
		f.Equal(f.Rows("t"), "1|"+string(mode))
	}
}

// Large merges are sorted only when their order matters.
func TestLargeMerges(t *testing.T) {
	f := setUp(t, "CREATE TABLE t (n int PRIMARY KEY, v text CHECK (v <> 'bad'))")
	rows := func(from, to int, v string) (rows []string) {
		for n := from; n < to; n++ {
			rows = append(rows, fmt.Sprintf("%d|%s", n, v))
		}
		return rows
	}
	for _, c := range []struct {
		mode       targets.Conflict
		rows, want []string
	}{
		{targets.ConflictUpdate, rows(1, 1500, "new"), append(rows(1, 1500, "new"), "0|old")},
		{targets.ConflictUpdate, append(rows(1, 1500, "new"), "7|last"), append(append(rows(1, 7, "new"), rows(8, 1500, "new")...), "0|old", "7|last")},
		{targets.ConflictSkip, rows(1, 1500, "new"), append(rows(2, 1500, "new"), "0|old", "1|old")},
		{targets.ConflictSkip, append(rows(1, 1500, "new"), "7|last"), append(rows(2, 1500, "new"), "0|old", "1|old")},
	} {
		f.exec("TRUNCATE t; INSERT INTO t VALUES (0, 'old'), (1, 'old')")
		_, err := f.Write(f.Spec("t", c.mode), append(c.rows, "-1|bad")...)
		f.Refused(err, pgerr.CheckViolation, int64(len(c.rows)+1))
		_, err = f.Write(f.Spec("t", c.mode), c.rows...)
		f.OK(err)
		f.Equal(f.Rows("t"), c.want...)
	}
}

// Before version 15, a partitioned table has no trigger for a foreign key to it.
func TestKeyToAPartitionedTableWithNoTriggers(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (n int PRIMARY KEY) PARTITION BY RANGE (n); CREATE TABLE leaf PARTITION OF t DEFAULT;
		CREATE TABLE child (n int REFERENCES t ON DELETE CASCADE); UPDATE pg_class SET relhastriggers = false WHERE oid = 't'::regclass`)
	if r := f.Table("t").Referrers; len(r) != 1 || r[0].Table.Table != "child" || !r[0].Cascades {
		t.Errorf("got %+v", r)
	}
}
