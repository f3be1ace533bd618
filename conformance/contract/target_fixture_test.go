package contract

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

// caseTime ends a case that hangs.
const caseTime = 2 * time.Minute

// direct is one case's hold on a target. It plays the engine's part.
type direct struct {
	t       *testing.T
	ctx     context.Context
	backend *backend.Backend
	target  targets.Target
	// One of these two is the target.
	transactional targets.Transactional
	store         targets.PutStore
	load          string // the ID of the case's transactions
}

func newDirect(t *testing.T, b *backend.Backend, target targets.Target) *direct {
	ctx, cancel := context.WithTimeout(context.Background(), caseTime)
	d := &direct{t: t, ctx: ctx, backend: b, target: target, load: rig.Unique("load")}
	d.transactional, _ = target.(targets.Transactional)
	d.store, _ = target.(targets.PutStore)
	rig.Cleanup(t, func() error {
		defer cancel()
		return target.Unmark(ctx, []string{d.load})
	})
	return d
}

// table is a table as the test defined it, and as the target describes it.
type table struct {
	def backend.Table
	*targets.Table
	// columns are what a load of every column has.
	columns []targets.Column
}

var valueTypes = map[backend.Type]value.Type{
	backend.Integer:     {Kind: value.Int4},
	backend.Bigint:      {Kind: value.Int8},
	backend.Text:        {Kind: value.Text},
	backend.Varchar:     {Kind: value.Varchar, Length: 40},
	backend.Boolean:     {Kind: value.Bool},
	backend.Numeric:     {Kind: value.Numeric, Precision: 12, Scale: 2},
	backend.Double:      {Kind: value.Float8},
	backend.Date:        {Kind: value.Date},
	backend.Timestamp:   {Kind: value.Timestamp},
	backend.Timestamptz: {Kind: value.TimestampTZ},
	backend.UUID:        {Kind: value.UUID},
	backend.Bytea:       {Kind: value.Bytea},
	backend.JSONB:       {Kind: value.JSONB},
}

// create makes a table natively, and loads the given rows.
func (d *direct) create(def backend.Table, rows ...string) table {
	d.t.Helper()
	tb := d.describe(d.backend.CreateTable(d.t, def))
	if len(rows) > 0 {
		d.write(d.plan(tb, targets.ConflictError), rows...)
	}
	return tb
}

func (d *direct) describe(def backend.Table) table {
	d.t.Helper()
	described, err := d.target.Describe(d.ctx, targets.Name{Table: def.Name})
	must(d.t, err)
	tb := table{def: def, Table: described, columns: described.Stored()}
	if d.target.Traits().Schemaless {
		tb.columns = nil
		for _, c := range def.Columns {
			tb.columns = append(tb.columns, targets.Column{Name: c.Name, Type: valueTypes[c.Type]})
		}
	}
	return tb
}

// pick returns the named columns, or all of them.
func (tb table) pick(names ...string) []targets.Column {
	if len(names) == 0 {
		return tb.columns
	}
	picked := make([]targets.Column, len(names))
	for i, name := range names {
		picked[i] = tb.columns[targets.FindColumn(tb.columns, name)]
	}
	return picked
}

func (tb table) query() targets.Query { return targets.Query{Table: tb.Table, Columns: tb.columns} }

func (d *direct) plan(tb table, onConflict targets.Conflict, columns ...string) targets.Plan {
	d.t.Helper()
	plan, err := d.target.Plan(targets.Spec{Table: tb.Table, Columns: tb.pick(columns...), OnConflict: onConflict})
	must(d.t, err)
	return plan
}

// batch parses rows, numbers their lines from firstLine, and has the plan check them.
func (d *direct) batch(plan targets.Plan, firstLine int, rows ...string) *targets.Batch {
	d.t.Helper()
	columns := plan.Columns()
	b := new(targets.Batch)
	b.Reset(len(columns))
	for i, row := range rows {
		for j, field := range strings.Split(row, "|") {
			if field == backend.Null {
				b.AddNull()
			} else {
				b.Add(d.canonical(columns[j].Type, field))
			}
		}
		b.EndRow(int64(firstLine + i))
		must(d.t, plan.Check(b, i))
	}
	return b
}

func (d *direct) canonical(typ value.Type, text string) []byte {
	d.t.Helper()
	canonical, err := value.NewParser(typ, &value.Settings{}).Text([]byte{}, []byte(text))
	must(d.t, err)
	return canonical
}

// begin starts a transaction that is rolled back when the case ends, if it is still open.
func (d *direct) begin() targets.Tx {
	d.t.Helper()
	tx, err := d.open()
	must(d.t, err)
	d.t.Cleanup(tx.Rollback)
	return tx
}

func (d *direct) open() (targets.Tx, error) {
	if d.store != nil {
		return puts{PutStore: d.store, opts: d.putOptions()}, nil
	}
	return d.transactional.Begin(d.ctx, targets.TxOptions{Load: d.load})
}

func (d *direct) putOptions() targets.PutOptions { return targets.PutOptions{Load: d.load} }

// puts lets a PutStore go through the cases that need nothing of a transaction.
type puts struct {
	targets.PutStore
	opts targets.PutOptions
}

func (p puts) Write(ctx context.Context, plan targets.Plan, rows targets.Rows) (targets.Written, error) {
	return p.Put(ctx, plan, rows, p.opts)
}

func (p puts) Delete(ctx context.Context, q targets.Query) (n int64, err error) {
	images, err := p.Plan(targets.Spec{Table: q.Table, Image: true})
	if err != nil {
		return 0, err
	}
	q.Image = true
	err = p.Scan(ctx, q, func(b *targets.Batch) error {
		n += int64(b.Len())
		return p.Remove(ctx, images, b, p.opts)
	})
	return n, err
}

func (puts) Mark(context.Context, targets.Marker) error { return nil }
func (puts) Commit(context.Context) error               { return nil }
func (puts) Rollback()                                  {}

// try does work in a transaction of its own, and returns the first error up to the commit's.
func (d *direct) try(work func(targets.Tx) error) error {
	tx, err := d.open()
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit(d.ctx)
}

func (d *direct) tryWrite(plan targets.Plan, batches ...*targets.Batch) (written targets.Written, err error) {
	err = d.try(func(tx targets.Tx) (err error) {
		written, err = tx.Write(d.ctx, plan, targets.RowsOf(batches...))
		return err
	})
	return written, err
}

// write commits rows.
func (d *direct) write(plan targets.Plan, rows ...string) {
	d.t.Helper()
	_, err := d.tryWrite(plan, d.batch(plan, 1, rows...))
	must(d.t, err)
}

// writeIn adds rows to an open transaction.
func (d *direct) writeIn(tx targets.Tx, plan targets.Plan, rows ...string) {
	d.t.Helper()
	_, err := tx.Write(d.ctx, plan, targets.RowsOf(d.batch(plan, 1, rows...)))
	must(d.t, err)
}

// scan returns the rows that a query finds, in the form of backend.Rows.
func (d *direct) scan(tx targets.Tx, tb table, q targets.Query) []string {
	d.t.Helper()
	var rows []string
	must(d.t, tx.Scan(d.ctx, q, func(b *targets.Batch) error {
		for row := range b.Len() {
			rows = append(rows, d.format(tb, q.Columns, b, row))
			wantEqual(d.t, "line of a scanned row", b.Lines[row], int64(len(rows)))
		}
		return nil
	}))
	return rows
}

func (d *direct) format(tb table, columns []targets.Column, b *targets.Batch, row int) string {
	fields := make([]string, b.Width)
	for i := range fields {
		field, null := b.Field(row, i)
		if null {
			fields[i] = backend.Null
			continue
		}
		at := slices.IndexFunc(tb.def.Columns, func(c backend.Column) bool { return strings.EqualFold(c.Name, columns[i].Name) })
		var err error
		if fields[i], err = backend.Normalize(tb.def.Columns[at].Type, string(field)); err != nil {
			d.t.Errorf("column %s: %v", columns[i].Name, err)
		}
	}
	return strings.Join(fields, "|")
}

func (d *direct) count(tx targets.Tx, q targets.Query) int64 {
	d.t.Helper()
	n, err := tx.Count(d.ctx, q)
	must(d.t, err)
	return n
}

func (d *direct) wantStored(tb table, want ...string) {
	d.t.Helper()
	wantStored(d.t, d.backend, tb.def, want...)
}

func (d *direct) wantCode(err error, code string) {
	d.t.Helper()
	if !pgerr.Is(err, code) {
		d.t.Fatalf("got the error %v, want SQLSTATE %s", err, code)
	}
}
