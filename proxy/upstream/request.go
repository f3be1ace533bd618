package upstream

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

// Request is one statement. The upstream keeps no prepared statement: each run parses
// the text again, so that it means what the guard has just passed.
type Request struct {
	SQL  string
	OIDs []uint32 // of the parameters; 0 leaves one to the upstream
	// Bind has the parameters and the formats, as the client sent them.
	Bind    pgproto3.Bind
	NoBlock bool // run it outside any transaction
}

// Description is a statement's parameters and result.
type Description struct {
	OIDs   []uint32
	Fields []pgproto3.FieldDescription // nil when there is no result
}

// Describe has no effects.
func (s *Session) Describe(ctx context.Context, sql string, oids []uint32) (d Description, err error) {
	if err := s.catchUp(ctx, false); err != nil {
		return d, err
	}
	if sql, err = s.encode(sql); err != nil {
		return d, err
	}
	reply, err := s.send(ctx, &pgproto3.Parse{Query: sql, ParameterOIDs: oids}, &pgproto3.Describe{ObjectType: 'S'}, &pgproto3.Sync{})
	if err != nil {
		return d, err
	}
	_, err = reply.Each(func(msg pgproto3.BackendMessage) error {
		switch m := msg.(type) {
		case *pgproto3.ParameterDescription:
			d.OIDs = slices.Clone(m.ParameterOIDs)
		case *pgproto3.RowDescription:
			d.Fields = append([]pgproto3.FieldDescription{}, m.Fields...)
			for i := range d.Fields {
				d.Fields[i].Name = bytes.Clone(d.Fields[i].Name)
			}
		}
		return nil
	})
	return d, err
}

// Run starts a statement other than COPY.
func (s *Session) Run(ctx context.Context, r Request) (*Reply, error) {
	if err := s.catchUp(ctx, !r.NoBlock); err != nil {
		return nil, err
	}
	sql, err := s.encode(r.SQL)
	if err != nil {
		return nil, err
	}
	r.Bind.DestinationPortal, r.Bind.PreparedStatement = "", ""
	return s.send(ctx, &pgproto3.Parse{Query: sql, ParameterOIDs: r.OIDs}, &r.Bind, &pgproto3.Execute{}, &pgproto3.Sync{})
}

// Copy starts a COPY. If its first message is CopyInResponse, Feed must follow.
func (s *Session) Copy(ctx context.Context, sql string) (*Reply, error) {
	// A simple query has no Sync for COPY to swallow. Describe makes sure that it is one statement.
	_, err := s.Describe(ctx, sql, nil)
	if err == nil {
		err = s.catchUp(ctx, true)
	}
	if err == nil {
		sql, err = s.encode(sql)
	}
	if err != nil {
		return nil, err
	}
	return s.send(ctx, &pgproto3.Query{String: sql})
}

// Exec runs one statement that has no result, in the client's transaction.
func (s *Session) Exec(ctx context.Context, sql string) error {
	reply, err := s.Run(ctx, Request{SQL: sql})
	if err == nil {
		_, err = reply.Each(ignore)
	}
	return Shift(err, -1)
}

// Prepare runs an SQL PREPARE, in place of the last.
func (s *Session) Prepare(ctx context.Context, name, sql string) error {
	err := s.catchUp(ctx, false)
	if err == nil {
		name, err = s.encode(name)
	}
	if err == nil {
		sql, err = s.encode(sql)
	}
	if err != nil {
		return err
	}
	messages := []pgproto3.FrontendMessage{&pgproto3.Parse{Query: sql}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{}}
	if s.prepared != "" { // only one is ever needed
		messages = slices.Insert(messages, 0, pgproto3.FrontendMessage(&pgproto3.Close{ObjectType: 'S', Name: s.prepared}))
	}
	reply, err := s.send(ctx, messages...)
	if err == nil {
		s.prepared = name
		_, err = reply.Each(ignore)
	}
	return Shift(err, -1)
}

func ignore(pgproto3.BackendMessage) error { return nil }

// exec runs this package's own statements, which are ASCII.
func (s *Session) exec(ctx context.Context, sql string) (tag string, err error) {
	reply, err := s.send(ctx, &pgproto3.Query{String: sql})
	if err != nil {
		return "", err
	}
	return reply.Each(ignore)
}

// ask runs a query whose $1 is the argument as JSON. NULL comes back as the empty string.
func ask[T any](ctx context.Context, s *Session, sql string, argument T) (rows [][]string, err error) {
	document, err := json.Marshal(argument)
	if err != nil {
		return nil, err
	}
	encoded, err := s.encode(string(document))
	if err != nil {
		return nil, err
	}
	// Planning these queries costs far more than running them. The name is one that no PREPARE can guess.
	name, known := s.queries[sql]
	var messages []pgproto3.FrontendMessage
	if !known {
		name = "copyfan_" + rand.Text()
		messages = append(messages, &pgproto3.Parse{Name: name, Query: sql, ParameterOIDs: []uint32{pgtype.JSONOID}})
	}
	bind := &pgproto3.Bind{PreparedStatement: name, Parameters: [][]byte{[]byte(encoded)}}
	reply, err := s.send(ctx, append(messages, bind, &pgproto3.Execute{}, &pgproto3.Sync{})...)
	if err != nil {
		return nil, err
	}
	_, err = reply.Each(func(msg pgproto3.BackendMessage) error {
		if m, ok := msg.(*pgproto3.DataRow); ok {
			row := make([]string, len(m.Values))
			for i, v := range m.Values {
				row[i] = s.decode(v)
			}
			rows = append(rows, row)
		}
		return nil
	})
	if reply.parsed {
		s.queries[sql] = name
	}
	return rows, Shift(err, -1)
}

const (
	feedBytes = 64 << 10
	// maxHeldNotices bounds those that wait for the end of a COPY's data.
	maxHeldNotices = 1000
)

// Feed sends the data of a COPY FROM, and waits for the outcome. An error from the reader
// fails the COPY, and is returned as it is.
func (r *Reply) Feed(data io.Reader) error {
	// The server is read meanwhile, as it would stop reading once its own writes block.
	var held []pgproto3.NoticeResponse
	var refused atomic.Bool
	deliver, done := r.notice, make(chan struct{})
	r.notice = func(n *pgproto3.NoticeResponse) {
		if len(held) < maxHeldNotices {
			held = append(held, *n)
		}
	}
	go func() {
		defer close(done)
		for !r.ended {
			r.receive()
			refused.Store(r.refusal != nil)
		}
	}()
	var err error
	for buffer := make([]byte, feedBytes); err == nil && !refused.Load(); {
		var n int
		if n, err = data.Read(buffer); n > 0 {
			r.conn.Frontend().Send(&pgproto3.CopyData{Data: buffer[:n]})
			r.flush()
		}
	}
	if err == io.EOF {
		err = nil
		r.conn.Frontend().Send(&pgproto3.CopyDone{})
	} else {
		r.conn.Frontend().Send(&pgproto3.CopyFail{Message: "the client's data did not arrive whole"})
	}
	r.flush()
	<-done
	for i := range held {
		deliver(&held[i])
	}
	if err != nil {
		return err
	}
	return r.refusal
}
