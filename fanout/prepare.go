package fanout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Prepare plans a load, and refuses one that could not succeed. Run must follow.
func (t *Txn) Prepare(ctx context.Context, table *Table, opts LoadOptions) (*Load, error) {
	if opts.OnConflict == "" {
		opts.OnConflict = targets.ConflictError
	}
	l := &Load{txn: t, table: table, opts: opts}
	l.numbered = l.numberings()
	for i := range table.Places {
		if err := l.planStep(i); err != nil {
			return nil, t.note(err)
		}
	}
	if err := cmp.Or(l.requireValues(), t.refuseBesidePartitions(ctx, table)); err != nil {
		return nil, t.note(err)
	}
	if table.Open && slices.ContainsFunc(opts.Columns, func(c targets.Column) bool { return targets.FindColumn(table.Columns, c.Name) < 0 }) {
		t.notify(pgerr.Notice{
			Message: fmt.Sprintf("%s has no declared columns, so all but its keys are stored as strings", table.Name),
			Hint:    "Declare their types with `columns` or `schema_file` in the route.",
		})
	}
	if opts.DryRun {
		return l, nil
	}
	if err := l.holdBackRepeats(); err != nil {
		return nil, t.note(err)
	}
	first := t.isNewTo(table)
	if err := t.add(ctx, l.steps...); err != nil {
		return nil, t.note(err)
	}
	l.job, t.loads = t.job, t.loads+1
	if origin := strings.TrimSpace(opts.Origin.Name + " " + opts.Origin.Version); origin != "" {
		l.job.update(func(r *ledger.Record) { r.Origins = append(slices.Clip(r.Origins), origin) })
	}
	for _, s := range l.steps {
		s.verifier = l.job.newVerifier(s, opts.Verify)
		if err := t.lookBack(ctx, s, first); err != nil {
			return nil, t.note(err)
		}
	}
	return l, nil
}

func (l *Load) planStep(i int) (err error) {
	t := l.txn
	s := t.newStep(l.table, i)
	traits := t.engine.Traits(s.Place.Target)
	s.OnConflict, s.locate = l.opts.OnConflict, l.opts.Locate
	s.Refresh = slices.ContainsFunc(t.planned().at(s.Place), func(earlier *step) bool { return earlier.emptiesFor(s) }) || t.schema.creation(s.Place) != nil
	if s.Columns, err = l.table.storedColumns(i, traits, l.opts.Columns); err != nil {
		return err
	}
	if err := l.planUpsert(s, i, traits); err != nil {
		return err
	}
	if t.isRehearsed(s.Place) {
		s.bindRehearsed(l.table.stored[i])
		traits.Schemaless = false // no plan of the target's will miss a column
	} else if err := t.engine.bind(s, l.table.stored[i]); err != nil {
		return err
	}
	if s.Mode, err = t.modeFor(s, traits, l.opts.Stream); err != nil {
		return blame(s.Place.Target, err)
	}
	if s, err = t.stepFor(s, l.opts); err != nil {
		return err
	}
	l.steps = append(l.steps, s)
	l.checks = append(l.checks, newCheck(s, l.opts, traits))
	return nil
}

func (t *Txn) modeFor(s *step, traits targets.Traits, streaming bool) (mode, error) {
	waiting := slices.ContainsFunc(t.planned().on(s.Place.Target), func(s *step) bool { return s.Mode == deferred })
	switch {
	case s.table.NoRollback && !streaming:
		return "", cannotRollBack(s)
	case s.table.NoRollback:
		return stream, nil
	case !streaming && t.putsOff(s.Place.Target) && !t.liveOn(s.Place.Target).isOpen():
		return deferred, nil
	case t.liveOn(s.Place.Target) != nil:
		return live, nil
	case streaming && !waiting:
		return stream, nil
	case streaming && limited(traits):
		return "", pgerr.New(pgerr.FeatureNotSupported, "a load with commit: stream cannot follow statements that wait for COMMIT").
			WithHint("Commit them first, or SET copyfan.commit = atomic.")
	case limited(traits), !streaming && min(s.Writers, traits.MaxWriters) > 1 && !s.ordered():
		return deferred, nil
	}
	return live, nil
}

func cannotRollBack(s *step) error {
	return pgerr.New(pgerr.FeatureNotSupported, "table %q uses a storage engine that cannot roll back", s.Place.Name).
		WithHint("Change the table's engine, or set commit: stream in its route to accept that a failed load leaves rows.")
}
