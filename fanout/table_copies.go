package fanout

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
)

// planCopies notes where the facts that the transaction has changed have their copies.
func (t *Txn) planCopies() {
	for _, table := range t.schema.Facts.CopiedTables() {
		if t.schema.Copies == nil {
			t.schema.Copies = map[string][]Place{}
		}
		t.schema.Copies[table] = t.places[table]
	}
}

func (t *Txn) notePlaces(dest Destination) {
	if t.places == nil {
		t.places = map[string][]Place{}
	}
	t.places[dest.Name] = addNew(t.places[dest.Name], dest.Places...)
}

// loadOfCopies names the writes to copies that belong to no load.
func loadOfCopies() string { return "facts-" + rand.Text() }

func (e *Engine) copyIn(place Place, table, load string) declared.Copy {
	return declared.Copy{Target: e.cfg.Targets[place.Target], Table: table, Name: place.Name, Load: load}
}

// updateCopies only warns of a target that refuses, as one may whose grants cover nothing but the user's own tables.
func (e *Engine) updateCopies(ctx context.Context, table string, places []Place, load string, notify func(pgerr.Notice), update func(declared.Facts)) error {
	for _, place := range places {
		err := e.retry(ctx, nil, func(ctx context.Context) error { return e.copyIn(place, table, load).Update(ctx, update) })
		if err != nil && (isTransient(err) || ctx.Err() != nil) {
			return blame(place.Target, err)
		} else if err != nil {
			notify(ledgerOnly(table, place, err))
		}
	}
	return nil
}

func ledgerOnly(table string, place Place, cause error) pgerr.Notice {
	return pgerr.Notice{
		Warning: true,
		Message: fmt.Sprintf("only the ledger knows the lost defaults and the partitions of %s: target %s: %s", table, place.Target, pgerr.From(cause).Message),
		Hint:    "Let copyfan create, read and write the table " + declared.CopyTable + ".",
	}
}

// recall reconciles the ledger's facts of a table with their copies, the first time that this ledger meets the table.
// Either may lack some: a ledger can be lost, and the first release made no copies.
func (t *Txn) recall(ctx context.Context, dest Destination) (declared.Facts, error) {
	e, subject := t.engine, declared.TableSubject(dest.Name)
	facts, err := e.facts(ctx, subject)
	if err != nil {
		return nil, err
	}
	known, whole := facts.Copied(), t.Rehearsal() == nil
	var lacking []Place
	for _, place := range dest.Places {
		var copied declared.Facts
		err := e.retry(ctx, nil, func(ctx context.Context) (err error) {
			defer e.gates[place.Target].enter(ctx)()
			copied, err = e.copyIn(place, dest.Name, "").Read(ctx)
			return err
		})
		if pgerr.Is(err, pgerr.InsufficientPrivilege) {
			t.notify(ledgerOnly(dest.Name, place, err))
			whole = false
		} else if err != nil {
			return nil, blame(place.Target, err)
		}
		if len(known) > 0 && !maps.Equal(copied, known) {
			lacking = append(lacking, place)
		}
		maps.Copy(facts, copied)
	}
	// A write could wait for a lock that this transaction holds.
	if whole && (lacking == nil || t.job == nil) {
		err = e.updateCopies(ctx, dest.Name, lacking, loadOfCopies(), t.notify, func(copied declared.Facts) { maps.Copy(copied, known) })
		if err == nil {
			var learned declared.Pending
			learned.LearnAll(subject, facts.Copied())
			learned.Learn(subject, declared.Whole, "yes")
			err = e.learn(learned)
		}
	}
	t.applyPending(facts, subject)
	delete(facts, declared.Whole)
	return facts, err
}

// doubt makes others look again at a table that is about to be created: the ledger may know of one that was dropped without copyfan.
func (e *Engine) doubt(ctx context.Context, table string) error {
	subject := declared.TableSubject(table)
	facts, err := e.facts(ctx, subject)
	if err != nil || facts[declared.Whole] == "" {
		return err
	}
	return e.learn(declared.Pending{{Subject: subject, Key: declared.Whole}})
}
