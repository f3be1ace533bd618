package proxy

import (
	"context"

	"copyfan/fanout/lock"
	"copyfan/fanout/schema"
	"copyfan/proxy/statement"
)

// lockTables is LOCK TABLE. It keeps out other clients of copyfan, and not the targets' own.
func (s *session) lockTables(ctx context.Context, st statement.Lock, c *call) (string, error) {
	const tag = "LOCK TABLE"
	if !s.tx.explicit && !c.inList {
		return "", outsideBlock(tag)
	}
	var tables []*schema.Table
	var dests []schema.Destination
	for _, name := range st.Tables {
		switch t, err := s.tx.ResolveTable(ctx, name); {
		case declines(err), err == nil && s.current.DryRun: // no other session sees it
		case err != nil:
			return "", err
		default:
			tables, dests = append(tables, t.Table), append(dests, t.Destination)
		}
	}
	mode := lock.AccessShare << (st.Mode - 1)
	if mode == lock.AccessShare && s.current.Freezes() { // as pg_dump says what it is going to read
		return tag, s.tx.Txn.Freeze(ctx, st.NoWait, tables...)
	}
	return tag, s.tx.Txn.Catalog.LockWith(ctx, lock.Request{NoWait: st.NoWait}, mode, dests...)
}

func (s *session) setConstraints(ctx context.Context, st statement.SetConstraints, _ *call) (string, error) {
	return "SET CONSTRAINTS", s.workbench.SetConstraints(ctx, s.tx.Scope, st)
}
