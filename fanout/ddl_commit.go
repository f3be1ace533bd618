package fanout

import (
	"context"
	"slices"
	"strings"

	"go.uber.org/zap"

	"copyfan/fanout/declared"
	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
)

// prepareSchema readies the transaction's DDL for the commit, while it can still be refused.
func (t *Txn) prepareSchema(ctx context.Context) error {
	if err := t.catchUp(ctx); err != nil {
		return err
	}
	t.planCopies()
	return t.checkConstraints(ctx)
}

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
		err = j.engine.storeFacts(s, j.id, notify)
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
		if c.Kind == declared.DropTable || c.Shadow.Table != "" || err != nil {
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
	for _, c := range append(slices.Clip(s.Changes), failed) {
		if c.Place != failed.Place {
			continue
		}
		if c.When = never; c.Kind == declared.SetDefault {
			s.Facts.KeepUnfilled(c.Table, c.Columns[0])
		}
	}
	if failed.Kind == declared.DropTable {
		s.Facts.Forget(failed.Table)
	}
}

// logNotice takes the warnings of a change whose client has gone.
func (j *job) logNotice(n pgerr.Notice) {
	j.engine.cfg.Log.Warn("a schema change was skipped", zap.String("load", j.id), zap.String("reason", n.Message))
}
