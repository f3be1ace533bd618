// Package mirror is the targets' side of `copyfan migrate` and `copyfan diff`: a routed table that
// should hold a source's rows, and the ordinary loads that bring it there.
package mirror

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"copyfan/fanout"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/router"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Store is the routed tables of one database.
type Store struct {
	scope.Namespace
	User string // as lists of loads show it
	Warn func(pgerr.Notice)
}

// Do runs work in a transaction, and commits that.
func (s *Store) Do(ctx context.Context, work func(*fanout.Txn) error) error {
	return s.DoThen(ctx, work, func() {})
}

// DoThen is Do, and calls committed while the spool still has the transaction's facts.
func (s *Store) DoThen(ctx context.Context, work func(*fanout.Txn) error, committed func()) error {
	// The engine takes the same rows from the same user for a rerun. Here they never are.
	txn := s.Engine.Begin(fanout.Client{User: s.User + "-" + rand.Text()[:10], Notify: func(n pgerr.Notice) {
		if n.Warning {
			s.Warn(n)
		}
	}})
	if err := work(txn); err != nil {
		txn.Blame(err)
		_ = txn.Rollback() // nothing is written before the commit that recovery would not take back
		return err
	}
	receipt, err := txn.Commit(ctx)
	if err != nil {
		return err
	}
	if committed(); receipt != nil {
		receipt.Answered(heard{})
	}
	return nil
}

type heard struct{}

func (heard) Arrived() (arrived, known bool) { return true, true }

// Locate returns where a table's rows go, all or nothing whatever its route says.
func (s *Store) Locate(schemaName, table string) (schema.Destination, error) {
	routed := s.Routes.Resolve(schemaName, table, nil)
	if routed == nil {
		return schema.Destination{}, fmt.Errorf("no route matches %s.%s", schemaName, table)
	}
	return s.Destination(routed[0], router.Atomic), nil
}

// Table is a routed table, with the form of the rows that it is given.
type Table struct {
	*schema.Table
	Fields []targets.Column
	// KeyAt are the fields that tell rows apart. With no key, they are all.
	KeyAt []int
	Keyed bool
}

// NewTable takes the key that the rows have where they come from, if any.
func NewTable(stored *schema.Table, fields []targets.Column, key []string) *Table {
	t := &Table{Table: stored, Fields: fields}
	if stored.RowKey() != nil {
		key = stored.Key
	}
	t.KeyAt = (&targets.Table{Key: key}).KeyIn(fields)
	if t.Keyed = t.KeyAt != nil; !t.Keyed {
		for i := range fields {
			t.KeyAt = append(t.KeyAt, i)
		}
	}
	return t
}

// KeyFields are the fields of KeyAt.
func (t *Table) KeyFields() (key []targets.Column) {
	for _, i := range t.KeyAt {
		key = append(key, t.Fields[i])
	}
	return key
}

// In returns the table in the i'th of its targets alone.
func (t *Table) In(i int) *Table {
	narrow, stored := *t, *t.Table
	stored.Stored, stored.Places = stored.Stored[i:i+1], stored.Places[i:i+1]
	narrow.Table = &stored
	return &narrow
}

// Respelled reports for each field whether the table's first target keeps only its worth, and may spell it otherwise: 1.5 for 1.50.
func (t *Table) Respelled() []bool {
	stored := t.Stored[0]
	respelled := make([]bool, len(t.Fields))
	for i, field := range t.Fields {
		if !slices.Contains([]value.Kind{value.Numeric, value.Float4, value.Float8, value.JSON, value.JSONB, value.Char}, field.Type.Kind) {
			continue
		}
		kept := field.Type
		if at := targets.FindColumn(stored.Columns, field.Name); at >= 0 {
			kept = stored.Columns[at].Type
		}
		isPostgres := stored.Link.Schemas && !stored.Link.Stages
		switch {
		case stored.Link.Schemaless, kept.Is(value.JSONB) && !isPostgres:
			respelled[i] = true
		case !kept.Is(value.Text, value.Varchar):
			respelled[i] = kept.String() != field.Type.String()
		}
	}
	return respelled
}

// Scan reads the committed rows of the table's first target, as Fields. A value that its field's type cannot hold exactly is left as it is.
func (t *Table) Scan(ctx context.Context, emit func(*targets.Batch) error) (err error) {
	stored := t.Stored[0]
	q := targets.Query{Table: stored.Table, Keys: stored.Keys}
	if q.Columns, err = stored.ColumnsFor(t.Fields); err != nil {
		return err
	}
	casts := make([]*value.Cast, len(t.Fields))
	for i, field := range t.Fields {
		casts[i] = value.NewCast(q.Columns[i].Type, field.Type)
	}
	if slices.ContainsFunc(casts, func(c *value.Cast) bool { return c != nil }) {
		emit = casting(casts, emit)
	}
	return stored.Link.WithRollback(ctx, "", func(r targets.Reader) error { return r.Scan(ctx, q, emit) })
}

func casting(casts []*value.Cast, emit func(*targets.Batch) error) func(*targets.Batch) error {
	var out targets.Batch
	return func(b *targets.Batch) error {
		out.Reset(b.Width)
		for row, line := range b.Lines {
			for i, cast := range casts {
				field, null := b.Field(row, i)
				if null || cast == nil {
					out.AddFrom(b, row, i)
					continue
				}
				cast.Rounded = 0
				if data, err := cast.Append(out.Data, field); err == nil && cast.Rounded == 0 {
					out.Data = data
					out.EndField()
				} else {
					out.Add(field)
				}
			}
			out.EndRow(line)
		}
		return emit(&out)
	}
}
