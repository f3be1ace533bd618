package copyin

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

const maxColumns = 1600 // of a PostgreSQL table

// Continue starts on another file of the same load, which has its own header, line
// ending and line numbers. The counts of skipped and rounded values go on.
func (d *Decoder) Continue(r io.Reader, file string) {
	d.warnOfOrder()
	d.in = input{r: r, encoding: d.in.encoding, data: d.in.data[:0]}
	d.lines = newLineReader(&d.in, &d.cfg.Options, d.cfg.MaxRowBytes)
	d.file, d.header, d.begun, d.err, d.rows = file, heading{}, false, nil, 0
}

// warnOfOrder follows a file whose rows may have gone into the wrong columns.
func (d *Decoder) warnOfOrder() {
	if d.header.namesColumns() && d.header.misplaced && d.rows > 0 {
		d.cfg.Notify(pgerr.Notice{Warning: true, Message: "the header" + ofFile(d.file) + " names the columns in another order than the COPY", Hint: d.header.orderHint()})
	}
}

func ofFile(name string) string {
	if name == "" {
		return ""
	}
	return " of " + name
}

// Row is a line that has been split, however many fields it has.
type Row struct {
	Fields []string // nil when there is no line
	Quoted bool     // it starts and ends with a quote
}

// FirstRow returns the first line of text or CSV data. again gives all of the data once more.
func FirstRow(r io.Reader, cfg Config) (first Row, again io.Reader, err error) {
	var seen bytes.Buffer
	cfg.Columns = make([]targets.Column, maxColumns)
	d, err := NewDecoder(io.TeeReader(r, &seen), cfg)
	if err != nil {
		return first, nil, err
	}
	row, err := d.lines.next()
	if err == io.EOF {
		return first, &seen, nil
	} else if err != nil {
		return first, nil, d.readFailure(err)
	}
	count, err := d.splitter.split(row, d.lines.plain)
	if err == nil && count > maxColumns {
		err = pgerr.New(pgerr.TooManyColumns, "the line has more than %d fields", maxColumns)
	}
	if err != nil {
		return first, nil, d.locate(err, "", row)
	}
	for _, f := range d.splitter.fields[:count] {
		first.Fields = append(first.Fields, string(f.text))
	}
	first.Quoted = len(row) > 1 && row[0] == cfg.Options.Quote && row[len(row)-1] == cfg.Options.Quote
	// A reader's error is not replayed, so one that came with the first line is given back here.
	if d.in.err != nil && !d.in.malformed && d.in.err != io.EOF {
		return first, nil, d.in.err
	}
	return first, io.MultiReader(&seen, r), nil
}

func strayQuote() error {
	return badFormat("a quote stands in the middle of a field").
		WithHint("A value that holds a quote must be quoted as a whole, with its own quotes doubled. If no value is quoted, use QUOTE ''.")
}

const skipping = "skipping row due to data type incompatibility at line %d"

// skipNotice has PostgreSQL's words, and as its hint the reason that those leave out.
func skipNotice(e *pgerr.Error) pgerr.Notice {
	return pgerr.Notice{Message: fmt.Sprintf(skipping+`%s for column "%s": "%s"`, e.Line, ofFile(e.File), e.Column, e.Input), Hint: e.Message}
}

// SkippedRow reads the line and column in a notice of LOG_VERBOSITY verbose, for a client.
func SkippedRow(message string) (line int64, column string, ok bool) {
	_, err := fmt.Sscanf(message, skipping, &line)
	_, column, _ = strings.Cut(message, ` for column "`)
	column, _, _ = strings.Cut(column, `": "`)
	return line, column, err == nil
}
