package loader

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"copyfan/internal/filestore"
	"copyfan/internal/pgerr"
	"copyfan/proxy/copyfile"
	"copyfan/proxy/copyfile/named"
	"copyfan/proxy/copyin"
	"copyfan/targets"
)

// send runs the COPY, and returns the number of rows that the proxy accepted.
func (l *load) send(ctx context.Context) (int64, error) {
	defer l.screen.Track("loading", filestore.TotalSize(l.objects))()
	p := &pass{load: l, told: map[string]bool{}}
	if err := p.start(ctx); err != nil {
		return 0, err
	}
	defer p.close()
	l.noteAbsent()
	encoder, err := textEncoder(copyfile.Names(l.columns), copyin.Option{Name: "header"})
	if err != nil {
		return 0, err
	}
	data := &copyData{encoder: encoder, next: func() (*targets.Batch, error) { return p.next(ctx) }}
	if l.sendsHeader() {
		l.above = 1
		if data.encoded, err = encoder.AppendHeader(nil); err != nil {
			return 0, err
		}
	}
	l.place = func(line int64) (string, int64) { return p.Place(data.lines.line(line - l.above)) }
	tag, err := l.conn.CopyFrom(ctx, data, l.copySQL())
	if data.err != nil && data.err != io.EOF {
		// The proxy may have refused an earlier line. If it only heard of this failure, this one is the news.
		if e, ok := fromProxy(err); !ok {
			return 0, data.err
		} else if e.Code == pgerr.QueryCanceled {
			own := *pgerr.From(data.err)
			own.Detail = strings.TrimSpace(own.Detail + "\n" + l.placeLanded(e.Detail))
			return 0, &own
		}
	}
	return tag.RowsAffected(), l.outcome(err, !l.missing && !l.ignoresErrors() && data.err != nil)
}

// sendsHeader reports whether the input's header is passed on, so that the lines in the ledger are the
// file's. The COPY may go to an upstream, whose version the proxy reports, and before 15 only CSV has headers.
func (l *load) sendsHeader() bool {
	var version int
	_, _ = fmt.Sscanf(l.conn.ParameterStatus("server_version"), "%d", &version) // if it has no number, send none
	return version >= 15 && l.hasHeader(l.formatOf(l.objects[0]))
}

func (l *load) commit(ctx context.Context) error { return l.outcome(l.exec(ctx, "COMMIT"), true) }

// outcome places the proxy's error in the input, or says what a lost connection means.
func (l *load) outcome(err error, committing bool) error {
	if e, ok := fromProxy(err); ok {
		copyfile.Relocate(e, l.place)
		e.Detail = l.placeLanded(e.Detail)
		if l.formatOf(l.objects[0]).HasNames() {
			e.Hint = named.Hint(e.Hint)
		}
		return e
	}
	if err != nil && committing {
		return pgerr.New(pgerr.TransactionResolutionUnknown, "the connection was lost before the proxy said whether the load was committed: %v", err).
			WithHint("`copyfan loads` shows how it ended.")
	}
	return err
}

var (
	landedLines = regexp.MustCompile(`: lines \d+-\d+(, \d+-\d+)*`)
	number      = regexp.MustCompile(`\d+`)
)

// placeLanded rewrites the rows that a failure left in a target as lines of the files.
func (l *load) placeLanded(detail string) string {
	return landedLines.ReplaceAllStringFunc(detail, func(ranges string) string {
		return number.ReplaceAllStringFunc(ranges, func(digits string) string {
			row, _ := strconv.ParseInt(digits, 10, 64)
			file, line := l.place(row)
			return fmt.Sprintf("%s:%d", file, line)
		})
	})
}

func (l *load) copySQL() string {
	sql := fmt.Sprintf("COPY %s (%s) FROM STDIN", l.sqlName, quoteNames(copyfile.Names(l.columns)))
	var options []string
	if l.above > 0 {
		options = append(options, "HEADER")
	}
	if l.ignoresErrors() {
		options = append(options, "ON_ERROR ignore, LOG_VERBOSITY verbose")
	}
	if l.ignoresErrors() && l.RejectLimit > 0 {
		options = append(options, fmt.Sprintf("REJECT_LIMIT %d", l.RejectLimit))
	}
	if len(options) > 0 {
		sql += " (" + strings.Join(options, ", ") + ")"
	}
	return sql
}

// textEncoder writes columns that hold text, as a COPY TO with these options would.
func textEncoder(names []string, options ...copyin.Option) (*copyin.Encoder, error) {
	parsed, err := copyin.ParseOutputOptions(options)
	if err != nil {
		return nil, err
	}
	return copyin.NewEncoder(copyin.Config{Options: parsed, Columns: copyfile.TextColumns(names)})
}

// copyData is the input in COPY's text format, where each row is one line.
type copyData struct {
	next    func() (*targets.Batch, error)
	encoder *copyin.Encoder
	lines   lineMap

	encoded []byte
	sent    int
	err     error
}

func (d *copyData) Read(p []byte) (int, error) {
	for d.sent == len(d.encoded) {
		if d.err != nil {
			// pgconn passes the text on to the proxy, where a row's values have no business.
			if d.err != io.EOF {
				return 0, errors.New("the input could not be read")
			}
			return 0, io.EOF
		}
		d.encoded, d.sent = d.encoded[:0], 0
		d.err = d.encodeBatch()
	}
	n := copy(p, d.encoded[d.sent:])
	d.sent += n
	return n, nil
}

func (d *copyData) encodeBatch() error {
	b, err := d.next()
	if err != nil {
		return err
	}
	for _, line := range b.Lines {
		d.lines.add(line)
	}
	d.encoded, err = d.encoder.AppendRows(d.encoded, b)
	return err
}

// A lineMap leads from the rows that were sent back to the input's lines. It keeps runs of
// rows that are the same number of lines apart, so that a plain file takes a few bytes.
type lineMap struct {
	runs             []byte // varints: rows, then lines from one to the next
	rows, step, last int64
}

func (m *lineMap) add(line int64) {
	if step := line - m.last; step != m.step {
		m.endRun()
		m.step = step
	}
	m.rows, m.last = m.rows+1, line
}

func (m *lineMap) endRun() {
	m.runs, m.rows = binary.AppendVarint(binary.AppendVarint(m.runs, m.rows), m.step), 0
}

// line takes a row counted from 1.
func (m *lineMap) line(row int64) (line int64) {
	m.endRun()
	for runs := m.runs; len(runs) > 0 && row > 0; {
		rows, first := binary.Varint(runs)
		step, second := binary.Varint(runs[first:])
		runs, line, row = runs[first+second:], line+min(rows, row)*step, row-rows
	}
	return line
}
