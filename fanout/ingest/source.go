// Package ingest takes a statement's rows in: it pumps them from their source through each target's
// checks, cuts them into batches, finds repeated keys, fills in defaults, and coalesces small statements.
package ingest

import (
	"io"

	"copyfan/fanout/memory"
	"copyfan/fanout/spool"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Source gives a statement its rows.
type Source interface {
	// Fill appends rows until the batch is full, or returns io.EOF after the last.
	// With any error, the batch keeps the whole rows before it.
	Fill(b *targets.Batch) error
	// Reject is told of a value that a target cannot hold. It returns nil to have
	// the row skipped, or else the error that ends the statement.
	Reject(err *pgerr.Error) error
	// Rounded counts the values that were rounded to their column's scale.
	Rounded() int64
}

// Observed returns a source that shows each batch to a function.
func Observed(source Source, see func(*targets.Batch)) Source { return observed{source, see} }

type observed struct {
	Source
	see func(*targets.Batch)
}

func (o observed) Fill(b *targets.Batch) error {
	err := o.Source.Fill(b)
	o.see(b)
	return err
}

// Unstamped takes a source whose lines are stamps. It adds those to a sum, and numbers the rows.
func Unstamped(source Source, sum *int64) Source {
	var rows int64
	return Observed(source, func(b *targets.Batch) {
		for i, stamp := range b.Lines {
			rows++
			*sum, b.Lines[i] = *sum+stamp, rows
		}
	})
}

// From returns a source of rows that are known to be good.
func From(rows targets.Rows) Source { return &stream{rows: rows} }

type stream struct {
	rows targets.Rows
	rest *targets.Batch
	from int
}

func (s *stream) Fill(b *targets.Batch) (err error) {
	for !b.Full() {
		for s.rest == nil || s.from == s.rest.Len() {
			if s.rest, err = s.rows.Next(); err != nil {
				return err
			}
			s.from = 0
		}
		b.AddRows(s.rest, s.from, s.from+1)
		s.from++
	}
	return nil
}

func (*stream) Reject(err *pgerr.Error) error { return err }

func (*stream) Rounded() int64 { return 0 }

// Drain shows a source's rows to a function, a batch at a time.
func Drain(source Source, width int, do func(*targets.Batch) error) error {
	for b := (&targets.Batch{}); ; {
		b.Reset(width)
		end := source.Fill(b)
		if b.Len() > 0 {
			if err := do(b); err != nil {
				return err
			}
		}
		if end == io.EOF {
			return nil
		} else if end != nil {
			return end
		}
	}
}

// Intake is where a load keeps the rows that it has taken in.
type Intake struct {
	Dir    *spool.Dir
	Memory *memory.Budget
}
