package reply

import (
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
	"copyfan/proxy/charset"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Shape is the columns of a statement's result. The zero Shape is that of a statement with none.
type Shape struct {
	Columns []targets.Column
	// Fields, when set, describe the columns in a real PostgreSQL's own terms.
	Fields []pgproto3.FieldDescription
}

// Relayed is the shape of a result that is passed on as it comes.
func Relayed(fields []pgproto3.FieldDescription) Shape {
	if fields == nil {
		return Shape{}
	}
	return Shape{Columns: make([]targets.Column, len(fields)), Fields: fields}
}

// Equal reports whether a client that was told of one shape can read rows of the other.
func (a Shape) Equal(b Shape) bool {
	return slices.EqualFunc(a.Fields, b.Fields, func(a, b pgproto3.FieldDescription) bool { return a.DataTypeOID == b.DataTypeOID }) &&
		slices.EqualFunc(a.Columns, b.Columns, func(a, b targets.Column) bool { return a.Name == b.Name && a.Type.OID() == b.Type.OID() })
}

// Describe sends RowDescription, or NoData. With nil formats all are text.
func (w *Writer) Describe(shape Shape, formats []int16) {
	if shape.Columns == nil {
		w.conn.Send(&pgproto3.NoData{})
		return
	}
	fields := slices.Clone(shape.Fields)
	for _, c := range shape.Columns[len(fields):] {
		fields = append(fields, pgproto3.FieldDescription{
			Name: []byte(w.toClient(c.Name)), DataTypeOID: c.Type.OID(), DataTypeSize: c.Type.Size(), TypeModifier: c.Type.Typmod(),
		})
	}
	for i, format := range formats {
		fields[i].Format = format
	}
	w.conn.Send(&pgproto3.RowDescription{Fields: fields})
}

// Row sends one row of a result, and fails once the client has gone.
func (w *Writer) Row(row *pgproto3.DataRow) error {
	w.conn.Send(row)
	return w.conn.Broken()
}

// Encoder returns a function that turns batches of canonical values into DataRow messages for send.
func (w *Writer) Encoder(columns []targets.Column, formats []int16, send func(*pgproto3.DataRow) error) func(*targets.Batch) error {
	return (&encoder{client: w, columns: columns, formats: formats, send: send}).write
}

type encoder struct {
	client  *Writer
	columns []targets.Column
	formats []int16
	send    func(*pgproto3.DataRow) error

	row     pgproto3.DataRow
	scratch []byte
}

func (e *encoder) write(b *targets.Batch) error {
	if e.scratch == nil {
		e.scratch = make([]byte, 0, 256) // never nil, so that an empty value is not NULL
	}
	if !slices.Contains(e.formats, pgproto3.BinaryFormat) || slices.Contains(e.formats, pgproto3.TextFormat) {
		if err := e.client.CheckIntervalStyle(e.columns); err != nil {
			return err
		}
	}
	for row := range b.Len() {
		e.row.Values, e.scratch = e.row.Values[:0], e.scratch[:0]
		for column := range e.columns {
			field, null := b.Field(row, column)
			var encoded []byte
			if !null {
				var err error
				if encoded, err = e.encode(column, field); err != nil {
					return err
				}
			}
			e.row.Values = append(e.row.Values, encoded)
		}
		if err := e.send(&e.row); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) encode(column int, field []byte) (encoded []byte, err error) {
	t, settings, start := &e.columns[column].Type, e.client.settings(), len(e.scratch)
	inBinary := e.formats != nil && e.formats[column] == pgproto3.BinaryFormat
	if !inBinary {
		e.scratch = value.AppendText(e.scratch, t, field, &settings.Format)
	} else if e.scratch, err = value.AppendBinary(e.scratch, t, field); err != nil {
		return nil, err
	}
	encoded = e.scratch[start:]
	holdsText := slices.Contains([]value.Kind{value.Text, value.Varchar, value.Char, value.JSON, value.JSONB, value.Enum, value.Other}, t.Kind)
	if !holdsText || len(encoded) == 0 || settings.Encoding.IsUTF8() {
		return encoded, nil
	}
	if inBinary && t.Array {
		if charset.ASCIIPrefix(field) < len(field) {
			return nil, pgerr.Unsupported("binary arrays of text in a client_encoding other than UTF8", "Ask for the text format, or SET client_encoding = 'UTF8'.")
		}
		return encoded, nil
	}
	return settings.Encoding.FromUTF8(encoded)
}

// CheckIntervalStyle refuses to print intervals for a client that would read them in another style.
func (w *Writer) CheckIntervalStyle(columns []targets.Column) error {
	_, style, _ := w.settings().Get("intervalstyle")
	if style != "postgres" && slices.ContainsFunc(columns, func(c targets.Column) bool { return c.Type.Kind == value.Interval }) {
		return pgerr.Unsupported("printing intervals with IntervalStyle "+style, "SET IntervalStyle = postgres.")
	}
	return nil
}
