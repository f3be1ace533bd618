package ingest

import (
	"cmp"
	"math"
	"sort"

	"copyfan/fanout/keyset"
	"copyfan/fanout/spool"
	"copyfan/fanout/step"
	"copyfan/targets"
)

// BatchBytes bounds a batch where the target allows more. Larger ones are no faster.
const BatchBytes = 2 << 20

// A Cutter spools a step's rows as batches that each fit one transaction of its target, and notes their keys.
type Cutter struct {
	intake  Intake
	step    *step.Step
	rows    *spool.Rows
	keys    *keys
	pending targets.Batch
}

// NewCutter appends to empty rows. Close must follow.
func (in Intake) NewCutter(s *step.Step, rows *spool.Rows) *Cutter {
	c := &Cutter{intake: in, step: s, rows: rows, keys: in.newKeys(s)}
	c.keys.recall = func(do func(*targets.Batch) error) error {
		if err := targets.Each(step.Batches(rows, nil), do); err != nil {
			return err
		}
		return do(&c.pending)
	}
	return c
}

// Size is about the bytes of the rows so far.
func (c *Cutter) Size() int { return int(c.rows.Size()) + c.pending.Size() }

// Add takes more rows.
func (c *Cutter) Add(b *targets.Batch) error {
	if err := c.keys.add(b); err != nil {
		return err
	}
	s := c.step
	s.HasDefaults = s.HasDefaults || !b.Defaults.Empty()
	maxRows := cmp.Or(s.Link.MaxTxRows, math.MaxInt32)
	maxBytes := c.intake.Memory.Share(8, 64<<10, min(BatchBytes, cmp.Or(s.Link.MaxTxBytes, BatchBytes)))
	for from := 0; from < b.Len(); {
		c.pending.Width = b.Width
		fits := sort.Search(min(b.Len()-from, maxRows-c.pending.Len()), func(last int) bool {
			return c.pending.Size()+len(b.Bytes(from, from+last+1))+(last+1)*(4*b.Width+8) > maxBytes
		})
		if c.pending.Len() == 0 {
			fits = max(fits, 1)
		}
		c.pending.AddRows(b, from, from+fits)
		from += fits
		if from < b.Len() {
			if err := c.flush(); err != nil {
				return err
			}
			if s.Link.Slow && s.Stored != nil && !s.Ordered() {
				s.Link.Expect(min(c.rows.Len()+1, cmp.Or(s.Writers, math.MaxInt)))
			}
		}
	}
	return nil
}

func (c *Cutter) flush() error {
	if c.pending.Len() == 0 {
		return nil
	}
	defer c.pending.Reset(0)
	return c.rows.Append(&c.pending)
}

// Finish makes the batches the step's, unless a key is repeated and may not be.
func (c *Cutter) Finish() error {
	if err := c.flush(); err != nil {
		return err
	}
	c.rows.Finish()
	dropped, err := c.keys.resolve()
	if err == nil {
		c.step.Spooled, c.step.Dropped = c.rows, dropped
	}
	return err
}

// Close removes the scratch files, and the rows unless they are the step's.
func (c *Cutter) Close() {
	c.keys.close()
	if c.step.Spooled != c.rows {
		c.rows.Remove()
	}
}

// Spool makes the rows that fill adds a step's, in place of any that it had.
func (in Intake) Spool(s *step.Step, fill func(add func(*targets.Batch) error) error) error {
	old := s.Spooled
	if old != nil {
		s.Rewrites++
	}
	c := in.NewCutter(s, s.NewRows(in.Dir))
	defer c.Close()
	err := fill(c.Add)
	if err == nil {
		err = c.Finish()
	}
	switch {
	case err == nil:
		old.Remove()
		s.Batches = s.Spooled.Len()
	case old != nil:
		s.Rewrites--
	}
	return err
}

// SpoolRows is Spool for a stream.
func (in Intake) SpoolRows(s *step.Step, rows targets.Rows) error {
	return in.Spool(s, func(add func(*targets.Batch) error) error { return targets.Each(rows, add) })
}

// Rehearse takes the rows of a dry run. tried, unless it is nil, compares their keys with those of earlier statements.
func (in Intake) Rehearse(s *step.Step, rows targets.Rows, tried *keyset.Statement) error {
	keys := in.newKeys(s)
	keys.tried = tried
	defer keys.close()
	meter, metered := s.Plan.(targets.Metered)
	err := targets.Each(rows, func(b *targets.Batch) error {
		for row := 0; metered && row < b.Len(); row++ {
			s.Written.Units += meter.Units(b, row)
		}
		return keys.add(b)
	})
	if err == nil {
		_, err = keys.resolve()
	}
	if err != nil || tried == nil || s.OnConflict != targets.ConflictError {
		return err
	}
	line, err := tried.FirstTaken()
	if err == nil && line >= 0 {
		return s.DuplicateKey(line).WithDetail("An earlier statement of the dry run has the same key.")
	}
	return err
}
