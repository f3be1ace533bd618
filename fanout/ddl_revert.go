package fanout

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"copyfan/fanout/declared"
	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// revertSchema drops the tables that a transaction which did not commit has made.
func (j *job) revertSchema(ctx context.Context) error {
	if j.plan.Schema == nil {
		return nil
	}
	// Recovery must not come back to undo rows in a table that is gone.
	if j.state() == ledger.Undoing {
		if err := j.save(ledger.Undoing, anywhere); err != nil {
			return err
		}
	}
	for _, c := range slices.Backward(j.plan.Schema.Changes) {
		ed := j.editor(c.Place.Target, nil)
		for _, name := range []targets.Name{c.Shadow, c.Aside} {
			if name.Table != "" {
				if err := ed.drop(ctx, name); err != nil {
					return err
				}
			}
		}
		if c.Kind == declared.CreateTable && c.When == early {
			if err := ed.dropIfEmpty(ctx, c.Place.Name); err != nil {
				return err
			}
		}
	}
	j.plan.Schema = nil
	return nil
}

// dropIfEmpty spares a new table that holds rows: other programs could see it, and may have loaded it.
func (ed *editor) dropIfEmpty(ctx context.Context, name targets.Name) error {
	table, err := ed.find(ctx, name)
	if table == nil {
		return err
	}
	var rows int64
	err = ed.read(ctx, func(ctx context.Context, tx targets.Tx) (err error) {
		rows, err = tx.Count(ctx, targets.Query{Table: table, Limit: 1})
		return err
	})
	if err == nil && rows == 0 {
		err = ed.apply(ctx, targets.DropTable{Table: table})
	}
	if err != nil && (isTransient(err) || ed.job.mustStop()) {
		return err
	}
	if err != nil || rows > 0 {
		ed.job.engine.cfg.Log.Warn("a table whose creation was rolled back is in use, and stays", zap.Stringer("table", Place{ed.target, name}))
	}
	return nil
}

// giveUpChanges takes back the DDL of a transaction that has turned out to be the rerun of another.
func (t *Txn) giveUpChanges(joined string) {
	for _, c := range t.schema.Changes {
		t.notify(pgerr.Notice{
			Warning: true, Message: fmt.Sprintf("%s was skipped in target %s: this transaction repeats load %s", c, c.Place.Target, joined),
			Hint: "If that load did not make the change, make it in a transaction of its own.",
		})
	}
	if err := t.job.revertSchema(t.job.lasting()); err != nil {
		t.engine.cfg.Log.Warn("a table that was rolled back could not be dropped", redacted(err))
	}
}
