package pgfamily

import (
	"encoding/hex"

	"copyfan/targets"
	"copyfan/targets/value"
)

// escaped are the bytes that need an escape, and escapes gives the letter that follows the backslash.
const escaped = "\\\t\n\r"

var escapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

// encoder writes batches in COPY's text format.
type encoder struct {
	joiner   *targets.Joiner // which leaves the bytea columns to it
	numbered bool
	rows     int64 // encoded so far, when numbered
	batch    *targets.Batch
}

func newEncoder(columns []targets.Column, numbered bool) *encoder {
	e := &encoder{joiner: targets.NewJoiner(len(columns), '\t', escaped), numbered: numbered}
	for i, c := range columns {
		e.joiner.Own[i] = c.Type.Is(value.Bytea)
	}
	return e
}

// start turns to a batch.
func (e *encoder) start(b *targets.Batch) {
	e.batch = b
	e.joiner.Start(b, 0)
}

// appendRows appends rows from the given one until dst holds limit bytes, and returns the next row.
func (e *encoder) appendRows(dst []byte, row, limit int) ([]byte, int) {
	b := e.batch
	for ; row < b.Len() && len(dst) < limit; row++ {
		for column := 0; column < b.Width; column++ {
			if dst, column = e.joiner.Append(dst, row, column); column < b.Width {
				dst = append(e.appendField(dst, row, column), '\t')
			}
		}
		if e.numbered {
			e.rows++
			dst = append(value.AppendInt(dst, e.rows), '\t')
			dst = append(value.AppendInt(dst, b.Lines[row]), '\t')
		}
		dst[len(dst)-1] = '\n'
	}
	return dst, row
}

func (e *encoder) appendField(dst []byte, row, column int) []byte {
	field, null, plain := e.joiner.Take(row, column)
	switch {
	case null:
		return append(dst, `\N`...)
	case e.joiner.Own[column]:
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
