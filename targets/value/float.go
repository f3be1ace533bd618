package value

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"

	"copyfan/internal/pgerr"
)

// floatFormat describes one width of float.
type floatFormat struct {
	bits     int
	mantissa int // in bits, with the hidden one
	digits   int // so many decimal digits always survive; larger numbers are printed with an exponent
}

func formatOf(kind Kind) floatFormat {
	if kind == Float4 {
		return floatFormat{bits: 32, mantissa: 24, digits: 6}
	}
	return floatFormat{bits: 64, mantissa: 53, digits: 15}
}

// shortFloat returns the canonical form of a plain decimal so short that a float holds all its digits.
func shortFloat(src []byte, format floatFormat) ([]byte, bool) {
	start := 0
	if at(src, 0) == '-' {
		start = 1
	}
	point := skipDigits(src, start)
	if point == start || src[start] == '0' && point > start+1 {
		return nil, false
	}
	if point == len(src) {
		return src, point-start <= format.digits
	}
	if src[point] != '.' || !allDigits(src[point+1:]) {
		return nil, false
	}
	src = trimFraction(src)
	tiny := bytes.HasPrefix(src[start:], []byte("0.0000"))
	return src, !tiny && max(len(src)-1, point)-start <= format.digits
}

// trimFraction drops the zeros that end a number with a point, and the point if nothing follows it.
func trimFraction(number []byte) []byte {
	end := len(number)
	for number[end-1] == '0' {
		end--
	}
	if number[end-1] == '.' {
		end--
	}
	return number[:end]
}

// floatPrefix measures the finite number at the start of b as C's strtod does.
func floatPrefix(b []byte) (end int, zero, hex, exponent bool) {
	unsigned, _ := cutSign(b)
	i, radix, mark := len(b)-len(unsigned), byte(10), byte('e')
	if rest, r := cutRadix(unsigned); r == 16 && (hexValue(at(rest, 0)) < 16 || at(rest, 0) == '.' && hexValue(at(rest, 1)) < 16) {
		i, radix, mark = i+2, 16, 'p'
	}
	digits, pointed := 0, false
	for zero = true; i < len(b); i++ {
		if hexValue(b[i]) < radix {
			digits, zero = digits+1, zero && b[i] == '0'
		} else if b[i] == '.' && !pointed {
			pointed = true
		} else {
			break
		}
	}
	if digits == 0 {
		return 0, false, false, false
	}
	if toLower(at(b, i)) == mark {
		if rest, _ := cutSign(b[i+1:]); isDigit(at(rest, 0)) {
			i, exponent = skipDigits(b, len(b)-len(rest)), true
		}
	}
	return i, zero, radix == 16, exponent
}

// readFloat reads the finite number at the start of b. end is 0 when there is none.
func readFloat(b []byte, size int) (f float64, end int, inRange bool) {
	end, zero, hex, exponent := floatPrefix(b)
	text := string(b[:end])
	if hex && !exponent {
		text += "p0"
	}
	if end == 0 {
		return 0, 0, true
	}
	f, err := strconv.ParseFloat(text, size)
	return f, end, err == nil && (f != 0 || zero)
}

func parseFloat(dst, src []byte, kind Kind) ([]byte, error) {
	format := formatOf(kind)
	if canonical, ok := shortFloat(src, format); ok {
		return append(dst, canonical...), nil
	}
	text := trimSpace(src)
	f, end, inRange := readFloat(text, format.bits)
	if !inRange {
		return nil, pgerr.New(pgerr.NumericValueOutOfRange, "%s is out of range for type %s", quoted(text[:end]), kinds[kind].name)
	}
	if end > 0 && end == len(text) {
		return appendFloat(dst, f, format), nil
	}
	switch name, negative := cutSign(text); {
	case isNaN(name):
		return append(dst, notANumber...), nil
	case !isWord(name, "inf") && !isWord(name, "infinity"):
		return nil, badSyntax(kind, src)
	case negative:
		return append(dst, negativeInfinity...), nil
	}
	return append(dst, positiveInfinity...), nil
}

// isNaN also takes C's spelling with a tag, such as nan(ind).
func isNaN(name []byte) bool {
	name, tag, tagged := bytes.Cut(name, []byte("("))
	tag, closed := bytes.CutSuffix(tag, []byte(")"))
	for _, c := range tag {
		if !isAlnum(c) && c != '_' {
			return false
		}
	}
	return isWord(name, "nan") && tagged == closed
}

func appendFloat(dst []byte, f float64, format floatFormat) []byte {
	size := math.Abs(f)
	smallest := 1e-4
	if format.bits == 32 {
		smallest = float64(float32(smallest))
	}
	switch {
	case math.IsNaN(f):
		return append(dst, notANumber...)
	case math.IsInf(f, 1):
		return append(dst, positiveInfinity...)
	case math.IsInf(f, -1):
		return append(dst, negativeInfinity...)
	case f == 0 || size >= smallest && size < math.Pow10(format.digits):
		return strconv.AppendFloat(dst, f, 'f', -1, format.bits)
	}
	out := strconv.AppendFloat(dst, f, 'e', -1, format.bits)
	// Go's shortest form may lie exactly between two floats, as 1e+23 does. PostgreSQL's never does.
	for places := 0; size > 1 && isHalfway(out[len(dst):], format); {
		for readsBack := false; !readsBack; places++ {
			out = strconv.AppendFloat(dst, f, 'e', places, format.bits)
			back, _, _ := readFloat(out[len(dst):], format.bits)
			readsBack = back == f
		}
	}
	return out
}

// isHalfway reports whether a number such as 1.5e+23 needs exactly one bit more than the format has.
func isHalfway(number []byte, format floatFormat) bool {
	mantissa, exponent, _ := bytes.Cut(number, []byte("e+"))
	tens, n := int(wholeNumber(exponent))+1, uint64(0)
	for _, c := range mantissa {
		if isDigit(c) {
			n, tens = n*10+uint64(c-'0'), tens-1
		}
	}
	for n >>= bits.TrailingZeros64(n); tens > 0 && n < 1<<60; tens-- {
		n *= 5
	}
	return tens == 0 && bits.Len64(n) == format.mantissa+1
}

// wholeNumber is the worth of a run of digits that is known to fit.
func wholeNumber(digits []byte) int64 {
	var n int64
	for _, c := range digits {
		n = n*10 + int64(c-'0')
	}
	return n
}
