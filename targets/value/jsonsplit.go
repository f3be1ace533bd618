package value

// JSONSplitter takes JSON apart, one level at a time. Its input must be UTF-8. It is not safe for concurrent use.
type JSONSplitter struct{ r jsonReader }

// Split checks an object or an array, and shows visit each of its values as it was written, in an object with its key.
// It keeps no list of them, which could take many times the memory of doc. That must start with its opening bracket.
func (s *JSONSplitter) Split(doc []byte, visit func(key, value []byte) error) (err error) {
	r := &s.r
	r.src, r.build = doc, false
	isObject, closer := doc[0] == '{', doc[0]+2 // in ASCII, each closing bracket is two after its opening one
	i := r.skipSpace(1)
	for more := at(doc, i) != closer; more; {
		var key []byte
		start := i
		if isObject {
			if i, _, err = r.key(i); err != nil {
				return err
			}
			key, start = trimJSONEnd(doc[start:i]), i
		}
		if i, err = r.value(i, 1); err != nil {
			return err
		}
		if err := visit(key, trimJSONEnd(doc[start:i])); err != nil {
			return err
		}
		r.src, r.build = doc, false // visit may have used the splitter
		if more = at(doc, i) == ','; more {
			i = r.skipSpace(i + 1)
		} else if at(doc, i) != closer {
			return r.unexpected(i, `"," or "`+string(closer)+`"`)
		}
	}
	if i = r.skipSpace(i + 1); i < len(doc) {
		return r.unexpected(i, "end of input")
	}
	return nil
}

// trimJSONEnd drops the spaces, and the colon, after a key or a value.
func trimJSONEnd(part []byte) []byte {
	for part[len(part)-1] <= ' ' || part[len(part)-1] == ':' {
		part = part[:len(part)-1]
	}
	return part
}

// AppendUnquoted appends the text of a string that Split gave.
func (s *JSONSplitter) AppendUnquoted(dst, quoted []byte) ([]byte, error) {
	text, err := appendUnquoted(dst, quoted)
	if err != nil {
		return dst, err
	}
	return text, nil
}
