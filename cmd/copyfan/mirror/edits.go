package mirror

import (
	"context"
	"encoding/binary"
	"io"
	"slices"

	"copyfan/fanout"
	"copyfan/fanout/ingest"
	"copyfan/fanout/spool"
	"copyfan/fanout/step"
	"copyfan/targets"
)

// AppendFields appends some fields of a row, such that only the same values give the same bytes.
func AppendFields(dst []byte, b *targets.Batch, row int, fields []int) []byte {
	for _, i := range fields {
		field, null := b.Field(row, i)
		if null {
			dst = append(dst, 0)
		} else {
			dst = append(binary.AppendUvarint(dst, uint64(len(field))+1), field...)
		}
	}
	return dst
}

// Edits turn a table's rows into others. No key is in two of their lists, unless it is removed and added. They go to disk as they grow.
type Edits struct {
	Table *Table
	// These are whole rows, of which only the key counts in those that are removed.
	Removed, Changed, Added List
}

// NewEdits returns none. Close must follow.
func (s *Store) NewEdits(t *Table) *Edits {
	e := &Edits{Table: t}
	for _, l := range e.lists() {
		l.dir, l.last = s.Engine.Scratch(), targets.Batch{Width: len(t.Fields), Limit: segmentBytes}
	}
	return e
}

func (e *Edits) lists() []*List { return []*List{&e.Removed, &e.Changed, &e.Added} }

// Close frees their space.
func (e *Edits) Close() {
	for _, l := range e.lists() {
		l.rows.Remove()
	}
}

const segmentBytes = 256 << 10

// List is rows. It keeps its first error for Apply.
type List struct {
	dir   *spool.Dir
	rows  *spool.Rows // nil until last has been full
	count int
	last  targets.Batch
	err   error
}

// Add appends a row.
func (l *List) Add(b *targets.Batch, row int) {
	l.last.AddRows(b, row, row+1)
	l.count++
	if !l.last.Full() {
		return
	}
	if l.rows == nil {
		l.rows, l.err = l.dir.PrivateRows()
	}
	if l.err == nil {
		l.err = l.rows.Append(&l.last)
	}
	if l.last.Reset(l.last.Width); cap(l.last.Data) > targets.LongRow && l.err == nil {
		l.last.Data = nil
		l.rows.Finish()
	}
}

// manyRows are worth a load of their own, since a plain one is quicker than an upsert.
const manyRows = 1000

// Apply makes the edits in a transaction. With cautious, the key of an added row may be taken.
func (e *Edits) Apply(ctx context.Context, txn *fanout.Txn, cautious bool) error {
	t := e.Table
	for _, l := range e.lists() {
		if l.err != nil {
			return l.err
		}
	}
	load := func(t *Table, opts fanout.WriteOptions, fields []int, lists ...*List) error {
		if !slices.ContainsFunc(lists, func(l *List) bool { return l.count > 0 }) {
			return nil
		}
		return t.Load(ctx, txn, opts, func(read func(ingest.Source) error) error {
			rows := &joined{fields: fields}
			for _, l := range lists {
				rows.rest = append(rows.rest, step.Batches(l.rows, nil), targets.RowsOf(&l.last))
			}
			return read(ingest.From(rows))
		})
	}
	remove, insert := fanout.WriteOptions{Columns: t.KeyFields(), Remove: true}, fanout.WriteOptions{Columns: t.Fields}
	upsert := fanout.WriteOptions{Columns: t.Fields, OnConflict: targets.ConflictUpdate}
	removed, upserted, inserted := []*List{&e.Removed}, []*List{&e.Changed}, []*List{&e.Added}
	switch {
	case t.replaces():
		removed, upserted, inserted = append(removed, &e.Changed), nil, append(inserted, &e.Changed)
		if cautious && t.Keyed {
			removed = append(removed, &e.Added)
		}
	case cautious || e.Changed.count > 0 && e.Added.count < manyRows:
		upserted, inserted = append(upserted, &e.Added), nil
	}
	for _, from := range t.removesFrom() {
		if err := load(from, remove, t.KeyAt, removed...); err != nil {
			return err
		}
	}
	if err := load(t, upsert, nil, upserted...); err != nil {
		return err
	}
	return load(t, insert, nil, inserted...)
}

// removesFrom takes the targets of a table with no key one by one. A removal there writes some
// other rows again as the first target has them, and that may not have kept their spelling.
func (t *Table) removesFrom() (tables []*Table) {
	if t.RowKey() != nil {
		return []*Table{t}
	}
	for i := range t.Stored {
		tables = append(tables, t.In(i))
	}
	return tables
}

// replaces reports whether a changed row has to be removed and added. An upsert needs a key, and fails where two
// rows swap the values of a second one. But a row that others refer to cannot be removed.
func (t *Table) replaces() bool {
	var secondKey, referred bool
	for _, s := range t.Stored {
		secondKey, referred = secondKey || s.OrderMatters, referred || s.SelfReferring || len(s.Referrers) > 0
	}
	return !t.Keyed || t.RowKey() == nil || secondKey && !referred
}

// joined is several streams as one, in some of their fields or, with none, in all. It numbers the rows.
type joined struct {
	rest   []targets.Rows
	fields []int
	out    targets.Batch
	line   int64
}

func (j *joined) Next() (*targets.Batch, error) {
	b, err := j.rest[0].Next()
	if err == io.EOF && len(j.rest) > 1 {
		j.rest = j.rest[1:]
		return j.Next()
	}
	if err != nil {
		return nil, err
	}
	for row := range b.Lines {
		j.line++
		b.Lines[row] = j.line
	}
	if j.fields == nil {
		return b, nil
	}
	j.out.Reset(len(j.fields))
	for row, line := range b.Lines {
		j.out.AddFields(b, row, j.fields, line)
	}
	return &j.out, nil
}
