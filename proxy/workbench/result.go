package workbench

import (
	"io"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/fanout/spool"
)

// heldBytes of a result wait in memory, and the rest in the spool.
const heldBytes = 1 << 20

// A Result is all that one run of a statement has said. It is held back, since the run may be one that is repeated.
type Result struct {
	Tag string

	scratch *spool.Dir
	file    *spool.File
	size    int64 // of the file
	rest    []byte
	failure error

	reader *pgproto3.Frontend
	read   int64
	notice func(*pgproto3.NoticeResponse)
}

func (r *Result) add(msg pgproto3.BackendMessage) error {
	if r.failure == nil {
		r.rest, r.failure = msg.Encode(r.rest)
	}
	if r.failure != nil || len(r.rest) < heldBytes {
		return r.failure
	}
	if r.file == nil {
		r.file, r.failure = r.scratch.Scratch()
	}
	if r.failure == nil {
		_, r.failure = r.file.Append(r.rest)
	}
	r.size, r.rest = r.size+int64(len(r.rest)), r.rest[:0]
	return r.failure
}

// Read gives the messages as they are on the wire.
func (r *Result) Read(p []byte) (n int, err error) {
	switch inMemory := r.read - r.size; {
	case inMemory < 0:
		n = int(min(int64(len(p)), -inMemory))
		err = r.file.ReadAt(p[:n], r.read)
	case inMemory < int64(len(r.rest)):
		n = copy(p, r.rest[inMemory:])
	default:
		err = io.EOF
	}
	r.read += int64(n)
	return n, err
}

// Next returns the next message that holds data, or io.EOF. It sends the client the notices before that.
func (r *Result) Next() (pgproto3.BackendMessage, error) {
	if r.reader == nil {
		if err := r.add(&pgproto3.NoData{}); err != nil { // which marks the end
			return nil, err
		}
		r.reader = pgproto3.NewFrontend(r, nil)
	}
	for r.failure == nil {
		switch msg, err := r.reader.Receive(); m := msg.(type) {
		case *pgproto3.NoticeResponse:
			r.notice(m)
		case *pgproto3.NoData:
			r.failure = io.EOF
		default:
			return msg, err
		}
	}
	return nil, r.failure
}

// Drain sends the client the notices alone, and closes the Result.
func (r *Result) Drain() {
	for _, err := r.Next(); err == nil; {
		_, err = r.Next()
	}
	r.Close()
}

// Close frees the file. A nil Result has none.
func (r *Result) Close() {
	if r != nil && r.file != nil {
		r.file.Remove()
		r.file = nil
	}
}
