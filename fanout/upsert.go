package fanout

import (
	"fmt"
	"slices"
	"strings"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// planUpsert gives the step for the table's i'th place what an ON CONFLICT clause says.
func (l *Load) planUpsert(s *step, i int, traits targets.Traits) error {
	s.UpdateColumns, s.KeyOnly = l.opts.UpdateColumns, l.opts.KeyOnly
	switch {
	case len(s.UpdateColumns) == 0:
	case traits.PutsOnly && (l.table.Open || len(s.Columns) < len(l.table.Columns) || l.opts.Set != nil):
		return blame(s.Place.Target, pgerr.New(pgerr.FeatureNotSupported, "the target replaces whole rows, so DO UPDATE can only give an existing row all the values of the new one").
			WithHint("Insert every declared column, and SET each to the value that is inserted. To replace whole rows, leave ON CONFLICT out and SET copyfan.on_conflict = 'update'."))
	case l.opts.Set != nil:
		return l.planConstants(s, i, traits)
	}
	return nil
}

// planConstants casts and checks the constants of DO UPDATE as a row of just their columns would be.
func (l *Load) planConstants(s *step, i int, traits targets.Traits) (err error) {
	var columns []targets.Column
	row := &targets.Batch{Width: len(l.opts.Set)}
	for _, a := range l.opts.Set {
		if columns = append(columns, a.Column); a.Null {
			row.AddNull()
		} else {
			row.Add(a.Value)
		}
	}
	row.EndRow(0)

	probe := &step{Place: s.Place, Mode: live, OnConflict: targets.ConflictError}
	if probe.Columns, err = l.table.storedColumns(i, traits, columns); err != nil {
		return err
	}
	if l.txn.isRehearsed(s.Place) {
		probe.bindRehearsed(l.table.stored[i])
	} else if err := l.txn.engine.bind(probe, l.table.stored[i]); err != nil {
		return err
	}
	c, cast := newCheck(probe, LoadOptions{Columns: columns}, traits), &targets.Batch{Width: row.Width}
	if refusal := c.row(row, 0, cast); refusal != nil {
		return refusal
	}
	if c.casts != nil {
		row = cast
	}
	for n, column := range probe.Columns {
		field, null := row.Field(0, n)
		s.Set = append(s.Set, targets.Assignment{Column: column, Value: field, Null: null, Function: l.opts.Set[n].Function})
	}
	return nil
}

// upsertClause spells what the step does with an existing row, beyond its OnConflict. It is empty for a plain load.
func (s *step) upsertClause() (clause string) {
	if s.UpdateColumns != nil || s.KeyOnly {
		clause = fmt.Sprintf(" %q %t", s.UpdateColumns, s.KeyOnly)
	}
	for _, a := range s.Set {
		clause += fmt.Sprintf(" %q %q %t", a.Column.Name, a.Value, a.Null)
	}
	return clause
}

// updatesLike reports whether an earlier load with the same digest changed the same columns of existing rows.
func (p *plan) updatesLike(r *ledger.Record) bool {
	earlier, err := planOf(r)
	return err == nil && slices.EqualFunc(p.Steps, earlier.Steps, func(a, b *step) bool {
		return slices.EqualFunc(a.UpdateColumns, b.UpdateColumns, strings.EqualFold)
	})
}
