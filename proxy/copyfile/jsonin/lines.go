// Package jsonin reads JSON Lines into batches: one object on each line, whose keys name the columns.
package jsonin

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"copyfan/internal/pgerr"
	"copyfan/proxy/charset"
	"copyfan/proxy/copyin"
	"copyfan/targets"
	"copyfan/targets/value"
)

// lines gives the members of one line after another.
type lines struct {
	scanner  *bufio.Scanner
	source   *source
	maxBytes int
	splitter value.JSONSplitter

	number int64
	text   []byte // of the current line
}

// A source keeps its reader's error, so that a line which the error cut short is not taken for bad JSON.
type source struct {
	io.Reader
	err error
	// awaitRoom is that of the batch that is being filled, and pending is how much of a line has been read.
	awaitRoom func() error
	pending   int
}

func (s *source) Read(p []byte) (n int, err error) {
	if s.pending >= targets.LongRow && s.awaitRoom != nil {
		if s.err = s.awaitRoom(); s.err != nil {
			return 0, s.err
		}
	}
	n, s.err = s.Reader.Read(p)
	return n, s.err
}

func newLines(r io.Reader, maxBytes int) lines {
	const firstBufferBytes = 64 << 10
	l := lines{source: &source{Reader: r}, maxBytes: maxBytes}
	l.scanner = bufio.NewScanner(l.source)
	l.scanner.Buffer(make([]byte, min(firstBufferBytes, maxBytes)), maxBytes)
	// The search for the end of a long line goes on where it stopped, so that small reads take linear time.
	searched := &l.source.pending
	l.scanner.Split(func(data []byte, last bool) (int, []byte, error) {
		if !last && bytes.IndexByte(data[*searched:], '\n') < 0 {
			*searched = len(data)
			return 0, nil, nil
		}
		*searched = 0
		return bufio.ScanLines(data, last)
	})
	return l
}

// next moves to the next line that is not blank, or returns io.EOF. It shows visit the n'th key and value, as they were written.
func (l *lines) next(visit func(n int, key, value []byte) error) (refusal error) {
	for l.text = nil; len(l.text) == 0; {
		l.number++
		switch more := l.scanner.Scan(); {
		case l.source.err != nil && l.source.err != io.EOF:
			return l.source.err
		case errors.Is(l.scanner.Err(), bufio.ErrTooLong):
			return copyin.RowTooLong(l.maxBytes).WithLine(l.number).WithHint(shapeHint)
		case !more:
			return io.EOF
		}
		l.text = bytes.TrimLeft(bytes.TrimPrefix(l.scanner.Bytes(), []byte("\ufeff")), " \t\r")
	}
	if _, err := charset.CheckUTF8(l.text, true); err != nil {
		return l.failure(pgerr.From(err).WithHint("JSON is UTF-8. Convert the file, for example with iconv."))
	}
	if l.text[0] != '{' {
		return l.failure(pgerr.New(pgerr.BadCopyFileFormat, "the line is not a JSON object").WithHint(shapeHint))
	}
	n := 0
	err := l.splitter.Split(l.text, func(key, value []byte) error {
		if refusal == nil { // which waits, since bad syntax further on is the better explanation
			refusal = visit(n, key, value)
		}
		n++
		return nil
	})
	if err != nil {
		return l.failure(pgerr.New(pgerr.BadCopyFileFormat, "the line is not valid JSON").
			WithDetail("%s", pgerr.From(err).Detail).WithHint("%s", l.syntaxHint()))
	}
	return refusal
}

const shapeHint = "JSON Lines has one whole object on each line, and nothing else. " +
	"`jq -c .` makes that of indented or joined objects, and `jq -c '.[]'` of an array."

func (l *lines) syntaxHint() string {
	if bytes.Contains(l.text, []byte(": NaN")) || bytes.Contains(l.text, []byte("Infinity")) {
		return `JSON has no NaN or Infinity. Write null for a missing value, or a string such as "NaN".`
	}
	return shapeHint
}

func (l *lines) failure(e *pgerr.Error) error {
	e.Line, e.Input = l.number, pgerr.Excerpt(l.text)
	return e
}
