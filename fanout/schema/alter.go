package schema

import (
	"context"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// alter asks the target to make a change in place.
func (ed *editor) alter(ctx context.Context, c *change) error {
	table, err := ed.describe(ctx, c.Place.Name)
	if err != nil {
		return err
	}
	columns := table.Spelled(c.Columns)
	switch c.Kind {
	case declared.AddKey:
		return ed.addKey(ctx, c, table, columns)
	case declared.AddIndex:
		return ed.addIndex(ctx, targets.CreateIndex{Table: table, Name: c.Name, Columns: columns, Unique: c.Unique}, c.IfNotExists)
	case declared.DropConstraint:
		return ed.apply(ctx, targets.DropConstraint{Table: table, Name: c.Name})
	case declared.SetDefault:
		return ed.apply(ctx, targets.SetDefault{Table: table, Column: columns[0], Default: c.Default})
	case declared.SetCounter:
		return ed.apply(ctx, targets.SetCounter{Table: table, Column: columns[0], Next: c.Next, Restart: c.Restart})
	default:
		parent, err := ed.describe(ctx, c.Parent)
		if err != nil {
			return err
		}
		return ed.apply(ctx, targets.AddForeignKey{
			Table: table, Parent: parent, Name: c.Name, Columns: columns, ParentColumns: parent.Spelled(c.ParentColumns),
			OnDelete: c.OnDelete, OnUpdate: c.OnUpdate, Deferred: c.Deferred,
		})
	}
}

// addIndex learns that an index exists by failing, which a savepoint lets a transaction survive.
func (ed *editor) addIndex(ctx context.Context, index targets.CreateIndex, ifNotExists bool) error {
	const savepoint = "copyfan_index"
	tx, inTransaction := ed.tx.(targets.Savepointer)
	if ifNotExists && inTransaction {
		if err := tx.Savepoint(ctx, savepoint); err != nil {
			return err
		}
	}
	switch err := ed.apply(ctx, index); {
	case !ifNotExists || !isRepeat(err):
		return err
	case inTransaction:
		return tx.RollbackTo(ctx, savepoint)
	}
	return nil
}

// addKey lets a key be added again, since DROP CONSTRAINT leaves it in place.
func (ed *editor) addKey(ctx context.Context, c *change, table *targets.Table, columns []string) error {
	if slices.Equal(table.Key, columns) {
		return nil
	}
	// The table's Key may be only a unique index.
	if d, err := ed.definition(ctx, c); err != nil {
		return err
	} else if d.Key != nil && table.Key != nil {
		return pgerr.New(pgerr.InvalidTableDefinition, "multiple primary keys for table %q are not allowed", c.Table)
	}
	return ed.apply(ctx, targets.AddKey{Table: table, Columns: columns})
}
