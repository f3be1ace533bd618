package workbench

import (
	"context"
	"regexp"
	"slices"

	"copyfan/fanout"
	"copyfan/fanout/declared"
	"copyfan/fanout/lock"
	"copyfan/internal/pgerr"
)

var advisoryWord = regexp.MustCompile(`^pg_(try_)?advisory_`)

// An advisoryLock is a row of _advisory: one that a statement has asked for, or that it is told of.
type advisoryLock struct {
	advisoryKey
	Lasting bool `json:"lasting"` // until it is unlocked, and not only to the end of the transaction
	Tried   bool `json:"tried"`   // it is not waited for
	Denied  bool `json:"denied"`
	Held    bool `json:"held"` // before this statement
}

type advisoryKey struct {
	Key    string `json:"key"`
	Shared bool   `json:"shared"`
}

// advisoryLocks are a session's. They are the ledger's locks, so that they hold among all replicas.
type advisoryLocks struct {
	used   bool
	held   []advisoryLock
	denied []advisoryLock // to this statement
	// holders keep those that last, each in a transaction of its own.
	holders map[advisoryKey]*fanout.Txn
}

// HasAdvisoryLocks reports whether the session has any that last.
func (s *Session) HasAdvisoryLocks() bool { return len(s.advisory.holders) > 0 }

func (a *advisoryLocks) show(ctx context.Context, s *Session) error {
	return perform(ctx, s, "_set_advisory", append(append([]advisoryLock{}, a.held...), a.denied...))
}

// take takes the locks that an attempt has asked for, and reports whether that must be repeated.
func (a *advisoryLocks) take(ctx context.Context, r *run) (again bool, _ error) {
	if r.failure != nil {
		return false, nil
	}
	for _, wanted := range r.after.Advisory {
		if a.used = true; wanted.Held || wanted.Denied {
			continue
		}
		isNew, err := a.acquire(ctx, r, wanted)
		switch {
		case wanted.Tried && pgerr.Is(err, pgerr.LockNotAvailable):
			a.denied, again = append(a.denied, advisoryLock{advisoryKey: wanted.advisoryKey, Denied: true}), true
		case err != nil:
			return false, err
		case isNew && len(r.loans.byOID) > 0: // its last holder may have changed the rows
			return false, errAgain
		}
	}
	return again, nil
}

func (a *advisoryLocks) acquire(ctx context.Context, r *run, wanted advisoryLock) (isNew bool, err error) {
	l := lock.OnName("advisory "+declared.Key(wanted.Key, r.in.Database), lock.AccessExclusive)
	if wanted.Shared {
		l.Mode = lock.AccessShare
	}
	txn := r.in.Txn
	if wanted.Lasting {
		if txn = a.holders[wanted.advisoryKey]; txn == nil {
			txn = r.in.Engine.Begin(fanout.Client{User: r.in.User, Notify: func(pgerr.Notice) {}})
		}
	}
	if txn.Locks().Holds(l) {
		return false, nil
	}
	own := []string{r.in.Txn.Locks().Holder()}
	for _, holder := range a.holders {
		own = append(own, holder.Locks().Holder())
	}
	_, err = txn.Locks().Ask(ctx, lock.Request{Locks: []lock.Lock{l}, NoWait: wanted.Tried, Passes: func(load string) bool { return slices.Contains(own, load) }})
	switch {
	case !wanted.Lasting:
	case err != nil:
		_ = txn.Rollback() // it has written nothing
	case a.holders == nil:
		a.holders = map[advisoryKey]*fanout.Txn{wanted.advisoryKey: txn}
	default:
		a.holders[wanted.advisoryKey] = txn
	}
	return true, err
}

// keep follows a statement, which has left some rows in _advisory.
func (a *advisoryLocks) keep(rows []advisoryLock) {
	a.held = slices.DeleteFunc(rows, func(l advisoryLock) bool { return l.Denied || !l.Lasting })
	for i := range a.held {
		a.held[i].Held = true
	}
	a.endTransaction()
}

// endTransaction gives up the locks that were unlocked, and those of a statement that has failed.
func (a *advisoryLocks) endTransaction() {
	a.denied = nil
	for key, holder := range a.holders {
		if !slices.ContainsFunc(a.held, func(l advisoryLock) bool { return l.advisoryKey == key }) {
			_ = holder.Rollback()
			delete(a.holders, key)
		}
	}
}

func (a *advisoryLocks) releaseAll() { a.keep(nil) }
