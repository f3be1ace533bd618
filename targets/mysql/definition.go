package mysql

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"copyfan/targets"
	"copyfan/targets/sqltext"
	"copyfan/targets/value"
)

const (
	maxKeyBytes     = 3072
	maxCommentChars = 1024
	charBytes       = 4 // what MySQL reserves for a character of utf8mb4
	// A longer varchar(n) becomes TEXT, as all of a table's VARCHARs share 65,535 bytes.
	maxVarcharChars = 1000

	keyLimitHint = "MySQL limits a key to 3,072 bytes, which is 768 characters for all its columns together."
)

var fixedTypes = map[value.Kind]string{
	value.Bool: "TINYINT(1)", value.Int2: "SMALLINT", value.Int4: "INT", value.Int8: "BIGINT",
	value.Float4: "FLOAT", value.Float8: "DOUBLE", value.Bytea: "LONGBLOB", value.Date: "DATE",
}

// textLengths are the most characters in the canonical form of the kinds that have a limit.
var textLengths = map[value.Kind]int{value.UUID: 36, value.TimeTZ: 32, value.Inet: 50, value.CIDR: 50, value.Enum: 63, value.Interval: 100}

// typeName is the MySQL type for a PostgreSQL one. With offPage, strings take the least room in the row.
func typeName(t value.Type, offPage bool) string {
	digits := 6
	if t.Scaled {
		digits = t.Scale
	}
	// PostgreSQL allows a scale below zero, or above the precision.
	precision, scale := max(t.Precision-min(t.Scale, 0), t.Scale), max(t.Scale, 0)
	chars := max(t.Length, textLengths[t.Kind])
	switch {
	case t.Array:
		return "LONGTEXT"
	case fixedTypes[t.Kind] != "":
		return fixedTypes[t.Kind]
	case t.Is(value.Time):
		return fmt.Sprintf("TIME(%d)", digits)
	case t.Is(value.Timestamp, value.TimestampTZ):
		return fmt.Sprintf("DATETIME(%d)", digits)
	case t.Is(value.Numeric) && t.Precision > 0 && precision <= 65 && scale <= 30:
		return fmt.Sprintf("DECIMAL(%d,%d)", precision, scale)
	case chars > 0 && chars <= maxVarcharChars && (!offPage || chars < 8):
		return fmt.Sprintf("VARCHAR(%d)", chars)
	}
	return "LONGTEXT"
}

// keyPart is a column of an index, as far as its size goes.
type keyPart struct {
	bytes  int64
	binary bool
}

// keyPartOf takes a type as typeName or the catalog spells it.
func keyPartOf(mysqlType string) keyPart {
	name, rest, _ := strings.Cut(strings.ToLower(mysqlType), "(")
	length := int64(maxKeyBytes + 1)
	_, _ = fmt.Sscanf(rest, "%d", &length)
	switch {
	case strings.HasSuffix(name, "char"), strings.HasSuffix(name, "text"):
		return keyPart{bytes: length * charBytes}
	case strings.HasSuffix(name, "binary"), strings.HasSuffix(name, "blob"):
		return keyPart{bytes: length, binary: true}
	case name == "decimal":
		return keyPart{bytes: 32}
	}
	return keyPart{bytes: 8}
}

// fitKey shares a key's bytes evenly among the columns that cannot have all they want. It
// returns, for each type, the length that it must be cut to, or 0.
func fitKey(mysqlTypes []string) []int64 {
	fits := func(share int64) bool {
		var total int64
		for _, t := range mysqlTypes {
			total += min(keyPartOf(t).bytes, share)
		}
		return total <= maxKeyBytes
	}
	share := int64(maxKeyBytes)
	for share > 32 && !fits(share) {
		share -= charBytes
	}
	lengths := make([]int64, len(mysqlTypes))
	for i, t := range mysqlTypes {
		switch part := keyPartOf(t); {
		case part.bytes > share && part.binary:
			lengths[i] = share
		case part.bytes > share:
			lengths[i] = share / charBytes
		}
	}
	return lengths
}

// cutType is a string type of the given length, which a key can hold.
func cutType(mysqlType string, length int64) string {
	if keyPartOf(mysqlType).binary {
		return fmt.Sprintf("VARBINARY(%d)", length)
	}
	return fmt.Sprintf("VARCHAR(%d)", length)
}

func columnDefinition(c targets.ColumnDef, mysqlType string) (string, error) {
	sql := plain.Ident(c.Name) + " " + mysqlType
	if c.NotNull {
		sql += " NOT NULL"
	}
	if c.Default != nil && c.Default.Kind == targets.Counter {
		sql += " AUTO_INCREMENT"
	} else if c.Default != nil {
		expression, err := defaultExpression(storedAs(c.Type, mysqlType), c.Default)
		if err != nil {
			return "", err
		}
		sql += " DEFAULT " + expression
	}
	return sql + " COMMENT " + plain.Text(memoComment(c)), nil
}

// storedAs is the column that a definition will make, as far as spelling its values needs.
func storedAs(t value.Type, mysqlType string) *column {
	c := &column{columnType: strings.ToLower(mysqlType), scale: -1}
	c.dataType, _, _ = strings.Cut(c.columnType, "(")
	c.storage, _ = c.nearest()
	c.Type = t
	return c
}

const randomUUID = "(LOWER(CONCAT(HEX(RANDOM_BYTES(4)), '-', HEX(RANDOM_BYTES(2)), '-4', RIGHT(HEX(RANDOM_BYTES(2)), 3), '-', " +
	"HEX(ASCII(RANDOM_BYTES(1)) DIV 64 + 8), RIGHT(HEX(RANDOM_BYTES(2)), 3), '-', HEX(RANDOM_BYTES(6)))))"

func defaultExpression(c *column, d *targets.Default) (string, error) {
	switch {
	case d.Kind == targets.RandomUUID:
		return randomUUID, nil
	case d.Kind == targets.Now:
		return now(c.Type), nil
	case c.storage == asBinary:
		return "(UNHEX('" + hex.EncodeToString(d.Value) + "'))", nil
	case c.storage == asText:
		// TEXT takes only an expression, and the catalog keeps only plain characters of one intact.
		text := c.spell(nil, d.Value)
		if strings.ContainsFunc(string(text), func(r rune) bool { return r < ' ' || r > '~' || r == '\'' || r == '\\' }) {
			return "(CONVERT(UNHEX('" + hex.EncodeToString(text) + "') USING utf8mb4))", nil
		}
		return "('" + string(text) + "')", nil
	}
	for _, check := range c.checks() {
		if err := check(d.Value); err != nil {
			return "", unsupported("%s as a default", err.Message)
		}
	}
	return string(c.appendLiteral(nil, nil, d.Value)), nil
}

// now is the present in UTC, whatever the time zone of the session that inserts.
func now(t value.Type) string {
	digits := 6
	if t.Scaled {
		digits = t.Scale
	}
	switch {
	case t.Is(value.Date):
		return "(UTC_DATE())"
	case t.Is(value.Time):
		return fmt.Sprintf("(UTC_TIME(%d))", digits)
	case t.Is(value.TimeTZ):
		return fmt.Sprintf("(CONCAT(UTC_TIME(%d), '+00'))", digits)
	}
	return fmt.Sprintf("(UTC_TIMESTAMP(%d))", digits)
}

// memoComment spells a column's memo within what a comment can hold: utf8mb3, and 1,024 characters.
func memoComment(c targets.ColumnDef) string {
	var comment strings.Builder
	for _, r := range (sqltext.Memo{Type: c.Type, Exact: c.Exact}).String() {
		if high, low := utf16.EncodeRune(r); high != utf8.RuneError {
			fmt.Fprintf(&comment, `\u%04x\u%04x`, high, low)
		} else {
			comment.WriteRune(r)
		}
	}
	if t := c.Type; t.Kind == value.Enum && utf8.RuneCountInString(comment.String()) > maxCommentChars {
		c.Type = value.Type{Kind: value.Other, Name: t.Name, Array: t.Array}
		return memoComment(c)
	}
	return comment.String()
}
