package sqlite

import (
	"strings"

	"copyfan/targets/sqltext"
)

// definition is a stored CREATE TABLE statement, cut at the commas of its outer
// parentheses. The first items are the columns, in order.
type definition struct {
	head, tail string
	items      []string
}

func parseDefinition(sql string) definition {
	d := definition{head: sql}
	depth, start := 0, 0
	for i := 0; i < len(sql); i += tokenLength(sql[i:]) {
		switch c := sql[i]; {
		case c == '(':
			if depth++; depth == 1 {
				d.head, start = sql[:i], i+1
			}
		case c == ',' && depth == 1:
			d.items, start = append(d.items, sql[start:i]), i+1
		case c == ')' && depth == 1:
			d.items, d.tail = append(d.items, sql[start:i]), sql[i+1:]
			return d
		case c == ')' && depth > 0:
			depth--
		}
	}
	return definition{head: sql}
}

func (d definition) String() string {
	if d.items == nil {
		return d.head
	}
	return d.head + "(" + strings.Join(d.items, ",") + ")" + d.tail
}

// memo finds the memo in the comments of a column.
func (d definition) memo(column int) (sqltext.Memo, bool) {
	if column < 0 || column >= len(d.items) {
		return sqltext.Memo{}, false
	}
	for rest := d.items[column]; rest != ""; rest = rest[tokenLength(rest):] {
		if comment, ok := strings.CutPrefix(rest[:tokenLength(rest)], "/*"); ok {
			return sqltext.ParseMemo(strings.TrimSuffix(comment, "*/"))
		}
	}
	return sqltext.Memo{}, false
}

// unquoted returns the definition without its comments and quoted text.
func (d definition) unquoted() string {
	var bare strings.Builder
	for rest := d.String(); rest != ""; rest = rest[tokenLength(rest):] {
		if tokenLength(rest) == 1 {
			bare.WriteByte(rest[0])
		} else {
			bare.WriteByte(' ')
		}
	}
	return bare.String()
}

var delimiters = [][2]string{{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"[", "]"}, {"/*", "*/"}, {"--", "\n"}}

// tokenLength is the length of the quoted text or comment that starts sql, or else 1.
func tokenLength(sql string) int {
	for _, pair := range delimiters {
		if rest, ok := strings.CutPrefix(sql, pair[0]); ok {
			_, after, _ := strings.Cut(rest, pair[1])
			return len(sql) - len(after)
		}
	}
	return 1
}
