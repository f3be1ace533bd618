package value

import (
	"bytes"
	"slices"

	"copyfan/internal/pgerr"
)

// Cast converts canonical values of one type into those of another, exactly or with an error.
// It rounds only to a scale that the new type declares. It is not safe for concurrent use.
type Cast struct {
	// Rounded counts the values whose worth changed when they were rounded.
	Rounded int64

	from, to Type
	convert  func(dst, canonical []byte) ([]byte, error)
	parser   *Parser // of to, in UTC
	scratch  []byte
	digits   [2][]byte
}

// NewCast returns nil when every canonical value of from already is one of to.
func NewCast(from, to Type) *Cast {
	if holds(to, from) {
		return nil
	}
	c := &Cast{from: from, to: to, parser: NewParser(to, nil)}
	c.convert = c.choose()
	return c
}

// Append appends the converted value. On failure it returns dst as it was. A nil Cast copies.
func (c *Cast) Append(dst, canonical []byte) ([]byte, error) {
	if c == nil {
		return append(dst, canonical...), nil
	}
	c.parser.Rounded = c.Rounded
	out, err := c.convert(dst, canonical)
	if err != nil {
		return dst, err
	}
	c.Rounded = c.parser.Rounded
	return out, nil
}

var integerDigits = map[Kind]int{Int2: 5, Int4: 10, Int8: 19}

// holds reports whether every canonical value of from is a canonical value of to.
func holds(to, from Type) bool {
	if to.Array && from.Array {
		to.Array, from.Array = false, false
	}
	switch {
	case to.Array:
		return false
	case to.Is(Text, Varchar, Char, Other) && to.Length == 0:
		return !from.Is(Bytea)
	case from.Array:
		return false
	}
	switch to.Kind {
	case Varchar:
		return from.Is(Varchar, Char) && from.Length > 0 && from.Length <= to.Length
	case Char:
		return from.Kind == Char && from.Length == to.Length
	case Int2, Int4, Int8:
		return from.Is(Int2, Int4, Int8) && from.Size() <= to.Size()
	case Numeric:
		if digits, ok := integerDigits[from.Kind]; ok {
			from = Type{Kind: Numeric, Precision: digits}
		}
		return from.Kind == Numeric &&
			(to.Precision == 0 || from.Precision > 0 && from.Precision <= to.Precision && from.Scale == to.Scale)
	case JSON:
		return from.Is(JSON, JSONB)
	case Enum:
		missing := func(label string) bool { return !slices.Contains(to.Labels, label) }
		return from.Kind == Enum && (len(to.Labels) == 0 || len(from.Labels) > 0 && !slices.ContainsFunc(from.Labels, missing))
	default:
		return from.Kind == to.Kind && from.secondDigits() <= to.secondDigits() && (to.Fields == 0 || lastUnit(to.Fields) <= lastUnit(from.Fields))
	}
}

func (c *Cast) choose() func(dst, canonical []byte) ([]byte, error) {
	from, to := c.from, c.to
	isNumber := func(t Type) bool { return t.Is(Int2, Int4, Int8, Float4, Float8, Numeric) }
	isString := func(t Type) bool { return t.Is(Text, Varchar, Char, Enum, Other) }
	switch {
	case from.Array && to.Array:
		return c.betweenArrays()
	case from.Array && to.Is(JSON, JSONB):
		return c.arrayToJSON
	case from.Is(JSON, JSONB) && to.Array:
		return c.jsonToArray
	case from.Is(Bool) && isNumber(to):
		return c.boolToNumber
	case isNumber(from) && to.Is(Bool, Int2, Int4, Int8):
		return c.toWhole
	case isNumber(from) && to.Is(Float4, Float8):
		return c.toFloat
	case from.Is(Timestamp, TimestampTZ) && to.Is(Date):
		return c.toDate
	case from.Is(Timestamp, TimestampTZ, TimeTZ) && to.Is(Time), from.Is(Timestamp, TimestampTZ) && to.Is(TimeTZ):
		return c.toTime
	case from.Is(UUID) && to.Is(Bytea):
		return func(dst, canonical []byte) ([]byte, error) { return AppendBinary(dst, &c.from, canonical) }
	case from.Is(Bytea) && to.Is(UUID):
		return c.byteaToUUID
	case from.Is(Bytea) && isString(to):
		return func(dst, canonical []byte) ([]byte, error) {
			c.scratch = appendHexText(c.scratch[:0], canonical)
			return c.parser.Text(dst, c.scratch)
		}
	case from.Is(Bytea):
		return c.fromBytes
	case to.Is(Bytea) && !isString(from): // its backslashes are not escapes
		return c.parser.Binary
	case to.Is(Varchar) && !from.Is(Char):
		return c.toVarchar
	}
	return c.parser.Text
}

func (c *Cast) inexact(code string, canonical []byte, reason string) error {
	return pgerr.New(code, "value %s cannot be stored exactly as type %s", quoted(canonical), c.to).
		WithDetail("%s", reason).WithHint("Give the column a type that holds every value of %s, or change the value.", c.from)
}

func (c *Cast) boolToNumber(dst, canonical []byte) ([]byte, error) {
	if c.scratch = append(c.scratch[:0], '0'); at(canonical, 0) == 't' {
		c.scratch[0] = '1'
	}
	return c.parser.Text(dst, c.scratch)
}

func (c *Cast) toWhole(dst, canonical []byte) (out []byte, err error) {
	whole := canonical
	if !isPlainInteger(canonical, "") {
		var d decimal
		if c.digits[0], err = d.read(c.digits[0], canonical); err != nil || d.round(0) {
			return nil, c.inexact(pgerr.NumericValueOutOfRange, canonical, "It is not a whole number.")
		}
		c.scratch = d.appendTo(c.scratch[:0])
		whole = c.scratch
	}
	if c.to.Kind == Bool && string(whole) != "0" && string(whole) != "1" {
		return nil, c.inexact(pgerr.NumericValueOutOfRange, canonical, "It is neither 0 nor 1.")
	}
	return c.parser.Text(dst, whole)
}

func (c *Cast) toFloat(dst, canonical []byte) ([]byte, error) {
	out, err := c.parser.Text(dst, canonical)
	if err != nil || bytes.Equal(out[len(dst):], canonical) {
		return out, err
	}
	var numbers [2]decimal
	for i, text := range [...][]byte{canonical, out[len(dst):]} {
		if c.digits[i], err = numbers[i].read(c.digits[i], text); err != nil {
			return nil, err
		}
	}
	if !numbers[0].equal(&numbers[1]) {
		return nil, c.inexact(pgerr.NumericValueOutOfRange, canonical, "It would read back as "+string(out[len(dst):])+".")
	}
	return out, nil
}

func (c *Cast) toDate(dst, canonical []byte) ([]byte, error) {
	if _, clock, _ := readMoment(canonical); clock != 0 {
		return nil, c.inexact(pgerr.DatetimeFieldOverflow, canonical, "Its time of day would be lost.")
	}
	return c.parser.Text(dst, canonical)
}

func (c *Cast) toTime(dst, canonical []byte) ([]byte, error) {
	if c.from.Kind != TimeTZ {
		return nil, c.inexact(pgerr.DatetimeFieldOverflow, canonical, "Its date would be lost.")
	}
	if !bytes.HasSuffix(canonical, []byte("+00")) {
		return nil, c.inexact(pgerr.DatetimeFieldOverflow, canonical, "Its offset would be lost.")
	}
	return c.parser.Text(dst, canonical)
}

func (c *Cast) byteaToUUID(dst, canonical []byte) ([]byte, error) {
	if len(canonical) != uuidSize {
		return nil, c.inexact(pgerr.StringDataLengthMismatch, appendHexText(nil, canonical), "A uuid has 16 bytes.")
	}
	return AppendUUID(dst, canonical), nil
}

func (c *Cast) fromBytes(dst, canonical []byte) ([]byte, error) {
	if !isPlainText(canonical) {
		return nil, badUTF8(canonical)
	}
	return c.parser.Text(dst, canonical)
}

// toVarchar does not cut off trailing spaces, which count in every type but char.
func (c *Cast) toVarchar(dst, canonical []byte) ([]byte, error) {
	out, err := c.parser.Text(dst, canonical)
	if err == nil && len(out)-len(dst) < len(canonical) {
		return nil, tooLong(&c.to)
	}
	return out, err
}
