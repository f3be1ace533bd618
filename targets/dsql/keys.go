package dsql

import (
	"context"
	"strings"

	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/value"
)

// DeleteKeys implements targets.Tx.
func (t *tx) DeleteKeys(ctx context.Context, plan targets.Plan, b *targets.Batch) error {
	_, err := t.deleteRows(ctx, pgfamily.BaseOf(plan), b)
	return t.Settled(err)
}

func (t *tx) deleteRows(ctx context.Context, p *targets.ColumnPlan, b *targets.Batch) (int64, error) {
	if from, ok := fromKeyArray(p, b); ok {
		return t.Modify(ctx, "DELETE"+from)
	}
	return t.DeleteRows(ctx, p, b)
}

// fromKeyArray picks a batch's keys with one array, which the server reads in half the time of
// a list. It serves the usual keys: one column, in a type whose elements need no quotes.
func fromKeyArray(p *targets.ColumnPlan, b *targets.Batch) (from string, ok bool) {
	if len(p.Key) != 1 || b.Len() == 0 || !p.Columns()[p.Key[0]].Type.Is(value.Int2, value.Int4, value.Int8, value.UUID) {
		return "", false
	}
	var elements []byte
	for row := range b.Len() {
		field, _ := b.Field(row, p.Key[0])
		elements = append(append(elements, ','), field...)
	}
	array := pgfamily.Quote("{" + string(elements[1:]) + "}")
	return " FROM " + dialect.Table(p.Table.Name) + " WHERE " + dialect.Idents(p.Table.Key) + " = ANY (" + array + ")", true
}

// takenKeys returns those of a batch's keys that are in the table, as AppendKey gives them.
func (t *tx) takenKeys(ctx context.Context, p *targets.ColumnPlan, b *targets.Batch) (map[string]bool, error) {
	var sql strings.Builder
	head := "SELECT " + dialect.Idents(p.Table.Key)
	if from, ok := fromKeyArray(p, b); ok {
		sql.WriteString(head + from)
	} else {
		for part := range pgfamily.KeyParts(b) {
			sql.WriteString(head + strings.TrimPrefix(dialect.DeleteKeys(p, part), "DELETE") + ";")
		}
	}
	keys, taken := keyPlan(p.Table), make(map[string]bool, b.Len())
	found := pgfamily.NewCollector(keys.Columns(), func(found *targets.Batch) error {
		for row := range found.Len() {
			taken[string(keys.AppendKey(nil, found, row))] = true
		}
		return nil
	})
	if err := t.Stream(ctx, sql.String(), found.Add); err != nil {
		return nil, err
	}
	return taken, found.Flush()
}

// keyPlan is for rows that hold nothing but the table's key.
func keyPlan(table *targets.Table) *targets.ColumnPlan {
	var columns []targets.Column
	for _, i := range table.KeyIn(table.Columns) {
		columns = append(columns, table.Columns[i])
	}
	return new(targets.NewColumnPlan(targets.Spec{Table: table, Columns: columns}))
}
