// Package step is a plan.Step at work: bound to its table, and with its rows in the spool.
package step

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"copyfan/fanout/link"
	"copyfan/fanout/plan"
	"copyfan/fanout/spool"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A Step belongs to one goroutine at a time, but for its Plan and spooled rows, which any may read.
type Step struct {
	plan.Step
	Link   *link.Link
	Stored *targets.Table
	// Plan is for a write's rows, or for those that name a delete's.
	Plan targets.Plan

	Spooled *spool.Rows    // nil if they are not kept
	Dropped targets.Bitmap // by place in Spooled: rows whose key another has
	// Sample is the first few rows of a step that is not spooled.
	Sample *targets.Batch
	// HasDefaults is set when some spooled field holds the DEFAULT marker.
	HasDefaults bool
	// Redrawn is set when copyfan has put defaults in the client's columns, which a rerun's will not equal.
	Redrawn bool
	// Derived is set when its rows were worked out from those that the table held.
	Derived bool

	// Statement is its number among the load's COPYs and INSERTs.
	Statement int
	// Shareable is set when its rows mean the same among those of other statements.
	Shareable bool
	// Emptied is the last step up to this one that deleted every row of its place.
	Emptied *Step
	// Locate, when set, turns a line into a file and its own line.
	Locate   func(*pgerr.Error)
	Verifier Verifier // or nil

	// Repeats counts the rows that skip left out because the input had their key before.
	Repeats int64
	Written targets.Written
}

// A Verifier reads a step's rows back.
type Verifier interface {
	// Expect notes rows on their way to the target.
	Expect(*targets.Batch) error
	// Around runs the step's write, and checks what it did.
	Around(ctx context.Context, reading Reading, write func() error) error
}

// Reading calls a function with something to read the step's table with.
type Reading func(read func(targets.Reader) error) error

// Verified runs the step's write under its verifier, if it has one. That serves only once.
func (s *Step) Verified(ctx context.Context, reading Reading, write func() error) error {
	v := s.Verifier
	if v == nil {
		return write()
	}
	defer func() { s.Verifier = nil }()
	return v.Around(ctx, reading, write)
}

// Skipped counts the rows that on_conflict: skip has left out so far.
func (s *Step) Skipped() int64 { return s.Repeats + s.Written.Skipped }

// Spec is what the step's rows are planned by.
func (s *Step) Spec() targets.Spec {
	if !s.Delete {
		return targets.Spec{
			Table: s.Stored, Step: s.ID, Columns: s.Columns, Options: s.Options,
			OnConflict: s.OnConflict, UpdateColumns: s.UpdateColumns, Set: s.Set, KeyOnly: s.KeyOnly,
		}
	}
	spec := s.ImageSpec()
	if s.Columns != nil {
		spec.Image, spec.Columns, spec.Options.Keys = false, s.Columns, s.Options.Keys
		spec.Picks = true
	}
	return spec
}

// ImageSpec is for whole rows of the step's table, which are put back unless others have taken their keys.
func (s *Step) ImageSpec() targets.Spec {
	options := targets.Options{MaxWriteUnits: s.Options.MaxWriteUnits}
	return targets.Spec{Table: s.Stored, Image: true, OnConflict: targets.ConflictSkip, Options: options}
}

// Bind has the step's target plan it.
func (s *Step) Bind(table *targets.Table) (err error) {
	s.Stored, s.NoRollback = table, table.NoRollback
	s.Plan, err = s.Link.Target.Plan(s.Spec())
	return s.Link.Wrap(err)
}

// Widened returns a copy of a write whose rows have further columns, which copyfan fills.
// An update still changes only those that it had, where the target can keep the others.
func (s *Step) Widened(filled []targets.Column) (*Step, error) {
	wide := *s
	wide.Columns, wide.Filled = slices.Concat(s.Columns, filled), s.Filled+len(filled)
	if s.OnConflict == targets.ConflictUpdate && s.UpdateColumns == nil && s.Link.Store == nil && len(filled) > 0 {
		for _, c := range s.Columns {
			wide.UpdateColumns = append(wide.UpdateColumns, c.Name)
		}
	}
	return &wide, wide.Bind(s.Stored)
}

// Query picks the rows that a delete removes, or those of a write's route.
func (s *Step) Query() targets.Query {
	return targets.Query{Table: s.Stored, Where: s.Where, Truncate: s.Truncate, Keys: s.Options.Keys}
}

// Ordered reports whether the step's batches must land one after another.
func (s *Step) Ordered() bool {
	t := s.Stored
	resolves := !s.Delete && s.OnConflict != targets.ConflictError
	return t.SelfReferring || t.Triggered || t.NoRollback || resolves && t.OrderMatters
}

// LeavesCounter reports whether the step's target may number its rows.
func (s *Step) LeavesCounter() bool {
	return !s.Delete && slices.ContainsFunc(s.Stored.Columns, func(c targets.Column) bool {
		return c.MayCount() && targets.FindColumn(s.Columns, c.Name) < 0
	})
}

// Empties reports whether s, which may be nil, deletes every row of the route that write loads.
func (s *Step) Empties(write *Step) bool {
	return s != nil && s.DeletesAll() && (len(s.Options.Keys) == 0 || maps.Equal(s.Options.Keys, write.Options.Keys))
}

// DeletedForGood reports whether the step has removed rows that no rollback brings back.
func (s *Step) DeletedForGood() bool { return s.Delete && s.NoRollback && s.Rows > 0 }

// CheckDeleted refuses a delete that has found more rows than its client was told of.
func (s *Step) CheckDeleted(found int64) error {
	if !s.Counted || found <= s.Rows {
		return nil
	}
	return s.MustRunAgain("others have added rows to %s that this transaction's DELETE would remove").
		WithDetail("It matched %s, and now matches %d.", pgerr.Count(s.Rows, "row", "rows"), found)
}

// CheckExpected refuses a step that has met rows with another sum of stamps than those that were borrowed.
func (s *Step) CheckExpected(sum int64) error {
	if sum == s.Expects.Sum {
		return nil
	}
	return Changed(s.Table)
}

// Changed is the error for rows that are not as they were borrowed.
func Changed(table string) error {
	const format = "could not serialize access to %s: another program has changed rows that this transaction changes"
	return (&Step{Step: plan.Step{Table: table}}).MustRunAgain(format)
}

// MustRunAgain is the error for a step whose table others have changed. The format takes the table's name.
func (s *Step) MustRunAgain(format string) *pgerr.Error {
	return pgerr.New(pgerr.SerializationFailure, format, s.Table).WithClass(pgerr.Fatal).WithHint("Run the transaction again.")
}

// CannotRollBack is the error for a step that is no stream, in a table whose storage engine keeps every write.
func (s *Step) CannotRollBack() error {
	return s.Link.Wrap(pgerr.New(pgerr.FeatureNotSupported, "table %q uses a storage engine that cannot roll back", s.Place.Name).
		WithHint("Change the table's engine, or set commit: stream in its route to accept that a failed load leaves rows."))
}

// DuplicateKey is the error for a line whose key is taken.
func (s *Step) DuplicateKey(line int64) *pgerr.Error {
	return pgerr.New(pgerr.UniqueViolation, "duplicate key value violates the primary key of %q", s.Place.Name).WithLine(line).
		WithHint("Remove the row, or set on_conflict to skip or update.")
}

// Wrap names the step's target and table in an error. One that comes at the commit
// has no statement to tell the client whose line it means.
func (s *Step) Wrap(err error) error {
	if err == nil {
		return nil
	}
	e := pgerr.From(s.Link.Wrap(err))
	if e.Table != "" && e.Line>>lineBits == 0 && (s.Locate == nil || e.File != "") {
		return e
	}
	_, e.Table, _ = strings.Cut(s.Table, ".")
	if s.Locate != nil {
		s.Locate(e)
	} else if line, statement := splitLine(e.Line); statement != "" {
		e = e.WithLine(line).WithMoreDetail("The row is from the transaction's %s.", statement)
	}
	return e
}

// LineName spells a line of the input, as file:line when it came from files.
func (s *Step) LineName(line int64) string {
	if s.Locate != nil {
		place := pgerr.Error{Line: line}
		s.Locate(&place)
		return fmt.Sprintf("%s:%d", place.File, place.Line)
	}
	if own, statement := splitLine(line); statement != "" {
		return fmt.Sprintf("%d (%s)", own, statement)
	}
	return strconv.FormatInt(line, 10)
}

// lineBits of a line in a coalesced step are the line in its statement, and the rest that statement's number.
const lineBits = 36

// CoalescedLine returns one of the step's lines as a step that takes in its rows must have it.
func (s *Step) CoalescedLine(line int64) int64 {
	return cmp.Or(line>>lineBits, int64(s.Statement))<<lineBits | line
}

func splitLine(line int64) (own int64, statement string) {
	if line>>lineBits == 0 {
		return line, ""
	}
	return line & (1<<lineBits - 1), fmt.Sprintf("COPY or INSERT number %d", line>>lineBits)
}

// Imported stands for a table that a bulk import will create.
func Imported(name targets.Name, columns []targets.Column, key []string) *targets.Table {
	return &targets.Table{Name: name, Columns: columns, Key: key, Missing: true}
}
