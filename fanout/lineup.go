package fanout

import (
	"io"

	"copyfan/targets"
)

// A lineUp takes out of the input the batches that an earlier load left. It finds them
// by their sums, in order, so lines between them may be changed, added or removed.
type lineUp struct {
	load    string
	keyless bool
	batches []batchNote // not yet met
	// skip is shown the rows of each batch that is met.
	skip func(s *step, b *targets.Batch, from, to int) error
}

func (l *lineUp) over(s *step, rows targets.Rows) targets.Rows {
	return &linedUp{lineUp: l, step: s, rows: rows, sums: []rowSum{{}}}
}

type linedUp struct {
	*lineUp
	step  *step
	rows  targets.Rows
	ended bool
	// held are rows too few to compare with the next batch, and sums[i] is the sum of the first i.
	held       targets.Batch
	sums       []rowSum
	out, spare targets.Batch
}

func (l *linedUp) Next() (*targets.Batch, error) {
	for !l.ended {
		b, err := l.rows.Next()
		switch {
		case err == io.EOF:
			l.ended = true
			if l.held.Len() > 0 {
				return &l.held, nil
			}
		case err != nil, len(l.batches) == 0 && l.held.Len() == 0:
			return b, err
		default:
			if err := l.sift(b); err != nil || l.out.Len() > 0 {
				return &l.out, err
			}
		}
	}
	return nil, io.EOF
}

// sift adds a batch to the held rows, and moves to out those that are in no earlier batch.
func (l *linedUp) sift(b *targets.Batch) error {
	l.held.Width = b.Width
	l.held.AddRows(b, 0, b.Len())
	for row := range b.Len() {
		l.sums = append(l.sums, l.sums[len(l.sums)-1].plus(hashRow(b, row)))
	}
	l.out.Reset(b.Width)
	passed, at := 0, 0
	for len(l.batches) > 0 && at+l.batches[0].rows <= l.held.Len() {
		if next := l.batches[0]; l.sums[at+next.rows].minus(l.sums[at]) == next.sum {
			l.out.AddRows(&l.held, passed, at)
			if err := l.skip(l.step, &l.held, at, at+next.rows); err != nil {
				return err
			}
			at += next.rows
			passed, l.batches = at, l.batches[1:]
		} else {
			at++
		}
	}
	if len(l.batches) == 0 {
		at = l.held.Len()
	}
	l.out.AddRows(&l.held, passed, at)
	l.spare.Reset(b.Width)
	l.spare.AddRows(&l.held, at, l.held.Len())
	l.held, l.spare = l.spare, l.held
	l.sums = append(l.sums[:0], l.sums[at:]...)
	return nil
}
