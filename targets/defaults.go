package targets

import "context"

// Defaulter is a Reader that knows how a table fills the columns that a load leaves out.
type Defaulter interface {
	// Fillings returns one for each column that has a default or a counter.
	Fillings(ctx context.Context, table *Table) ([]Filling, error)
	// Draw returns n rows with the values that a column's default would give next. Every Defaulter can draw one value of a Constant, of Now,
	// and of a counter, without reserving it where that cannot be done. One with Traits.MaxTxRows can draw any number of any default.
	Draw(ctx context.Context, table *Table, column Column, n int) (*Batch, error)
	// Advance moves a counter forward, if need be, so that it gives nothing below next. It is called
	// after rows with the values below were written, and does not wait for other transactions.
	Advance(ctx context.Context, table *Table, column string, next int64) error
}

// Peeker is a Defaulter whose Draw uses a counter's number up.
type Peeker interface {
	// Peek returns the number that Draw would.
	Peek(ctx context.Context, table *Table, column string) (int64, error)
}

// Filling is how a table fills one column.
type Filling struct {
	Column string
	// Kind is Constant for any expression that gives the same value each time.
	Kind DefaultKind
	// Start is the value that a counter begins at.
	Start int64
	// Fixed is set on a counter that SetCounter cannot move, for want of a way or of the right.
	Fixed bool
	// Strides is set on a counter that does not count in ones.
	Strides bool
}
