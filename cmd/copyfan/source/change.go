package source

import (
	"encoding/binary"
	"errors"

	"github.com/jackc/pglogrepl"
)

var errDamaged = errors.New("the source sent a damaged message")

// A Change is an insert, an update or a delete. pglogrepl allocates for each field of
// these, which is a third of a follower's work, so they are decoded here, in place.
type Change struct {
	kind pglogrepl.MessageType
	Leaf uint32
	// Before is empty in an update unless its key has changed, or is the whole row. After is empty in a delete.
	Before, After []Field
}

// A Field is a value as the server prints it, which is nil for NULL.
type Field struct {
	Printed []byte
	// Unchanged is set in place of a long value that an update has left as it was.
	Unchanged bool
}

// Type implements pglogrepl.Message.
func (c *Change) Type() pglogrepl.MessageType { return c.kind }

// Existed reports whether there was a row before.
func (c *Change) Existed() bool { return c.kind != pglogrepl.MessageTypeInsert }

func isChange(kind byte) bool { return kind == 'I' || kind == 'U' || kind == 'D' }

// decode reads a kind, a relation, and then tuples, each after a tag: N for a new one, and K or O for an old one.
func (c *Change) decode(data []byte) (err error) {
	if len(data) < 5 {
		return errDamaged
	}
	c.kind, c.Leaf = pglogrepl.MessageType(data[0]), binary.BigEndian.Uint32(data[1:])
	c.Before, c.After = c.Before[:0], c.After[:0]
	data = data[5:]
	if len(data) > 0 && (data[0] == 'K' || data[0] == 'O') {
		c.Before, data, err = decodeTuple(c.Before, data[1:])
	}
	switch {
	case err != nil || c.kind == pglogrepl.MessageTypeDelete:
	case len(data) > 0 && data[0] == 'N':
		c.After, _, err = decodeTuple(c.After, data[1:])
	default:
		err = errDamaged
	}
	return err
}

func decodeTuple(fields []Field, data []byte) (_ []Field, rest []byte, _ error) {
	if len(data) < 2 {
		return nil, nil, errDamaged
	}
	count, data := binary.BigEndian.Uint16(data), data[2:]
	for range count {
		switch {
		case len(data) > 0 && (data[0] == 'n' || data[0] == 'u'):
			fields, data = append(fields, Field{Unchanged: data[0] == 'u'}), data[1:]
		case len(data) >= 5 && data[0] == 't' && int64(binary.BigEndian.Uint32(data[1:])) <= int64(len(data)-5):
			end := 5 + int(binary.BigEndian.Uint32(data[1:]))
			fields, data = append(fields, Field{Printed: data[5:end]}), data[end:]
		default:
			return nil, nil, errDamaged
		}
	}
	return fields, data, nil
}
