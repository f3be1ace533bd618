package proxy

import (
	"context"

	"copyfan/proxy/statement"
)

func (s *session) maintain(ctx context.Context, st statement.Maintain, c *call) (string, error) {
	if st.Vacuum {
		if err := s.requireNoBlock(st.Tag, c); err != nil {
			return "", err
		}
	}
	for _, name := range st.Tables {
		t, err := s.tx.ResolveTable(ctx, name)
		if declines(err) { // no target has it
			continue
		}
		if err == nil && !s.tx.Rehearsing(st.Tag) {
			err = s.tx.Txn.Maintain(ctx, t.Table, st.Analyze, st.Vacuum)
		}
		if err != nil {
			return "", err
		}
	}
	return st.Tag, nil
}
