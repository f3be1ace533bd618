package copyin

import (
	"bytes"
	"encoding/binary"

	"copyfan/targets"
	"copyfan/targets/value"
)

// Encoder writes canonical rows as the data of a COPY TO. PostgreSQL sends the
// header, each row and the trailer as one CopyData message each.
type Encoder struct {
	cfg        Config
	forceQuote []bool
	// escapes holds, for text, the letter that follows a backslash in place of each
	// byte; for CSV, any mark on the bytes that make a value need quotes.
	escapes [256]byte
	scratch []byte
	joiner  *targets.Joiner // for the text format in UTF-8
}

// NewEncoder takes options from ParseOutputOptions.
func NewEncoder(cfg Config) (*Encoder, error) {
	cfg.fillDefaults()
	forceQuote, err := cfg.Options.ForceQuote.resolve("FORCE_QUOTE", &cfg)
	if err != nil {
		return nil, err
	}
	e, o := &Encoder{cfg: cfg, forceQuote: forceQuote}, &cfg.Options
	e.escapes[o.Delimiter], e.escapes['\n'], e.escapes['\r'] = o.Delimiter, 'n', 'r'
	if o.Format == CSV {
		e.escapes[o.Quote] = o.Quote
	} else {
		e.escapes['\\'], e.escapes['\b'], e.escapes['\f'], e.escapes['\t'], e.escapes['\v'] = '\\', 'b', 'f', 't', 'v'
	}
	if o.Format == Text && o.Encoding.IsUTF8() && len(cfg.Columns) > 0 {
		e.joiner = targets.NewJoiner(len(cfg.Columns), o.Delimiter, "\\\b\f\n\r\t\v"+string(o.Delimiter))
		for i, column := range cfg.Columns {
			e.joiner.Own[i] = !column.Type.Is(value.Text)
		}
	}
	return e, nil
}

// AppendHeader appends what comes before the rows, which may be nothing.
func (e *Encoder) AppendHeader(dst []byte) ([]byte, error) {
	switch {
	case e.cfg.Options.Format == Binary:
		return binary.BigEndian.AppendUint64(append(dst, binarySignature...), 0), nil // no flags, no extension
	case e.cfg.Options.Header == NoHeader:
		return dst, nil
	}
	start := len(dst)
	for i, column := range e.cfg.Columns {
		if i > 0 {
			dst = append(dst, e.cfg.Options.Delimiter)
		}
		dst = e.appendField(dst, []byte(column.Name), false)
	}
	return e.endLine(dst, start)
}

// AppendRow appends one row of a batch.
func (e *Encoder) AppendRow(dst []byte, b *targets.Batch, row int) ([]byte, error) {
	if e.cfg.Options.Format == Binary {
		return e.appendBinaryRow(dst, b, row)
	}
	start := len(dst)
	for i := range e.cfg.Columns {
		if i > 0 {
			dst = append(dst, e.cfg.Options.Delimiter)
		}
		if canonical, null := b.Field(row, i); null && b.Defaults.Has(row*b.Width+i) {
			dst = append(dst, e.cfg.Options.Default...)
		} else {
			dst = e.appendValue(dst, i, canonical, null)
		}
	}
	return e.endLine(dst, start)
}

// AppendRows is AppendRow for a whole batch. It is quicker for columns of text in the text format.
func (e *Encoder) AppendRows(dst []byte, b *targets.Batch) (_ []byte, err error) {
	if e.joiner == nil || !b.Defaults.Empty() {
		for row := 0; row < b.Len() && err == nil; row++ {
			dst, err = e.AppendRow(dst, b, row)
		}
		return dst, err
	}
	e.joiner.Start(b, 0)
	for row := range b.Len() {
		for column := 0; column < b.Width; column++ {
			if dst, column = e.joiner.Append(dst, row, column); column < b.Width {
				canonical, null, _ := e.joiner.Take(row, column)
				dst = append(e.appendValue(dst, column, canonical, null), e.cfg.Options.Delimiter)
			}
		}
		dst[len(dst)-1] = '\n'
	}
	return dst, nil
}

func (e *Encoder) appendValue(dst []byte, column int, canonical []byte, null bool) []byte {
	if null {
		return append(dst, e.cfg.Options.Null...)
	}
	e.scratch = value.AppendText(e.scratch[:0], &e.cfg.Columns[column].Type, canonical, e.cfg.Settings)
	return e.appendField(dst, e.scratch, e.forceQuote[column])
}

// AppendTrailer appends what comes after the rows, which may be nothing.
func (e *Encoder) AppendTrailer(dst []byte) []byte {
	if e.cfg.Options.Format == Binary {
		return append(dst, 0xff, 0xff)
	}
	return dst
}

// endLine ends the line that began at start, and puts it in the output's encoding.
func (e *Encoder) endLine(dst []byte, start int) ([]byte, error) {
	line, err := e.cfg.Options.Encoding.FromUTF8(dst[start:])
	return append(append(dst[:start], line...), '\n'), err
}

func (e *Encoder) appendField(dst, text []byte, forceQuote bool) []byte {
	o := &e.cfg.Options
	if o.Format == Text {
		for {
			run := e.plainRun(text)
			if dst = append(dst, text[:run]...); run == len(text) {
				return dst
			}
			dst, text = append(dst, '\\', e.escapes[text[run]]), text[run+1:]
		}
	}
	ambiguous := string(text) == o.Null || len(e.cfg.Columns) == 1 && string(text) == endMarker
	if !forceQuote && !ambiguous && e.plainRun(text) == len(text) {
		return append(dst, text...)
	}
	dst = append(dst, o.Quote)
	for {
		var run int
		if dst, run = appendUntil(dst, text, o.Quote, o.Escape); run == len(text) {
			return append(dst, o.Quote)
		}
		dst, text = append(dst, o.Escape, text[run]), text[run+1:]
	}
}

func (e *Encoder) plainRun(text []byte) int {
	for i, c := range text {
		if e.escapes[c] != 0 {
			return i
		}
	}
	return len(text)
}

func (e *Encoder) appendBinaryRow(dst []byte, b *targets.Batch, row int) ([]byte, error) {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(e.cfg.Columns)))
	for i := range e.cfg.Columns {
		canonical, null := b.Field(row, i)
		if null {
			dst = append(dst, 0xff, 0xff, 0xff, 0xff)
			continue
		}
		data, err := e.binaryValue(&e.cfg.Columns[i].Type, canonical)
		if err != nil {
			return nil, err
		}
		dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(data))), data...)
	}
	return dst, nil
}

// binaryValue returns a value's binary form, with any text in the client's encoding.
func (e *Encoder) binaryValue(t *value.Type, canonical []byte) (data []byte, err error) {
	if e.scratch, err = value.AppendBinary(e.scratch[:0], t, canonical); err != nil || e.cfg.Encoding.IsUTF8() {
		return e.scratch, err
	}
	switch t.Kind {
	case value.Text, value.Varchar, value.Char, value.JSON, value.JSONB, value.Enum, value.Other:
		if t.Array {
			return e.recodeElements(e.scratch)
		}
		return e.cfg.Encoding.FromUTF8(e.scratch)
	default:
		return e.scratch, nil
	}
}

// recodeElements converts the elements of a binary array of text.
func (e *Encoder) recodeElements(array []byte) ([]byte, error) {
	header := 12 + 8*int(binary.BigEndian.Uint32(array)) // three words, and two for each dimension
	out := bytes.Clone(array[:header])
	for rest := array[header:]; len(rest) > 0; {
		size := int(int32(binary.BigEndian.Uint32(rest)))
		if size == nullSize {
			out, rest = append(out, rest[:4]...), rest[4:]
			continue
		}
		element, err := e.cfg.Encoding.FromUTF8(rest[4 : 4+size])
		if err != nil {
			return nil, err
		}
		out, rest = append(binary.BigEndian.AppendUint32(out, uint32(len(element))), element...), rest[4+size:]
	}
	return out, nil
}
