package scope

import (
	"context"
	"slices"

	"copyfan/fanout"
	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// Workbench is the session's, as far as other statements meet it.
type Workbench interface {
	// Available says why there is none, if so.
	Available() error
	// IsTemporary reports whether a name may mean a temporary relation, and Has whether it may mean any that no target has.
	IsTemporary(name statement.Name) bool
	Has(ctx context.Context, s *Scope, name statement.Name) (bool, error)
	// Prepare plans a load that keeps the table's rules, and refuses one that could not succeed. where is empty, or begins with that word.
	Prepare(ctx context.Context, s *Scope, t Table, options fanout.WriteOptions, where string) (Load, error)
}

// ForWorkbench is how the fast path declines a statement.
func ForWorkbench(what string) error {
	return pgerr.Unsupported(what, "Only the workbench runs this.")
}

// A Rule decides which rows a table stores, and no target holds it. It is kept as a fact of the table, under its name.
type Rule struct {
	Kind    RuleKind `json:"kind"`
	Columns []string `json:"columns,omitempty"`

	// These are for a foreign key.
	Parent        targets.Name `json:"parent,omitzero"`
	ParentColumns []string     `json:"parent_columns,omitempty"`
	Deferrable    bool         `json:"deferrable,omitempty"`
	Deferred      bool         `json:"deferred,omitempty"`
	MatchFull     bool         `json:"match_full,omitempty"`
	// Withheld is set when no target was given it.
	Withheld bool `json:"withheld,omitempty"`
}

// RuleKind says what it takes to hold a rule.
type RuleKind string

// The kinds of rule.
const (
	RowRule    RuleKind = "row"         // the row alone. Its Columns are the generated ones.
	TypeRule   RuleKind = "type"        // the same, and no target compares the type as PostgreSQL does
	UniqueRule RuleKind = "unique"      // all the table's rows
	ForeignKey RuleKind = "foreign key" // the parent's rows
	OnInsert   RuleKind = "on insert"   // a trigger, which may be one of updates
	OnDelete   RuleKind = "on delete"
	LostRule   RuleKind = "lost" // a trigger that could not be created, so nothing can
)

// Rules are those of one table.
type Rules struct {
	ByName    map[string]Rule
	Generated []string
	// Referrers are the tables with a rule that a change to this one's rows can break, or set off.
	Referrers []targets.Name
}

// Rules reads the table's. One that cannot be read is lost.
func (t Table) Rules() (r Rules) {
	stored, referrers := t.Facts.Under(declared.Rule), t.Facts.Under(declared.Referrer)
	r.ByName = make(map[string]Rule, len(stored))
	for name, text := range stored {
		rule, err := declared.Decode[Rule](text)
		if err != nil {
			rule.Kind = LostRule
		} else if rule.Kind == RowRule {
			r.Generated = rule.Columns
		}
		r.ByName[name] = rule
	}
	for _, key := range referrers.Keys() {
		if name, err := declared.Decode[targets.Name](referrers[key]); err == nil && !slices.Contains(r.Referrers, name) {
			r.Referrers = append(r.Referrers, name)
		}
	}
	return r
}

// Has reports whether there is a rule of one of some kinds.
func (r Rules) Has(kinds ...RuleKind) bool {
	for _, rule := range r.ByName {
		if slices.Contains(kinds, rule.Kind) {
			return true
		}
	}
	return false
}

// HasInsertRules reports whether new rows must pass through the workbench. With updates, they may replace others.
func (t Table) HasInsertRules(updates bool) bool {
	r := t.Rules()
	return r.Has(RowRule, TypeRule, UniqueRule, OnInsert, LostRule) || updates && r.Referrers != nil
}

// HasDroppedKey reports whether its rows may repeat a key that its targets would refuse.
func (t Table) HasDroppedKey() bool { return t.Key != nil && t.Facts[declared.DroppedKey] != "" }

// HasDeleteRules reports whether only the workbench may remove rows from the table and its parts.
func (t Table) HasDeleteRules() bool {
	for _, part := range t.Family() {
		if r := (Table{Table: part}).Rules(); r.Has(OnDelete, LostRule) || r.Referrers != nil {
			return true
		}
	}
	return false
}

// IsDefined reports whether the table has a definition that only the workbench can keep, or another such depends on it.
func (t Table) IsDefined() bool {
	return t.Facts[declared.Unit] != "" || len(t.Facts.Under(UsedFact)) > 0
}

// UsedFact begins the key of a table's fact that a stored definition depends on it.
const UsedFact = "used "

// Unrestricted returns a scope that reaches every table, for the rules that tie the user's to others.
func (s *Scope) Unrestricted() *Scope {
	all := *s
	all.unrestricted = true
	return &all
}

// Cascades reports whether the table's first target changes another table's rows with its own.
func (t Table) Cascades() bool {
	return slices.ContainsFunc(t.Stored[0].Referrers, func(r targets.Referrer) bool { return r.Cascades })
}
