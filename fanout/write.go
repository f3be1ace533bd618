package fanout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"copyfan/fanout/ingest"
	"copyfan/fanout/keyset"
	"copyfan/fanout/ledger"
	"copyfan/fanout/lock"
	"copyfan/fanout/plan"
	"copyfan/fanout/schema"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// WriteOptions describe one statement's rows.
type WriteOptions struct {
	Columns []targets.Column // from Table.Pick
	// Computed is how many of the last columns the client did not give, so that a rerun may have other values in them.
	Computed int
	// Remove makes the statement remove one stored row for each of its own: the one with
	// its key or, where Table.RowKey is nil, one that equals it. It need not find them all.
	Remove bool
	// Cascaded are tables in which earlier statements have done what their foreign keys would do on that removal.
	Cascaded []*schema.Table
	// Stamped is set when each row's line is the stamp that Borrow gave the row which it
	// removes or updates. If another program has changed one since, that is 40001.
	Stamped bool
	// Derived is set when the rows were worked out from borrowed ones of the same table.
	Derived bool
	// Marks is set when the rows may hold the DEFAULT marker.
	Marks      bool
	OnConflict targets.Conflict
	// Moments are as in schema.Statement.
	Moments map[string][]byte
	// These are as in targets.Spec, in the client's names and types.
	UpdateColumns []string
	Set           []targets.Assignment
	KeyOnly       bool

	Stream      bool
	DryRun      bool // check everything that can be checked without writing
	Alone       bool // Commit follows at once
	Verify      targets.Verify
	SkipRepeats bool // skip rows that, taken together, were loaded into the table before
	Origin      Origin
	// Locate, when set, turns the line in an error at the commit into a file and its own line.
	Locate func(*pgerr.Error)
}

// Origin is where a statement's rows came from, for the ledger.
type Origin struct {
	Name    string // a URL or a file name
	Version string // of an object in S3
}

// Write is one statement's rows on their way to a table's targets.
type Write struct {
	txn      *Txn
	table    *schema.Table
	opts     WriteOptions
	defaults *schema.Defaults

	// These have an entry for each of the table's places.
	steps  []*step.Step
	checks []*ingest.Check
	widen  []func(targets.Rows) targets.Rows

	// heldBack are the steps that go to their target's transaction once all their rows are known.
	heldBack []*step.Step
	sum      step.Sum
	tried    *keyset.Statement // in a dry run
}

// LockToWrite takes the lock that Prepare needs, before the table is looked up. It reports whether it had to wait.
func (t *Txn) LockToWrite(ctx context.Context, dest schema.Destination) (waited bool, err error) {
	before := t.load.applier.Locks.Waits()
	err = t.Catalog.Lock(ctx, lock.RowExclusive, dest)
	return t.load.applier.Locks.Waits() > before, err
}

// Prepare plans a statement that writes rows, and refuses one that could not succeed. Run must follow.
func (t *Txn) Prepare(ctx context.Context, table *schema.Table, opts WriteOptions) (*Write, error) {
	opts.OnConflict = cmp.Or(opts.OnConflict, targets.ConflictError)
	w := &Write{txn: t, table: table, opts: opts}
	if opts.Remove && table.RowKey() == nil {
		return w, nil // Run plans its statements
	}
	if err := w.plan(ctx); err != nil {
		return nil, err
	}
	if table.Open && slices.ContainsFunc(opts.Columns, func(c targets.Column) bool { return targets.FindColumn(table.Columns, c.Name) < 0 }) {
		t.notify(pgerr.Notice{
			Message: fmt.Sprintf("%s has no declared columns, so all but its keys are stored as strings", table.Name),
			Hint:    "Declare their types with `columns` or `schema_file` in the route.",
		})
	}
	if opts.DryRun {
		return w, nil
	}
	t.writes++
	for _, s := range w.steps {
		if err := w.add(s); err != nil {
			return nil, err
		}
	}
	if origin := strings.TrimSpace(opts.Origin.Name + " " + opts.Origin.Version); origin != "" {
		t.load.Update(func(r *ledger.Record) { r.Origins = ledger.WithName(r.Origins, origin) })
	}
	return w, nil
}

func (w *Write) plan(ctx context.Context) (err error) {
	t := w.txn
	if !w.opts.DryRun {
		if err := t.Catalog.Lock(ctx, lock.RowExclusive, w.table.Destination); err != nil {
			return err
		}
		t.coalesce()
	}
	if w.defaults = (&schema.Defaults{}); !w.opts.Remove {
		o := &w.opts
		w.defaults, err = t.DDL.Defaults(ctx, w.table, schema.Statement{Columns: o.Columns, Marks: o.Marks, DryRun: o.DryRun, Alone: o.Alone, Moments: o.Moments})
	}
	for i := 0; err == nil && i < len(w.table.Stored); i++ {
		if err = w.planStep(w.table.Stored[i]); err == nil && w.opts.Remove && !w.opts.DryRun {
			err = t.Catalog.LockCascade(ctx, w.steps[i])
		}
	}
	for i := 0; err == nil && !w.opts.DryRun && i < len(w.opts.Cascaded); i++ {
		err = t.LockRows(ctx, w.opts.Cascaded[i], lock.Sole) // so that they gain no row for the target to cascade to
	}
	if err != nil {
		return err
	}
	for column, refusal := range w.defaults.Required {
		w.checks[0].Require(column, refusal)
	}
	if w.opts.Stamped {
		w.steps[0].Expects = &plan.Expectation{}
		if w.steps[0].Expects.Columns, err = w.table.Stamped(); err != nil {
			return err
		}
	}
	return t.refuseBesidePartitions(ctx, w.table)
}

func (w *Write) planStep(stored schema.Stored) (err error) {
	t, opts := w.txn, &w.opts
	s := t.newStep(w.table, stored)
	s.OnConflict, s.UpdateColumns, s.KeyOnly, s.Locate = opts.OnConflict, opts.UpdateColumns, opts.KeyOnly, opts.Locate
	s.Delete, s.Listed = opts.Remove, opts.Remove
	s.Refresh = !opts.Remove && !opts.Stamped && (t.load.applier.Steps.Emptied(s.Place).Empties(s) || t.Catalog.IsNew(s.Place))
	columns := slices.Concat(opts.Columns, w.defaults.Columns)
	all, err := stored.ColumnsFor(columns)
	if err != nil {
		return err
	}
	s.Columns, s.Redrawn = all[:w.given()], w.defaults.FillsMarks()
	if err := w.planUpsert(s, stored); err != nil {
		return err
	}
	if s, err = t.Catalog.BindFilled(s, stored.Table, all[w.given():]); err != nil {
		return err
	}
	if s.Mode, err = t.load.applier.Transactions.ModeFor(s, opts.Stream); err != nil {
		return s.Link.Wrap(err)
	}
	if opts.SkipRepeats && s.Mode == plan.Stream && !opts.DryRun {
		return pgerr.New(pgerr.FeatureNotSupported, "skip_repeats needs the whole input before it writes, so it cannot be used with commit: stream")
	}
	check := ingest.NewCheck(s, columns)
	w.steps, w.checks = append(w.steps, s), append(w.checks, check)
	if opts.Remove {
		return t.refuseCascade(s.Link, s.Stored, opts.Cascaded...)
	}
	// In a transaction the target says so itself, and may have a trigger that fills the column.
	if (s.Mode != plan.Transactional || opts.DryRun) && (!s.Link.Schemaless || t.Catalog.IsRehearsed(s.Place)) {
		check.RequireNotNull(s.Stored)
	}
	return nil
}

// given is the number of columns that came from the client.
func (w *Write) given() int { return len(w.opts.Columns) - w.opts.Computed }

// planUpsert gives a step the constants of DO UPDATE, cast and checked as a row of just their columns would be.
func (w *Write) planUpsert(s *step.Step, stored schema.Stored) (err error) {
	partly := len(s.Columns) < len(w.table.Columns)
	switch {
	case s.Link.ReplacesRows() && len(s.UpdateColumns) > 0 && (w.table.Open || partly || w.opts.Set != nil):
		return s.Link.Wrap(pgerr.New(pgerr.FeatureNotSupported, "the target replaces whole rows, so DO UPDATE can only give an existing row all the values of the new one").
			WithHint("Insert every declared column, and SET each to the value that is inserted. To replace whole rows, leave ON CONFLICT out and SET copyfan.on_conflict = 'update'."))
	case s.Link.ReplacesRows() && s.OnConflict == targets.ConflictUpdate && partly && w.keepsOldValues():
		return s.Link.Wrap(pgerr.New(pgerr.FeatureNotSupported, "the target replaces whole rows, and the route's others would keep the columns that are left out").
			WithHint("Load every column."))
	case len(s.UpdateColumns) == 0 || w.opts.Set == nil:
		return nil
	}
	var columns []targets.Column
	row := &targets.Batch{Width: len(w.opts.Set)}
	for _, a := range w.opts.Set {
		if columns = append(columns, a.Column); a.Null {
			row.AddNull()
		} else {
			row.Add(a.Value)
		}
	}
	row.EndRow(0)

	constants := &step.Step{Link: s.Link, Step: plan.Step{Place: s.Place, Mode: plan.Transactional, OnConflict: targets.ConflictError}}
	if constants.Columns, err = stored.ColumnsFor(columns); err != nil {
		return err
	}
	if err := w.txn.Catalog.Bind(constants, stored.Table); err != nil {
		return err
	}
	if row, err = ingest.NewCheck(constants, columns).All(row); err != nil {
		return err
	}
	for n, column := range constants.Columns {
		field, null := row.Field(0, n)
		s.Set = append(s.Set, targets.Assignment{Column: column, Value: field, Null: null, Function: w.opts.Set[n].Function})
	}
	return nil
}

// keepsOldValues reports whether an update leaves some column as it is in a target of the route.
func (w *Write) keepsOldValues() bool {
	return slices.ContainsFunc(w.table.Stored, func(s schema.Stored) bool {
		return !s.Link.ReplacesRows() && len(s.Stored()) > len(w.opts.Columns)
	})
}

// add makes a step one of the load's.
func (w *Write) add(s *step.Step) (err error) {
	a := w.txn.load.applier
	revises := w.opts.Remove || w.opts.Stamped
	if w.opts.SkipRepeats && s.Mode == plan.Transactional || revises && !s.Link.Limited() {
		s.Mode, w.heldBack = plan.Batched, append(w.heldBack, s)
	}
	widen := func(rows targets.Rows) targets.Rows { return rows }
	if s.Mode == plan.Batched && s.Stored.RowID != nil {
		widen, err = ingest.AddRowID(s)
	}
	w.widen = append(w.widen, widen)
	a.Verify(s, w.opts.Verify)
	s.Statement, s.Shareable = w.txn.writes, s.Mode != plan.Stream && !w.opts.SkipRepeats && !revises && s.Locate == nil && s.Verifier == nil
	a.Add(s)
	return err
}

// refuseBesidePartitions keeps a partitioned table's rows either all in itself or all in
// its partitions. Were they in both, no key would be unique across them.
func (t *Txn) refuseBesidePartitions(ctx context.Context, table *schema.Table) error {
	if !table.Partitioned {
		return nil
	}
	found, err := t.HasRows(ctx, table.Parts...)
	if found {
		return pgerr.New(pgerr.FeatureNotSupported, "the rows of %s are stored in its partitions, and copyfan cannot pick a row's partition", table.Name).
			WithHint("Load each partition by its name. To keep all rows in one table, restore a dump made with --load-via-partition-root.")
	}
	return err
}
