package fanout

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"copyfan/fanout/declared"
	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A statement that waits for the commit holds no lock in its target, so others can work on its table
// meanwhile. This file keeps that from costing rows: they wait, or the commit fails with 40001.

// announceEmptying makes later loads of a table wait for this transaction, whose commit would remove their rows.
func (j *job) announceEmptying(table string) error {
	if slices.Contains(j.plan.Locks, emptyingTag(table)) {
		return nil
	}
	j.plan.Locks = append(slices.Clip(j.plan.Locks), emptyingTag(table))
	return j.save(ledger.Receiving, inLedger)
}

// isNewTo reports whether the transaction has yet to change a table. One that has comes before
// any that is emptying it now, and must not wait: the other may be waiting for its locks.
func (t *Txn) isNewTo(table *Table) bool {
	return !slices.ContainsFunc(t.planned().Steps, func(s *step) bool { return s.Table == table.Name }) &&
		!slices.ContainsFunc(t.schema.Changes, func(c *change) bool { return c.Table == table.Name })
}

// awaitClaim waits for a claim before the transaction's statement has any step.
func (t *Txn) awaitClaim(ctx context.Context, c claim) error {
	err := t.add(ctx)
	if err == nil {
		_, err = t.job.await(ctx, c)
	}
	return err
}

func isEmptyingTag(tag string) bool { return strings.HasPrefix(tag, emptyingPrefix) }

// wants returns the tags that show which emptied tables a load waits for, if others could be waiting for it.
func wants(locks, excluding []string) (tags []string) {
	for _, tag := range excluding {
		if isEmptyingTag(tag) && slices.ContainsFunc(locks, isEmptyingTag) {
			tags = append(tags, wantingTag(tag))
		}
	}
	return tags
}

// deadlocksWith reports whether an older load that this one waits for is waiting for one of its locks.
func (j *job) deadlocksWith(other *ledger.Record, locks []string) bool {
	return other.ID < j.id && slices.ContainsFunc(locks, func(tag string) bool { return slices.Contains(other.Tags, wantingTag(tag)) })
}

// holdsUpChangeOf reports whether a load that this one waits for has to change a table that this one has locked.
func (j *job) holdsUpChangeOf(other *ledger.Record) bool {
	p, _ := planOf(other) // one that cannot be read is waited for
	return p.Schema.hasCommitted() && slices.ContainsFunc(p.Schema.waiting(), func(c *change) bool {
		return slices.ContainsFunc(j.plan.at(c.storedPlace()), func(s *step) bool { return s.Mode == live && s.Rows > 0 })
	})
}

// mayPassSetval reports whether a load's only changes are those of setval(), and could be waiting for this one's locks.
func (j *job) mayPassSetval(other *ledger.Record) bool {
	p, _ := planOf(other)
	return len(j.plan.in(live)) > 0 && p.Schema != nil && len(p.Schema.Changes) > 0 &&
		!slices.ContainsFunc(p.Schema.Changes, func(c *change) bool { return c.Kind != declared.SetCounter || c.Restart })
}

func deadlock(other *ledger.Record) error {
	return pgerr.New(pgerr.DeadlockDetected, "deadlock detected").WithClass(pgerr.Fatal).
		WithDetail("This transaction and load %s each wait for a table that the other holds.", other.ID).WithHint("Run the transaction again.")
}

// checkDeleted refuses a delete that has found more rows than its client was told of.
func (s *step) checkDeleted(found int64) error {
	if !s.Counted || found <= s.Rows {
		return nil
	}
	return mustRunAgain("others have added rows to %s that this transaction's DELETE would remove", s).
		WithDetail("It matched %s, and now matches %d.", counted(s.Rows, "row", "rows"), found)
}

func mustRunAgain(format string, s *step) *pgerr.Error {
	return pgerr.New(pgerr.SerializationFailure, format, s.Table).WithClass(pgerr.Fatal).WithHint("Run the transaction again.")
}

// trustedFor is how long a table is taken to be as it was described, which spares a short load that deletes nothing a second look.
const trustedFor = time.Second

// checkTables refuses deferred steps that were planned for a table which has changed since.
func (j *job) checkTables(ctx context.Context) error {
	recent := time.Since(j.snapshot().Started) < trustedFor
	tables := map[Place]*targets.Table{}
	for _, s := range j.plan.in(deferred) {
		// A store that overwrites would not refuse rows that share a new key.
		keyless := j.target(s).Traits().PutsOnly && !s.Keyed && s.table.Key == nil
		if s.table.Missing || recent && !keyless && !s.Delete {
			continue
		}
		var err error
		if tables[s.Place] == nil {
			tables[s.Place], err = j.editor(s.Place.Target, nil).describe(ctx, s.Place.Name)
		}
		switch table := tables[s.Place]; {
		case err != nil:
		case keyless && table.Key != nil:
			err = mustRunAgain("%s was given a primary key during this load", s)
		case !s.stillFits(table):
			err = mustRunAgain("the columns of %s were changed during this load", s)
		}
		if err != nil {
			return blame(s.Place.Target, err)
		}
	}
	return nil
}

// stillFits reports whether a table has the columns that the step's rows were checked for. A delete
// saves whole rows for its undo, so it must know every column.
func (s *step) stillFits(table *targets.Table) bool {
	if s.Delete && len(table.Columns) != len(s.table.Columns) {
		return false
	}
	return !slices.ContainsFunc(s.table.Columns, func(was targets.Column) bool {
		if !s.Delete && targets.FindColumn(s.Columns, was.Name) < 0 {
			return false
		}
		i := targets.FindColumn(table.Columns, was.Name)
		if i < 0 {
			return true
		}
		is := table.Columns[i]
		return !reflect.DeepEqual(cmp.Or(was.Declared, &was.Type), cmp.Or(is.Declared, &is.Type))
	})
}
