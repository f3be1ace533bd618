// Package link is a target as the engine reaches it: with a queue for its connections,
// retries, and its name in every error.
package link

import (
	"context"
	"sync/atomic"
	"time"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Link is safe for concurrent use.
type Link struct {
	Name   string
	Target targets.Target
	targets.Traits
	// Exactly one of these is set, to the Target.
	Transactional targets.Transactional
	Store         targets.PutStore

	gate          *gate
	pace          atomic.Pointer[pace]
	retryDeadline time.Duration
}

// Set is the links by their targets' names.
type Set map[string]*Link

// NewSet takes how long one piece of work is tried again.
func NewSet(all map[string]targets.Target, retryDeadline time.Duration) Set {
	set := Set{}
	for name, target := range all {
		l := &Link{Name: name, Target: target, Traits: target.Traits(), retryDeadline: retryDeadline}
		l.gate = newGate(gateWidth, l.MaxWriters)
		l.Transactional, _ = target.(targets.Transactional)
		l.Store, _ = target.(targets.PutStore)
		set[name] = l
	}
	return set
}

// Limited reports whether the target takes every load in batches.
func (l *Link) Limited() bool { return l.MaxTxRows > 0 }

// ReplacesRows reports whether an update replaces the whole row, as in a put store and in the rehearsal of one.
func (l *Link) ReplacesRows() bool { return l.Store != nil || l.Schemaless }

// Enter queues for brief work, so that a burst of loads does not take every connection.
func (l *Link) Enter(ctx context.Context) (leave func()) { return l.gate.enter(ctx) }

// Wrap names the target in an error that came from it. It copies the error, which others may hold too.
func (l *Link) Wrap(err error) error {
	if err == nil {
		return nil
	}
	e := *pgerr.From(err)
	if e.Target == "" {
		e.Target = l.Name
	}
	return &e
}

// lookUpPatience is how long a statement's first look at its table is tried again. It is short, since a client
// should soon hear of a target that is down, and long enough for a catalog that another session is changing.
const lookUpPatience = 2 * time.Second

// LookUp describes a table for a client's statement.
func (l *Link) LookUp(ctx context.Context, name targets.Name) (*targets.Table, error) {
	return l.describe(ctx, name, min(lookUpPatience, l.retryDeadline))
}

// Describe describes a table for a load that is under way.
func (l *Link) Describe(ctx context.Context, name targets.Name) (*targets.Table, error) {
	return l.describe(ctx, name, l.retryDeadline)
}

func (l *Link) describe(ctx context.Context, name targets.Name, patience time.Duration) (table *targets.Table, err error) {
	err = retry(ctx, patience, func(ctx context.Context) error {
		defer l.Enter(ctx)()
		table, err = l.Target.Describe(ctx, name)
		return err
	})
	return table, l.Wrap(err)
}

// WithRollback does work outside every transaction of a load's, and keeps none of it.
func (l *Link) WithRollback(ctx context.Context, load string, work func(targets.Reader) error) error {
	return l.Wrap(targets.WithReader(ctx, l.Target, load, work))
}

// Read is WithRollback for work that can be tried again.
func (l *Link) Read(ctx context.Context, read func(targets.Reader) error) error {
	return l.Retry(ctx, func(ctx context.Context) error { return l.WithRollback(ctx, "", read) })
}

// Change makes a change on its own, once.
func (l *Link) Change(ctx context.Context, change targets.Change) error {
	return l.Wrap(targets.Apply(ctx, l.Target, change))
}

// Count counts committed rows.
func (l *Link) Count(ctx context.Context, q targets.Query) (count int64, err error) {
	err = l.Read(ctx, func(r targets.Reader) error {
		count, err = r.Count(ctx, q)
		return err
	})
	return count, err
}

// ScanAmong is Scan for a query whose Among, if it has one, may have more keys than the target takes at once.
func (l *Link) ScanAmong(ctx context.Context, r targets.Reader, q targets.Query, emit func(*targets.Batch) error) error {
	return l.eachPart(q, func(part targets.Query) error { return r.Scan(ctx, part, emit) })
}

// DeleteAmong is the same for a delete.
func (l *Link) DeleteAmong(ctx context.Context, tx targets.Tx, q targets.Query) error {
	return l.eachPart(q, func(part targets.Query) error {
		_, err := tx.Delete(ctx, part)
		return err
	})
}

func (l *Link) eachPart(q targets.Query, do func(targets.Query) error) error {
	if q.Among == nil {
		return do(q)
	}
	all, size := q.Among.Rows, max(l.MaxTxRows, targets.AmongRows)
	for from := 0; from < all.Len(); from += size {
		q.Among = &targets.Among{Plan: q.Among.Plan, Rows: all.Slice(from, min(from+size, all.Len()))}
		if err := do(q); err != nil {
			return err
		}
	}
	return nil
}
