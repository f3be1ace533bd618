package staging

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"copyfan/fanout/spool"
	"copyfan/internal/pgerr"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

const maxColumns = 1600

// Table is a temporary table at one moment.
type Table struct {
	Name     string
	OnCommit statement.OnCommit
	Columns  []targets.Column
	Defaults []Default // one for each column
	Count    int64     // of its rows

	file     *spool.Rows // nil while it is empty
	segments int         // of the file; any after them were rolled back
	// deferred are the columns in which some row waits for the default of a routed table.
	deferred []string
}

// Default fills a column that is left out. At most one field is set.
type Default struct {
	Value   statement.Expr
	Counter *int64 // like a sequence, it does not roll back
	Of      string // the routed table whose default it is, which only its targets know
}

// AddColumn is for a table that is yet to be created.
func (t *Table) AddColumn(c targets.Column, d Default) error {
	switch {
	case slices.ContainsFunc(t.Columns, func(other targets.Column) bool { return other.Name == c.Name }):
		return pgerr.New(pgerr.DuplicateColumn, "column %q specified more than once", c.Name)
	case len(t.Columns) == maxColumns:
		return pgerr.New(pgerr.TooManyColumns, "tables can have at most %d columns", maxColumns)
	}
	t.Columns, t.Defaults = append(t.Columns, c), append(t.Defaults, d)
	return nil
}

func (t *Table) emptied(restart bool) *Table {
	next := &Table{Name: t.Name, OnCommit: t.OnCommit, Columns: t.Columns, Defaults: slices.Clone(t.Defaults)}
	for i, d := range t.Defaults {
		if restart && d.Counter != nil {
			next.Defaults[i].Counter = new(int64)
		}
	}
	return next
}

// PassingDefaults returns the table as it is read for a load into a routed one. Rows that wait for
// that table's default can be read there, in the columns that passes accepts: its target fills them in.
func (t *Table) PassingDefaults(into string, passes func(column string) bool) *Table {
	view := *t
	view.deferred = slices.DeleteFunc(slices.Clone(t.deferred), func(name string) bool {
		return t.Defaults[targets.FindColumn(t.Columns, name)].Of == into && passes(name)
	})
	return &view
}

// Scan reads some columns, of at most limit rows unless that is 0. Each batch lives until emit returns.
func (t *Table) Scan(ctx context.Context, columns []targets.Column, limit int64, emit func(*targets.Batch) error) error {
	at := make([]int, len(columns))
	for i, c := range columns {
		if at[i] = targets.FindColumn(t.Columns, c.Name); slices.Contains(t.deferred, c.Name) {
			return pgerr.Unsupported(fmt.Sprintf("this use of column %q, in which some rows have the default of %s", c.Name, t.Defaults[at[i]].Of),
				"Only the target knows that default. Give the column a value in every row, or insert it only into the same column of that table.")
		}
	}
	var file spool.Reader
	var out targets.Batch
	for segment, rows := 0, int64(0); segment < t.segments && (limit == 0 || rows < limit); segment++ {
		in, err := file.Read(t.file, segment)
		if err != nil {
			return err
		}
		out.Reset(len(at))
		for row := 0; row < in.Len() && (limit == 0 || rows < limit); row++ {
			for _, column := range at {
				out.AddFrom(in, row, column)
			}
			rows++
			out.EndRow(rows)
		}
		if err := errors.Join(ctx.Err(), emit(&out)); err != nil {
			return err
		}
	}
	return nil
}
