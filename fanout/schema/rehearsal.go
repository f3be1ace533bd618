package schema

import (
	"context"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/fanout/keyset"
	"copyfan/fanout/link"
	"copyfan/fanout/plan"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Rehearsal is the DDL of a dry run, which only its own session sees. It is only
// appended to, so a copy serves as a point to roll back to.
type Rehearsal struct {
	// Keys are those that its statements would have stored.
	Keys keyset.Live

	tables []rehearsedTable
	facts  []declared.Fact
	// detached are the tables that were dropped or lost a constraint, and are taken to refer to no other.
	detached []plan.Place
}

type rehearsedTable struct {
	place   plan.Place
	table   *targets.Table // nil once dropped
	made    targets.CreateTable
	preview *targets.Table // which the target can plan for, or nil if it has no limits of its own
}

// fillings are those that a dry run can make up without the target.
func (t *rehearsedTable) fillings() (all []targets.Filling) {
	for i, c := range t.made.Columns {
		if c.Default != nil && (c.Default.Kind == targets.Counter || c.Default.Kind == targets.RandomUUID) {
			all = append(all, targets.Filling{Column: t.table.Columns[i].Name, Kind: c.Default.Kind})
		}
	}
	return all
}

// find returns the last that the dry run, if there is one, has done to a place, or nil.
func (r *Rehearsal) find(place plan.Place) *rehearsedTable {
	if r != nil {
		for i, entry := range slices.Backward(r.tables) {
			if entry.place == place {
				return &r.tables[i]
			}
		}
	}
	return nil
}

// table returns what the dry run has left in a place, and whether it has touched that place.
func (r *Rehearsal) table(place plan.Place) (table *targets.Table, touched bool) {
	if entry := r.find(place); entry != nil {
		return entry.table, true
	}
	return nil, false
}

// IsRehearsed reports whether a table exists only in the dry run. It has no rows, and its target does not know it.
func (c *Catalog) IsRehearsed(place plan.Place) bool {
	table, _ := c.schema.cfg.Rehearsal().table(place)
	return table != nil
}

// Tried is for a dry run.
func (c *Catalog) Tried() *keyset.Live { return &c.schema.cfg.Rehearsal().Keys }

// preview asks a target how it would store a table, less the defaults if it would skip one.
func preview(ctx context.Context, l *link.Link, c targets.CreateTable) (*targets.Table, error) {
	previewer, ok := l.Target.(targets.Previewer)
	if !ok {
		return nil, nil
	}
	c.Table = scratchName(c.Table) // real loads may be using the name
	table, err := previewer.Preview(ctx, c)
	if pgerr.Is(err, pgerr.FeatureNotSupported) {
		c.Columns = slices.Clone(c.Columns)
		for i := range c.Columns {
			c.Columns[i].Default = nil
		}
		table, err = previewer.Preview(ctx, c)
	}
	return table, l.Wrap(err)
}

func (r *Rehearsal) create(ctx context.Context, l *link.Link, c targets.CreateTable) (err error) {
	entry := rehearsedTable{place: plan.Place{Target: l.Name, Name: c.Table}, made: c}
	if entry.preview, err = preview(ctx, l, c); err != nil {
		return err
	}
	entry.table = &targets.Table{Name: c.Table, Key: c.Key}
	for _, def := range c.Columns {
		column := def.Column(def.Type)
		if entry.preview != nil {
			column = entry.preview.Columns[targets.FindColumn(entry.preview.Columns, def.Name)]
		}
		column.Declared, column.HasDefault = &def.Type, def.Default != nil
		column.NotNull = def.NotNull || slices.Contains(c.Key, def.Name)
		entry.table.Columns = append(entry.table.Columns, column)
	}
	targets.MarkNamesakes(entry.table.Columns)
	entry.table.Key = entry.table.Spelled(c.Key)
	r.tables = append(r.tables, entry)
	r.Keys.Forget(entry.place.String())
	return nil
}

// alter keeps the changes that the checks of a later statement depend on.
func (r *Rehearsal) alter(ctx context.Context, table *Table, a declared.Alteration) error {
	for _, stored := range table.Stored {
		if a.Kind == declared.DropConstraint {
			r.detached = append(r.detached, stored.Place())
		}
		old := r.find(stored.Place())
		if old == nil || a.Kind != declared.AddKey && a.Kind != declared.SetDefault {
			continue
		}
		c := old.made
		if a.Kind == declared.AddKey {
			c.Key = a.Columns
		}
		c.Columns = slices.Clone(c.Columns)
		for i, column := range c.Columns {
			if a.Kind == declared.SetDefault && slices.Contains(a.Columns, column.Name) {
				c.Columns[i].Default = a.Default
			}
		}
		if err := r.create(ctx, stored.Link, c); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rehearsal) drop(drops []*change) {
	for _, c := range drops {
		r.tables, r.detached = append(r.tables, rehearsedTable{place: c.Place}), append(r.detached, c.StoredPlace())
		r.facts = append(r.facts, declared.Fact{Subject: c.dest.Subject()})
	}
}

// withReferrers returns a real table with the foreign keys to it as the dry run, if there is one, has left them.
func (r *Rehearsal) withReferrers(target string, table *targets.Table) *targets.Table {
	if r == nil || table == nil {
		return table
	}
	seen := *table
	seen.Referrers = slices.DeleteFunc(slices.Clone(table.Referrers), func(referrer targets.Referrer) bool {
		return slices.Contains(r.detached, plan.Place{Target: target, Name: referrer.Table})
	})
	return &seen
}

// Bind is Step.Bind for a table that may exist only in a dry run.
func (c *Catalog) Bind(s *step.Step, table *targets.Table) error {
	switch entry := c.schema.cfg.Rehearsal().find(s.Place); {
	case entry == nil:
		return s.Bind(table)
	case entry.preview == nil:
		s.Stored = table
		s.Plan = RehearsedPlan(s.Spec())
		return nil
	default:
		err := s.Bind(entry.preview)
		s.Stored = table
		return err
	}
}

// RehearsedPlan stands for a target's, for a table that it does not know. It checks no more than the engine does.
func RehearsedPlan(spec targets.Spec) targets.Plan {
	return &rehearsedPlan{targets.NewColumnPlan(spec)}
}

type rehearsedPlan struct{ targets.ColumnPlan }

func (*rehearsedPlan) Check(*targets.Batch, int) error { return nil }
