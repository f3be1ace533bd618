package fanout

import (
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A column is unfilled when its target would not give it the default that DDL declared.
// A load that leaves it out is refused, since it would store other values than PostgreSQL.
const unfilledFact = "unfilled "

// unfilledKey names a column in one target or, with none, in all. No name holds a NUL.
func unfilledKey(column, target string) string { return unfilledFact + target + "\x00" + column }

// Unfill makes loads bring a column's values, for the given reason. With none, they need not.
func (t *Txn) Unfill(table, column, reason string) {
	t.Learn(TableSubject(table), unfilledKey(column, ""), reason)
}

// Required returns the reason for each column whose values a load must bring.
func (t *Table) Required() Facts {
	reasons := Facts{}
	for key, reason := range t.Facts.Under(unfilledFact) {
		target, column, _ := strings.Cut(key, "\x00")
		routed := target == "" || slices.ContainsFunc(t.Places, func(p Place) bool { return p.Target == target })
		if routed && targets.FindColumn(t.Columns, column) >= 0 {
			reasons[column] = reason
		}
	}
	return reasons
}

// unfilled adds the columns whose default or counter changes only at the commit.
func (t *Txn) unfilled(table *Table) Facts {
	reasons := table.Required()
	for _, c := range t.schema.waiting() {
		if c.Table == table.Name && (c.Kind == SetDefault || c.Kind == SetCounter) {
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
