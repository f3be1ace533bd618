package value

import (
	"bytes"
	"strconv"
)

// HasSpellings reports whether PostgreSQL holds some values of the type equal whose canonical forms differ.
func (t Type) HasSpellings() bool {
	switch t.Kind {
	case Numeric:
		return t.Precision == 0
	case Char:
		return t.Length == 0
	case Float4, Float8, Interval, JSONB:
		return true
	default:
		return false
	}
}

// AppendKey appends a canonical value such that two values give equal bytes
// exactly when PostgreSQL holds them equal: 1.0 and 1.00, 0 and -0, 1 day and 24 hours.
func AppendKey(dst []byte, t *Type, canonical []byte) []byte {
	if t.Array && t.Kind != Bytea {
		element := t.elementType()
		return mapArray(dst, element, canonical, func(dst, value []byte) []byte { return AppendKey(dst, element, value) })
	}
	switch t.Kind {
	case Char:
		canonical = bytes.TrimRight(canonical, " ")
	case Numeric:
		if bytes.IndexByte(canonical, '.') >= 0 {
			canonical = trimFraction(canonical)
		}
	case Float4, Float8:
		if string(canonical) == "-0" {
			canonical = canonical[1:]
		}
	case Interval:
		s := readInterval(canonical)
		days, clock := splitDays(s.micros)
		return strconv.AppendInt(append(strconv.AppendInt(dst, s.months*30+s.days+days, 10), ' '), clock, 10)
	case JSONB:
		r := jsonReader{bare: true}
		if out, err := r.normalize(dst, canonical); err == nil {
			return out
		}
	default:
	}
	return append(dst, canonical...)
}
