package ddl

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/fanout/lock"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// A SequenceShape is a sequence as the workbench has it.
type SequenceShape struct {
	Name      targets.Name `json:"name"`
	Start     int64        `json:"start"`
	Irregular bool         `json:"irregular"`
	Fills     []struct {
		Table  targets.Name `json:"table"`
		Column string       `json:"column"`
	} `json:"fills"`
}

// A SequenceLoan lets the workbench give out a sequence's numbers. Others who use it wait until the transaction ends.
type SequenceLoan struct {
	SequenceShape
	Next    int64
	counter *schema.Counter // nil unless a target's counter stands for the sequence
}

// LendSequence finds how far a sequence has come. With peeks, it is unlikely to give a number.
func LendSequence(ctx context.Context, in *scope.Scope, shape SequenceShape, peeks bool) (*SequenceLoan, error) {
	s, name, loan := definer{Scope: in}, Named(shape.Name), &SequenceLoan{SequenceShape: shape, Next: shape.Start}
	dryRun := s.Settings().DryRun
	for _, fill := range shape.Fills {
		t, err := s.ResolveStored(ctx, Named(fill.Table))
		if pgerr.Is(err, pgerr.UndefinedTable) {
			continue
		} else if err != nil {
			return nil, err
		}
		column, err := t.Column(fill.Column)
		if err == nil {
			loan.counter, err = s.Txn.DDL.BorrowCounter(ctx, t.Table, column, dryRun, peeks)
		}
		if err != nil {
			return nil, err
		} else if loan.counter != nil {
			loan.Next = loan.counter.Next
			return loan, nil
		}
	}
	if !dryRun {
		if err := s.Txn.Locks().Acquire(ctx, lock.OnName("sequence "+declared.Key(name.String(), s.Database), lock.Sole)); err != nil {
			return nil, err
		}
	}
	o, err := s.findObject(ctx, sequenceSubject, name)
	switch {
	case err != nil:
		return nil, err
	case !o.exists():
		return nil, pgerr.New(pgerr.NotInPrerequisiteState, "the ledger no longer knows how far sequence %s has come", name).
			WithHint("Run CREATE SEQUENCE with its name, and then setval().")
	case shape.Fills == nil:
		err = s.mayChange(o)
	}
	if next, unset := strconv.ParseInt(cmp.Or(o.facts[reachedFact], o.facts[nextFact]), 10, 64); unset == nil {
		loan.Next = next
	}
	return loan, err
}

// Return follows the writing of the rows that have taken its numbers.
func (l *SequenceLoan) Return(ctx context.Context, in *scope.Scope, next int64) error {
	s := definer{Scope: in}
	switch {
	case l.counter != nil && next >= l.Next:
		return l.counter.Return(ctx, next)
	case next == l.Next:
		return nil
	case l.counter != nil:
		return s.moveSequence(ctx, Named(l.Name), next, false)
	}
	o, err := s.findObject(ctx, sequenceSubject, Named(l.Name))
	if err == nil {
		s.Txn.Facts.Learn(o.subject, reachedFact, strconv.FormatInt(next, 10))
	}
	return err
}

// saveCounters comes before a table is dropped. A sequence that is named after a column, and that no other uses, goes with it.
func (s definer) saveCounters(ctx context.Context, t scope.Table) error {
	for _, column := range t.Facts.Under(scope.DefaultFact).Keys() {
		o, err := s.sequenceOfCounter(ctx, t, column)
		outlives := o.name.Table != t.Routed.Name+"_"+column+"_seq" || len(declared.Facts(o.facts).Under(userFact)) > 0
		if err == nil && outlives {
			err = s.saveCounter(ctx, t, o)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sequenceOfCounter returns the sequence that a column's counter stands for, or else one that does not exist.
func (s definer) sequenceOfCounter(ctx context.Context, t scope.Table, column string) (object, error) {
	match := nextval.FindStringSubmatch(t.Facts[scope.DefaultFact+column])
	if match == nil {
		return object{}, nil
	}
	name, err := statement.ParseName(strings.ReplaceAll(match[1], "''", "'"))
	if err != nil {
		return object{}, err
	}
	o, err := s.findObject(ctx, sequenceSubject, name)
	if holder, _ := declared.Decode[targets.Name](o.facts[tableFact]); holder != nameOf(t) || o.facts[columnFact] != column {
		return object{}, err
	}
	return o, err
}

// saveCounter notes how far a sequence has come, before it loses the counter that alone knows.
func (s definer) saveCounter(ctx context.Context, t scope.Table, sequence object) error {
	column, missing := t.Column(sequence.facts[columnFact])
	if missing != nil || !sequence.exists() || s.Settings().DryRun {
		return nil //nolint:nilerr // there is no counter
	}
	if err := s.Txn.Catalog.Lock(ctx, lock.AccessExclusive, t.Destination); err != nil {
		return err
	}
	counter, err := s.Txn.DDL.BorrowCounter(ctx, t.Table, column, false, true)
	if counter != nil {
		s.Txn.Facts.Learn(sequence.subject, reachedFact, strconv.FormatInt(counter.Next, 10))
	}
	return err
}

// DefineSequence follows the creation or the renaming of a sequence in the workbench.
func DefineSequence(ctx context.Context, in *scope.Scope, shape SequenceShape) error {
	st := statement.CreateSequence{Sequence: statement.Sequence{Name: Named(shape.Name), Start: &shape.Start, Irregular: shape.Irregular}}
	return definer{Scope: in}.createSequence(ctx, st, st.Sequence.Name)
}

// ForgetSequence follows its end.
func ForgetSequence(ctx context.Context, in *scope.Scope, name targets.Name) error {
	o, err := definer{Scope: in}.findObject(ctx, sequenceSubject, Named(name))
	if err == nil && o.exists() {
		in.Txn.Facts.Learn(o.subject, "", "")
	}
	return err
}

// PlaceSequence gives its next value to a sequence that is new, or whose table is.
func PlaceSequence(ctx context.Context, in *scope.Scope, shape SequenceShape, next int64) error {
	s := definer{Scope: in}
	o, err := s.findObject(ctx, sequenceSubject, Named(shape.Name))
	if err != nil || next == shape.Start {
		return err
	}
	s.Txn.Facts.Learn(o.subject, reachedFact, strconv.FormatInt(next, 10))
	t, column, err := s.holderOf(ctx, o)
	if err != nil || column == "" || t.Required()[column] != "" {
		return err
	}
	return s.startCounter(ctx, t, newColumn{ColumnDef: targets.ColumnDef{Name: column}, start: &next})
}

// TableOfSequence returns the table whose counter a sequence is, or is named after, if there is one.
func TableOfSequence(ctx context.Context, in *scope.Scope, name statement.Name) (statement.Name, error) {
	s := definer{Scope: in}
	o, err := s.findObject(ctx, sequenceSubject, name)
	if err != nil {
		return statement.Name{}, err
	}
	if holder, err := declared.Decode[targets.Name](o.facts[tableFact]); err != nil || holder.Table != "" {
		return Named(holder), err
	}
	t, _, err := s.findCounter(ctx, name)
	return t.FullName(), err
}
