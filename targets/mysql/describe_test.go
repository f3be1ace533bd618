package mysql

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

func TestKeptDescriptionNoticesEveryChange(t *testing.T) {
	onEachServer(t, func(d database) {
		layoutOf := func(db targets.Target) *layout {
			l, err := db.(*Target).catalog.Get(targets.Name{Table: "t"})
			d.OK(err)
			return l
		}
		d.exec("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, at DATETIME(6), v VARCHAR(9), e ENUM('a'))")
		d.Table("t")
		first := layoutOf(d.Target)
		d.OK(d.Load("t", `7|\N|\N|\N`))
		if d.Table("t"); layoutOf(d.Target) != first {
			d.T.Error("a load made the table be read again")
		}
		for _, change := range []string{
			"ALTER TABLE t MODIFY at DATETIME(0)",
			"ALTER TABLE t MODIFY e ENUM('a', 'b')",
			"ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4",
			"ALTER TABLE t ADD UNIQUE (v)",
			"ALTER TABLE t ALTER v SET DEFAULT 'x'",
			"CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)",
			"DROP TABLE child",
			"ALTER TABLE t ENGINE=MyISAM",
			"CREATE TABLE next (id BIGINT); RENAME TABLE t TO old, next TO t",
		} {
			d.exec(change)
			fresh := connect(d.T, Config{URL: d.url})
			diff := cmp.Diff(fresh.Table("t"), d.Table("t"))
			if diff += cmp.Diff(layoutOf(fresh.Target), layoutOf(d.Target), cmp.AllowUnexported(layout{}, column{}, index{}, server{})); diff != "" {
				d.T.Errorf("after %s:\n%s", change, diff)
			}
		}
		for _, c := range [][2]string{{"DROP TABLE t", pgerr.UndefinedTable}, {"CREATE VIEW t AS SELECT id FROM old", pgerr.WrongObjectType}} {
			d.exec(c[0])
			_, err := d.Target.Describe(d.T.Context(), targets.Name{Table: "t"})
			d.Refused(err, c[1], 0)
		}
	})
}

func TestGrantOnSomeColumns(t *testing.T) {
	onEachServer(t, func(d database) {
		d.exec("CREATE TABLE t (id INT, kept INT DEFAULT 5)")
		d.OK(d.asUser("INSERT (id)", "t").Load("t", "1"))
		d.Equal(d.Rows("t"), "1|5")
	})
}

// An ALTER that waits for a transaction must not keep that transaction from describing the table again.
func TestDescribeDoesNotQueueBehindAnAlter(t *testing.T) {
	onEachServer(t, func(d database) {
		d.exec("CREATE TABLE t (id INT)")
		x := d.Begin()
		d.OK(d.write(d.T.Context(), x, "1"))
		altered := make(chan error, 1)
		go func() {
			_, err := d.native.ExecContext(d.T.Context(), "ALTER TABLE t ADD v INT")
			altered <- err
		}()
		for waiting := false; !waiting; {
			waiting = d.stored("SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE '%metadata lock'") != nil
		}
		d.OK(d.write(d.T.Context(), x, "2"))
		d.OK(x.Commit(d.T.Context()))
		d.OK(<-altered)
		d.Equal(d.Rows("t"), `1|\N`, `2|\N`)
	})
}
