package fanout

import (
	"slices"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A column is unfilled when its target would not give it the default that DDL declared.
// A load that leaves it out is refused, since it would store other values than PostgreSQL.

// Unfill makes loads bring a column's values, for the given reason. With none, they need not.
func (t *Txn) Unfill(table, column, reason string) {
	t.Learn(declared.TableSubject(table), declared.UnfilledKey(column, ""), reason)
}

// forgetOtherSpellings lets a new default replace what CREATE TABLE said of a column whose name its target has folded.
func (t *Txn) forgetOtherSpellings(table *Table, column string) {
	for key := range table.Facts.Under(declared.Unfilled) {
		_, name, _ := strings.Cut(key, "\x00")
		if name != column && targets.FindColumn(table.Columns, name) == targets.FindColumn(table.Columns, column) {
			t.Learn(declared.TableSubject(table.Name), declared.Unfilled+key, "")
		}
	}
}

// Required returns the reason for each column whose values a load must bring.
func (t *Table) Required() declared.Facts {
	reasons := declared.Facts{}
	for key, reason := range t.Facts.Under(declared.Unfilled) {
		target, column, _ := strings.Cut(key, "\x00")
		routed := target == "" || slices.ContainsFunc(t.Places, func(p Place) bool { return p.Target == target })
		if i := targets.FindColumn(t.Columns, column); routed && i >= 0 {
			reasons[t.Columns[i].Name] = reason
		}
	}
	return reasons
}

// unfilled adds the columns whose default or counter changes only at the commit.
func (t *Txn) unfilled(table *Table) declared.Facts {
	reasons := table.Required()
	for _, c := range t.schema.waiting() {
		if c.Table == table.Name && (c.Kind == declared.SetDefault || c.Kind == declared.SetCounter) {
			reasons[c.Columns[0]] = "target " + c.Place.Target + " changes its default only at COMMIT"
		}
	}
	return reasons
}

// requireValues refuses a load that leaves an unfilled column out, and has its rows checked for DEFAULT.
func (l *Load) requireValues() error {
	reasons := l.txn.unfilled(l.table)
	for _, column := range reasons.Keys() {
		refusal := pgerr.New(pgerr.FeatureNotSupported, "column %q of %s needs a value in every row: %s", column, l.table.Name, reasons[column]).
			WithHint("Give its values in the input, or change its default with ALTER TABLE.")
		i := targets.FindColumn(l.opts.Columns, column)
		if i < 0 {
			return refusal
		}
		l.checks[0].unfilled = append(l.checks[0].unfilled, unfilledColumn{i, refusal})
	}
	return nil
}

type unfilledColumn struct {
	at      int
	refusal *pgerr.Error
}
