package relay

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

// Request is one statement. The server keeps no prepared statement: each run parses
// the text again, so that it means what has just been checked.
type Request struct {
	SQL  string
	OIDs []uint32 // of the parameters; 0 leaves one to the server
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
	if err := s.CatchUp(ctx, false); err != nil {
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
	if err := s.CatchUp(ctx, !r.NoBlock); err != nil {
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
		err = s.CatchUp(ctx, true)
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
	err := s.CatchUp(ctx, false)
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

// Start starts statements of copyfan's own, in the encoding that is in force, with no catching up.
func (s *Session) Start(ctx context.Context, sql string) (*Reply, error) {
	return s.send(ctx, &pgproto3.Query{String: sql})
}

// Do is Start for statements that have no result.
func (s *Session) Do(ctx context.Context, sql string) (tag string, err error) {
	reply, err := s.Start(ctx, sql)
	if err != nil {
		return "", err
	}
	return reply.Each(ignore)
}

// Ask is Do for a query whose $1 is the argument as JSON. NULL comes back as the empty string.
func Ask[T any](ctx context.Context, s *Session, sql string, argument T) (rows [][]string, err error) {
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
