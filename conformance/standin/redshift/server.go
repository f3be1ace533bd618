// Package redshift is a stand-in for Amazon Redshift: a real PostgreSQL behind a front that
// applies the rules of Redshift's manual. It shares no code with the target that it checks.
//
// It loads only from S3, counts lengths in bytes, cuts decimals, enforces no keys, commits
// at TRUNCATE, reads from snapshots, logs load errors in tables, and refuses the types and
// statements that Redshift lacks. It does not ignore trailing blanks in comparisons, and
// its SUPER is jsonb.
package redshift

import (
	"cmp"
	"context"
	_ "embed"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jackc/pgx/v5/pgconn"

	"copyfan/conformance/rig"
	"copyfan/conformance/standin/front"
)

//go:embed catalog.sql
var catalog string

// The login that a stand-in takes by default.
const (
	User     = "etl"
	Password = "standin"
	// SHA256User is asked for a SHA-256 password, in the way that only Redshift's drivers know.
	SHA256User = "hashed"
)

// Options vary a stand-in. The zero value is a provisioned cluster with an S3 of its own.
type Options struct {
	S3 string // the endpoint that COPY reads from
	// Hidden are system tables that it lacks. Redshift Serverless has no stl_ or stv_ tables.
	Hidden []string
	// Login, when set, decides who gets in.
	Login func(user, password string) bool
}

// Fault is what happens in place of a statement.
type Fault uint8

// The faults. Those of COMMIT wait for a transaction that has run a COPY.
const (
	CutBefore   Fault = iota + 1 // the link dies, and the statement does not run
	CutAfter                     // the statement runs, and the link dies before the reply
	Conflict                     // error 1023, a serializable isolation violation
	LoseRow                      // of COPY: it skips a row, as with MAXERROR, and succeeds
	CatalogRace                  // of a query of svv_columns: another session has just dropped a table
)

// Server is a running stand-in.
type Server struct {
	URL      string // with User and Password
	Endpoint string // of its S3
	S3       *s3.Client

	opts Options

	adminMu sync.Mutex
	admin   *pgconn.PgConn // writes what must outlive a client's transaction

	mu         sync.Mutex
	faults     map[string][]Fault // by a statement's first word
	statements map[string]int
	sessions   map[*front.Session]bool
	copying    copyBehavior
	policies   map[string]Policy // by table
}

// Policy is a table's protection.
type Policy uint8

// The policies.
const (
	Masking Policy = iota + 1
	RowSecurity
)

type copyBehavior struct {
	delay   time.Duration
	refused string
	pretend int64
}

// Start runs a stand-in until the test ends.
func Start(t testing.TB, opts Options) *Server {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("Redshift stand-in: %v", err)
		}
	}
	s := &Server{
		opts: opts, Endpoint: opts.S3, faults: map[string][]Fault{}, statements: map[string]int{},
		sessions: map[*front.Session]bool{}, policies: map[string]Policy{},
	}
	if s.Endpoint == "" {
		s.Endpoint = rig.S3(t)
	}
	s.S3 = s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint, UsePathStyle: true, Region: rig.AWSRegion, DisableLogOutputChecksumValidationSkipped: true,
		Credentials: credentials.NewStaticCredentialsProvider(rig.AWSAccessKey, rig.AWSSecretKey, ""),
	})
	postgres := rig.Postgres(t)
	var err error
	s.admin, err = pgconn.Connect(context.Background(), postgres)
	check(err)
	rig.Cleanup(t, func() error { return s.admin.Close(context.Background()) })
	check(s.asAdmin(catalog))

	face, err := front.Start(front.Config{
		Postgres: postgres, BackslashEscapes: true, MaxMessageBytes: 16 << 20, Accept: s.accept,
		AuthType: func(user string) uint32 { return map[string]uint32{SHA256User: 13}[user] },
	})
	check(err)
	t.Cleanup(face.Close)
	s.URL = (&url.URL{Scheme: "postgres", User: url.UserPassword(User, Password), Host: face.Addr(), Path: "dev", RawQuery: "sslmode=disable"}).String()
	return s
}

func (s *Server) asAdmin(sql string, params ...string) error {
	s.adminMu.Lock()
	defer s.adminMu.Unlock()
	if params == nil {
		return s.admin.Exec(context.Background(), sql).Close()
	}
	values := make([][]byte, len(params))
	for i, param := range params {
		values[i] = []byte(param)
	}
	return s.admin.ExecParams(context.Background(), sql, values, nil, nil, nil).Read().Err
}

func (s *Server) accept(client *front.Session) (front.Handler, error) {
	user := client.Params["user"]
	allowed := user == User && client.Password == Password
	if s.opts.Login != nil {
		allowed = s.opts.Login(user, client.Password)
	}
	if !allowed {
		return nil, front.Fatalf("28000", "password authentication failed for user %q", user)
	}
	s.locked(func() { s.sessions[client] = true })
	context.AfterFunc(client.Context(), func() { s.locked(func() { delete(s.sessions, client) }) })
	_, err := client.Exec(`SET search_path = public, redshift, pg_catalog; SET default_transaction_isolation = 'repeatable read';
		SET standard_conforming_strings = off; SET escape_string_warning = off; SET timezone = 'UTC'; SET datestyle = 'ISO, MDY';
		SET extra_float_digits = 0; SET deadlock_timeout = '100ms'`)
	one := &session{Session: client, server: s}
	client.OnQuery = func() { one.parsesCase = one.keepCase }
	return one.handle, err
}

func (s *Server) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// Inject makes the next statements that start with the word, such as COPY, meet the faults in turn.
func (s *Server) Inject(word string, faults ...Fault) {
	s.locked(func() { s.faults[word] = append(s.faults[word], faults...) })
}

// Pending counts the injected faults that have not happened yet.
func (s *Server) Pending() (n int) {
	s.locked(func() {
		for _, faults := range s.faults {
			n += len(faults)
		}
	})
	return n
}

// Count is how many statements that start with the word have arrived.
func (s *Server) Count(word string) (n int) {
	s.locked(func() { n = s.statements[word] })
	return n
}

// Protect gives a table a policy. It hides nothing, but restricts the session as a real one does.
func (s *Server) Protect(table string, policy Policy) {
	s.locked(func() { s.policies[table] = policy })
}

// policyOn returns the strictest policy of the tables that a statement names.
func (s *Server) policyOn(ts tokens) (policy Policy) {
	s.locked(func() {
		for i := 0; i < len(ts) && len(s.policies) > 0; i++ {
			policy = max(policy, s.policies[unquote(ts[i])])
		}
	})
	return policy
}

// CutLinks drops every connection.
func (s *Server) CutLinks() {
	s.locked(func() {
		for client := range s.sessions {
			client.HangUp()
		}
	})
}

// SlowCopies makes each COPY take so much longer.
func (s *Server) SlowCopies(delay time.Duration) { s.locked(func() { s.copying.delay = delay }) }

// RefuseValue makes a field with this text a load error, as for a rule that no loader foresaw.
func (s *Server) RefuseValue(text string) { s.locked(func() { s.copying.refused = text }) }

// PretendCopies makes each COPY check its manifest, load nothing and report so many rows.
// It is for timing the staging alone.
func (s *Server) PretendCopies(rows int64) { s.locked(func() { s.copying.pretend = rows }) }

// arrive counts a statement, and returns the fault that it meets, if any.
func (s *Server) arrive(word string, mayFail bool) (fault Fault, copying copyBehavior) {
	s.locked(func() {
		s.statements[word]++
		if faults := s.faults[word]; mayFail && len(faults) > 0 {
			fault, s.faults[word] = faults[0], faults[1:]
		}
		copying = s.copying
	})
	return fault, copying
}

// Objects lists the keys in a bucket of the stand-in's S3; by default, rig.Bucket.
func (s *Server) Objects(bucket string) ([]string, error) {
	var keys []string
	pages := s3.NewListObjectsV2Paginator(s.S3, &s3.ListObjectsV2Input{Bucket: new(cmp.Or(bucket, rig.Bucket))})
	for pages.HasMorePages() {
		page, err := pages.NextPage(context.Background())
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			keys = append(keys, *object.Key)
		}
	}
	return keys, nil
}
