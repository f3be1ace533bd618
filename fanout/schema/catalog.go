package schema

import (
	"context"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/fanout/ledger"
	"copyfan/fanout/lock"
	"copyfan/fanout/plan"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Catalog looks tables up as the transaction has left them, and locks them.
type Catalog struct{ schema *Schema }

// Lock waits until the transaction has some tables in a mode, in all their places.
func (c *Catalog) Lock(ctx context.Context, mode lock.Mode, dests ...Destination) error {
	return c.LockWith(ctx, lock.Request{}, mode, dests...)
}

// LockWith is Lock as part of a request.
func (c *Catalog) LockWith(ctx context.Context, r lock.Request, mode lock.Mode, dests ...Destination) error {
	cfg := &c.schema.cfg
	var unconfirmed []func() error
	for _, dest := range dests {
		for _, place := range dest.Places {
			r.Locks = append(r.Locks, lock.OnTable(place, mode))
			if cfg.Links[place.Target].SingleWriter && mode > lock.RowShare {
				r.Locks = append(r.Locks, lock.OnTarget(place.Target))
			}
			if !cfg.Applier.Locks.Holds(lock.OnTable(place, mode)) {
				unconfirmed = append(unconfirmed, func() error { return c.confirm(ctx, dest.Asker, dest.sites[place.Target]) })
			}
		}
		if mode > lock.RowShare {
			cfg.Applier.Load.Update(func(r *ledger.Record) { r.Tables = ledger.WithName(r.Tables, dest.Name) })
		}
	}
	_, err := cfg.Applier.Locks.Ask(ctx, r)
	for i := 0; err == nil && i < len(unconfirmed); i++ {
		err = unconfirmed[i]()
	}
	return err
}

// LockCascade comes before a delete. It locks the rows that the target's foreign keys may then change.
func (c *Catalog) LockCascade(ctx context.Context, s *step.Step) error {
	var locks []lock.Lock
	for referrers := slices.Clone(s.Stored.Referrers); len(referrers) > 0; referrers = referrers[1:] {
		place := plan.Place{Target: s.Place.Target, Name: referrers[0].Table}
		if l := lock.OnRows(place, lock.Cascade); referrers[0].Cascades && !slices.Contains(locks, l) {
			locks = append(locks, l)
			// The target's user may have no right to see the table.
			if table, err := c.describe(ctx, place); err == nil {
				referrers = append(referrers, table.Referrers...)
			}
		}
	}
	return c.schema.cfg.Applier.Locks.Acquire(ctx, locks...)
}

// await waits until no other load is changing a table, and reports whether one was.
func (c *Catalog) await(ctx context.Context, place plan.Place) (bool, error) {
	if c.schema.cfg.Rehearsal() != nil { // it leaves no trace in the ledger
		return false, nil
	}
	return c.schema.cfg.Applier.Locks.Await(ctx, lock.OnTable(place, lock.AccessShare))
}

// Describe looks a destination up in each of its targets, and adds what DDL has declared.
func (c *Catalog) Describe(ctx context.Context, dest Destination) (*Table, error) {
	facts := &c.schema.Facts
	table, err := c.describeAll(ctx, dest)
	if err != nil {
		return nil, err
	}
	facts.notePlaces(table.FactsKey(), table.Places...)
	table.Facts, err = facts.Of(ctx, table.Subject())
	if err != nil || table.Facts[declared.Whole] != "" || c.IsRehearsed(table.Places[0]) {
		delete(table.Facts, declared.Whole)
		return table, err
	}
	// Its creation may not have committed, in which case it may yet go.
	for _, place := range table.Places {
		waited, err := c.await(ctx, place)
		if err != nil {
			return nil, err
		}
		if waited {
			return c.Describe(ctx, dest)
		}
	}
	table.Facts, err = facts.recall(ctx, table.FactsKey(), table.Places, true)
	return table, err
}

func (c *Catalog) describeAll(ctx context.Context, dest Destination) (*Table, error) {
	dest, sites, err := c.locate(ctx, dest)
	if err != nil {
		return nil, err
	}
	table := &Table{Destination: dest}
	var source *targets.Table
	for _, s := range sites {
		l, found := c.schema.cfg.Links[s.place.Target], s.table
		if found == nil && !s.taken && dest.Options.BulkImport && dest.Declared != nil && l.ReplacesRows() {
			found = step.Imported(s.place.Name, dest.Declared.Columns, dest.Declared.Key)
		}
		if found == nil {
			return nil, l.Wrap(s.missing)
		}
		stored := Stored{Table: found, Link: l}
		if l.Schemaless {
			stored.Keys = dest.Options.Keys
		}
		table.Stored = append(table.Stored, stored)
		// Declared types come first, and any catalog before a list of keys alone.
		declares := slices.ContainsFunc(found.Columns, isDeclared)
		if source == nil && !l.Schemaless || declares && (source == nil || !slices.ContainsFunc(source.Columns, isDeclared)) {
			source = found
		}
	}
	first := table.Stored[0].Table
	switch {
	case dest.Declared != nil:
		source = dest.Declared
	case source == nil:
		source, table.Open = first, true
	}
	if table.Key = source.DeclaredNames(source.Key...); table.Key == nil {
		table.Key = first.DeclaredNames(first.Key...)
	}
	for _, column := range source.Columns {
		if column.Name = column.DeclaredName(); column.Declared != nil {
			column.Type, column.Declared = *column.Declared, nil
		}
		if i := targets.FindColumn(first.Columns, column.Name); i >= 0 && first.Columns[i].HasDefault {
			column.HasDefault, column.Identity = true, first.Columns[i].Identity
		}
		table.Columns = append(table.Columns, column)
	}
	targets.MarkNamesakes(table.Columns)
	return table, nil
}

func isDeclared(c targets.Column) bool { return c.Declared != nil }

// Existing returns a destination with only the places where its table exists.
func (c *Catalog) Existing(ctx context.Context, dest Destination) (Destination, error) {
	located, sites, err := c.locateSettled(ctx, dest)
	return located.at(slices.DeleteFunc(sites, func(s site) bool { return s.table == nil })), err
}

// locateSettled first waits for others' changes: recovery may be about to drop a table whose creation was cut short.
func (c *Catalog) locateSettled(ctx context.Context, dest Destination) (Destination, []site, error) {
	likely, err := c.Likely(ctx, dest)
	for i := 0; err == nil && i < len(likely.Places); i++ {
		_, err = c.await(ctx, likely.Places[i])
	}
	if err != nil {
		return dest, nil, err
	}
	return c.locate(ctx, dest)
}

func (c *Catalog) describe(ctx context.Context, place plan.Place) (*targets.Table, error) {
	s := c.schema
	l, fate := s.cfg.Links[place.Target], s.changes.lastCreateOrDrop(place)
	rehearsed, touched := s.cfg.Rehearsal().table(place)
	switch editor := s.cfg.Applier.Transactions.Editor(l); {
	case rehearsed != nil:
		return rehearsed, nil
	case !touched && editor != nil:
		table, err := editor.Describe(ctx, place.Name)
		return table, l.Wrap(err)
	case touched, fate != nil && fate.Vacates():
		return nil, l.Wrap(pgerr.New(pgerr.UndefinedTable, "relation %q does not exist", place.Name))
	case fate != nil:
		return l.LookUp(ctx, fate.Present())
	}
	table, err := l.LookUp(ctx, place.Name)
	if !pgerr.Is(err, pgerr.UndefinedTable) || l.TransactionalDDL {
		return s.cfg.Rehearsal().withReferrers(place.Target, table), err
	}
	// A table is missing for a while as it is replaced.
	if _, err := c.await(ctx, place); err != nil {
		return nil, err
	}
	return l.LookUp(ctx, place.Name)
}

// Definition returns a table as DDL made it in its first target. It is empty unless that DDL went through copyfan.
func (c *Catalog) Definition(ctx context.Context, table *Table) (declared.Definition, error) {
	d, err := c.schema.Facts.definition(ctx, table.Places[0].Target, table.FactsKey())
	if !d.Describes(table.Stored[0].Table) {
		return declared.Definition{}, err
	}
	return d, err
}

// IsNew reports whether the transaction has created the table that steps know by a place.
func (c *Catalog) IsNew(place plan.Place) bool { return c.schema.changes.creation(place) != nil }

// NoteRead comes before a read in a target, whose transaction may then hold a lock on a new table.
func (c *Catalog) NoteRead(target string) { c.schema.changes.noteRead(target) }
