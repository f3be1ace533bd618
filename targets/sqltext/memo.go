package sqltext

import (
	"encoding/json"
	"strings"

	"copyfan/targets/value"
)

const memoPrefix = "copyfan:v1 "

// Memo is what a target keeps in the comment of a column that CreateTable made.
type Memo struct {
	Type value.Type `json:"type"`
	// Exact is as in targets.Column.
	Exact string `json:"exact,omitempty"`
	// Counter is set on a serial column that the target cannot number by itself.
	Counter bool `json:"counter,omitempty"`
}

// String spells the memo with no slash, so that it cannot end an SQL comment.
func (m Memo) String() string {
	text, _ := json.Marshal(m) // cannot fail: strings, numbers and booleans
	return memoPrefix + strings.ReplaceAll(string(text), "/", `\u002f`)
}

// ParseMemo reads a column's comment, and reports whether it is a memo.
func ParseMemo(comment string) (Memo, bool) {
	var m Memo
	text, ok := strings.CutPrefix(comment, memoPrefix)
	if !ok || json.Unmarshal([]byte(text), &m) != nil {
		return Memo{}, false
	}
	return m, true
}
