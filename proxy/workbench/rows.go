package workbench

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/fanout/ingest"
	"copyfan/proxy/copyin"
	"copyfan/proxy/relay"
	"copyfan/targets"
	"copyfan/targets/value"
)

// read shows take the rows of a query, unless there are none. With stamped, a last column becomes each row's line.
func (s *Session) read(ctx context.Context, sql string, columns []targets.Column, stamped bool, take func(ingest.Source) error) error {
	reply, err := s.link.Start(ctx, "COPY ("+sql+") TO STDOUT")
	if err != nil {
		return err
	}
	defer reply.Close()
	data := &copyData{reply: reply}
	if err := data.advance(); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	if stamped {
		columns = append(slices.Clip(columns), targets.Column{Name: "stamp", Type: value.Type{Kind: value.Int8}})
	}
	options, _ := copyin.ParseOptions(nil)
	decoder, err := copyin.NewDecoder(data, copyin.Config{Columns: columns, Options: options})
	if err != nil {
		return err
	} else if stamped {
		return take(&stampedRows{Source: decoder})
	}
	return take(decoder)
}

// copyData reads the data of a COPY TO.
type copyData struct {
	reply *relay.Reply
	rest  []byte
}

func (c *copyData) advance() error {
	for len(c.rest) == 0 {
		msg, err := c.reply.Next()
		if err != nil {
			return err
		}
		if data, ok := msg.(*pgproto3.CopyData); ok {
			c.rest = data.Data
		}
	}
	return nil
}

func (c *copyData) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		if err = c.advance(); err == nil {
			copied := copy(p[n:], c.rest)
			n, c.rest = n+copied, c.rest[copied:]
		}
	}
	return n, err
}

type stampedRows struct {
	ingest.Source
	wide targets.Batch
}

func (s *stampedRows) Fill(b *targets.Batch) error {
	s.wide.Reset(b.Width + 1)
	end := s.Source.Fill(&s.wide)
	for row := range s.wide.Len() {
		for column := range b.Width {
			b.AddFrom(&s.wide, row, column)
		}
		field, _ := s.wide.Field(row, b.Width)
		stamp, _ := strconv.ParseInt(string(field), 10, 64) // it has been parsed as a bigint
		b.EndRow(stamp)
	}
	return end
}
