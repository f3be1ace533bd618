package mysql

import (
	"math"
	"strings"

	"copyfan/targets"
	"copyfan/targets/sqltext"
	"copyfan/targets/value"
)

// storage is a family of MySQL types that take their values in one way.
type storage uint8

const (
	asText storage = iota
	asBinary
	asInteger
	asYear
	asBits
	asDecimal
	asFloat
	asDouble
	asTemporal
	asEnum
	asSet
	asJSON
	asPacked // MariaDB's UUID, INET4 and INET6
)

// column is a column with what MySQL's catalog says of it.
type column struct {
	targets.Column
	server
	storage storage

	dataType   string // int
	columnType string // int(10) unsigned
	extra      string
	filling    string // the default, as the catalog spells it
	charset    string
	collation  string
	comment    string
	chars      int64 // the most that a text or binary type holds
	octets     int64
	precision  int
	scale      int // of a number, or of the seconds; -1 when it has none

	created  bool // CreateTable made it, and Type is the declared type
	shifted  bool // a plan writes this TIMESTAMP in a zone other than UTC
	min, max int64
	labels   []string
}

func (c *column) unsigned() bool {
	return strings.Contains(c.columnType, "unsigned") && c.storage != asEnum && c.storage != asSet
}

func (c *column) counter() bool { return strings.Contains(c.extra, "auto_increment") }

// unicode reports whether the column's bytes are those of UTF-8.
func (c *column) unicode() bool { return strings.HasPrefix(c.charset, "utf8") || c.charset == "ascii" }

var integerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}

// resolve works out the storage and the PostgreSQL type from the catalog's facts.
func (c *column) resolve() {
	c.Generated = strings.Contains(c.extra, " GENERATED") && !strings.HasPrefix(c.extra, "DEFAULT_GENERATED")
	c.HasDefault = c.HasDefault || c.counter()
	c.storage, c.Type = c.nearest()
	// A memo outlives an ALTER TABLE that repeats the comment, so it counts only while it fits.
	memo, ok := sqltext.ParseMemo(c.comment)
	if c.Exact = memo.Exact; ok && c.holds(memo.Type) {
		c.Type, c.created = memo.Type, true
	}
	if c.storage == asBinary || c.storage == asText && c.unicode() && !strings.HasSuffix(c.dataType, "char") {
		c.MaxBytes = int(min(c.octets, math.MaxInt32))
	}
}

// holds reports whether the column's type is one that CreateTable, or a later key, gives to t.
func (c *column) holds(t value.Type) bool {
	want := strings.ToLower(typeName(t, false))
	switch {
	case c.storage == asText:
		return strings.HasPrefix(want, "varchar") || strings.HasSuffix(want, "text")
	case c.storage == asBinary:
		return t.Is(value.Bytea)
	case integerBits[c.dataType] > 0 && !t.Is(value.Bool):
		return integerBits[want] > 0 // a foreign key gives it its parent's size
	}
	return c.columnType == strings.TrimSuffix(want, "(0)")
}

func (c *column) nearest() (storage, value.Type) {
	seconds := value.Type{Scaled: true, Scale: max(c.scale, 0)}
	fixed := value.Type{Kind: value.Numeric, Precision: c.precision, Scale: c.scale}
	switch c.dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		return c.nearestInteger()
	case "year":
		c.min, c.max = 1901, 2155
		return asYear, value.Type{Kind: value.Int2}
	case "bit":
		if c.precision == 1 {
			return asBits, value.Type{Kind: value.Bool}
		}
		return asBits, value.Type{Kind: value.Other, Name: c.columnType}
	case "decimal":
		return asDecimal, fixed
	case "float":
		if c.scale >= 0 { // FLOAT(M,D) rounds to D places
			return asFloat, fixed
		}
		return asFloat, value.Type{Kind: value.Float4}
	case "double":
		if c.scale >= 0 {
			return asDouble, fixed
		}
		return asDouble, value.Type{Kind: value.Float8}
	case "date":
		return asTemporal, value.Type{Kind: value.Date}
	case "time":
		seconds.Kind = value.Time
		return asTemporal, seconds
	case "datetime":
		seconds.Kind, seconds.OffsetToUTC = value.Timestamp, true
		return asTemporal, seconds
	case "timestamp":
		seconds.Kind = value.TimestampTZ
		return asTemporal, seconds
	case "char":
		return asText, value.Type{Kind: value.Char, Length: int(c.chars)}
	case "varchar":
		return asText, value.Type{Kind: value.Varchar, Length: int(c.chars)}
	case "tinytext", "text", "mediumtext", "longtext":
		return asText, value.Type{}
	case "enum":
		c.labels = parseLabels(c.columnType)
		return asEnum, value.Type{}
	case "set":
		c.labels = parseLabels(c.columnType)
		return asSet, value.Type{}
	case "json":
		return asJSON, value.Type{Kind: value.JSONB}
	case "uuid":
		return asPacked, value.Type{Kind: value.UUID}
	case "inet4", "inet6":
		return asPacked, value.Type{Kind: value.Inet}
	}
	// Binary strings; and geometries and vectors, in MySQL's own format.
	return asBinary, value.Type{Kind: value.Bytea}
}

// integerRange is the range of an integer column, as far as a bigint goes.
func (c *column) integerRange() (least, most int64) {
	bits := integerBits[c.dataType]
	if c.unsigned() {
		return 0, 1<<min(bits, 63) - 1
	}
	return -1 << (bits - 1), 1<<(bits-1) - 1
}

// narrowed reports whether a foreign key has given the column a type that lacks some values of its declared one.
func (c *column) narrowed() bool {
	declared := integerBits[strings.ToLower(typeName(c.Type, false))]
	return c.created && declared > 0 && (c.unsigned() || integerBits[c.dataType] < declared)
}

func (c *column) nearestInteger() (storage, value.Type) {
	c.min, c.max = c.integerRange()
	switch {
	case c.columnType == "tinyint(1)":
		return asInteger, value.Type{Kind: value.Bool}
	case c.unsigned() && c.dataType == "bigint":
		return asDecimal, value.Type{Kind: value.Numeric, Precision: 20}
	}
	switch {
	case c.max <= math.MaxInt16:
		return asInteger, value.Type{Kind: value.Int2}
	case c.max <= math.MaxInt32:
		return asInteger, value.Type{Kind: value.Int4}
	}
	return asInteger, value.Type{Kind: value.Int8}
}

var labelEscapes = map[byte]byte{'n': '\n', 'r': '\r', '0': 0, '\\': '\\'}

// parseLabels reads the quoted labels of an ENUM's or a SET's type.
func parseLabels(columnType string) []string {
	var labels []string
	var label []byte
	quoted := false
	for i := 0; i < len(columnType); i++ {
		c, next := columnType[i], byte(0)
		if i+1 < len(columnType) {
			next = columnType[i+1]
		}
		escaped, isEscape := labelEscapes[next]
		switch {
		case !quoted:
			quoted = c == '\''
		case c == '\'' && next == '\'':
			label, i = append(label, c), i+1
		case c == '\'':
			labels, label, quoted = append(labels, string(label)), nil, false
		case c == '\\' && isEscape:
			label, i = append(label, escaped), i+1
		default:
			label = append(label, c)
		}
	}
	return labels
}

// image is the column in a type that holds whatever MySQL may have stored in it:
// 7 in a TINYINT(1), a zero date, 100 hours in a TIME.
func (c column) image() column {
	switch {
	case c.storage == asInteger && c.Type.Is(value.Bool):
		c.Type = value.Type{Kind: value.Int2}
	case c.storage == asTemporal || c.storage == asYear:
		c.storage, c.Type = asPacked, value.Type{}
	}
	return c
}
