package mirror

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"copyfan/fanout"
	"copyfan/fanout/declared"
	"copyfan/fanout/schema"
)

// Version is that of all that a migration stores.
const Version = 1

// A Mark says that a migration created a table. It is one of the table's facts, so it goes with the
// table, and has a copy in its targets, so it outlives the ledger.
type Mark struct {
	Version int `json:"version"`
	// Migration is also the name of its slot and its publication.
	Migration string `json:"migration"`
	Source    string `json:"source"`
	Shape
	// Finished is set once the table is its user's, and the migration may no longer write to it.
	Finished bool `json:"finished,omitempty"`
}

// Shape is the source's definition of a table, as it was when the table was last made to fit it.
type Shape struct {
	// Columns are the types by name.
	Columns map[string]string `json:"columns"`
	Key     []string          `json:"key,omitempty"`
	// Fixed is what each column has that only a new table can be given, Defaults what it has that can be
	// altered, and Constraints are the indexes and foreign keys. All are SQL, by name.
	Fixed       map[string]string `json:"fixed,omitempty"`
	Defaults    map[string]string `json:"defaults,omitempty"`
	Constraints map[string]string `json:"constraints,omitempty"`
}

// plainName needs no quotes in the source's SQL.
var plainName = regexp.MustCompile(`^copyfan_[a-z0-9]+$`)

// MarkOf returns a table's mark, which is zero if it has none.
func MarkOf(table *schema.Table) (Mark, error) { return DecodeMark(table.Facts[declared.Migrated]) }

// DecodeMark reads a stored mark.
func DecodeMark(text string) (Mark, error) {
	mark, err := declared.Decode[Mark](text)
	switch {
	case err != nil || text == "":
	case mark.Version > Version:
		err = fmt.Errorf("its migration is stored in format %d, and this copyfan reads up to format %d", mark.Version, Version)
	case !plainName.MatchString(mark.Migration):
		err = errors.New("the name of its migration is damaged")
	}
	return mark, err
}

// Set gives a table the mark when the transaction commits.
func (m Mark) Set(ctx context.Context, txn *fanout.Txn, dest schema.Destination) (*schema.Table, error) {
	table, err := txn.Catalog.Describe(ctx, dest) // which tells the transaction where the copies go
	if err == nil {
		txn.Facts.Learn(table.Subject(), declared.Migrated, declared.Encode(m))
	}
	return table, err
}
