package copyin

import (
	"errors"
	"io"
	"strings"
	"testing"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

const (
	idAndText = "id int4, v text"
	oneText   = "v text"
)

// columns reads "name type [default], ...".
func columns(list string) (all []targets.Column) {
	for column := range strings.SplitSeq(list, ", ") {
		words := strings.Fields(column)
		name, array := strings.CutSuffix(words[1], "[]")
		all = append(all, targets.Column{Name: words[0], Type: value.Named(name, nil, array), HasDefault: len(words) > 2})
	}
	return all
}

// options reads "name value; ...".
func options(list string) (all []Option) {
	for option := range strings.SplitSeq(list, "; ") {
		var o Option
		o.Name, o.Value, o.HasValue = strings.Cut(option, " ")
		if strings.HasPrefix(o.Name, "force_") {
			o = Option{Name: o.Name, All: o.Value == "*", List: strings.Fields(strings.Trim(o.Value, "*"))}
		}
		if o.Name != "" {
			all = append(all, o)
		}
	}
	return all
}

func mustOptions(t testing.TB, list string) Options {
	t.Helper()
	parsed, err := ParseOptions(options(list))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func config(t testing.TB, table, list string) Config {
	t.Helper()
	return Config{Table: "t", Columns: columns(table), Options: mustOptions(t, list)}
}

// pieces gives at most size bytes a read.
type pieces struct {
	r    io.Reader
	size int
}

func (p *pieces) Read(buf []byte) (int, error) { return p.r.Read(buf[:min(len(buf), p.size)]) }

type decoded struct {
	rows    []string // fields joined by |
	lines   []int64
	notices []string
	err     *pgerr.Error
}

func decode(t testing.TB, cfg Config, r io.Reader) (got decoded) {
	t.Helper()
	cfg.Notify = func(n pgerr.Notice) { got.notices = append(got.notices, n.Message) }
	d, err := NewDecoder(r, cfg)
	var b targets.Batch
	for err == nil {
		b.Reset(len(cfg.Columns))
		err = d.Fill(&b)
		if len(b.Ends) != b.Len()*b.Width {
			t.Fatalf("%d fields in %d rows", len(b.Ends), b.Len())
		}
		got.rows, got.lines = append(got.rows, rowsOf(&b)...), append(got.lines, b.Lines...)
	}
	if errors.Is(err, io.EOF) {
		d.Finish()
	} else {
		got.err = pgerr.From(err)
	}
	return got
}

func rowsOf(b *targets.Batch) (rows []string) {
	for row := range b.Len() {
		fields := make([]string, b.Width)
		for i := range fields {
			text, null := b.Field(row, i)
			switch {
			case b.Defaults.Has(row*b.Width + i):
				fields[i] = "<default>"
			case null:
				fields[i] = "<null>"
			default:
				fields[i] = string(text)
			}
		}
		rows = append(rows, strings.Join(fields, "|"))
	}
	return rows
}

func encode(t testing.TB, s *sample, list string) []byte {
	t.Helper()
	parsed, err := ParseOutputOptions(options(list))
	if err != nil {
		t.Fatal(err)
	}
	e, err := NewEncoder(Config{Columns: s.columns, Options: parsed})
	if err != nil {
		t.Fatal(err)
	}
	data, err := e.AppendHeader(nil)
	for row := 0; err == nil && row < s.batch.Len(); row++ {
		data, err = e.AppendRow(data, &s.batch, row)
	}
	if err != nil {
		t.Fatal(err)
	}
	return e.AppendTrailer(data)
}
