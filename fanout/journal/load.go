package journal

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"copyfan/fanout/ledger"
	"copyfan/fanout/plan"
	"copyfan/fanout/spool"
)

// A Load is one client transaction that this process holds. It is safe for concurrent use.
type Load struct {
	Journal *Journal
	ID      string
	Dir     *spool.Dir

	waiting  func() bool // nil once the load has been taken over from another owner
	answer   atomic.Pointer[Answer]
	renewing atomic.Bool
	unlocked chan struct{}
	unlock   func() // closes that, once

	mu     sync.Mutex
	record ledger.Record
	lease  guardedLease

	log entryLog
}

// An Answer is a reply on its way to a client. Any goroutine may ask after it.
type Answer interface {
	Arrived() (arrived, known bool)
}

func (j *Journal) newLoad(r ledger.Record, dir *spool.Dir) *Load {
	if r.Targets == nil {
		r.Targets = map[string]ledger.Progress{}
	}
	unlocked := make(chan struct{})
	l := &Load{
		Journal: j, ID: r.ID, Dir: dir, record: r, log: entryLog{Log: dir.NewLog(logKind, false), savedRevision: -1},
		unlocked: unlocked, unlock: sync.OnceFunc(func() { close(unlocked) }),
	}
	l.lease.mu = &l.mu
	return l
}

// Adopted reports whether an earlier owner may have done work that this one knows nothing of.
func (l *Load) Adopted() bool { return l.waiting == nil }

// ExpectAnswer notes the reply to the load's commit.
func (l *Load) ExpectAnswer(answer Answer) { l.answer.Store(&answer) }

// HasClient reports whether the load's client is still there, or has had its answer.
func (l *Load) HasClient() bool {
	if answer := l.answer.Load(); answer != nil {
		if arrived, known := (*answer).Arrived(); known {
			return arrived
		}
	}
	return !l.Adopted() && l.waiting()
}

// Update changes what the record shows. The next heartbeat publishes it.
func (l *Load) Update(change func(*ledger.Record)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.record)
}

// Amend changes the load's outline in memory, and gives the record a new revision.
// The next call that stores anything stores that too.
func (l *Load) Amend(change func(*plan.Outline)) {
	l.Update(func(r *ledger.Record) {
		change(&r.Outline)
		r.Revision++
	})
}

// Uses notes that the load is about to write to a table in a target. It reports whether that target is new to it.
func (l *Load) Uses(table, target string) (first bool) {
	l.Update(func(r *ledger.Record) {
		r.Tables = ledger.WithName(r.Tables, table)
		if _, known := r.Targets[target]; !known {
			r.Targets[target], first = ledger.Progress{}, true
			r.Revision++
		}
	})
	return first
}

// HasTargets reports whether the load has come to any target.
func (l *Load) HasTargets() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.record.Targets) > 0
}

// Progress changes how far the load has come in a target.
func (l *Load) Progress(target string, change func(*ledger.Progress)) {
	l.Update(func(r *ledger.Record) {
		p := r.Targets[target]
		before := p.Rows
		change(&p)
		r.Targets[target] = p
		if p.Rows > before {
			l.Journal.Observer.Wrote(target, p.Rows-before)
		}
	})
}

// Worked shows those who wait for the load that it is getting on.
func (l *Load) Worked() { l.Update(func(r *ledger.Record) { r.Work++ }) }

// Outline returns the load's outline as it stands.
func (l *Load) Outline() plan.Outline {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.record.Outline
}

// Record returns a copy of the record as it stands.
func (l *Load) Record() *ledger.Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.snapshot()
}

func (l *Load) snapshot() *ledger.Record {
	r := l.record
	r.Targets, r.Updated = maps.Clone(r.Targets), time.Now().UTC()
	return withTags(&r)
}

// withTags fills in what follows from a record's outline.
func withTags(r *ledger.Record) *ledger.Record {
	r.State, r.Tags = ledger.StateIn(r.Outline.Phase), nil
	for i := 0; i < len(r.Outline.Left) && r.Outline.Phase.Ended(); i++ {
		r.Tags = append(r.Tags, ledger.LeftTag(r.Outline.Left[i].Place))
	}
	if !r.Outline.Swept || r.Tags != nil {
		r.Tags = append(r.Tags, ledger.OpenTag)
	}
	return r
}
