package value

import (
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"

	"copyfan/internal/pgerr"
)

// maxJSONDepth is about what PostgreSQL's default stack allows.
const maxJSONDepth = 10_000

// jsonReader checks JSON and, for jsonb, writes its canonical form as it goes.
type jsonReader struct {
	src   []byte
	build bool
	bare  bool // numbers lose the zeros that end their fractions

	// out[start:] stands for src[:copied]. What is canonical already is copied in long runs.
	out           []byte
	start, copied int
	digits        []byte
	sorter        jsonSorter
}

// check appends valid JSON as it was written.
func (r *jsonReader) check(dst, src []byte) ([]byte, error) {
	if err := r.read(src, false); err != nil {
		return nil, err
	}
	return append(dst, src...), nil
}

func (r *jsonReader) read(src []byte, build bool) error {
	r.src, r.build = src, build
	end, err := r.value(r.skipSpace(0), 0)
	if err == nil && end < len(src) {
		err = r.unexpected(end, "end of input")
	}
	r.src = nil
	return err
}

func (r *jsonReader) skipSpace(i int) int {
	if at(r.src, i) > ' ' {
		return i
	}
	return r.dropSpace(i)
}

func (r *jsonReader) dropSpace(start int) int {
	end := skipRun(r.src, start, func(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' })
	if r.build && end > start {
		r.drop(start, end)
	}
	return end
}

// skipSeparator passes the comma or colon at i, and the space after it.
func (r *jsonReader) skipSeparator(i int) int {
	if i++; at(r.src, i) == ' ' {
		i++
	} else if r.build {
		r.drop(i, i)
		r.out = append(r.out, ' ')
	}
	return r.skipSpace(i)
}

// value reads the value at i and the space after it.
func (r *jsonReader) value(i, depth int) (end int, err error) {
	switch c := at(r.src, i); {
	case c == '"':
		end, _, err = r.string(i + 1)
	case c == '{':
		end, err = r.container(i+1, depth+1, '}')
	case c == '[':
		end, err = r.container(i+1, depth+1, ']')
	case c == '-' || isDigit(c):
		end, err = r.number(i)
	default:
		end = skipRun(r.src, i, isTokenByte)
		if word := string(r.src[i:min(end, i+len("false")+1)]); word != "true" && word != "false" && word != "null" {
			return 0, r.unexpected(i, "JSON value")
		}
	}
	if err != nil {
		return 0, err
	}
	return r.skipSpace(end), nil
}

func isTokenByte(c byte) bool { return isAlnum(c) || c == '_' || c >= utf8.RuneSelf }

func (r *jsonReader) container(i, depth int, closer byte) (end int, err error) {
	if depth > maxJSONDepth {
		return 0, pgerr.New(pgerr.StatementTooComplex, "stack depth limit exceeded").
			WithDetail("JSON may be nested at most %d deep.", maxJSONDepth).WithClass(pgerr.BadRow)
	}
	sorts, object := r.build && closer == '}', r.sorter.open(r.place(i-1))
	i = r.skipSpace(i)
	for more := at(r.src, i) != closer; more; {
		member := jsonMember{start: r.place(i)}
		if closer == '}' {
			if i, member.keySize, err = r.key(i); err != nil {
				return 0, err
			}
		}
		if i, err = r.value(i, depth); err != nil {
			return 0, err
		}
		if member.end = r.place(i); sorts {
			r.sorter.members = append(r.sorter.members, member)
		}
		if more = at(r.src, i) == ','; more {
			i = r.skipSeparator(i)
		} else if at(r.src, i) != closer {
			return 0, r.unexpected(i, `"," or "`+string(closer)+`"`)
		}
	}
	if i++; sorts {
		r.drop(i, i)
		r.out = r.sorter.close(r.out, object)
	}
	return i, nil
}

// key reads a key and its colon. size is as string gives it.
func (r *jsonReader) key(start int) (end int, size uint32, err error) {
	if at(r.src, start) != '"' {
		return 0, 0, r.unexpected(start, "string")
	}
	if end, size, err = r.string(start + 1); err != nil {
		return 0, 0, err
	}
	r.sorter.escapes = r.sorter.escapes || int(size) != end-start-len(`""`)
	if end = r.skipSpace(end); at(r.src, end) != ':' {
		return 0, 0, r.unexpected(end, `":"`)
	}
	return r.skipSeparator(end), size, nil
}

func (r *jsonReader) number(start int) (end int, err error) {
	src, first := r.src, start
	if src[first] == '-' {
		first++
	}
	end = skipDigits(src, first)
	valid := end == first+1 || end > first && src[first] != '0'
	if at(src, end) == '.' {
		valid, end = valid && isDigit(at(src, end+1)), skipDigits(src, end+1)
	}
	plain := end-start < maxNumericScale && (first == start || at(src, first) != '0') && !r.bare
	if at(src, end)|0x20 == 'e' {
		rest, _ := cutSign(src[end+1:])
		valid, plain, end = valid && isDigit(at(rest, 0)), false, skipDigits(src, len(src)-len(rest))
	}
	switch {
	case !valid || isTokenByte(at(src, end)):
		return 0, badJSON("Token %s is invalid.", quoted(src[start:skipRun(src, end, isTokenByte)]))
	case plain || !r.build:
		return end, nil
	}
	return end, r.respellNumber(start, end)
}

// skipPlain passes the bytes that stand for themselves in a JSON string.
func skipPlain(b []byte, i int) int {
	for ; i+8 <= len(b); i += 8 {
		if stop := stringStops(word(b[i:])); stop != 0 {
			return i + bits.TrailingZeros64(stop)/8
		}
	}
	if len(b) >= 8 && stringStops(word(b[len(b)-8:])) == 0 {
		return max(i, len(b))
	}
	for i < len(b) && b[i] >= ' ' && b[i] != '"' && b[i] != '\\' {
		i++
	}
	return i
}

// stringStops has the high bit set in the first byte of w that needs an escape, and perhaps in later ones.
func stringStops(w uint64) uint64 {
	quote, backslash := w^'"'*eachByte, w^'\\'*eachByte
	return ((quote - eachByte) | (backslash - eachByte) | (w - ' '*eachByte)) &^ w & highBits
}

// string reads from after an opening quote. size is that of the text which it stands for.
func (r *jsonReader) string(i int) (end int, size uint32, err error) {
	for {
		end = skipPlain(r.src, i)
		size += uint32(end - i)
		switch c := at(r.src, end); {
		case c == '"':
			return end + 1, size, nil
		case end == len(r.src):
			return 0, 0, r.unexpected(end, "")
		case c != '\\':
			return 0, 0, badJSON("Character with value 0x%02x must be escaped.", c)
		}
		var c rune
		if c, i, err = r.escape(end + 1); err != nil {
			return 0, 0, err
		}
		size += uint32(utf8.RuneLen(c))
		if letter := r.src[end+1]; r.build && (letter == 'u' || letter == '/') {
			r.drop(end, i)
			r.out = appendJSONRune(r.out, c)
		}
	}
}

var jsonUnescapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// escape reads from after a backslash. Only jsonb cares what a \u stands for.
func (r *jsonReader) escape(i int) (c rune, end int, err error) {
	if plain := jsonUnescapes[at(r.src, i)]; plain != 0 {
		return rune(plain), i + 1, nil
	}
	c, end = r.codeUnit(i), i+len("u0000")
	switch {
	case c < 0:
		return 0, 0, badJSON(`A backslash must be followed by one of "\/bfnrt, or by u and four hexadecimal digits.`)
	case !r.build:
	case c == 0:
		return 0, 0, pgerr.New(pgerr.UntranslatableCharacter, "unsupported Unicode escape sequence").
			WithDetail(`\u0000 cannot be converted to text.`)
	case utf16.IsSurrogate(c):
		if c = utf16.DecodeRune(c, r.codeUnit(end+1)); c == utf8.RuneError || r.src[end] != '\\' {
			return 0, 0, badJSON("Unicode surrogates must come in pairs, high then low.")
		}
		end += len(`\u0000`)
	}
	return c, end, nil
}

// codeUnit reads u and four digits, or is -1.
func (r *jsonReader) codeUnit(i int) rune {
	if at(r.src, i) != 'u' {
		return -1
	}
	var c rune
	for j := range 4 {
		digit := hexValue(at(r.src, i+1+j))
		if digit == 16 {
			return -1
		}
		c = c<<4 | rune(digit)
	}
	return c
}

func (r *jsonReader) unexpected(i int, wanted string) error {
	if i >= len(r.src) {
		return badJSON("The input string ended unexpectedly.")
	}
	return badJSON("Expected %s, but found %s.", wanted, quoted(r.src[i:max(skipRun(r.src, i, isTokenByte), i+1)]))
}

func badJSON(detail string, args ...any) error {
	return pgerr.New(pgerr.InvalidTextRepresentation, "invalid input syntax for type json").WithDetail(detail, args...)
}
