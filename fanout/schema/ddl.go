package schema

import (
	"cmp"
	"context"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/fanout/ledger"
	"copyfan/fanout/lock"
	"copyfan/fanout/plan"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// DDL takes the client's changes.
//
// A target with transactional DDL makes each in the load's transaction. On any other, nothing that existed is touched before
// the commit: a new table is created early, under a shadow name if the old one is still in its way, and every other change waits.
type DDL struct {
	schema   *Schema
	fillings map[*targets.Table][]targets.Filling
	reached  map[[2]string]int64          // by table and column: the next number, where the transaction has given some out
	moments  map[[2]string]*targets.Batch // by table and column: the transaction's now()
}

func (d *DDL) newChange(dest Destination, i int, stored targets.Name, a declared.Alteration) *change {
	s, place := d.schema, dest.Places[i]
	s.Facts.notePlaces(dest.FactsKey(), dest.Places...)
	a.Name = dest.constraintName(place, a.Name)
	c := &change{
		Change: plan.Change{
			Alteration: a, Table: dest.Name, Database: dest.Database, Place: place, Stored: stored,
			Options: dest.Options, Writers: dest.Writers, When: plan.AtCommit, After: s.cfg.Applier.Steps.LastID(),
		},
		link: s.cfg.Links[place.Target], dest: dest, savepoints: s.cfg.Applier.Transactions.Savepoints(),
	}
	c.dest.Places = dest.Places[i : i+1]
	if fate := s.changes.lastCreateOrDrop(place); fate != nil {
		c.Stored = fate.Stored // not its shadow
	}
	if c.link.TransactionalDDL {
		c.When = plan.InTransaction
	}
	return c
}

// add adds a change to a table that the load has locked, and makes it unless it waits.
func (d *DDL) add(ctx context.Context, c *change) error {
	s, a := d.schema, d.schema.cfg.Applier
	s.changes.add(c)
	if c.Kind == declared.SetCounter && c.link.CountsByRows {
		d.noteDrawn(c.dest, c.Columns[0], "")
	}
	a.Uses(c.Table, c.Place.Target)
	a.Load.Update(func(r *ledger.Record) { r.Note = "changes the schema" })
	ed := s.editor(c.link)
	if c.When == plan.InTransaction {
		tx, err := a.Transactions.Edit(ctx, c.link)
		if err != nil {
			return err
		}
		ed.tx = tx.(targets.Editor)
	}
	if _, err := a.Ask(ctx, lock.Request{}); err != nil || c.When == plan.AtCommit {
		return err
	}
	return c.link.Wrap(ed.perform(ctx, c))
}

// CreateTable creates a table in the places that Reserve has found for it.
func (d *DDL) CreateTable(ctx context.Context, dest Destination, columns []targets.ColumnDef, key []string) error {
	s := d.schema
	if r := s.cfg.Rehearsal(); r != nil {
		for i, place := range dest.Places {
			create := targets.CreateTable{Table: place.Name, Columns: columns, Key: key}
			if err := r.create(ctx, s.cfg.Links[place.Target], create); err != nil {
				return err
			}
			if err := d.claim(ctx, d.newChange(dest, i, place.Name, declared.Alteration{})); err != nil {
				return err
			}
		}
		return nil
	}
	// Others wait for a new table, which a target may show them before its facts are stored, and which a rollback drops.
	if err := s.Catalog.Lock(ctx, lock.AccessExclusive, dest); err != nil {
		return err
	}
	s.Facts.Learn(dest.Subject(), declared.Whole, "yes")
	for i := range dest.Places {
		err := d.create(ctx, dest, i, columns, key)
		if pgerr.Is(err, pgerr.FeatureNotSupported) && slices.ContainsFunc(columns, func(c targets.ColumnDef) bool { return c.Default != nil }) {
			err = d.createThenDefault(ctx, dest, i, columns, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *DDL) create(ctx context.Context, dest Destination, i int, columns []targets.ColumnDef, key []string) error {
	s := d.schema
	c := d.newChange(dest, i, dest.Places[i].Name, declared.Alteration{Kind: declared.CreateTable, Create: columns, Columns: key})
	first := s.changes.lastCreateOrDrop(c.Place) == nil
	switch {
	case c.When == plan.InTransaction:
	case first:
		c.When = plan.Early
	default:
		c.Shadow, c.Stage = scratchName(c.Place.Name), plan.Cleared
	}
	s.cfg.Applier.Transactions.ExpectTable(c.link)
	if first {
		if err := cmp.Or(s.Facts.invalidate(ctx, dest.FactsKey()), s.Facts.invalidate(ctx, placeKey(c.Place))); err != nil {
			return err
		}
	}
	err := d.add(ctx, c)
	if err == nil && c.When == plan.AtCommit {
		err = c.link.Wrap(s.editor(c.link).create(ctx, c, c.Shadow))
	}
	if err == nil {
		return d.claim(ctx, c)
	}
	if pgerr.Is(err, pgerr.DuplicateTable, pgerr.FeatureNotSupported) { // it made nothing, so it must drop nothing
		early := c.When == plan.Early
		if s.changes.cancel(c); early {
			_ = s.save() // if not, recovery drops the table only if that is empty
		}
	}
	return err
}

// createThenDefault finds out which of the defaults a target cannot hold, by adding them one at a time.
func (d *DDL) createThenDefault(ctx context.Context, dest Destination, i int, columns []targets.ColumnDef, key []string) error {
	bare := slices.Clone(columns)
	for n := range bare {
		bare[n].Default = nil
	}
	if err := d.create(ctx, dest, i, bare, key); err != nil {
		return err
	}
	dest.Places = dest.Places[i : i+1]
	table, err := d.schema.Catalog.Describe(ctx, dest)
	for _, column := range columns {
		if err == nil && column.Default != nil {
			err = d.Alter(ctx, table, declared.Alteration{Kind: declared.SetDefault, Columns: []string{column.Name}, Default: column.Default})
		}
	}
	return err
}

// Alter makes a change to a table in each of its targets. One that a target cannot
// hold is skipped with a WARNING, unless it is the primary key.
func (d *DDL) Alter(ctx context.Context, table *Table, a declared.Alteration) error {
	return d.AlterWithParent(ctx, table, nil, a)
}

// AlterWithParent is Alter for a foreign key.
func (d *DDL) AlterWithParent(ctx context.Context, table, parent *Table, a declared.Alteration) error {
	s := d.schema
	if r := s.cfg.Rehearsal(); r != nil {
		return r.alter(ctx, table, a)
	}
	err := s.Catalog.Lock(ctx, modeFor(a), table.Destination)
	if err == nil && parent != nil {
		err = s.Catalog.Lock(ctx, lock.RowShare, parent.Destination)
	}
	for _, fact := range a.Unheld { // so that its copies are planned for
		if a.Withheld == "" {
			fact.Value = ""
		}
		s.Facts.Learn(fact.Subject, fact.Key, fact.Value)
	}
	if a.Kind == declared.SetDefault {
		s.Facts.forgetOtherSpellings(table, a.Columns[0])
	}
	for i := 0; err == nil && i < len(table.Stored); i++ {
		stored := table.Stored[i]
		c := d.newChange(table.Destination, i, stored.Name, a)
		if a.Deferred && stored.Link.DefersKeys {
			c.Withheld = ""
		}
		if parent != nil {
			at := slices.IndexFunc(parent.Places, func(p plan.Place) bool { return p.Target == c.Place.Target })
			if at < 0 {
				at, c.Withheld = 0, parent.Name+" is not routed there"
			}
			c.Parent, c.parent = parent.Places[at].Name, parent.Destination
			c.parent.Places = parent.Places[at : at+1]
		}
		if d.mayAlterEarly(stored.Place(), a.Kind) {
			c.When, c.Place.Name, c.Stored = plan.Early, stored.Name, stored.Name
		}
		err = d.add(ctx, c)
	}
	return err
}

// mayAlterEarly reports whether a change that later loads depend on can be made at once: its
// table is new and unused, and no rollback could take back the change and keep the table.
func (d *DDL) mayAlterEarly(place plan.Place, kind declared.Kind) bool {
	changes, a := &d.schema.changes, d.schema.cfg.Applier
	made := changes.creation(place)
	if made == nil || made.When == plan.InTransaction || made.reads != changes.reads[place.Target] ||
		made.savepoints != a.Transactions.Savepoints() || len(a.Steps.At(place)) > 0 {
		return false
	}
	return kind == declared.AddKey || kind == declared.SetDefault || kind == declared.SetCounter
}

// DropTables drops tables from their places, in all of which they exist. Foreign keys
// that refer to them from other tables go too with cascade, and are otherwise an error.
func (d *DDL) DropTables(ctx context.Context, dests []Destination, cascade bool) error {
	s := d.schema
	r := s.cfg.Rehearsal()
	if r == nil {
		if err := s.Catalog.Lock(ctx, lock.AccessExclusive, dests...); err != nil {
			return err
		}
	}
	var drops []*change
	referrers := map[*change][]targets.Referrer{}
	for _, dest := range dests {
		for i, place := range dest.Places {
			stored, err := s.Catalog.describe(ctx, place)
			if err != nil {
				return err
			}
			c := d.newChange(dest, i, stored.Name, declared.Alteration{Kind: declared.DropTable})
			if i == 0 && dest.Expects != nil && !s.Catalog.IsNew(plan.Place{Target: place.Target, Name: stored.Name}) {
				c.Expects, c.Was = dest.Expects, stored.Name
			}
			drops, referrers[c] = append(drops, c), stored.Referrers
		}
	}
	for _, c := range drops {
		for i := 0; !cascade && i < len(referrers[c]); i++ {
			referrer := plan.Place{Target: c.Place.Target, Name: referrers[c][i].Table}
			unseen := append(waiting(s.changes.byName[nameKey(referrer.Target, referrer.Name)]), drops...)
			if err := d.requireLetGo(ctx, c, referrer, unseen); err != nil {
				return c.link.Wrap(err)
			}
		}
	}
	if r != nil {
		r.drop(drops)
		d.release(dests)
		return nil
	}
	for _, c := range drops {
		if err := d.add(ctx, c); err != nil {
			return err
		}
		s.define(c)
	}
	d.release(dests)
	return nil
}

// requireLetGo refuses a drop unless changes that its target has not seen yet drop a referrer, or its foreign keys to the table.
func (d *DDL) requireLetGo(ctx context.Context, drop *change, referrer plan.Place, unseen []*change) error {
	var dropped []string
	var table string
	for _, c := range unseen {
		switch {
		case c.StoredPlace() != referrer:
		case c.Kind == declared.DropTable:
			return nil
		case c.Kind == declared.DropConstraint:
			dropped, table = append(dropped, c.Name), c.Key()
		}
	}
	definition, err := d.schema.Facts.definition(ctx, drop.Place.Target, table)
	if err != nil {
		return err
	}
	// A constraint that copyfan did not create may be such a key.
	letsGo := slices.ContainsFunc(dropped, func(name string) bool {
		return !slices.ContainsFunc(definition.Extras, func(a declared.Alteration) bool { return a.Name == name && a.Parent != drop.Place.Name })
	})
	keeps := slices.ContainsFunc(definition.Extras, func(a declared.Alteration) bool {
		return a.Parent == drop.Place.Name && !slices.Contains(dropped, a.Name)
	})
	if letsGo && !keeps {
		return nil
	}
	return pgerr.New(pgerr.DependentObjectsExist, "cannot drop table %s because other objects depend on it", drop.Table).
		WithDetail("Table %s refers to it.", referrer.Name).WithHint("Use DROP ... CASCADE to drop the foreign keys too.")
}

// define adds a change that has taken effect to its table's definition.
func (s *Schema) define(c *change) { s.Facts.pending.Define(c.Place.Target, c.Key(), c.Alteration) }
