package schema

import (
	"context"
	"slices"
	"strconv"

	"copyfan/fanout/declared"
	"copyfan/fanout/lock"
	"copyfan/targets"
)

// A counter that goes by its table's rows does not see a number that nextval() gave for another use, and would give it again.
// So the ledger keeps how far a lent counter has come, and copyfan numbers the rows until the counter has caught up.

// drawnAhead returns those facts, by column, for a statement that would leave the numbering to a table's only target.
func (d *DDL) drawnAhead(ctx context.Context, table *Table, st Statement) (declared.Facts, error) {
	stored, locks := table.Stored[0], d.schema.cfg.Applier.Locks
	leftOut := func(c targets.Column) bool {
		return c.MayCount() && (st.Marks || targets.FindColumn(st.Columns, c.Name) < 0)
	}
	if !stored.Link.CountsByRows || !slices.ContainsFunc(table.Columns, leftOut) {
		return nil, nil
	}
	// Another load may have borrowed the counter since the table was described. A numbering takes a stronger lock itself.
	if len(table.Facts.Under(declared.Drawn)) == 0 && !st.DryRun {
		if err := locks.Acquire(ctx, lock.OnCounters(stored.Place(), lock.Append)); err != nil {
			return nil, err
		}
	}
	facts, err := d.schema.Facts.Of(ctx, table.Subject())
	return facts.Under(declared.Drawn), err
}

// passDrawn takes a numbering, whose counters are locked and have been read, past the numbers that they have not seen.
func (f *Defaults) passDrawn(ctx context.Context, n *numbering) error {
	if !n.goesByRows() {
		return nil
	}
	facts, err := f.ddl.schema.Facts.Of(ctx, f.table.Subject())
	drawn, _ := strconv.ParseInt(facts[declared.Drawn+n.column], 10, 64)
	if drawn > 0 && drawn <= n.next && !n.fixed {
		f.ddl.noteDrawn(f.table.Destination, n.column, "")
	}
	n.next = max(n.next, drawn)
	return err
}

func (d *DDL) noteDrawn(table Destination, column, next string) {
	d.schema.Facts.Learn(table.Subject(), declared.Drawn+column, next)
}

func (n *numbering) goesByRows() bool {
	return slices.ContainsFunc(n.counters, func(s Stored) bool { return s.Link.CountsByRows })
}
