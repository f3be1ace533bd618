package schema

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/fanout/ingest"
	"copyfan/fanout/plan"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// fillShadow copies the old table into a new shadow, unless that would lose something.
func (r rebuild) fillShadow(ctx context.Context, d declared.Definition, old *targets.Table) error {
	c := r.change
	shadow, err := r.createAfresh(ctx, d, old, c.Shadow)
	if err != nil {
		return err
	}
	lost := c.wouldLose(old, shadow)
	if lost == "" {
		err = r.link.Read(ctx, func(tx targets.Reader) (err error) {
			lost, err = addedRule(ctx, tx, old, d)
			return err
		})
	}
	if err != nil {
		return err
	} else if lost != "" {
		return c.cannotRebuild(pgerr.New(pgerr.FeatureNotSupported, "%s needs the table to be rebuilt", c), lost+" did not come through copyfan, and would be lost")
	}
	return r.fill(ctx, old, shadow)
}

// wouldLose names something that others have given a column of the old table, and that its shadow lacks.
func (c *change) wouldLose(old, shadow *targets.Table) string {
	for i, was := range old.Columns {
		is := shadow.Columns[i]
		switch changing := c.Kind == declared.SetDefault && targets.FindColumn(old.Columns, c.Columns[0]) == i; {
		case was.Type.String() != is.Type.String() && cmp.Or(was.Declared, &was.Type).String() != cmp.Or(is.Declared, &is.Type).String():
			return fmt.Sprintf("the type of column %q", was.Name)
		case was.HasDefault && !is.HasDefault && !changing, was.Generated:
			return fmt.Sprintf("the default of column %q", was.Name)
		case was.NotNull && !is.NotNull:
			return fmt.Sprintf("the NOT NULL of column %q", was.Name)
		}
	}
	return ""
}

// copyBack gives the shadow's rows the table's name, in a target that cannot rename.
func (r rebuild) copyBack(ctx context.Context, d declared.Definition, shadow *targets.Table) error {
	c := r.change
	table, err := r.createAfresh(ctx, d, shadow, c.Place.Name)
	if err != nil {
		return err
	}
	return r.fill(ctx, shadow, table)
}

// createAfresh creates a table for another's rows, in place of what an earlier attempt may have left.
func (r rebuild) createAfresh(ctx context.Context, d declared.Definition, from *targets.Table, name targets.Name) (*targets.Table, error) {
	c := r.change
	if !d.Describes(from) {
		return nil, pgerr.New(pgerr.NotInPrerequisiteState, "the ledger no longer has the definition of %s, whose rows are in %s", c.Table, from.Name)
	}
	d.Columns = slices.Clone(d.Columns)
	for _, name := range d.Key {
		if column := d.Column(name); column != nil {
			column.NotNull = true
		}
	}
	if err := r.drop(ctx, name); err != nil {
		return nil, err
	}
	if err := r.apply(ctx, targets.CreateTable{Table: name, Columns: d.Columns, Key: d.Key}); err != nil {
		return nil, err
	}
	return r.describe(ctx, name)
}

// fill copies a table's rows as a load's are written: checked, spooled, and then in batches with markers.
func (r rebuild) fill(ctx context.Context, from, to *targets.Table) error {
	c := r.change
	a := r.cfg.Applier
	defer a.Intake.Memory.Use()()
	// The ID keeps its markers apart from those of an attempt that was cut short.
	s := &step.Step{Link: r.link, Step: plan.Step{
		ID: math.MaxInt32 - 1 - rand.IntN(1<<30), Table: c.Table, Place: c.StoredPlace(), Mode: plan.Batched, Columns: to.Columns,
		OnConflict: targets.ConflictError, Options: targets.Options{MaxWriteUnits: c.Options.MaxWriteUnits}, Writers: c.Writers,
	}}
	if err := s.Bind(to); err != nil {
		return err
	}
	s.Keyed = s.Plan.Keyed()
	sum, err := r.spoolTable(ctx, from, s)
	defer s.Spooled.Remove()
	if err == nil && s.Batches > 0 {
		err = a.Fill(ctx, s)
	}
	switch {
	case pgerr.Is(err, pgerr.UniqueViolation):
		return c.Duplicated()
	case err != nil:
		return pgerr.From(r.link.Wrap(err)).WithLine(0) // not one of the client's
	case from.Name == c.Stored:
		c.Copied = sum.String()
	}
	return nil
}

// spoolTable makes a table's rows those of a step.
func (r rebuild) spoolTable(ctx context.Context, from *targets.Table, s *step.Step) (sum step.Sum, err error) {
	// The two tables hold a column in types whose canonical text is the same, so it needs no cast.
	check := ingest.NewCheck(s, s.Columns)
	err = r.link.Read(ctx, func(tx targets.Reader) error {
		sum = step.Sum{}
		return r.cfg.Applier.Intake.Spool(s, func(add func(*targets.Batch) error) error {
			return tx.Scan(ctx, wholeRows(from), func(b *targets.Batch) error {
				if _, err := check.All(b); err != nil {
					return err
				}
				sum = sum.Plus(step.SumRows(b, b.Width))
				r.load.Worked()
				return add(b)
			})
		})
	})
	return sum, err
}

// checkUnchanged notices what a writer other than copyfan has done, since it was copied, to a table that could not be set aside.
func (r rebuild) checkUnchanged(ctx context.Context) error {
	c := r.change
	if c.Copied == "" {
		return nil
	}
	old, err := r.find(ctx, c.Place.Name)
	if old == nil {
		return err
	}
	return r.link.Read(ctx, func(tx targets.Reader) error {
		var sum step.Sum
		err := tx.Scan(ctx, wholeRows(old), func(b *targets.Batch) error {
			sum = sum.Plus(step.SumRows(b, b.Width))
			return nil
		})
		if err == nil && sum.String() != c.Copied {
			return pgerr.New(pgerr.ObjectInUse, "%s was written to while it was being rebuilt", c.Table).WithHint("Stop its other writers, and try again.")
		}
		return err
	})
}

func wholeRows(table *targets.Table) targets.Query {
	return targets.Query{Table: table, Columns: table.Columns, Whole: true}
}
