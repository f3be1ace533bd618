package fanout

import (
	"context"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// CreateTable creates a table in each of a destination's places, in none of which it exists.
func (t *Txn) CreateTable(ctx context.Context, dest Destination, columns []targets.ColumnDef, key []string) error {
	if r := t.Rehearsal(); r != nil {
		r.create(dest, columns, key)
		return nil
	}
	t.Learn(declared.TableSubject(dest.Name), declared.Whole, "yes")
	for i, place := range dest.Places {
		err := t.create(ctx, dest, i, columns, key)
		if pgerr.Is(err, pgerr.FeatureNotSupported) && slices.ContainsFunc(columns, func(c targets.ColumnDef) bool { return c.Default != nil }) {
			err = t.createThenDefault(ctx, dest, i, columns, key)
		}
		if err != nil {
			return t.note(blame(place.Target, err))
		}
	}
	return nil
}

func (t *Txn) create(ctx context.Context, dest Destination, i int, columns []targets.ColumnDef, key []string) error {
	c := t.newChange(dest, i, dest.Places[i].Name, declared.Alteration{Kind: declared.CreateTable, Create: columns, Columns: key})
	switch {
	case c.When == inLive:
	case t.schema.fate(c.Place) == nil:
		c.When = early
	default:
		c.Shadow, c.Stage = scratchName(c.Place.Name), cleared
	}
	t.startAgain(c.Place.Target)
	p := &t.schemaJob().plan
	locks := p.Locks
	// Others wait for a new table, which the target may show them before its facts are stored, and which a rollback drops.
	if t.schema.fate(c.Place) == nil {
		if err := t.engine.doubt(ctx, dest.Name); err != nil {
			return err
		}
		p.Locks = addNew(slices.Clip(locks), schemaTag(c.Place))
	}
	err := t.change(ctx, c)
	if err == nil && c.When == atCommit {
		err = t.job.editor(c.Place.Target, t.notify).create(ctx, c, c.Shadow)
	}
	if pgerr.Is(err, pgerr.DuplicateTable) || pgerr.Is(err, pgerr.FeatureNotSupported) {
		t.schema.Changes = t.schema.Changes[:len(t.schema.Changes)-1] // it made nothing, so it must drop nothing
		p.Locks = locks
	}
	return err
}

// createThenDefault finds out which of the defaults a target cannot hold, by adding them one at a time.
func (t *Txn) createThenDefault(ctx context.Context, dest Destination, i int, columns []targets.ColumnDef, key []string) error {
	bare := slices.Clone(columns)
	for n := range bare {
		bare[n].Default = nil
	}
	if err := t.create(ctx, dest, i, bare, key); err != nil {
		return err
	}
	dest.Places = dest.Places[i : i+1]
	table, err := t.Describe(ctx, dest)
	for _, column := range columns {
		if err == nil && column.Default != nil {
			err = t.Alter(ctx, table, declared.Alteration{Kind: declared.SetDefault, Columns: []string{column.Name}, Default: column.Default})
		}
	}
	return err
}
