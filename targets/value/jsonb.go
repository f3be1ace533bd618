package value

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"slices"
)

// normalize appends JSON as PostgreSQL prints a jsonb.
func (r *jsonReader) normalize(dst, src []byte) ([]byte, error) {
	if err := r.read(src, true); err != nil {
		return nil, err
	}
	return r.appendNode(dst, 0), nil
}

// keepNumber keeps a number as numeric prints it.
func (r *jsonReader) keepNumber(text []byte) (err error) {
	var d decimal
	if r.digits, err = d.read(r.digits, text); err != nil {
		return err
	}
	if d.overflows() {
		return numericOverflow()
	}
	if r.bare {
		d.scale = max(len(d.digits)-d.point, 0)
	}
	start := len(r.text)
	r.text = d.appendTo(r.text)
	r.keep(jsonLiteral, start, len(r.text))
	return checkGrowth(len(r.src), len(r.text))
}

func (r *jsonReader) textOf(node int) []byte { return r.text[r.nodes[node].start:r.nodes[node].end] }

// after is the node that follows node and its contents.
func (r *jsonReader) after(node int) int {
	if r.nodes[node].kind >= jsonArray {
		return r.nodes[node].end
	}
	return node + 1
}

func (r *jsonReader) appendNode(dst []byte, node int) []byte {
	switch n := r.nodes[node]; n.kind {
	case jsonPlainString:
		return append(dst, r.text[n.start-1:n.end+1]...) // with its quotes
	case jsonEscapedString:
		return AppendJSONString(dst, r.text[n.start:n.end])
	case jsonArray:
		dst = append(dst, '[')
		for i := n.start; i < n.end; i = r.after(i) {
			if i > n.start {
				dst = append(dst, ", "...)
			}
			dst = r.appendNode(dst, i)
		}
		return append(dst, ']')
	case jsonObject:
		return r.appendObject(dst, n)
	default:
		return append(dst, r.text[n.start:n.end]...)
	}
}

// appendObject puts shorter keys first, and keeps the last of equal ones.
func (r *jsonReader) appendObject(dst []byte, object jsonNode) []byte {
	base := len(r.keys)
	for i := object.start; i < object.end; i = r.after(i + 1) {
		r.keys = append(r.keys, i)
	}
	keys := r.keys[base:]
	slices.SortFunc(keys, func(a, b int) int {
		x, y := r.textOf(a), r.textOf(b)
		if len(x) != len(y) {
			return len(x) - len(y)
		}
		return cmp.Or(bytes.Compare(x, y), b-a)
	})
	dst = append(dst, '{')
	for i, key := range keys {
		if i > 0 {
			if bytes.Equal(r.textOf(key), r.textOf(keys[i-1])) {
				continue
			}
			dst = append(dst, ", "...)
		}
		dst = r.appendNode(append(r.appendNode(dst, key), ": "...), key+1)
	}
	r.keys = r.keys[:base]
	return append(dst, '}')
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
		if letter := jsonEscapes[text[end]]; letter != 0 {
			dst = append(dst, '\\', letter)
		} else {
			dst = hex.AppendEncode(append(dst, `\u00`...), text[end:end+1])
		}
		text = text[end+1:]
	}
}
