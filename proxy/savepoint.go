package proxy

import (
	"context"
	"slices"

	"copyfan/fanout"
	"copyfan/internal/pgerr"
	"copyfan/proxy/statement"
)

const maxSavepoints = 10_000

type savepoint struct {
	name     string
	mark     fanout.Savepoint
	settings settings
}

func (s *session) savepoint(ctx context.Context, st statement.Savepoint, _ *call) (string, error) {
	switch {
	case !s.tx.explicit:
		return "", outsideBlock("SAVEPOINT")
	case len(s.tx.savepoints) == maxSavepoints:
		return "", pgerr.New(pgerr.ProgramLimitExceeded, "a transaction holds at most %d savepoints", maxSavepoints).WithHint("RELEASE those that are no longer needed.")
	}
	mark, err := s.tx.Txn.Savepoint(ctx)
	if err == nil {
		s.tx.savepoints = append(s.tx.savepoints, savepoint{st.Name, mark, s.settings})
	}
	return "SAVEPOINT", err
}

func (s *session) release(ctx context.Context, st statement.Release, _ *call) (string, error) {
	i, err := s.findSavepoint("RELEASE SAVEPOINT", st.Name)
	if err == nil {
		err = s.tx.Txn.Release(ctx, s.tx.savepoints[i].mark)
	}
	if err == nil {
		err = s.workbench.Release(ctx, i)
	}
	if err == nil && s.upstream != nil {
		err = s.upstream.Release(ctx, i)
	}
	if err == nil {
		for _, p := range s.portals {
			p.savepoints = min(p.savepoints, i)
		}
		s.tx.savepoints = s.tx.savepoints[:i]
	}
	return "RELEASE", err
}

func (s *session) rollbackTo(ctx context.Context, st statement.RollbackTo, _ *call) (string, error) {
	i, err := s.findSavepoint("ROLLBACK TO SAVEPOINT", st.Name)
	if err == nil {
		err = s.tx.Txn.RollbackTo(ctx, s.tx.savepoints[i].mark)
	}
	if err == nil {
		err = s.workbench.RollbackTo(ctx, i)
	}
	if err == nil && s.upstream != nil {
		err = s.upstream.RollbackTo(ctx, i)
	}
	if err == nil {
		for name, p := range s.portals {
			if p.savepoints > i { // its rows may be ones that are now gone
				s.closePortal(name)
			}
		}
		s.tx.setback = nil
		s.tx.savepoints, s.tx.failed, s.settings = s.tx.savepoints[:i+1], false, s.tx.savepoints[i].settings
	}
	return "ROLLBACK", err
}

// findSavepoint returns the newest savepoint of that name.
func (s *session) findSavepoint(verb, name string) (int, error) {
	if !s.tx.explicit {
		return 0, outsideBlock(verb)
	}
	for i, sp := range slices.Backward(s.tx.savepoints) {
		if sp.name == name {
			return i, nil
		}
	}
	return 0, pgerr.New(pgerr.InvalidSavepoint, "savepoint %q does not exist", name)
}
