package reply

import (
	"bufio"
	"encoding/binary"
	"io"
	"os"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
)

// Held are the rows that an Execute with a limit has yet to send. They wait
// in a temporary file that has no name, so memory stays flat and nothing is left behind.
type Held struct {
	file    *os.File
	writer  *bufio.Writer
	reader  *bufio.Reader
	message []byte
}

func holdingFailed(err error) error {
	if err == nil {
		return nil
	}
	return pgerr.New(pgerr.IOError, "could not hold a portal's rows in a temporary file: %v", err).WithHint("Fetch all the rows at once, or set TMPDIR for copyfan.")
}

// Add holds one more row.
func (h *Held) Add(row *pgproto3.DataRow) (err error) {
	if h.file == nil {
		if h.file, err = os.CreateTemp("", "copyfan-portal-"); err != nil {
			return holdingFailed(err)
		}
		h.writer = bufio.NewWriter(h.file)
		if err := os.Remove(h.file.Name()); err != nil {
			return holdingFailed(err)
		}
	}
	if h.message, err = row.Encode(h.message[:0]); err == nil {
		_, err = h.writer.Write(h.message)
	}
	return holdingFailed(err)
}

// Replay sends the next rows, up to limit unless that is 0, and counts them.
func (h *Held) Replay(limit int64, send func(*pgproto3.DataRow) error) (sent int64, err error) {
	if h.file == nil {
		return 0, nil
	}
	if h.reader == nil {
		if err := h.writer.Flush(); err != nil {
			return 0, holdingFailed(err)
		}
		h.reader = bufio.NewReader(io.NewSectionReader(h.file, 0, 1<<62))
	}
	var row pgproto3.DataRow
	for ; limit == 0 || sent < limit; sent++ {
		if err := h.next(&row); err == io.EOF {
			break
		} else if err != nil {
			return sent, holdingFailed(err)
		}
		if err := send(&row); err != nil {
			return sent, err
		}
	}
	return sent, nil
}

func (h *Held) next(row *pgproto3.DataRow) error {
	var header [5]byte
	if _, err := io.ReadFull(h.reader, header[:]); err != nil {
		return err
	}
	h.message = append(h.message[:0], make([]byte, binary.BigEndian.Uint32(header[1:])-4)...)
	if _, err := io.ReadFull(h.reader, h.message); err != nil {
		return io.ErrUnexpectedEOF
	}
	return row.Decode(h.message)
}

// Close frees the file.
func (h *Held) Close() {
	if h.file != nil {
		_ = h.file.Close()
	}
}
