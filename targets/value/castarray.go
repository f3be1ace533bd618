package value

import "copyfan/internal/pgerr"

func (c *Cast) betweenArrays() func(dst, canonical []byte) ([]byte, error) {
	each := NewCast(*c.from.elementType(), *c.to.elementType())
	w := writerOf(&c.from, func(dst, element []byte) ([]byte, error) {
		out, err := each.Append(dst, fromElement(element, c.from.Kind))
		c.parser.Rounded, each.Rounded = c.parser.Rounded+each.Rounded, 0
		return toElement(out, len(dst), c.to.Kind), err
	})
	return w.rewrite
}

// jsonArrayWriter writes an array as JSON. What is no number or boolean becomes a string. That
// includes JSON elements, which could not otherwise be told from NULLs and further dimensions.
type jsonArrayWriter struct {
	kind Kind
	out  []byte
}

func (w *jsonArrayWriter) separate() {
	if len(w.out) > 0 && w.out[len(w.out)-1] != '[' {
		w.out = append(w.out, ',')
	}
}

func (w *jsonArrayWriter) Open() {
	w.separate()
	w.out = append(w.out, '[')
}

func (w *jsonArrayWriter) Close() { w.out = append(w.out, ']') }

func (w *jsonArrayWriter) Element(canonical []byte, null bool) error {
	switch w.separate(); {
	case null:
		w.out = append(w.out, "null"...)
	case w.kind == Bool && at(canonical, 0) == 't':
		w.out = append(w.out, "true"...)
	case w.kind == Bool:
		w.out = append(w.out, "false"...)
	case Type{Kind: w.kind}.Is(Int2, Int4, Int8, Float4, Float8, Numeric) && isFinite(canonical):
		w.out = append(w.out, canonical...)
	default:
		w.out = AppendJSONString(w.out, canonical)
	}
	return nil
}

func (c *Cast) arrayToJSON(dst, canonical []byte) ([]byte, error) {
	if at(canonical, 0) == '[' {
		return nil, c.inexact(pgerr.ArraySubscriptError, canonical, "Its bounds would be lost.")
	}
	w := jsonArrayWriter{kind: c.from.Kind, out: c.scratch[:0]}
	if err := WalkArray(&c.from, canonical, &w); err != nil {
		return nil, err
	}
	c.scratch = w.out
	return c.parser.Text(dst, w.out)
}

// jsonToArray spells the JSON as an array's text, and leaves the checks to the parser.
func (c *Cast) jsonToArray(dst, canonical []byte) ([]byte, error) {
	doc, err := c.parser.json.normalize(nil, canonical)
	if err != nil {
		return nil, err
	}
	if doc[0] != '[' {
		return nil, c.inexact(pgerr.InvalidTextRepresentation, canonical, "It is not a JSON array.")
	}
	var text []byte
	array, delimiter := c.scratch[:0], c.to.Delimiter()
	for i, end := 0, 0; i < len(doc); i = end { // doc is valid, so nothing in it fails
		switch end = i + 1; doc[i] {
		case '[':
			array = append(array, '{')
		case ']':
			array = append(array, '}')
		case ',':
			array, end = append(array, delimiter), i+len(", ")
		case '"':
			end, _, _ = (&jsonReader{src: doc}).string(i + 1)
			text, _ = appendUnquoted(text[:0], doc[i:end])
			array = appendElement(array, text, delimiter)
		case '{':
			end, _ = (&jsonReader{src: doc}).value(i, 0)
			array = appendElement(array, doc[i:end], delimiter)
		default: // part of a number or a word; null is NULL in both
			array = append(array, doc[i])
		}
	}
	c.scratch = array
	return c.parser.Text(dst, array)
}
