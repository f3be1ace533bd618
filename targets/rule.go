package targets

import "context"

// RuleLister is a Reader that can tell what, beside its columns, decides which rows a table stores.
// It leaves out what the target adds to a table for its own use.
type RuleLister interface {
	Rules(ctx context.Context, table *Table) ([]Rule, error)
}

// A Rule is a constraint, a unique index, a trigger or the like.
type Rule struct {
	Kind RuleKind
	Name string // may be empty
	// Columns are those of a foreign key, of a domain, or of a unique key that compares whole values in all rows.
	Columns []string
}

// RuleKind is what the target calls a rule. It may have more than these.
type RuleKind string

// The kinds of rule that a Change can make.
const (
	UniqueKey  RuleKind = "unique key" // the primary key is one
	ForeignKey RuleKind = "foreign key"
	Domain     RuleKind = "domain"
)
