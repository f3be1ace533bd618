package fanout

import (
	"cmp"
	"context"
	"crypto/rand"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Path is how rows reach a target.
type Path string

// The paths.
const (
	Transactional Path = "transactional"
	Chunked       Path = "chunked"
	Streamed      Path = "stream"
)

// An Outlook is how a load of whole rows, alone in its transaction, would go in one place.
type Outlook struct {
	Place    Place
	Table    *targets.Table // nil when no table was looked up
	Path     Path
	Undoable bool             // a failure leaves the table as it was
	Needs    []targets.Access // to load, and to undo
}

// Foresee plans a load in each of a destination's places, and writes nothing.
func (e *Engine) Foresee(ctx context.Context, dest Destination, opts LoadOptions) ([]Outlook, error) {
	txn := e.Begin("", func(pgerr.Notice) {})
	defer txn.end()
	txn.Rehearsal = func() *Rehearsal { return &Rehearsal{} }
	table, err := txn.Describe(ctx, dest)
	if err != nil {
		return nil, err
	}
	opts.Columns, opts.DryRun = (&targets.Table{Columns: table.Columns}).Stored(), true
	if table.Open { // key templates name columns that only a client's statement will bring
		table.Options.Keys = nil
	}
	load, err := txn.Prepare(ctx, table, opts)
	if err != nil {
		return nil, err
	}
	outlooks := make([]Outlook, len(load.steps))
	for i, s := range load.steps {
		outlooks[i] = e.outlook(s)
		outlooks[i].Table = s.table
	}
	return outlooks, nil
}

// ForeseeAny is Foresee for a route of many tables. It supposes one that has a key.
func (e *Engine) ForeseeAny(target string, writers int, opts LoadOptions) Outlook {
	s := &step{Place: Place{Target: target}, Writers: writers, OnConflict: opts.OnConflict, Keyed: true, table: &targets.Table{}}
	s.Mode, _ = e.Begin("", nil).modeFor(s, e.Traits(target), opts.Stream) // only an earlier statement or a real table can be at fault
	return e.outlook(s)
}

func (e *Engine) outlook(s *step) Outlook {
	traits := e.Traits(s.Place.Target)
	o := Outlook{Place: s.Place, Path: Transactional, Undoable: true, Needs: []targets.Access{targets.Insert}}
	switch s.Mode {
	case deferred:
		o.Path, o.Undoable = Chunked, (&job{engine: e}).undoesByKey(s)
	case stream:
		o.Path, o.Undoable = Streamed, false
	case live:
	}
	if o.Path == Chunked && o.Undoable {
		o.Needs = addNew(o.Needs, targets.Select, targets.Delete)
	}
	// A target that stages its rows, or only puts them, enforces no key, so keys are looked up.
	if s.OnConflict != targets.ConflictError || s.Keyed && (traits.Stages || traits.PutsOnly) {
		o.Needs = addNew(o.Needs, targets.Select)
	}
	if s.OnConflict == targets.ConflictUpdate {
		o.Needs = addNew(o.Needs, targets.Update)
	}
	return o
}

// TryTarget does what every load does in a target, whatever its table: it commits,
// reads and removes a marker, and stages an object where the target has a bucket.
func (e *Engine) TryTarget(ctx context.Context, name string) error {
	target, load := e.cfg.Targets[name], "check-"+rand.Text()
	var err error
	if target.Traits().PutsOnly {
		// There are no markers, so any answer about a table will do. A tight policy gives a refusal.
		_, err = target.Describe(ctx, targets.Name{Table: load})
		if pgerr.Is(err, pgerr.UndefinedTable) || pgerr.Is(err, pgerr.InsufficientPrivilege) {
			err = nil
		}
	} else {
		err = e.aside(ctx, name, load, func(tx targets.Tx) error {
			if err := tx.Mark(ctx, targets.Marker{Load: load, Key: commitKey, Note: void}); err != nil {
				return err
			}
			return tx.Commit(ctx)
		})
	}
	if err != nil {
		return err
	}
	_, err = target.Markers(ctx, load)
	if stager, ok := target.(targets.Stager); ok && err == nil {
		err = stager.TryStaging(ctx, load)
	}
	return cmp.Or(err, target.Unmark(ctx, []string{load}))
}
