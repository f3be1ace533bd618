package foreignkey

import (
	"context"
	"maps"
	"slices"
	"strings"

	"copyfan/fanout/borrow"
	"copyfan/fanout/lock"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/targets"
	"copyfan/targets/value"
)

// A valueSet holds distinct values of a key.
type valueSet struct {
	columns []targets.Column
	rows    map[string]int // in values, by their comparable form
	values  targets.Batch
	key     targets.Key
}

func newValueSet(columns []targets.Column) valueSet {
	return valueSet{columns: columns, rows: map[string]int{}, values: targets.Batch{Width: len(columns)}}
}

// comparable is Key.Of for fields that have the set's types.
func (v *valueSet) comparable(b *targets.Batch, row int, at []int) []byte {
	v.key.Columns, v.key.At = v.columns, at
	return v.key.Of(b, row)
}

func (v *valueSet) add(b *targets.Batch, row int, at []int) {
	key := v.comparable(b, row, at)
	if _, known := v.rows[string(key)]; !known {
		v.rows[string(key)] = v.values.Len()
		v.values.AddFields(b, row, at, b.Lines[row])
	}
}

func inOrder(n int) (at []int) {
	for i := range n {
		at = append(at, i)
	}
	return at
}

func (s *Suspects) check(ctx context.Context, in *scope.Scope) error {
	if len(s.distinct.rows) == 0 && s.spilled == nil {
		return nil
	}
	child, err := in.FindTable(ctx, s.Child)
	if pgerr.Is(err, pgerr.UndefinedTable) || err == nil && child.Rules().ByName[s.Name].Kind != scope.ForeignKey {
		return nil // the key has gone since
	} else if err != nil {
		return err
	}
	parent, err := in.FindTable(ctx, s.parent())
	for i := 0; err == nil && !s.removed && i < len(parent.Family()); i++ {
		err = in.Txn.LockRows(ctx, parent.Family()[i], lock.Rely) // so that no other load removes them before this one commits
	}
	if err != nil {
		return err
	}
	checkSome := func(b *targets.Batch) error {
		absent, all := newValueSet(s.columns), inOrder(b.Width)
		for row := range b.Len() {
			absent.add(b, row, all)
		}
		err := absent.find(ctx, in, parent, s.ParentColumns, func(key []byte) error {
			delete(absent.rows, string(key))
			return nil
		})
		if err != nil {
			return err
		}
		return absent.find(ctx, in, child, s.Columns, func(key []byte) error { return s.broken(&absent.values, absent.rows[string(key)]) })
	}
	if err := targets.Each(step.Batches(s.spilled, nil), checkSome); err != nil {
		return err
	}
	return checkSome(&s.distinct.values)
}

// lookupsPerScan is how many rows are looked up by their key before reading the table is likely to be quicker.
const lookupsPerScan = 50_000

// find shows each row of a table that has one of the values in some columns.
func (v *valueSet) find(ctx context.Context, in *scope.Scope, t scope.Table, names []string, found func(key []byte) error) error {
	if len(v.rows) == 0 {
		return nil
	}
	columns, at := make([]targets.Column, len(names)), inOrder(len(names))
	for i, name := range names {
		var err error
		if columns[i], err = t.Column(name); err != nil {
			return err
		}
	}
	see := func(b *targets.Batch) error {
		for row := range b.Len() {
			key := v.comparable(b, row, at)
			if _, wanted := v.rows[string(key)]; wanted {
				if err := found(key); err != nil {
					return err
				}
			}
		}
		return nil
	}
	left, keyAt := v.left(columns), (&targets.Table{Key: t.Key}).KeyIn(columns)
	if t.Parts == nil && len(t.RowKey()) == len(columns) && len(keyAt) == len(columns) && left.Len() <= lookupsPerScan {
		keys := &targets.Batch{Width: len(columns)}
		for row := range left.Len() {
			keys.AddFields(left, row, keyAt, 0)
		}
		at = (&targets.Table{Key: names}).KeyIn(t.Columns)
		return in.Txn.Borrow(ctx, t.Table, borrow.Pick{Keys: targets.RowsOf(keys)}, see)
	}
	among := targets.Condition{Column: columns[0], Op: targets.In}
	for row := 0; row < left.Len() && left.Len() <= targets.AmongRows; row++ {
		field, _ := left.Field(row, 0)
		among.Values = append(among.Values, field)
	}
	if among.Values == nil || !t.Compares(among) {
		return in.Txn.Scan(ctx, t.Table, columns, nil, 0, see)
	}
	return in.Txn.Scan(ctx, t.Table, columns, []targets.Condition{among}, 0, see)
}

// left returns the values that are still in the set, but for those that some columns cannot hold.
func (v *valueSet) left(columns []targets.Column) *targets.Batch {
	left, casts := &targets.Batch{Width: len(columns)}, make([]*value.Cast, len(columns))
	for i, c := range columns {
		casts[i] = value.NewCast(v.columns[i].Type, c.Type)
	}
	for _, row := range slices.Sorted(maps.Values(v.rows)) {
		var misfit error
		for i := 0; misfit == nil && i < len(casts); i++ {
			misfit = left.AddCast(&v.values, row, i, casts[i])
		}
		if misfit == nil {
			left.EndRow(0)
		} else {
			left.Truncate(left.Len())
		}
	}
	return left
}

func (s *Suspects) violation() *pgerr.Error {
	return pgerr.New(pgerr.ForeignKeyViolation, "insert or update on table %q violates foreign key constraint %q", s.Child.Table, s.Name)
}

func (s *Suspects) broken(b *targets.Batch, row int) error {
	values := make([]string, b.Width)
	for i := range values {
		field, _ := b.Field(row, i)
		values[i] = string(value.AppendText(nil, &s.columns[i].Type, field, &value.Settings{}))
	}
	if !s.removed {
		return s.violation().WithDetail("Key (%s)=(%s) is not present in table %q.", strings.Join(s.Columns, ", "), strings.Join(values, ", "), s.Parent.Table)
	}
	return pgerr.New(pgerr.ForeignKeyViolation, "update or delete on table %q violates foreign key constraint %q on table %q", s.Parent.Table, s.Name, s.Child.Table).
		WithDetail("Key (%s)=(%s) is still referenced from table %q.", strings.Join(s.ParentColumns, ", "), strings.Join(values, ", "), s.Child.Table)
}
