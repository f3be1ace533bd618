// Package overlay shows a table as a load has left it, where some of its steps wait for the commit.
package overlay

import (
	"context"
	"maps"
	"slices"

	"copyfan/fanout/apply"
	"copyfan/fanout/link"
	"copyfan/fanout/plan"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// View reads for one load. A target that can hold all the load's steps in its
// transaction is given them. For any other, they are laid over the rows that it has.
type View struct {
	Applier *apply.Applier

	indexes map[plan.Place]*index
}

// Show makes Read see all the load's steps in a target, or refuses.
func (v *View) Show(ctx context.Context, l *link.Link) error {
	if steps := &v.Applier.Steps; l.Limited() && steps.HasBatched(l.Name) {
		return cannotSee(steps.On(l.Name, plan.Batched)[0])
	}
	return v.Applier.Transactions.Join(ctx, l)
}

func cannotSee(s *step.Step) error {
	return s.Link.Wrap(pgerr.New(pgerr.FeatureNotSupported, "this statement depends on changes to %s that its target takes only at COMMIT", s.Table).
		WithHint("Commit first."))
}

// pending returns the batched steps that bear on a query, and whether the rows that its target has still count.
func (v *View) pending(ctx context.Context, l *link.Link, q targets.Query) (steps []*step.Step, stored bool, err error) {
	place := plan.Place{Target: l.Name, Name: q.Table.Name}
	all := v.Applier.Steps.At(place)
	switch {
	case !v.Applier.Steps.HasBatched(l.Name) || len(all) == 0:
		return nil, true, nil
	case !l.Limited():
		return nil, true, v.Applier.Transactions.Join(ctx, l)
	}
	if all, err = v.narrow(place, all, q.Where); err != nil {
		return nil, false, err
	}
	stored = true
	// A route with key templates does not see the steps of one that has others.
	for _, s := range all {
		switch same, whole := maps.Equal(s.Options.Keys, q.Keys), len(s.Options.Keys) == 0; {
		case s.Mode != plan.Batched, !same && !whole && len(q.Keys) > 0:
		case s.DeletesAll() && (same || whole):
			steps, stored = nil, false
		case s.Delete || s.Spooled != nil:
			steps = append(steps, s)
		}
	}
	if i := slices.IndexFunc(steps, func(s *step.Step) bool { return !maps.Equal(s.Options.Keys, q.Keys) || skipsUnseen(s) }); i >= 0 {
		return nil, false, cannotSee(steps[i])
	}
	return steps, stored, nil
}

// skipsUnseen reports whether a step may skip rows for a unique key that only its target knows.
func skipsUnseen(s *step.Step) bool {
	return !s.Delete && s.OnConflict == targets.ConflictSkip && !s.KeyOnly && s.Stored.OrderMatters
}

// Count counts the rows that match, or at least Limit of them.
func (v *View) Count(ctx context.Context, l *link.Link, q targets.Query) (count int64, err error) {
	steps, stored, err := v.pending(ctx, l, q)
	if err != nil {
		return 0, err
	}
	if len(steps) > 0 && (len(q.Where) > 0 || slices.ContainsFunc(steps, (*step.Step).ByKey)) {
		err = l.Retry(ctx, func(ctx context.Context) error {
			count = 0
			return v.fold(ctx, l, q, steps, stored, func(b *targets.Batch) error {
				count += int64(b.Len())
				return nil
			})
		})
		return count, err
	}
	read := func(ctx context.Context) error {
		return v.Applier.ReadTable(ctx, l, q.Table, func(r targets.Reader, table *targets.Table) (err error) {
			q.Table = table
			count, err = r.Count(ctx, q)
			return err
		})
	}
	if stored && l.Limited() {
		err = l.Retry(ctx, read)
	} else if stored {
		err = read(ctx)
	}
	for _, s := range steps {
		if s.Delete {
			count -= s.Rows
		} else {
			count += int64(s.Spooled.Count() - s.Dropped.Count())
		}
	}
	return count, err
}

// Scan is as a targets.Reader's.
func (v *View) Scan(ctx context.Context, l *link.Link, q targets.Query, emit func(*targets.Batch) error) error {
	steps, stored, err := v.pending(ctx, l, q)
	switch {
	case err != nil:
		return err
	case len(steps) > 0:
		return v.fold(ctx, l, q, steps, stored, emit)
	case !stored:
		return nil
	}
	var emitErr error // which is not the target's
	begun := false
	err = v.Applier.ReadTable(ctx, l, q.Table, func(r targets.Reader, table *targets.Table) error {
		if q.Table = table; begun {
			return apply.Replaced(table.Name)
		}
		return l.ScanAmong(ctx, r, q, func(b *targets.Batch) error {
			begun, emitErr = true, emit(b)
			return emitErr
		})
	})
	if emitErr != nil {
		return emitErr
	}
	return err
}

// Bound returns at least as many rows as a batched delete of all will remove, or else more than one transaction takes.
func (v *View) Bound(ctx context.Context, s *step.Step) (rows int64, err error) {
	for _, earlier := range slices.Backward(v.Applier.Steps.At(s.Place)) {
		if earlier.Empties(s) {
			return rows, nil
		}
		if !earlier.Delete {
			rows += earlier.Rows
		}
	}
	q := s.Query()
	q.Limit = int64(s.Link.MaxTxRows) + 1
	stored, err := s.Link.Count(ctx, q)
	return rows + stored, err
}
