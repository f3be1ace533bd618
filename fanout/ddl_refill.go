package fanout

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// fill creates a table afresh, and copies another's rows into it as a load's are written:
// checked, spooled, and then in batches with markers.
func (ed *editor) fill(ctx context.Context, c *change, d definition, from *targets.Table, name targets.Name) error {
	if !d.describes(from) {
		return pgerr.New(pgerr.NotInPrerequisiteState, "the ledger no longer has the definition of %s, whose rows are in %s", c.Table, from.Name)
	}
	columns := slices.Clone(d.columns)
	for i := range columns {
		columns[i].NotNull = columns[i].NotNull || slices.Contains(d.key, columns[i].Name)
	}
	if err := ed.drop(ctx, name); err != nil {
		return err
	}
	if err := ed.apply(ctx, targets.CreateTable{Table: name, Columns: columns, Key: d.key}); err != nil {
		return err
	}
	to, err := ed.describe(ctx, name)
	if err != nil {
		return err
	}
	// The ID keeps its markers apart from those of an attempt that was cut short.
	s := &step{
		ID: math.MaxInt32 - rand.IntN(1<<30), Table: c.Table, Place: Place{ed.target, c.Stored}, Mode: deferred, Columns: to.Columns,
		OnConflict: targets.ConflictError, Options: targets.Options{MaxWriteUnits: c.Options.MaxWriteUnits}, Writers: c.Writers,
	}
	if err := ed.job.engine.bind(s, to); err != nil {
		return err
	}
	if err = ed.job.copyRows(ctx, from, s); pgerr.Is(err, pgerr.UniqueViolation) {
		return c.duplicated()
	} else if err != nil {
		e := *pgerr.From(err)
		e.Line = 0 // not one of the client's
		return &e
	}
	return ed.checkUnchanged(ctx, c, from, s.Rows)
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
	if s.Rows = 0; s.rows != nil {
		s.rows.Remove()
	}
	g := j.gather(s, j.dir.NewRows(s.file("rows")))
	defer g.keys.close()
	// The two tables hold a column in types whose canonical text is the same, so it needs no cast.
	check := newCheck(s, LoadOptions{Columns: s.Columns}, j.target(s).Traits())
	err := j.engine.aside(ctx, s.Place.Target, j.id, func(tx targets.Tx) error {
		return tx.Scan(ctx, targets.Query{Table: from, Columns: from.Columns}, func(b *targets.Batch) error {
			for row := range b.Len() {
				if refusal := check.row(b, row, nil); refusal != nil {
					return refusal
				}
			}
			s.Rows += int64(b.Len())
			j.update(func(r *ledger.Record) { r.Revision++ }) // those who wait for the table see progress
			return g.add(b)
		})
	})
	if err == nil {
		err = g.into(s)
	}
	s.Batches = s.rows.Len()
	return err
}

// checkUnchanged notices rows that a writer other than copyfan has added to a table that could not be set aside.
func (ed *editor) checkUnchanged(ctx context.Context, c *change, from *targets.Table, copied int64) error {
	if from.Name != c.Stored {
		return nil
	}
	return ed.read(ctx, func(ctx context.Context, tx targets.Tx) error {
		rows, err := tx.Count(ctx, targets.Query{Table: from})
		if err == nil && rows != copied {
			return pgerr.New(pgerr.ObjectInUse, "%s was written to while it was being rebuilt", c.Table).WithHint("Stop its other writers, and try again.")
		}
		return err
	})
}

func (ed *editor) read(ctx context.Context, read func(context.Context, targets.Tx) error) error {
	return ed.job.engine.retry(ctx, nil, func(ctx context.Context) error {
		return ed.job.engine.aside(ctx, ed.target, ed.job.id, func(tx targets.Tx) error { return read(ctx, tx) })
	})
}

// countersOf returns the changes that move a rebuilt table's counters to where they
// were last set, or past its highest values if those have been used since.
func (ed *editor) countersOf(ctx context.Context, c *change, d definition) (counters []*change, err error) {
	for i, column := range d.columns {
		if column.Default == nil || column.Default.Kind != targets.Counter || ed.job.engine.Traits(ed.target).Schemaless {
			continue
		}
		counter := &change{Alteration: Alteration{Kind: SetCounter, Columns: []string{column.Name}, Next: 1}}
		for _, extra := range d.extras {
			if extra.Kind == SetCounter && strings.EqualFold(extra.Columns[0], column.Name) {
				counter.Next = extra.Next
			}
		}
		highest, err := ed.highest(ctx, c.Place.Name, i)
		if err != nil {
			return nil, err
		}
		if counter.Next = max(counter.Next, min(highest, math.MaxInt64-1)+1); counter.Next > 1 {
			counters = append(counters, counter)
		}
	}
	return counters, nil
}

func (ed *editor) highest(ctx context.Context, name targets.Name, column int) (highest int64, err error) {
	table, err := ed.describe(ctx, name)
	if err != nil {
		return 0, err
	}
	err = ed.read(ctx, func(ctx context.Context, tx targets.Tx) error {
		return tx.Scan(ctx, targets.Query{Table: table, Columns: table.Columns[column : column+1]}, func(b *targets.Batch) error {
			for row := range b.Len() {
				field, _ := b.Field(row, 0)
				n, _ := strconv.ParseInt(string(field), 10, 64) // NULL is 0
				highest = max(highest, n)
			}
			return nil
		})
	})
	return highest, err
}
