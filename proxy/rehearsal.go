package proxy

import (
	"context"
	"io"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
)

// A Rehearsal follows the sessions of a server that must not write to its upstream. It is safe for concurrent use.
type Rehearsal interface {
	Connected()
	Told(Finding)
}

// A Finding is an error or a warning, whether or not its client is shown it.
type Finding struct {
	Kind, Table     string // of the statement
	Writes, Warning bool
	Error           *pgerr.Error
}

// joinRehearsal comes before the login, whose failure is a finding too.
func (s *session) joinRehearsal() {
	r := s.server.rehearsal
	if r == nil {
		return
	}
	r.Connected()
	s.client.Told = func(e *pgerr.Error, warning bool) {
		f := Finding{Writes: s.request.writes(), Warning: warning, Error: e}
		if f.Kind, f.Table = s.request.describe(); s.id == 0 {
			f.Kind = "LOGIN"
		}
		r.Told(f)
	}
}

// leaveOut answers for a statement that would write to the upstream, which has only described it.
func (s *session) leaveOut(ctx context.Context, f forwarded) (tag string, err error) {
	s.client.Advise("a rehearsal does not run what would write to the upstream")
	switch tag = f.Kind(); {
	case f.outline.Copy && f.Writes():
		s.conn.Send(&pgproto3.CopyInResponse{})
		return "COPY 0", s.receiveCopy(ctx, func(data io.Reader) error {
			_, err := io.Copy(io.Discard, data)
			return err
		})
	case tag == "INSERT":
		return "INSERT 0 0", nil
	case slices.Contains([]string{"SELECT", "UPDATE", "DELETE", "MERGE"}, tag):
		return countTag(tag, 0), nil
	}
	return tag, nil
}

// rehearseOnUpstream runs what changes no more than temporary tables. Their defaults may still draw on a lasting sequence,
// which a read-only subtransaction forbids.
func (s *session) rehearseOnUpstream(ctx context.Context, f forwarded, run func() error) error {
	if f.effects.Lasting {
		return pgerr.Unsupported("a rehearsal of a query that writes to the upstream", "Leave it out of the rehearsal.")
	}
	if !slices.Contains([]string{"INSERT", "COPY", "UPDATE", "MERGE", "WITH"}, f.Kind()) {
		return run()
	}
	err := s.upstream.Exec(ctx, "SAVEPOINT copyfan_rehearsal")
	if err == nil {
		err = s.upstream.Exec(ctx, "SET TRANSACTION READ ONLY")
	}
	if err == nil {
		err = run()
	}
	if err == nil {
		err = s.upstream.Exec(ctx, "RELEASE copyfan_rehearsal")
	}
	return err
}
