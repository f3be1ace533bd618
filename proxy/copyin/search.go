package copyin

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// These searches test eight bytes at a time. Fields are short, so that beats a
// call of bytes.IndexByte for each.
const (
	ones  = 0x0101010101010101
	highs = 0x80 * ones
	lows  = 0x7f * ones
	// gather moves the high bit of each byte into the top byte.
	gather = 0x0002040810204081
)

// zeroBytes sets the high bit of each byte that is zero.
func zeroBytes(word uint64) uint64 { return ^(word&lows + lows | word) & highs }

func indexOrEnd(text []byte, c byte) int {
	return int(min(uint(bytes.IndexByte(text, c)), uint(len(text))))
}

// appendUntil copies text up to the first a or b, and returns how many bytes that was.
// Escapes often come close together, so it copies as it searches.
func appendUntil(dst, text []byte, a, b byte) ([]byte, int) {
	allA, allB := ones*uint64(a), ones*uint64(b)
	at := 0
	for ; at+8 <= len(text); at += 8 {
		word := binary.LittleEndian.Uint64(text[at:])
		dst = binary.LittleEndian.AppendUint64(dst, word)
		if found := zeroBytes(word^allA) | zeroBytes(word^allB); found != 0 {
			n := bits.TrailingZeros64(found) / 8
			return dst[:len(dst)-8+n], at + n
		}
	}
	for ; at < len(text) && text[at] != a && text[at] != b; at++ {
		dst = append(dst, text[at])
	}
	return dst, at
}

// appendUndoubled copies the start of a quoted value whose quotes are doubled, with one of each pair, and returns
// how far it read: at most to a lone quote. In JSON no branch on the next quote could be foreseen, so it has none.
func appendUndoubled(dst, text []byte, quote byte) ([]byte, int) {
	all, at := ones*uint64(quote), 0
	for at+9 <= len(text) {
		word := binary.LittleEndian.Uint64(text[at:])
		quotes := zeroBytes(word ^ all)
		first := quotes & -quotes
		if first&^zeroBytes(binary.LittleEndian.Uint64(text[at+1:])^all) != 0 {
			break
		}
		n := bits.TrailingZeros64(quotes) / 8
		pairs := 1 - n/8
		dst = binary.LittleEndian.AppendUint64(dst, word)[:len(dst)+n+pairs]
		at += n + 2*pairs
	}
	return dst, at
}

// blockBytes is how far findAll may look past the end of its text, within the capacity.
const blockBytes = 32

// appendField is append for text that has a block to spare after it. Moving a whole block is quicker than a call.
func appendField(dst, text []byte) []byte {
	n := len(dst)
	if len(text) > blockBytes || cap(dst)-n < blockBytes {
		return append(dst, text...)
	}
	to, from := dst[n:n+blockBytes], text[:blockBytes]
	*(*[16]byte)(to), *(*[16]byte)(to[16:]) = [16]byte(from), [16]byte(from[16:])
	return dst[:n+len(text)]
}

// findAll fills places with where c is in text, and reports whether it is there
// exactly that many times.
func findAll(places []int, text []byte, c byte) bool {
	all, n := ones*uint64(c), 0
	for at := 0; at < len(text); at += blockBytes {
		block := (*[blockBytes]byte)(text[at : at+blockBytes])
		found := matches(block[0:], all) | matches(block[8:], all)<<8 | matches(block[16:], all)<<16 | matches(block[24:], all)<<24
		for found &= 1<<min(uint(len(text)-at), blockBytes) - 1; found != 0; found &= found - 1 {
			if n >= len(places) {
				return false
			}
			places[n] = at + bits.TrailingZeros64(found)
			n++
		}
	}
	return n == len(places)
}

// matches has a bit for each of eight bytes that equals its byte of all.
func matches(text []byte, all uint64) uint64 {
	return zeroBytes(binary.LittleEndian.Uint64(text)^all) * gather >> 56
}
