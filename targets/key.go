package targets

import (
	"encoding/binary"

	"copyfan/targets/value"
)

// A Key is some fields of a batch's rows.
type Key struct {
	Columns []Column
	At      []int // where each of those is in a row

	bytes []byte
}

// KeyAt returns the key that some of a batch's columns make.
func KeyAt(columns []Column, at []int) *Key {
	key := &Key{At: at}
	for _, i := range at {
		key.Columns = append(key.Columns, columns[i])
	}
	return key
}

// Of returns bytes that are equal where PostgreSQL finds the keys equal, or nil if a field is NULL. They last until the next call.
func (k *Key) Of(b *Batch, row int) []byte {
	k.bytes = k.bytes[:0]
	for n, i := range k.At {
		field, null := b.Field(row, i)
		if null {
			return nil
		}
		start := len(k.bytes)
		k.bytes = value.AppendKey(k.bytes, &k.Columns[n].Type, field)
		k.bytes = binary.BigEndian.AppendUint32(k.bytes, uint32(len(k.bytes)-start)) // keeps ("ab", "c") apart from ("a", "bc")
	}
	return k.bytes
}
