package jsonin

import (
	"bytes"
	"io"
	"slices"

	"copyfan/internal/pgerr"
	"copyfan/proxy/copyfile/named"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Ignored is the column of a key that is not loaded.
const Ignored = -1

const maxArrayDimensions = 6 // of a PostgreSQL array

// Rows reads the lines of one file.
type Rows struct {
	stream  io.Closer
	lines   lines
	keys    keys
	whole   bool // the line itself is the value of the only column
	builder *named.Builder
	columns []column
	values  [][]byte // of the current line, by column; nil where it has none
}

// A column says how each kind of JSON value becomes text for a table's column, or for an element of it.
type column struct {
	isJSON, isArray, isBytea, isInteger, isFloat bool
	fromNumber, fromBool                         named.Conversion
}

// NewRows takes each key to the column that columnOf gives, or else, if that is nil, each line whole to the only
// column. A key that a line lacks is NULL. Close closes the stream.
func NewRows(stream io.ReadCloser, cfg named.Config, columnOf func(key string) (int, error)) *Rows {
	r := &Rows{stream: stream, keys: newKeys(columnOf), whole: columnOf == nil, builder: named.NewBuilder(cfg)}
	r.lines, r.values = newLines(stream, r.builder.MaxRowBytes), make([][]byte, len(cfg.Columns))
	for _, to := range cfg.Columns {
		element := to.Type
		element.Array = false
		c := column{isJSON: element.Is(value.JSON, value.JSONB), isArray: to.Type.Array, isBytea: element.Is(value.Bytea)}
		c.isInteger, c.isFloat = element.Is(value.Int2, value.Int4, value.Int8), element.Is(value.Float4, value.Float8)
		c.fromNumber = named.Convert(value.Type{Kind: value.Numeric}, element)
		c.fromBool = named.Convert(value.Type{Kind: value.Bool}, element)
		r.columns = append(r.columns, c)
	}
	return r
}

// Fill appends rows until the batch is full, and returns io.EOF after the last.
// With any error, the batch keeps the whole rows before it.
func (r *Rows) Fill(b *targets.Batch) (err error) {
	r.lines.source.awaitRoom = b.AwaitRoom
	for err == nil && !b.Full() {
		if err = r.nextValues(); err == nil {
			err = r.row(b)
		}
	}
	return err
}

// Close closes the stream.
func (r *Rows) Close() error {
	r.builder.Close()
	return r.stream.Close()
}

func (r *Rows) nextValues() error {
	clear(r.values)
	err := r.lines.next(r.place)
	if r.whole {
		r.values[0] = r.lines.text
	}
	return err
}

// place gives a line's n'th value to its column.
func (r *Rows) place(n int, key, written []byte) error {
	if r.whole {
		return nil
	}
	switch i, err := r.keys.find(&r.lines, n, key); {
	case err != nil || i == Ignored:
		return err
	case r.values[i] != nil:
		return r.lines.failure(pgerr.New(pgerr.DuplicateColumn, "the line has two values for column %q", r.builder.Columns[i].Name))
	default:
		r.values[i] = written
		return nil
	}
}

func (r *Rows) row(b *targets.Batch) error {
	for i, written := range r.values {
		if written == nil || written[0] == 'n' {
			b.AddNull()
		} else if text, ok := r.columns[i].plain(written); ok {
			r.builder.Add(b, i, text)
		} else {
			start := len(b.Data)
			data, err := r.appendValue(b.Data, &r.columns[i], written, 0)
			b.Data = data
			r.builder.End(b, i, start, err)
		}
	}
	return r.builder.EndRow(b, r.lines.number)
}

// plain returns the text of a value that needs no rewriting, as most do not.
func (c *column) plain(written []byte) (text []byte, ok bool) {
	switch first := written[0]; {
	case c.isArray || c.isBytea:
		return nil, false
	case c.isJSON:
		return written, true
	case first == '"':
		return written[1 : len(written)-1], bytes.IndexByte(written, '\\') < 0
	}
	return written, c.conversion(written) == nil
}

// conversion returns that of a value which is not a string, or nil.
func (c *column) conversion(written []byte) named.Conversion {
	switch first := written[0]; {
	case first == '{' || first == '[':
		return nil
	case first == 't' || first == 'f':
		return c.fromBool
	case c.fromNumber == nil, c.isInteger && isWhole(written):
		return nil
	case c.isFloat && !isWhole(written): // a float as its writer printed it, which rounds as in CSV
		return nil
	}
	return c.fromNumber
}

// isWhole reports whether a number has neither a point nor an exponent.
func isWhole(number []byte) bool {
	return !slices.ContainsFunc(number, func(c byte) bool { return c == '.' || c > '9' })
}

// appendValue appends a value that is inside so many arrays.
func (r *Rows) appendValue(dst []byte, c *column, written []byte, depth int) (_ []byte, err error) {
	start := len(dst)
	switch {
	case c.isArray && written[0] == '[' && depth <= maxArrayDimensions && (depth == 0 || !c.isJSON):
		return r.appendArray(dst, c, written, depth)
	case c.isArray && depth == 0 && written[0] == '"': // an array as PostgreSQL spells it
		return r.lines.splitter.AppendUnquoted(dst, written)
	case c.isArray && depth == 0:
		return append(dst, written...), pgerr.New(pgerr.InvalidTextRepresentation, "the JSON value is not an array")
	case c.isJSON:
		dst = append(dst, written...)
	case written[0] == '"':
		dst, err = r.lines.splitter.AppendUnquoted(dst, written)
	default:
		dst = append(dst, written...)
		if convert := c.conversion(written); convert != nil {
			dst, err = convert(dst, start)
		}
	}
	if err == nil && c.isBytea && len(dst) > start && !bytes.HasPrefix(dst[start:], []byte(`\x`)) {
		err = pgerr.New(pgerr.InvalidTextRepresentation, "the JSON value may be text or base64, and is not hexadecimal").
			WithHint(`Write bytes as PostgreSQL does, such as "\\x00ff", or load the field into a text column.`)
	}
	if depth > 0 {
		dst = r.builder.Quote(dst, start)
	}
	return dst, err
}

func (r *Rows) appendArray(dst []byte, c *column, written []byte, depth int) ([]byte, error) {
	dst = append(dst, '{')
	first := len(dst)
	err := r.lines.splitter.Split(written, func(_, element []byte) (err error) {
		if len(dst) > first {
			dst = append(dst, ',')
		}
		if element[0] == 'n' {
			dst = append(dst, "NULL"...)
		} else {
			dst, err = r.appendValue(dst, c, element, depth+1)
		}
		return err
	})
	return append(dst, '}'), err
}
