package proxy

import (
	"context"

	"copyfan/fanout/schema"
	"copyfan/proxy/statement"
)

func (s *session) discardAll(ctx context.Context, _ statement.DiscardAll, c *call) (string, error) {
	if err := s.requireNoBlock("DISCARD ALL", c); err != nil {
		return "", err
	}
	s.closePortals()
	s.closeStatements()
	s.closeBeside()
	s.rehearsal = schema.Rehearsal{}
	_, err := s.resetAll(ctx, statement.ResetAll{}, c)
	return "DISCARD ALL", err
}

func (s *session) deallocate(_ context.Context, st statement.Deallocate, _ *call) (string, error) {
	switch {
	case st.Name == "":
		s.closeStatements()
		return "DEALLOCATE ALL", nil
	case s.prepared[st.Name] == nil:
		return "", noStatement(st.Name)
	}
	s.closeStatement(st.Name)
	return "DEALLOCATE", nil
}

func (s *session) closeCursor(ctx context.Context, st statement.Close, _ *call) (string, error) {
	switch {
	case st.Name == "":
		s.closePortals()
		return "CLOSE CURSOR ALL", s.workbench.CloseCursors(ctx)
	case s.portals[st.Name] == nil:
		return "", noPortal(st.Name)
	}
	s.closePortal(st.Name)
	return "CLOSE CURSOR", nil
}
