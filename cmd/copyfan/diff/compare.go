// Package diff is `copyfan diff`: it compares a table in one target with a reference, and mends it.
//
// Both sides are read once, in any order, and each row's hash is added to a bucket that its key picks. Equal sums end
// it there. Otherwise the rows of the buckets that differ are read again, to disk, and compared one by one.
package diff

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"copyfan/cmd/copyfan/mirror"
	"copyfan/fanout"
	"copyfan/fanout/lock"
	"copyfan/fanout/schema"
	"copyfan/targets"
	"copyfan/targets/value"
)

const buckets = 1 << 18

// A Reference is the rows that a table should hold.
type Reference interface {
	// Scan reads them. With versioned, a row's line changes whenever the row is written, or else is 0.
	Scan(ctx context.Context, versioned bool, emit func(*targets.Batch) error) error
	// Settle waits until what was on its way to the table has arrived.
	Settle(ctx context.Context) error
	// Moved reports whether the rows may have changed since the last Scan began.
	Moved(ctx context.Context) (bool, error)
}

// A watcher is a Reference that can tell which rows it has lost. A row that comes and goes
// may be absent from it at each look, and in the table at each, and yet be no difference.
type watcher interface {
	Watch(ctx context.Context) (end func(), err error)
	// Removed shows those that were on their way out of the table at Watch, or have been since. With unknown, any may have.
	Removed(ctx context.Context, see func(*targets.Batch)) (unknown bool, err error)
}

// Comparison is of a table's first target with a reference.
type Comparison struct {
	Store     *mirror.Store
	Table     *mirror.Table
	Reference Reference
	// Respelled are the fields that count by their worth, beyond the table's own.
	Respelled []bool
	// Repair mends the table, and keeps other loads from Locked while it decides how.
	Repair bool
	Locked schema.Destination
	// KeepExtra makes a repair remove no row for good.
	KeepExtra bool

	seed uint64
}

// Result counts rows.
type Result struct {
	Rows                    int64 // of the reference
	Missing, Extra, Changed int64
	// InFlight were written too often to be compared.
	InFlight int64
	First    []Difference // those with the lowest keys
}

// Differences is the number of rows that differ.
func (r Result) Differences() int64 { return r.Missing + r.Extra + r.Changed }

// Run compares, and repairs if that was asked for.
func (c *Comparison) Run(ctx context.Context) (Result, error) {
	c.seed = rand.Uint64()
	own := c.Table.Respelled()
	for i := range c.Respelled {
		own[i] = own[i] || c.Respelled[i]
	}
	c.Respelled = own
	rows, suspect, err := c.sums(ctx)
	if err != nil || suspect == nil {
		return Result{Rows: rows}, err
	}
	result, err := c.lookAgain(ctx, suspect)
	result.Rows = rows
	return result, err
}

// sums counts the reference's rows, and finds the buckets that differ.
func (c *Comparison) sums(ctx context.Context) (rows int64, suspect targets.Bitmap, _ error) {
	var stored int64
	want, got := make([]uint64, buckets), make([]uint64, buckets)
	adding := func(sums []uint64, count *int64) func(*targets.Batch) error {
		h := c.newHasher()
		return func(b *targets.Batch) error {
			*count += int64(b.Len())
			for row := range b.Len() {
				key, whole := h.hash(b, row)
				sums[key.Lo%buckets] += whole
			}
			return nil
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.Reference.Scan(ctx, false, adding(want, &rows)) })
	group.Go(func() error { return c.Table.Scan(ctx, adding(got, &stored)) })
	if err := group.Wait(); err != nil {
		return 0, nil, err
	}
	for i := range want {
		if want[i] != got[i] {
			suspect.Set(i)
		}
	}
	return rows, suspect, nil
}

// lookAgain reads the reference and the table in turn. Where the reference is being written, a row differs
// only if it stays as it is on both sides through two rounds, in each of which the table has caught up.
func (c *Comparison) lookAgain(ctx context.Context, suspect targets.Bitmap) (result Result, err error) {
	looks := &looks{hasher: c.newHasher(), suspect: suspect}
	if looks.file, err = c.Store.Engine.Scratch().PrivateRows(); err != nil {
		return result, err
	}
	defer looks.file.Remove()
	if err := c.lookAtReference(ctx, looks); err != nil {
		return result, err
	}
	result, final, err := c.round(ctx, looks, c.Repair, nil)
	if err != nil || final {
		return result, err
	}
	// Only loads move a reference that has no watcher, so the last round keeps them out.
	w, watches := c.Reference.(watcher)
	if watches && result.Extra > 0 {
		end, err := w.Watch(ctx)
		if err != nil {
			return result, err
		}
		defer end()
	} else {
		w = nil
	}
	result, _, err = c.round(ctx, looks, c.Repair || !watches && result.Differences() > 0, w)
	return result, err
}

func (c *Comparison) lookAtReference(ctx context.Context, looks *looks) error {
	return looks.add(func(emit func(*targets.Batch) error) error { return c.Reference.Scan(ctx, true, emit) })
}

// round looks at the table, and again at the reference if that has moved.
func (c *Comparison) round(ctx context.Context, looks *looks, locked bool, w watcher) (result Result, final bool, _ error) {
	if err := c.Reference.Settle(ctx); err != nil {
		return result, false, err
	}
	err := c.Store.Do(ctx, func(txn *fanout.Txn) (err error) {
		if locked {
			err = txn.Catalog.Lock(ctx, lock.Exclusive, c.Locked)
		}
		var moved bool
		if err == nil {
			err = looks.add(func(emit func(*targets.Batch) error) error { return c.Table.Scan(ctx, emit) })
		}
		if err == nil {
			moved, err = c.Reference.Moved(ctx)
		}
		if err == nil && moved {
			err = c.lookAtReference(ctx, looks)
		}
		if err == nil && moved && w != nil {
			looks.allRemoved, err = w.Removed(ctx, looks.noteRemoved)
		}
		if err != nil {
			return err
		}
		final = !moved || looks.count == maxLooks
		result, err = c.conclude(ctx, txn, looks, final && c.Repair)
		return err
	})
	return result, final || result.Differences()+result.InFlight == 0, err
}

func (c *Comparison) conclude(ctx context.Context, txn *fanout.Txn, looks *looks, repair bool) (Result, error) {
	j := judge{looks: looks}
	if repair {
		j.edits = c.Store.NewEdits(c.Table)
		defer j.edits.Close()
	}
	if err := j.all(); err != nil || !repair {
		return j.result, err
	}
	return j.result, j.edits.Apply(ctx, txn, false)
}

// A hasher is for one goroutine.
type hasher struct {
	*Comparison
	respells  bool
	text      []byte
	canonical targets.Batch
}

func (c *Comparison) newHasher() *hasher {
	return &hasher{Comparison: c, respells: slices.Contains(c.Respelled, true)}
}

// hash returns the hashes of a row's key, and of the whole row.
func (h *hasher) hash(b *targets.Batch, row int) (key xxh3.Uint128, whole uint64) {
	b, row = h.respell(b, row)
	h.text = h.text[:0] // first the fields' lengths, so that the values are hashed where they lie
	for i := range b.Width {
		if field, null := b.Field(row, i); null {
			h.text = append(h.text, 0)
		} else {
			h.text = binary.AppendUvarint(h.text, uint64(len(field))+1)
		}
	}
	key = xxh3.Hash128Seed(b.Bytes(row, row+1), xxh3.HashSeed(h.text, h.seed))
	if whole = key.Hi; h.Table.Keyed {
		h.text = mirror.AppendFields(h.text[:0], b, row, h.Table.KeyAt)
		key = xxh3.Hash128Seed(h.text, h.seed)
	}
	return key, whole
}

// respell returns a row in which values of the same worth are spelled alike, where a target does not keep their spelling.
func (h *hasher) respell(b *targets.Batch, row int) (*targets.Batch, int) {
	if !h.respells {
		return b, row
	}
	out := &h.canonical
	out.Reset(b.Width)
	for i, column := range h.Table.Fields {
		field, null := b.Field(row, i)
		if null || !h.Respelled[i] {
			out.AddFrom(b, row, i)
			continue
		}
		if column.Type.Kind == value.JSON {
			column.Type.Kind = value.JSONB
		}
		out.Data = value.AppendKey(out.Data, &column.Type, field)
		out.EndField()
	}
	out.EndRow(0)
	return out, 0
}
