package schema

import (
	"maps"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/targets"
)

// Undeclared reports whether the table's columns are only what its targets' catalogs say.
func (t *Table) Undeclared() bool {
	return t.Declared == nil && !t.adopted && !slices.ContainsFunc(t.Stored, func(stored Stored) bool {
		return slices.ContainsFunc(stored.Columns, isDeclared)
	})
}

// Adopt gives the table the columns of a definition from elsewhere, if there is one.
// A column that only the target has can still be named.
func (t *Table) Adopt(known *targets.Table) {
	if t.adopted = true; known == nil {
		return
	}
	if t.Open && known.Key != nil {
		t.Key = known.Key
	}
	t.Facts = maps.Collect(maps.All(t.Facts)) // never nil
	t.unlisted, t.Columns, t.Open = t.Columns, slices.Clone(known.Columns), false
	targets.MarkNamesakes(t.Columns)
	for i := range t.Columns {
		c := &t.Columns[i]
		if c.Declared != nil {
			c.Type, c.Declared = *c.Declared, nil
		}
		// Only the target fills a column that is left out.
		at := targets.FindColumn(t.unlisted, c.Name)
		filled := at >= 0 && t.unlisted[at].HasDefault
		if c.HasDefault && !c.Generated && !filled {
			t.Facts[declared.UnfilledKey(c.Name, "")] = "only the upstream's copy of the table has its default"
		}
		if c.HasDefault, c.Identity = filled, ""; filled {
			c.Identity = t.unlisted[at].Identity
		}
		c.Generated = c.Generated || at >= 0 && t.unlisted[at].Generated
	}
}
