package proxy

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/proxy/setting"
)

// follower shows a session to its connection to the upstream.
type follower struct{ session *session }

func (f follower) Settings() *setting.Values         { return f.session.current }
func (f follower) Savepoints() int                   { return len(f.session.tx.savepoints) }
func (f follower) FullRights() bool                  { return f.session.tx.Grants.FullUpstream }
func (f follower) Notice(n *pgproto3.NoticeResponse) { f.session.conn.Send(n) }
func (f follower) End(cause error)                   { f.session.terminate(cause) }

// joinUpstream follows the login. The session takes the upstream's version, since the catalogs are the upstream's.
func (s *session) joinUpstream(ctx context.Context) {
	if s.server.upstream == nil {
		return
	}
	s.upstream = s.server.upstream.NewSession(follower{s})
	if version := s.server.upstream.Version(ctx); version.Number != "" {
		s.initial = s.initial.WithVersion(version.Text, version.Number)
		s.settings = settings{current: s.initial, lasting: s.initial}
	}
}
