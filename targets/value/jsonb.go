package value

import (
	"bytes"
	"encoding/hex"
	"slices"
	"unicode/utf8"
)

// longJSON is given its room at once, since a slice that grows to that size leaves several copies behind.
const longJSON = 1 << 20

// normalize appends JSON as PostgreSQL prints a jsonb.
func (r *jsonReader) normalize(dst, src []byte) ([]byte, error) {
	if len(src) > longJSON {
		dst = slices.Grow(dst, len(src)+bytes.Count(src, []byte(","))+bytes.Count(src, []byte(":")))
		defer func() { r.sorter = jsonSorter{} }() // and its memory
	}
	r.out, r.start, r.copied = dst, len(dst), 0
	r.sorter.reset()
	err := r.read(src, true)
	if dst, r.out = r.out, nil; err != nil {
		return nil, err
	}
	return r.sorter.rewrite(append(dst, src[r.copied:]...), jsonMark{start: uint32(r.start)}), nil
}

// place is where src[i] is going to be in out.
func (r *jsonReader) place(i int) uint32 { return uint32(len(r.out) + i - r.copied) }

// drop leaves src[start:end] out, so that something else can be appended in its place.
func (r *jsonReader) drop(start, end int) {
	r.out, r.copied = append(r.out, r.src[r.copied:start]...), end
}

// respellNumber writes a number as numeric prints it.
func (r *jsonReader) respellNumber(start, end int) (err error) {
	var d decimal
	if r.digits, err = d.read(r.digits, r.src[start:end]); err != nil {
		return err
	}
	if d.overflows() {
		return numericOverflow()
	}
	if r.bare {
		d.scale = max(len(d.digits)-d.point, 0)
	}
	r.drop(start, end)
	r.out = d.appendTo(r.out)
	return checkGrowth(len(r.src), len(r.out)-r.start)
}

// appendUnquoted appends the text of the valid JSON string with which quoted begins.
func appendUnquoted(dst, quoted []byte) ([]byte, error) {
	r := jsonReader{src: quoted, build: true}
	for i := 1; ; {
		end := skipPlain(quoted, i)
		if dst = append(dst, quoted[i:end]...); quoted[end] == '"' {
			return dst, nil
		}
		c, next, err := r.escape(end + 1)
		if err != nil {
			return nil, err
		}
		dst, i = utf8.AppendRune(dst, c), next
	}
}

// JSONStringEnd finds the quote that closes the string whose first quote is doc[open], or else
// gives len(doc). size is that of the string's text in canonical jsonb, where an escape is one byte.
func JSONStringEnd(doc []byte, open int) (end, size int) {
	for from := open + 1; from < len(doc); size++ {
		end = skipPlain(doc, from)
		switch size += end - from; {
		case end == len(doc) || doc[end] == '"':
			return end, size
		case doc[end] != '\\':
			from = end + 1
		case at(doc, end+1) == 'u':
			from = end + len(`\u0000`)
		default:
			from = end + len(`\n`)
		}
	}
	return len(doc), size
}

var jsonEscapes = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// AppendJSONString appends UTF-8 text as a JSON string, in quotes, escaped as PostgreSQL escapes it.
func AppendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for {
		end := skipPlain(text, 0)
		if dst = append(dst, text[:end]...); end == len(text) {
			return append(dst, '"')
		}
		dst, text = appendJSONRune(dst, rune(text[end])), text[end+1:]
	}
}

func appendJSONRune(dst []byte, c rune) []byte {
	switch {
	case c < utf8.RuneSelf && jsonEscapes[c] != 0:
		return append(dst, '\\', jsonEscapes[c])
	case c < ' ':
		return hex.AppendEncode(append(dst, `\u00`...), []byte{byte(c)})
	}
	return utf8.AppendRune(dst, c)
}
