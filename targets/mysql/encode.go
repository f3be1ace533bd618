package mysql

import (
	"bytes"
	"encoding/hex"
	"strconv"

	"copyfan/targets"
	"copyfan/targets/sqltext"
	"copyfan/targets/value"
)

// plain spells names, and strings that belong to no column.
var plain = sqltext.Dialect{Quote: "`", Literal: func(_ *targets.Column, text []byte) string { return string(appendQuoted(nil, text)) }}

var zero, one = []byte("0"), []byte("1")

// spell returns a canonical value in MySQL's spelling, unescaped. It is a part of field or
// else lies in *scratch, which may be nil.
func (c *column) spell(scratch *[]byte, field []byte) []byte {
	if c.Type.Array {
		return field
	}
	switch {
	case c.Type.Kind == value.Bool:
		if field[0] == 't' {
			return one
		}
		return zero
	case c.Type.Kind == value.Char:
		return bytes.TrimRight(field, " ")
	case c.Type.Kind == value.TimestampTZ:
		return bytes.TrimSuffix(field, []byte("+00"))
	case c.storage != asFloat && (c.storage != asJSON || !c.misreadsDoubles):
		return field
	}
	if scratch == nil {
		scratch = new([]byte)
	}
	if c.storage == asJSON {
		*scratch = appendRespelled((*scratch)[:0], field)
	} else {
		// MySQL reads a FLOAT as a double first: 3.4028235e38 would be out of range, and 0.1 unequal.
		f, _ := strconv.ParseFloat(string(field), 32)
		*scratch = strconv.AppendFloat((*scratch)[:0], f, 'e', -1, 64)
	}
	return *scratch
}

// appendLiteral appends a canonical value as SQL.
func (c *column) appendLiteral(dst []byte, scratch *[]byte, field []byte) []byte {
	text := c.spell(scratch, field)
	switch c.storage {
	case asInteger, asYear, asDecimal:
		return append(dst, text...)
	case asBinary:
		return append(hex.AppendEncode(append(dst, "x'"...), text), '\'')
	case asBits:
		dst = append(dst, 'b')
	default:
	}
	if c.shifted {
		return append(appendQuoted(append(dst, shiftHead...), text), shiftTail...)
	}
	return appendQuoted(dst, text)
}

// escapes gives the letter that follows a backslash in place of a byte.
type escapes [256]byte

var (
	sqlEscapes  = escapes{'\\': '\\', '\'': '\'', 0: '0'} // the session's sql_mode allows backslash escapes
	fileEscapes = escapes{'\\': '\\', '\t': 't', '\n': 'n'}
)

func (e *escapes) append(dst, text []byte) []byte {
	done := 0
	for i, c := range text {
		if letter := e[c]; letter != 0 {
			dst, done = append(append(dst, text[done:i]...), '\\', letter), i+1
		}
	}
	return append(dst, text[done:]...)
}

func appendQuoted(dst, text []byte) []byte {
	return append(sqlEscapes.append(append(dst, '\''), text), '\'')
}

// appendTuple appends a row as INSERT takes it.
func (p *plan) appendTuple(dst []byte, scratch *[]byte, b *targets.Batch, row int) []byte {
	dst = append(dst, '(')
	for i := range p.columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		if field, null := b.Field(row, i); null {
			dst = append(dst, "NULL"...)
		} else {
			dst = p.columns[i].appendLiteral(dst, scratch, field)
		}
	}
	return append(dst, ')')
}

// appendLine appends a row as LOAD DATA takes it.
func (p *plan) appendLine(dst []byte, scratch *[]byte, b *targets.Batch, row int) []byte {
	for i := range p.columns {
		c := &p.columns[i]
		switch field, null := b.Field(row, i); {
		case null:
			dst = append(dst, `\N`...)
		case c.storage == asInteger || c.storage == asDecimal || c.storage == asTemporal:
			dst = append(dst, c.spell(scratch, field)...)
		default:
			dst = fileEscapes.append(dst, c.spell(scratch, field))
		}
		dst = append(dst, '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst
}
