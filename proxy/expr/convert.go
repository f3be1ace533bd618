package expr

import (
	"bytes"
	"math"
	"strconv"

	"copyfan/targets/value"
)

// Convert casts a value to a type.
func (env *Env) Convert(v Value, to value.Type) (Value, error) {
	if v.Null {
		return Value{Type: to, Null: true}, nil
	}
	if v.Untyped {
		v.Type = value.Type{Kind: value.Text}
	}
	c := env.NewConverter(v.Type, to)
	canonical, err := c.Append(nil, v.Bytes)
	return Value{Type: to, Bytes: canonical, Rounded: c.Rounded() > 0}, err
}

// A Converter casts values by printing them and reading that as the other type, in the session's time zone.
type Converter struct {
	from, to value.Type
	printing *value.Settings
	parser   *value.Parser
	whole    *value.Parser // rounds a numeric for an integer type
	text     []byte
	rounded  int64
}

// NewConverter returns a converter for many values of one type.
func (env *Env) NewConverter(from, to value.Type) *Converter {
	reading := env.Format()
	c := &Converter{from: from, to: to, printing: reading}
	if !isText(from) && !isText(to) {
		reading.SQLStandardIntervals = false // the text is in the canonical style
		c.printing = &value.Settings{Zone: reading.Zone}
	}
	if from.Is(value.Numeric) && isInteger(to) {
		c.whole = value.NewParser(value.Type{Kind: value.Numeric, Precision: 1000}, nil)
	}
	c.parser = value.NewParser(to, reading)
	return c
}

func isText(t value.Type) bool    { return t.Is(value.Text, value.Varchar, value.Char) }
func isInteger(t value.Type) bool { return t.Is(value.Int2, value.Int4, value.Int8) }

// Append appends the converted value. On failure it returns dst as it was.
func (c *Converter) Append(dst, canonical []byte) ([]byte, error) {
	c.text = c.print(c.text[:0], canonical)
	return c.parser.Text(dst, c.text)
}

// Rounded counts the values whose worth has changed.
func (c *Converter) Rounded() int64 {
	if c.whole != nil {
		return c.whole.Rounded
	}
	return c.rounded + c.parser.Rounded
}

// print first deals with the few casts for which PostgreSQL does not go by the value's text.
func (c *Converter) print(dst, canonical []byte) []byte {
	switch isFloat := c.from.Is(value.Float4, value.Float8); {
	case c.whole != nil: // halves go away from zero
		if text, err := c.whole.Text(dst, canonical); err == nil {
			return text
		}
	case isFloat && isInteger(c.to): // halves go to the even side
		f := c.float(canonical)
		if f != math.Trunc(f) {
			c.rounded++
		}
		return strconv.AppendFloat(dst, math.RoundToEven(f), 'f', 0, 64)
	case c.from.Is(value.Float4) && c.to.Is(value.Float8):
		return strconv.AppendFloat(dst, c.float(canonical), 'g', -1, 64)
	case c.from.Is(value.Bool) && isText(c.to):
		return strconv.AppendBool(dst, string(canonical) == "t")
	case c.from.Is(value.Inet) && isText(c.to) && !bytes.Contains(canonical, []byte("/")):
		if dst = append(dst, canonical...); bytes.Contains(canonical, []byte(":")) {
			return append(dst, "/128"...)
		}
		return append(dst, "/32"...)
	case c.from.Is(value.Char) && isText(c.to):
		return append(dst, bytes.TrimRight(canonical, " ")...)
	}
	return value.AppendText(dst, &c.from, canonical, c.printing)
}

func (c *Converter) float(canonical []byte) float64 {
	f, _ := strconv.ParseFloat(string(canonical), 8*int(c.from.Size()))
	return f
}
