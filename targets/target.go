// Package targets is the contract between the commit engine and a database.
//
// A Target describes tables and plans loads. It is either Transactional or a PutStore, and may have an Editor.
// It never retries a transaction, spools or settles an outcome: it states its Traits, returns
// *pgerr.Error values of the right class, and the engine does the rest.
package targets

import (
	"context"

	"copyfan/internal/pgerr"
)

// Target is one configured database. It connects on first use, and is safe for concurrent use.
type Target interface {
	Traits() Traits
	// Describe reads a table from the catalog. A missing table is 42P01.
	Describe(ctx context.Context, name Name) (*Table, error)
	// Plan prepares a load, and refuses one that could never succeed. It does no I/O.
	Plan(spec Spec) (Plan, error)
	// Unmark removes what the given loads keep in the target beside their rows, however
	// many loads there are: their markers, and whatever a process that died had staged.
	Unmark(ctx context.Context, loads []string) error
	Close() error
}

// Traits are the facts about a target that decide how the engine drives it.
type Traits struct {
	// MaxTxRows and MaxTxBytes bound the rows, and their bytes as Batch.Size counts
	// them, that one transaction or one Put may write beside its markers. With zero, a
	// transaction holds any load; otherwise every load is cut into batches.
	MaxTxRows, MaxTxBytes int
	// MaxWriters is how many batches can usefully be written to one table at once.
	MaxWriters int
	// FirstWriters, when set, is how many to start with, where a batch is too small for the usual few.
	FirstWriters int
	// Slow is set when a write is known to take long, however idle the target is, so that only many at once are quick.
	Slow bool
	// SingleWriter is set when a transaction that has written keeps every other from writing to any table.
	SingleWriter bool

	// Schemaless tables take any column, in the type that the client sees.
	Schemaless bool
	// Schemas is set when the target has schemas inside a database, as PostgreSQL has.
	Schemas bool
	// TransactionalDDL is set when a Change can share a transaction, and roll back with it.
	TransactionalDDL bool
	// EquatesDocuments is set when an array or a jsonb in a key is compared by its value, and not by its text.
	EquatesDocuments bool
	// CountsByRows is set when a counter moves on, Defaulter.Advance or not, only with rows that are written.
	CountsByRows bool
	// DefersKeys is set when a foreign key can be checked at the commit.
	DefersKeys bool
	// FixedCatalog is set when a transaction cannot use a table that was created after it began.
	FixedCatalog bool
	// Stages is set when an open transaction keeps data elsewhere, which only Unmark removes after a crash.
	Stages bool
}

// Pooled is a Target that can connect while a load's rows are still arriving.
type Pooled interface {
	// OpenAhead starts to open connections until so many are spare. It does not wait for them.
	OpenAhead(connections int)
}

// Reader reads rows. A Tx is one, and so is a PutStore.
type Reader interface {
	// Scan reads the rows that match, as canonical values of Query.Columns, in bounded
	// memory. Each batch lives until emit returns; its Lines count rows from 1.
	Scan(ctx context.Context, q Query, emit func(*Batch) error) error
	// Count counts the rows that match, stopping at Query.Limit when that is set.
	Count(ctx context.Context, q Query) (int64, error)
}

// Editor is a Reader that changes the schema.
type Editor interface {
	// Apply makes a change. Without Traits.TransactionalDDL it is the only change in its transaction.
	Apply(ctx context.Context, change Change) error
	// Describe reads a table as the editor's own changes have left it.
	Describe(ctx context.Context, name Name) (*Table, error)
}

// Apply makes a change on its own, and commits it.
func Apply(ctx context.Context, target Target, change Change) error {
	return WithReader(ctx, target, "", func(r Reader) error {
		editor, ok := r.(Editor)
		if !ok {
			return pgerr.New(pgerr.FeatureNotSupported, "the target cannot change its schema")
		}
		tx, inTransaction := r.(Tx)
		if err := editor.Apply(ctx, change); err != nil || !inTransaction {
			return err
		}
		return tx.Commit(ctx)
	})
}

// WithReader calls read with a PutStore itself, or with a transaction that is then rolled back.
// The load may be empty.
func WithReader(ctx context.Context, target Target, load string, read func(Reader) error) error {
	if store, ok := target.(PutStore); ok {
		return read(store)
	}
	tx, err := target.(Transactional).Begin(ctx, TxOptions{Load: load})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	return read(tx)
}
