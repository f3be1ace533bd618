package sqlite

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext/sqltest"
)

// These tests are of tables and values that other programs made.

func TestWhereSeesWhatClientsSee(t *testing.T) {
	d := open(t, `CREATE TABLE t (at DATETIME, ok BOOLEAN, v);
		INSERT INTO t VALUES ('2024-01-02 01:00:00+05:00', 't', 7), ('2024-01-02T00:00:00.000Z', 1, '7'), ('2024-01-02', 'f', 80), (NULL, NULL, NULL);
		CREATE TABLE epoch (at DATETIME); INSERT INTO epoch VALUES (1900000000)`)
	early, midnight, day := "2024-01-01 20:00:00|t|7", "2024-01-02 00:00:00|t|7", "2024-01-02 00:00:00|f|80"
	d.Equal(d.Rows("t", d.Where("t", "at", targets.Less, "2024-01-02 00:00:00")), early)
	d.Equal(d.Rows("t", d.Where("t", "at", targets.Equal, "2024-01-02 00:00:00")), midnight, day)
	d.Equal(d.Rows("t", d.Where("t", "ok", targets.NotEqual, "t")), day)
	d.Equal(d.Rows("t", d.Where("t", "v", targets.Less, "75")), early, midnight)

	d.Refused(d.In(func(tx targets.Tx) error {
		_, err := tx.Delete(t.Context(), targets.Query{Table: d.Table("epoch"), Where: []targets.Condition{d.Where("epoch", "at", targets.Less, "2000-01-01 00:00:00")}})
		return err
	}), pgerr.FeatureNotSupported, 0)
	if n, err := d.Begin().Count(t.Context(), targets.Query{Table: d.Table("epoch"), Where: []targets.Condition{d.Where("epoch", "at", targets.IsNotNull)}}); n != 1 {
		t.Errorf("%d rows are left: %v", n, err)
	}
}

func TestTriggers(t *testing.T) {
	d := open(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, tag TEXT); CREATE TABLE tags (tag TEXT PRIMARY KEY);
		CREATE TRIGGER gather AFTER INSERT ON t BEGIN INSERT OR IGNORE INTO tags VALUES (new.tag); END;
		CREATE TRIGGER negative BEFORE INSERT ON t WHEN new.id < 0 BEGIN SELECT raise(IGNORE); END;
		CREATE TRIGGER bad BEFORE INSERT ON t WHEN new.tag = 'bad' BEGIN SELECT raise(FAIL, 'no'); END;
		CREATE TRIGGER keep BEFORE DELETE ON t BEGIN SELECT raise(IGNORE); END`)
	d.OK(d.Load("t", "1|a", "2|a"))
	d.Equal(d.Rows("tags"), "a")
	d.Refused(d.Load("t", "3|a", "4|bad", "5|a"), pgerr.IntegrityConstraintViolation, 2)
	d.Refused(d.Load("t", "3|a", "-1|a"), pgerr.IntegrityConstraintViolation, 0)
	if written, err := d.Write(d.Spec("t", targets.ConflictUpdate), "2|b", "-1|a"); err != nil || written.Dropped != 1 {
		t.Errorf("got %+v, %v", written, err)
	}
	d.OK(d.Truncate("t"))
	d.Equal(d.Rows("t"))
	d.Refused(d.Load("t", "4|bad"), pgerr.IntegrityConstraintViolation, 1)
}

func TestTruncateRunsNoTrigger(t *testing.T) {
	d := open(t, `CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE TABLE child (id INT REFERENCES T ON DELETE CASCADE); CREATE TABLE log (id INT);
		CREATE TRIGGER "a b" AFTER DELETE ON Child BEGIN INSERT INTO log VALUES (old.id); END;
		INSERT INTO t VALUES (1); INSERT INTO child VALUES (1)`)
	d.OK(d.Truncate("t", "child"))
	d.Equal(d.Rows("log"))
	d.OK(d.Load("t", "2"))
	d.OK(d.Load("child", "2"))
	x := d.Begin()
	_, err := x.Delete(t.Context(), targets.Query{Table: d.Table("child")})
	d.OK(err)
	d.OK(x.Commit(t.Context()))
	d.Equal(d.Rows("log"), "2")
}

func TestUpdateWithALateParentOrphansNothing(t *testing.T) {
	d := open(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, code TEXT UNIQUE, up INT REFERENCES t); CREATE TABLE child (code TEXT REFERENCES t (code));
		INSERT INTO t VALUES (1, 'a', NULL); INSERT INTO child VALUES ('a')`)
	_, err := d.Write(d.Spec("t", targets.ConflictUpdate), "2|b|3", "1|changed|1", "3|c|1")
	d.Refused(err, pgerr.ForeignKeyViolation, 0)
	d.Equal(d.Rows("t"), `1|a|\N`)
}

// The rows before a refused one stay in its statement, which must change neither its line nor the table.
func TestRefusalInEachMode(t *testing.T) {
	d := open(t, `CREATE TABLE parent (id INTEGER PRIMARY KEY); INSERT INTO parent VALUES (1);
		CREATE TABLE t (id INTEGER PRIMARY KEY, n INT CHECK (n > 0), u INT UNIQUE, up INT REFERENCES parent); INSERT INTO t VALUES (5, 5, 0, 1)`)
	var rows []string
	for id := range 600 {
		rows = append(rows, fmt.Sprintf("%d|1|%d|1", id+10, id+1))
	}
	for _, mode := range []targets.Conflict{targets.ConflictError, targets.ConflictSkip, targets.ConflictUpdate} {
		if mode != targets.ConflictError {
			rows[290] = "5|6|0|1"
		}
		for row, code := range map[string]string{"1|0|-1|1": pgerr.CheckViolation, "1|1|-1|9": pgerr.ForeignKeyViolation, "1|1|280|1": pgerr.UniqueViolation} {
			if mode != targets.ConflictSkip || code != pgerr.UniqueViolation {
				_, err := d.Write(d.Spec("t", mode), slices.Insert(slices.Clone(rows), 300, row)...)
				d.Refused(err, code, 301)
			}
		}
	}
	d.Equal(d.Rows("t"), "5|5|0|1")
}

func TestDecimalsThatPassSurviveAffinity(t *testing.T) {
	d, rng := open(t, "CREATE TABLE t (v NUMERIC)"), rand.New(rand.NewPCG(1, 2))
	rows := make([]string, 5000)
	for i := range rows {
		digits := strconv.FormatInt(1e13+rng.Int64N(9e13), 10)
		if point := rng.IntN(14); i%2 == 0 {
			rows[i] = digits[:point+1] + "." + digits[point+1:] + "7"
		} else {
			rows[i] = "0." + strings.Repeat("0", 5*point) + digits + "7"
		}
	}
	d.OK(d.Load("t", rows...))
	d.Equal(d.Rows("t"), rows...)

	d = open(t, "CREATE TABLE t (scaled DECIMAL(30,3), whole NUMERIC)")
	for i := range rows {
		n := rng.Int64N(int64(math.Pow10(i%12))) + 1
		rows[i] = fmt.Sprintf("%d.%03d|%d", n, rng.IntN(100)*10, -n*1000)
	}
	d.OK(d.Load("t", rows...))
	d.Equal(d.Rows("t"), rows...)
}

func TestKeptDescriptionNoticesAChange(t *testing.T) {
	d := open(t, "CREATE TABLE t (n INT)")
	tx := d.Begin()
	d.OK(tx.(targets.Editor).Apply(t.Context(), targets.AddKey{Table: d.Table("t"), Columns: []string{"n"}}))
	_, err := tx.(targets.Editor).Describe(t.Context(), targets.Name{Table: "t"})
	d.OK(err)
	tx.Rollback()
	d.Equal(d.Table("t").Key)
	_, err = d.Target.(*Target).db.ExecContext(t.Context(), "ALTER TABLE t ADD v TEXT")
	d.OK(err)
	d.OK(d.Load("t", "1|"+sqltest.Null))
	d.Equal(d.Rows("t"), `1|\N`)
}
