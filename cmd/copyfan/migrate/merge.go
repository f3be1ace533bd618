package migrate

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"strconv"

	"copyfan/cmd/copyfan/mirror"
	"copyfan/cmd/copyfan/source"
	"copyfan/fanout"
	"copyfan/fanout/borrow"
	"copyfan/fanout/schema"
	"copyfan/targets"
	"copyfan/targets/value"
)

// entryBytes is about what a key costs beside its row.
const entryBytes = 72

// changes are the net effect of a batch on one table.
type changes struct {
	table     *table
	truncated bool
	// rows has each version of each row. The source does not send a long value that an update has left as it was. Such a
	// field is marked as a default, and its row's line is the number of a row with the key under which the targets have it.
	rows    targets.Batch
	index   map[string]int32
	entries []entry
	key     []byte

	// Once it is sealed, partial has the rows that are not yet among the edits, by the keys that the targets have.
	edits   *mirror.Edits
	partial map[string]entry
}

// An entry is what has become of one key or, in a table with none, of the rows with the same values.
type entry struct {
	row int32
	// before and after count its rows. With no key, only their difference means anything.
	before, after int32
	rank          uint64
}

func newChanges(t *table) *changes {
	return &changes{table: t, rows: targets.Batch{Width: len(t.stored.Fields)}, index: map[string]int32{}}
}

func (c *changes) size() int { return c.rows.Size() + entryBytes*len(c.entries) }

func (c *changes) add(order []int, change *source.Change) error {
	before, after := change.Before, change.After
	old := c.rows.Len()
	if len(before) > 0 {
		if err := c.appendTuple(order, before, nil); err != nil {
			return err
		}
	}
	latest := c.rows.Len()
	if len(after) > 0 {
		if err := c.appendTuple(order, after, before); err != nil {
			return err
		}
	}
	if change.Existed() {
		e, known := c.entry(old)
		if len(after) > 0 && c.isPartial(latest) {
			latest = c.inherit(latest, old, e, known)
		}
		if c.table.stored.Keyed && known {
			e.after = 0
		} else {
			e.before++
		}
	}
	if len(after) > 0 {
		e, _ := c.entry(latest)
		e.row, e.after = int32(latest), e.after+1
	}
	return nil
}

func (c *changes) appendTuple(order []int, tuple, before []source.Field) error {
	for i, at := range order {
		sent := tuple[at]
		if sent.Unchanged && len(before) > 0 && before[at].Printed != nil {
			sent = before[at]
		}
		if sent.Unchanged {
			c.rows.AddDefault()
		} else if err := source.AddField(&c.rows, &c.table.stored.Fields[i], sent.Printed); err != nil {
			return err
		}
	}
	c.rows.EndRow(0)
	return nil
}

// entry returns that of a row's key. It lasts until the next call.
func (c *changes) entry(row int) (e *entry, known bool) {
	c.key = mirror.AppendFields(c.key[:0], &c.rows, row, c.table.stored.KeyAt)
	i, known := c.index[string(c.key)]
	if !known {
		i = int32(len(c.entries))
		c.index[string(c.key)], c.entries = i, append(c.entries, entry{row: int32(row), rank: c.rank(row)})
	}
	return &c.entries[i], known
}

// rank roughly orders rows by their keys, which spares a target a third of its work on scattered updates.
func (c *changes) rank(row int) uint64 {
	t := c.table.stored
	if !t.Keyed {
		return 0
	}
	field, _ := c.rows.Field(row, t.KeyAt[0])
	if t.Fields[t.KeyAt[0]].Type.Is(value.Int2, value.Int4, value.Int8) {
		n, _ := strconv.ParseInt(string(field), 10, 64)
		return uint64(n)
	}
	var prefix [8]byte
	copy(prefix[:], field)
	return binary.BigEndian.Uint64(prefix[:])
}

func (c *changes) isPartial(row int) bool {
	from, to := row*c.rows.Width, (row+1)*c.rows.Width
	return c.rows.Defaults.Next(from, to) < to
}

// inherit returns a row that has what a partial one lacks, as far as the batch has seen that.
func (c *changes) inherit(partial, old int, earlier *entry, known bool) int {
	if !known {
		c.rows.Lines[partial] = int64(old)
		return partial
	}
	c.fill(&c.rows, partial, &c.rows, int(earlier.row), nil)
	c.rows.EndRow(c.rows.Lines[earlier.row])
	return c.rows.Len() - 1
}

// fill appends the fields of a partial row, taking those that it lacks from another's. at, if set, has their places there.
func (c *changes) fill(out *targets.Batch, partial int, other *targets.Batch, row int, at []int) {
	for i := range c.rows.Width {
		switch {
		case !c.rows.Defaults.Has(partial*c.rows.Width + i):
			out.AddFrom(&c.rows, partial, i)
		case at == nil:
			out.AddFrom(other, row, i)
		default:
			out.AddFrom(other, row, at[i])
		}
	}
}

// seal turns the entries into edits, which go to disk. No change may be added after it.
func (c *changes) seal(store *mirror.Store) {
	if c.edits != nil {
		return
	}
	t := c.table.stored
	c.edits, c.partial = store.NewEdits(t), map[string]entry{}
	slices.SortFunc(c.entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.row, b.row)) })
	for _, e := range c.entries {
		if t.Keyed && e.after == 1 && c.isPartial(int(e.row)) {
			c.partial[string(mirror.AppendFields(nil, &c.rows, int(c.rows.Lines[e.row]), t.KeyAt))] = e
			continue
		}
		e.addTo(c.edits, &c.rows, int(e.row))
	}
	if c.index, c.entries = nil, nil; len(c.partial) == 0 {
		c.rows = targets.Batch{}
	}
}

// apply may be tried again in another transaction.
func (c *changes) apply(ctx context.Context, store *mirror.Store, txn *fanout.Txn, cautious bool) error {
	if c.seal(store); len(c.partial) > 0 {
		if err := c.complete(ctx, txn); err != nil {
			return err
		}
	}
	if c.truncated {
		if err := txn.Truncate(ctx, []*schema.Table{c.table.stored.Table}, nil); err != nil {
			return err
		}
	}
	return c.edits.Apply(ctx, txn, cautious)
}

func (e entry) addTo(edits *mirror.Edits, b *targets.Batch, row int) {
	if edits.Table.Keyed && e.before == 1 && e.after == 1 {
		edits.Changed.Add(b, row)
	}
	for range e.before - e.after {
		edits.Removed.Add(b, row)
	}
	for range e.after - e.before {
		edits.Added.Add(b, row)
	}
}

// complete reads what partial rows lack from a target, by the keys that they have there.
func (c *changes) complete(ctx context.Context, txn *fanout.Txn) error {
	t, partial := c.table.stored, c.partial
	exact := slices.IndexFunc(t.Stored, func(s schema.Stored) bool { return !s.Link.Schemaless && !s.Link.Stages })
	from := t.In(max(exact, 0))
	var at, keyAt []int
	for _, field := range t.Fields {
		at = append(at, targets.FindColumn(t.Columns, field.Name))
	}
	for _, i := range t.KeyAt {
		keyAt = append(keyAt, at[i])
	}
	keys := &targets.Batch{Width: len(t.KeyAt)}
	for _, e := range partial {
		keys.AddFields(&c.rows, int(c.rows.Lines[e.row]), t.KeyAt, 0)
	}
	var pick borrow.Pick
	if from.RowKey() != nil {
		pick.Keys = targets.RowsOf(keys)
	}
	var whole targets.Batch
	err := txn.Borrow(ctx, from.Table, pick, func(b *targets.Batch) error {
		for row := range b.Len() {
			c.key = mirror.AppendFields(c.key[:0], b, row, keyAt)
			if e, wanted := partial[string(c.key)]; wanted {
				delete(partial, string(c.key))
				whole.Reset(len(at))
				c.fill(&whole, int(e.row), b, row, at)
				whole.EndRow(0)
				e.addTo(c.edits, &whole, 0)
			}
		}
		return nil
	})
	if err == nil && len(partial) > 0 {
		return &staleError{[]*table{c.table}, "lacks a row that the source has updated"}
	}
	return err
}
