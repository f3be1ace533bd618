package sqlite

import (
	"encoding/hex"
	"strconv"
	"strings"

	"copyfan/targets"
	"copyfan/targets/sqltext"
)

var dialect = sqltext.Dialect{Quote: `"`, Literal: literal}

func literal(c *targets.Column, canonical []byte) string {
	switch v := storedValue(c.Type, string(canonical)).(type) {
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return strings.Replace(strconv.FormatFloat(v, 'e', -1, 64), "Inf", "9e999", 1)
	case []byte:
		return "x'" + hex.EncodeToString(v) + "'"
	default:
		return "'" + strings.ReplaceAll(string(canonical), "'", "''") + "'"
	}
}
