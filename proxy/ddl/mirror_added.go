package ddl

import (
	"context"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// checkNothingAdded refuses to remake a table whose target holds a rule that copyfan did not give it,
// as the new table would store rows that the old one refused.
func (m *Mirror) checkNothingAdded(ctx context.Context, c *TableChange) error {
	carried, err := c.Old.Shape.definition()
	if err != nil {
		return err
	}
	added, target, err := m.Txn.Catalog.Added(ctx, c.Was.Table, carried)
	if added == "" {
		return err
	}
	return pgerr.Unsupported("this change to "+c.Was.Name+", which was given "+added+" directly in target "+target,
		"copyfan would have to make the table again, without it. Take it away there, make the change, and add it again.")
}

// definition returns what a target may be given of the table. Of a default it tells only that there is one.
func (s *Shape) definition() (d declared.Definition, _ error) {
	for _, c := range s.Columns {
		def := targets.ColumnDef{Name: c.Name, Type: c.Type(), NotNull: c.NotNull}
		if c.Default != "" || c.Sequence != nil {
			def.Default = &targets.Default{Kind: targets.Volatile}
		}
		d.Columns = append(d.Columns, def)
	}
	constraints, err := s.Parsed()
	for _, k := range constraints {
		switch {
		case k.Kind == statement.PrimaryKey:
			d.Key = k.Columns
		case k.Kind == statement.ForeignKey:
			d.Extras = append(d.Extras, declared.Alteration{Kind: declared.AddForeignKey, Columns: k.Columns})
		case k.Kind == statement.Unique && k.Obstacle == "":
			d.Extras = append(d.Extras, declared.Alteration{Kind: declared.AddIndex, Columns: k.Columns, Unique: true})
		}
	}
	return d, err
}
