package loader

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/proxy/charset"
	"copyfan/proxy/copyfile"
	"copyfan/proxy/copyin"
)

// A dialect is how a text file is written: what the flags say and, where they are silent, what its first lines show.
type dialect struct {
	copyin.Config
	first   copyin.Row
	skipped int64 // lines above the first
}

// excelNote is a line that tells Excel the delimiter.
var excelNote = regexp.MustCompile(`^"?(?i:sep)=([^"\pL\pN])"?$`)

// longestGuessed is more than any header takes. Each reading of a longer line would be another copy of it.
const longestGuessed = 4 << 20

// readDialect returns the data from its first line on.
func (l *load) readDialect(r io.Reader, format copyfile.Format, notify func(pgerr.Notice)) (d dialect, _ io.Reader, err error) {
	d.Quotes, d.Notify, d.skipped = copyin.RefuseQuotes, notify, int64(l.SkipRows)
	if l.BareQuotes {
		d.Quotes = copyin.BareQuotes
	}
	if d.Options, err = l.copyOptions(format, l.delimiter()); err != nil {
		return d, nil, err
	}
	if r, err = skipLines(r, l.SkipRows); err != nil {
		return d, nil, err
	}
	if d.first, r, err = copyin.FirstRow(r, d.Config); r == nil || format == formatText || len(d.first.Text) > longestGuessed {
		return d, r, err
	}
	delimiter, reason := string(rune(d.Options.Delimiter)), "which is what fits the header"
	if note := excelNote.FindStringSubmatch(d.first.Text); note != nil {
		if l.Delimiter != "" && note[1] != delimiter {
			return d, nil, badInput("the sep= line names another delimiter than --delimiter").WithLine(1)
		}
		delimiter, reason, d.skipped = note[1], "as the sep= line says", d.skipped+1
		r, err = skipLines(r, 1)
	} else if l.Delimiter == "" && l.hasHeader(format) {
		delimiter, err = l.chooseDelimiter(d)
	}
	if err != nil {
		return d, nil, err
	}
	if delimiter != string(rune(d.Options.Delimiter)) {
		notify(pgerr.Notice{Message: fmt.Sprintf("the delimiter is %s, %s", shellLiteral(delimiter[0]), reason)})
	}
	if d.Options, err = l.copyOptions(format, delimiter); err != nil {
		return d, nil, err
	}
	d.first, r, err = copyin.FirstRow(r, d.Config)
	return d, r, err
}

// A reading is the header split at one delimiter.
type reading struct {
	delimiter byte
	fields    []string
}

// chooseDelimiter returns the one usual delimiter under which the header fits. If there is none, it
// returns the likeliest, so that the error is about the field that does not fit.
func (l *load) chooseDelimiter(d dialect) (string, error) {
	all := []reading{{d.Options.Delimiter, d.first.Fields}}
	for _, delimiter := range []byte(copyin.UsualDelimiters) {
		if delimiter == all[0].delimiter || strings.IndexByte(d.first.Text, delimiter) < 0 {
			continue
		}
		cfg := d.Config
		cfg.Options.Delimiter, cfg.Options.Encoding = delimiter, charset.UTF8 // the line has been decoded
		if row, _, err := copyin.FirstRow(strings.NewReader(d.first.Text), cfg); err == nil && len(row.Fields) > 1 {
			all = append(all, reading{delimiter, row.Fields})
		}
	}
	fitting := slices.DeleteFunc(slices.Clone(all), func(r reading) bool { return !l.fits(r, all[0]) })
	switch {
	case len(fitting) > 1:
		a, b := shellLiteral(fitting[0].delimiter), shellLiteral(fitting[1].delimiter)
		return "", badInput("the header fits with the delimiter %s and with %s", a, b).WithLine(1).
			WithHint("Add --delimiter %s or --delimiter %s.", a, b)
	case len(fitting) == 0:
		known := func(r reading) int { return l.countKnown(r.fields) }
		fitting = []reading{slices.MaxFunc(all, func(a, b reading) int { return cmp.Compare(known(a), known(b)) })}
	}
	return string(rune(fitting[0].delimiter)), nil
}

// fits reports whether a reading of the header names the table's columns. Where the
// table has none yet, it must have several fields, and no fewer than the usual reading.
func (l *load) fits(r, usual reading) bool {
	switch {
	case l.Columns != nil:
		return len(r.fields) == len(l.Columns)
	case l.table == nil:
		return len(r.fields) >= max(len(usual.fields), 2)
	}
	_, _, err := l.columnsFor(headerFields(r.fields))
	return err == nil
}

func (l *load) countKnown(fields []string) (count int) {
	for _, field := range fields {
		if findName(copyfile.Names(l.table), field) >= 0 {
			count++
		}
	}
	return count
}

func shellLiteral(c byte) string { return "'" + strings.ReplaceAll(string(rune(c)), "\t", `\t`) + "'" }
