package fanout

import (
	"context"
	"slices"

	"copyfan/fanout/apply"
	"copyfan/fanout/ledger"
	"copyfan/fanout/overlay"
	"copyfan/fanout/plan"
	"copyfan/fanout/protocol"
	"copyfan/fanout/rerun"
	"copyfan/fanout/schema"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
)

// Client is the session that a transaction works for.
type Client struct {
	User   string
	Notify func(pgerr.Notice)
	// Waiting reports whether it is still connected. Any goroutine may call it. With nil it always is.
	Waiting func() bool
	// Rehearsal is as in schema.Config, and may be nil.
	Rehearsal func() *schema.Rehearsal
}

// Txn is one client transaction, used by one goroutine. After an error from
// a statement that writes, only RollbackTo or Rollback may follow.
type Txn struct {
	Catalog *schema.Catalog
	Facts   *schema.Facts
	Owners  *schema.Owners
	DDL     *schema.DDL

	load    *load
	notify  func(pgerr.Notice)
	view    overlay.View
	history rerun.History

	writes     int   // how many statements have written rows
	savepoints []int // the last step before each that is in force
	coalesced  int   // the last step that has had its chance of that
	upkeep     []upkeep
	reported   []*step.Step // the streams whose client has been told which lines stay
	failure    error        // of the last statement, for the record
	ended      bool

	triedEmptying []plan.Place // what a dry run would have emptied
}

// Begin starts a transaction, which neither the ledger nor any target knows of until it is used.
func (e *Engine) Begin(c Client) *Txn {
	if c.Waiting == nil {
		c.Waiting = func() bool { return true }
	}
	if c.Rehearsal == nil {
		c.Rehearsal = func() *schema.Rehearsal { return nil }
	}
	t := &Txn{notify: c.Notify}
	l := e.newLoad(e.journal.Begin(c.User, c.Waiting), schema.Config{Notify: c.Notify, Rehearsal: c.Rehearsal, Scan: t.scan})
	t.Catalog, t.Facts, t.Owners, t.DDL, t.load = &l.schema.Catalog, &l.schema.Facts, &l.schema.Owners, &l.schema.DDL, l
	t.view.Applier = l.applier
	t.history = rerun.History{Applier: l.applier, View: &t.view, Notify: c.Notify}
	return t
}

func (t *Txn) newStep(table *schema.Table, stored schema.Stored) *step.Step {
	s := &step.Step{Link: stored.Link, Step: plan.Step{
		ID: t.load.applier.Steps.NextID(), Table: table.Name, Place: stored.Place(), Mirrored: len(table.Stored) > 1,
		Options: table.Options, Writers: table.Writers,
	}}
	if s.Options.Keys = stored.Keys; stored.Missing {
		s.Creates, s.Key = true, stored.Key
	}
	return s
}

// Changed reports whether a commit would make anything last.
func (t *Txn) Changed() bool { return t.load.HasTargets() || !t.load.schema.IsEmpty() }

// Progress returns the record of the transaction's load as it stands, or nil
// if it has not come to any table. Any goroutine may call it.
func (t *Txn) Progress() *ledger.Record {
	if r := t.load.Record(); r.Tables != nil {
		return r
	}
	return nil
}

// Blame gives the reason that the load's record will show for a Rollback that follows.
func (t *Txn) Blame(cause error) { t.failure = cause }

// Rollback ends the transaction. It returns an error when rows stay.
func (t *Txn) Rollback() error {
	if t.ended || t.endIfIdle() {
		return nil
	}
	t.ended = true
	d := &driver{load: t.load, cause: t.failure}
	if d.cause == nil {
		d.cause = pgerr.New(pgerr.TransactionRollback, "the client rolled back")
	}
	d.run(t.load.Journal.Ctx, protocol.Rollback)
	var stranded error
	steps := t.load.applier.Steps.All()
	switch {
	case slices.ContainsFunc(steps, func(s *step.Step) bool {
		return s.Mode == plan.Stream && (d.hitch != nil || s.Stays && !slices.Contains(t.reported, s))
	}):
		stranded = explain(d.ID, pgerr.New(pgerr.FeatureNotSupported, "ROLLBACK cannot take back rows that were loaded with commit: stream"), d.remains, d.hitch)
	case slices.ContainsFunc(steps, (*step.Step).DeletedForGood):
		stranded = pgerr.New(pgerr.FeatureNotSupported, "ROLLBACK cannot put back rows that were deleted from a table whose storage engine cannot roll back")
	case d.hitch != nil:
		stranded = explain(d.ID, pgerr.New(pgerr.TransactionResolutionUnknown, "the rollback is not finished"), apply.Remains{}, d.hitch)
	}
	_ = d.conclude() // its cause is no news to the client
	return stranded
}

// endIfIdle ends a transaction that has not come to any target, and so has at most some locks to give up.
func (t *Txn) endIfIdle() bool {
	l := t.load
	if l.HasTargets() {
		return false
	}
	if t.ended = true; l.Started() {
		l.Amend(func(o *plan.Outline) { o.Phase, o.Swept = protocol.Failed, true })
		l.Release()
	}
	return true
}

// Savepoint is a point in a transaction that it can return to.
type Savepoint struct {
	steps         apply.Savepoint
	schema        schema.Mark
	history       rerun.Mark
	depth, upkeep int
}

// Savepoint marks the present point.
func (t *Txn) Savepoint(ctx context.Context) (Savepoint, error) {
	steps, err := t.load.applier.Transactions.Savepoint(ctx)
	sp := Savepoint{steps, t.load.schema.Mark(), t.history.Mark(), len(t.savepoints), len(t.upkeep)}
	t.savepoints = append(t.savepoints, steps.Step)
	return sp, err
}

// Release forgets a savepoint and all later ones.
func (t *Txn) Release(ctx context.Context, sp Savepoint) error {
	t.savepoints = t.savepoints[:sp.depth]
	return t.load.applier.Transactions.Release(ctx, sp.steps)
}

// RollbackTo takes back everything since a savepoint, which stays in place.
func (t *Txn) RollbackTo(ctx context.Context, sp Savepoint) error {
	a := t.load.applier
	later := slices.Clone(a.Steps.After(sp.steps.Step))
	for _, s := range later {
		if s.Mode == plan.Stream && s.Batches > 0 || s.DeletedForGood() || t.history.Skips(s.Place) {
			return pgerr.New(pgerr.FeatureNotSupported, "cannot roll back to a savepoint past a statement on %s that cannot be taken back", s.Table).
				WithHint("Roll back the whole transaction.")
		}
	}
	if err := a.Transactions.RollbackTo(ctx, sp.steps); err != nil {
		return err
	}
	t.load.schema.RollBackTo(sp.schema)
	t.history.RollBackTo(sp.history, later)
	t.savepoints, t.upkeep, t.failure = t.savepoints[:sp.depth+1], t.upkeep[:sp.upkeep], nil
	return nil
}
