package proxy

import (
	"context"
	"crypto/subtle"
	"math"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
)

func (s *Server) beginLogin() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loggingIn >= s.limits.Unauthenticated {
		return false
	}
	s.loggingIn++
	return true
}

func (s *Server) endLogin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loggingIn--
}

// register counts a session against the limits, and gives it an ID.
func (s *Server) register(joined *session) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.accepting.Err() != nil:
		return pgerr.New(pgerr.CannotConnectNow, "the database system is shutting down")
	case len(s.sessions) >= s.limits.Connections:
		return pgerr.New(pgerr.TooManyConnections, "sorry, too many clients already").WithDetail("The limit is %d connections.", s.limits.Connections)
	case s.perUser[joined.user] >= s.limits.ConnectionsPerUser:
		return pgerr.New(pgerr.TooManyConnections, "too many connections for role %q", joined.user).WithDetail("The limit is %d for each user.", s.limits.ConnectionsPerUser)
	}
	for joined.id == 0 || s.sessions[joined.id] != nil {
		s.lastID = s.lastID%math.MaxInt32 + 1
		joined.id = s.lastID
	}
	s.sessions[joined.id] = joined
	s.perUser[joined.user]++
	return nil
}

func (s *Server) unregister(old *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, old.id)
	if s.perUser[old.user]--; s.perUser[old.user] == 0 {
		delete(s.perUser, old.user)
	}
}

// cancel stops what a session is running, if anything. A wrong key gets no answer, like a right one.
func (s *Server) cancel(request *pgproto3.CancelRequest) {
	s.mu.Lock()
	target := s.sessions[request.ProcessID]
	s.mu.Unlock()
	if target != nil && subtle.ConstantTimeCompare(target.key, request.SecretKey) == 1 {
		if interrupt := target.interrupt.Load(); interrupt != nil {
			(*interrupt)(pgerr.From(context.Canceled))
		}
	}
}

// sessionOf returns the session that is running a load, or nil.
func (s *Server) sessionOf(load string) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, candidate := range s.sessions {
		if r := candidate.progress(); r != nil && r.ID == load && r.State.Active() {
			return candidate
		}
	}
	return nil
}

// Connections counts the clients that are logged in, and those that are logging in.
func (s *Server) Connections() (sessions, loggingIn int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sessions), s.loggingIn
}
