package fanout

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"copyfan/targets"
)

// A rowSum is the sum of rows' hashes. It identifies rows however they were cut into
// batches, and the sum of any range is the difference of two running sums.
type rowSum struct{ hi, lo uint64 }

func (a rowSum) plus(b rowSum) rowSum  { return rowSum{a.hi + b.hi, a.lo + b.lo} }
func (a rowSum) minus(b rowSum) rowSum { return rowSum{a.hi - b.hi, a.lo - b.lo} }

// hashRow hashes a row's bytes, seeded by the shape of its fields. Markers store sums of these.
func hashRow(b *targets.Batch, row int) rowSum {
	const odd = 0x9e3779b97f4a7c15
	data := b.Bytes(row, row+1)
	first := row * b.Width
	ends := b.Ends[first : first+b.Width]
	var shape uint64
	for _, end := range ends {
		shape = shape*odd + uint64(ends[len(ends)-1]-end)
	}
	shape *= odd
	last := first + b.Width
	for field := b.Nulls.Next(first, last); field < last; field = b.Nulls.Next(field+1, last) {
		shape = (shape ^ uint64(2*(field-first)+1)) * odd
		if b.Defaults.Has(field) {
			shape = (shape ^ uint64(2*(field-first)+2)) * odd
		}
	}
	hash := xxh3.Hash128Seed(data, shape)
	return rowSum{hash.Hi, hash.Lo}
}

func sumRows(b *targets.Batch) (sum rowSum) {
	for row := range b.Len() {
		sum = sum.plus(hashRow(b, row))
	}
	return sum
}

// digesting adds rows to the step's digest as they pass.
func (s *step) digesting(rows targets.Rows) targets.Rows {
	return tap{rows, func(b *targets.Batch) error {
		s.digest = s.digest.plus(sumRows(b))
		return nil
	}}
}

// digest identifies a user's statements and their rows, so that a rerun can be recognised.
// Records store it, so it must not change. updatesLike compares what it leaves out.
func (p *plan) digest(user string) string {
	hash := xxh3.New()
	_, _ = fmt.Fprintf(hash, "%q", user)
	for _, s := range p.Steps {
		_, _ = fmt.Fprintf(hash, "\n%q %t %s %x %x", s.Place, s.Delete, s.OnConflict, s.digest.hi, s.digest.lo)
		for _, c := range s.Columns {
			_, _ = fmt.Fprintf(hash, " %q", c.Name)
		}
		for _, a := range s.Set {
			if a.Function != "" { // a rerun's now() is not the first run's
				a.Value = nil
			}
			_, _ = fmt.Fprintf(hash, " %q %q %t %s", a.Column.Name, a.Value, a.Null, a.Function)
		}
		for _, c := range s.Where {
			_, _ = fmt.Fprintf(hash, " %q %s %q", c.Column.Name, c.Op, c.Values)
		}
	}
	return fmt.Sprintf("%x", hash.Sum128().Bytes())
}

// A batchNote is what a marker says of a written batch.
type batchNote struct {
	rows                int
	firstLine, lastLine int64
	sum                 rowSum
}

const noteFormat = "%d rows, lines %d to %d, sum %x %x"

func noteOn(b *targets.Batch) string { return noteWith(b, sumRows(b)) }

func noteWith(b *targets.Batch, sum rowSum) string {
	return fmt.Sprintf(noteFormat, b.Len(), b.Lines[0], b.Lines[b.Len()-1], sum.hi, sum.lo)
}

// noteOnSpooled is noteOn for a spooled batch, which was summed as it was cut unless rows have been dropped since.
func (s *step) noteOnSpooled(b *targets.Batch, i int) string {
	if i < len(s.sums) && len(s.dropped) == 0 {
		return noteWith(b, s.sums[i])
	}
	return noteOn(b)
}

func readNote(text string) (n batchNote, ok bool) {
	_, err := fmt.Sscanf(text, noteFormat, &n.rows, &n.firstLine, &n.lastLine, &n.sum.hi, &n.sum.lo)
	return n, err == nil && n.rows > 0
}
