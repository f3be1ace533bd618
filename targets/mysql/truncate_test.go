package mysql

import (
	"net/url"
	"strconv"
	"testing"

	"copyfan/conformance/rig"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

func TestOverlappingRefreshes(t *testing.T) {
	onEachServer(t, func(d database) {
		d.exec("CREATE TABLE t (n INT)")
		d.OverlappingRefreshes("t")

		x := d.Begin()
		_, err := x.Delete(d.T.Context(), targets.Query{Table: d.Table("t"), Truncate: true})
		d.OK(err)
		x.Rollback()
		d.OK(connect(d.T, Config{URL: d.url}).Truncate("t")) // the rollback gave up the turn
		d.Equal(d.stored("SELECT n FROM t"))
	})
}

func TestTruncateRowsThatReferToEachOther(t *testing.T) {
	onEachServer(t, func(d database) {
		d.exec(`CREATE TABLE tree (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES tree (id));
			CREATE TABLE chain (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES chain (id) ON DELETE CASCADE);
			CREATE TABLE a (id INT PRIMARY KEY, b INT); CREATE TABLE b (id INT PRIMARY KEY, a INT, FOREIGN KEY (a) REFERENCES a (id));
			INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (1, 1); ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b (id)`)
		rows := []string{`0|\N`}
		for id := range 50 {
			rows = append(rows, strconv.Itoa(id+1)+"|"+strconv.Itoa(id))
		}
		d.OK(d.Load("tree", rows...))
		d.OK(d.Load("chain", rows...))
		d.OK(d.Truncate("tree", "chain", "a", "b"))
		d.Equal(d.stored("SELECT id FROM tree UNION SELECT id FROM chain UNION SELECT id FROM a UNION SELECT id FROM b"))
		d.Refused(d.Load("b", "1|1"), pgerr.ForeignKeyViolation, 1) // the checks are back on
	})
}

// asUser connects as a new user with one grant.
func (d database) asUser(privileges, table string) database {
	u, err := url.Parse(d.url)
	d.OK(err)
	user := rig.Unique("u")
	d.exec("CREATE USER " + user + " IDENTIFIED BY 'p@ss/word'; GRANT " + privileges + " ON " + u.Path[1:] + "." + table + " TO " + user)
	d.T.Cleanup(func() {
		_, err := d.native.Exec("DROP USER " + user) //nolint:noctx // the test's context has ended
		d.OK(err)
	})
	u.User = url.UserPassword(user, "p@ss/word")
	d.DB = connect(d.T, Config{URL: u.String()})
	return d
}

func TestTruncateNeverCascadesToAHiddenTable(t *testing.T) {
	onEachServer(t, func(d database) {
		d.exec(`CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE hidden (id INT, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE);
			CREATE TABLE other (id INT); INSERT INTO t VALUES (1); INSERT INTO hidden VALUES (1); INSERT INTO other VALUES (1)`)
		d.Refused(d.asUser("SELECT, INSERT, DELETE", "t").Truncate("t"), pgerr.InsufficientPrivilege, 0)
		d.Equal(d.stored("SELECT id FROM hidden"), "1")
		d.OK(d.asUser("SELECT, INSERT, DELETE", "*").Truncate("other"))
		d.Equal(d.stored("SELECT id FROM other"))
	})
}

func TestTruncateRunsNoTrigger(t *testing.T) {
	onEachServer(t, func(d database) {
		d.exec("CREATE TABLE t (id INT); CREATE TABLE other (id INT); INSERT INTO other VALUES (1)")
		d.exec("CREATE TRIGGER tidy AFTER DELETE ON t FOR EACH ROW DELETE FROM other")
		d.OK(d.Truncate("t"))
		d.OK(d.Load("t", "2"))
		d.Refused(d.Truncate("t"), pgerr.FeatureNotSupported, 0)
		unseeing := d.asUser("SELECT, INSERT, DELETE", "*")
		d.Refused(unseeing.Truncate("t"), pgerr.FeatureNotSupported, 0)
		d.Equal(d.stored("SELECT id FROM other UNION SELECT id FROM t"), "1", "2")

		_, err := unseeing.Begin().(targets.RuleLister).Rules(t.Context(), d.Table("t"))
		d.Refused(err, pgerr.InsufficientPrivilege, 0)
		rules, err := d.asUser("SELECT, TRIGGER", "*").Begin().(targets.RuleLister).Rules(t.Context(), d.Table("t"))
		if err != nil || len(rules) != 1 || rules[0].Name != "tidy" {
			t.Errorf("got %v, %v", rules, err)
		}
	})
}
