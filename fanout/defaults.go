package fanout

import (
	"context"
	"io"
	"slices"

	"copyfan/targets"
)

// write stores a stream of a step's rows. A field that takes its column's default is
// stored by leaving the column out, so each run of rows with the same such columns is one Write.
func (j *job) write(ctx context.Context, tx targets.Tx, s *step, rows targets.Rows) (total targets.Written, err error) {
	r := &run{rows: rows}
	for r.start() {
		plan := s.plan
		if len(r.omitted) > 0 {
			spec := s.spec()
			spec.Columns = nil
			for i, column := range s.Columns {
				if !slices.Contains(r.omitted, i) {
					spec.Columns = append(spec.Columns, column)
				}
			}
			if plan, err = j.target(s).Plan(spec); err != nil {
				return total, err
			}
		}
		written, err := tx.Write(ctx, plan, r)
		total.Skipped += written.Skipped
		total.Dropped += written.Dropped
		total.Units += written.Units
		if err != nil {
			return total, err
		}
	}
	if r.err == io.EOF {
		return total, nil
	}
	return total, r.err
}

// A run is the rows of a stream for as long as they omit the same columns.
type run struct {
	rows    targets.Rows
	batch   *targets.Batch
	row     int // the next one in batch
	err     error
	omitted []int
	out     targets.Batch
}

// more makes sure that batch has a next row.
func (r *run) more() bool {
	if r.err == nil && (r.batch == nil || r.row == r.batch.Len()) {
		r.batch, r.err = r.rows.Next()
		r.row = 0
	}
	return r.err == nil
}

// start begins a run at the next row.
func (r *run) start() bool {
	if !r.more() {
		return false
	}
	r.omitted = r.defaults(r.omitted[:0])
	return true
}

func (r *run) defaults(columns []int) []int {
	for column := range r.batch.Width {
		if r.batch.Defaults.Has(r.row*r.batch.Width + column) {
			columns = append(columns, column)
		}
	}
	return columns
}

func (r *run) Next() (*targets.Batch, error) {
	if !r.more() {
		return nil, r.err
	}
	b := r.batch
	if r.row == 0 && len(r.omitted) == 0 && b.Defaults.Empty() {
		r.row = b.Len()
		return b, nil
	}
	r.out.Reset(b.Width - len(r.omitted))
	var columns []int
	for ; r.row < b.Len(); r.row++ {
		if columns = r.defaults(columns[:0]); !slices.Equal(columns, r.omitted) {
			break
		}
		for column := range b.Width {
			if !b.Defaults.Has(r.row*b.Width + column) {
				r.out.AddFrom(b, r.row, column)
			}
		}
		r.out.EndRow(b.Lines[r.row])
	}
	if r.out.Len() == 0 {
		return nil, io.EOF
	}
	return &r.out, nil
}
