package proxy

import (
	"context"
	"io"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/proxy/expr"
	"copyfan/proxy/insert"
	"copyfan/proxy/query"
	"copyfan/proxy/relay"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/value"
)

// upstreamFeed has the upstream evaluate a query.
func (s *session) upstreamFeed(ctx context.Context, read *statement.Parsed, p *expr.Parameters) (insert.Feed, error) {
	f, err := s.admit(ctx, read, p)
	if err != nil {
		return insert.Feed{}, err
	}
	types, formats := resultTypes(f.Fields)
	return insert.Feed{Types: types, Run: func(ctx context.Context, args expr.Args, load func(insert.Batches) error) error {
		request := relay.Request{SQL: read.SQL, OIDs: f.OIDs, Bind: args.Bind}
		request.Bind.ResultFormatCodes = formats
		return relay.Shift(s.onUpstream(ctx, f, func() error {
			reply, err := s.upstream.Run(ctx, request)
			if err != nil {
				return err
			}
			defer reply.Close()
			return load(s.resultBatches(reply.Next, types))
		}), -1)
	}}, nil
}

// resultTypes asks for binary values, which do not depend on the session's settings. Other types travel as text anyway.
func resultTypes(fields []pgproto3.FieldDescription) (types []value.Type, formats []int16) {
	types, formats = make([]value.Type, len(fields)), make([]int16, len(fields))
	for i, field := range fields {
		if t, known := value.FromOID(field.DataTypeOID, -1); known && t.Kind != value.Other {
			types[i], formats[i] = t, pgproto3.BinaryFormat
		}
	}
	return types, formats
}

// resultBatches reads rows in the binary format, which for text is the text.
func (s *session) resultBatches(next func() (pgproto3.BackendMessage, error), types []value.Type) insert.Batches {
	parsers := make([]*value.Parser, len(types))
	for i, t := range types {
		parsers[i] = value.NewParser(t, nil)
		parsers[i].Recode = s.current.Encoding.ToUTF8
	}
	var b targets.Batch
	var rows int64
	return func() (*targets.Batch, error) {
		for b.Reset(len(types)); !b.Full(); {
			msg, err := next()
			if err == io.EOF && b.Len() > 0 {
				break
			} else if err != nil {
				return nil, err
			}
			if row, ok := msg.(*pgproto3.DataRow); ok {
				rows++
				if err := query.AddRow(&b, row.Values, rows, parsers, (*value.Parser).Binary); err != nil {
					return nil, err
				}
			}
		}
		return &b, nil
	}
}
