package value

import (
	"encoding/binary"
	"math/bits"
	"strconv"

	"copyfan/internal/pgerr"
)

// cutRadix takes a leading 0x, 0o or 0b off a number.
func cutRadix(b []byte) (rest []byte, radix byte) {
	if at(b, 0) == '0' {
		switch toLower(at(b, 1)) {
		case 'x':
			return b[2:], 16
		case 'o':
			return b[2:], 8
		case 'b':
			return b[2:], 2
		}
	}
	return b, 10
}

func parseInteger(dst, src []byte, kind Kind) ([]byte, error) {
	digits, negative := cutSign(trimSpace(src))
	digits, radix := cutRadix(digits)
	if len(digits) == 0 || radix == 10 && digits[0] == '_' {
		return nil, badSyntax(kind, src)
	}
	limit := uint64(1) << (8*fixedSizes[kind] - 1)
	last := limit / uint64(radix) // the most that may take another digit
	var n uint64
	for i, c := range digits {
		switch digit := hexValue(c); {
		case digit < radix && n > last:
			return nil, integerOutOfRange(kind, src)
		case digit < radix:
			n = n*uint64(radix) + uint64(digit)
		case c != '_' || hexValue(at(digits, i+1)) >= radix:
			return nil, badSyntax(kind, src)
		}
	}
	if n > limit || n == limit && !negative {
		return nil, integerOutOfRange(kind, src)
	}
	if negative && n > 0 {
		dst = append(dst, '-')
	}
	return strconv.AppendUint(dst, n, 10), nil
}

func integerOutOfRange(kind Kind, src []byte) error {
	return pgerr.New(pgerr.NumericValueOutOfRange, "value %s is out of range for type %s", quoted(src), kinds[kind].name)
}

// AppendInt appends n in decimal. It writes the usual number in place, where strconv would copy it from a buffer of its own.
func AppendInt(dst []byte, n int64) []byte {
	if n < 0 || n >= 1e8 {
		return strconv.AppendInt(dst, n, 10)
	}
	u := uint32(n)
	digits := uint64(digitPairs[u/1e6]) | uint64(digitPairs[u/1e4%100])<<16 | uint64(digitPairs[u/100%100])<<32 | uint64(digitPairs[u%100])<<48
	zeros := min(bits.TrailingZeros64(digits^'0'*eachByte)/8, 7)
	return binary.LittleEndian.AppendUint64(dst, digits>>(8*zeros))[:len(dst)+8-zeros]
}
