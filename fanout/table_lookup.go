package fanout

import (
	"context"
	"slices"
	"time"

	"copyfan/fanout/declared"
	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Describe looks a destination up in each of its targets, and adds what DDL has declared.
func (t *Txn) Describe(ctx context.Context, dest Destination) (*Table, error) {
	t.notePlaces(dest)
	table, err := t.describeAll(ctx, dest)
	if err != nil {
		return nil, err
	}
	table.Facts, err = t.Facts(ctx, declared.TableSubject(dest.Name))
	if err != nil || table.Facts[declared.Whole] != "" || t.isRehearsed(dest.Places[0]) {
		delete(table.Facts, declared.Whole)
		return table, err
	}
	// Its creation may not have committed, in which case it may yet go.
	for _, place := range dest.Places {
		if waited, err := t.awaitTable(ctx, place); err != nil {
			return nil, err
		} else if waited {
			return t.Describe(ctx, dest)
		}
	}
	table.Facts, err = t.recall(ctx, dest)
	return table, err
}

func (t *Txn) describeAll(ctx context.Context, dest Destination) (*Table, error) {
	table := &Table{Destination: dest}
	var source *targets.Table
	for _, place := range dest.Places {
		stored, err := t.describe(ctx, place)
		if pgerr.Is(err, pgerr.UndefinedTable) && dest.Options.BulkImport && dest.Declared != nil && t.engine.Traits(place.Target).PutsOnly {
			stored, err = importedTable(place.Name, dest.Declared.Columns, dest.Declared.Key), nil
		}
		if err != nil {
			return nil, blame(place.Target, err)
		}
		table.stored = append(table.stored, stored)
		listsColumns := !t.engine.Traits(place.Target).Schemaless || slices.ContainsFunc(stored.Columns, isDeclared)
		// Declared types come first, and any catalog before a list of keys alone.
		if listsColumns && (source == nil || !slices.ContainsFunc(source.Columns, isDeclared) && slices.ContainsFunc(stored.Columns, isDeclared)) {
			source = stored
		}
	}
	switch {
	case dest.Declared != nil:
		source = dest.Declared
	case source == nil:
		source, table.Open = table.stored[0], true
	}
	table.Key = source.Key
	if table.Key == nil {
		table.Key = table.stored[0].Key
	}
	for _, c := range source.Columns {
		if c.Declared != nil {
			c.Type, c.Declared = *c.Declared, nil
		}
		if i := targets.FindColumn(table.stored[0].Columns, c.Name); i >= 0 && table.stored[0].Columns[i].HasDefault {
			c.HasDefault = true
		}
		table.Columns = append(table.Columns, c)
	}
	return table, nil
}

func isDeclared(c targets.Column) bool { return c.Declared != nil }

// importedTable stands for a table that a bulk import will create.
func importedTable(name targets.Name, columns []targets.Column, key []string) *targets.Table {
	return &targets.Table{Name: name, Columns: columns, Key: key, Missing: true}
}

// Existing returns a destination with only the places where its table exists.
func (t *Txn) Existing(ctx context.Context, dest Destination) (Destination, error) {
	var places []Place
	for _, place := range dest.Places {
		// Recovery may be about to drop one whose creation was cut short.
		if _, err := t.awaitTable(ctx, place); err != nil {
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
	if fate := t.schema.fate(place); fate != nil && fate.Kind == declared.DropTable {
		return nil, pgerr.New(pgerr.UndefinedTable, "relation %q does not exist", place.Name)
	} else if fate != nil {
		return lookUp(fate.present())
	}
	table, err := lookUp(place.Name)
	if !pgerr.Is(err, pgerr.UndefinedTable) || t.engine.Traits(place.Target).TransactionalDDL {
		return table, err
	}
	// A table is missing for a while as it is replaced.
	if _, err := t.awaitTable(ctx, place); err != nil {
		return nil, err
	}
	return lookUp(place.Name)
}

// awaitTable waits until no other load is changing a table.
func (t *Txn) awaitTable(ctx context.Context, place Place) (waited bool, err error) {
	e := t.engine
	var progress int64
	deadline := time.Now().Add(e.cfg.RetryDeadline)
	for pause := firstBackoff; ; pause = min(2*pause, e.beat()/4) {
		holders, err := e.cfg.Ledger.Find(ctx, schemaTag(place))
		if err != nil {
			return false, ledgerDown(err)
		}
		holders = slices.DeleteFunc(holders, func(r *ledger.Record) bool { return t.job != nil && r.ID == t.job.id })
		if len(holders) == 0 {
			return waited, nil
		}
		if now := progressOf(holders[0]); now != progress {
			progress, deadline = now, time.Now().Add(e.cfg.RetryDeadline)
		}
		if time.Now().After(deadline) {
			return false, e.stuckBehind(holders[0])
		}
		if err := sleep(ctx, jitter(pause)); err != nil {
			return false, err
		}
		waited = true
	}
}
