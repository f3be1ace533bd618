package source

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
)

// silenceLimit is how long the source may say nothing, although each report asks it for an answer.
const silenceLimit = 5 * time.Minute

// Stream is the changes of a slot. One goroutine may read it, while others report.
type Stream struct {
	conn      *Conn
	reporting sync.Mutex
	confirmed LSN
	change    Change
}

// Stream starts a slot's changes, from the transactions that commit at or after a position.
func (d *Database) Stream(ctx context.Context, slot string, from LSN) (*Stream, error) {
	conn, err := d.connectToReplicate(ctx)
	if err != nil {
		return nil, err
	}
	return conn.stream(ctx, slot, slot, from)
}

func (c *Conn) stream(ctx context.Context, slot, publication string, from LSN) (*Stream, error) {
	options := pglogrepl.StartReplicationOptions{
		Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "publication_names '" + publication + "'"},
	}
	if err := pglogrepl.StartReplication(ctx, c.pg, slot, from, options); err != nil {
		c.Close()
		return nil, failure(err)
	}
	return &Stream{conn: c, confirmed: from}, nil
}

// Close makes Next fail. Any goroutine may call it.
func (s *Stream) Close() { _ = s.conn.pg.Conn().Close() }

// Next returns a message of pgoutput or, with none, a position before which all has been sent.
// An insert, an update or a delete is a *Change, which lasts until the next call.
func (s *Stream) Next() (pglogrepl.Message, LSN, error) {
	for {
		if s.conn.pg.Frontend().ReadBufferLen() == 0 {
			_ = s.conn.pg.Conn().SetReadDeadline(time.Now().Add(silenceLimit))
		}
		received, err := s.conn.pg.Frontend().Receive()
		if err != nil {
			return nil, 0, failure(err)
		}
		switch received := received.(type) {
		case *pgproto3.CopyData:
			return s.parse(received.Data)
		case *pgproto3.ErrorResponse:
			return nil, 0, failure(pgconn.ErrorResponseToPgError(received))
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return nil, 0, pgerr.New(pgerr.AdminShutdown, "the source is shutting down").WithClass(pgerr.Retry)
		}
	}
}

func (s *Stream) parse(data []byte) (pglogrepl.Message, LSN, error) {
	if len(data) == 0 {
		return nil, 0, errDamaged
	}
	if data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		return nil, keepalive.ServerWALEnd, err
	}
	logged, err := pglogrepl.ParseXLogData(data[1:])
	if err != nil {
		return nil, 0, err
	}
	if len(logged.WALData) == 0 {
		return nil, 0, errDamaged
	}
	if isChange(logged.WALData[0]) {
		return &s.change, 0, s.change.decode(logged.WALData)
	}
	message, err := pglogrepl.Parse(logged.WALData)
	return message, 0, err
}

// Confirm lets the source forget what precedes a position. With 0 it only shows that the stream is still read.
func (s *Stream) Confirm(at LSN) error {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	s.confirmed = max(s.confirmed, at)
	report := pglogrepl.StandbyStatusUpdate{WALWritePosition: s.confirmed, ReplyRequested: at == 0}
	return failure(pglogrepl.SendStandbyStatusUpdate(context.Background(), s.conn.pg, report))
}
