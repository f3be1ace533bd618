package pgfamily

import (
	"bytes"
	"context"
	"encoding/hex"
	"strconv"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Plan is a targets.Plan with no checks of its own.
type Plan struct {
	targets.ColumnPlan
	declared targets.ColumnPlan // the same, with the declared types of columns that are stored as text
}

// AppendKey implements targets.Plan.
func (p *Plan) AppendKey(dst []byte, b *targets.Batch, row int) []byte {
	return p.declared.AppendKey(dst, b, row)
}

// Check implements targets.Plan.
func (*Plan) Check(*targets.Batch, int) error { return nil }

// Delete implements targets.Tx for a target with no Traits.MaxTxRows.
func (tx *Tx) Delete(ctx context.Context, q targets.Query) (int64, error) {
	return tx.Modify(ctx, "DELETE"+tx.db.opts.Dialect.From(q))
}

// Count implements targets.Tx.
func (tx *Tx) Count(ctx context.Context, q targets.Query) (int64, error) {
	return Number(ctx, tx, tx.db.opts.Dialect.Count(q))
}

// Number runs a query that gives one integer.
func Number(ctx context.Context, r Runner, sql string) (n int64, err error) {
	err = r.Stream(ctx, sql, func(row [][]byte) error {
		n, err = strconv.ParseInt(string(row[0]), 10, 64)
		return err
	})
	return n, err
}

// Scan implements targets.Tx for a server that prints values in canonical form.
func (tx *Tx) Scan(ctx context.Context, q targets.Query, emit func(*targets.Batch) error) error {
	dialect := tx.db.opts.Dialect
	out := NewCollector(ScanColumns(q), emit)
	list := dialect.Columns(out.columns)
	if list == "" {
		list = "1"
	}
	if err := tx.Stream(ctx, dialect.Select(list, q), out.Add); err != nil {
		return err
	}
	return out.Flush()
}

// ScanColumns are the columns that a Scan returns.
func ScanColumns(q targets.Query) []targets.Column {
	if q.Image {
		return q.Table.Image()
	}
	return q.Columns
}

// Collector gathers the rows of a query into batches.
type Collector struct {
	Rows int64 // added so far

	columns []targets.Column
	emit    func(*targets.Batch) error
	batch   targets.Batch
}

// NewCollector returns a Collector for rows that begin with the given columns.
func NewCollector(columns []targets.Column, emit func(*targets.Batch) error) *Collector {
	return &Collector{columns: columns, emit: emit, batch: targets.Batch{Width: len(columns)}}
}

// EmitAt sets the size at which a batch is full.
func (c *Collector) EmitAt(bytes int) { c.batch.Limit = bytes }

// Add takes a row as PostgreSQL prints it, and emits the batch if that fills it.
func (c *Collector) Add(row [][]byte) error {
	b := &c.batch
	for i := range c.columns {
		if row[i] == nil {
			b.AddNull()
			continue
		}
		var err error
		if b.Data, err = AppendCanonical(b.Data, &c.columns[i], row[i]); err != nil {
			return err
		}
		b.EndField()
	}
	c.Rows++
	b.EndRow(c.Rows)
	if b.Full() {
		return c.Flush()
	}
	return nil
}

// Flush emits the rows that are left.
func (c *Collector) Flush() error {
	if c.batch.Len() == 0 {
		return nil
	}
	defer c.batch.Reset(len(c.columns))
	return c.emit(&c.batch)
}

// AppendCanonical appends the canonical form of a value that the server printed.
func AppendCanonical(dst []byte, column *targets.Column, printed []byte) ([]byte, error) {
	if !column.Type.Is(value.Bytea) {
		return append(dst, printed...), nil
	}
	digits, isHex := bytes.CutPrefix(printed, []byte(`\x`))
	dst, err := hex.AppendDecode(dst, digits)
	if err != nil || !isHex {
		return dst, pgerr.New(pgerr.FeatureNotSupported, "the target does not print column %q in hex", column.Name).
			WithHint("Set its bytea_output to hex.")
	}
	return dst, nil
}
