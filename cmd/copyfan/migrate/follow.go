package migrate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"copyfan/cmd/copyfan/source"
	"copyfan/cmd/copyfan/status"
	"copyfan/fanout/declared"
	"copyfan/internal/pause"
)

const (
	// pace is the least time between two batches, which lets a trickle of changes gather.
	pace = 100 * time.Millisecond
	// beat is how often the source and the ledger hear from a follower, and layoutBeat how often it reads the catalog.
	beat, layoutBeat = time.Second, 3 * time.Second
	// quietTime with no change shows that the application has stopped.
	quietTime = time.Second
)

// A follower applies a slot's changes. One goroutine reads and merges them, while another applies the batch before.
type follower struct {
	*migration
	reached atomic.Uint64 // the position's LSN
	written atomic.Int64  // batches that had changes
	// oldest is when the first transaction of the batch that is being applied committed, or nil.
	oldest  atomic.Pointer[time.Time]
	copying atomic.Bool
	// frozen is set once the tables have their foreign keys.
	frozen bool
}

func (m *migration) copyAndFollow(ctx context.Context) error {
	if err := m.openSlot(ctx); err != nil {
		return err
	}
	f := &follower{migration: m}
	f.copying.Store(true)
	var reporting sync.WaitGroup
	ended, end := context.WithCancel(ctx)
	reporting.Go(func() { _ = every(ended, beat, func() error { f.report(ctx); return nil }) })
	err := f.run(ctx)
	end()
	reporting.Wait()
	if err != nil {
		return err
	}
	return m.finish(ctx)
}

// run returns nil when the tables are ready to be handed over.
func (f *follower) run(ctx context.Context) error {
	if err := f.loosen(ctx); err != nil {
		return err
	}
	if err := f.copy(ctx); err != nil {
		return err
	}
	f.copying.Store(false)
	f.Screen.Say("Following %s from %s.", f.name, f.position.LSN)
	if err := f.follow(ctx, quietTime); err != nil {
		return err
	}
	f.Screen.Say("No change is left. Adding foreign keys, and setting counters.")
	if err := f.complete(ctx); err != nil {
		return err
	}
	f.frozen = true
	return f.follow(ctx, 0)
}

// openSlot publishes the tables. It starts a new slot unless the one that is there holds all that follows the position.
func (m *migration) openSlot(ctx context.Context) error {
	published, err := m.conn.HasPublication(ctx, m.name)
	if err != nil {
		return err
	}
	slots, err := m.conn.Slots(ctx)
	if err != nil {
		return err
	}
	slot, exists := slots[m.name]
	whole := exists && published && !slot.Lost && m.position.LSN != 0 && m.position.LSN >= slot.Confirmed
	if !whole && (exists || m.position.LSN != 0) {
		m.Screen.Say("The slot or the position has been lost, so each table is compared with the source.")
		err = m.conn.DropSlot(ctx, m.name)
	}
	if err == nil {
		err = m.publish(ctx, !published)
	}
	if err != nil || whole {
		return err
	}
	start, err := m.conn.CreateSlot(ctx, m.name)
	if err != nil {
		return err
	}
	m.hasSlot, m.position = true, Position{Start: start, LSN: start}
	m.warnOfSlot(m.name)
	return m.learn(ctx, m.subject(), positionFact, declared.Encode(m.position))
}

func (m *migration) publish(ctx context.Context, create bool) error {
	var tables []*source.Table
	for _, t := range m.tables {
		tables = append(tables, t.Table)
	}
	if err := m.Source.Publish(ctx, m.conn, m.name, tables, create); err != nil {
		return err
	}
	members, err := m.conn.Published(ctx, m.name)
	for _, t := range m.tables {
		t.membership = members[t.OID.String()]
	}
	return err
}

// report puts the lag in the ledger, for every status page. A failure shows there as silence.
func (f *follower) report(ctx context.Context) {
	slots, err := f.conn.Slots(ctx)
	if err != nil {
		return
	}
	lag := status.Follower{Database: f.Source.Name, Copying: f.copying.Load(), Bytes: slots[f.name].Behind, Heard: time.Now().UTC()}
	if oldest := f.oldest.Load(); oldest != nil {
		lag.Seconds = max(time.Since(*oldest).Seconds(), 0)
	}
	_ = f.learn(ctx, status.FollowersSubject, f.name, declared.Encode(lag))
}

func every(ctx context.Context, interval time.Duration, do func() error) (err error) {
	for err == nil {
		if err = do(); err == nil {
			err = pause.For(ctx, interval)
		}
	}
	return err
}

var errCaughtUp = errors.New("no change is left")

// follow applies changes for ever or, in a cut-over, until there has been none for a time.
func (f *follower) follow(ctx context.Context, quiet time.Duration) error {
	stream, err := f.Source.Stream(ctx, f.name, f.position.LSN)
	if err != nil {
		return err
	}
	defer stream.Close()
	// A query that is cancelled ends its session, so those on f.conn keep the outer context.
	group, running := errgroup.WithContext(ctx)
	context.AfterFunc(running, stream.Close)
	r := newReader(f.migration, stream)
	group.Go(func() error { return r.run(running) })
	group.Go(func() error { return f.applyAll(ctx, running, r.parked, stream) })
	group.Go(func() error { return every(running, beat, func() error { return stream.Confirm(0) }) })
	group.Go(func() error { return every(running, layoutBeat, func() error { return f.checkLayouts(ctx) }) })
	if f.Cutover {
		group.Go(func() error { return f.awaitQuiet(ctx, running, quiet) })
	}
	if err = group.Wait(); len(r.parked) > 0 {
		(<-r.parked).close()
	}
	if stale, ok := errors.AsType[*staleError](err); ok {
		for _, t := range stale.tables {
			if err := f.learn(ctx, f.subjectOf(t), copiedFact, ""); err != nil {
				return err
			}
		}
		return source.Changed("%s", stale)
	}
	if errors.Is(err, errCaughtUp) {
		return f.checkLayouts(ctx)
	}
	return err
}

// checkLayouts notices what logical replication is silent about: new and dropped tables, partitions, rewrites.
func (f *follower) checkLayouts(ctx context.Context) error {
	entries, _, err := f.list(ctx)
	if err != nil {
		return err
	}
	members, err := f.conn.Published(ctx, f.name)
	unpublished := func(t *table) bool { return t.membership != members[t.OID.String()] }
	if err == nil && (!slices.Equal(entries, f.listed) || slices.ContainsFunc(f.tables, unpublished)) {
		return source.Changed("the source's tables have changed")
	}
	return err
}

// awaitQuiet returns errCaughtUp once the targets have everything, and nobody has written the tables for a time.
func (f *follower) awaitQuiet(ctx, running context.Context, quiet time.Duration) error {
	if err := f.catchUp(ctx, running); err != nil {
		return err
	}
	for told := false; ; told = true {
		before := f.written.Load()
		if err := pause.For(running, quiet); err != nil {
			return err
		}
		writing, err := f.conn.HasWriters(ctx, f.name)
		if err == nil {
			err = f.catchUp(ctx, running)
		}
		switch {
		case err != nil:
			return err
		case !writing && f.written.Load() == before:
			return errCaughtUp
		case !told:
			f.Screen.Say("The source is still being written to. Waiting for that to stop.")
		}
	}
}

func (f *follower) catchUp(ctx, running context.Context) error {
	goal, err := f.conn.Barrier(ctx)
	for err == nil && source.LSN(f.reached.Load()) < goal {
		err = pause.For(running, pace/10)
	}
	return err
}
