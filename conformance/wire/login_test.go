package wire_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/conformance/rig"
	"copyfan/conformance/standin/front"
	"copyfan/proxy"
	"copyfan/proxy/access"
	"copyfan/router"
)

func startup(version uint32, pairs ...string) message {
	m := &pgproto3.StartupMessage{ProtocolVersion: version, Parameters: map[string]string{"user": "etl"}}
	for pair := range slices.Chunk(pairs, 2) {
		m.Parameters[pair[0]] = pair[1]
	}
	return m
}

const v3 = pgproto3.ProtocolVersion30

func (c *client) expectByte(want byte) {
	c.t.Helper()
	got := make([]byte, 1)
	_, err := c.socket.Read(got)
	must(c.t, err)
	equal(c.t, got[0], want)
}

func TestStartup(t *testing.T) {
	t.Parallel()
	p, _ := start(t, "")
	for name, c := range map[string]struct {
		hello message
		want  []string
	}{
		"3.0":            {startup(v3), []string{"Key 4", "Status server_version=18.0 (copyfan)", "Status DateStyle=ISO, MDY", "Status integer_datetimes=on", "Status standard_conforming_strings=on", "Ready I"}},
		"3.2":            {startup(v3 + 2), []string{"Key 32", "Ready I"}},
		"from later":     {startup(v3+9999, "_pq_.new", "1"), []string{"Negotiate 196610 [_pq_.new]", "Key 32", "Ready I"}},
		"unknown option": {startup(v3, "_pq_.new", "1"), []string{"Negotiate 196608 [_pq_.new]", "Key 4", "Ready I"}},
		"2.0":            {startup(2 << 16), []string{"FATAL 0A000"}},
		"no user":        {startup(v3, "user", ""), []string{"FATAL 28000"}},
		"too long":       {startup(v3, "options", strings.Repeat("x", 20_000)), []string{"FATAL 08P01"}},
		"replication":    {startup(v3, "replication", "database"), []string{"FATAL 0A000"}},
		"bad setting":    {startup(v3, "options", "-c copyfan.dryrun=on"), []string{"FATAL 42704"}},
		"settings": {startup(v3, "client_encoding", "'utf-8'", "datestyle", "dmy", "TimeZone", "Asia/Tokyo", "options", `-c TimeZone=UTC --search-path=a,\ b`),
			[]string{"Status client_encoding=UTF8", "Status DateStyle=ISO, DMY", "Status TimeZone=Asia/Tokyo", "Status search_path=a, b"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := dial(t, p.Address()).send(c.hello).until("Ready")
			if slices.Contains(got, "WARNING 01000") {
				t.Errorf("a warning in %q", got)
			}
			for _, want := range c.want {
				if !slices.Contains(got, want) {
					t.Errorf("no %q in %q", want, got)
				}
			}
		})
	}
	t.Run("encryption declined", func(t *testing.T) {
		c := dial(t, p.Address())
		c.send(&pgproto3.GSSEncRequest{}).expectByte('N')
		c.send(&pgproto3.SSLRequest{}).expectByte('N')
		c.send(startup(v3)).expect("AuthenticationOk")
	})
}

// certificate writes a self-signed certificate for loopback, and its key.
func certificate(t *testing.T) (certPath, keyPath string) {
	certPath, keyPath = filepath.Join(t.TempDir(), "server.crt"), filepath.Join(t.TempDir(), "server.key")
	_, err := front.SelfSignedPair(certPath, keyPath)
	must(t, err)
	return certPath, keyPath
}

func TestPasswordsAndTLS(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	var verifier string
	db.exec(t, "BEGIN; CREATE ROLE hashed PASSWORD 'other secret'")
	must(t, db.conn.QueryRow(t.Context(), "SELECT rolpassword FROM pg_authid WHERE rolname = 'hashed'").Scan(&verifier))
	db.exec(t, "ROLLBACK")
	cert, key := certificate(t)
	p := rig.Proxy(t, db.config()+fmt.Sprintf(`
tls: {cert: %q, key: %q}
users:
  - {name: etl, password: "sécret", tables: ["*"]}
  - {name: hashed, password: %q, tables: ["*"]}`, cert, key, verifier))

	verified := "sslmode=verify-full&channel_binding=require&sslrootcert=" + cert
	for i, url := range []string{
		urlFor(p, "etl", "sécret", "sslmode=disable"),
		urlFor(p, "etl", "sécret", "sslmode=require&channel_binding=disable&max_protocol_version=latest"),
		urlFor(p, "etl", "sécret", verified),
		urlFor(p, "hashed", "other secret", verified+"&sslnegotiation=direct"),
	} {
		rig.Psql(t, url, fmt.Sprintln(i), "-c", `\copy one from pstdin`).OK(t)
	}
	equal(t, db.rows(t), []string{"one(0)", "one(1)", "one(2)", "one(3)"})

	for _, user := range [][2]string{{"etl", "wrong"}, {"hashed", verifier}, {"nobody", "sécret"}} {
		_, err := pgconn.Connect(t.Context(), urlFor(p, user[0], user[1], "sslmode=require"))
		if rig.Code(err) != "28P01" || !strings.Contains(err.Error(), "password authentication failed") {
			t.Errorf("%s: got %v, want 28P01", user[0], err)
		}
	}
	if strings.Contains(p.Log(), "cret") || strings.Contains(p.Log(), "wrong") {
		t.Error("the log holds a password")
	}

	t.Run("cancel", func(t *testing.T) {
		c := login(t, urlFor(p, "etl", "sécret", "sslmode=require"))
		c.send(copyIn).expect("CopyIn")
		c.sendCancel(c.cancel)
		c.expect("ERROR 57014", "Ready I")
		c.send(copyIn, done).expect("CopyIn", "COPY 0")
	})
	t.Run("statement before the password", func(t *testing.T) {
		dial(t, p.Address()).send(startup(v3), query("TRUNCATE one")).expect("AuthenticationSASL", "FATAL 08P01", "EOF")
	})
	t.Run("plain text behind the request for TLS", func(t *testing.T) {
		dial(t, p.Address()).send(&pgproto3.SSLRequest{}, startup(v3)).expect("FATAL 08P01", "EOF")
	})
	t.Run("direct with no ALPN", func(t *testing.T) {
		newClient(t, tls.Client(dial(t, p.Address()).socket, &tls.Config{InsecureSkipVerify: true})).send(startup(v3)).expect("FATAL 08P01")
	})
}

// farListener makes its loopback clients look as if they were on another machine.
type farListener struct{ net.Listener }

type farConn struct{ net.Conn }

func (l farListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return farConn{conn}, err
}

func (farConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

func TestOtherMachinesMustUseTLS(t *testing.T) {
	t.Parallel()
	pair, err := tls.LoadX509KeyPair(certificate(t))
	must(t, err)
	address := serveInProcess(t, proxy.Config{Users: []access.User{{Name: "etl", Password: "secret"}}, TLS: &tls.Config{Certificates: []tls.Certificate{pair}}})
	dial(t, address).send(startup(v3)).expect("FATAL 28000", "EOF")
	login(t, "postgres://etl:secret@"+address+"?sslmode=require")
}

func TestPanicEndsOneConnection(t *testing.T) {
	t.Parallel()
	all, err := router.ParsePattern("*")
	must(t, err)
	// With no engine, the first use of a table panics.
	url := "postgres://etl@" + serveInProcess(t, proxy.Config{Trust: true, Routes: router.Routes{{Match: all, To: []string{"db"}}}}) + "?sslmode=disable"
	other := login(t, url)
	login(t, url).send(copyIn).expect("FATAL XX000", "EOF")
	other.send(query("")).expect("EmptyQueryResponse", "Ready I")
}

// serveInProcess is for what no config file can bring about. Its clients seem to be on another machine.
func serveInProcess(t *testing.T, cfg proxy.Config) (address string) {
	server, err := proxy.NewServer(cfg)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	served := make(chan error)
	go func() { served <- server.Serve(farListener{listener}) }()
	rig.Cleanup(t, func() error { return errors.Join(server.Shutdown(context.Background()), <-served) })
	return listener.Addr().String()
}

func TestGrantsAndRoutes(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	db.exec(t, "INSERT INTO t VALUES (1, 'kept'); INSERT INTO crm.t VALUES (1, 'kept')")
	p := rig.Proxy(t, fmt.Sprintf(`
targets: {db: {type: postgres, url: %q}}
routes: [{match: t, to: [db]}, {match: "crm.*", to: [db]}, {match: renamed, to: [db], table: one}]
users: [{name: etl, password: secret, tables: ["crm.*", renamed]}]`, db.url))
	conn := rig.Connect(t, urlFor(p, "etl", "secret", "sslmode=disable")).PgConn()
	for sql, want := range map[string]string{
		"COPY t FROM STDIN": "42501", "COPY t TO STDOUT": "42501", "SELECT count(*) FROM t": "42501", "INSERT INTO t VALUES (2)": "42501", "ANALYZE t": "42501",
		"SET search_path = public, crm; INSERT INTO t VALUES (2)": "42501",
		"TRUNCATE crm.t": "42501", "DELETE FROM crm.t": "42501", "DROP TABLE crm.t": "42501", "CREATE TABLE crm.made (a int)": "42501",
		"ALTER TABLE crm.t ADD UNIQUE (v)": "42501", "CREATE INDEX ON crm.t (v)": "42501", "CREATE DOMAIN crm.d int": "42501", "DROP SCHEMA crm CASCADE": "42501",
		"SET SESSION AUTHORIZATION admin": "42501",
		"COPY one FROM STDIN":             "42P01", "COPY crm.nope FROM STDIN": "42P01",
		"INSERT INTO crm.t VALUES (2, 'new')": "<nil>", "INSERT INTO renamed VALUES ('new')": "<nil>",
	} {
		if _, err := conn.Exec(t.Context(), sql).ReadAll(); rig.Code(err) != want {
			t.Errorf("%s: got %v, want %s", sql, err, want)
		}
	}
	equal(t, db.rows(t), []string{"crm.t(1,kept)", "crm.t(2,new)", "one(new)", "t(1,kept)"})

	url := urlFor(p, "etl", "secret", "sslmode=disable")
	for sql, want := range map[string]string{"COPY one FROM STDIN": "HINT:  No route", "INSERT INTO crm.t VALUES (1)": `The target is "db"`} {
		if got := rig.Psql(t, url, "", "-c", sql).Stderr; !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}
