package dynamodb

import (
	"copyfan/internal/pgerr"
	"copyfan/targets/value"
)

// json writes a json value as the jsonb that it stands for: a map cannot hold a name twice.
func (e *encoder) json(field []byte) (err error) {
	if e.jsonb == nil {
		e.jsonb = value.NewParser(value.Type{Kind: value.JSONB}, &value.Settings{})
	}
	if e.text, err = e.jsonb.Text(e.text[:0], field); err != nil {
		return err
	}
	if countNames(e.text) < countNames(field) {
		return pgerr.New(pgerr.DataException, "a JSON object repeats a name, and a DynamoDB map would keep only its last value").
			WithHint("Declare the column as jsonb to accept that, or as text to store it as a string.")
	}
	_, err = e.document(e.text)
	return err
}

// countNames counts the members of all the objects in valid JSON.
func countNames(doc []byte) (names int) {
	for i := 0; i < len(doc); i++ {
		switch doc[i] {
		case '"':
			i, _ = value.JSONStringEnd(doc, i)
		case ':':
			names++
		}
	}
	return names
}

// document writes the canonical jsonb value that src starts with, and returns the rest.
func (e *encoder) document(src []byte) ([]byte, error) {
	if len(src) == 0 {
		return nil, notCanonical()
	}
	switch src[0] {
	case '{':
		return e.members(src[1:], `{"M":{`, "}}")
	case '[':
		return e.members(src[1:], `{"L":[`, "]}")
	case '"':
		e.raw(`{"S":`)
		rest, err := e.copyString(src)
		e.raw("}")
		return rest, err
	}
	end := 0
	for end < len(src) && src[end] != ',' && src[end] != ']' && src[end] != '}' {
		end++
	}
	switch word := src[:end]; string(word) {
	case "true", "false":
		e.boolean(word[0] == 't')
	case "null":
		e.null()
	default:
		return src[end:], e.number(word)
	}
	return src[end:], nil
}

// members writes what a list or a map holds, and returns what follows its end.
func (e *encoder) members(src []byte, opening, closing string) (rest []byte, err error) {
	e.open(opening)
	end := closing[0]
	for len(src) > 0 && src[0] != end {
		if err = e.member(); err != nil {
			return nil, err
		}
		if end == '}' {
			if src, err = e.name(src); err != nil {
				return nil, err
			}
		}
		if src, err = e.document(src); err != nil {
			return nil, err
		}
		src = skipMark(src, ',')
	}
	if len(src) == 0 {
		return nil, notCanonical()
	}
	e.close(closing)
	return src[1:], nil
}

// skipMark passes a comma or a colon and its space, if src starts with them.
func skipMark(src []byte, mark byte) []byte {
	if len(src) >= 2 && src[0] == mark && src[1] == ' ' {
		return src[2:]
	}
	return src
}

func (e *encoder) name(src []byte) ([]byte, error) {
	const maxNameBytes = 64<<10 - 1
	before := e.size
	src, err := e.copyString(src)
	if n := e.size - before; err == nil && (n == 0 || n > maxNameBytes) {
		err = pgerr.New(pgerr.DataException, "a name in a DynamoDB map must have 1 to %d bytes, not %d", maxNameBytes, n).
			WithHint("Declare the column as text to store it as a string.")
	}
	e.raw(":")
	return skipMark(src, ':'), err
}

// copyString copies a JSON string as it is.
func (e *encoder) copyString(src []byte) ([]byte, error) {
	end, size := value.JSONStringEnd(src, 0)
	if end == len(src) {
		return nil, notCanonical()
	}
	e.buf = append(e.buf, src[:end+1]...)
	e.size += size
	return src[end+1:], nil
}

func notCanonical() error {
	return pgerr.New(pgerr.InternalError, "a jsonb value is not in canonical form")
}
