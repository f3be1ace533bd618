package ingest

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"time"

	"github.com/google/uuid"

	"copyfan/fanout/step"
	"copyfan/targets"
)

// copyfan gives a column its default itself where it has to know the value: so that several targets
// get the same one, so that an undo can find the row, or so that the transaction can read it.

// Values returns n values of one column.
type Values func(n int) (*targets.Batch, error)

// A Filler gives values to the columns that rows lack, and to their fields that hold the DEFAULT marker.
type Filler struct {
	// Columns has one entry for each column of the result, which is nil where DEFAULT is left as it is.
	Columns []Values
}

// fill appends the rows of src to dst, which is as wide as Columns.
func (f *Filler) fill(dst, src *targets.Batch) error {
	drawn, used := make([]*targets.Batch, len(f.Columns)), make([]int, len(f.Columns))
	wanted := make([]int, len(f.Columns))
	for i, end := src.Defaults.Next(0, src.Len()*src.Width), src.Len()*src.Width; i < end; i = src.Defaults.Next(i+1, end) {
		wanted[i%src.Width]++
	}
	for i, values := range f.Columns {
		if i >= src.Width {
			wanted[i] = src.Len()
		}
		if values == nil || wanted[i] == 0 {
			continue
		}
		var err error
		if drawn[i], err = values(wanted[i]); err != nil {
			return err
		}
	}
	for row, line := range src.Lines {
		for i := range f.Columns {
			if drawn[i] != nil && (i >= src.Width || src.Defaults.Has(row*src.Width+i)) {
				dst.AddFrom(drawn[i], used[i], 0)
				used[i]++
			} else {
				dst.AddFrom(src, row, i)
			}
		}
		dst.EndRow(line)
	}
	return nil
}

// Rows fills a stream.
func (f *Filler) Rows(rows targets.Rows) targets.Rows {
	var out targets.Batch
	return step.Map(rows, func(b *targets.Batch) (*targets.Batch, error) {
		out.Reset(len(f.Columns))
		return &out, f.fill(&out, b)
	})
}

// Source fills a source whose rows have so many columns.
func (f *Filler) Source(source Source, width int) Source {
	return &filled{Source: source, filler: f, width: width}
}

type filled struct {
	Source
	filler *Filler
	width  int
	in     targets.Batch
}

func (s *filled) Fill(b *targets.Batch) error {
	s.in.Limit = b.Limit
	s.in.Reset(s.width)
	readErr := s.Source.Fill(&s.in)
	if s.width == b.Width && s.in.Defaults.Empty() {
		*b, s.in = s.in, *b
	} else if err := s.filler.fill(b, &s.in); err != nil {
		return err
	}
	return readErr
}

// Each returns the Values of a function that appends the i'th of them.
func Each(appendValue func(dst []byte, i int) []byte) Values {
	return func(n int) (*targets.Batch, error) {
		b := &targets.Batch{Width: 1}
		for i := range n {
			b.Data = appendValue(b.Data, i)
			b.EndField()
			b.EndRow(0)
		}
		return b, nil
	}
}

// RandomUUIDs are as gen_random_uuid() gives them.
var RandomUUIDs = Each(func(dst []byte, _ int) []byte { return append(dst, uuid.NewString()...) })

// rowIDs differ between batches in a random prefix, and ascend within one, which spares a B-tree.
// Between the two is the batch's time, so that the order of loading can be restored.
func rowIDs(n int) (*targets.Batch, error) {
	id := uuid.New()
	binary.BigEndian.PutUint64(id[4:], uint64(time.Now().UnixNano()))
	prefix := id.String()[:30]
	return Each(func(dst []byte, i int) []byte {
		return hex.AppendEncode(append(dst, prefix...), []byte{byte(i >> 16), byte(i >> 8), byte(i)})
	})(n)
}

// RankOfRowID returns the part of a RowID that grows as rows are loaded.
func RankOfRowID(id []byte) []byte { return id[min(len("01234567-"), len(id)):] }

// AddRowID gives a step the RowID of its table, and returns what adds it to the step's rows.
func AddRowID(s *step.Step) (func(targets.Rows) targets.Rows, error) {
	f := &Filler{Columns: append(make([]Values, len(s.Columns)), rowIDs)}
	wide, err := s.Widened([]targets.Column{*s.Stored.RowID})
	*s = *wide
	return f.Rows, err
}

// Complete spools a batched step's rows anew, with the defaults that its target would have given them.
func (in Intake) Complete(ctx context.Context, s *step.Step) error {
	missing := slices.DeleteFunc(s.Stored.Stored(), func(c targets.Column) bool {
		return !c.HasDefault || targets.FindColumn(s.Columns, c.Name) >= 0
	})
	if s.Delete || s.Spooled == nil || len(missing) == 0 && !s.HasDefaults {
		return nil
	}
	whole, err := s.Widened(missing)
	if err != nil {
		return err
	}
	whole.HasDefaults = false
	f := &Filler{}
	for _, column := range whole.Columns {
		f.Columns = append(f.Columns, drawn(ctx, s, column))
	}
	if err := in.SpoolRows(whole, f.Rows(s.Kept())); err != nil {
		return err
	}
	*s = *whole
	return nil
}

func drawn(ctx context.Context, s *step.Step, column targets.Column) Values {
	return func(n int) (values *targets.Batch, err error) {
		if !column.HasDefault {
			values = &targets.Batch{Width: 1}
			for range n {
				values.AddNull()
				values.EndRow(0)
			}
			return values, nil
		}
		err = s.Link.Read(ctx, func(r targets.Reader) error {
			values, err = r.(targets.Defaulter).Draw(ctx, s.Stored, column, n)
			return err
		})
		return values, err
	}
}
