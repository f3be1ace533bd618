// Package targets is the contract between the commit engine and a database.
//
// A target describes tables, plans loads and runs transactions. It never retries
// a transaction, spools or settles an outcome: it states its Traits, returns
// *pgerr.Error values of the right class, and the engine does the rest.
package targets

import (
	"context"
	"time"
)

// Target is one configured database. It connects on first use, and is safe for concurrent use.
type Target interface {
	Traits() Traits
	// Describe reads a table from the catalog. A missing table is 42P01.
	Describe(ctx context.Context, name Name) (*Table, error)
	// Plan prepares a load, and refuses one that could never succeed. It does no I/O.
	Plan(spec Spec) (Plan, error)
	// Begin starts a transaction. The context covers the call, not the transaction.
	Begin(ctx context.Context, opts TxOptions) (Tx, error)
	// Markers returns a load's committed markers, in any order.
	Markers(ctx context.Context, load string) ([]Marker, error)
	// Unmark removes every marker of the given loads, however many there are, and
	// whatever a process that died had staged for them.
	Unmark(ctx context.Context, loads []string) error
	Close() error
}

// Traits are the facts about a target that decide how the engine drives it.
type Traits struct {
	// MaxTxRows and MaxTxBytes bound the rows, and their bytes as Batch.Size counts
	// them, that one transaction may write beside its markers. With zero, a transaction
	// holds any load; otherwise every load is cut into batches.
	MaxTxRows, MaxTxBytes int
	// MaxWriters is how many transactions can usefully write to one table at once.
	MaxWriters int
	// FirstWriters, when set, is how many to start with, where a batch is too small for the usual few.
	FirstWriters int

	// PutsOnly marks a store with no transactions. Its Write replaces items by key
	// at once, whatever Spec.OnConflict says, and is safe to repeat; its Tx is a Prober;
	// Mark, Commit and Rollback do nothing, and it holds no markers.
	PutsOnly bool
	// Schemaless tables take any column, in the type that the client sees.
	Schemaless bool
	// Schemas is set when the target has schemas inside a database, as PostgreSQL has.
	Schemas bool
	// Savepoints is set when Tx is a Savepointer.
	Savepoints bool
	// TransactionalDDL is set when a Change can share a transaction, and roll back
	// with it. Tx is then a Describer.
	TransactionalDDL bool
	// FixedCatalog is set when a transaction cannot use a table that was created after it began.
	FixedCatalog bool
	// Stages is set when an open transaction keeps data elsewhere, which only Unmark removes after a crash.
	Stages bool
}

// TxOptions tune one transaction.
type TxOptions struct {
	// Load identifies the load, for naming what the target stages. Reads have none.
	Load string
	// Alone promises one Write, one Mark and then Commit, with nothing else depending
	// on them: the target may put the work, and its errors, off until Commit.
	Alone bool
	// IdleLimit, when set, asks the server to end the transaction after so long
	// without a statement, so that a stalled process does not keep its locks.
	IdleLimit time.Duration
}

// Tx is one transaction, used by one goroutine at a time. After an error the engine
// calls only Rollback or RollbackTo. Cancelling a call's context stops its work in the server too.
type Tx interface {
	// Write stores every row of the stream under the plan's OnConflict, repeated keys
	// within the stream included. A refused row is of class BadRow, with its Line when
	// the target can tell. An error from rows ends the write and is returned as it is.
	Write(ctx context.Context, plan Plan, rows Rows) (Written, error)
	// Delete removes the rows that match, and counts them. Query.Limit is set only
	// when Traits.MaxTxRows is: then remove at least one matching row and about so many.
	Delete(ctx context.Context, q Query) (int64, error)
	// DeleteKeys removes the rows that have the keys of the batch's, where they exist.
	DeleteKeys(ctx context.Context, plan Plan, b *Batch) error
	// Scan reads the rows that match, as canonical values of Query.Columns, in bounded
	// memory. Each batch lives until emit returns; its Lines count rows from 1.
	Scan(ctx context.Context, q Query, emit func(*Batch) error) error
	// Count counts the rows that match, stopping at Query.Limit when that is set.
	Count(ctx context.Context, q Query) (int64, error)
	// Apply changes the schema. Without Traits.TransactionalDDL it is the only call in its transaction.
	Apply(ctx context.Context, change Change) error

	// Mark inserts a marker, and runs any check that was deferred to the commit.
	// If that marker exists, the error is 23505, from Mark or else from Commit.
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

// Describer is a Tx that sees the tables as its own Changes have left them.
type Describer interface {
	Describe(ctx context.Context, name Name) (*Table, error)
}

// CounterLister is a Tx that can tell which columns have a counter that SetCounter moves.
type CounterLister interface {
	Counters(ctx context.Context, table *Table) ([]Counting, error)
}

// Counting is a column with a counter, and the value that the counter begins at.
type Counting struct {
	Column string
	Start  int64
	// Denied is set when the target knows that its user may not move the counter.
	Denied bool
}

// CounterDrawer is a Tx that can take a counter's next value, for a target whose tables are rebuilt.
type CounterDrawer interface {
	Draw(ctx context.Context, table *Table, column string) (int64, error)
}

// Prober is a Tx that can tell which keys are taken, for stores whose writes cannot.
type Prober interface {
	// Existing returns, in order, the rows of the batch whose keys are in the table.
	Existing(ctx context.Context, plan Plan, b *Batch) ([]int, error)
}

// MarkerTable is where a target keeps markers, in its default schema. The target
// creates it when it is missing, outside the transaction that needs it.
const MarkerTable = "copyfan_markers_v1"

// Marker is a row that commits together with a batch, and so proves that it landed.
// Load and Key, ASCII of at most 64 bytes each, are its unique key.
type Marker struct {
	Load, Key string
	Note      string // ASCII of at most 255 bytes, which only the engine reads
}
