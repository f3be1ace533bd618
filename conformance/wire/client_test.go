// Package wire_test talks to the real copyfan process message by message. Where it
// can, it sends the same messages to PostgreSQL and expects the same answers.
package wire_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/conformance/rig"
)

type message = pgproto3.FrontendMessage

func query(sql string) message { return &pgproto3.Query{String: sql} }
func parse(sql string) message { return &pgproto3.Parse{Query: sql} }
func data(text string) message { return &pgproto3.CopyData{Data: []byte(text)} }

var (
	bind     = &pgproto3.Bind{}
	describe = &pgproto3.Describe{ObjectType: 'P'}
	execute  = &pgproto3.Execute{}
	syncMsg  = &pgproto3.Sync{}
	flush    = &pgproto3.Flush{}
	done     = &pgproto3.CopyDone{}
	copyFail = &pgproto3.CopyFail{Message: "the file ended early"}
	copyIn   = query("COPY t FROM STDIN")
	copyCSV  = query("COPY t FROM STDIN (FORMAT csv)")
)

func queries(statements ...string) (messages []message) {
	for _, sql := range statements {
		messages = append(messages, query(sql))
	}
	return messages
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// client is a connection that sends and reads single messages.
type client struct {
	t      testing.TB
	socket net.Conn
	wire   *pgproto3.Frontend
	cancel pgproto3.CancelRequest
}

func newClient(t testing.TB, socket net.Conn) *client {
	t.Cleanup(func() { _ = socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(30*time.Second)))
	return &client{t: t, socket: socket, wire: pgproto3.NewFrontend(socket, socket)}
}

// dial connects and sends nothing.
func dial(t testing.TB, address string) *client {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	must(t, err)
	return newClient(t, socket)
}

// login connects as a driver does.
func login(t testing.TB, serverURL string) *client {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), serverURL)
	must(t, err)
	must(t, conn.SyncConn(t.Context())) // after a slow write, pgconn reads ahead and would take the first reply
	raw, err := conn.Hijack()
	must(t, err)
	c := newClient(t, raw.Conn)
	c.cancel = pgproto3.CancelRequest{ProcessID: raw.PID, SecretKey: raw.SecretKey}
	return c
}

func (c *client) send(messages ...message) *client {
	c.t.Helper()
	for _, m := range messages {
		c.wire.Send(m)
	}
	must(c.t, c.wire.Flush())
	return c
}

// until reads up to a reply that starts with prefix, or to the end, which it calls "EOF".
func (c *client) until(prefix string) (replies []string) {
	c.t.Helper()
	for {
		m, err := c.wire.Receive()
		// A server that hangs up with messages unread resets the connection.
		if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
			return append(replies, "EOF")
		}
		must(c.t, err)
		if replies = append(replies, summarize(m)); strings.HasPrefix(replies[len(replies)-1], prefix) {
			return replies
		}
	}
}

// expect reads as many replies as are given, each of which must start as given.
func (c *client) expect(want ...string) {
	c.t.Helper()
	for _, prefix := range want {
		if got := c.until("")[0]; !strings.HasPrefix(got, prefix) {
			c.t.Fatalf("got %q, want %q of %q", got, prefix, want)
		}
	}
}

// sendCancel returns when the server has acted on the request.
func (c *client) sendCancel(request pgproto3.CancelRequest) {
	c.t.Helper()
	dial(c.t, c.socket.RemoteAddr().String()).send(&request).expect("EOF")
}

func summarize(m pgproto3.BackendMessage) string {
	switch m := m.(type) {
	case *pgproto3.ErrorResponse:
		place, _, _ := strings.Cut(m.Where, ":")
		if !strings.HasPrefix(m.Code, "22") {
			place = "" // PostgreSQL's line for the others depends on how it buffers rows
		}
		return strings.TrimSpace(m.Severity + " " + m.Code + " " + place)
	case *pgproto3.NoticeResponse:
		return m.Severity + " " + m.Code
	case *pgproto3.CommandComplete:
		return string(m.CommandTag)
	case *pgproto3.ReadyForQuery:
		return "Ready " + string(m.TxStatus)
	case *pgproto3.ParameterStatus:
		return "Status " + m.Name + "=" + m.Value
	case *pgproto3.CopyInResponse:
		return fmt.Sprint("CopyIn ", m.OverallFormat, m.ColumnFormatCodes)
	case *pgproto3.CopyData:
		return fmt.Sprintf("Data %q", m.Data)
	case *pgproto3.ParameterDescription:
		return fmt.Sprint("Parameters ", m.ParameterOIDs)
	case *pgproto3.BackendKeyData:
		return fmt.Sprint("Key ", len(m.SecretKey))
	case *pgproto3.NegotiateProtocolVersion:
		return fmt.Sprint("Negotiate ", m.NewestMinorProtocol, m.UnrecognizedOptions)
	case *pgproto3.RowDescription:
		text := "Columns"
		for _, f := range m.Fields {
			// PostgreSQL's "name" is the same on the wire as text, which copyfan gives.
			text += fmt.Sprintf(" %s:%d/%d/%d", f.Name, max(f.DataTypeOID, map[uint32]uint32{19: 25}[f.DataTypeOID]), f.TypeModifier, f.Format)
		}
		return text
	case *pgproto3.DataRow:
		text := "Row"
		for _, v := range m.Values {
			if v == nil {
				text += " NULL"
			} else {
				text += fmt.Sprintf(" %q", v)
			}
		}
		return text
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", m), "*pgproto3.")
}

const schema = `
	CREATE TABLE t (id int PRIMARY KEY, v text);
	CREATE TABLE one (v text);
	CREATE TABLE wide (id int PRIMARY KEY, n numeric(6,2), c varchar(3) DEFAULT 'def', b bytea, ok bool, day date, at timestamptz);
	CREATE SCHEMA crm;
	CREATE TABLE crm.t (id int PRIMARY KEY, v text);`

var tables = []string{"t", "one", "wide", "crm.t"}

// database is a PostgreSQL database that has the schema.
type database struct {
	url  string
	conn *pgx.Conn
}

func newDatabase(t testing.TB) database {
	t.Helper()
	d := database{url: rig.Postgres(t)}
	d.conn = rig.Connect(t, d.url)
	d.exec(t, schema)
	return d
}

func (d database) exec(t testing.TB, sql string) {
	t.Helper()
	_, err := d.conn.Exec(t.Context(), sql)
	must(t, err)
}

func (d database) empty(t testing.TB) {
	t.Helper()
	d.exec(t, "DELETE FROM "+strings.Join(tables, "; DELETE FROM "))
}

// rows returns all that is stored, as "table(values)".
func (d database) rows(t testing.TB) []string {
	t.Helper()
	var selects []string
	for _, table := range tables {
		selects = append(selects, fmt.Sprintf("SELECT '%s' || r::text FROM %[1]s r", table))
	}
	result, _ := d.conn.Query(t.Context(), strings.Join(selects, " UNION ALL "))
	rows, err := pgx.AppendRows([]string(nil), result, pgx.RowTo[string])
	must(t, err)
	slices.Sort(rows)
	return rows
}

// config routes every table to the database.
func (d database) config() string {
	return fmt.Sprintf("targets: {db: {type: postgres, url: %q}}\nroutes: [{match: '*', to: [db]}]\n", d.url)
}

// start returns copyfan in front of a fresh database.
func start(t testing.TB, moreConfig string) (*rig.Copyfan, database) {
	t.Helper()
	d := newDatabase(t)
	return rig.Proxy(t, d.config()+moreConfig), d
}

func urlFor(p *rig.Copyfan, user, password, options string) string {
	return (&url.URL{Scheme: "postgres", User: url.UserPassword(user, password), Host: p.Address(), Path: "/app", RawQuery: options}).String()
}

// likePostgres sends each script to copyfan and to PostgreSQL, and compares the replies and the stored rows.
func likePostgres(t *testing.T, scripts map[string][]message) {
	t.Parallel()
	p, target := start(t, "")
	oracle := newDatabase(t)
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			target.empty(t)
			oracle.empty(t)
			play := func(serverURL string) []string {
				return login(t, serverURL).send(script...).send(&pgproto3.Terminate{}).until("EOF")
			}
			equal(t, play(p.URL()), play(oracle.url))
			equal(t, target.rows(t), oracle.rows(t))
		})
	}
}
