package cluster

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"copyfan/internal/pgerr"
)

const (
	// measureEvery is how often a database that is at work is measured.
	measureEvery = 250 * time.Millisecond
	// bookkeeping is growth that even a statement which frees disk may cause.
	bookkeeping = 256 << 10
)

// Watch fails some work if the database grows while all together have no more room.
func (d *Database) Watch(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for ticks := time.NewTicker(measureEvery); ctx.Err() == nil; {
			select {
			case <-ticks.C:
				if err := d.checkRoom(ctx); err != nil {
					cancel(err)
				}
			case <-ctx.Done():
			}
		}
	}()
	if err := work(ctx); err != nil {
		return err
	}
	return d.checkRoom(ctx) // or many short statements would never be measured
}

func (d *Database) checkRoom(ctx context.Context) error {
	if time.Since(time.Unix(0, d.measured.Load())) < measureEvery/2 {
		return nil
	}
	c, full := d.cluster, false
	c.mu.Lock()
	all := slices.Collect(maps.Values(c.open))
	c.mu.Unlock()
	isFull := func() bool {
		var total int64
		for _, each := range all {
			total += each.size.Load()
		}
		return total > c.cfg.Room()
	}
	_ = c.withAdmin(ctx, func() error { // the statement meets whatever is wrong
		if d.measure() && isFull() {
			for _, other := range all { // which may have shrunk since
				other.measure()
			}
			full = isFull()
		}
		return nil
	})
	if full {
		return pgerr.New(pgerr.DiskFull, "the workbench and the spool have reached their quota").
			WithHint("Drop temporary tables that are no longer needed, or raise `spool.quota`.")
	}
	return nil
}

// measure takes the superuser's turn for granted.
func (d *Database) measure() (grown bool) {
	d.measured.Store(time.Now().UnixNano())
	rows, err := d.cluster.ask("SELECT pg_database_size('" + d.name + "') - pg_database_size('" + d.cluster.template + "')")
	if err != nil {
		return false
	}
	size, _ := strconv.ParseInt(string(rows[0][0]), 10, 64)
	if grown = size > d.size.Load()+bookkeeping; grown || size < d.size.Load() {
		d.size.Store(size)
	}
	return grown
}
