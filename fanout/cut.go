package fanout

import (
	"cmp"
	"math"
	"sort"

	"copyfan/fanout/spool"
	"copyfan/targets"
)

// batchBytes bounds a batch where the target allows more. Larger ones are no faster.
const batchBytes = 2 << 20

// A cutter spools rows as batches that each fit one transaction of a target.
type cutter struct {
	engine  *Engine
	traits  targets.Traits
	rows    *spool.Rows
	pending targets.Batch
	bytes   int64
	summing bool
	sums    []rowSum // of each batch, when summing
}

func (c *cutter) add(b *targets.Batch) error {
	maxRows := cmp.Or(c.traits.MaxTxRows, math.MaxInt32)
	maxBytes := c.engine.share(8, 64<<10, min(batchBytes, cmp.Or(c.traits.MaxTxBytes, batchBytes)))
	c.bytes += int64(b.Size())
	for from := 0; from < b.Len(); {
		c.pending.Width = b.Width
		fits := sort.Search(min(b.Len()-from, maxRows-c.pending.Len()), func(last int) bool {
			return c.pending.Size()+len(b.Bytes(from, from+last+1))+(last+1)*(4*b.Width+8) > maxBytes
		})
		if c.pending.Len() == 0 {
			fits = max(fits, 1)
		}
		c.pending.AddRows(b, from, from+fits)
		if from += fits; from < b.Len() {
			if err := c.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *cutter) flush() error {
	if c.pending.Len() == 0 {
		return nil
	}
	if c.summing {
		c.sums = append(c.sums, sumRows(&c.pending))
	}
	err := c.rows.Append(&c.pending)
	c.pending.Reset(0)
	return err
}

// each shows the rows that were added so far.
func (c *cutter) each(do func(*targets.Batch) error) error {
	if err := targets.Each(&spooledRows{step: &step{rows: c.rows}}, do); err != nil {
		return err
	}
	return do(&c.pending)
}

// into ends the cutting, and makes the batches a step's.
func (c *cutter) into(s *step) error {
	err := c.flush()
	c.rows.Finish()
	s.rows, s.bytes, s.sums = c.rows, c.bytes, c.sums
	return err
}

// A gathering is a step's rows as they are cut and their keys noted.
type gathering struct {
	cutter
	keys *keys
}

func (j *job) gather(s *step, rows *spool.Rows) *gathering {
	s.rows = rows
	g := &gathering{cutter: cutter{engine: j.engine, traits: j.target(s).Traits(), rows: rows, summing: true}, keys: j.newKeys(s)}
	g.keys.recall = g.each
	return g
}

func (g *gathering) add(b *targets.Batch) error {
	if err := g.keys.add(b); err != nil {
		return err
	}
	return g.cutter.add(b)
}

func (g *gathering) into(s *step) (err error) {
	if err := g.cutter.into(s); err != nil {
		return err
	}
	s.dropped, err = g.keys.resolve()
	return err
}

// spoolAll takes all the rows of a deferred step.
func (j *job) spoolAll(s *step, rows targets.Rows, rerun *rerun) error {
	g := j.gather(s, j.dir.NewRows(s.file("rows")))
	defer g.keys.close()
	if rerun.skipping() {
		rows = s.digesting(rows)
	}
	if err := targets.Each(rerun.filter(s, rows), g.add); err != nil {
		return err
	}
	err := g.into(s)
	if !rerun.skipping() { // the batches hold every row, so none need be hashed twice
		for _, sum := range s.sums {
			s.digest = s.digest.plus(sum)
		}
	}
	return err
}

// rehearse takes the rows of a dry run.
func (j *job) rehearse(s *step, rows targets.Rows) error {
	keys := j.newKeys(s)
	defer keys.close()
	meter, metered := s.plan.(targets.Metered)
	err := targets.Each(rows, func(b *targets.Batch) error {
		for row := 0; metered && row < b.Len(); row++ {
			s.written.Units += meter.Units(b, row)
		}
		return keys.add(b)
	})
	if err == nil {
		_, err = keys.resolve()
	}
	return err
}
