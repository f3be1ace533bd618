package operations_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	"copyfan/conformance/standin/front"
)

const (
	password = "correct horse"
	users    = `users:
  - {name: root, password: correct horse, admin: true, tables: ["*"]}
  - {name: ann, password: correct horse, tables: [orders]}
  - {name: bob, password: correct horse, tables: ["crm.*"]}
`
)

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

// matches checks a text against regular expressions, in which a space is any run of them.
func matches(t testing.TB, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + strings.ReplaceAll(pattern, " ", " +")).MatchString(text) {
			t.Errorf("no match for %q in:\n%s", pattern, text)
		}
	}
}

func lacks(t testing.TB, text string, unwanted ...string) {
	t.Helper()
	for _, part := range unwanted {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

// client is a pgx connection, which uses the extended protocol, and the notices that it got.
type client struct {
	*pgx.Conn
	t       testing.TB
	mu      sync.Mutex
	notices string
}

func urlFor(p *rig.Copyfan, user string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/app?sslmode=prefer", user, strings.ReplaceAll(password, " ", "%20"), p.Address())
}

func connect(t testing.TB, url string) *client {
	t.Helper()
	config, err := pgx.ParseConfig(url)
	must(t, err)
	c := &client{t: t}
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.notices += n.Message + "\n"
	}
	c.Conn, err = pgx.ConnectConfig(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { _ = c.Close(context.Background()) })
	return c
}

func (c *client) heard() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.notices
}

// try prepares and runs a statement.
func (c *client) try(sql string) error {
	return c.PgConn().ExecParams(c.t.Context(), sql, nil, nil, nil, nil).Read().Err
}

func (c *client) run(sql string) {
	c.t.Helper()
	_, err := c.Exec(c.t.Context(), sql)
	must(c.t, err)
}

// rows returns a result as lines, with bars between the values.
func (c *client) rows(sql string) (text string) {
	c.t.Helper()
	rows, err := c.Query(c.t.Context(), sql)
	must(c.t, err)
	for rows.Next() {
		values, err := rows.Values()
		must(c.t, err)
		for _, v := range values {
			text += fmt.Sprint(v, "|")
		}
		text = strings.TrimSuffix(text, "|") + "\n"
	}
	must(c.t, rows.Err())
	return text
}

// An openCopy is a COPY whose client has more to send.
type openCopy struct {
	t      testing.TB
	pipe   *io.PipeWriter
	sent   int
	result func() error
}

func (c *client) startCopy(table string) *openCopy {
	reader, writer := io.Pipe()
	done, socket := make(chan error, 1), c.PgConn().Conn()
	go func() {
		_, err := c.PgConn().CopyFrom(context.Background(), reader, "COPY "+table+" FROM STDIN")
		_ = reader.Close()
		done <- err
	}()
	o := &openCopy{t: c.t, pipe: writer, result: sync.OnceValue(func() error { return <-done })}
	c.t.Cleanup(func() {
		writer.CloseWithError(errors.New("the test has ended"))
		_ = socket.Close()
		_ = o.result()
	})
	return o
}

// rowValue is in every row, and must never be shown to an operator.
const rowValue = "private-value"

// send adds rows of about 300 bytes, so that a few thousand fill a batch.
func (o *openCopy) send(rows int) *openCopy {
	o.t.Helper()
	var text strings.Builder
	for range rows {
		o.sent++
		fmt.Fprintf(&text, "%d\t%s%0280d\n", o.sent, rowValue, 0)
	}
	_, err := io.WriteString(o.pipe, text.String())
	must(o.t, err)
	return o
}

func (o *openCopy) finish() error { return errors.Join(o.pipe.Close(), o.result()) }

// orders is the table that openCopy fills.
var orders = backend.Table{
	Name: "orders", Key: []string{"id"},
	Columns: []backend.Column{{Name: "id", Type: backend.Bigint, NotNull: true}, {Name: "note", Type: backend.Text}},
}

// postgresWithOrders returns a database that has that table.
func postgresWithOrders(t testing.TB) (url string, db *client) {
	url = rig.Postgres(t)
	db = connect(t, url)
	db.run("CREATE TABLE orders (id bigint PRIMARY KEY, note text)")
	return url, db
}

// writeCertificate writes a new certificate and key into a folder, and returns the `tls` key that names them.
func writeCertificate(t testing.TB, dir string) (yaml string, trusting *tls.Config) {
	certFile, keyFile := filepath.Join(dir, "server.crt"), filepath.Join(dir, "server.key")
	config, err := front.SelfSignedPair(certFile, keyFile)
	must(t, err)
	leaf, err := x509.ParseCertificate(config.Certificates[0].Certificate[0])
	must(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(leaf)
	return fmt.Sprintf("tls: {cert: %q, key: %q}\n", certFile, keyFile), &tls.Config{RootCAs: roots, ServerName: "localhost"}
}

// httpAddress returns the loopback address of the `http` listener.
func httpAddress(t testing.TB, p *rig.Copyfan) string {
	t.Helper()
	found := regexp.MustCompile(`"serving http","address":"[^"]*:(\d+)"`).FindStringSubmatch(p.Log())
	if found == nil {
		t.Fatal("the log does not say where http is served")
	}
	return "127.0.0.1:" + found[1]
}

// get returns the status code, a space, and the body.
func get(t testing.TB, url string, trusting *tls.Config, change ...func(*http.Request)) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	for _, apply := range change {
		apply(request)
	}
	response, err := (&http.Transport{TLSClientConfig: trusting, DisableKeepAlives: true}).RoundTrip(request)
	must(t, err)
	defer response.Body.Close()
	matches(t, response.Header.Get("Content-Security-Policy"), "^default-src 'none'; script-src 'self';")
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}
