package value

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"unicode/utf8"

	"copyfan/internal/pgerr"
)

const hexPrefix = `\x`

func appendHexText(dst, raw []byte) []byte {
	return hex.AppendEncode(append(dst, hexPrefix...), raw)
}

func parseBytea(dst, src []byte) ([]byte, error) {
	if digits, ok := bytes.CutPrefix(src, []byte(hexPrefix)); ok {
		if out, err := hex.AppendDecode(dst, digits); err == nil {
			return out, nil
		}
		return parseSpacedHex(dst, digits)
	}
	for {
		plain, rest, escaped := bytes.Cut(src, []byte(`\`))
		dst = append(dst, plain...)
		switch {
		case !escaped:
			return dst, nil
		case at(rest, 0) == '\\':
			dst, src = append(dst, '\\'), rest[1:]
		case at(rest, 0)-'0' < 4 && at(rest, 1)-'0' < 8 && at(rest, 2)-'0' < 8:
			dst, src = append(dst, (rest[0]-'0')<<6|(rest[1]-'0')<<3|(rest[2]-'0')), rest[3:]
		default:
			return nil, pgerr.New(pgerr.InvalidTextRepresentation, "invalid input syntax for type bytea").
				WithHint(`Write bytes as \x and hexadecimal digits, or double each backslash.`)
		}
	}
}

func parseSpacedHex(dst, digits []byte) ([]byte, error) {
	for {
		if digits = bytes.TrimLeft(digits, " \t\r\n"); len(digits) == 0 {
			return dst, nil
		}
		for i := range 2 {
			if i == len(digits) {
				return nil, pgerr.New(pgerr.InvalidParameterValue, "invalid hexadecimal data: odd number of digits")
			}
			if hexValue(digits[i]) == 16 {
				c, _ := utf8.DecodeRune(digits[i:])
				return nil, pgerr.New(pgerr.InvalidParameterValue, `invalid hexadecimal digit: "%c"`, c)
			}
		}
		dst, digits = append(dst, hexValue(digits[0])<<4|hexValue(digits[1])), digits[2:]
	}
}

const uuidSize = 16

// readUUID takes 32 digits, perhaps in braces, with a hyphen allowed after any group of four.
func readUUID(src []byte) (id [uuidSize]byte, ok bool) {
	if at(src, 0) == '{' && at(src, len(src)-1) == '}' {
		src = src[1 : len(src)-1]
	}
	i := 0
	for n := range id {
		if n > 0 && n%2 == 0 && at(src, i) == '-' {
			i++
		}
		high, low := hexValue(at(src, i)), hexValue(at(src, i+1))
		if high|low >= 16 {
			return id, false
		}
		id[n], i = high<<4|low, i+2
	}
	return id, i == len(src)
}

func parseUUID(dst, src []byte) ([]byte, error) {
	if len(src) == 36 { // perhaps it is only in upper case
		var lower [36]byte
		for _, i := range [...]int{0, 8, 16, 24, 28} {
			w := word(src[i:])
			binary.LittleEndian.PutUint64(lower[i:], w|w>>1&(0x20*eachByte))
		}
		if isPlainUUID(lower[:]) {
			return append(dst, lower[:]...), nil
		}
	}
	id, ok := readUUID(src)
	if !ok {
		return nil, badSyntax(UUID, src)
	}
	return AppendUUID(dst, id[:]), nil
}

// hexWord spells four bytes as eight digits, the first in the word's highest byte.
func hexWord(b []byte) uint64 {
	w := uint64(binary.BigEndian.Uint32(b))
	w = (w | w<<16) & 0x0000ffff0000ffff
	w = (w | w<<8) & 0x00ff00ff00ff00ff
	w = (w | w<<4) & (0x0f * eachByte)
	letters := (w + 6*eachByte) >> 4 & eachByte
	return w + '0'*eachByte + letters*('a'-'0'-10)
}

// AppendUUID appends the canonical form of a UUID's 16 bytes.
func AppendUUID(dst, id []byte) []byte {
	dst = slices.Grow(dst, 36)
	text, second, third := (*[36]byte)(dst[len(dst):len(dst)+36]), hexWord(id[4:]), hexWord(id[8:])
	text[8], text[13], text[18], text[23] = '-', '-', '-', '-'
	binary.BigEndian.PutUint64(text[0:], hexWord(id))
	binary.BigEndian.PutUint32(text[9:], uint32(second>>32))
	binary.BigEndian.PutUint32(text[14:], uint32(second))
	binary.BigEndian.PutUint32(text[19:], uint32(third>>32))
	binary.BigEndian.PutUint32(text[24:], uint32(third))
	binary.BigEndian.PutUint64(text[28:], hexWord(id[12:]))
	return dst[:len(dst)+36]
}
