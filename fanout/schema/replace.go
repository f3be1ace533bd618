package schema

import (
	"context"

	"copyfan/fanout/link"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A table whose columns change is made again from its borrowed rows. The old one goes only if no other program has written it since.

// A StoredScan reads a table in a target.
type StoredScan func(context.Context, *link.Link, targets.Query, func(*targets.Batch) error) error

// checkReplaced looks at those that go at the commit, while the whole transaction can still fail.
func (s *Schema) checkReplaced(ctx context.Context, scan StoredScan) error {
	for _, c := range waiting(s.changes.all) {
		if c.Expects == nil {
			continue
		}
		table, err := c.link.Describe(ctx, c.Was)
		if err == nil {
			err = c.checkExpected(table, func(q targets.Query, emit func(*targets.Batch) error) error { return scan(ctx, c.link, q, emit) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *change) checkExpected(table *targets.Table, scan func(targets.Query, func(*targets.Batch) error) error) error {
	var sum int64
	prints := step.NewFingerprints(c.Expects.Columns)
	err := scan(targets.Query{Table: table, Columns: c.Expects.Columns, Whole: true}, func(b *targets.Batch) error {
		sum += prints.SumStamps(b)
		return nil
	})
	if err == nil && sum != c.Expects.Sum {
		return step.Changed(c.Table)
	}
	return err
}

// dropUnchanged first renames the table where the target can, which shuts out every writer.
func (ed *editor) dropUnchanged(ctx context.Context, c *change) error {
	if c.Aside.Table == "" {
		if c.Aside = scratchName(c.Place.Name); ed.tx == nil {
			if err := ed.save(c); err != nil {
				return err
			}
		}
	}
	table, err := ed.find(ctx, c.Aside)
	if table == nil && err == nil {
		if table, err = ed.find(ctx, c.Place.Name); table == nil {
			return err
		}
		table, err = rebuild{ed, c}.setAside(ctx)
	}
	if err != nil {
		return err
	}
	check := func(r targets.Reader) error {
		return c.checkExpected(table, func(q targets.Query, emit func(*targets.Batch) error) error { return r.Scan(ctx, q, emit) })
	}
	if ed.tx != nil {
		err = check(ed.tx.(targets.Reader))
		c.Expects, c.Aside = nil, targets.Name{} // a replay is of a load that can no longer fail
	} else if err = ed.link.Read(ctx, check); err != nil && !pgerr.IsTransient(err) && table.Name != c.Stored {
		if failed := ed.apply(ed.load.Journal.Ctx, targets.RenameTable{Table: table, To: c.Stored.Table}); failed != nil {
			return pgerr.From(failed).WithClass(pgerr.Retry)
		}
	}
	if err != nil {
		return err
	}
	return ed.dropReferred(ctx, table.Name)
}
