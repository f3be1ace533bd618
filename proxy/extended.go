package proxy

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/reply"
	"copyfan/proxy/statement"
)

// What one session may keep between requests.
const (
	maxPrepared  = 10_000
	maxPortals   = 100
	keptPerLimit = 4 // bytes of statements and parameters, in units of Limits.MessageBytes
)

// extended is a session's state in the extended protocol.
type extended struct {
	prepared  map[string]*prepared
	portals   map[string]*portal
	keptBytes int
	skipping  bool          // after an error, until Sync
	heldTag   string        // see releaseTag
	retag     func() string // spells that tag again, where the commit can change its count
}

type prepared struct {
	statement  statement.Statement // nil when the text was empty
	byPrepare  *statement.Outline  // set when SQL's PREPARE made it
	parsed     *statement.Parsed
	parameters expr.Parameters
	shape      reply.Shape
	bytes      int
}

func (s *session) step(ctx context.Context, msg pgproto3.FrontendMessage) error {
	switch m := msg.(type) {
	case *pgproto3.Parse:
		return s.prepare(ctx, m)
	case *pgproto3.Bind:
		return s.bind(m)
	case *pgproto3.Describe:
		return s.describe(m)
	case *pgproto3.Execute:
		return s.executePortal(ctx, m)
	case *pgproto3.Close:
		if m.ObjectType == 'S' {
			s.closeStatement(m.Name)
		} else {
			s.closePortal(m.Name)
		}
		s.conn.Send(&pgproto3.CloseComplete{})
	case *pgproto3.Flush:
		s.flush()
	}
	return nil
}

func (s *session) sync(ctx context.Context) {
	s.skipping = false
	s.finish(ctx, nil)
}

func (s *session) prepare(ctx context.Context, m *pgproto3.Parse) error {
	if m.Name != "" && s.prepared[m.Name] != nil {
		return pgerr.New(pgerr.DuplicatePreparedStatement, "prepared statement %q already exists", m.Name)
	}
	s.closeStatement(m.Name)
	statements, err := s.parse(m.Query)
	if err != nil {
		return err
	}
	if len(statements) > 1 {
		return pgerr.New(pgerr.SyntaxError, "cannot insert multiple commands into a prepared statement")
	}
	p := &prepared{parameters: expr.Declare(m.ParameterOIDs)}
	if len(statements) == 1 {
		p.parsed, p.statement = statements[0], statements[0].Statement
		planned, err := s.dispatch(ctx, p.parsed, &p.parameters)
		if err != nil {
			return err
		}
		p.shape = planned.Shape
	}
	p.bytes = len(m.Name) + len(m.Query) + 64*(len(p.parameters.List)+len(p.shape.Columns))
	if err := s.keep(p.bytes, len(s.prepared) < maxPrepared); err != nil {
		return err
	}
	s.prepared[m.Name] = p
	s.conn.Send(&pgproto3.ParseComplete{})
	return nil
}

func (s *session) keep(bytes int, room bool) error {
	limit := keptPerLimit * s.server.limits.MessageBytes
	if !room || s.keptBytes+bytes > limit {
		return pgerr.New(pgerr.ProgramLimitExceeded, "a session holds at most %d prepared statements and %d portals, of %d bytes in all", maxPrepared, maxPortals, limit).
			WithHint("Close or DEALLOCATE those that are no longer used.")
	}
	s.keptBytes += bytes
	return nil
}

func (s *session) describe(m *pgproto3.Describe) error {
	if m.ObjectType == 'P' {
		p := s.portals[m.Name]
		if p == nil {
			return noPortal(m.Name)
		}
		s.client.Describe(p.shape, p.formats)
		return nil
	}
	st := s.prepared[m.Name]
	if st == nil {
		return noStatement(m.Name)
	}
	s.conn.Send(&pgproto3.ParameterDescription{ParameterOIDs: st.parameters.OIDs(pgtype.TextOID)})
	s.client.Describe(st.shape, nil)
	return nil
}

func (s *session) closeStatement(name string) {
	if st := s.prepared[name]; st != nil {
		s.keptBytes -= st.bytes
		delete(s.prepared, name)
	}
}

func noStatement(name string) error {
	return pgerr.New(pgerr.InvalidStatementName, "prepared statement %q does not exist", name)
}

// closeStatements closes those that have names.
func (s *session) closeStatements() {
	for name := range s.prepared {
		if name != "" {
			s.closeStatement(name)
		}
	}
}
