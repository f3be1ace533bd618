package fanout

import (
	"context"
	"slices"

	"copyfan/targets"
)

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
