package fanout

import (
	"context"
	"encoding/binary"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/fanout/keyset"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

// checkConstraints checks the rows against each key that waits for the commit. Its target
// would do so too, but only once the rest of the transaction could not be taken back.
func (t *Txn) checkConstraints(ctx context.Context) error {
	if t.job == nil || t.job.isOneChange() {
		return nil
	}
	for _, c := range t.schema.waiting() {
		if (c.Kind == declared.AddKey || c.Kind == declared.AddForeignKey || c.Unique) && !t.schema.isMoot(c) {
			if err := t.checkConstraint(ctx, c); err != nil {
				return blame(c.Place.Target, err)
			}
		}
	}
	return nil
}

func (t *Txn) checkConstraint(ctx context.Context, c *change) error {
	table, err := t.Describe(ctx, c.dest)
	if err != nil {
		return err
	}
	if found, err := t.HasRows(ctx, table); !found {
		return err
	}
	const parentRow, ownRow = 0, 1
	set := keyset.New(t.job.dir, t.engine.share(4, 0, 8<<20))
	defer set.Close()
	if c.Kind == declared.AddForeignKey {
		parent, err := t.Describe(ctx, c.parent)
		if err == nil {
			_, _, err = t.addKeys(ctx, set, parent, c.ParentColumns, parentRow)
		}
		if err != nil {
			return err
		}
	}
	whole, withNull, err := t.addKeys(ctx, set, table, c.Columns, ownRow)
	if err != nil {
		return err
	}
	var repeats int64
	err = set.Repeats(func(_, later int64) { repeats += later })
	switch {
	case err != nil:
		return err
	case c.Kind == declared.AddKey && withNull > 0:
		return pgerr.New(pgerr.NotNullViolation, "could not create %s: a column contains null values", c)
	case c.Kind == declared.AddForeignKey && repeats < whole: // some row's key was the first of its kind
		return pgerr.New(pgerr.ForeignKeyViolation, "could not create %s: a row's key is not present in %s", c, c.parent.Name)
	case c.Kind != declared.AddForeignKey && repeats > 0:
		return c.duplicated()
	}
	return nil
}

func (c *change) duplicated() error {
	return pgerr.New(pgerr.UniqueViolation, "could not create %s", c).WithDetail("Two rows have the same (%s).", strings.Join(c.Columns, ", "))
}

// addKeys adds the rows' values in some columns to a set. It counts them, and those that it leaves out for a NULL.
func (t *Txn) addKeys(ctx context.Context, set *keyset.Set, table *Table, names []string, position int64) (added, withNull int64, err error) {
	columns := make([]targets.Column, len(names))
	for n, name := range names {
		if columns[n].Name = name; targets.FindColumn(table.Columns, name) >= 0 {
			columns[n] = table.Columns[targets.FindColumn(table.Columns, name)]
		}
	}
	var key []byte
	err = t.scan(ctx, table, columns, nil, 0, func(b *targets.Batch) error {
	rows:
		for row := range b.Len() {
			key = key[:0]
			for i := range columns {
				field, null := b.Field(row, i)
				if null {
					withNull++
					continue rows
				}
				start := len(key)
				key = value.AppendKey(key, &columns[i].Type, field)
				key = binary.BigEndian.AppendUint32(key, uint32(len(key)-start))
			}
			if err := set.Add(key, position); err != nil {
				return err
			}
			added++
		}
		return nil
	})
	return added, withNull, err
}
