package value

import (
	"encoding/binary"
	"fmt"
	"math"
	"net/netip"
	"unicode/utf8"

	"copyfan/internal/pgerr"
)

// Constants of PostgreSQL's binary formats.
const (
	jsonbVersion = 1

	familyIPv4 = 2
	familyIPv6 = 3

	numericBase        = 10_000
	numericPositive    = 0x0000
	numericNegative    = 0x4000
	numericNaN         = 0xc000
	numericInfinity    = 0xd000
	numericNegInfinity = 0xf000

	firstUserOID = 10_000
)

func int16At(b []byte, i int) int { return int(int16(binary.BigEndian.Uint16(b[i:]))) }

func int32At(b []byte, i int) int64 { return int64(int32(binary.BigEndian.Uint32(b[i:]))) }

func firstInt64(b []byte) int64 { return int64(binary.BigEndian.Uint64(b)) }

// Binary appends the canonical form of a value in the type's binary format.
// On failure it returns dst as it was, and the *pgerr.Error that PostgreSQL would give.
func (p *Parser) Binary(dst, src []byte) (out []byte, err error) {
	rounded := p.Rounded
	switch size := int(fixedSizes[p.t.Kind]); {
	case p.t.Array:
		out, err = p.binaryArray(dst, src)
	case size > 0 && len(src) != size:
		err = wrongSize(len(src), size)
	case size > 0:
		out, err = p.binaryFixed(dst, src)
	case p.t.Kind == Numeric:
		out, err = p.binaryNumeric(dst, src)
	case p.t.Kind == Bytea:
		return append(dst, src...), nil
	case p.t.Kind == Inet, p.t.Kind == CIDR:
		out, err = binaryNetwork(dst, src, p.t.Kind)
	default:
		out, err = p.binaryText(dst, src)
	}
	if err != nil {
		p.Rounded = rounded
		return dst, err
	}
	return out, nil
}

func wrongSize(got, want int) error {
	err := badBinary("incorrect binary data format")
	if got < want {
		err = pgerr.New(pgerr.ProtocolViolation, "insufficient data left in message")
	}
	return err.WithHint("Binary values must have exactly the column's type. This one has %d bytes, not %d.", got, want)
}

func badBinary(format string, args ...any) *pgerr.Error {
	return pgerr.New(pgerr.InvalidBinaryRepresentation, format, args...)
}

func (p *Parser) binaryFixed(dst, src []byte) ([]byte, error) {
	switch p.t.Kind {
	case Bool:
		return append(dst, "ft"[min(src[0], 1)]), nil
	case Int2:
		return AppendInt(dst, int64(int16At(src, 0))), nil
	case Int4:
		return AppendInt(dst, int32At(src, 0)), nil
	case Int8:
		return AppendInt(dst, firstInt64(src)), nil
	case Float4:
		return appendFloat(dst, float64(math.Float32frombits(binary.BigEndian.Uint32(src))), formatOf(Float4)), nil
	case Float8:
		return appendFloat(dst, math.Float64frombits(binary.BigEndian.Uint64(src)), formatOf(Float8)), nil
	case UUID:
		return AppendUUID(dst, src), nil
	case Date:
		days := int32At(src, 0)
		if (days < firstDay || days >= dateEndDay) && days != math.MinInt32 && days != math.MaxInt32 {
			return nil, pgerr.New(pgerr.DatetimeFieldOverflow, "date out of range")
		}
		return appendDate(dst, days), nil
	case Time, TimeTZ:
		return p.binaryTime(dst, src)
	case Interval:
		return p.fitInterval(dst, span{micros: firstInt64(src), days: int32At(src, 8), months: int32At(src, 12)})
	default:
		micros := firstInt64(src)
		if micros == math.MinInt64 || micros == math.MaxInt64 {
			return appendInfinity(dst, micros < 0), nil
		}
		if out, ok := p.fitTimestamp(dst, micros); ok {
			return out, nil
		}
		return nil, pgerr.New(pgerr.DatetimeFieldOverflow, "timestamp out of range")
	}
}

func (p *Parser) binaryTime(dst, src []byte) ([]byte, error) {
	micros, offset := firstInt64(src), 0
	if micros < 0 || micros > microsPerDay {
		return nil, pgerr.New(pgerr.DatetimeFieldOverflow, "time out of range")
	}
	if p.t.Kind == TimeTZ {
		if offset = -int(int32At(src, 8)); offset <= -maxOffset || offset >= maxOffset {
			return nil, pgerr.New(pgerr.InvalidTimeZoneDisplacement, "time zone displacement out of range")
		}
	}
	return p.fitTime(dst, micros, offset), nil
}

func (p *Parser) binaryText(dst, src []byte) (out []byte, err error) {
	if p.t.Kind == JSONB {
		if len(src) == 0 {
			return nil, wrongSize(0, 1)
		}
		if src[0] != jsonbVersion {
			return nil, pgerr.New(pgerr.InternalError, "unsupported jsonb version number %d", src[0]).WithClass(pgerr.BadRow).
				WithHint("In binary, a jsonb value is the byte 1 and then its text.")
		}
		src = src[1:]
	}
	if p.Recode != nil {
		if src, err = p.Recode(src); err != nil {
			return nil, err
		}
	}
	if !isPlainText(src) {
		return nil, badUTF8(src)
	}
	if p.t.Kind == Text || p.t.Kind == Varchar && len(src) <= p.t.Length {
		return append(dst, src...), nil
	}
	return p.Text(dst, src)
}

// badUTF8 names the first NUL or invalid sequence, which src must have.
func badUTF8(src []byte) error {
	for {
		c, size := utf8.DecodeRune(src)
		if c == 0 || c == utf8.RuneError && size == 1 {
			break
		}
		src = src[size:]
	}
	size := 1 // that the first byte promises
	if lead := src[0]; lead >= 0xc0 && lead < 0xf8 {
		size = max(int(lead>>4)-11, 2)
	}
	return pgerr.New(pgerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8": %s`,
		fmt.Sprintf("% #x", src[:min(size, len(src))]))
}

func (p *Parser) binaryNumeric(dst, src []byte) ([]byte, error) {
	const header = 8
	if len(src) < header {
		return nil, wrongSize(len(src), header)
	}
	count, sign, scale := int(uint16(int16At(src, 0))), uint16(int16At(src, 4)), int16At(src, 6)
	switch {
	case sign != numericPositive && sign != numericNegative && sign != numericNaN && sign != numericInfinity && sign != numericNegInfinity:
		return nil, badBinary(`invalid sign in external "numeric" value`)
	case scale < 0 || scale > maxNumericScale:
		return nil, badBinary(`invalid scale in external "numeric" value`)
	}
	digits := p.scratch[:0]
	for i := header; i+2 <= min(len(src), header+2*count); i += 2 {
		group := int16At(src, i)
		if group < 0 || group >= numericBase {
			return nil, badBinary(`invalid digit in external "numeric" value`)
		}
		digits = appendTwo(appendTwo(digits, group/100), group%100)
	}
	switch p.scratch = digits; {
	case len(src) != header+2*count:
		return nil, wrongSize(len(src), header+2*count)
	case sign == numericNaN:
		return append(dst, notANumber...), nil
	case sign > numericNaN:
		return p.fitInfinity(dst, sign == numericNegInfinity)
	}
	d := decimal{negative: sign == numericNegative, point: 4 * (int16At(src, 2) + 1), scale: scale}
	d.digits = digits[:min(max(d.point+scale, 0), len(digits))] // PostgreSQL drops what the value's own scale hides
	d.trim()
	return p.fitNumeric(dst, &d)
}

func binaryNetwork(dst, src []byte, kind Kind) ([]byte, error) {
	const header = 4
	if len(src) < header {
		return nil, wrongSize(len(src), header)
	}
	size, name := 4, kinds[kind].name
	if src[0] == familyIPv6 {
		size = 16
	}
	switch {
	case src[0] != familyIPv4 && src[0] != familyIPv6:
		return nil, badBinary("invalid address family in external %q value", name)
	case int(src[1]) > 8*size:
		return nil, badBinary("invalid bits in external %q value", name)
	case int(src[3]) != size:
		return nil, badBinary("invalid length in external %q value", name)
	case len(src) != header+size:
		return nil, wrongSize(len(src), header+size)
	}
	addr, _ := netip.AddrFromSlice(src[header:])
	prefix := netip.PrefixFrom(addr, int(src[1]))
	if kind == CIDR && prefix != prefix.Masked() {
		return nil, badBinary(`invalid external "cidr" value`).WithDetail("Value has bits set to right of mask.")
	}
	return appendNetwork(dst, prefix, kind), nil
}
