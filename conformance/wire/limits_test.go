package wire_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/conformance/rig"
)

func TestConnectionLimits(t *testing.T) {
	t.Parallel()
	p, _ := start(t, "limits: {connections: 3, connections_per_user: 2}")
	try := func(user string) string {
		conn, err := pgconn.Connect(t.Context(), urlFor(p, user, "", "sslmode=disable"))
		if err == nil {
			must(t, conn.Close(t.Context()))
		}
		return rig.Code(err)
	}
	first := login(t, p.URL())
	login(t, p.URL())
	equal(t, try("etl"), "53300")
	login(t, urlFor(p, "second", "", "sslmode=disable"))
	equal(t, try("third"), "53300")

	first.send(copyIn).expect("CopyIn")
	first.sendCancel(first.cancel) // which needs no place of its own
	first.expect("ERROR 57014", "Ready I")
	first.send(&pgproto3.Terminate{}).expect("EOF")
	equal(t, try("etl"), "<nil>")
}

func TestClientsThatNeverLogIn(t *testing.T) {
	t.Parallel()
	p, _ := start(t, "limits: {unauthenticated: 1, login_time: 2s}")
	silent := dial(t, p.Address())
	silent.send(&pgproto3.SSLRequest{}).expectByte('N')
	dial(t, p.Address()).expect("FATAL 53300", "EOF")
	silent.expect("FATAL 57014", "EOF")
	login(t, p.URL())
}

func TestIdleLimits(t *testing.T) {
	t.Parallel()
	p, db := start(t, "limits: {idle_in_copy: 300ms, idle_in_transaction: 300ms}")
	between, inCopy, inBlock := login(t, p.URL()), login(t, p.URL()), login(t, p.URL())
	inCopy.send(copyIn, data(manyRows())).expect("CopyIn")
	inBlock.send(query("BEGIN; INSERT INTO one VALUES ('a')")).expect("BEGIN", "INSERT", "Ready T", "FATAL 25P03", "EOF")
	inCopy.expect("FATAL 25P03", "EOF")
	between.send(query("")).expect("EmptyQueryResponse")
	db.awaitNoTransaction(t)
	equal(t, db.rows(t), nil)
}

func TestSizeLimits(t *testing.T) {
	t.Parallel()
	p, db := start(t, "limits: {message_size: 100KB, row_size: 200KB}")
	c := login(t, p.URL())
	text := func(kilobytes int) string { return strings.Repeat("x", kilobytes<<10) }
	c.send(query("INSERT INTO one VALUES ('"+text(150)+"')")).expect("ERROR 54000", "Ready I")
	c.send(parse("SELECT '"+text(150)+"'"), bind, execute, syncMsg).expect("ERROR 54000", "Ready I")
	c.send(parse("SELECT $1, $1, $1"), &pgproto3.Bind{Parameters: texts(text(90))}, execute, syncMsg).expect("Parse", "Bind", "ERROR 54000", "Ready I")
	c.send(query("SELECT 1"+strings.Repeat("+1", 40_000))).expect("ERROR 54001", "Ready I")
	c.send(copyIn, data("1\t"+text(300)+"\n"), done).expect("CopyIn", "ERROR 54000", "Ready I")
	for _, name := range "abcdef" {
		c.send(&pgproto3.Parse{Name: string(name), Query: "SELECT '" + text(90) + "'"})
	}
	c.send(syncMsg).expect("Parse", "Parse", "Parse", "Parse", "ERROR 54000", "Ready I")
	equal(t, db.rows(t), nil)

	c.send(copyIn, data("1\t"+text(150)+"\n"), done).expect("CopyIn", "COPY 1", "Ready I")
	equal(t, db.count(t, "SELECT length(v) FROM t"), 150<<10)
}

func TestMalformedMessages(t *testing.T) {
	t.Parallel()
	p, _ := start(t, "")
	for raw, want := range map[string][]string{
		"?\x00\x00\x00\x04":                      {"FATAL 08P01", "EOF"},
		"Q\x00\x00\x00\x03":                      {"FATAL 08P01", "EOF"},
		"Q\x00\x00\x00\x05x":                     {"ERROR 08P01", "Ready I"},
		"B\x00\x00\x00\x05\x00S\x00\x00\x00\x04": {"ERROR 08P01", "Ready I"},
	} {
		c := login(t, p.URL())
		_, err := c.socket.Write([]byte(raw))
		must(t, err)
		c.expect(want...)
	}
}

func TestShutdownGivesUp(t *testing.T) {
	t.Parallel()
	p, db := start(t, "limits: {shutdown_time: 200ms}")
	c := login(t, p.URL())
	c.send(copyIn, data(manyRows())).expect("CopyIn")
	p.Stop()
	if replies := c.until("EOF"); !strings.Contains(strings.Join(replies, ";"), "FATAL 57P01") {
		t.Errorf("got %q", replies)
	}
	db.awaitNoTransaction(t)
	equal(t, db.rows(t), nil)
}

func TestEmbeddedTarget(t *testing.T) {
	t.Parallel()
	p := rig.Proxy(t, "targets: {db: {type: sqlite, path: try.db}}\nroutes: [{match: '*', to: [db]}]")
	script := `CREATE TABLE orders (id serial PRIMARY KEY, total numeric(6,2), day date DEFAULT '2031-05-06');
BEGIN;
TRUNCATE orders;
COPY orders (id, total) FROM STDIN csv;
1,1.5
2,
3,10
\.
DELETE FROM orders WHERE id > 2;
SELECT count(*) FROM orders;
ANALYZE orders;
COMMIT;
COPY orders TO STDOUT csv;
`
	equal(t, p.Psql(script, "-qAt").OK(t), "2\n1,1.50,2031-05-06\n2,,2031-05-06\n")
}
