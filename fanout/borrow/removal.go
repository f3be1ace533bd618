package borrow

import (
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"copyfan/fanout/ingest"
	"copyfan/fanout/schema"
	"copyfan/fanout/step"
	"copyfan/targets"
	"copyfan/targets/value"
)

// A Removal is rows that are to go from a table with no key. Rows with one stamp may be spelled
// differently, as 1.5 and 1.50 are. Those spelled as they were named go first, and then any others.
type Removal struct {
	Rows int64
	// Stored are the columns of what Sift and Others return.
	Stored []targets.Column

	table   *schema.Table
	columns []targets.Column
	stamped bool
	prints  *step.Fingerprints
	left    map[int64]int32       // how many rows with each stamp
	spelled map[uint64]int32      // the same, with each spelling
	spared  map[int64]int32       // how many rows Sift has let through, of the stamps that were left
	values  []map[string]struct{} // by column; nil for one that no condition can list
	kept    int64
	row     targets.Batch
	text    []byte
	out     targets.Batch
}

const (
	// A condition lists at most listedValues, each of at most listedBytes.
	listedValues, listedBytes = targets.AmongRows, 200
	maxConditions             = 4
)

// listed are the types that every target can compare.
var listed = []value.Kind{
	value.Bool, value.Int2, value.Int4, value.Int8, value.Text, value.Varchar, value.UUID, value.Date, value.Timestamp, value.TimestampTZ,
}

// NewRemoval reads rows of some columns. With stamped their lines tell which they are, and otherwise their values do.
func NewRemoval(table *schema.Table, columns []targets.Column, stamped bool, source ingest.Source) (*Removal, error) {
	r := &Removal{
		Stored: (&targets.Table{Columns: table.Columns}).Stored(), table: table, columns: columns, stamped: stamped,
		prints: step.NewFingerprints(columns), left: map[int64]int32{}, values: make([]map[string]struct{}, len(columns)),
		spelled: map[uint64]int32{}, spared: map[int64]int32{},
	}
	for i, c := range columns {
		if c.Type.Is(listed...) {
			r.values[i] = map[string]struct{}{}
		}
	}
	return r, ingest.Drain(source, len(columns), func(b *targets.Batch) error {
		for row, stamp := range b.Lines {
			if !stamped {
				stamp = r.prints.Stamp(b, row)
			}
			r.left[stamp]++
			r.spelled[r.spelling(b, row, stamp)]++
			r.Rows++
			r.noteValues(b, row)
		}
		return nil
	})
}

func (r *Removal) noteValues(b *targets.Batch, row int) {
	for i, values := range r.values {
		if values == nil {
			continue
		}
		field, null := b.Field(row, i)
		if values[string(field)] = struct{}{}; null || len(field) > listedBytes || len(values) > listedValues {
			r.values[i] = nil
		}
	}
}

// Conditions hold for all the rows, and for as few others as a few lists of values allow.
func (r *Removal) Conditions() (where []targets.Condition) {
	for i, values := range r.values {
		c := targets.Condition{Column: r.columns[i], Op: targets.In}
		for _, field := range slices.Sorted(maps.Keys(values)) {
			c.Values = append(c.Values, []byte(field))
		}
		if values != nil && r.table.Compares(c) {
			where = append(where, c)
		}
	}
	slices.SortStableFunc(where, func(a, b targets.Condition) int { return len(b.Values) - len(a.Values) })
	return where[:min(len(where), maxConditions)]
}

func (r *Removal) spelling(b *targets.Batch, row int, stamp int64) uint64 {
	r.text = r.text[:0]
	for i := range r.columns {
		field, _ := b.Field(row, i)
		r.text = append(append(r.text, field...), 0)
	}
	return xxh3.HashSeed(r.text, uint64(stamp))
}

// Sift takes borrowed rows, and leaves out those that are spelled as they were named. The rest live until the next call.
func (r *Removal) Sift(b *targets.Batch) *targets.Batch {
	at := func(columns []targets.Column) (at []int) {
		for _, c := range columns {
			at = append(at, targets.FindColumn(r.table.Columns, c.Name))
		}
		return at
	}
	compared, stored := at(r.columns), at(r.Stored)
	r.out.Reset(len(stored))
	for row, stamp := range b.Lines {
		r.row.Reset(len(compared))
		r.row.AddFields(b, row, compared, 0)
		if !r.stamped {
			stamp = r.prints.Stamp(&r.row, 0)
		}
		if r.left[stamp] > 0 {
			if spelling := r.spelling(&r.row, 0, stamp); r.spelled[spelling] > 0 {
				r.spelled[spelling]--
				r.left[stamp]--
				continue
			}
			r.spared[stamp]++
		}
		r.out.AddFields(b, row, stored, stamp)
	}
	return &r.out
}

// AllFound reports whether Sift has met every row.
func (r *Removal) AllFound() bool {
	for stamp, left := range r.left {
		if left > r.spared[stamp] {
			return false
		}
	}
	return true
}

// Others takes all that Sift has returned, once that is done, and returns the rows that stay. They live until the next call.
func (r *Removal) Others(b *targets.Batch) (*targets.Batch, error) {
	r.out.Reset(b.Width)
	for row, stamp := range b.Lines {
		if r.left[stamp] > 0 {
			r.left[stamp]--
			continue
		}
		r.out.AddRows(b, row, row+1)
		r.kept++
		r.out.Lines[r.out.Len()-1] = r.kept
	}
	return &r.out, nil
}
