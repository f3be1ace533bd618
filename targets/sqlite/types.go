package sqlite

import (
	"database/sql/driver"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets/value"
)

// typeName is the type that CreateTable gives a column: one whose affinity changes no value.
func typeName(t value.Type) string {
	switch {
	case t.Is(value.Bool):
		return "BOOLEAN"
	case t.Is(value.Int2, value.Int4, value.Int8):
		return "INTEGER"
	case t.Is(value.Float4, value.Float8):
		return "FLOAT BLOB" // no affinity: REAL would turn -0 into 0
	case t.Is(value.Bytea):
		return "BLOB"
	}
	return "TEXT"
}

// convertsNumbers reports whether a type's affinity is INTEGER, REAL or NUMERIC, which
// turn text that looks like a number into one. The rules are SQLite's, in its order.
func convertsNumbers(name string) bool {
	name = strings.ToUpper(name)
	return strings.Contains(name, "INT") || name != "" && !containsAny(name, "CHAR", "CLOB", "TEXT", "BLOB")
}

// holdsText reports whether a type's affinity is TEXT.
func holdsText(name string) bool {
	return !convertsNumbers(name) && containsAny(strings.ToUpper(name), "CHAR", "CLOB", "TEXT")
}

func containsAny(s string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(s, part) {
			return true
		}
	}
	return false
}

var namedKinds = map[string]value.Kind{
	"BOOL": value.Bool, "BOOLEAN": value.Bool, "BYTEA": value.Bytea, "UUID": value.UUID, "JSON": value.JSON,
	"DATE": value.Date, "TIME": value.Time, "TIMESTAMPTZ": value.TimestampTZ, "TIMESTAMP WITH TIME ZONE": value.TimestampTZ,
}

var typeSyntax = regexp.MustCompile(`^([^(]*?)\s*(?:\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\).*)?$`)

// nearestType is the PostgreSQL type of a column that another program made.
func nearestType(declared string) value.Type {
	parts := typeSyntax.FindStringSubmatch(strings.ToUpper(declared))
	if parts == nil {
		return value.Type{}
	}
	name := parts[1]
	size, _ := strconv.Atoi(parts[2])
	scale, _ := strconv.Atoi(parts[3])
	if kind, ok := namedKinds[name]; ok {
		return value.Type{Kind: kind}
	}
	switch {
	case name == "DATETIME" || strings.HasPrefix(name, "TIMESTAMP"):
		return value.Type{Kind: value.Timestamp, OffsetToUTC: true}
	case name == "NUMERIC" || name == "DECIMAL":
		return value.Type{Kind: value.Numeric, Precision: size, Scale: scale}
	case containsAny(name, "REAL", "FLOA", "DOUB"): //nolint:misspell // SQLite's own rule
		return value.Type{Kind: value.Float8}
	case strings.Contains(name, "INT") && !containsAny(name, "INTERVAL", "POINT"):
		return value.Type{Kind: value.Int8}
	case strings.Contains(name, "CHAR") && size > 0:
		return value.Type{Kind: value.Varchar, Length: size}
	case containsAny(name, "BLOB", "BINARY"):
		return value.Type{Kind: value.Bytea}
	}
	return value.Type{}
}

// storedValue is a canonical value in the storage class of its type.
func storedValue(t value.Type, canonical string) driver.Value {
	if t.Array {
		return canonical
	}
	switch t.Kind {
	case value.Bool:
		if canonical == "t" {
			return int64(1)
		}
		return int64(0)
	case value.Int2, value.Int4, value.Int8:
		if n, err := strconv.ParseInt(canonical, 10, 64); err == nil {
			return n
		}
	case value.Float4, value.Float8:
		// SQLite stores a NaN as NULL, so it stays text, which also sorts above every number.
		if f, err := strconv.ParseFloat(canonical, 64); err == nil && !math.IsNaN(f) {
			return f
		}
	case value.Bytea:
		return append([]byte{}, canonical...)
	default:
	}
	return canonical
}

var (
	looksNumeric = regexp.MustCompile(`^[\s\v]*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?[\s\v]*$`)
	plainDecimal = regexp.MustCompile(`^-?(0|[1-9]\d*)\.\d*[1-9]$`)
)

// floatDigits is how many digits of any decimal number survive in a float64.
const floatDigits = 15

// plainlySurvives spares the usual values the regular expressions: text that cannot
// begin a number, and a numeric that is too short to lose a digit or a zero.
func plainlySurvives(t value.Type, canonical []byte) bool {
	if len(canonical) == 0 || canonical[0] > '9' {
		return true
	}
	return t.Is(value.Numeric) && len(canonical) <= floatDigits && (t.Scale > 0 || !slices.Contains(canonical, '.'))
}

// checkAffinity refuses a value that a column which converts numbers would change.
func checkAffinity(t value.Type, canonical []byte) *pgerr.Error {
	if t.Is(value.Float4, value.Float8) {
		if s := string(canonical); s == "NaN" || s == "-0" {
			return pgerr.New(pgerr.NumericValueOutOfRange, "a REAL column of SQLite cannot hold %s", s)
		}
		return nil
	}
	if !t.Is(value.Text, value.Varchar, value.JSON, value.Numeric) || plainlySurvives(t, canonical) || !looksNumeric.Match(canonical) {
		return nil
	}
	s := string(canonical)
	digits := s
	if t.Is(value.Numeric) && t.Scale > 0 {
		// The column's scale gives these zeros back.
		digits = strings.TrimSuffix(strings.TrimRight(s, "0"), ".")
	}
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil && strconv.FormatInt(n, 10) == digits && (digits == s || len(digits) <= floatDigits) {
		return nil
	}
	if plainDecimal.MatchString(digits) && len(digits) < 100 && len(strings.TrimLeft(strings.Replace(digits, ".", "", 1), "-0")) <= floatDigits {
		return nil
	}
	return pgerr.New(pgerr.NumericValueOutOfRange, "SQLite would change %q by storing it as a number", s).
		WithHint("The column has numeric affinity. Declare it TEXT, or create the table through copyfan.")
}
