package sqltest

import (
	"time"

	"copyfan/targets"
)

// Truncate empties tables in one transaction, in the given order.
func (d DB) Truncate(tables ...string) error {
	return d.In(func(tx targets.Tx) error {
		for _, name := range tables {
			if _, err := tx.Delete(d.T.Context(), targets.Query{Table: d.Table(name), Truncate: true}); err != nil {
				return err
			}
		}
		return nil
	})
}

// OverlappingRefreshes checks that, of two refreshes of an empty table with one column and
// no key, only the later one's rows stay.
func (d DB) OverlappingRefreshes(table string) {
	ctx, plan := d.T.Context(), d.Plan(table)
	truncate := targets.Query{Table: d.Table(table), Truncate: true}
	first, second := d.Begin(), d.Begin()
	_, err := first.Delete(ctx, truncate)
	d.OK(err)
	emptied := make(chan error, 1)
	go func() {
		_, err := second.Delete(ctx, truncate)
		emptied <- err
	}()
	time.Sleep(100 * time.Millisecond) // for a second that does not wait to get ahead
	finish := func(tx targets.Tx, row string) {
		_, err := tx.Write(ctx, plan, targets.RowsOf(Batch(1, row)))
		d.OK(err)
		d.Rows(table) // readers do not wait
		d.OK(tx.Commit(ctx))
	}
	finish(first, "1")
	d.OK(<-emptied)
	finish(second, "2")
	d.Equal(d.Rows(table), "2")
}
