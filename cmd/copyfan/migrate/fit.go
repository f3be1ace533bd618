package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"copyfan/cmd/copyfan/mirror"
	"copyfan/fanout"
	"copyfan/fanout/declared"
)

// shape is the table's definition as the source has it now.
func (t *table) shape() mirror.Shape {
	s := mirror.Shape{Key: t.Key}
	put := func(into *map[string]string, name, text string) {
		if *into == nil && text != "" {
			*into = map[string]string{}
		}
		if text != "" {
			(*into)[name] = text
		}
	}
	for _, c := range t.Columns {
		spelled := c.Type.String()
		if c.Type.Labels != nil {
			spelled += fmt.Sprintf(" %q", c.Type.Labels)
		}
		put(&s.Columns, c.Name, spelled)
		put(&s.Fixed, c.Name, fixed(c))
		put(&s.Defaults, c.Name, c.Default)
	}
	for _, c := range t.Constraints {
		put(&s.Constraints, c.Name, c.SQL)
	}
	return s
}

const remedy = "; to copy it anew, drop it from its targets and run the same command. The other tables go on where they stopped"

// refuseAlteration refuses a table that cannot be made to fit the source without the loss of values that it holds.
func (t *table) refuseAlteration() error {
	if t.stored == nil {
		return nil
	}
	types := t.shape().Columns
	for _, name := range slices.Sorted(maps.Keys(t.mark.Columns)) {
		if was := t.mark.Columns[name]; types[name] == "" {
			return fmt.Errorf("column %q was dropped or renamed in the source"+remedy, name)
		} else if types[name] != was {
			return fmt.Errorf("column %q was changed in the source from %s to %s"+remedy, name, was, types[name])
		}
	}
	if !slices.Equal(t.Key, t.mark.Key) {
		return errors.New("its key was changed in the source" + remedy)
	}
	return nil
}

// isOutgrown reports whether only a new table can fit the source. Some targets cannot alter a column, and the rows may all have changed.
func (t *table) isOutgrown() bool {
	now := t.shape()
	return t.stored != nil && (len(now.Columns) > len(t.mark.Columns) || !maps.Equal(now.Fixed, t.mark.Fixed))
}

// alterations give a table the source's defaults, and drop the constraints that the source no longer has.
func (t *table) alterations() (statements []string) {
	now, alter := t.shape(), "ALTER TABLE "+t.Quoted()
	for _, name := range slices.Sorted(maps.Keys(t.mark.Constraints)) {
		if now.Constraints[name] != t.mark.Constraints[name] {
			statements = append(statements, alter+" DROP CONSTRAINT IF EXISTS "+quote.Ident(name))
		}
	}
	for _, c := range t.Columns {
		switch column := alter + " ALTER " + quote.Ident(c.Name); c.Default {
		case t.mark.Defaults[c.Name]:
		case "":
			statements = append(statements, column+" DROP DEFAULT")
		default:
			statements = append(statements, column+" SET DEFAULT "+c.Default)
		}
	}
	return statements
}

func (m *migration) markFor(t *table) mirror.Mark {
	return mirror.Mark{Version: mirror.Version, Migration: m.name, Source: m.Source.Identity, Shape: t.shape()}
}

// makeTables creates the tables that are missing, and makes the others fit the source.
func (m *migration) makeTables(ctx context.Context) error {
	unfit := m.where(func(t *table) bool { return !t.marked || !reflect.DeepEqual(t.mark.Shape, t.shape()) })
	if len(unfit) == 0 {
		return nil
	}
	if err := m.loosen(ctx); err != nil {
		return err
	}
	if err := m.clearWay(ctx, unfit); err != nil {
		return err
	}
	err := m.exec(ctx, prelude(unfit)...)
	// A sequence becomes the counter of the first table that has it, so the others that share it wait.
	var waves [2][]*table
	taken := map[string]bool{}
	for _, t := range unfit {
		wave := 0
		for _, c := range t.counters() {
			if taken[c.Sequence.Name] {
				wave = 1
			}
			taken[c.Sequence.Name] = true
		}
		waves[wave] = append(waves[wave], t)
	}
	for i := 0; err == nil && i < len(waves); i++ {
		err = m.each(ctx, waves[i], m.makeTable)
	}
	return err
}

// clearWay records which tables are about to be created, and then drops those that are outgrown.
func (m *migration) clearWay(ctx context.Context, unfit []*table) error {
	err := m.Store.Do(ctx, func(txn *fanout.Txn) error {
		for _, t := range unfit {
			if t.stored == nil || t.isOutgrown() {
				txn.Facts.Learn(t.intentSubject(), intentFact, declared.Encode(m.markFor(t)))
				txn.Facts.Learn(m.subjectOf(t), "", "")
				t.progress, t.copied = nil, Copied{}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.each(ctx, m.where((*table).isOutgrown), func(ctx context.Context, t *table) error {
		t.stored = nil
		return m.exec(ctx, "DROP TABLE "+t.Quoted())
	})
}

func (m *migration) makeTable(ctx context.Context, t *table) (err error) {
	if t.fresh = t.stored == nil; t.fresh {
		err = m.exec(ctx, t.creation())
	} else {
		err = m.exec(ctx, t.alterations()...)
	}
	if err != nil {
		return err
	}
	t.mark = m.markFor(t)
	return m.Store.Do(ctx, func(txn *fanout.Txn) error {
		txn.Facts.Learn(t.intentSubject(), "", "")
		stored, err := t.mark.Set(ctx, txn, t.dest)
		if err == nil {
			t.setStored(stored)
		}
		return err
	})
}
