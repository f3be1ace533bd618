package redshift

import (
	"context"
	"fmt"
	"strings"

	"copyfan/targets"
	"copyfan/targets/sqltext"
)

// Preview implements targets.Previewer.
func (*Target) Preview(ctx context.Context, change targets.Change) (*targets.Table, error) {
	switch c := change.(type) {
	case targets.CreateIndex, targets.AddForeignKey, targets.DropConstraint, targets.SetCounter:
		return nil, new(transaction).Apply(ctx, change) // which has no connection, and only words the refusal
	case targets.CreateTable:
		c = c.Unambiguous()
		table := &targets.Table{Name: c.Table, Key: c.Key}
		for _, def := range c.Columns {
			name, sizes, _ := strings.Cut(strings.Replace(storedAs(def.Type), "varchar", "character varying", 1), "(")
			var size, scale int
			_, _ = fmt.Sscanf(sizes, "%d,%d", &size, &scale) // as many as there are
			stored, maxBytes := catalogType(name, size, size, scale)
			column := def.Column(stored)
			column.MaxBytes = maxBytes
			declaration{Memo: sqltext.Memo{Type: def.Type}}.declare(&column)
			table.Columns = append(table.Columns, column)
		}
		_, err := createTable(c)
		return table, err
	}
	return nil, nil
}
