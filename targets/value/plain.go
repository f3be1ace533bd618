package value

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// This file recognises input that is canonical already. A false only means
// that the value takes the general path, so no check here need be complete.

const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

func word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }

func halfWord(b []byte) uint64 { return uint64(binary.LittleEndian.Uint32(b)) }

// nonDigits has the high bit set in the first byte of w that is no digit, and perhaps in later ones.
func nonDigits(w uint64) uint64 {
	w ^= '0' * eachByte
	return (w + 0x76*eachByte | w) & highBits
}

// nonHex is zero only when every byte of w is a digit or a to f.
func nonHex(w uint64) uint64 {
	digit := (w + (0x80-'0')*eachByte) &^ (w + (0x7f-'9')*eachByte)
	letter := (w + (0x80-'a')*eachByte) &^ (w + (0x7f-'f')*eachByte)
	return (^(digit | letter) | w) & highBits
}

func allDigits(b []byte) bool {
	switch n := len(b); {
	case n > 8:
		for ; len(b) > 8; b = b[min(8, len(b)-8):] {
			if nonDigits(word(b)) != 0 {
				return false
			}
		}
		return nonDigits(word(b)) == 0
	case n >= 4:
		return nonDigits(halfWord(b)|halfWord(b[n-4:])<<32) == 0
	case n > 0:
		return isDigit(b[0]) && isDigit(b[n/2]) && isDigit(b[n-1])
	}
	return true
}

// isPlainText reports whether b is UTF-8 with no NUL. On short fields, one pass
// over words costs less than the two library calls that it mostly saves.
func isPlainText(b []byte) bool {
	var last uint64
	switch n := len(b); {
	case n >= 8:
		last = word(b[n-8:])
	case n >= 4:
		last = halfWord(b) | halfWord(b[n-4:])<<32
	case n > 0:
		last = uint64(b[0]) | uint64(b[n/2])<<8 | uint64(b[n-1])<<16 | (eachByte>>24)<<24
	default:
		return true
	}
	all, zeros := last, (last-eachByte)&^last
	for rest := b; len(rest) > 8; rest = rest[8:] {
		w := word(rest)
		all, zeros = all|w, zeros|(w-eachByte)&^w
	}
	return zeros&highBits == 0 && (all&highBits == 0 || utf8.Valid(b))
}

// isPlainInteger takes the greatest magnitude, or "" for any.
func isPlainInteger(src []byte, most string) bool {
	if len(src) < 2 {
		return len(src) == 1 && isDigit(src[0])
	}
	if src[0] == '-' {
		src = src[1:]
	}
	return src[0] != '0' && allDigits(src) && (len(src) < len(most) || most == "" || len(src) == len(most) && string(src) <= most)
}

// isPlainFloat recognises a decimal with no spare zero, and no more digits than a float always keeps.
func isPlainFloat(src []byte, digits int) bool {
	if len(src) > 1 && src[0] == '-' {
		src = src[1:]
	}
	n, point := len(src), 0
	if n >= 4 && n <= 8 {
		point = bits.TrailingZeros64(nonDigits(halfWord(src)|halfWord(src[n-4:])<<(8*(n-4)&63))) / 8
	} else {
		point = skipDigits(src, 0)
	}
	switch {
	case point == 0 || src[0] == '0' && point > 1:
		return false
	case point == n:
		return n <= digits
	}
	// PostgreSQL prints a number below 0.0001 with an exponent.
	return src[point] == '.' && n-1 <= digits && src[n-1]-'1' < 9 && allDigits(src[point+1:]) && (n < 6 || string(src[:6]) != "0.0000")
}

func isPlainNumeric(src []byte, t *Type) bool {
	if len(src) > 1 && src[0] == '-' && src[1] != '0' { // -0.00 loses its sign
		src = src[1:]
	}
	whole, room := len(src), t.Precision-t.Scale
	switch {
	case t.Precision == 0:
		whole, room = skipDigits(src, 0), len(src)
		if whole == len(src)-1 || len(src) > maxNumericScale {
			return false
		}
	case t.Scale > 0:
		whole -= t.Scale + 1
	case t.Scale < 0:
		return false
	}
	n := len(src)
	switch {
	case whole < 1 || whole > room || src[0] == '0' && whole > 1:
		return false
	case whole == n:
		return allDigits(src)
	case src[whole] != '.':
		return false
	case n >= 4 && n <= 8: // the usual amount of money, as one word whose point becomes a zero
		w := halfWord(src) | halfWord(src[n-4:])<<(8*(n-4)&63) | '0'*eachByte<<(8*uint(n))
		return nonDigits(w^('.'^'0')<<(8*whole&63)) == 0
	}
	return allDigits(src[:whole]) && allDigits(src[whole+1:])
}

func isPlainUUID(src []byte) bool {
	if len(src) != 36 || src[8] != '-' || src[13] != '-' || src[18] != '-' || src[23] != '-' {
		return false
	}
	return nonHex(word(src))|nonHex(halfWord(src[9:])|halfWord(src[14:])<<32)|
		nonHex(halfWord(src[19:])|halfWord(src[24:])<<32)|nonHex(word(src[28:])) == 0
}

const (
	dateLength      = len("2006-01-02")
	clockLength     = len("15:04:05")
	timestampLength = dateLength + 1 + clockLength
)

func twoDigits(b []byte, at int) int { return int(b[at]-'0')*10 + int(b[at+1]-'0') }

// isPlainDate reports whether src starts with a date that exists, as YYYY-MM-DD.
func isPlainDate(src []byte) bool {
	if len(src) < dateLength || src[4] != '-' || src[7] != '-' {
		return false
	}
	const dashesToZeros = ('-'^'0')<<32 | ('-'^'0')<<56
	if nonDigits(word(src)^dashesToZeros) != 0 || !isDigit(src[8]) || !isDigit(src[9]) {
		return false
	}
	year, month, day := twoDigits(src, 0)*100+twoDigits(src, 2), twoDigits(src, 5), twoDigits(src, 8)
	return year > 0 && month >= 1 && month <= 12 && day >= 1 && day <= daysIn(year, month)
}

// isPlainClock reports whether src starts with HH:MM:SS, before 24:00 and with no leap second.
func isPlainClock(src []byte) bool {
	const colonsToZeros = (':'^'0')<<16 | (':'^'0')<<40
	return len(src) >= clockLength && src[2] == ':' && src[5] == ':' && nonDigits(word(src)^colonsToZeros) == 0 &&
		twoDigits(src, 0) < 24 && src[3] < '6' && src[6] < '6'
}

func isPlainTimestamp(src []byte, t *Type) bool {
	return len(src) >= timestampLength && src[dateLength] == ' ' && isPlainDate(src) && isPlainTime(src[dateLength+1:], t)
}

func isPlainTime(src []byte, t *Type) bool {
	if !isPlainClock(src) {
		return false
	}
	fraction := src[clockLength:]
	return len(fraction) == 0 || len(fraction) > 1 && len(fraction)-1 <= t.secondDigits() &&
		fraction[0] == '.' && fraction[len(fraction)-1] != '0' && allDigits(fraction[1:])
}
