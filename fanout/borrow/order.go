package borrow

import (
	"bytes"
	"cmp"
	"slices"

	"copyfan/fanout/ingest"
	"copyfan/fanout/schema"
	"copyfan/targets"
	"copyfan/targets/value"
)

// PostgreSQL reads a table in the order of its loading, and scripts number rows by that. Targets that spread rows by a hash or a random ID lose it.

// sortedBytes is how much is put in order at a time. It bounds the memory, so a larger table is ordered only in parts.
const sortedBytes = 16 << 20

// A sorter holds rows back, each with a rank that grows with the time of its loading.
type sorter struct {
	column targets.Column
	rank   func(field []byte) []byte
	emit   func(*targets.Batch) error

	rows, ranks targets.Batch
}

// newSorter returns nil where the target's own order is as near as any.
func newSorter(first schema.Stored, emit func(*targets.Batch) error) *sorter {
	s := &sorter{emit: emit, ranks: targets.Batch{Width: 1}}
	switch key := first.Identity(); {
	case first.RowID != nil:
		s.column, s.rank = *first.RowID, ingest.RankOfRowID
	case first.Link.Store != nil && len(key) == 1 && key[0].Type.Is(value.Int2, value.Int4, value.Int8, value.Numeric):
		s.column, s.rank = key[0], func(number []byte) []byte { return number }
	default:
		return nil
	}
	return s
}

// add takes rows, and the same rows as they were read, which have the sorter's column at a position.
func (s *sorter) add(rows, read *targets.Batch, at int) error {
	s.rows.Width = rows.Width
	s.rows.AddRows(rows, 0, rows.Len())
	for row := range read.Len() {
		field, _ := read.Field(row, at)
		s.ranks.Add(s.rank(field))
		s.ranks.EndRow(0)
	}
	if s.rows.Size()+s.ranks.Size() < sortedBytes {
		return nil
	}
	return s.flush()
}

func (s *sorter) flush() error {
	order := make([]int, s.rows.Len())
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int {
		a, _ := s.ranks.Field(i, 0)
		b, _ := s.ranks.Field(j, 0)
		return cmp.Or(len(a)-len(b), bytes.Compare(a, b), i-j) // a longer number is a larger one
	})
	out := &targets.Batch{Width: s.rows.Width}
	for n, row := range order {
		if out.AddRows(&s.rows, row, row+1); out.Full() || n == len(order)-1 {
			if err := s.emit(out); err != nil {
				return err
			}
			out.Reset(out.Width)
		}
	}
	s.rows.Reset(s.rows.Width)
	s.ranks.Reset(1)
	return nil
}
