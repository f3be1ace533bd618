package setting

import (
	"strings"

	"copyfan/internal/pgerr"
)

// SplitOptions reads the startup parameter "options", which is PGOPTIONS, into names and values.
func SplitOptions(options string) ([][2]string, error) {
	var pairs [][2]string
	words := splitWords(options)
	for i := 0; i < len(words); i++ {
		word := words[i]
		switch {
		case word == "-c" && i+1 < len(words):
			i++
			word = words[i]
		case strings.HasPrefix(word, "-c"), strings.HasPrefix(word, "--"):
			word = word[2:]
		default:
			return nil, pgerr.New(pgerr.SyntaxError, "invalid command-line argument for server process: %s", word).
				WithHint("Write each option as -c name=value.")
		}
		name, text, ok := strings.Cut(word, "=")
		if !ok {
			return nil, pgerr.New(pgerr.SyntaxError, "-c %s requires a value", name)
		}
		pairs = append(pairs, [2]string{strings.ReplaceAll(name, "-", "_"), text})
	}
	return pairs, nil
}

// splitWords splits at white space that no backslash escapes.
func splitWords(text string) []string {
	marked := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' && i+1 < len(text) {
			i++
			c = text[i]
		} else if c == ' ' || '\t' <= c && c <= '\r' {
			c = 0
		}
		marked = append(marked, c)
	}
	return strings.FieldsFunc(string(marked), func(r rune) bool { return r == 0 })
}
