package relay

import (
	"errors"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
)

// Error is a server's own report, which reaches the client as it is.
type Error struct {
	Response pgproto3.ErrorResponse // in the client's encoding
	Where    string                 // its CONTEXT, in UTF-8
	err      *pgerr.Error
}

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return e.err }

// Shift moves the position of an error by so many characters, or with a negative number drops it.
func Shift(err error, characters int) error {
	if e, ok := errors.AsType[*Error](err); ok && e.Response.Position > 0 {
		if e.Response.Position += int32(characters); characters < 0 {
			e.Response.Position = 0
		}
	}
	return err
}
