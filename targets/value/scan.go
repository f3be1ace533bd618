package value

import (
	"math"
	"unicode/utf8"

	"copyfan/internal/pgerr"
)

// The classes of bytes are those of C's own locale, which PostgreSQL's parsers use.

func isDigit(c byte) bool { return c-'0' <= 9 }

func isSpace(c byte) bool { return c == ' ' || c-'\t' <= '\r'-'\t' }

func isLetter(c byte) bool { return (c|0x20)-'a' <= 'z'-'a' }

func isAlnum(c byte) bool { return isDigit(c) || isLetter(c) }

func toLower(c byte) byte {
	if isLetter(c) {
		return c | 0x20
	}
	return c
}

// hexValue is the worth of a hexadecimal digit, or 16 for any other byte.
func hexValue(c byte) byte {
	if isDigit(c) {
		return c - '0'
	}
	if c = (c | 0x20) - 'a'; c < 6 {
		return c + 10
	}
	return 16
}

// at is b[i], or 0 past the end. Input holds no NUL, so 0 marks the end.
func at(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

func skipDigits(b []byte, i int) int {
	for i < len(b) && isDigit(b[i]) {
		i++
	}
	return i
}

func skipSpace(b []byte, i int) int {
	for i < len(b) && isSpace(b[i]) {
		i++
	}
	return i
}

func trimSpace(b []byte) []byte {
	b = b[skipSpace(b, 0):]
	for len(b) > 0 && isSpace(b[len(b)-1]) {
		b = b[:len(b)-1]
	}
	return b
}

func cutSign(b []byte) (rest []byte, negative bool) {
	if c := at(b, 0); c == '-' || c == '+' {
		return b[1:], c == '-'
	}
	return b, false
}

// isWord reports whether b is lower, in any case.
func isWord(b []byte, lower string) bool {
	if len(b) != len(lower) {
		return false
	}
	for i, c := range b {
		if toLower(c) != lower[i] {
			return false
		}
	}
	return true
}

// quoted puts input in quotes for a message, and shortens it when it is very long.
func quoted(src []byte) string {
	limit := 1000
	if len(src) <= limit {
		return `"` + string(src) + `"`
	}
	for limit > 0 && !utf8.RuneStart(src[limit]) {
		limit--
	}
	return `"` + string(src[:limit]) + `..."`
}

func badSyntax(kind Kind, src []byte) *pgerr.Error {
	return pgerr.New(pgerr.InvalidTextRepresentation, "invalid input syntax for type %s: %s", kinds[kind].name, quoted(src))
}

// checkGrowth refuses a value whose canonical form has outgrown its input beyond reason.
func checkGrowth(input, output int) error {
	if output <= min(input*growthFactor+maxGrowth, math.MaxInt32) {
		return nil
	}
	return pgerr.New(pgerr.ProgramLimitExceeded, "value grows by more than %d MiB when it is written out", maxGrowth>>20).
		WithHint("Numbers with very large exponents are stored with all their digits. Send them as strings.")
}
