// Package pgerr is the one error type that every layer returns: PostgreSQL's
// diagnostic fields, and a class that tells the commit engine what it may do next.
package pgerr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// Class says what a failure means for the work that was being tried.
type Class uint8

const (
	// Fatal work failed, and trying it again will not help.
	Fatal Class = iota
	// BadRow work failed because of what one row holds.
	BadRow
	// Retry work left nothing behind and may succeed in a new transaction:
	// a conflict, throttling, or a link that broke before the commit.
	Retry
	// Unknown work may or may not have committed. Only its marker can tell.
	Unknown
)

// Error is a failure as a PostgreSQL client will see it.
type Error struct {
	Class   Class
	Code    string // SQLSTATE
	Message string
	Detail  string
	Hint    string
	// Logged, when set, stands for Message in logs and the ledger, since that quotes what a client sent.
	Logged string
	// Standard marks a 0A000 that PostgreSQL gives too. Any other is copyfan's refusal, which may end the session.
	Standard bool

	// Where it happened, as far as is known. Clients get these as CONTEXT.
	Table  string
	File   string // the file or object that Line is in, when the rows did not come from the client
	Line   int64  // input line, counted from 1
	Column string
	Input  string // the refused field, or the line when Column is empty
	Target string // the configured name of the target that failed

	Cause error
}

// New returns an error whose class follows from its SQLSTATE.
func New(code, format string, args ...any) *Error {
	return &Error{Class: ClassOf(code), Code: code, Message: fmt.Sprintf(format, args...)}
}

// Unsupported refuses something that PostgreSQL would do. The hint says what to do in its place.
func Unsupported(what, hint string) *Error {
	return New(FeatureNotSupported, "copyfan does not support %s", what).WithHint("%s", hint)
}

// ClassOf gives the class that a SQLSTATE implies outside a commit.
func ClassOf(code string) Class {
	switch {
	case strings.HasPrefix(code, "22"), strings.HasPrefix(code, "23"):
		return BadRow
	case code == SerializationFailure, code == DeadlockDetected:
		return Retry
	}
	return Fatal
}

// From returns the *Error in err's chain, or describes err as one. err must not be nil.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if errors.Is(err, context.Canceled) {
		return New(QueryCanceled, "canceling statement due to user request").WithCause(err)
	}
	return New(InternalError, "%v", err).WithCause(err)
}

// Is reports whether err carries one of the given SQLSTATEs.
func Is(err error, codes ...string) bool {
	return err != nil && slices.Contains(codes, From(err).Code)
}

// IsTransient reports whether the work that failed may succeed if it is tried again.
func IsTransient(err error) bool {
	return err != nil && (From(err).Class == Retry || From(err).Class == Unknown)
}

// IsBadRow reports whether work failed because of what one row holds.
func IsBadRow(err error) bool { return err != nil && From(err).Class == BadRow }

// Earlier returns the error that names the earlier line, or else the first one.
func Earlier(a, b error) error {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	if lineA, lineB := From(a).Line, From(b).Line; lineB > 0 && lineB < lineA {
		return b
	}
	return a
}

// RecoverPanic turns a panic into an error, so that a broken invariant ends one load and not the process.
func RecoverPanic(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = New(InternalError, "internal error: %v", cause)
		}
	}()
	return do()
}

// Count words a number of things, for a message.
func Count(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

func (e *Error) Error() string { return e.describe(e.Message) }

// Unwrap returns the cause, unless that is io.EOF. A short file or a closed
// link is a failure, which no caller may take for the end of its rows.
func (e *Error) Unwrap() error {
	if errors.Is(e.Cause, io.EOF) {
		return nil
	}
	return e.Cause
}

// Redacted describes the error for logs and the ledger. Messages about rows
// quote their values, so those are left out.
func (e *Error) Redacted() string {
	if e.Logged != "" {
		return e.describe(e.Logged)
	}
	if e.Class == BadRow || ClassOf(e.Code) == BadRow || e.Line > 0 || strings.HasPrefix(e.Code, "P0") {
		return e.describe("a row was refused")
	}
	return e.describe(e.Message)
}

func (e *Error) describe(message string) string {
	text := message + " (SQLSTATE " + e.Code
	if e.Target != "" {
		text += ", target " + e.Target
	}
	if e.File != "" {
		text += ", file " + e.File
	}
	if e.Line > 0 {
		text += fmt.Sprintf(", line %d", e.Line)
	}
	if e.Column != "" {
		text += ", column " + e.Column
	}
	return text + ")"
}

// The With methods change the error and return it, so that they chain after New.

// WithClass overrides the class that the SQLSTATE implies.
func (e *Error) WithClass(c Class) *Error { e.Class = c; return e }

// AsStandard sets Standard.
func (e *Error) AsStandard() *Error { e.Standard = true; return e }

// WithCause keeps the underlying error for errors.Is.
func (e *Error) WithCause(err error) *Error { e.Cause = err; return e }

// WithColumn names the column at fault.
func (e *Error) WithColumn(name string) *Error { e.Column = name; return e }

// WithLine names the input line at fault.
func (e *Error) WithLine(line int64) *Error { e.Line = line; return e }

// WithDetail sets the DETAIL field.
func (e *Error) WithDetail(format string, args ...any) *Error {
	e.Detail = fmt.Sprintf(format, args...)
	return e
}

// WithMoreDetail adds a sentence to the DETAIL field.
func (e *Error) WithMoreDetail(format string, args ...any) *Error {
	e.Detail = strings.TrimSpace(e.Detail + " " + fmt.Sprintf(format, args...))
	return e
}

// WithHint sets the HINT field: the likely cause, and the fix.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Excerpt returns as much of a value or line as PostgreSQL shows in CONTEXT.
func Excerpt(text []byte) string {
	end := 100
	if len(text) <= end {
		return string(text)
	}
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return string(text[:end]) + "..."
}

// Notice is a message for the client that does not stop the statement.
type Notice struct {
	Warning bool // WARNING rather than NOTICE
	// Advice marks a WARNING that reports nothing as skipped, as all others do.
	Advice  bool
	Message string
	Hint    string
	Target  string // that the message is about, if one
}
