package proxy

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/proxy/setting"
	"copyfan/proxy/statement"
	"copyfan/proxy/upstream"
	"copyfan/proxy/workbench"
)

// follower shows a session to its connections to the workbench and the upstream.
type follower struct{ session *session }

func (f follower) Settings() *setting.Values         { return f.session.current }
func (f follower) FullRights() bool                  { return f.session.tx.Grants.FullUpstream }
func (f follower) Notice(n *pgproto3.NoticeResponse) { f.session.conn.Send(n) }
func (f follower) End(cause error)                   { f.session.terminate(cause) }

func (f follower) Savepoints() int {
	if f.session.tx == nil { // it is ending
		return 0
	}
	return len(f.session.tx.savepoints)
}

func (f follower) Assign(name, value string, local bool) error {
	return f.session.assign([]statement.Assignment{{Name: name, Value: value}}, local)
}

// closeBeside drops what the session has outside the engine.
func (s *session) closeBeside() {
	s.tried.Close()
	if s.workbench != nil {
		s.workbench.Close()
	}
	if s.upstream != nil {
		s.upstream.Close()
	}
}

// joinBeside follows the login. The session takes the version of whoever has its catalogs, since clients choose their queries by it.
func (s *session) joinBeside(ctx context.Context) {
	s.workbench = workbench.NewSession(workbench.Config{
		Cluster: s.server.workbench, Client: follower{s}, User: s.user, Database: s.database, BorrowedBytes: s.server.limits.BorrowedBytes,
	})
	var version upstream.Version
	if s.server.upstream != nil {
		s.upstream, version = s.server.upstream.NewSession(follower{s}), s.server.upstream.Version(ctx)
	} else if major := s.server.workbench.Major(); major != 0 {
		version = upstream.Version{Text: fmt.Sprintf("%d.0 (copyfan)", major), Number: fmt.Sprintf("%d0000", major)}
	}
	if version.Number != "" {
		s.initial = s.initial.WithVersion(version.Text, version.Number)
		s.settings = settings{current: s.initial, lasting: s.initial}
	}
}
