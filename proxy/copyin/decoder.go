// Package copyin reads and writes COPY data as PostgreSQL 18 does.
//
// A text or CSV row passes through input (encoding), lineReader (where it ends),
// splitter (fields) and the column's value.Parser, which writes into the batch.
// Each stage finishes a row before the next starts on it, as in PostgreSQL, and
// so a row with several faults gets the same error.
package copyin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"copyfan/internal/pgerr"
	"copyfan/proxy/charset"
	"copyfan/targets"
	"copyfan/targets/value"
)

// DefaultMaxRowBytes is the longest row that a Decoder takes unless told otherwise.
const DefaultMaxRowBytes = 64 << 20

// Config describes one COPY.
type Config struct {
	Table   string           // as errors should name it
	Columns []targets.Column // of the data, in order
	// TableColumns, if set, tells a FORCE option's unknown column from one that the COPY leaves out.
	TableColumns []targets.Column
	Options      Options
	Encoding     *charset.Encoding // the client's; nil is UTF-8
	Settings     *value.Settings
	MaxRowBytes  int
	Quotes       Quotes
	Notify       func(pgerr.Notice)
}

func (c *Config) fillDefaults() {
	c.Encoding = cmp.Or(c.Encoding, charset.UTF8)
	c.Options.Encoding = cmp.Or(c.Options.Encoding, c.Encoding)
	c.Settings = cmp.Or(c.Settings, &value.Settings{})
	c.MaxRowBytes = cmp.Or(c.MaxRowBytes, DefaultMaxRowBytes)
	if c.Notify == nil {
		c.Notify = func(pgerr.Notice) {}
	}
}

// Decoder turns the data of a COPY FROM into batches of canonical values.
type Decoder struct {
	cfg      Config
	in       input
	lines    lineReader
	splitter splitter
	parsers  []*value.Parser

	forceNull, forceNotNull []bool
	fieldEnds               []int // for plainRow; empty when the options rule that out

	file    string // see Continue
	header  heading
	begun   bool  // the header has been read
	err     error // what ended the data
	rows    int64 // rows read, with the skipped ones
	skipped int64
	blank   int64

	// roundedElse corrects the parsers' counts: it adds those of earlier files, and takes off those of skipped rows.
	roundedElse int64
}

// NewDecoder checks the options against the columns, and reads nothing yet. r gives
// the data and then io.EOF; any other error from it is passed on.
func NewDecoder(r io.Reader, cfg Config) (*Decoder, error) {
	cfg.fillDefaults()
	d := &Decoder{cfg: cfg, in: input{r: r}, splitter: newSplitter(&cfg)}
	var err error
	if d.forceNotNull, err = cfg.Options.ForceNotNull.resolve("FORCE_NOT_NULL", &cfg); err != nil {
		return nil, err
	}
	if d.forceNull, err = cfg.Options.ForceNull.resolve("FORCE_NULL", &cfg); err != nil {
		return nil, err
	}
	if cfg.Options.Format != Binary {
		d.in.encoding = cfg.Options.Encoding
	}
	if !cfg.Options.HasDefault && !slices.Contains(d.forceNotNull, true) {
		d.fieldEnds = make([]int, len(cfg.Columns))
	}
	d.lines = newLineReader(&d.in, &cfg)
	for _, column := range cfg.Columns {
		parser := value.NewParser(column.Type, cfg.Settings)
		if !cfg.Encoding.IsUTF8() {
			parser.Recode = cfg.Encoding.ToUTF8 // binary values ignore the ENCODING option
		}
		d.parsers = append(d.parsers, parser)
	}
	return d, nil
}

// Fill appends rows until the batch is full, and returns io.EOF at the end of the
// data. With any error, the batch keeps the whole rows before it.
func (d *Decoder) Fill(b *targets.Batch) error {
	header, row := d.textHeader, d.textRow
	if d.cfg.Options.Format == Binary {
		header, row = d.binaryHeader, d.binaryRow
	} else if d.cfg.Options.IgnoreErrors {
		row = d.skippableRow
	}
	if d.in.awaitRoom = b.AwaitRoom; !d.begun {
		d.begun, d.err = true, header()
	}
	for d.err == nil && !b.Full() {
		d.err = row(b)
	}
	if d.err != nil {
		b.Truncate(b.Len())
	} else if d.in.shrink() {
		d.lines.forget()
	}
	return d.err
}

// Reject takes a value that a parser or a later check refused. It returns nil if
// the row is to be skipped, and otherwise the error that ends the load.
func (d *Decoder) Reject(err *pgerr.Error) error {
	err.Table = d.cfg.Table
	o := &d.cfg.Options
	if !o.IgnoreErrors || !isAboutValue(err) {
		return err
	}
	d.skipped++
	if o.Verbosity == Verbose {
		d.cfg.Notify(skipNotice(err))
	}
	if o.RejectLimit > 0 && d.skipped > o.RejectLimit {
		over := pgerr.New(pgerr.InvalidTextRepresentation,
			"skipped more than REJECT_LIMIT (%d) rows due to data type incompatibility", o.RejectLimit)
		over.Table, over.Line, over.Column, over.Input, over.Hint = err.Table, err.Line, err.Column, err.Input, err.Hint
		over.File = err.File
		return over
	}
	return nil
}

// Rounded counts the values that were rounded to their column's scale.
func (d *Decoder) Rounded() (count int64) {
	for _, parser := range d.parsers {
		count += parser.Rounded
	}
	return count + d.roundedElse
}

// Finish sends the notices that sum up a successful load.
func (d *Decoder) Finish() {
	d.warnOfOrder()
	if d.blank > 0 {
		d.notify("%s skipped", counted(d.blank, "blank line"))
	}
	if d.skipped > 0 && d.cfg.Options.Verbosity != Silent {
		d.notify("%s skipped due to data type incompatibility", counted(d.skipped, "row"))
	}
}

func (d *Decoder) notify(format string, args ...any) {
	d.cfg.Notify(pgerr.Notice{Message: fmt.Sprintf(format, args...)})
}

func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun + " was"
	}
	return fmt.Sprintf("%d %ss were", n, noun)
}

// readFailure places an error that came while looking for the next row. The
// reader's own errors, such as a cancel, pass unchanged.
func (d *Decoder) readFailure(err error) error {
	if errors.Is(err, d.in.err) && !d.in.malformed || err == io.EOF {
		return err
	}
	e := d.locate(err, "", nil)
	e.Hint = cmp.Or(fileHint(d.in.head, d.cfg.Options.Format), e.Hint, d.in.encodingHint(e))
	return e
}

// locate says where in the data an error happened.
func (d *Decoder) locate(err error, column string, text []byte) *pgerr.Error {
	e := *pgerr.From(err)
	e.Table, e.Line, e.Column, e.Input = d.cfg.Table, cmp.Or(e.Line, d.lines.number), column, pgerr.Excerpt(text)
	e.File = d.file
	return &e
}
