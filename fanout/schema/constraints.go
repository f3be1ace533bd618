package schema

import (
	"context"

	"copyfan/fanout/declared"
	"copyfan/fanout/keyset"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Scan reads a table's rows as the transaction has left them. A limit of zero is none.
type Scan func(ctx context.Context, table *Table, columns []targets.Column, where []targets.Condition, limit int64, emit func(*targets.Batch) error) error

// HasRows reports whether any of some tables has a row.
func (scan Scan) HasRows(ctx context.Context, tables ...*Table) (found bool, err error) {
	for i := 0; !found && err == nil && i < len(tables); i++ {
		err = scan(ctx, tables[i], tables[i].Columns[:1], nil, 1, func(b *targets.Batch) error {
			found = found || b.Len() > 0
			return nil
		})
	}
	return found, err
}

// CheckConstraints checks the rows against each key and foreign key that waits for the commit. Its
// target would do that only once the rest of the transaction could not be taken back.
func (s *Schema) CheckConstraints(ctx context.Context, scan StoredScan) error {
	if s.IsOneChange() {
		return nil
	}
	if err := s.checkReplaced(ctx, scan); err != nil {
		return err
	}
	for _, c := range waiting(s.changes.all) {
		if c.Kind != declared.AddKey && c.Kind != declared.AddForeignKey && !c.Unique || c.Unchecked || s.changes.isDroppedLater(c) {
			continue
		}
		if err := s.checkConstraint(ctx, c); err != nil {
			return s.cfg.Links[c.Place.Target].Wrap(err)
		}
	}
	return nil
}

// CheckKey checks the rows of a table that the transaction has locked against a key.
func (d *DDL) CheckKey(ctx context.Context, table *Table, a declared.Alteration) error {
	if d.schema.cfg.Rehearsal() != nil {
		return nil
	}
	return d.schema.checkConstraint(ctx, d.newChange(table.Destination, 0, table.Stored[0].Name, a))
}

func (s *Schema) checkConstraint(ctx context.Context, c *change) error {
	scan := s.cfg.Scan
	table, err := s.Catalog.Describe(ctx, c.dest)
	if err != nil {
		return err
	}
	if found, err := scan.HasRows(ctx, table); !found {
		return err
	}
	const parentRow, ownRow = 0, 1
	set := keyset.New(s.cfg.Applier.Intake.Dir, s.cfg.Applier.Intake.Memory.ForKeys())
	defer set.Close()
	if c.Kind == declared.AddForeignKey {
		parent, err := s.Catalog.Describe(ctx, c.parent)
		if err == nil {
			_, _, err = scan.addKeys(ctx, set, parent, c.ParentColumns, parentRow)
		}
		if err != nil {
			return err
		}
	}
	whole, withNull, err := scan.addKeys(ctx, set, table, c.Columns, ownRow)
	if err != nil {
		return err
	}
	var repeats int64
	switch err := set.Repeats(func(_, later int64) { repeats += later }); {
	case err != nil:
		return err
	case c.Kind == declared.AddKey && withNull > 0:
		return pgerr.New(pgerr.NotNullViolation, "could not create %s: a column contains null values", &c.Change)
	case c.Kind == declared.AddForeignKey && repeats < whole: // some row's key was the first of its kind
		return pgerr.New(pgerr.ForeignKeyViolation, "could not create %s: a row's key is not present in %s", &c.Change, c.parent.Name)
	case c.Kind != declared.AddForeignKey && repeats > 0:
		return c.Duplicated()
	}
	return nil
}

// addKeys adds the rows' values in some columns to a set. It counts them, and those that it leaves out for a NULL.
func (scan Scan) addKeys(ctx context.Context, set *keyset.Set, table *Table, names []string, position int64) (added, withNull int64, err error) {
	var key targets.Key
	for n, name := range names {
		column := targets.Column{Name: name}
		if i := targets.FindColumn(table.Columns, name); i >= 0 {
			column = table.Columns[i]
		}
		key.Columns, key.At = append(key.Columns, column), append(key.At, n)
	}
	err = scan(ctx, table, key.Columns, nil, 0, func(b *targets.Batch) error {
		for row := range b.Len() {
			if bytes := key.Of(b, row); bytes == nil {
				withNull++
			} else if err := set.Add(bytes, position); err != nil {
				return err
			} else {
				added++
			}
		}
		return nil
	})
	return added, withNull, err
}
