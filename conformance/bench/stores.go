package bench

import (
	"cmp"
	"database/sql"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	_ "github.com/mattn/go-sqlite3" // the driver

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	redshift "copyfan/conformance/standin/redshift"
)

// table is the name of every table that is loaded.
const table = "loaded"

// store is a running target that has the trial's table.
type store struct {
	config     string // the target, for copyfan
	url        string // for the baselines
	schemaless bool
	db         *sql.DB          // of MySQL and SQLite
	redshift   *redshift.Server // of Redshift

	exec  func(sql string) // nil for DynamoDB
	empty func()
	count func() int
	// refused, if set, counts the rows that it has ever throttled.
	refused func() int
}

// counts returns how many COPYs Redshift has run, and how many rows the store has throttled.
func (s *store) counts() (copies, refused int) {
	if s.redshift != nil {
		copies = s.redshift.Count("COPY")
	}
	if s.refused != nil {
		refused = s.refused()
	}
	return copies, refused
}

// definition lists the trial's columns, with another database's spellings for some types.
func (t *trial) definition(spellings map[string]string) string {
	columns := t.shape.list(func(c column) string { return c.name + " " + cmp.Or(spellings[c.typ], c.typ) })
	if t.keyless {
		return columns
	}
	return columns + ", primary key (" + t.shape.columns[0].name + ")"
}

func (t *trial) createTable(spellings map[string]string) string {
	return "CREATE TABLE " + table + " (" + t.definition(spellings) + ")"
}

// onPostgres is PostgreSQL as a target of the given type, with so much added to each round trip.
func onPostgres(targetType string, latency time.Duration) func(*trial) *store {
	return func(t *trial) *store {
		url := rig.DurablePostgres(t)
		admin := rig.Connect(t, url)
		if latency > 0 {
			link := rig.NewLink(t, url)
			link.Delay(latency)
			url = link.URL
		}
		s := &store{config: fmt.Sprintf("{type: %s, url: %q}", targetType, url), url: url}
		s.exec = func(sql string) { t.check(admin.PgConn().Exec(t.Context(), sql).Close()) }
		s.empty = func() {
			s.exec("TRUNCATE " + table)
			s.exec("CHECKPOINT") // so that none falls due within the next load
		}
		s.count = func() (n int) {
			t.check(admin.QueryRow(t.Context(), "SELECT count(*) FROM "+table).Scan(&n))
			return n
		}
		s.exec(t.createTable(nil))
		return s
	}
}

func onMySQL(t *trial) *store {
	url := rig.DurableMySQL(t)
	s := sqlStore(t, rig.OpenMySQL(t, url), "TRUNCATE "+table)
	s.config = fmt.Sprintf("{type: mysql, url: %q}", url)
	s.exec(t.createTable(map[string]string{"uuid": "char(36)", "timestamp": "datetime", "jsonb": "json"}) + " CHARSET=utf8mb4")
	return s
}

func onSQLite(t *trial) *store {
	path := filepath.Join(t.TempDir(), "bench.db")
	db, err := sql.Open("sqlite3", path+"?_journal_mode=WAL&_synchronous=FULL&_cache_size=-16384&_busy_timeout=60000")
	t.check(err)
	t.Cleanup(func() { t.check(db.Close()) })
	s := sqlStore(t, db, "DELETE FROM "+table+"; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
	s.config = fmt.Sprintf("{type: sqlite, path: %q}", path)
	s.exec(t.createTable(map[string]string{"bigint": "integer", "jsonb": "json"}))
	return s
}

func sqlStore(t *trial, db *sql.DB, empty string) *store {
	s := &store{db: db}
	s.exec = func(sql string) {
		_, err := db.ExecContext(t.Context(), sql)
		t.check(err)
	}
	s.empty = func() { s.exec(empty) }
	s.count = func() (n int) {
		t.check(db.QueryRowContext(t.Context(), "SELECT count(*) FROM "+table).Scan(&n))
		return n
	}
	return s
}

// onRedshiftStaging loads nothing. What it counts is the rows in the staged objects.
func onRedshiftStaging(t *trial) *store {
	bucket := startBucket(t)
	s := redshiftStore(t, redshift.Options{S3: bucket.url})
	s.redshift.PretendCopies(int64(t.rows))
	s.empty, s.count = bucket.empty, bucket.stagedRows
	return s
}

// onSlowRedshift does load, and takes a second for each COPY.
func onSlowRedshift(t *trial) *store {
	s := redshiftStore(t, redshift.Options{})
	s.redshift.SlowCopies(time.Second)
	s.empty = func() { s.exec("TRUNCATE " + table) }
	s.count = func() int {
		rows, err := backend.RedshiftQuery(s.url, "SELECT count(*) FROM "+table)
		t.check(err)
		n, err := strconv.Atoi(*rows[0][0])
		t.check(err)
		return n
	}
	return s
}

func redshiftStore(t *trial, opts redshift.Options) *store {
	server := redshift.Start(t, opts)
	s := &store{config: backend.RedshiftOn(server, rig.Bucket).Config, url: server.URL, redshift: server}
	s.exec = func(sql string) {
		_, err := backend.RedshiftQuery(s.url, sql)
		t.check(err)
	}
	s.exec(t.createTable(map[string]string{"uuid": "varchar(36)", "text": "varchar(65535)", "jsonb": "super"}))
	return s
}
