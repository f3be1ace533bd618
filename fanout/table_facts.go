package fanout

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Facts are what the ledger knows of one subject, by key.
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

// EncodeFact spells a value for a fact.
func EncodeFact[T any](value T) string {
	text, _ := json.Marshal(value) //nolint:errchkjson // facts are plain data
	return string(text)
}

// DecodeFact reads what EncodeFact spelled. A fact that is not known is the zero value.
func DecodeFact[T any](text string) (value T, err error) {
	if text != "" {
		if err := json.Unmarshal([]byte(text), &value); err != nil {
			return value, pgerr.New(pgerr.DataCorrupted, "the ledger holds a definition that cannot be read: %v", err)
		}
	}
	return value, nil
}

// TableSubject is the subject of Table.Facts. DROP TABLE forgets it.
func TableSubject(name string) string { return "table " + name }

// Facts returns what is known of a subject, as this transaction has left it.
func (t *Txn) Facts(ctx context.Context, subject string) (Facts, error) {
	facts, err := t.engine.facts(ctx, &t.schema, subject)
	if r := t.Rehearsal(); r != nil && err == nil {
		applyFacts(facts, r.facts, subject)
	}
	return facts, err
}

// Learn stores a fact when the transaction commits. An empty value removes
// the key, and an empty key all that is known of the subject.
func (t *Txn) Learn(subject, key, value string) {
	if r := t.Rehearsal(); r != nil {
		r.facts = append(r.facts, ledger.Fact{Subject: subject, Key: key, Value: value})
	} else {
		t.schema.learn(subject, key, value)
	}
}

func (s *schema) learn(subject, key, value string) {
	s.Facts = append(s.Facts, ledger.Fact{Subject: subject, Key: key, Value: value})
}

func (e *Engine) facts(ctx context.Context, pending *schema, subject string) (Facts, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ledgerTimeout)
	defer cancel()
	facts, err := e.cfg.Ledger.Facts(ctx, subject)
	if err != nil {
		return nil, ledgerDown(err)
	}
	applyFacts(facts, pending.Facts, subject)
	return facts, nil
}

// applyFacts adds to a subject's facts those that are not stored yet.
func applyFacts(facts Facts, pending []ledger.Fact, subject string) {
	for _, f := range pending {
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

func (e *Engine) storeFacts(facts []ledger.Fact) error {
	if len(facts) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(e.ctx, ledgerTimeout)
	defer cancel()
	if err := e.cfg.Ledger.Learn(ctx, facts); err != nil {
		return ledgerDown(err)
	}
	return nil
}

// A definition is a table as DDL has made it in one target: enough to make it again.
// It is kept as one fact for each part, so that no two statements overwrite one another.
type definition struct {
	columns []targets.ColumnDef // nil when copyfan did not create the table
	key     []string
	extras  []*change // counters, indexes and foreign keys
}

const (
	columnsFact = "columns"
	keyFact     = "key"
	defaultFact = "default "
	extraFact   = "extra "
)

func definitionSubject(target, table string) string { return "definition " + target + " " + table }

func (e *Engine) definition(ctx context.Context, pending *schema, target, table string) (d definition, err error) {
	facts, err := e.facts(ctx, pending, definitionSubject(target, table))
	if err != nil {
		return d, err
	}
	if d.columns, err = DecodeFact[[]targets.ColumnDef](facts[columnsFact]); err != nil {
		return d, err
	}
	for i, column := range d.columns {
		if text, changed := facts[defaultFact+column.Name]; changed {
			if d.columns[i].Default, err = DecodeFact[*targets.Default](text); err != nil {
				return d, err
			}
		}
	}
	extras := facts.Under(extraFact)
	for _, name := range extras.Keys() {
		extra, err := DecodeFact[*change](extras[name])
		if err != nil {
			return d, err
		}
		d.extras = append(d.extras, extra)
	}
	d.key, err = DecodeFact[[]string](facts[keyFact])
	return d, err
}

// define adds a change that has taken effect to its table's definition.
func (s *schema) define(c *change) {
	learn := func(key, value string) { s.learn(definitionSubject(c.Place.Target, c.Table), key, value) }
	extra := EncodeFact(change{Alteration: c.Alteration, ParentName: c.ParentName})
	switch c.Kind {
	case createTable:
		learn("", "")
		learn(columnsFact, EncodeFact(c.Create))
		learn(keyFact, EncodeFact(c.Columns))
	case AddKey:
		learn(keyFact, EncodeFact(c.Columns))
	case SetDefault:
		learn(defaultFact+c.Columns[0], EncodeFact(c.Default))
		learn(extraFact+string(SetCounter)+" "+c.Columns[0], "")
		s.learn(TableSubject(c.Table), unfilledKey(c.Columns[0], c.Place.Target), "")
	case SetCounter:
		learn(extraFact+string(SetCounter)+" "+c.Columns[0], extra)
	case AddIndex, AddForeignKey:
		learn(extraFact+string(c.Kind)+" "+c.Name, extra)
	case DropConstraint:
		learn(extraFact+string(AddIndex)+" "+c.Name, "")
		learn(extraFact+string(AddForeignKey)+" "+c.Name, "")
	case dropTable:
	}
}

// Declaration returns the columns that a table was created with, defaults
// included, or nil when it was not created through copyfan.
func (t *Txn) Declaration(ctx context.Context, table *Table) ([]targets.ColumnDef, error) {
	d, err := t.engine.definition(ctx, &t.schema, table.Places[0].Target, table.Name)
	if !d.describes(table.stored[0]) {
		return nil, err
	}
	return d.columns, err
}

// describes reports whether a table still has the columns that it was created with.
func (d definition) describes(table *targets.Table) bool {
	return d.columns != nil && slices.EqualFunc(d.columns, table.Columns, func(def targets.ColumnDef, c targets.Column) bool {
		return strings.EqualFold(def.Name, c.Name)
	})
}
