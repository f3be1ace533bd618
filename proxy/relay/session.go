// Package relay keeps a connection to a real PostgreSQL in step with a client's session: its
// settings, transaction and savepoints. The upstream and the workbench are both reached so.
package relay

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
	"copyfan/proxy/setting"
)

const (
	cleanupTime = 5 * time.Second
	// After idleTime, a connection that holds nothing is replaced if it has died.
	idleTime = time.Second
)

// A Server is where a Session connects.
type Server struct {
	Name    string // as a message has it, such as "the upstream"
	Connect func(context.Context) (*pgconn.PgConn, error)
	// Private is set when copyfan itself writes there, even for a client that only reads.
	Private bool
}

// Client is the session that a Session follows.
type Client interface {
	Settings() *setting.Values
	// Savepoints counts those that are open.
	Savepoints() int
	// FullRights reports whether the user may give the server settings of their own making.
	FullRights() bool
	Notice(*pgproto3.NoticeResponse)
	// End ends the client's connection once its request is answered.
	End(cause error)
}

// Session is one client's connection to a server. It connects, and catches up with
// the client's settings, transaction and savepoints, only when there is a statement for it.
type Session struct {
	server   Server
	client   Client
	conn     *pgconn.PgConn
	lastUsed time.Time
	prepared string            // the name of the last PREPARE
	queries  map[string]string // the prepared names of this package's own

	applied *setting.Values // nil when the server's settings are not known
	// encoding is the one that the server has last reported.
	encoding string
	sent     []string // the names of all that were ever set
	// begun is set from BEGIN until the client's transaction ends, even if the link breaks.
	begun      bool
	setSince   bool // settings were changed since BEGIN
	savepoints int

	// Wrote is set once the transaction may have changed more than temporary tables.
	Wrote bool
	// HasTemps is set once a temporary table or a session's lock may exist.
	HasTemps bool
}

// NewSession does not connect.
func NewSession(server Server, client Client) *Session {
	return &Session{server: server, client: client}
}

// Connected reports whether the server can hold anything of this client's.
func (s *Session) Connected() bool { return s.conn != nil }

// Settings are the client's.
func (s *Session) Settings() *setting.Values { return s.client.Settings() }

// CatchUp readies the connection for a statement. With begin, that runs in the client's transaction.
func (s *Session) CatchUp(ctx context.Context, begin bool) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	// Savepoints come first, so that a setting which fails can be rolled back.
	if err := s.openSavepoints(ctx); err != nil {
		return err
	}
	if err := s.applySettings(ctx); err != nil || !begin {
		return err
	}
	values := s.client.Settings()
	if !s.begun {
		_, level, _ := values.Get("transaction_isolation") // one of four known phrases
		if _, err := s.Do(ctx, "BEGIN ISOLATION LEVEL "+level); err != nil {
			return err
		}
		s.begun = true
		if err := s.openSavepoints(ctx); err != nil {
			return err
		}
	}
	if values.ReadOnly && !s.server.Private {
		_, err := s.Do(ctx, "SET TRANSACTION READ ONLY")
		return err
	}
	return nil
}

func (s *Session) connect(ctx context.Context) (err error) {
	if s.conn != nil && !s.begun && !s.HasTemps && time.Since(s.lastUsed) > idleTime && s.conn.CheckConn() != nil { //nolint:staticcheck // Ping would cost a round trip
		s.disconnect()
	}
	switch {
	case s.conn != nil:
		return nil
	case s.begun:
		return s.linkLost("in this transaction")
	case s.HasTemps:
		return s.tempsLost()
	}
	if s.conn, err = s.server.Connect(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	s.applied, s.sent, s.encoding, s.queries = nil, nil, s.conn.ParameterStatus("client_encoding"), map[string]string{}
	return nil
}

func (s *Session) linkLost(how string) *pgerr.Error {
	return pgerr.New(pgerr.ConnectionFailure, "the connection to %s was lost %s", s.server.Name, how)
}

func (s *Session) tempsLost() error {
	return s.linkLost("with this session's temporary tables and locks")
}

// lose drops a connection that has failed. A client that had temporary tables there must
// go too, since a name that meant one of them could now mean a lasting table.
func (s *Session) lose() {
	if s.disconnect(); s.HasTemps {
		s.client.End(s.tempsLost())
	}
}

func savepointName(i int) string { return fmt.Sprintf("copyfan_%d", i) }

func (s *Session) openSavepoints(ctx context.Context) error {
	var sql strings.Builder
	for i := s.savepoints; s.begun && i < s.client.Savepoints(); i++ {
		sql.WriteString("SAVEPOINT " + savepointName(i) + ";")
	}
	if sql.Len() == 0 {
		return nil
	}
	_, err := s.Do(ctx, sql.String())
	if err == nil {
		s.savepoints = s.client.Savepoints()
	}
	return err
}

// Release forgets the client's i'th savepoint and those after it.
func (s *Session) Release(ctx context.Context, i int) error {
	if i >= s.savepoints {
		return nil
	}
	_, err := s.Do(ctx, "RELEASE "+savepointName(i))
	if err == nil {
		s.savepoints = i
	}
	return err
}

// RollbackTo returns to the client's i'th savepoint.
func (s *Session) RollbackTo(ctx context.Context, i int) error {
	if i >= s.savepoints {
		return nil
	}
	s.savepoints, s.applied = i+1, nil
	_, err := s.Do(ctx, "ROLLBACK TO "+savepointName(i))
	return err
}

// Rehearse takes back what a function does on the server.
func (s *Session) Rehearse(ctx context.Context, do func() error) error {
	if err := s.Exec(ctx, "SAVEPOINT copyfan_dry_run"); err != nil {
		return err
	}
	if err := do(); err != nil {
		return err
	}
	_, err := s.Do(ctx, "ROLLBACK TO copyfan_dry_run; RELEASE copyfan_dry_run")
	return err
}

// Begun reports whether the server has a part in the client's transaction.
func (s *Session) Begun() bool { return s.begun }

// Try keeps the failure of a function from failing the transaction, and then takes back what it has done.
func (s *Session) Try(ctx context.Context, do func() error) error {
	if !s.begun {
		return do()
	}
	if _, err := s.Do(ctx, "SAVEPOINT copyfan_try"); err != nil {
		return err
	}
	end, failure := "RELEASE copyfan_try", do()
	if failure != nil {
		end, s.applied = "ROLLBACK TO copyfan_try;"+end, nil
	}
	_, err := s.Do(ctx, end)
	return cmp.Or(failure, err)
}

// Check runs the checks that were put off to the commit, so that Commit has little left to fail on.
func (s *Session) Check(ctx context.Context) error {
	if !s.begun {
		return nil
	}
	_, err := s.Do(ctx, "SET CONSTRAINTS ALL IMMEDIATE")
	return err
}

// Commit ends the transaction, whatever it returns. When no answer came, the error is 08007.
func (s *Session) Commit(ctx context.Context) error {
	if !s.begun {
		return nil
	}
	defer s.Rollback()
	if s.conn == nil {
		return s.linkLost("in this transaction")
	}
	tag, err := s.Do(ctx, "COMMIT")
	switch {
	case s.conn == nil:
		return pgerr.New(pgerr.TransactionResolutionUnknown, "%s did not say whether it committed", s.server.Name)
	case err != nil:
		return err
	case tag != "COMMIT":
		return pgerr.New(pgerr.InFailedTransaction, "%s rolled the transaction back, because a statement in it had failed", s.server.Name)
	}
	s.begun, s.setSince = false, false
	return nil
}

// Rollback ends the transaction in bounded time.
func (s *Session) Rollback() {
	if s.begun && s.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), cleanupTime)
		defer cancel()
		if _, err := s.Do(ctx, "ROLLBACK"); err != nil {
			s.lose()
		}
	}
	if s.setSince {
		s.applied = nil
	}
	s.begun, s.setSince, s.savepoints, s.Wrote = false, false, 0, false
}

// Close drops all that the server holds for the client. The Session can be used again.
func (s *Session) Close() {
	s.HasTemps = false
	s.Rollback()
	s.disconnect()
}

func (s *Session) disconnect() {
	if s.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.conn.Close(ctx) // the server rolls back either way
		s.conn = nil
	}
}
