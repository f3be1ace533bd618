// Package workbench runs what the fast path does not, in a private PostgreSQL that computes and keeps nothing.
//
// A statement gets the definitions that it may need (stock.go) and the rows that it reads (loan.go, narrow.go). It runs under a
// savepoint, and again if it has touched anything that was not lent (run.go). What it has changed then goes to the engine as
// ordinary steps of the client's transaction (write_back.go), and the tables are emptied again.
package workbench

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
	"copyfan/proxy/ddl"
	"copyfan/proxy/foreignkey"
	"copyfan/proxy/relay"
	"copyfan/proxy/scope"
	"copyfan/proxy/setting"
	"copyfan/proxy/statement"
	"copyfan/proxy/workbench/cluster"
)

// Client is the session that a Session works for.
type Client interface {
	relay.Client
	// Assign follows a function that has changed a setting.
	Assign(name, value string, local bool) error
}

// Config is what a Session needs.
type Config struct {
	Cluster        *cluster.Cluster
	Client         Client
	User, Database string
	// BorrowedBytes bounds the rows that one statement borrows.
	BorrowedBytes int64
}

// Session is one client's database in the workbench, which it opens at first need. It is a scope.Workbench.
type Session struct {
	// Keys are the transaction's foreign keys that have yet to be checked.
	Keys foreignkey.Pending

	cfg  Config
	link *relay.Session
	db   *cluster.Database
	// own is set while the link runs copyfan's SQL, under its settings.
	own bool
	// notices takes those of the client's statement.
	notices func(*pgproto3.NoticeResponse)

	installed map[string]ddl.Ident // all that may be, by key
	temporary temporary
	// numbered is set once the fast path has drawn from a counter, which currval has not seen.
	numbered bool
	advisory advisoryLocks
}

// temporary is what the session has created for itself.
type temporary struct {
	Relations map[string]string `json:"relations"` // the relkind of each
	// Code is set when there is a view, a function or a trigger, which may read any table.
	Code    bool     `json:"code"`
	Cursors []string `json:"cursors"`
}

// NewSession opens nothing.
func NewSession(cfg Config) *Session {
	s := &Session{cfg: cfg}
	s.link = relay.NewSession(relay.Server{Name: "the workbench", Connect: s.connect, Private: true}, follower{cfg.Client, s})
	return s
}

func (s *Session) connect(ctx context.Context) (_ *pgconn.PgConn, err error) {
	s.closeDatabase()
	if s.db, err = s.cfg.Cluster.Open(ctx, s.cfg.User, s.cfg.Database); err != nil {
		return nil, err
	}
	s.installed = map[string]ddl.Ident{}
	return s.db.Conn, nil
}

// follower hides the client's settings and notices while copyfan's own SQL runs.
type follower struct {
	Client
	session *Session
}

var ownSettings = setting.Defaults("")

func (f follower) Settings() *setting.Values {
	if f.session.own {
		return ownSettings
	}
	return f.Client.Settings()
}

func (follower) FullRights() bool { return true }

func (f follower) Notice(n *pgproto3.NoticeResponse) {
	if f.session.notices != nil {
		f.session.notices(n)
	} else if !f.session.own {
		f.Client.Notice(n)
	}
}

// call calls one of the functions in cluster/sql, which take and return JSON.
func call[Result, Request any](ctx context.Context, s *Session, function string, request Request) (result Result, err error) {
	rows, err := relay.Ask(ctx, s.link, "SELECT information_schema."+function+"($1)", request)
	if err != nil || rows[0][0] == "" {
		return result, err
	}
	return result, json.Unmarshal([]byte(rows[0][0]), &result)
}

// perform is call for a function that returns nothing.
func perform[Request any](ctx context.Context, s *Session, function string, request Request) error {
	_, err := call[json.RawMessage](ctx, s, function, request)
	return err
}

type entry struct {
	Secret   string   `json:"secret"`
	Mode     string   `json:"mode"`
	Role     string   `json:"role"`
	Settings []string `json:"settings,omitempty"`
	Began    string   `json:"began,omitempty"` // the client's transaction
}

// enterOwn comes before copyfan's own SQL. With begin, that is part of the client's transaction.
func (s *Session) enterOwn(ctx context.Context, begin bool) error {
	s.own = true
	if err := s.link.CatchUp(ctx, begin); err != nil {
		return err
	}
	return perform(ctx, s, "_enter", entry{Secret: s.db.Secret, Mode: "own", Role: "origin"})
}

// enterClient comes before the client's SQL. It returns the settings that decide what that means.
func (s *Session) enterClient(ctx context.Context, in *scope.Scope) (map[string]string, error) {
	s.own = false
	if err := s.link.CatchUp(ctx, false); err != nil {
		return nil, err
	}
	e := entry{Secret: s.db.Secret, Role: "origin", Settings: relay.Meaningful(), Began: in.Env.Now.Truncate(time.Microsecond).Format(time.RFC3339Nano)}
	if in.Grants.DDL { // who could as well drop the triggers
		e.Mode = "ddl"
		_, e.Role, _ = in.Settings().Get("session_replication_role")
	}
	return call[map[string]string](ctx, s, "_enter", e)
}

// Available implements scope.Workbench.
func (s *Session) Available() error { return s.cfg.Cluster.Available() }

// Started reports whether the session has a database there.
func (s *Session) Started() bool { return s.link.Connected() }

// IsTemporary implements scope.Workbench.
func (s *Session) IsTemporary(name statement.Name) bool {
	return (name.Schema == "" || name.Schema == "pg_temp") && s.temporary.Relations[name.Table] != ""
}

// HasTemporaryCode reports whether something temporary may depend on a stored table.
func (s *Session) HasTemporaryCode() bool { return s.temporary.Code }

// HasCursor reports whether DECLARE has opened one of a name or, with none, any.
func (s *Session) HasCursor(name string) bool {
	return slices.Contains(s.temporary.Cursors, name) || name == "" && len(s.temporary.Cursors) > 0
}

// Has implements scope.Workbench.
func (s *Session) Has(ctx context.Context, in *scope.Scope, name statement.Name) (bool, error) {
	if s.IsTemporary(name) {
		return true, nil
	}
	index, err := ddl.ReadIndex(ctx, in)
	if _, found := index.Find(in, name, ddl.View, ddl.Sequence); found || err != nil || !strings.HasSuffix(name.Table, "_seq") {
		return found, err
	}
	holder, err := ddl.TableOfSequence(ctx, in, name)
	return holder.Table != "", err
}

func (s *Session) setTemporary(t temporary) {
	s.temporary, s.link.HasTemps = t, len(t.Relations)+len(t.Cursors) > 0
}

// refreshTime bounds a look at what the end of a transaction has left.
const refreshTime = 5 * time.Second

// refresh follows whatever may have dropped temporary tables, or brought them back.
func (s *Session) refresh() {
	ctx, cancel := context.WithTimeout(context.Background(), refreshTime)
	defer cancel()
	if s.own = true; !s.link.Connected() || s.link.CatchUp(ctx, false) != nil {
		return // the next statement meets whatever is wrong
	}
	if t, err := call[temporary](ctx, s, "_temporary", struct{}{}); err == nil {
		s.setTemporary(t)
	}
}

// Release forgets the client's i'th savepoint and those after it.
func (s *Session) Release(ctx context.Context, i int) error { return s.link.Release(ctx, i) }

// RollbackTo follows the client's return to its i'th savepoint.
func (s *Session) RollbackTo(ctx context.Context, i int) error {
	err := s.link.RollbackTo(ctx, i)
	if err == nil && s.link.Begun() {
		s.refresh()
	}
	return err
}

// SetConstraints is SET CONSTRAINTS. Those of temporary tables follow only ALL.
func (s *Session) SetConstraints(ctx context.Context, in *scope.Scope, st statement.SetConstraints) error {
	s.Keys.Set(st)
	if err := s.Keys.Check(ctx, in, false); err != nil || st.Names != nil || len(s.temporary.Relations) == 0 {
		return err
	}
	_, err := s.enterClient(ctx, in)
	if err == nil {
		err = s.link.Exec(ctx, "SET CONSTRAINTS ALL "+map[bool]string{false: "IMMEDIATE", true: "DEFERRED"}[st.Deferred])
	}
	return err
}

// CloseCursors is CLOSE ALL.
func (s *Session) CloseCursors(ctx context.Context) error {
	if !s.HasCursor("") {
		return nil
	}
	s.temporary.Cursors = nil
	return s.link.Exec(ctx, "CLOSE ALL")
}

// Check runs the checks that were put off to the commit.
func (s *Session) Check(ctx context.Context, in *scope.Scope) error {
	if err := s.Keys.Check(ctx, in, true); err != nil || !s.link.Begun() {
		return err
	}
	if _, err := s.enterClient(ctx, in); err != nil { // a commit runs the query of a cursor WITH HOLD
		return err
	}
	return s.link.Check(ctx)
}

// Commit follows Check, and the commit of the targets.
func (s *Session) Commit(ctx context.Context) error {
	if !s.link.Begun() {
		return nil
	}
	defer s.refresh()
	return s.link.Commit(ctx)
}

// Rollback ends the transaction, if Commit has not.
func (s *Session) Rollback() {
	s.Keys.Close()
	s.advisory.endTransaction()
	if s.link.Begun() {
		s.link.Rollback()
		s.refresh()
	}
}

// Close drops all that the session has there, and gives up its advisory locks. The Session can be used again.
func (s *Session) Close() {
	s.link.Close()
	s.closeDatabase()
	s.advisory.releaseAll()
}

func (s *Session) closeDatabase() {
	if s.db != nil {
		s.db.Close()
	}
	s.db, s.temporary = nil, temporary{}
}

// Refusal returns nil if there is a workbench. Otherwise it says that something needs one, and how to get it.
func (s *Session) Refusal(what string) error {
	err := s.Available()
	if err == nil {
		return nil
	}
	why := pgerr.From(err)
	return pgerr.New(pgerr.FeatureNotSupported, "%s needs the workbench, and %s", what, why.Message).WithHint("%s", why.Hint)
}
