package apply

import (
	"context"
	"slices"

	"copyfan/fanout/link"
	"copyfan/fanout/lock"
	"copyfan/fanout/plan"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// ReadTable is Transactions.Read of one table. Outside a transaction a read has no lock, so it may find the table
// missing while another load makes that again. It then waits, and reads the new table if that has the same columns.
func (a *Applier) ReadTable(ctx context.Context, l *link.Link, table *targets.Table, read func(targets.Reader, *targets.Table) error) error {
	try := func(table *targets.Table) error {
		return a.Transactions.Read(ctx, l, func(r targets.Reader) error { return read(r, table) })
	}
	err := try(table)
	for waited := !a.Transactions.Shows(l); waited && pgerr.Is(err, pgerr.UndefinedTable); {
		if waited, err = a.Locks.Await(ctx, lock.OnTable(plan.Place{Target: l.Name, Name: table.Name}, lock.AccessShare)); err != nil {
			return err
		}
		var remade *targets.Table
		if remade, err = l.LookUp(ctx, table.Name); err == nil && !slices.EqualFunc(table.Columns, remade.Columns, sameColumn) {
			return Replaced(table.Name)
		} else if err == nil {
			err = try(remade)
		}
	}
	return err
}

func sameColumn(a, b targets.Column) bool {
	return a.Name == b.Name && a.Type.String() == b.Type.String()
}

// Replaced is the error of a read that cannot go on in the table which has taken its own one's place.
func Replaced(table targets.Name) error {
	return pgerr.New(pgerr.SerializationFailure, "table %q was replaced as it was being read", table)
}
