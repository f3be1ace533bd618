package copyin

import (
	"cmp"
	"io"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// textHeader reads the header line of text or CSV data, if there is one.
func (d *Decoder) textHeader() error {
	header := d.cfg.Options.Header
	if header == NoHeader {
		return nil
	}
	row, err := d.lines.next()
	// A blank line can be a header that nobody checks, and skipping it would cost the first row.
	for header == MatchHeader && err == nil && d.isBlank(row) {
		d.blank++
		row, err = d.lines.next()
	}
	if err != nil && err != io.EOF {
		return d.readFailure(err)
	}
	d.header = d.readHeading(row, d.cfg.Options.Delimiter)
	if header == MatchHeader {
		if mismatch := d.matchHeader(row); mismatch != nil {
			e := d.locate(mismatch, "", row)
			e.Hint = cmp.Or(d.layoutHint(row, nil), d.header.orderHint(), "HEADER MATCH needs the first line to name the COPY's columns, in order. "+
				"Remove any title above it, or list the columns in the file's order.")
			return e
		}
	}
	return err
}

func (d *Decoder) matchHeader(row []byte) error {
	count, err := d.splitter.split(row, d.lines.plain)
	if err != nil {
		return err
	}
	if count != len(d.cfg.Columns) {
		return badFormat("wrong number of fields in header line: got %d, expected %d", count, len(d.cfg.Columns))
	}
	for i, column := range d.cfg.Columns {
		const mismatch = "column name mismatch in header line field %d: got "
		switch f := d.splitter.fields[i]; {
		case f.kind == nullField:
			return badFormat(mismatch+`null value ("%s"), expected "%s"`, i+1, d.cfg.Options.Null, column.Name)
		case string(f.text) != column.Name:
			return badFormat(mismatch+`"%s", expected "%s"`, i+1, f.text, column.Name)
		}
	}
	return nil
}

// isBlank reports whether a line cannot be a row. With one column, an empty line is a value.
func (d *Decoder) isBlank(row []byte) bool { return len(row) == 0 && len(d.parsers) > 1 }

// textRow reads one line of text or CSV data.
func (d *Decoder) textRow(b *targets.Batch) error {
	row, err := d.lines.next()
	if err != nil {
		return d.readFailure(err)
	}
	if d.isBlank(row) {
		d.blank++
		return nil
	}
	d.rows++
	if d.lines.plain && d.plainRow(b, row) {
		return nil
	}
	count, err := d.splitter.split(row, d.lines.plain)
	if err != nil {
		return d.rowFailure(err, row, len(d.parsers))
	}
	if count > len(d.parsers) && len(row) > 0 {
		return d.rowFailure(badFormat("extra data after last expected column"), row, count)
	}

	for i, parser := range d.parsers[:min(count, len(d.parsers))] {
		f := &d.splitter.fields[i]
		switch {
		case f.kind == defaultField:
			b.AddDefault()
		case f.kind == nullField && !d.forceNotNull[i], f.kind == valueField && d.forceNull[i] && string(f.text) == d.cfg.Options.Null:
			b.AddNull()
		default:
			data, err := parser.Text(b.Data, f.text)
			if err != nil {
				b.Truncate(b.Len())
				return d.valueFailure(err, row, i)
			}
			b.Data = data
			b.EndField()
		}
	}
	if count < len(d.parsers) {
		return d.rowFailure(badFormat(`missing data for column "%s"`, d.cfg.Columns[count].Name), row, count)
	}
	b.EndRow(d.lines.number)
	return nil
}

// skippableRow is textRow under ON_ERROR ignore.
func (d *Decoder) skippableRow(b *targets.Batch) error {
	skipped, rounded := d.skipped, d.Rounded()
	err := d.textRow(b)
	if d.skipped > skipped {
		d.roundedElse -= d.Rounded() - rounded
	}
	return err
}

// plainRow is the short way for a row with no quote or escape. It leaves anything
// unusual, and every error, to the full way.
func (d *Decoder) plainRow(b *targets.Batch, row []byte) bool {
	const longFieldBytes = 256 // past this, a search for each field is quicker
	ends, null := d.fieldEnds, d.cfg.Options.Null
	if len(row) >= longFieldBytes*len(ends) || cap(row)-len(row) < blockBytes || !findAll(ends[:len(ends)-1], row, d.cfg.Options.Delimiter) {
		return false
	}
	ends[len(ends)-1] = len(row)
	data, start := b.Data, 0
	for i, parser := range d.parsers {
		text := row[start:ends[i]]
		start = ends[i] + 1
		var err error
		if string(text) == null {
			b.Nulls.Set(len(b.Ends))
		} else if parser.IsCanonical(text) {
			data = appendField(data, text)
		} else if data, err = parser.Respell(data, text); err != nil {
			b.Truncate(b.Len())
			return false
		}
		b.Ends = append(b.Ends, uint32(len(data)))
	}
	b.Data = data
	b.EndRow(d.lines.number)
	return true
}

// rowFailure describes a row that has the wrong shape.
func (d *Decoder) rowFailure(err error, row []byte, count int) error {
	e := d.locate(err, "", row)
	if e.Message == strayQuote { // it may have joined the lines that follow to its own
		e.Line = d.lines.first
	}
	e.Hint = cmp.Or(d.layoutHint(row, nil), d.shapeHint(e, row, count), e.Hint)
	return e
}

// valueFailure describes a value that its type refused, or returns nil to skip the row.
func (d *Decoder) valueFailure(err error, row []byte, column int) error {
	text := d.splitter.fields[column].text
	if err = d.Reject(d.locate(err, d.cfg.Columns[column].Name, text)); err == nil {
		return nil
	}
	e := pgerr.From(err)
	e.Hint = cmp.Or(d.layoutHint(row, text), d.spellingHint(string(text), column), e.Hint, d.firstRowHint(string(text)))
	return e
}
