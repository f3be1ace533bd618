package diff

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"copyfan/cmd/copyfan/source"
	"copyfan/internal/pgerr"
)

// atOnce comparisons run together, which also lets them share their waits for a follower.
const atOnce = 4

// compareAll reports in order, each comparison as soon as those before it have ended.
func (r *run) compareAll(ctx context.Context, from *source.Database, all []*Comparison) error {
	group, ctx := errgroup.WithContext(ctx)
	free := make(chan struct{}, atOnce)
	var long sync.Mutex
	turn := make(chan struct{})
	close(turn)
	for _, c := range all {
		free <- struct{}{}
		mine, next := turn, make(chan struct{})
		turn = next
		group.Go(func() error {
			result, err := compareAlone(ctx, from, *c, &long)
			<-free
			if err != nil {
				return fmt.Errorf("%s: %w", c.Table.Name, err)
			}
			select {
			case <-mine:
				r.report(c, result)
				close(next)
			case <-ctx.Done():
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// compareAlone gives a comparison with the source a session of its own. Those that may meet long rows take turns.
func compareAlone(ctx context.Context, from *source.Database, c Comparison, long *sync.Mutex) (_ Result, err error) {
	shared, ok := c.Reference.(*Source)
	if !ok || shared.Table.Toasted {
		long.Lock()
		defer long.Unlock()
	}
	if ok {
		own := *shared
		if own.Conn, err = from.Connect(ctx); err != nil {
			return Result{}, err
		}
		defer own.Conn.Close()
		c.Reference = &own
	}
	return c.Run(ctx)
}

// repairAll comes back to a repair that a foreign key refuses, once other tables have had theirs.
func (r *run) repairAll(ctx context.Context, all []*Comparison) error {
	for len(all) > 0 {
		var blocked []*Comparison
		var refusal error
		progress := false
		for _, c := range all {
			result, err := c.Run(ctx)
			if err == nil && result.Differences() > 0 {
				err = confirmRepair(ctx, *c)
			}
			if err == nil {
				r.report(c, result)
				progress = true
				continue
			}
			if refusal = fmt.Errorf("%s: %w", c.Table.Name, err); !pgerr.Is(err, pgerr.ForeignKeyViolation) {
				return refusal
			}
			// Another table may need its missing rows, before its extra ones can go.
			blocked, c.KeepExtra = append(blocked, c), true
			if result, err = c.Run(ctx); err == nil && result.Missing+result.Changed > 0 {
				result.Extra = 0
				result.First = slices.DeleteFunc(result.First, func(d Difference) bool { return d.Kind == Extra })
				r.report(c, result)
				progress = true
			}
			c.KeepExtra = false
		}
		if all = blocked; !progress {
			return refusal
		}
	}
	return nil
}

// confirmRepair compares again, since a column may round what it is given.
func confirmRepair(ctx context.Context, c Comparison) error {
	c.Repair = false
	result, err := c.Run(ctx)
	if err == nil && result.Differences() > 0 {
		return fmt.Errorf("target %s still differs after its repair, first at %s; a column there cannot hold the value, or something else writes it",
			c.Table.Places[0].Target, c.Table.FormatKey(result.First[0].Row, 0))
	}
	return err
}
