package upstream

import (
	"cmp"
	"context"
	_ "embed"
	"regexp"
	"slices"
	"strings"

	"copyfan/proxy/relay"
	"copyfan/proxy/statement"
)

//go:embed reach.sql
var reachTemplate string

var reachQuery = strings.NewReplacer(
	"$class", "'pg_catalog.pg_class'::pg_catalog.regclass::pg_catalog.oid",
	"$proc", "'pg_catalog.pg_proc'::pg_catalog.regclass::pg_catalog.oid",
	"$operator", "'pg_catalog.pg_operator'::pg_catalog.regclass::pg_catalog.oid",
).Replace(reachTemplate)

// modes are reach.sql's letters for each use.
var modes = map[statement.Use]string{
	statement.Reads: "r", statement.Mirrors: "u", statement.Counts: "u", statement.Inserts: "i", statement.Upserts: "iw",
	statement.Updates: "w", statement.Deletes: "x", statement.Merges: "a", statement.Defines: "d",
}

// seeds are where one run of reach.sql starts. No list may be null.
type seeds struct {
	Relations []seed            `json:"relations"`
	Functions []string          `json:"functions"`
	Operators []string          `json:"operators"`
	Assigned  []string          `json:"assigned"`
	Words     map[string]string `json:"words"` // of functions' bodies, each with a mode
	Cascade   bool              `json:"cascade"`
}

type seed struct {
	OID    string `json:"oid"`
	Mode   string `json:"mode"`
	Origin string `json:"origin"`
}

func noSeeds() seeds {
	return seeds{Relations: []seed{}, Functions: []string{}, Operators: []string{}, Assigned: []string{}, Words: map[string]string{}}
}

// A walk follows a statement through views, partitions, foreign keys, triggers and functions.
// The catalog does not say what a function's body uses, so each of its words is taken
// to mean every relation and function of that name.
type walk struct {
	guard Guard
	body  string
	next  seeds
	seen  map[string]bool // words with their modes
	code  string          // the first function whose words are followed
}

func newWalk(g Guard, o *statement.Outline) *walk {
	w := &walk{guard: g, body: o.Body, next: noSeeds(), seen: map[string]bool{}}
	w.next.Operators = append(w.next.Operators, o.Operators...)
	w.next.Assigned, w.next.Cascade = append(w.next.Assigned, o.Assigned...), o.Cascade
	return w
}

func (w *walk) addRelation(r Relation, use statement.Use) {
	if r.OID == "" || r.Schema == "pg_catalog" || r.Schema == "information_schema" {
		return
	}
	for _, mode := range modes[use] {
		w.next.Relations = append(w.next.Relations, seed{OID: r.OID, Mode: string(mode), Origin: r.String()})
	}
}

func (w *walk) addFunction(f function) {
	if !f.builtIn {
		w.next.Functions = append(w.next.Functions, f.oid)
	}
}

func (w *walk) run(ctx context.Context, s *Session) error {
	if err := w.addCode("a DO block", w.body); err != nil {
		return err
	}
	for len(w.next.Relations)+len(w.next.Functions)+len(w.next.Words) > 0 || slices.ContainsFunc(w.next.Operators, mayBeDefined) {
		rows, err := relay.Ask(ctx, s.Session, reachQuery, w.next)
		if err != nil {
			return err
		}
		w.next = noSeeds()
		for _, row := range rows {
			if err := w.visit(row[0], row[1], row[2], row[3], row[4]); err != nil {
				return err
			}
		}
	}
	return nil
}

// mayBeDefined spares catalog queries, whose operators compare built-in types, the walk.
func mayBeDefined(operator string) bool {
	return !slices.Contains([]string{"=", "<>", "<", "<=", ">", ">=", "~", "!~", "~~", "||"}, operator)
}

// visit takes a relation, or a function, which has a language.
func (w *walk) visit(origin, schema, name, language, source string) error {
	what := "function " + schema + "." + name + "()"
	switch {
	case language == "":
		if !isSystem(schema, "") && w.guard.Routed(schema, name) {
			return StaleCopy(schema+"."+name, cmp.Or(origin, w.code, "a function"))
		}
	case dynamicFunctions.MatchString(name):
		return unknowable(what)
	case language == "sql", language == "plpgsql":
		return w.addCode(what, source)
	case language != "internal" && language != "c":
		return unknowable(what)
	}
	return nil
}

func (w *walk) addCode(what, source string) error {
	words := wordsOf(source)
	if slices.Contains(words, "execute") || strings.Contains(strings.ToLower(source), `u&"`) {
		return unknowable(what)
	}
	mode := "r"
	if slices.ContainsFunc(words, writingWords.MatchString) {
		mode = "a"
	}
	for _, word := range words {
		if !w.seen[mode+word] && w.next.Words[word] != "a" {
			w.seen[mode+word], w.next.Words[word], w.code = true, mode, cmp.Or(w.code, what)
		}
	}
	return nil
}

var (
	writingWords = oneOf("insert update delete merge truncate copy drop alter")
	// A dollar sign can be part of a name, or end a quoted body, so both readings count.
	plainWords = []*regexp.Regexp{regexp.MustCompile(`[\w[:^ascii:]]+`), regexp.MustCompile(`[\w$[:^ascii:]]+`)}
)

// wordsOf returns all that could be a name in some code, its strings and comments included.
func wordsOf(source string) (words []string) {
	folded := strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, source)
	for _, pattern := range plainWords {
		words = append(words, pattern.FindAllString(folded, -1)...)
	}
	if strings.Contains(source, `"`) {
		// A quote in a string would upset any pairing, so every stretch between two counts.
		for stretch := range strings.SplitSeq(strings.ReplaceAll(source, `""`, "\x00"), `"`) {
			words = append(words, strings.ReplaceAll(stretch, "\x00", `"`))
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}
