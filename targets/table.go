package targets

import (
	"context"
	"slices"
	"strings"

	"copyfan/targets/value"
)

// Name is a table's name in a target. An empty Schema is the target's default.
type Name struct {
	Schema string `json:"schema,omitempty"`
	Table  string `json:"table"`
}

func (n Name) String() string {
	if n.Schema == "" {
		return n.Table
	}
	return n.Schema + "." + n.Table
}

// Table is what a target's catalog says of a table. It is read-only once returned.
type Table struct {
	Name    Name     // as the target spells it
	Columns []Column // in the table's order; of a schemaless table, the attributes that it declares
	Key     []string // the primary key or, failing that, a unique key of NOT NULL columns
	// RowID is the key that CreateTable gave a table which was declared with none. It is a uuid
	// with a random default, and not among Columns, so no client sees it. Images and plans can have it.
	RowID *Column

	// Checked is set when the table has a CHECK or a generated column, by which the target may refuse a row.
	Checked bool
	// OrderMatters is set when rows with distinct Key bytes can still conflict:
	// a collation merges keys, or there is a second unique key.
	OrderMatters bool
	// SelfReferring is set when the table has a foreign key to itself. A target with
	// Traits.MaxTxRows also sets SelfCascades, if by such a key deleting one row changes others.
	SelfReferring, SelfCascades bool
	// Triggered is set when the target knows that a trigger runs as rows are inserted.
	Triggered bool
	// NoRollback is set when the table's engine keeps writes whatever the transaction does.
	NoRollback bool
	// Missing is set on a table that the engine made up from the route's columns,
	// for a bulk import to create.
	Missing bool
	// Referrers are the other tables with a foreign key to this one.
	Referrers []Referrer

	// Layout is for the target that described the table.
	Layout Layout `json:"-"`
}

// Layout is what a target's plans need to know of a table beyond Table. A target whose transactions change
// the schema keeps it here and not in a cache, from which other sessions would plan by uncommitted changes.
type Layout interface{ IsLayout() }

// Referrer is a table whose rows point at another's.
type Referrer struct {
	Table    Name
	Cascades bool // deleting a row that it points at changes it
}

// ReferenceLister is a Reader that can tell by which columns tables point at one. That includes the table itself, if it has SelfCascades.
type ReferenceLister interface {
	References(ctx context.Context, parent *Table) ([]Reference, error)
}

// Reference is a foreign key.
type Reference struct {
	Table                  Name
	Columns, ParentColumns []string
}

// Column is one column of a table.
type Column struct {
	Name string `json:"name"`
	// Exact is the name that a column was declared with, if it has a namesake.
	Exact string `json:"exact,omitempty"`
	// Type is the PostgreSQL type nearest to what the target stores.
	Type value.Type `json:"type"`
	// Declared is the type that a CreateTable gave the column, where Type differs from it.
	Declared *value.Type `json:"declared,omitempty"`

	NotNull    bool `json:"not_null,omitempty"`
	HasDefault bool `json:"has_default,omitempty"` // a default or a counter fills it when it is left out
	Generated  bool `json:"generated,omitempty"`   // computed, so it cannot be loaded
	MaxBytes   int  `json:"max_bytes,omitempty"`   // of a canonical value; 0 is unlimited

	// Identity is set by a target that has identity columns as PostgreSQL has. Every load may give them values.
	Identity Identity `json:"-"`
}

// Identity is how an identity column is generated, in the words of SQL.
type Identity string

// The kinds of identity column.
const (
	Always    Identity = "ALWAYS"
	ByDefault Identity = "BY DEFAULT"
)

// MayCount reports whether the column may be filled by a counter.
func (c Column) MayCount() bool {
	return c.HasDefault && c.Type.Is(value.Int2, value.Int4, value.Int8, value.Numeric)
}

// FindColumn returns the index of the named column, or -1. Clients fold unquoted
// names to lower case and many targets keep capitals, so case is ignored when
// nothing matches exactly, except among namesakes.
func FindColumn(columns []Column, name string) int {
	if i := slices.IndexFunc(columns, func(c Column) bool { return c.Name == name || c.Exact != "" && c.Exact == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(columns, func(c Column) bool { return c.Exact == "" && strings.EqualFold(c.Name, name) })
}

// Spelled returns some names as the table spells its columns.
func (t *Table) Spelled(names []string) []string {
	names = slices.Clone(names)
	for n, name := range names {
		if i := FindColumn(t.Columns, name); i >= 0 {
			names[n] = t.Columns[i].Name
		}
	}
	return names
}

// Stored returns the columns that can be loaded.
func (t *Table) Stored() []Column {
	return slices.DeleteFunc(slices.Clone(t.Columns), func(c Column) bool { return c.Generated })
}

// Image returns the columns of a whole row.
func (t *Table) Image() []Column {
	if t.RowID == nil {
		return t.Stored()
	}
	return append(t.Stored(), *t.RowID)
}

// Identity returns the columns that tell the table's rows apart: its key or its RowID. With neither it is nil.
func (t *Table) Identity() (columns []Column) {
	if t.RowID != nil {
		return []Column{*t.RowID}
	}
	for _, i := range t.KeyIn(t.Columns) {
		columns = append(columns, t.Columns[i])
	}
	return columns
}

// KeyIn returns where the key's columns are among the given ones, or nil when
// the table has no key or a part of it is missing.
func (t *Table) KeyIn(columns []Column) []int {
	var at []int
	for _, name := range t.Key {
		i := FindColumn(columns, name)
		if i < 0 {
			return nil
		}
		at = append(at, i)
	}
	return at
}

// Names returns those of some columns.
func Names(columns []Column) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}
