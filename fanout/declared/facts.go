// Package declared holds what DDL has said and no target's catalog has a place for.
//
// It is kept as facts: keys and values under a subject, such as a table or a type. The ledger has them
// all. Those that decide what a load stores have a copy in the table's targets, since a ledger can be lost.
package declared

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
)

// Facts are what is known of one subject, by key.
type Facts map[string]string

// Under returns the facts whose keys begin with a prefix, by the rest of their keys.
func (f Facts) Under(prefix string) Facts {
	found := Facts{}
	for key, value := range f {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found[rest] = value
		}
	}
	return found
}

// Keys returns the keys in order.
func (f Facts) Keys() []string { return slices.Sorted(maps.Keys(f)) }

// Encode spells a value for a fact.
func Encode[T any](value T) string {
	text, _ := json.Marshal(value) //nolint:errchkjson // facts are plain data
	return string(text)
}

// Decode reads what Encode spelled. A fact that is not known is the zero value.
func Decode[T any](text string) (value T, err error) {
	if text != "" {
		if err := json.Unmarshal([]byte(text), &value); err != nil {
			return value, pgerr.New(pgerr.DataCorrupted, "a stored definition cannot be read: %v", err)
		}
	}
	return value, nil
}

// Pending are facts that are not stored yet, in the order in which they were learned.
type Pending []ledger.Fact

// Learn adds a fact. An empty value removes the key, and an empty key all that is known of the subject.
func (p *Pending) Learn(subject, key, value string) {
	*p = append(*p, ledger.Fact{Subject: subject, Key: key, Value: value})
}

// LearnAll adds each of a subject's facts.
func (p *Pending) LearnAll(subject string, facts Facts) {
	for _, key := range facts.Keys() {
		p.Learn(subject, key, facts[key])
	}
}

// ApplyTo brings a subject's stored facts up to date.
func (p *Pending) ApplyTo(facts Facts, subject string) {
	for _, f := range *p {
		switch {
		case f.Subject != subject:
		case f.Key == "":
			clear(facts)
		case f.Value == "":
			delete(facts, f.Key)
		default:
			facts[f.Key] = f.Value
		}
	}
}
