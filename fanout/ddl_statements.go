package fanout

import (
	"context"
	"slices"
	"time"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Existing returns a destination with only the places where its table exists.
func (t *Txn) Existing(ctx context.Context, dest Destination) (Destination, error) {
	var places []Place
	for _, place := range dest.Places {
		// Recovery may be about to drop one whose creation was cut short.
		if err := t.awaitTable(ctx, place); err != nil {
			return dest, err
		}
		if _, err := t.describe(ctx, place); err == nil {
			places = append(places, place)
		} else if !pgerr.Is(err, pgerr.UndefinedTable) {
			return dest, blame(place.Target, err)
		}
	}
	dest.Places = places
	return dest, nil
}

// describe reads a table as this transaction has left it.
func (t *Txn) describe(ctx context.Context, place Place) (*targets.Table, error) {
	if table, touched := t.rehearsed(place); table != nil {
		return table, nil
	} else if touched {
		return nil, pgerr.New(pgerr.UndefinedTable, "relation %q does not exist", place.Name)
	}
	if live := t.liveOn(place.Target); live != nil && live.altered {
		if describer, ok := live.tx.(targets.Describer); ok {
			return describer.Describe(ctx, place.Name)
		}
	}
	lookUp := func(name targets.Name) (*targets.Table, error) {
		defer t.engine.gates[place.Target].enter(ctx)()
		return t.engine.cfg.Targets[place.Target].Describe(ctx, name)
	}
	if fate := t.schema.fate(place); fate != nil && fate.Kind == dropTable {
		return nil, pgerr.New(pgerr.UndefinedTable, "relation %q does not exist", place.Name)
	} else if fate != nil {
		return lookUp(fate.present())
	}
	table, err := lookUp(place.Name)
	if !pgerr.Is(err, pgerr.UndefinedTable) || t.engine.Traits(place.Target).TransactionalDDL {
		return table, err
	}
	// A table is missing for a while as it is replaced.
	if err := t.awaitTable(ctx, place); err != nil {
		return nil, err
	}
	return lookUp(place.Name)
}

// awaitTable waits until no other load is changing a table.
func (t *Txn) awaitTable(ctx context.Context, place Place) error {
	e := t.engine
	var progress int64
	deadline := time.Now().Add(e.cfg.RetryDeadline)
	for pause := firstBackoff; ; pause = min(2*pause, e.beat()/4) {
		holders, err := e.cfg.Ledger.Find(ctx, schemaTag(place))
		if err != nil {
			return ledgerDown(err)
		}
		holders = slices.DeleteFunc(holders, func(r *ledger.Record) bool { return t.job != nil && r.ID == t.job.id })
		if len(holders) == 0 {
			return nil
		}
		if now := progressOf(holders[0]); now != progress {
			progress, deadline = now, time.Now().Add(e.cfg.RetryDeadline)
		}
		if time.Now().After(deadline) {
			return e.stuckBehind(holders[0])
		}
		if err := sleep(ctx, jitter(pause)); err != nil {
			return err
		}
	}
}

// CreateTable creates a table in each of a destination's places, in none of which it exists.
func (t *Txn) CreateTable(ctx context.Context, dest Destination, columns []targets.ColumnDef, key []string) error {
	if r := t.Rehearsal(); r != nil {
		r.create(dest, columns, key)
		return nil
	}
	for i, place := range dest.Places {
		err := t.create(ctx, dest, i, columns, key)
		if pgerr.Is(err, pgerr.FeatureNotSupported) && slices.ContainsFunc(columns, func(c targets.ColumnDef) bool { return c.Default != nil }) {
			err = t.createThenDefault(ctx, dest, i, columns, key)
		}
		if err != nil {
			return t.note(blame(place.Target, err))
		}
	}
	return nil
}

func (t *Txn) create(ctx context.Context, dest Destination, i int, columns []targets.ColumnDef, key []string) error {
	c := t.newChange(dest, i, dest.Places[i].Name, Alteration{Kind: createTable, Columns: key})
	c.Create = columns
	switch {
	case c.When == inLive:
	case t.schema.fate(c.Place) == nil:
		c.When = early
	default:
		c.Shadow, c.Stage = scratchName(c.Place.Name), cleared
	}
	t.startAgain(c.Place.Target)
	err := t.change(ctx, c)
	if err == nil && c.When == atCommit {
		err = t.job.editor(c.Place.Target, t.notify).create(ctx, c, c.Shadow)
	}
	if pgerr.Is(err, pgerr.DuplicateTable) || pgerr.Is(err, pgerr.FeatureNotSupported) {
		t.schema.Changes = t.schema.Changes[:len(t.schema.Changes)-1] // it made nothing, so it must drop nothing
	}
	return err
}

// createThenDefault finds out which of the defaults a target cannot hold, by adding them one at a time.
func (t *Txn) createThenDefault(ctx context.Context, dest Destination, i int, columns []targets.ColumnDef, key []string) error {
	bare := slices.Clone(columns)
	for n := range bare {
		bare[n].Default = nil
	}
	if err := t.create(ctx, dest, i, bare, key); err != nil {
		return err
	}
	dest.Places = dest.Places[i : i+1]
	table, err := t.Describe(ctx, dest)
	for _, column := range columns {
		if err == nil && column.Default != nil {
			err = t.Alter(ctx, table, Alteration{Kind: SetDefault, Columns: []string{column.Name}, Default: column.Default})
		}
	}
	return err
}

// DropTables drops tables from their places, in all of which they exist. Foreign keys
// that refer to them from other tables go too with cascade, and are otherwise an error.
func (t *Txn) DropTables(ctx context.Context, dests []Destination, cascade bool) error {
	if r := t.Rehearsal(); r != nil {
		t.rehearseDrop(r, dests)
		return nil
	}
	var drops []*change
	referrers := map[*change][]targets.Referrer{}
	for _, dest := range dests {
		for i, place := range dest.Places {
			stored, err := t.describe(ctx, place)
			if err != nil {
				return t.note(blame(place.Target, err))
			}
			c := t.newChange(dest, i, stored.Name, Alteration{Kind: dropTable})
			drops, referrers[c] = append(drops, c), stored.Referrers
		}
	}
	for _, c := range drops {
		for _, r := range referrers[c] {
			if !cascade && !letsGo(Place{c.Place.Target, r.Table}, slices.Concat(t.schema.waiting(), drops)) {
				return t.note(blame(c.Place.Target, pgerr.New(pgerr.DependentObjectsExist, "cannot drop table %s because other objects depend on it", c.Table).
					WithDetail("Table %s refers to it.", r.Table).WithHint("Use DROP ... CASCADE to drop the foreign keys too.")))
			}
		}
	}
	for _, c := range drops {
		if err := t.change(ctx, c); err != nil {
			return t.note(blame(c.Place.Target, err))
		}
		t.Learn(definitionSubject(c.Place.Target, c.Table), "", "")
		t.Learn(TableSubject(c.Table), "", "")
	}
	return nil
}

// letsGo reports whether changes that its target has not seen yet drop a table or one of its constraints.
func letsGo(referrer Place, changes []*change) bool {
	return slices.ContainsFunc(changes, func(c *change) bool {
		return c.storedPlace() == referrer && (c.Kind == dropTable || c.Kind == DropConstraint)
	})
}
