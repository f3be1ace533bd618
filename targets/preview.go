package targets

import (
	"context"

	"copyfan/targets/value"
)

// Previewer is a Target that can tell what would come of a change, and writes nothing to do so.
// One that is not stores every type as it is declared, and takes every kind of change.
type Previewer interface {
	// Preview gives the refusal that Apply would give whatever the rows are. For a CreateTable it
	// otherwise returns the table as Describe would, and Plan takes that until the name is described again.
	Preview(ctx context.Context, change Change) (*Table, error)
}

// Column returns the column that the definition makes, given the type that stores it.
func (c ColumnDef) Column(stored value.Type) Column {
	return Column{Name: c.Name, Exact: c.Exact, Type: stored, NotNull: c.NotNull, HasDefault: c.Default != nil}
}

// Definition returns what would make the column again, with another default.
func (c Column) Definition(d *Default) ColumnDef {
	return ColumnDef{Name: c.Name, Exact: c.Exact, Type: c.Type, NotNull: c.NotNull, Default: d}
}
