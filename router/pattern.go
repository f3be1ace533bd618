package router

import (
	"fmt"
	"strings"
)

// Pattern is a table name as SQL writes it, in which an unquoted * stands for any text.
type Pattern struct {
	text          string
	schema, table glob
	qualified     bool
}

// ParsePattern reads a pattern that matches clients' tables. Unquoted letters fold to
// lower case; a name with no schema is in public, but "*" alone matches every schema.
func ParsePattern(text string) (Pattern, error) {
	p, err := parse(text, true)
	if text == "*" {
		p.schema = p.table
	}
	return p, err
}

// ParseRename reads the name of a table in a target, whose capitals are kept.
func ParseRename(text string) (Pattern, error) { return parse(text, false) }

func parse(text string, fold bool) (Pattern, error) {
	var parts []glob
	var current glob
	var literal []byte
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && strings.HasPrefix(text[i:], `""`):
			literal = append(literal, c)
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && c == '*':
			current, literal = append(current, string(literal)), nil
		case !quoted && c == '.':
			parts = append(parts, append(current, string(literal)))
			current, literal = nil, nil
		case !quoted && fold && 'A' <= c && c <= 'Z':
			literal = append(literal, c+'a'-'A')
		default:
			literal = append(literal, c)
		}
	}
	parts = append(parts, append(current, string(literal)))
	switch {
	case quoted:
		return Pattern{}, fmt.Errorf("table name %s has an unclosed double quote", text)
	case len(parts) > 2:
		return Pattern{}, fmt.Errorf("table name %s has more than one dot; put a name that holds a dot in double quotes", text)
	case parts[0].empty() || parts[len(parts)-1].empty():
		return Pattern{}, fmt.Errorf("table name %q has an empty part", text)
	case len(parts) == 2:
		return Pattern{text: text, schema: parts[0], table: parts[1], qualified: true}, nil
	}
	return Pattern{text: text, schema: glob{DefaultSchema}, table: parts[0]}, nil
}

// Matches reports whether the pattern covers a table.
func (p Pattern) Matches(schema, table string) bool {
	return !p.IsZero() && p.schema.matches(schema) && p.table.matches(table)
}

// Exact returns the one table that the pattern names, if it has no *.
func (p Pattern) Exact() (schema, table string, ok bool) {
	if p.IsZero() || p.schema.wild() || p.table.wild() {
		return "", "", false
	}
	return p.schema[0], p.table[0], true
}

// Schema returns the one schema that the pattern names, if that has no *.
func (p Pattern) Schema() (schema string, ok bool) { return p.schema[0], !p.schema.wild() }

// IsZero reports whether the pattern was never set.
func (p Pattern) IsZero() bool { return p.table == nil }

func (p Pattern) String() string { return p.text }

// A glob is the literal text between the stars of one name.
type glob []string

func (g glob) wild() bool  { return len(g) > 1 }
func (g glob) empty() bool { return len(g) == 1 && g[0] == "" }

func (g glob) matches(name string) bool {
	if !g.wild() {
		return name == g[0]
	}
	rest, ok := strings.CutPrefix(name, g[0])
	for _, literal := range g[1 : len(g)-1] {
		if !ok {
			break
		}
		_, rest, ok = strings.Cut(rest, literal)
	}
	return ok && strings.HasSuffix(rest, g[len(g)-1])
}
