package fanout

import (
	"context"
	"slices"
	"sync/atomic"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Txn is one client transaction, used by one goroutine. After an error from
// a statement that writes, only RollbackTo or Rollback may follow.
type Txn struct {
	// Waiting reports whether the client is still connected. Any goroutine may call it.
	Waiting func() bool
	// Rehearsal returns where DDL goes in place of the targets and the ledger, or nil outside a dry run.
	Rehearsal func() *Rehearsal

	engine *Engine
	user   string
	notify func(pgerr.Notice)

	job        *job // from the first step on
	steps      int  // ever made, to number them
	loads      int  // likewise, the statements that write rows
	live       []*liveTx
	savepoints int
	reruns     map[Place]*rerun
	schema     schema
	places     map[string][]Place // of the tables that it has looked up or changed
	upkeep     []upkeep
	failure    error // of the last statement, for the record
	ended      bool

	shown atomic.Pointer[job] // job, for other goroutines
}

// Begin starts a transaction, which costs nothing until it is used.
func (e *Engine) Begin(user string, notify func(pgerr.Notice)) *Txn {
	return &Txn{engine: e, user: user, notify: notify, Waiting: func() bool { return true }, Rehearsal: func() *Rehearsal { return nil }}
}

// planned returns the transaction's plan so far, which is read-only.
func (t *Txn) planned() *plan {
	if t.job == nil {
		return &plan{}
	}
	return &t.job.plan
}

func (t *Txn) newStep(table *Table, i int) *step {
	t.steps++
	s := &step{ID: t.steps, Table: table.Name, Place: table.place(i), Options: table.Options, Writers: table.Writers}
	s.Options.Keys = t.keyTemplates(table, i)
	if table.stored[i].Missing {
		s.Key = table.stored[i].Key
	}
	return s
}

// keyTemplates are the route's, in a target that uses them. There the route may share its table with others.
func (t *Txn) keyTemplates(table *Table, i int) map[string]string {
	if !t.engine.Traits(table.Places[i].Target).Schemaless {
		return nil
	}
	return table.Options.Keys
}

// add puts steps in the plan. The ledger learns of each target before anything is
// written there, so that a crash leaves nothing that recovery does not know of.
func (t *Txn) add(ctx context.Context, steps ...*step) error {
	if t.job == nil {
		t.job = t.engine.newJob(t.user, t.Waiting, false)
		t.shown.Store(t.job)
	}
	j, news := t.job, false
	for _, s := range steps {
		if s.series != nil && s.series.continued {
			continue
		}
		if s.Mode == live {
			if _, err := t.goLive(ctx, s.Place.Target); err != nil {
				return err
			}
		}
		j.plan.Steps = append(j.plan.Steps, s)
		j.update(func(r *ledger.Record) {
			progress, known := r.Targets[s.Place.Target]
			r.Targets[s.Place.Target], r.Tables = progress, addNew(r.Tables, s.Table)
			news = news || !known
		})
	}
	if !news {
		return nil
	}
	j.plan.Pivot = t.pivot()
	err := j.save(ledger.Receiving, inLedger)
	// Only the record leads to what a target has staged, so it must outlive the ledger.
	if err == nil && slices.ContainsFunc(steps, func(s *step) bool { return j.target(s).Traits().Stages }) {
		err = j.save(ledger.Receiving, inSpool)
	}
	return err
}

// note remembers why a statement failed, and returns the error.
func (t *Txn) note(err error) error {
	if err != nil {
		t.failure = err
	}
	return err
}

// Rollback ends the transaction. It returns an error when streamed rows stay.
func (t *Txn) Rollback() error {
	if t.ended {
		return nil
	}
	cause := t.failure
	if cause == nil {
		cause = pgerr.New(pgerr.TransactionRollback, "the client rolled back")
	}
	t.end()
	if t.job == nil {
		return nil
	}
	steps := t.job.plan.Steps // the abort hands the plan to the sweeper
	landed, err := t.job.abort(cause)
	switch {
	case slices.ContainsFunc(steps, func(s *step) bool { return s.Mode == stream && (err != nil || s.Stays && !s.reported) }):
		return t.job.explain(pgerr.New(pgerr.FeatureNotSupported, "ROLLBACK cannot take back rows that were loaded with commit: stream"), landed, err)
	case slices.ContainsFunc(steps, (*step).deletedForGood):
		return pgerr.New(pgerr.FeatureNotSupported, "ROLLBACK cannot put back rows that were deleted from a table whose storage engine cannot roll back")
	case err != nil:
		return t.job.explain(pgerr.New(pgerr.TransactionResolutionUnknown, "the rollback is not finished"), nil, err)
	}
	return nil
}

// end rolls back whatever is still open in the targets.
func (t *Txn) end() {
	t.ended = true
	t.closeLive()
}

// Savepoint is a point in a transaction that it can return to.
type Savepoint struct {
	number, steps, changes, facts, upkeep int
}

// Savepoint marks the present point.
func (t *Txn) Savepoint(ctx context.Context) (Savepoint, error) {
	if err := seal(t.planned().Steps); err != nil {
		return Savepoint{}, t.note(err)
	}
	t.savepoints++
	sp := Savepoint{number: t.savepoints, steps: t.steps, changes: len(t.schema.Changes), facts: len(t.schema.Facts), upkeep: len(t.upkeep)}
	for _, l := range t.live {
		if err := l.savepoint(ctx, sp.number); err != nil {
			return sp, err
		}
	}
	return sp, nil
}

// Release forgets a savepoint and all later ones.
func (t *Txn) Release(ctx context.Context, sp Savepoint) error {
	for _, l := range t.live {
		if err := l.release(ctx, sp.number); err != nil {
			return err
		}
	}
	return nil
}

// RollbackTo takes back everything since a savepoint, which stays in place.
func (t *Txn) RollbackTo(ctx context.Context, sp Savepoint) error {
	later := func(s *step) bool { return s.ID > sp.steps }
	for _, s := range t.planned().where(later) {
		if s.Mode == stream && s.Batches > 0 || s.deletedForGood() || t.reruns[s.Place].skipping() {
			return pgerr.New(pgerr.FeatureNotSupported, "cannot roll back to a savepoint past a statement on %s that cannot be taken back", s.Table).
				WithHint("Roll back the whole transaction.")
		}
	}
	for _, l := range t.live {
		if err := t.rollbackLive(ctx, l, sp); err != nil {
			return err
		}
	}
	t.schema.rollBackTo(sp)
	t.upkeep, t.failure = t.upkeep[:sp.upkeep], nil
	if t.job != nil {
		for _, s := range t.job.plan.where(later) {
			t.job.plan.remove(s)
			// What the next load there must skip depends on the statements that are left.
			if !slices.ContainsFunc(t.job.plan.at(s.Place), func(s *step) bool { return !s.Delete }) {
				delete(t.reruns, s.Place)
			}
		}
	}
	// A target whose transaction began after the savepoint starts again. Its earlier
	// steps, if any, were deferred ones that it had taken over from the spool.
	t.live = slices.DeleteFunc(t.live, func(l *liveTx) bool {
		if l.tx != nil {
			return false
		}
		for _, s := range t.planned().on(l.target) {
			if s.Mode == live && (s.rows != nil || s.Delete) {
				s.Mode = deferred
			}
		}
		return !slices.ContainsFunc(t.planned().on(l.target), func(s *step) bool { return s.Mode == live })
	})
	return nil
}

// limited reports whether a target takes every load in batches.
func limited(traits targets.Traits) bool { return traits.MaxTxRows > 0 || traits.PutsOnly }
