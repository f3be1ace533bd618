package diff

import (
	"context"
	"fmt"
	"time"

	"copyfan/cmd/copyfan/mirror"
	"copyfan/cmd/copyfan/source"
	"copyfan/internal/pause"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// stallLimit is how long a follower that makes no progress is waited for. A wait that lasts for patience is told of.
const stallLimit, patience = 5 * time.Minute, 5 * time.Second

// Source is a table of the source as a Reference. In a snapshot's session, it never moves.
type Source struct {
	Conn   *source.Conn
	Table  *source.Table
	Fields []targets.Column
	// Slot is that of a migration which is following the table, if one is.
	Slot     string
	Database *source.Database
	Warn     func(pgerr.Notice)

	moment string
	watch  *source.Watch
}

func (s *Source) Scan(ctx context.Context, versioned bool, emit func(*targets.Batch) error) (err error) {
	if s.moment, err = s.Conn.Moment(ctx); err != nil {
		return err
	}
	return s.Conn.Scan(ctx, s.Table, s.Fields, versioned, emit)
}

func (s *Source) Moved(ctx context.Context) (bool, error) {
	now, err := s.Conn.Moment(ctx)
	return now != s.moment, err
}

func (s *Source) Settle(ctx context.Context) error {
	if s.Slot == "" {
		return nil
	}
	goal, err := s.Conn.Barrier(ctx)
	var reached source.LSN
	slow := time.AfterFunc(patience, func() {
		s.Warn(pgerr.Notice{Message: "waiting for migration " + s.Slot + " to catch up with the source"})
	})
	defer slow.Stop()
	for since := time.Now(); err == nil; err = pause.For(ctx, 50*time.Millisecond) {
		slots, err := s.Conn.Slots(ctx)
		switch slot, exists := slots[s.Slot]; {
		case err != nil || !exists || slot.Confirmed >= goal:
			return err
		case slot.Confirmed > reached:
			reached, since = slot.Confirmed, time.Now()
		case time.Since(since) > stallLimit:
			return fmt.Errorf("migration %s has made no progress for %s", s.Slot, stallLimit)
		}
	}
	return err
}

func (s *Source) Watch(ctx context.Context) (end func(), err error) {
	if s.watch = nil; s.Slot == "" { // so the table is as it was
		return func() {}, nil
	}
	if s.watch, err = s.Database.Watch(ctx, s.Slot); err != nil {
		return nil, err
	}
	return s.watch.Close, nil
}

func (s *Source) Removed(ctx context.Context, see func(*targets.Batch)) (unknown bool, _ error) {
	if s.watch == nil {
		return false, nil
	}
	until, err := s.Conn.Barrier(ctx)
	if err != nil {
		return false, err
	}
	return s.watch.Removed(ctx, s.Table, s.Fields, until, see)
}

// firstTarget is a table in the first target of its route, as a Reference for the others.
type firstTarget struct {
	table *mirror.Table
}

// landingTime lets a load that one target of a route has committed reach the next.
const landingTime = 200 * time.Millisecond

func (f firstTarget) Scan(ctx context.Context, _ bool, emit func(*targets.Batch) error) error {
	return f.table.Scan(ctx, func(b *targets.Batch) error {
		unversioned := *b
		unversioned.Lines = make([]int64, b.Len())
		return emit(&unversioned)
	})
}

func (firstTarget) Settle(ctx context.Context) error { return pause.For(ctx, landingTime) }

func (firstTarget) Moved(context.Context) (bool, error) { return true, nil }
