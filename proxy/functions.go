package proxy

import (
	"context"

	"copyfan/internal/pgerr"
	"copyfan/proxy/ddl"
	"copyfan/proxy/query"
	"copyfan/proxy/statement"
)

// act runs the functions that reach beyond an expr.Env.
func (s *session) act(ctx context.Context, name string, args []string) (*string, error) {
	switch name {
	case "set_config":
		if err := s.assign([]statement.Assignment{{Name: args[0], Value: args[1]}}, args[2] == "t"); err != nil {
			return nil, err
		}
		_, text, err := s.current.Get(args[0])
		return &text, err
	case "setval":
		return ddl.Setval(ctx, s.tx.Scope, args)
	case "pg_get_serial_sequence":
		return ddl.SerialSequence(ctx, s.tx.Scope, args)
	case "to_regclass":
		return query.ToRegclass(ctx, s.tx.Scope, args)
	case statement.ImportFromS3:
		return s.importFromS3(ctx, args)
	}
	return nil, pgerr.New(pgerr.InternalError, "no function %s()", name)
}
