package ddl

import (
	"slices"

	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/value"
)

// checkNothingAdded refuses to remake a table whose target is known to hold a rule that copyfan did not give it,
// as the new table would store rows that the old one refused.
func checkNothingAdded(c *TableChange) error {
	declared, err := c.Old.Shape.Parsed()
	if err != nil {
		return err
	}
	declaresUnique := slices.ContainsFunc(declared, func(k statement.Constraint) bool { return k.Kind == statement.Unique })
	for _, stored := range c.Was.Stored {
		var added string
		switch {
		case stored.Triggered:
			added = "a trigger"
		case stored.Checked:
			added = "a CHECK constraint"
		case stored.OrderMatters && !declaresUnique && !keyMayMerge(stored):
			added = "a unique key"
		default:
			continue
		}
		return pgerr.Unsupported("this change to "+c.Was.Name+", which was given "+added+" directly in target "+stored.Link.Name,
			"copyfan would have to make the table again, without it. Drop it there, make the change, and add it again.")
	}
	return nil
}

// keyMayMerge reports whether a key's own type could be why OrderMatters is set.
func keyMayMerge(stored schema.Stored) bool {
	return slices.ContainsFunc(stored.Columns, func(c targets.Column) bool {
		return slices.Contains(stored.Key, c.Name) && c.Type.Is(value.Text, value.Varchar, value.Other)
	})
}
