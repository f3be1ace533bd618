package sim

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

type remoteSQL struct{ remote }

func (r remoteSQL) Markers(ctx context.Context, load, prefix string, visit func(targets.Marker)) error {
	found, err := ask(ctx, r.p, r.name+" markers "+stable(load)+prefix, func() ([]row, error) { return r.contents(markerTable), nil })
	for _, marker := range found {
		if marker.id == load && strings.HasPrefix(marker.rowID, prefix) {
			visit(targets.Marker{Load: load, Key: marker.rowID, Note: marker.v})
		}
	}
	return err
}

// Begin is put off until the first statement, which can then be told from others of the same instant.
func (r remoteSQL) Begin(_ context.Context, opts targets.TxOptions) (targets.Tx, error) {
	t := &tx{remote: r.remote, opts: opts, label: r.name + " " + stable(opts.Load), writes: map[slot]*row{}, savepoints: map[string]map[slot]*row{}}
	r.p.mu.Lock()
	defer r.p.mu.Unlock()
	r.p.open[t] = true
	if r.kind == locking {
		return lockingTx{t}, nil
	}
	return t, nil
}

// A tx is guarded by its database's mutex.
type tx struct {
	remote
	opts  targets.TxOptions
	label string
	late  bool // its COMMIT is on the way, and its sender can no longer end it

	ended      bool
	lastUsed   time.Time
	snapshot   map[slot]row // of an optimistic one
	since      int
	writes     map[slot]*row // nil for a row that it removes
	savepoints map[string]map[slot]*row
	waitsFor   *tx
}

var errEnded = pgerr.New(pgerr.ConnectionFailure, "the server has ended the transaction").WithClass(pgerr.Retry)

// statement runs work with the mutex. A lost connection ends the transaction.
func (t *tx) statement(ctx context.Context, label string, work func() error) error {
	err := t.p.call(ctx, t.label+" "+label, func() error {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.ended {
			return errEnded
		}
		if t.kind == optimistic && t.snapshot == nil {
			t.snapshot, t.since = maps.Clone(t.rows), t.commits
		}
		defer func() { t.lastUsed = time.Now() }()
		return work()
	})
	if pgerr.Is(err, pgerr.ConnectionFailure) {
		t.end()
	}
	return err
}

func (t *tx) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.release()
}

func (t *tx) release() {
	t.ended = true
	maps.DeleteFunc(t.holders, func(_ slot, holder *tx) bool { return holder == t })
}

func (t *tx) view() map[slot]row {
	rows := maps.Clone(t.rows)
	if t.kind == optimistic {
		rows = maps.Clone(t.snapshot)
	}
	for at, r := range t.writes {
		if delete(rows, at); r != nil {
			rows[at] = *r
		}
	}
	return rows
}

// lock waits for a slot, without the mutex.
func (t *tx) lock(ctx context.Context, at slot) error {
	defer func() { t.waitsFor = nil }()
	for pause := time.Millisecond; t.kind == locking; pause = min(2*pause, 200*time.Millisecond) {
		holder := t.holders[at]
		if holder != nil && holder.opts.IdleLimit > 0 && holder.waitsFor == nil && time.Since(holder.lastUsed) > holder.opts.IdleLimit {
			holder.release()
			continue
		}
		switch {
		case t.ended:
			return errEnded
		case holder == nil || holder == t:
			t.holders[at], t.lastUsed = t, time.Now()
			return nil
		}
		t.waitsFor = holder
		for other, hops := holder, 0; other != nil && !other.ended && hops < 100; other, hops = other.waitsFor, hops+1 {
			if other == t {
				return pgerr.New(pgerr.DeadlockDetected, "deadlock in the database").WithClass(pgerr.Retry)
			}
		}
		t.mu.Unlock()
		time.Sleep(pause + time.Duration(t.p.dice(t.label)%1e5))
		t.mu.Lock()
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) put(at slot, r *row) error {
	t.writes[at] = r
	rows := len(slices.DeleteFunc(slices.Collect(maps.Keys(t.writes)), func(at slot) bool { return at.table == markerTable }))
	if t.kind == optimistic && rows > maxTxRows {
		return pgerr.New(pgerr.ProgramLimitExceeded, "too many rows").WithClass(pgerr.Fatal)
	}
	return nil
}

func (t *tx) Write(ctx context.Context, p targets.Plan, rows targets.Rows) (written targets.Written, err error) {
	spec := p.(*plan).Spec
	err = targets.Each(rows, func(b *targets.Batch) error {
		given := rowsOf(spec.Columns, b)
		return t.statement(ctx, "write "+given[0].v, func() error {
			for n, r := range given {
				at := t.slotFor(spec.Table, &r)
				if err := t.lock(ctx, at); err != nil {
					return err
				}
				switch _, taken := t.view()[at]; {
				case r.isBad():
					return refusal(pgerr.CheckViolation, b.Lines[n])
				case taken && spec.OnConflict == targets.ConflictError:
					return refusal(pgerr.UniqueViolation, b.Lines[n])
				case taken && spec.OnConflict == targets.ConflictSkip:
					written.Skipped++
				default:
					if err := t.put(at, &r); err != nil {
						return err
					}
				}
			}
			return nil
		})
	})
	return written, err
}

// pick returns a query's rows. With locked, it waits for those that others are changing, and reads them again.
func (t *tx) pick(ctx context.Context, q targets.Query, locked bool) (slots []slot, rows []row, err error) {
	for _, at := range matching(t.view(), q) {
		if locked {
			if err := t.lock(ctx, at); err != nil {
				return nil, nil, err
			}
		}
		if r, there := t.view()[at]; there && matches(q, r) {
			slots, rows = append(slots, at), append(rows, r)
		}
	}
	return slots, rows, nil
}

func (t *tx) Delete(ctx context.Context, q targets.Query) (int64, error) {
	var removed []row
	err := t.statement(ctx, "delete", func() error {
		slots, rows, err := t.pick(ctx, q, true)
		if q.Left != nil {
			q.Left.None = len(rows) <= int(q.Limit)
		}
		for i := 0; err == nil && i < len(slots) && (q.Limit == 0 || i < int(q.Limit)); i++ {
			removed, err = append(removed, rows[i]), t.put(slots[i], nil)
		}
		return err
	})
	if err == nil && q.Removed != nil {
		err = emitRows(targets.Query{Table: q.Table, Image: true}, removed, q.Removed)
	}
	return int64(len(removed)), err
}

func (t *tx) Scan(ctx context.Context, q targets.Query, emit func(*targets.Batch) error) error {
	var rows []row
	err := t.statement(ctx, "scan "+q.Table.Name.Table, func() (err error) {
		_, rows, err = t.pick(ctx, q, q.Lock)
		return err
	})
	if err != nil {
		return err
	}
	return emitRows(q, rows, emit)
}

func count(ctx context.Context, r targets.Reader, q targets.Query) (n int64, err error) {
	err = r.Scan(ctx, q, func(b *targets.Batch) error { n += int64(b.Len()); return nil })
	return n, err
}

func (t *tx) Count(ctx context.Context, q targets.Query) (int64, error) { return count(ctx, t, q) }

func (t *tx) Mark(ctx context.Context, m targets.Marker) error {
	t.label += " " + m.Key
	return t.statement(ctx, "mark", func() error {
		at := slot{markerTable, m.Load + " " + m.Key}
		if err := t.lock(ctx, at); err != nil {
			return err
		}
		if _, there := t.view()[at]; there {
			return refusal(pgerr.UniqueViolation, 0)
		}
		return t.put(at, &row{id: m.Load, v: m.Note, rowID: m.Key})
	})
}

func (t *tx) Commit(ctx context.Context) error {
	if err := t.opts.Fence.Check(); err != nil {
		t.Rollback()
		return err
	}
	// A connection may break while its COMMIT is still on the way, which then lands after its sender has gone on.
	if dice := t.p.dice(t.label + " late"); time.Now().Before(t.p.calm) && dice%1000 < 3*t.p.losses {
		t.late = true
		time.AfterFunc(time.Duration(dice>>16%60e6), func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			if !t.ended {
				t.p.note("%s %s late commit: %v", t.p.name, t.label, t.commit())
			}
		})
		return cmp.Or(t.p.travel(t.label+" commit"), lostConnection())
	}
	defer t.Rollback()
	return t.statement(ctx, "commit", t.commit)
}

func (t *tx) commit() error {
	defer t.release()
	for at := range t.writes {
		if t.kind == optimistic && t.versions[at] > t.since {
			return pgerr.New(pgerr.SerializationFailure, "another transaction was first").WithClass(pgerr.Retry)
		}
	}
	t.commits++
	for at, r := range t.writes {
		t.set(at, r)
	}
	return nil
}

func (t *tx) Rollback() {
	if !t.late {
		t.end()
	}
	t.p.mu.Lock()
	defer t.p.mu.Unlock()
	delete(t.p.open, t)
}

type lockingTx struct{ *tx }

func (t lockingTx) Savepoint(ctx context.Context, name string) error {
	return t.statement(ctx, "savepoint", func() error { t.savepoints[name] = maps.Clone(t.writes); return nil })
}

func (t lockingTx) RollbackTo(ctx context.Context, name string) error {
	return t.statement(ctx, "rollback to", func() error { t.writes = maps.Clone(t.savepoints[name]); return nil })
}

func (t lockingTx) Release(ctx context.Context, _ string) error {
	return t.statement(ctx, "release", func() error { return nil })
}
