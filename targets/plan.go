package targets

import (
	"io"
	"slices"

	"copyfan/targets/value"
)

// Conflict says what happens to a row whose key is already taken.
type Conflict string

// The values of on_conflict.
const (
	ConflictError  Conflict = "error"  // fail with 23505
	ConflictSkip   Conflict = "skip"   // keep the existing or first row
	ConflictUpdate Conflict = "update" // keep the last row; on SQL targets, columns left out keep their values
)

// Verify is how much of a load is read back before it counts as done.
type Verify string

// The values of verify.
const (
	VerifyOff   Verify = "off"
	VerifyCount Verify = "count"
	VerifyFull  Verify = "full"
)

// Spec says what a load will write.
type Spec struct {
	Table *Table
	// Step tells this write from the others of the same TxOptions.Load.
	Step int
	// Columns are the fields of each row, in order: columns of Table with values of their
	// Type or, for a schemaless table, the client's columns. Those left out take their default.
	Columns    []Column
	OnConflict Conflict
	// UpdateColumns, when set, are the only columns that ConflictUpdate changes in an existing row.
	UpdateColumns []string
	// Set gives some of those a constant, in place of the new row's value. A row whose key is free never gets it.
	Set []Assignment
	// KeyOnly has ConflictSkip refuse a row that clashes in another unique key, and not in the table's.
	KeyOnly bool
	// Taken promises that the key of every row is in the table, so that the target need not look.
	Taken bool
	// Picks is set when the rows only name stored ones by their keys, so that a column which is left out needs no value.
	Picks bool
	// Image asks for a plan that writes back exactly what Scan reads with Query.Image.
	// Columns is ignored: the plan chooses them, and only those of the key need hold canonical values.
	Image   bool
	Options Options
}

// Assignment is a canonical value for a column.
type Assignment struct {
	Column Column `json:"column"`
	Value  []byte `json:"value,omitempty"`
	Null   bool   `json:"null,omitempty"`
	// Function names the one that gave the value, if it takes no argument.
	Function string `json:"-"`
}

// Sets reports whether Set has a constant for the column.
func (s *Spec) Sets(column string) bool {
	return slices.ContainsFunc(s.Set, func(a Assignment) bool { return a.Column.Name == column })
}

// Options are a route's settings that only some targets act on.
type Options struct {
	Keys          map[string]string `json:"keys,omitempty"`            // attribute to template, such as "ORDER#{id}"
	MaxWriteUnits int               `json:"max_write_units,omitempty"` // a second; 0 is unlimited
	BulkImport    bool              `json:"bulk_import,omitempty"`     // one Put gets the whole load, for the service's import from S3
	SoleWriter    bool              `json:"sole_writer,omitempty"`     // no other program writes the table, so puts need no condition
	Analyze       bool              `json:"analyze,omitempty"`         // after the load commits
	Vacuum        bool              `json:"vacuum,omitempty"`          // after the load commits
}

// Plan is a load prepared for one table. It is safe for concurrent use.
type Plan interface {
	// Columns are the fields of each row that the plan takes.
	Columns() []Column
	// Check refuses a row that the target would refuse or change, naming the column.
	// The engine has checked Type, NotNull and MaxBytes, and adds the line.
	Check(b *Batch, row int) error
	// Keyed reports whether each row carries the table's whole key, or its RowID.
	Keyed() bool
	// AppendKey appends a keyed row's key, such that equal keys give equal bytes.
	AppendKey(dst []byte, b *Batch, row int) []byte
}

// Metered is a Plan whose target bills by the write.
type Metered interface {
	// Units estimates the write units that a row takes.
	Units(b *Batch, row int) float64
}

// Rows is a stream of batches.
type Rows interface {
	// Next returns a batch that is not empty, or io.EOF. The batch is read-only, and lives
	// until the next call. Next waits for a client, so it can block for long.
	Next() (*Batch, error)
}

// Written is the outcome of a Write.
type Written struct {
	Skipped int64   // rows that ConflictSkip left out
	Dropped int64   // rows that a trigger left out, or sent elsewhere
	Units   float64 // write units consumed, where the target reports them
}

// Add adds the outcome of another Write.
func (w *Written) Add(more Written) {
	w.Skipped, w.Dropped, w.Units = w.Skipped+more.Skipped, w.Dropped+more.Dropped, w.Units+more.Units
}

// Each calls do for every batch of a stream.
func Each(rows Rows, do func(*Batch) error) error {
	for {
		b, err := rows.Next()
		if err == io.EOF {
			return nil
		}
		if err == nil {
			err = do(b)
		}
		if err != nil {
			return err
		}
	}
}

// RowsOf returns a stream of batches that are already in memory.
func RowsOf(batches ...*Batch) Rows { return &heldRows{batches} }

type heldRows struct{ rest []*Batch }

func (h *heldRows) Next() (*Batch, error) {
	for len(h.rest) > 0 {
		b := h.rest[0]
		h.rest = h.rest[1:]
		if b.Len() > 0 {
			return b, nil
		}
	}
	return nil, io.EOF
}

// ColumnPlan is the part of a Plan that every table with columns shares. Targets embed it.
type ColumnPlan struct {
	Spec
	Key []int // where the key's columns are in a row; nil when the rows are not keyed
}

// NewColumnPlan resolves the spec's columns and key.
func NewColumnPlan(spec Spec) ColumnPlan {
	if spec.Image {
		spec.Columns = spec.Table.Image()
	}
	p := ColumnPlan{Spec: spec, Key: spec.Table.KeyIn(spec.Columns)}
	if id := spec.Table.RowID; id != nil && FindColumn(spec.Columns, id.Name) >= 0 {
		p.Key = []int{FindColumn(spec.Columns, id.Name)}
	}
	return p
}

// Base returns the ColumnPlan that a target's plan embeds.
func (p *ColumnPlan) Base() *ColumnPlan { return p }

// Columns implements Plan.
func (p *ColumnPlan) Columns() []Column { return p.Spec.Columns }

// Keyed implements Plan.
func (p *ColumnPlan) Keyed() bool { return p.Key != nil }

// AppendKey implements Plan.
func (p *ColumnPlan) AppendKey(dst []byte, b *Batch, row int) []byte {
	for i, column := range p.Key {
		start := len(dst)
		field, _ := b.Field(row, column)
		dst = value.AppendKey(dst, &p.Spec.Columns[column].Type, field)
		if i < len(p.Key)-1 {
			// The length keeps ("ab", "c") apart from ("a", "bc").
			n := len(dst) - start
			dst = append(dst, byte(n>>24), byte(n>>16), byte(n>>8), byte(n))
		}
	}
	return dst
}
