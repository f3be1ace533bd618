package fanout

import (
	"math"
	"slices"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

// A check turns the client's rows into one step's, and refuses those that its target
// could not store exactly.
type check struct {
	step    *step
	names   []string      // the client's, for errors
	casts   []*value.Cast // by column; nil when no column needs one
	notNull []int
	bounded []int
	// safeBytes is the least of their bounds. A row that is no longer breaks none.
	safeBytes int
	// missing is a column that is left out, needs a value, and has no default.
	missing  string
	unfilled []unfilledColumn
}

func newCheck(s *step, opts LoadOptions, traits targets.Traits) *check {
	c := &check{step: s, casts: make([]*value.Cast, len(s.Columns)), safeBytes: math.MaxInt}
	for i, column := range s.Columns {
		c.names = append(c.names, opts.Columns[i].Name)
		c.casts[i] = value.NewCast(opts.Columns[i].Type, column.Type)
		if column.NotNull || opts.Columns[i].NotNull {
			c.notNull = append(c.notNull, i)
		}
		if column.MaxBytes > 0 {
			c.bounded, c.safeBytes = append(c.bounded, i), min(c.safeBytes, column.MaxBytes)
		}
	}
	if !slices.ContainsFunc(c.casts, func(cast *value.Cast) bool { return cast != nil }) {
		c.casts = nil
	}
	// A live target says so itself, and may have a trigger that fills the column.
	if (s.Mode != live || opts.DryRun) && !traits.Schemaless {
		for _, column := range s.table.Stored() {
			if column.NotNull && !column.HasDefault && c.missing == "" && targets.FindColumn(s.Columns, column.Name) < 0 {
				c.missing = column.Name
			}
		}
	}
	return c
}

// row checks one row, having appended it to cast if any of its columns needs one.
func (c *check) row(b *targets.Batch, row int, cast *targets.Batch) *pgerr.Error {
	read, readRow := b, row
	var err error
	if c.casts != nil {
		err = c.castRow(cast, b, row)
		b, row = cast, cast.Len()-1
	}
	if err == nil {
		err = c.limits(b, row)
	}
	if err == nil {
		err = c.step.plan.Check(b, row)
	}
	if err == nil {
		return nil
	}
	refusal := pgerr.From(blame(c.step.Place.Target, err)).WithLine(read.Lines[readRow]).WithClass(pgerr.BadRow)
	if i := targets.FindColumn(c.step.Columns, refusal.Column); i >= 0 {
		field, _ := read.Field(readRow, i)
		refusal.Column, refusal.Input = c.names[i], pgerr.Excerpt(field)
	}
	return refusal
}

func (c *check) castRow(dst, src *targets.Batch, row int) error {
	for i, cast := range c.casts {
		if err := addCast(dst, src, row, i, cast); err != nil {
			return pgerr.From(err).WithColumn(c.names[i])
		}
	}
	dst.EndRow(src.Lines[row])
	return nil
}

// addCast appends one field of another batch, through a cast that may be nil.
func addCast(dst, src *targets.Batch, row, column int, cast *value.Cast) error {
	field, null := src.Field(row, column)
	if null || cast == nil {
		dst.AddFrom(src, row, column)
		return nil
	}
	data, err := cast.Append(dst.Data, field)
	if err == nil {
		dst.Data = data
		dst.EndField()
	}
	return err
}

func (c *check) limits(b *targets.Batch, row int) error {
	if len(b.Bytes(row, row+1)) > c.safeBytes {
		if err := c.lengths(b, row); err != nil {
			return err
		}
	}
	if c.missing != "" {
		return c.nullViolation(c.missing)
	}
	if len(b.Nulls) == 0 {
		return nil
	}
	for _, i := range c.notNull {
		if field := row*b.Width + i; b.Nulls.Has(field) && !b.Defaults.Has(field) {
			return c.nullViolation(c.names[i])
		}
	}
	for _, column := range c.unfilled {
		if b.Defaults.Has(row*b.Width + column.at) {
			return column.refusal
		}
	}
	if len(b.Defaults) > 0 && c.step.Mode != live && c.step.Keyed {
		for _, i := range c.step.table.KeyIn(c.step.Columns) {
			if b.Defaults.Has(row*b.Width + i) {
				return pgerr.New(pgerr.IntegrityConstraintViolation, "a load in batches cannot take DEFAULT in a key column").
					WithColumn(c.names[i]).WithHint("Leave the column out of the statement.")
			}
		}
	}
	return nil
}

func (c *check) lengths(b *targets.Batch, row int) error {
	for _, i := range c.bounded {
		if field, _ := b.Field(row, i); len(field) > c.step.Columns[i].MaxBytes {
			return pgerr.New(pgerr.StringDataRightTruncation, "value of %d bytes is too long for a column that holds %d bytes",
				len(field), c.step.Columns[i].MaxBytes).WithColumn(c.names[i])
		}
	}
	return nil
}

func (c *check) nullViolation(column string) error {
	return pgerr.New(pgerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint", column, c.step.Place.Name.Table)
}

func (c *check) rounded() (n int64) {
	for _, cast := range c.casts {
		if cast != nil {
			n += cast.Rounded
		}
	}
	return n
}
