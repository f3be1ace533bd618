package schema

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/fanout/journal"
	"copyfan/fanout/plan"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Facts are what DDL has declared, as the transaction has left it.
type Facts struct {
	schema  *Schema
	pending declared.Pending
	// By Key, places are those of the tables that it has looked up or changed, and copies those whose copied facts it changes.
	places, copies map[string][]plan.Place
	copiesSaved    bool
	warned         []string // the targets that have refused a copy
}

// Of returns what is known of a subject.
func (f *Facts) Of(ctx context.Context, subject string) (declared.Facts, error) {
	facts, err := f.stored(ctx, subject)
	if err == nil {
		f.applyPending(facts, subject)
	}
	return facts, err
}

func (f *Facts) applyPending(facts declared.Facts, subject string) {
	f.pending.ApplyTo(facts, subject)
	if r := f.schema.cfg.Rehearsal(); r != nil {
		facts.Apply(r.facts, subject)
	}
}

// Learn stores a fact when the transaction commits. An empty value removes
// the key, and an empty key all that is known of the subject.
func (f *Facts) Learn(subject, key, value string) {
	if r := f.schema.cfg.Rehearsal(); r != nil {
		r.facts = append(r.facts, declared.Fact{Subject: subject, Key: key, Value: value})
	} else {
		f.pending.Learn(subject, key, value)
	}
}

func (f *Facts) learnAll(facts []declared.Fact) {
	for _, fact := range facts {
		f.Learn(fact.Subject, fact.Key, fact.Value)
	}
}

func (f *Facts) definition(ctx context.Context, target, table string) (declared.Definition, error) {
	facts, err := f.Of(ctx, declared.DefinitionSubject(target, table))
	if err != nil {
		return declared.Definition{}, err
	}
	return facts.Definition()
}

func (f *Facts) journal() *journal.Journal { return f.schema.cfg.Applier.Load.Journal }

// stored returns what the ledger has of a subject.
func (f *Facts) stored(ctx context.Context, subject string) (declared.Facts, error) {
	return journal.Ask(context.WithoutCancel(ctx), func(ctx context.Context) (declared.Facts, error) {
		return f.journal().Ledger.Facts(ctx, subject)
	})
}

func (f *Facts) teach(facts []declared.Fact) error {
	if len(facts) == 0 {
		return nil
	}
	_, err := journal.Ask(f.journal().Ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, f.journal().Ledger.Learn(ctx, facts) })
	return err
}

// store stores what the transaction has declared: in the targets, and then in the ledger.
func (f *Facts) store() error {
	for _, table := range slices.Sorted(maps.Keys(f.copies)) {
		update := func(facts declared.Facts) { f.pending.ApplyTo(facts, declared.TableSubject(table)) }
		if err := f.updateCopies(f.journal().Ctx, table, f.copies[table], update); err != nil {
			return err
		}
	}
	return f.teach(f.pending.All())
}

func (f *Facts) notePlaces(key string, places ...plan.Place) {
	if f.places == nil {
		f.places = map[string][]plan.Place{}
	}
	for _, place := range places {
		if !slices.Contains(f.places[key], place) {
			f.places[key] = append(f.places[key], place)
		}
	}
}

// planCopies notes where the facts that the transaction has changed have their copies.
func (f *Facts) planCopies() {
	for _, table := range f.pending.CopiedTables() {
		if f.copies == nil {
			f.copies = map[string][]plan.Place{}
		}
		f.copies[table] = f.places[table]
	}
}

func (f *Facts) copyIn(place plan.Place, table string) factCopy {
	return factCopy{link: f.schema.cfg.Links[place.Target], table: declared.NameIn(table), name: place.Name, load: f.schema.cfg.Applier.Load.ID}
}

// updateCopies only warns of a target that refuses, as one may whose grants cover nothing but the user's own tables.
func (f *Facts) updateCopies(ctx context.Context, table string, places []plan.Place, update func(declared.Facts)) error {
	for _, place := range places {
		c := f.copyIn(place, table)
		switch err := c.link.Retry(ctx, func(ctx context.Context) error { return c.update(ctx, update) }); {
		case err == nil:
		case pgerr.IsTransient(err) || ctx.Err() != nil:
			return err
		default:
			f.warnLedgerOnly(place, err)
		}
	}
	return nil
}

func (f *Facts) warnLedgerOnly(place plan.Place, cause error) {
	if slices.Contains(f.warned, place.Target) {
		return
	}
	f.warned = append(f.warned, place.Target)
	f.schema.cfg.Notify(pgerr.Notice{
		Warning: true, Advice: true,
		Message: fmt.Sprintf("only the ledger knows the owner, lost defaults and partitions of %s: target %s: %s", place.Name, place.Target, pgerr.From(cause).Message),
		Hint:    "Let copyfan create, read and write the table " + targets.FactsTable + ".",
	})
}

// recall reconciles the ledger's facts of a table with their copies, the first time that this ledger meets the table.
// Either may lack some: a ledger can be lost, and a target may have refused its copy.
// Of a table that does not exist, the ledger is not told that there is nothing to know.
func (f *Facts) recall(ctx context.Context, table string, places []plan.Place, exists bool) (declared.Facts, error) {
	subject := declared.TableSubject(table)
	facts, err := f.stored(ctx, subject)
	if err != nil {
		return nil, err
	}
	known, whole := facts.Copied(), f.schema.cfg.Rehearsal() == nil
	var lacking []plan.Place
	for _, place := range places {
		c := f.copyIn(place, table)
		var copied declared.Facts
		err := c.link.Retry(ctx, func(ctx context.Context) (err error) {
			defer c.link.Enter(ctx)()
			_, copied, err = c.read(ctx)
			return err
		})
		if pgerr.Is(err, pgerr.InsufficientPrivilege) {
			f.warnLedgerOnly(place, err)
			whole = false
		} else if err != nil {
			return nil, err
		}
		if len(known) > 0 && !maps.Equal(copied, known) {
			lacking = append(lacking, place)
		}
		maps.Copy(facts, copied)
	}
	whole = whole && (exists || len(facts) > 0)
	// A write could wait for a lock that this transaction holds.
	if whole && (lacking == nil || f.schema.cfg.Applier.Transactions.Count() == 0) {
		err = f.updateCopies(ctx, table, lacking, func(copied declared.Facts) { maps.Copy(copied, known) })
		if err == nil {
			var learned declared.Pending
			learned.LearnAll(subject, facts.Copied())
			learned.Learn(subject, declared.Whole, "yes")
			err = f.teach(learned.All())
		}
	}
	f.applyPending(facts, subject)
	delete(facts, declared.Whole)
	return facts, err
}

// invalidate makes others look again at a table that is about to be created: the ledger may know of one that was dropped without copyfan.
func (f *Facts) invalidate(ctx context.Context, table string) error {
	subject := declared.TableSubject(table)
	facts, err := f.stored(ctx, subject)
	if err != nil || facts[declared.Whole] == "" {
		return err
	}
	return f.teach([]declared.Fact{{Subject: subject, Key: declared.Whole}})
}
