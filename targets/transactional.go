package targets

import (
	"context"
	"time"
)

// Transactional is a Target with transactions.
type Transactional interface {
	Target
	// Begin starts a transaction. The context covers the call, not the transaction.
	Begin(ctx context.Context, opts TxOptions) (Tx, error)
	// Markers shows a load's committed markers whose keys begin with a prefix, in any order.
	// The prefix holds only letters, digits, colons and slashes.
	Markers(ctx context.Context, load, prefix string, visit func(Marker)) error
}

// TxOptions tune one transaction.
type TxOptions struct {
	// Load identifies the load, for naming what the target stages. Reads have none.
	Load string
	// Alone promises one Mark, one Write and then Commit, with nothing else depending
	// on them: the target may put the work, and its errors, off until Commit.
	Alone bool
	// IdleLimit, when set, asks the server to end the transaction after so long
	// without a statement, so that a stalled process does not keep its locks.
	IdleLimit time.Duration
	// Fence reports whether this process still holds the load. Commit must call it after the server has taken
	// the transaction's markers and before it sends COMMIT, and give up with its error. A process that takes the
	// load over then either fails that check for this one, or meets its marker.
	Fence Fence
}

// Fence returns an error once another process has taken a load over.
type Fence func() error

// Check calls the fence, if there is one.
func (f Fence) Check() error {
	if f == nil {
		return nil
	}
	return f()
}

// Tx is one transaction, used by one goroutine at a time. After an error the engine
// calls only Rollback or RollbackTo. Cancelling a call's context stops its work in the server too.
type Tx interface {
	Reader
	// Write stores every row of the stream under the plan's OnConflict, repeated keys
	// within the stream included. A refused row is of class BadRow, with its Line when
	// the target can tell. An error from rows ends the write and is returned as it is.
	Write(ctx context.Context, plan Plan, rows Rows) (Written, error)
	// Delete removes the rows that match, and counts them. Query.Limit is set only
	// when Traits.MaxTxRows is: then remove at least one matching row and at most about so many.
	Delete(ctx context.Context, q Query) (int64, error)

	// Mark inserts a marker, and runs any check that was deferred to the commit.
	// If that marker exists, the error is 23505, from Mark or from a later call.
	Mark(ctx context.Context, m Marker) error
	// Commit makes the transaction durable and ends it, whatever it returns.
	// When no answer came, the error is of class Unknown.
	Commit(ctx context.Context) error
	// Rollback ends the transaction in bounded time. After Commit it does nothing.
	Rollback()
}

// Savepointer is a Tx that can take back a part of its work. Names are plain identifiers.
type Savepointer interface {
	Savepoint(ctx context.Context, name string) error
	RollbackTo(ctx context.Context, name string) error
	Release(ctx context.Context, name string) error
}

// MarkerTable is where a target keeps markers, in its default schema. The target
// creates it when it is missing, outside the transaction that needs it.
const MarkerTable = "copyfan_markers_v1"

// FactsTable has a row for each fact of DDL that a target keeps. It is in the default schema, once a table there needs it.
const FactsTable = "copyfan_facts_v1"

// Marker is a row that commits together with a batch, and so proves that it landed.
// Load and Key, ASCII of at most 64 bytes each, are its unique key.
type Marker struct {
	Load, Key string
	Note      string // ASCII of at most 255 bytes, which only the engine reads
}
