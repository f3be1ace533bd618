package bench

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/conformance/rig"
)

// A sink speaks PostgreSQL's protocol. It counts the rows of each write, waits for slowWrite and drops them, so that
// neither rows nor connections cost this machine's CPU, as they would not with a real cluster. PostgreSQL answers the rest.
type sink struct {
	rows    atomic.Int64 // committed
	refused atomic.Int64
	places  chan struct{} // one for each write that it takes at once
	refuses bool

	mu      sync.Mutex
	catalog *pgconn.PgConn
}

// A capacityLimit is how many writes a sink takes at once. Others queue, unless it refuses them.
type capacityLimit struct {
	writes  int
	refuses bool
}

var unlimited = capacityLimit{writes: 10_000}

// onSink is a dsql target with so much added to each round trip.
func onSink(latency time.Duration, limit capacityLimit) func(*trial) *store {
	return func(t *trial) *store {
		k := &sink{places: make(chan struct{}, limit.writes), refuses: limit.refuses}
		k.catalog = rig.Connect(t, onPostgres("dsql", 0)(t).url).PgConn()
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		t.check(err)
		t.Cleanup(func() { _ = listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go k.serve(conn, latency)
			}
		}()
		// The option is what tells copyfan that this is a cluster.
		url := fmt.Sprintf("postgres://postgres:%s@%s/postgres?sslmode=disable&options=-c%%20amzn-cluster-id%%3Dsink", rig.Password, listener.Addr())
		return &store{
			config: fmt.Sprintf("{type: dsql, url: %q}", url), url: url,
			empty: func() { k.rows.Store(0) }, count: func() int { return int(k.rows.Load()) },
			refused: func() int { return int(k.refused.Load()) },
		}
	}
}

// loginTrips are those of TCP, TLS and a password.
const loginTrips = 5

type sinkSession struct {
	*pgproto3.Backend
	*sink
	latency time.Duration
	status  byte
	pending int // rows
}

func (s *sinkSession) answer(last pgproto3.BackendMessage) error {
	s.Send(last)
	time.Sleep(s.latency)
	return s.Flush()
}

func (s *sinkSession) complete(tag string) {
	s.Send(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
}

func (k *sink) serve(conn net.Conn, latency time.Duration) {
	defer conn.Close()
	s := &sinkSession{Backend: pgproto3.NewBackend(conn, conn), sink: k, latency: latency, status: 'I'}
	_, err := s.ReceiveStartupMessage()
	time.Sleep((loginTrips - 1) * latency)
	s.Send(&pgproto3.AuthenticationOk{})
	for err == nil {
		if s.status == 'I' {
			k.rows.Add(int64(s.pending))
			s.pending = 0
		}
		_ = s.answer(&pgproto3.ReadyForQuery{TxStatus: s.status}) // the next read fails too
		message, _ := s.Receive()
		query, ok := message.(*pgproto3.Query)
		if !ok {
			return
		}
		err = k.query(s, query.String)
	}
}

func (k *sink) query(s *sinkSession, sql string) error {
	if rest, ok := strings.CutPrefix(sql, "BEGIN; "); ok {
		s.complete("BEGIN")
		s.status, sql = 'T', rest
	}
	switch {
	case sql == "COMMIT", sql == "ROLLBACK":
		if s.status = 'I'; sql == "ROLLBACK" {
			s.pending = 0
		}
		s.complete(sql)
	case strings.HasPrefix(sql, "SET "):
		s.complete("SET")
	case strings.HasPrefix(sql, "INSERT INTO copyfan_markers"):
		s.complete("INSERT 0 1")
	case strings.HasPrefix(sql, "INSERT INTO "+table):
		s.write("INSERT 0", strings.Count(sql, "),(")+1)
	case strings.HasPrefix(sql, "COPY "):
		return s.copyIn()
	default:
		k.forward(s, sql)
	}
	return nil
}

func (s *sinkSession) write(tag string, rows int) {
	select {
	case s.places <- struct{}{}:
	default:
		if s.refuses {
			s.refused.Add(int64(rows))
			s.Send(&pgproto3.ErrorResponse{Severity: "ERROR", Code: "53400", Message: "throttled"})
			return
		}
		s.places <- struct{}{}
	}
	time.Sleep(slowWrite)
	<-s.places
	s.pending += rows
	s.complete(fmt.Sprint(tag, " ", rows))
}

func (s *sinkSession) copyIn() error {
	_ = s.answer(&pgproto3.CopyInResponse{}) // the next read fails too
	for rows := 0; ; {
		message, err := s.Receive()
		switch m := message.(type) {
		case *pgproto3.CopyData:
			rows += bytes.Count(m.Data, []byte("\n"))
		case *pgproto3.CopyDone:
			s.write("COPY", rows)
			return nil
		default:
			return fmt.Errorf("a COPY ended with %T: %w", m, err)
		}
	}
}

func (k *sink) forward(s *sinkSession, sql string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	wire := k.catalog.Frontend()
	wire.Send(&pgproto3.Query{String: sql})
	for err := wire.Flush(); err == nil; {
		var message pgproto3.BackendMessage
		if message, err = wire.Receive(); err != nil || is[*pgproto3.ReadyForQuery](message) {
			return
		}
		s.Send(message)
	}
}
