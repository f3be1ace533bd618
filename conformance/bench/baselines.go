package bench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"copyfan/conformance/rig"
)

// baseline is another way to load the same rows.
type baseline struct {
	name    string
	prepare func(*trial, *store) load
	slow    bool // it runs once, unless repetitions are asked for
	goal    goal
}

func (b baseline) with(g goal) baseline {
	b.goal = g
	return b
}

// sender loads pieces over one connection, and commits each.
type sender func(piece) error

// method opens a connection.
type method func(*trial, *store) sender

// maxPieceBytes keeps a transaction of large rows inside the limits of DSQL and DynamoDB.
const maxPieceBytes = 4 << 20

// whole gives each connection one equal share of the rows.
func whole(connections int, connect method) func(*trial, *store) load {
	return func(t *trial, s *store) load {
		return spread(t, s, connections, connect, pieces(t.shape.rows(t.rows, newRows), (t.rows+connections-1)/connections, 0))
	}
}

// batched has the connections take batches of so many rows in turn.
func batched(connections, rowsEach int, connect method) func(*trial, *store) load {
	return func(t *trial, s *store) load {
		return spread(t, s, connections, connect, pieces(t.shape.rows(t.rows, newRows), rowsEach, maxPieceBytes))
	}
}

func spread(t *trial, s *store, connections int, connect method, all []piece) load {
	senders := make([]sender, connections)
	for i := range senders {
		senders[i] = connect(t, s)
	}
	return func() sample {
		queue := make(chan piece, len(all))
		for _, p := range all {
			queue <- p
		}
		close(queue)
		return t.timed(func() {
			if t.refresh {
				s.exec("DELETE FROM " + table)
			}
			var group errgroup.Group
			for _, send := range senders {
				group.Go(func() error {
					for p := range queue {
						if err := send(p); err != nil {
							return err
						}
					}
					return nil
				})
			}
			t.check(group.Wait())
		})
	}
}

// oneByOne sends small pieces over one connection. Its time is that of the median piece.
func oneByOne(connect method) func(*trial, *store) load {
	return func(t *trial, s *store) load {
		send, all := connect(t, s), pieces(t.shape.rows(t.rows, newRows), smallRows, 0)
		return func() sample {
			times := make([]float64, len(all))
			for i, p := range all {
				start := time.Now()
				t.check(send(p))
				times[i] = time.Since(start).Seconds()
			}
			return sample{wall: median(times), stored: t.rows, pieces: len(all)}
		}
	}
}

// sameClient sends the trial's client straight to PostgreSQL.
func sameClient(t *trial, s *store) load { return t.client(t, s) }

// overPostgres sends on one connection. In a cold case, each load has to open that.
func (t *trial) overPostgres(s *store, send func(*pgconn.PgConn, piece) error) sender {
	var conn *pgconn.PgConn
	if t.cold {
		t.coolers = append(t.coolers, func() {
			if conn != nil {
				_, conn = conn.Close(t.Context()), nil
			}
		})
	} else {
		conn = rig.Connect(t, s.url).PgConn()
	}
	return func(p piece) (err error) {
		if conn == nil {
			if conn, err = pgconn.Connect(t.Context(), s.url); err != nil {
				return err
			}
		}
		return send(conn, p)
	}
}

// copyText is a COPY for each piece, which an upsert passes through a temporary table.
func copyText(t *trial, s *store) sender {
	statement := "COPY " + table + " FROM STDIN"
	if t.upsert {
		statement = fmt.Sprintf("CREATE TEMP TABLE staged (LIKE %[1]s) ON COMMIT DROP; COPY staged FROM STDIN; INSERT INTO %[1]s TABLE staged%s", table, t.onConflict())
	}
	return t.overPostgres(s, func(conn *pgconn.PgConn, p piece) error {
		_, err := conn.CopyFrom(t.Context(), p.reader(), statement)
		return err
	})
}

// onConflict is the clause of PostgreSQL and SQLite that an upsert needs.
func (t *trial) onConflict() string {
	if !t.upsert {
		return ""
	}
	updates := joinColumns(t.shape.columns[1:], func(c column) string { return c.name + " = excluded." + c.name })
	return " ON CONFLICT (" + t.shape.columns[0].name + ") DO UPDATE SET " + updates
}

// castInserts is the method of AWS's Aurora DSQL loader: a multi-row INSERT of cast literals.
func castInserts(t *trial, s *store) sender {
	return t.overPostgres(s, func(conn *pgconn.PgConn, p piece) error {
		statement := []byte("INSERT INTO " + table + " VALUES ")
		for values := range p.rows() {
			statement = append(statement, '(')
			for i, value := range values {
				statement = append(append(statement, "CAST('"...), strings.ReplaceAll(value, "'", "''")...)
				statement = append(append(append(statement, "' AS "...), t.shape.columns[i].typ...), "),"...)
			}
			statement = append(statement[:len(statement)-1], "),"...)
		}
		return conn.Exec(t.Context(), string(statement[:len(statement)-1])+t.onConflict()).Close()
	})
}

// connection takes one of MySQL's or SQLite's for good.
func (t *trial) connection(s *store) *sql.Conn {
	conn, err := s.db.Conn(context.Background())
	t.check(err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func loadData(t *trial, s *store) sender {
	conn, name, replace := t.connection(s), rig.Unique("rows"), ""
	if t.upsert {
		replace = "REPLACE"
	}
	return func(p piece) error {
		mysql.RegisterReaderHandler(name, func() io.Reader { return p.reader() })
		defer mysql.DeregisterReaderHandler(name)
		_, err := conn.ExecContext(t.Context(), fmt.Sprintf("LOAD DATA LOCAL INFILE 'Reader::%s' %s INTO TABLE %s CHARACTER SET utf8mb4", name, replace, table))
		return err
	}
}

// transactions is a method that inserts each piece in a transaction.
func transactions(insert func(*trial, *sql.Tx, piece) error) method {
	return func(t *trial, s *store) sender {
		conn := t.connection(s)
		return func(p piece) error {
			tx, err := conn.BeginTx(t.Context(), nil)
			if err != nil {
				return err
			}
			if err := insert(t, tx, p); err != nil {
				return errors.Join(err, tx.Rollback())
			}
			return tx.Commit()
		}
	}
}

// insert is a statement with parameters for so many rows.
func (t *trial) insert(rows int) string {
	tuple := "(" + t.shape.list(func(column) string { return "?" }) + ")"
	return "INSERT INTO " + table + " VALUES " + strings.Repeat(tuple+",", rows-1) + tuple + t.onConflict()
}

func preparedInserts(t *trial, tx *sql.Tx, p piece) error {
	statement, err := tx.Prepare(t.insert(1))
	if err != nil {
		return err
	}
	defer statement.Close()
	args := make([]goValue, len(t.shape.columns))
	for values := range p.rows() {
		for i, value := range values {
			args[i] = value
		}
		if _, err := statement.Exec(args...); err != nil {
			return err
		}
	}
	return nil
}

// thousandRowInserts are for MySQL, whose driver writes the values into the statement, as in a dump.
func thousandRowInserts(t *trial, tx *sql.Tx, p piece) (err error) {
	var args []goValue
	columns := len(t.shape.columns)
	for values := range p.rows() {
		if len(args) == 1000*columns {
			if _, err := tx.Exec(t.insert(1000), args...); err != nil {
				return err
			}
			args = args[:0]
		}
		for _, value := range values {
			args = append(args, value)
		}
	}
	_, err = tx.Exec(t.insert(len(args)/columns), args...)
	return err
}
