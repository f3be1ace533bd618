package fanout

import (
	"context"
	"slices"
	"strings"

	"go.uber.org/zap"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// isOneChange reports whether the transaction is nothing but one change that waits, and so fails as a whole if that does.
func (j *job) isOneChange() bool {
	s := j.plan.Schema
	return s != nil && len(j.plan.Steps) == 0 && len(s.Changes) == 1 && s.Changes[0].When == atCommit
}

func isTransient(err error) bool {
	class := pgerr.From(err).Class
	return class == pgerr.Retry || class == pgerr.Unknown
}

// finishSchema makes the changes that waited for a load which has now committed, and stores
// its facts. With an error it has ended the job, or left it for recovery.
func (j *job) finishSchema(ctx context.Context, notify func(pgerr.Notice)) error {
	s := j.plan.Schema
	if s == nil {
		return nil
	}
	alone := j.isOneChange() && !s.Committed
	if !alone {
		ctx = j.lasting() // a cancel comes too late
	}
	refusal, err := j.makeWaitingChanges(ctx, notify)
	if err == nil && (refusal == nil || !alone) {
		err = j.engine.storeFacts(s.Facts)
	}
	if err != nil {
		j.suspend(err)
		return pgerr.New(pgerr.TransactionResolutionUnknown, "the schema changes of load %s are not finished: %v", j.id, err).WithCause(err).
			WithDetail("copyfan keeps trying, and no row is lost.").WithHint("See `copyfan loads %s`.", j.id)
	}
	if j.plan.Schema = nil; refusal == nil {
		return nil
	}
	j.update(func(r *ledger.Record) { r.Error = refusal.Redacted() })
	if alone {
		j.fail(nil)
		return refusal
	}
	j.plan.Left = nil
	j.end(ledger.Done)
	return refusal.WithDetail("%s", strings.TrimSpace(refusal.Detail+" That table's other changes were not made. The rest of the transaction has committed."))
}

// makeWaitingChanges returns the first change that a target refused, or else an error that time may heal.
func (j *job) makeWaitingChanges(ctx context.Context, notify func(pgerr.Notice)) (refusal *pgerr.Error, err error) {
	s := j.plan.Schema
	for _, c := range s.waiting() {
		if s.isMoot(c) {
			c.When = never
		}
	}
	s.Changes = slices.DeleteFunc(s.Changes, func(c *change) bool { return c.When == inLive || c.When == early })
	// From here on recovery must not come back to the steps, whose tables may be renamed.
	s.Committed = true
	durability := inSpool
	if len(s.Changes) > 0 {
		durability = onDisk
	}
	if err := j.save(ledger.Committing, durability); err != nil {
		return nil, err
	}
	for len(s.Changes) > 0 {
		c := s.Changes[0]
		ed := j.editor(c.Place.Target, notify)
		if c.When == atCommit {
			err = blame(c.Place.Target, ed.perform(ctx, c))
		} else if c.Shadow.Table != "" {
			err = ed.drop(ctx, c.Shadow)
		}
		if err != nil && (j.mustStop() || c.Shadow.Table != "" || isTransient(err) && ctx.Err() == nil) {
			return nil, err
		}
		if s.Changes = s.Changes[1:]; err != nil {
			s.giveUp(c)
			if refusal == nil {
				refusal = pgerr.From(err)
			}
		}
		// To make any other change twice does no harm, but a second drop would hit the new table.
		if c.Kind == dropTable || c.Shadow.Table != "" || err != nil {
			if err := ed.save(); err != nil {
				return nil, err
			}
		}
		err = nil
	}
	return refusal, nil
}

// giveUp leaves a table as it is after one of its changes has failed.
func (s *schema) giveUp(failed *change) {
	for _, c := range s.Changes {
		if c.Place == failed.Place {
			c.When = never
		}
	}
	if failed.Kind == dropTable {
		s.Facts = slices.DeleteFunc(s.Facts, func(f ledger.Fact) bool { return strings.HasSuffix(f.Subject, " "+failed.Table) })
	}
}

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
		if c.Kind == createTable && c.When == early {
			if err := ed.dropIfEmpty(ctx, c.Place); err != nil {
				return err
			}
		}
	}
	j.plan.Schema = nil
	return nil
}

// dropIfEmpty spares a new table that holds rows: others could see it, and may have loaded it.
func (ed *editor) dropIfEmpty(ctx context.Context, place Place) error {
	table, err := ed.find(ctx, place.Name)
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
		ed.job.engine.cfg.Log.Warn("a table whose creation was rolled back is in use, and stays", zap.Stringer("table", place))
	}
	return nil
}

// replayWithChanges does a live target's changes and steps, in the client's order, unless they have committed.
func (j *job) replayWithChanges(ctx context.Context, target string) error {
	found, err := j.landed(ctx, target)
	if _, committed := found[commitKey]; committed || err != nil {
		return err
	}
	facts := slices.Clone(j.plan.Schema.Facts)
	defer func() { j.plan.Schema.Facts = facts }() // the first run has noted them
	return j.engine.retry(ctx, nil, func(ctx context.Context) error {
		return j.once(ctx, target, commitKey, "", func(tx targets.Tx) (err error) {
			ed, steps := j.editorIn(tx, j.logNotice), j.plan.on(target)
			changes := slices.DeleteFunc(j.plan.liveChanges(), func(c *change) bool { return c.Place.Target != target })
			for err == nil && len(changes)+len(steps) > 0 {
				if len(steps) == 0 || len(changes) > 0 && changes[0].After < steps[0].ID {
					err, changes = ed.perform(ctx, changes[0]), changes[1:]
				} else {
					err, steps = ed.replay(ctx, steps[0]), steps[1:]
				}
			}
			return err
		})
	})
}

// replay does a step whose table only the editor's transaction may be able to see.
func (ed *editor) replay(ctx context.Context, s *step) error {
	table, err := ed.describe(ctx, s.Place.Name)
	if err != nil {
		return err
	}
	if err := ed.job.engine.bind(s, table); err != nil {
		return err
	}
	if err := ed.job.revive(ctx, s); err != nil {
		return err
	}
	return ed.job.replay(ctx, ed.tx, s)
}

func (p *plan) liveChanges() []*change {
	if p.Schema == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.Schema.Changes), func(c *change) bool { return c.When != inLive })
}

// logNotice takes the warnings of a change whose client has gone.
func (j *job) logNotice(n pgerr.Notice) {
	j.engine.cfg.Log.Warn("a schema change was skipped", zap.String("load", j.id), zap.String("reason", n.Message))
}
