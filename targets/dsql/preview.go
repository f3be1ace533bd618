package dsql

import (
	"context"
	"slices"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Preview implements targets.Previewer.
func (*Target) Preview(_ context.Context, change targets.Change) (*targets.Table, error) {
	c, creates := change.(targets.CreateTable)
	if !creates {
		return nil, nil
	}
	if len(c.Columns) > maxColumns {
		return nil, pgerr.New(pgerr.TooManyColumns, "tables can have at most %d columns", maxColumns)
	}
	table := &targets.Table{Name: c.Table, Key: c.Key}
	for _, def := range c.Columns {
		column := def.Column(storedType(def, slices.Contains(c.Key, def.Name)))
		if column.Type.Kind != def.Type.Kind || def.Type.Array {
			column.Declared = &def.Type
		}
		applyLimits(&column)
		table.Columns = append(table.Columns, column)
	}
	targets.MarkNamesakes(table.Columns)
	_, err := withRowID(c)
	return table, err
}
