package mirror

import (
	"context"
	"slices"
	"strconv"

	"copyfan/fanout"
	"copyfan/fanout/ingest"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext"
	"copyfan/targets/value"
)

// Rows lends a source to a function. Each call has the same rows, with the same lines.
type Rows func(read func(ingest.Source) error) error

// Load is one statement's rows. Their lines mean nothing to a user, so it reads them again to name a refused one by its key.
func (t *Table) Load(ctx context.Context, txn *fanout.Txn, opts fanout.WriteOptions, rows Rows) error {
	opts.Locate = func(e *pgerr.Error) { e.Line = 0 }
	write, err := txn.Prepare(ctx, t.Table, opts)
	if err != nil {
		return err
	}
	err = rows(func(source ingest.Source) error {
		_, err := write.Run(ctx, source)
		return err
	})
	if !pgerr.IsBadRow(err) || opts.Remove {
		return err
	}
	refusal := pgerr.From(err)
	_ = rows(func(source ingest.Source) error { // failing that, the refusal stands as it is
		return ingest.Drain(source, len(t.Fields), func(b *targets.Batch) error {
			if row := slices.Index(b.Lines, refusal.Line); row >= 0 {
				refusal = refusal.WithLine(0).WithMoreDetail("The row has %s.", t.FormatKey(b, row))
			}
			return nil
		})
	})
	return err
}

// FormatKey quotes text, so that no value can pass for another line of a report.
func (t *Table) FormatKey(b *targets.Batch, row int) string {
	return sqltext.List(t.KeyAt, func(i int) string {
		column := t.Fields[i]
		switch field, null := b.Field(row, i); {
		case null:
			return column.Name + "=NULL"
		case column.Type.Is(value.Int2, value.Int4, value.Int8):
			return column.Name + "=" + string(field)
		default:
			return column.Name + "=" + strconv.Quote(pgerr.Excerpt(field))
		}
	})
}
