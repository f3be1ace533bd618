package schema

import (
	"errors"
	"slices"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/fanout/plan"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A column is unfilled when its target would not give it the default that DDL declared.
// A load that leaves it out is refused, since it would store other values than PostgreSQL.

// Unfill makes loads bring a column's values, for the given reason. With none, they need not.
func (f *Facts) Unfill(table Destination, column, reason string) {
	f.Learn(table.Subject(), declared.UnfilledKey(column, ""), reason)
}

// forgetOtherSpellings lets a new default replace what CREATE TABLE said of a column whose name its target has folded.
func (f *Facts) forgetOtherSpellings(table *Table, column string) {
	for key := range table.Facts.Under(declared.Unfilled) {
		_, name, _ := strings.Cut(key, "\x00")
		if name != column && targets.FindColumn(table.Columns, name) == targets.FindColumn(table.Columns, column) {
			f.Learn(table.Subject(), declared.Unfilled+key, "")
		}
	}
}

// Required returns the reason for each column whose values a load must bring.
func (t *Table) Required() declared.Facts {
	reasons := declared.Facts{}
	for key, reason := range t.Facts.Under(declared.Unfilled) {
		target, column, _ := strings.Cut(key, "\x00")
		routed := target == "" || slices.ContainsFunc(t.Places, func(p plan.Place) bool { return p.Target == target })
		if i := targets.FindColumn(t.Columns, column); routed && i >= 0 {
			reasons[t.Columns[i].Name] = reason
		}
	}
	return reasons
}

// unfilled adds the columns whose default or counter changes only at the commit.
func (d *DDL) unfilled(table *Table) declared.Facts {
	reasons := table.Required()
	for _, c := range waiting(d.schema.changes.byTable[table.Name]) {
		if c.Kind == declared.SetDefault || c.Kind == declared.SetCounter {
			reasons[c.Columns[0]] = "target " + c.Place.Target + " changes its default only at COMMIT"
		}
	}
	return reasons
}

// ErrUnfilled is the cause of a refusal to leave out a column whose default a target has not got.
var ErrUnfilled = errors.New("a column is unfilled")

func needsValues(table *Table, column, reason string) *pgerr.Error {
	return pgerr.New(pgerr.FeatureNotSupported, "column %q of %s needs a value in every row: %s", column, table.Name, reason).
		WithHint("Give its values in the input, or change its default with ALTER TABLE.").WithCause(ErrUnfilled)
}
