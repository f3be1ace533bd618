package pgfamily

import (
	"bytes"
	"encoding/hex"
	"strconv"

	"copyfan/targets"
	"copyfan/targets/value"
)

// escaped are the bytes that need an escape, and escapes gives the letter that follows the backslash.
const escaped = "\\\t\n\r"

var escapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

// shortBytes is the longest field that is copied with no call and no loop.
const shortBytes = 48

// encoder writes batches in COPY's text format.
type encoder struct {
	binary   []bool // by column
	numbered bool
	rows     int64 // encoded so far, when numbered

	batch *targets.Batch
	// next is where each of the escaped bytes next is in the batch's slab, or else its length.
	// Vectorised searches for them cost far less than a look at each byte.
	next     [len(escaped)]int
	plainEnd int // the least of next
}

func newEncoder(columns []targets.Column, numbered bool) *encoder {
	e := &encoder{binary: make([]bool, len(columns)), numbered: numbered}
	for i, c := range columns {
		e.binary[i] = c.Type.Is(value.Bytea)
	}
	return e
}

// start turns to a batch.
func (e *encoder) start(b *targets.Batch) {
	e.batch, e.next = b, [...]int{-1, -1, -1, -1}
	e.seek(0)
}

// seek finds the first byte from a place on that needs an escape.
func (e *encoder) seek(from int) {
	rest := e.batch.Data[from:]
	for i := range e.next {
		if e.next[i] >= from {
			continue
		}
		if n := bytes.IndexByte(rest, escaped[i]); n >= 0 {
			e.next[i] = from + n
		} else {
			e.next[i] = from + len(rest)
		}
	}
	e.plainEnd = min(e.next[0], e.next[1], e.next[2], e.next[3])
}

// appendRows appends rows from the given one until dst holds limit bytes, and returns the next row.
func (e *encoder) appendRows(dst []byte, row, limit int) ([]byte, int) {
	b := e.batch
	for ; row < b.Len() && len(dst) < limit; row++ {
		for column := 0; column < b.Width; column++ {
			if dst, column = e.appendShortFields(dst, row, column); column < b.Width {
				dst = append(e.appendField(dst, row, column), '\t')
			}
		}
		if e.numbered {
			e.rows++
			dst = append(strconv.AppendInt(dst, e.rows, 10), '\t')
			dst = append(strconv.AppendInt(dst, b.Lines[row], 10), '\t')
		}
		dst[len(dst)-1] = '\n'
	}
	return dst, row
}

// appendShortFields appends a row's fields from a column on, each with its tab, for as long as they
// are short and need no escape. It returns the column that stopped it. It copies more than
// each field, which the next then overwrites.
func (e *encoder) appendShortFields(dst []byte, row, column int) ([]byte, int) {
	b := e.batch
	first := row * b.Width
	data, ends, start := b.Data, b.Ends[first:first+b.Width], 0
	if first+column > 0 {
		start = int(b.Ends[first+column-1])
	}
	binary, plainEnd := e.binary[:len(ends)], min(e.plainEnd, len(data)-shortBytes)
	out, at := dst[:cap(dst)], len(dst)
	for ; column < len(ends); column++ {
		end := int(ends[column])
		size := end - start
		if uint(size-1) >= shortBytes || end > plainEnd || binary[column] || at+shortBytes >= len(out) {
			break
		}
		to, from := (*[shortBytes + 1]byte)(out[at:]), (*[shortBytes]byte)(data[start:])
		*(*[16]byte)(to[:]) = [16]byte(from[:])
		*(*[16]byte)(to[16:]) = [16]byte(from[16:])
		*(*[16]byte)(to[32:]) = [16]byte(from[32:])
		to[size] = '\t'
		at, start = at+size+1, end
	}
	return out[:at], column
}

func (e *encoder) appendField(dst []byte, row, column int) []byte {
	field, null := e.batch.Field(row, column)
	end := int(e.batch.Ends[row*e.batch.Width+column])
	plain := end <= e.plainEnd
	if !plain {
		e.seek(end)
	}
	switch {
	case null:
		return append(dst, `\N`...)
	case e.binary[column]:
		return hex.AppendEncode(append(dst, `\\x`...), field)
	case plain:
		return append(dst, field...)
	}
	from := 0
	for i, c := range field {
		if letter := escapes[c]; letter != 0 {
			dst = append(append(dst, field[from:i]...), '\\', letter)
			from = i + 1
		}
	}
	return append(dst, field[from:]...)
}
