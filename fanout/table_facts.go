package fanout

import (
	"context"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
)

// Facts returns what is known of a subject, as this transaction has left it.
func (t *Txn) Facts(ctx context.Context, subject string) (declared.Facts, error) {
	facts, err := t.engine.facts(ctx, subject)
	if err == nil {
		t.applyPending(facts, subject)
	}
	return facts, err
}

func (t *Txn) applyPending(facts declared.Facts, subject string) {
	t.schema.Facts.ApplyTo(facts, subject)
	if r := t.Rehearsal(); r != nil {
		r.facts.ApplyTo(facts, subject)
	}
}

// Learn stores a fact when the transaction commits. An empty value removes
// the key, and an empty key all that is known of the subject.
func (t *Txn) Learn(subject, key, value string) { t.pendingFacts().Learn(subject, key, value) }

func (t *Txn) pendingFacts() *declared.Pending {
	if r := t.Rehearsal(); r != nil {
		return &r.facts
	}
	return &t.schema.Facts
}

// Definition returns a table as DDL made it in its first target. It is empty unless that DDL went through copyfan.
func (t *Txn) Definition(ctx context.Context, table *Table) (declared.Definition, error) {
	d, err := t.engine.definition(ctx, &t.schema, table.Places[0].Target, table.Name)
	if !d.Describes(table.stored[0]) {
		return declared.Definition{}, err
	}
	return d, err
}

func (e *Engine) definition(ctx context.Context, s *schema, target, table string) (declared.Definition, error) {
	facts, err := e.definitionFacts(ctx, s, target, table)
	if err != nil {
		return declared.Definition{}, err
	}
	return facts.Definition()
}

func (e *Engine) definitionFacts(ctx context.Context, s *schema, target, table string) (declared.Facts, error) {
	subject := declared.DefinitionSubject(target, table)
	facts, err := e.facts(ctx, subject)
	if err == nil {
		s.Facts.ApplyTo(facts, subject)
	}
	return facts, err
}

// facts returns what the ledger has of a subject.
func (e *Engine) facts(ctx context.Context, subject string) (declared.Facts, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ledgerTimeout)
	defer cancel()
	facts, err := e.cfg.Ledger.Facts(ctx, subject)
	if err != nil {
		return nil, ledgerDown(err)
	}
	return facts, nil
}

func (e *Engine) learn(facts declared.Pending) error {
	if len(facts) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(e.ctx, ledgerTimeout)
	defer cancel()
	if err := e.cfg.Ledger.Learn(ctx, facts); err != nil {
		return ledgerDown(err)
	}
	return nil
}

// storeFacts stores what a transaction has declared: in the targets, and then in the ledger.
func (e *Engine) storeFacts(s *schema, load string, notify func(pgerr.Notice)) error {
	for table, places := range s.Copies {
		update := func(facts declared.Facts) { s.Facts.ApplyTo(facts, declared.TableSubject(table)) }
		if err := e.updateCopies(e.ctx, table, places, load, notify, update); err != nil {
			return err
		}
	}
	return e.learn(s.Facts)
}
