package sqlite

import (
	"errors"
	"strings"

	"github.com/mattn/go-sqlite3"

	"copyfan/internal/pgerr"
)

// translate gives SQLite's errors PostgreSQL's SQLSTATEs.
func translate(err error) error {
	if err == nil {
		return nil
	}
	e, ok := errors.AsType[sqlite3.Error](err)
	if !ok {
		return pgerr.From(err)
	}
	return pgerr.New(sqlState(e), "%v", e).WithCause(err)
}

var extendedStates = map[sqlite3.ErrNoExtended]string{
	sqlite3.ErrConstraintPrimaryKey: pgerr.UniqueViolation,
	sqlite3.ErrConstraintUnique:     pgerr.UniqueViolation,
	sqlite3.ErrConstraintRowID:      pgerr.UniqueViolation,
	sqlite3.ErrConstraintForeignKey: pgerr.ForeignKeyViolation,
	sqlite3.ErrConstraintNotNull:    pgerr.NotNullViolation,
	sqlite3.ErrConstraintCheck:      pgerr.CheckViolation,
}

var states = map[sqlite3.ErrNo]string{
	sqlite3.ErrConstraint: pgerr.IntegrityConstraintViolation,
	sqlite3.ErrMismatch:   pgerr.InvalidTextRepresentation,
	sqlite3.ErrTooBig:     pgerr.StringDataRightTruncation,
	sqlite3.ErrBusy:       pgerr.LockNotAvailable,
	sqlite3.ErrLocked:     pgerr.ObjectInUse,
	sqlite3.ErrInterrupt:  pgerr.QueryCanceled,
	sqlite3.ErrFull:       pgerr.DiskFull,
	sqlite3.ErrNomem:      pgerr.OutOfMemory,
	sqlite3.ErrReadonly:   pgerr.ReadOnlyTransaction,
	sqlite3.ErrPerm:       pgerr.InsufficientPrivilege,
	sqlite3.ErrIoErr:      pgerr.IOError,
	sqlite3.ErrCantOpen:   pgerr.IOError,
	sqlite3.ErrCorrupt:    pgerr.DataCorrupted,
	sqlite3.ErrNotADB:     pgerr.DataCorrupted,
}

// SQLite has one code for every fault in a statement, and tells them apart in words.
var messageStates = []struct{ words, state string }{
	{"no such table", pgerr.UndefinedTable},
	{"no such column", pgerr.UndefinedColumn},
	{"has no column named", pgerr.UndefinedColumn},
	{"no such savepoint", pgerr.InvalidSavepoint},
	{"already exists", pgerr.DuplicateTable},
	{"there is already", pgerr.DuplicateTable},
	{"duplicate column", pgerr.DuplicateColumn},
	{"too many columns", pgerr.TooManyColumns},
	{"foreign key mismatch", pgerr.InvalidTableDefinition},
	{unreadable, pgerr.FeatureNotSupported},
	{"syntax error", pgerr.SyntaxError},
}

func sqlState(e sqlite3.Error) string {
	if state, ok := extendedStates[e.ExtendedCode]; ok {
		return state
	}
	if e.ExtendedCode == sqlite3.ErrConstraintTrigger && strings.HasPrefix(e.Error(), "FOREIGN KEY") {
		return pgerr.ForeignKeyViolation // ON DELETE RESTRICT
	}
	if state, ok := states[e.Code]; ok {
		return state
	}
	for _, m := range messageStates {
		if strings.Contains(e.Error(), m.words) {
			return m.state
		}
	}
	return pgerr.SystemError
}
