package plan

import (
	"cmp"
	"fmt"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Timing is when a change is made.
type Timing string

// The timings.
const (
	InTransaction Timing = "transaction" // at once, in the load's transaction in the target
	Early         Timing = "early"       // at once, to a table that a rollback drops
	AtCommit      Timing = "commit"      // after the rows have committed
	Never         Timing = "never"       // at most its shadow is left to drop
)

// A Stage is how far a table's replacement has come. Each is stored before the next
// is begun, and at every one some table holds all the rows.
type Stage string

// The stages.
const (
	Filling Stage = ""        // the old table has them
	Filled  Stage = "filled"  // the shadow has them too
	Cleared Stage = "cleared" // the old table is gone, so there is no way back
	Placed  Stage = "placed"  // the table of the right name has them
)

// A Change is one piece of DDL in one target.
type Change struct {
	declared.Alteration

	ID      int             `json:"id"`              // its place among the load's changes
	Table   string          `json:"table,omitempty"` // the client's name
	Place   Place           `json:"place,omitzero"`  // as the route spells it
	Stored  targets.Name    `json:"stored,omitzero"` // as the target does
	Options targets.Options `json:"options,omitzero"`
	Writers int             `json:"writers,omitempty"`
	When    Timing          `json:"when,omitempty"`
	After   int             `json:"after,omitempty"` // the ID of the last step before it
	// Database is the one that has the table's facts, unless all do.
	Database string `json:"database,omitempty"`
	// Finished is set once a change that waited has been made, or given up.
	Finished bool `json:"finished,omitempty"`

	// From is the name of a table that is renamed, as the changes before leave it. Was is its name until the commit.
	From targets.Name `json:"from,omitzero"`
	Was  targets.Name `json:"was,omitzero"`
	// Expects, when set, are the rows of a table that is dropped because another has been made of them.
	Expects *Expectation `json:"expects,omitempty"`

	// Shadow is to take the table's place, and Aside is the old table's name meanwhile.
	Shadow targets.Name `json:"shadow,omitzero"`
	Aside  targets.Name `json:"aside,omitzero"`
	Stage  Stage        `json:"stage,omitempty"`
	// Copied is the sum of the rows that the shadow got, where others can still write to the old table.
	Copied string `json:"copied,omitempty"`
}

// Key is what the table's facts are kept under.
func (c *Change) Key() string { return declared.Key(c.Table, c.Database) }

// StoredPlace is the table's place as its target spells it.
func (c *Change) StoredPlace() Place { return Place{Target: c.Place.Target, Name: c.Stored} }

// HasShadow reports whether a second table is to take the table's place.
func (c *Change) HasShadow() bool { return c.Shadow.Table != "" }

// Present is the name that a new table has until the commit.
func (c *Change) Present() targets.Name {
	return cmp.Or(c.Shadow, c.Was, c.Stored)
}

// Vacates reports whether the change leaves no table under its name.
func (c *Change) Vacates() bool { return c.Kind == declared.DropTable || c.Kind == declared.VacateName }

// Occupies reports whether it puts one there.
func (c *Change) Occupies() bool {
	return c.Kind == declared.CreateTable || c.Kind == declared.RenameTable
}

func (c *Change) String() string {
	switch {
	case c.Kind == declared.CreateTable, c.Kind == declared.DropTable:
		return strings.ToUpper(string(c.Kind)) + " TABLE " + c.Table
	case c.Kind == declared.RenameTable:
		return fmt.Sprintf("the renaming of %s to %s", c.From, c.Table)
	case c.Name != "":
		return fmt.Sprintf("the %s %s on %s", c.Kind, c.Name, c.Table)
	}
	return fmt.Sprintf("the %s of %s (%s)", c.Kind, c.Table, strings.Join(c.Columns, ", "))
}

// Duplicated is the error for a key that two rows share.
func (c *Change) Duplicated() error {
	return pgerr.New(pgerr.UniqueViolation, "could not create %s", c).WithDetail("Two rows have the same (%s).", strings.Join(c.Columns, ", "))
}
