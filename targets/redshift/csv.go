package redshift

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"slices"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

const (
	emptyTokenBytes  = 12
	maxFieldOverhead = 40 // a token, a UUID or a row's number, and a comma
)

// tokens stand for the values that Redshift's CSV cannot spell. They are random, so that no
// input holds them by chance, and a value that equals one is refused.
type tokens struct {
	null  string // quoting is not known to protect a value from NULL AS
	empty []byte // an empty VARBYTE would load as NULL
}

func newTokens() tokens {
	return tokens{null: "N" + rand.Text()[:15], empty: []byte(rand.Text()[:emptyTokenBytes])}
}

// spelling is how a column's values go into CSV.
type spelling uint8

const (
	asIs spelling = iota // canonical values that never hold a comma, quote or newline
	asText
	asHex
)

func spellingOf(t value.Type) spelling {
	switch {
	case t.Is(value.Bytea):
		return asHex
	case t.Is(value.Bool, value.Int2, value.Int4, value.Int8, value.Float4, value.Float8, value.Numeric,
		value.Date, value.Time, value.TimeTZ, value.Timestamp, value.TimestampTZ):
		return asIs
	}
	return asText
}

// encoder writes the rows of one set of objects.
type encoder struct {
	tokens
	fields   []csvField
	uuids    []string // columns that follow the fields, with a random UUID in each row
	numbered bool     // ends each row with its number, which orders the rows of a temporary table

	number   int64 // the last row's: its line, unless lines fail to rise
	specials specials
}

type csvField struct {
	name     string
	column   int // in the batch
	spelling spelling
	emptied  bool // some row was given the empty token
}

// newEncoder writes the given columns of the plan or, with nil, all of them.
func newEncoder(p *plan, columns []int) *encoder {
	e := &encoder{tokens: p.tokens}
	for i, c := range p.Spec.Columns {
		if columns == nil || slices.Contains(columns, i) {
			e.fields = append(e.fields, csvField{name: c.Name, column: i, spelling: spellingOf(c.Type)})
		}
	}
	return e
}

// names are the table's columns that a staged row holds, in order.
func (e *encoder) names() []string {
	names := make([]string, len(e.fields))
	for i, f := range e.fields {
		names[i] = f.name
	}
	return append(names, e.uuids...)
}

// start turns to another batch, whose rows then go to appendRow in order.
func (e *encoder) start() { e.specials = specials{} }

func (e *encoder) appendRow(dst []byte, b *targets.Batch, row int) ([]byte, error) {
	for i := range e.fields {
		f := &e.fields[i]
		at := row*b.Width + f.column
		start, end := 0, int(b.Ends[at])
		if at > 0 {
			start = int(b.Ends[at-1])
		}
		field := b.Data[start:end]
		null := len(field) == 0 && b.Nulls.Has(at)
		switch {
		case null && f.spelling == asIs && len(e.fields) > 1:
			// An empty field is NULL to every type but text. Alone, it would be a blank line.
		case null:
			dst = append(dst, e.null...)
		case f.spelling == asIs:
			dst = appendBlock(dst, field)
		case f.spelling == asText && string(field) != e.null:
			if hasBareEnds(field) && (end <= e.specials.first || end <= e.specials.next(b.Data, start)) {
				dst = appendBlock(dst, field)
			} else {
				dst = appendQuoted(dst, field)
			}
		case f.spelling == asHex && len(field) == 0:
			f.emptied = true
			dst = hex.AppendEncode(dst, e.empty)
		case f.spelling == asHex && !bytes.Equal(field, e.empty):
			dst = hex.AppendEncode(dst, field)
		default:
			return nil, pgerr.New(pgerr.DataException, "value equals a random token that copyfan uses in staged files").
				WithLine(b.Lines[row]).WithColumn(f.name).WithHint("A restart of copyfan picks other tokens.")
		}
		dst = append(dst, ',')
	}
	for range e.uuids {
		dst = append(appendRandomUUID(dst), ',')
	}
	if e.numbered {
		e.number = max(e.number+1, b.Lines[row])
		return append(value.AppendInt(dst, e.number), '\n'), nil
	}
	dst[len(dst)-1] = '\n'
	return dst, nil
}

// appendBlock is append(dst, field...). It moves a short field as a whole block, through the
// spare capacity of both, which costs less than a call that must branch on the length.
func appendBlock(dst, field []byte) []byte {
	const half, block = 16, 32
	n := len(dst)
	if len(field) > block || cap(field) < block || cap(dst)-n < block {
		return append(dst, field...)
	}
	to, from := dst[n:n+block], field[:block]
	*(*[half]byte)(to), *(*[half]byte)(to[half:]) = [half]byte(from), [half]byte(from[half:])
	return dst[:n+len(field)]
}

const needQuotes = ",\"\n\r"

// specials remembers where each byte that needs quotes next occurs in a batch's slab.
// Vectorised searches from one to the next cost far less than a look at each byte.
type specials struct {
	at    [len(needQuotes)]int
	first int
}

// next returns the first place of any of them in slab[from:], or len(slab).
func (s *specials) next(slab []byte, from int) int {
	s.first = len(slab)
	for i := range s.at {
		if s.at[i] <= from {
			s.at[i] = len(slab)
			if n := bytes.IndexByte(slab[from:], needQuotes[i]); n >= 0 {
				s.at[i] = from + n
			}
		}
		s.first = min(s.first, s.at[i])
	}
	return s.first
}

// hasBareEnds reports whether text starts and ends in a way that needs no quotes.
func hasBareEnds(text []byte) bool {
	// At the start of an object, a bare U+FEFF could be taken for a byte order mark.
	const markStart = 0xef
	return len(text) > 0 && text[0] != ' ' && text[0] != markStart && text[len(text)-1] != ' '
}

func appendQuoted(dst, field []byte) []byte {
	dst = append(dst, '"')
	for {
		quote := bytes.IndexByte(field, '"')
		if quote < 0 {
			return append(append(dst, field...), '"')
		}
		dst = append(append(dst, field[:quote+1]...), '"')
		field = field[quote+1:]
	}
}

func appendRandomUUID(dst []byte) []byte {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return value.AppendUUID(dst, id[:])
}
