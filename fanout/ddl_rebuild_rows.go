package fanout

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// fillShadow copies the old table into a new shadow, unless that would lose something.
func (ed *editor) fillShadow(ctx context.Context, c *change, d declared.Definition, old *targets.Table) error {
	shadow, err := ed.createAfresh(ctx, c, d, old, c.Shadow)
	if err != nil {
		return err
	}
	if lost := c.wouldLose(d, old, shadow); lost != "" {
		return c.cannotRebuild(pgerr.New(pgerr.FeatureNotSupported, "%s needs the table to be rebuilt", c), lost+" did not come through copyfan, and would be lost")
	}
	return ed.fill(ctx, c, old, shadow)
}

// wouldLose names something that others have given the old table, and that its shadow lacks.
func (c *change) wouldLose(d declared.Definition, old, shadow *targets.Table) string {
	for i, was := range old.Columns {
		is := shadow.Columns[i]
		switch changing := c.Kind == declared.SetDefault && strings.EqualFold(c.Columns[0], was.Name); {
		case was.Type.String() != is.Type.String() && cmp.Or(was.Declared, &was.Type).String() != cmp.Or(is.Declared, &is.Type).String():
			return fmt.Sprintf("the type of column %q", was.Name)
		case was.HasDefault && !is.HasDefault && !changing, was.Generated:
			return fmt.Sprintf("the default of column %q", was.Name)
		case was.NotNull && !is.NotNull:
			return fmt.Sprintf("the NOT NULL of column %q", was.Name)
		}
	}
	hasMoreKeys := old.OrderMatters && !shadow.OrderMatters || old.Key != nil && !slices.Equal(old.Key, shadow.Key)
	if hasMoreKeys && !slices.ContainsFunc(d.Extras, func(a declared.Alteration) bool { return a.Unique }) {
		return "a unique key"
	}
	return ""
}

// copyBack gives the shadow's rows the table's name, in a target that cannot rename.
func (ed *editor) copyBack(ctx context.Context, c *change, d declared.Definition, shadow *targets.Table) error {
	table, err := ed.createAfresh(ctx, c, d, shadow, c.Place.Name)
	if err != nil {
		return err
	}
	return ed.fill(ctx, c, shadow, table)
}

// createAfresh creates a table for another's rows, in place of what an earlier attempt may have left.
func (ed *editor) createAfresh(ctx context.Context, c *change, d declared.Definition, from *targets.Table, name targets.Name) (*targets.Table, error) {
	if !d.Describes(from) {
		return nil, pgerr.New(pgerr.NotInPrerequisiteState, "the ledger no longer has the definition of %s, whose rows are in %s", c.Table, from.Name)
	}
	d.Columns = slices.Clone(d.Columns)
	for _, name := range d.Key {
		if column := d.Column(name); column != nil {
			column.NotNull = true
		}
	}
	if err := ed.drop(ctx, name); err != nil {
		return nil, err
	}
	if err := ed.apply(ctx, targets.CreateTable{Table: name, Columns: d.Columns, Key: d.Key}); err != nil {
		return nil, err
	}
	return ed.describe(ctx, name)
}

// fill copies a table's rows as a load's are written: checked, spooled, and then in batches with markers.
func (ed *editor) fill(ctx context.Context, c *change, from, to *targets.Table) error {
	// The ID keeps its markers apart from those of an attempt that was cut short.
	s := &step{
		ID: math.MaxInt32 - 1 - rand.IntN(1<<30), Table: c.Table, Place: Place{ed.target, c.Stored}, Mode: deferred, Columns: to.Columns,
		OnConflict: targets.ConflictError, Options: targets.Options{MaxWriteUnits: c.Options.MaxWriteUnits}, Writers: c.Writers,
	}
	if err := ed.job.engine.bind(s, to); err != nil {
		return err
	}
	if err := ed.job.copyRows(ctx, from, s); pgerr.Is(err, pgerr.UniqueViolation) {
		return c.duplicated()
	} else if err != nil {
		e := *pgerr.From(err)
		e.Line = 0 // not one of the client's
		return &e
	}
	if from.Name == c.Stored {
		c.Copied = spellSum(s.digest)
	}
	return nil
}

func (j *job) copyRows(ctx context.Context, from *targets.Table, s *step) error {
	j.engine.busy.Add(1)
	defer j.engine.busy.Add(-1)
	err := j.engine.retry(ctx, nil, func(ctx context.Context) error { return j.spoolTable(ctx, from, s) })
	defer s.rows.Remove()
	switch {
	case err != nil || s.Rows == 0:
		return err
	case limited(j.target(s).Traits()):
		return j.writeBatches(ctx, s, j.windowFor(s), 0, nil)
	}
	return j.engine.retry(ctx, nil, func(ctx context.Context) error {
		return j.once(ctx, s.Place.Target, batchKey(s, writing, 0), "", func(tx targets.Tx) error { return j.replay(ctx, tx, s) })
	})
}

// spoolTable makes a table's rows those of a step.
func (j *job) spoolTable(ctx context.Context, from *targets.Table, s *step) error {
	if s.Rows, s.digest = 0, (rowSum{}); s.rows != nil {
		s.rows.Remove()
	}
	g := j.gather(s, j.dir.NewRows(s.file("rows")))
	defer g.keys.close()
	// The two tables hold a column in types whose canonical text is the same, so it needs no cast.
	check := newCheck(s, LoadOptions{Columns: s.Columns}, j.target(s).Traits())
	err := j.engine.aside(ctx, s.Place.Target, j.id, func(tx targets.Tx) error {
		return tx.Scan(ctx, wholeRows(from), func(b *targets.Batch) error {
			for row := range b.Len() {
				if refusal := check.row(b, row, nil); refusal != nil {
					return refusal
				}
			}
			s.Rows, s.digest = s.Rows+int64(b.Len()), s.digest.plus(sumRows(b))
			j.worked()
			return g.add(b)
		})
	})
	if err == nil {
		err = g.into(s)
	}
	s.Batches = s.rows.Len()
	return err
}

// checkUnchanged notices what a writer other than copyfan has done, since it was copied, to a table that could not be set aside.
func (ed *editor) checkUnchanged(ctx context.Context, c *change) error {
	if c.Copied == "" {
		return nil
	}
	old, err := ed.find(ctx, c.Place.Name)
	if old == nil {
		return err
	}
	return ed.read(ctx, func(ctx context.Context, tx targets.Tx) error {
		var sum rowSum
		err := tx.Scan(ctx, wholeRows(old), func(b *targets.Batch) error {
			sum = sum.plus(sumRows(b))
			return nil
		})
		if err == nil && spellSum(sum) != c.Copied {
			return pgerr.New(pgerr.ObjectInUse, "%s was written to while it was being rebuilt", c.Table).WithHint("Stop its other writers, and try again.")
		}
		return err
	})
}

func wholeRows(table *targets.Table) targets.Query {
	return targets.Query{Table: table, Columns: table.Columns, Whole: true}
}

func spellSum(sum rowSum) string { return fmt.Sprintf("%x %x", sum.hi, sum.lo) }

func (ed *editor) read(ctx context.Context, read func(context.Context, targets.Tx) error) error {
	return ed.job.engine.retry(ctx, nil, func(ctx context.Context) error {
		return ed.job.engine.aside(ctx, ed.target, ed.job.id, func(tx targets.Tx) error { return read(ctx, tx) })
	})
}
