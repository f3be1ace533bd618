package expr

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"copyfan/internal/pgerr"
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
	castless bool
}

// NewConverter returns a converter for many values of one type.
func (env *Env) NewConverter(from, to value.Type) *Converter {
	reading := env.Format()
	c := &Converter{from: from, to: to, printing: reading, castless: !hasCast(from, to)}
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

// families are the kinds among which PostgreSQL has casts.
var families = [][]value.Kind{
	{value.Int2, value.Int4, value.Int8, value.Float4, value.Float8, value.Numeric},
	{value.Int2, value.Int4, value.Int8, value.Bool}, // a target's boolean may be an integer to the client, as TINYINT(1) is
	{value.Date, value.Timestamp, value.TimestampTZ},
	{value.Timestamp, value.TimestampTZ, value.Time, value.TimeTZ},
	{value.Time, value.Interval},
	{value.JSON, value.JSONB},
	{value.Inet, value.CIDR},
}

// hasCast is false where a value's text could be misread as another type's: the integer 20240102 as a date.
func hasCast(from, to value.Type) bool {
	travelsAsText := func(t value.Type) bool {
		return isText(value.Type{Kind: t.Kind}) || t.Kind == value.Enum || t.Kind == value.Other
	}
	switch {
	case from.Kind == to.Kind, travelsAsText(from), travelsAsText(to):
		return true
	case from.Kind == value.JSONB && (to.Kind == value.Bool || slices.Contains(families[0], to.Kind)):
		return true
	}
	return slices.ContainsFunc(families, func(kinds []value.Kind) bool {
		return slices.Contains(kinds, from.Kind) && slices.Contains(kinds, to.Kind)
	})
}

// Append appends the converted value. On failure it returns dst as it was.
func (c *Converter) Append(dst, canonical []byte) ([]byte, error) {
	if c.castless {
		return dst, pgerr.New(pgerr.DatatypeMismatch, "a value of type %s cannot be used as %s", c.from, c.to).WithHint("Write it in quotes, as a value of that type.")
	}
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
