package proxy

import (
	"context"

	"copyfan/fanout/lock"
	"copyfan/proxy/statement"
)

// lockTables is LOCK TABLE. It keeps out other clients of copyfan, and not the targets' own.
func (s *session) lockTables(ctx context.Context, st statement.Lock, c *call) (string, error) {
	const tag = "LOCK TABLE"
	if !s.tx.explicit && !c.inList {
		return "", outsideBlock(tag)
	}
	mode := lock.AccessShare << (st.Mode - 1)
	for _, name := range st.Tables {
		t, err := s.tx.ResolveTable(ctx, name)
		if declines(err) || err == nil && s.current.DryRun { // no other session sees it
			continue
		}
		for i := 0; err == nil && st.NoWait && i < len(t.Places); i++ {
			_, err = s.tx.Txn.Locks().Ask(ctx, lock.Request{Locks: []lock.Lock{lock.OnTable(t.Places[i], mode)}, NoWait: true})
		}
		if err == nil {
			err = s.tx.Txn.Catalog.Lock(ctx, mode, t.Destination)
		}
		if err != nil {
			return "", err
		}
	}
	return tag, nil
}

func (s *session) setConstraints(ctx context.Context, st statement.SetConstraints, _ *call) (string, error) {
	return "SET CONSTRAINTS", s.workbench.SetConstraints(ctx, s.tx.Scope, st)
}
