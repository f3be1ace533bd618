package schema

import (
	"context"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/fanout/lock"
	"copyfan/fanout/plan"
	"copyfan/targets"
)

// CanRename reports whether every target can give a table the places that Reserve has found. If not, its rows must be moved.
func (d *DDL) CanRename(table *Table, to Destination) bool {
	if len(to.Places) != len(table.Places) || d.schema.cfg.Rehearsal() != nil {
		return false
	}
	for i, stored := range table.Stored {
		from, made := table.Places[i], d.schema.changes.creation(stored.Place())
		if from.Target != to.Places[i].Target || withoutPublic(from.Name).Schema != withoutPublic(to.Places[i].Name).Schema ||
			stored.Link.Schemaless || made != nil && made.HasShadow() {
			return false
		}
	}
	return true
}

// Rename renames a table, and moves its facts. Where that waits for the commit, the new name leads to the old table until then.
func (d *DDL) Rename(ctx context.Context, table *Table, to Destination) error {
	s := d.schema
	if err := s.Catalog.Lock(ctx, lock.AccessExclusive, table.Destination); err != nil {
		return err
	}
	s.Facts.Learn(to.Subject(), "", "")
	s.Facts.pending.LearnAll(to.Subject(), table.Facts)
	s.Facts.Learn(to.Subject(), declared.Whole, "yes")
	for i, stored := range table.Stored {
		if err := d.renameIn(ctx, table, to, i, stored); err != nil {
			return err
		}
	}
	s.Facts.Learn(table.Subject(), "", "")
	return nil
}

func (d *DDL) renameIn(ctx context.Context, table *Table, to Destination, i int, stored Stored) error {
	s, target := d.schema, stored.Link.Name
	definition, err := s.Facts.Of(ctx, declared.DefinitionSubject(target, table.FactsKey()))
	if err != nil {
		return err
	}
	s.Facts.Learn(declared.DefinitionSubject(target, table.FactsKey()), "", "")
	s.Facts.Learn(declared.DefinitionSubject(target, to.FactsKey()), "", "")
	s.Facts.pending.LearnAll(declared.DefinitionSubject(target, to.FactsKey()), definition)

	vacate := d.newChange(table.Destination, i, stored.Name, declared.Alteration{Kind: declared.VacateName})
	later := s.changes.takeWaiting(vacate.Place)
	name := targets.Name{Schema: stored.Name.Schema, Table: to.Places[i].Name.Table}
	rename := d.newChange(to, i, name, declared.Alteration{Kind: declared.RenameTable})
	if rename.From, rename.Stored = vacate.Stored, name; rename.When == plan.AtCommit {
		rename.Was = stored.Name
	}
	for _, c := range []*change{vacate, rename} {
		if err := d.add(ctx, c); err != nil {
			return err
		}
	}
	for _, earlier := range later {
		c := d.newChange(to, i, name, declared.Alteration{})
		c.Alteration, c.parent = earlier.Alteration, earlier.parent
		for n, fact := range c.Unheld {
			if fact.Subject == table.Subject() {
				c.Unheld = slices.Clone(c.Unheld)
				c.Unheld[n].Subject = to.Subject()
			}
		}
		s.changes.add(c)
	}
	if !table.sites[target].owned() {
		return nil
	}
	d.release([]Destination{vacate.dest})
	return d.claim(ctx, rename)
}

// A move is a change that a rename has put off until after itself.
type move struct {
	change *change
	at     int // how many changes there were
}

// takeWaiting cancels the alterations that wait for the table which is now in a place, and returns them.
func (l *changes) takeWaiting(place plan.Place) (taken []*change) {
	for _, c := range slices.Backward(l.byName[nameKey(place.Target, place.Name)]) {
		if c.Place != place || !c.waits() {
			continue
		}
		if c.Vacates() || c.Occupies() {
			break
		}
		taken = append(taken, c)
	}
	slices.Reverse(taken)
	for _, c := range taken {
		l.moved = append(l.moved, move{c, len(l.all)})
		l.cancel(c)
	}
	return taken
}

// moveBack follows a rollback to when there were so many changes.
func (l *changes) moveBack(to int) {
	for n := len(l.moved) - 1; n >= 0 && l.moved[n].at >= to; n-- {
		l.moved[n].change.When = plan.AtCommit
		l.touch(l.moved[n].change)
		l.moved = l.moved[:n]
	}
}

func (ed *editor) rename(ctx context.Context, c *change) error {
	table, err := ed.find(ctx, c.From)
	if table == nil {
		return err
	}
	return ed.apply(ctx, targets.RenameTable{Table: table, To: c.Place.Name.Table})
}
