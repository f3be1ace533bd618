package proxy

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/proxy/copyin"
	"copyfan/proxy/expr"
	"copyfan/proxy/query"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

func (s *session) planCopyTo(ctx context.Context, st statement.CopyTo) (routine, error) {
	read, err := query.Select(ctx, s.tx.Scope, st.Query, &expr.Parameters{})
	return routine{run: func(ctx context.Context, c *call) (string, error) {
		return s.copyOut(ctx, st.Query.From.Table, read, st.Options, c)
	}}, err
}

// copyOut sends the rows of a query as the data of a COPY.
func (s *session) copyOut(ctx context.Context, name string, read query.Query, given []statement.Option, c *call) (string, error) {
	columns := read.Columns
	options, err := copyin.ParseOutputOptions(copyOptions(given))
	if err == nil && options.Format != copyin.Binary {
		err = s.client.CheckIntervalStyle(columns)
	}
	if err != nil {
		return "", err
	}
	encoder, err := copyin.NewEncoder(copyin.Config{
		Table: name, Columns: columns, Options: options, Encoding: s.current.Encoding, Settings: s.tx.Format(),
	})
	if err != nil {
		return "", err
	}
	// A binary header travels with the first row, as PostgreSQL sends it.
	data, err := encoder.AppendHeader(nil)
	if err != nil {
		return "", err
	}
	send := func() {
		if len(data) > 0 {
			s.conn.Send(&pgproto3.CopyData{Data: data})
		}
		data = data[:0]
	}

	overall, each := copyFormats(options, len(columns))
	s.conn.Send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
	if options.Format != copyin.Binary {
		send()
	}
	n, err := read.Run(ctx, c.args, func(b *targets.Batch) (err error) {
		for row := range b.Len() {
			if data, err = encoder.AppendRow(data, b, row); err != nil {
				return err
			}
			send()
		}
		return s.conn.Broken()
	})
	if err != nil {
		return "", err
	}
	data = encoder.AppendTrailer(data)
	send()
	s.conn.Send(&pgproto3.CopyDone{})
	return countTag("COPY", n), nil
}
