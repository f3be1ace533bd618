package proxy

import (
	"errors"
	"slices"

	"go.uber.org/zap"

	"copyfan/internal/pgerr"
	"copyfan/proxy/statement"
)

// A refusal is the 0A000 of a statement that PostgreSQL would have run. No script expects one, and after an ERROR psql goes
// on, perhaps to a clean-up that removes the only copy of the rows. So a refusal that costs a write ends the session.

// An Observer counts statements by their kind, such as CREATE TRIGGER. It is safe for concurrent use.
type Observer interface {
	Refused(kind string)
	Skipped(kind string)
}

type unobserved struct{}

func (unobserved) Refused(string) {}
func (unobserved) Skipped(string) {}

// A request is what the session is answering. The commit at a Sync counts as the last statement's.
type request struct {
	current *statement.Parsed   // nil if the message has none
	rest    []*statement.Parsed // those after it in a Query, which fail with it
	skipped bool                // current has been counted as skipped
}

// A setback is a refusal that has failed a transaction block. The client may yet roll back, and so accept it.
type setback struct {
	refusal *pgerr.Error
	costly  bool // the block has lost a write
}

func isRefusal(err error) bool {
	e := pgerr.From(err)
	return e.Code == pgerr.FeatureNotSupported && e.Class != pgerr.BadRow && !e.Standard
}

// judge comes before an error aborts its transaction. It returns whether that ends the session, and the error for the client.
func (s *session) judge(err error) (fatal bool, _ error) {
	if !isRefusal(err) {
		if s.tx != nil && s.tx.failed && s.tx.setback != nil && s.request.writes() {
			s.tx.setback.costly = true
		}
		return false, err
	}
	refusal := *pgerr.From(err)
	if s.tx != nil && errors.Is(err, s.tx.lostToRefusal()) { // at COMMIT: it has been counted
		return true, ending(refusal)
	}
	kind, table := s.request.describe()
	s.server.observer.Refused(kind)
	wrote := s.tx != nil && (s.tx.Txn.Changed() || s.upstream != nil && s.upstream.Wrote)
	inBlock := s.tx != nil && s.tx.explicit
	fatal = s.request.writes() || wrote && !inBlock
	s.log.Warn("statement refused", zap.String("statement", kind), zap.String("table", table),
		zap.String("reason", refusal.Redacted()), zap.Bool("fatal", fatal))
	if table != "" {
		kind += " on " + table
	}
	refusal.Message = kind + " was refused: " + refusal.Message
	if fatal {
		return true, ending(refusal)
	}
	if inBlock {
		s.tx.setback = &setback{refusal: &refusal, costly: wrote}
	}
	return false, &refusal
}

func ending(refusal pgerr.Error) error {
	return refusal.WithMoreDetail("copyfan ends the session, so that a script does not go on without these changes.")
}

// lostToRefusal returns the refusal that keeps a block from committing what the client has written, if one does.
func (t *transaction) lostToRefusal() error {
	if t.failed && t.setback != nil && t.setback.costly {
		return t.setback.refusal
	}
	return nil
}

// noteSkipped follows each WARNING that a statement, or a part of one, has had no effect.
func (s *session) noteSkipped() {
	if s.request.skipped {
		return
	}
	s.request.skipped = true
	kind, table := s.request.describe()
	s.server.observer.Skipped(kind)
	s.log.Info("statement skipped", zap.String("statement", kind), zap.String("table", table))
}

func (r request) writes() bool {
	return r.current != nil && r.current.Writes() || slices.ContainsFunc(r.rest, (*statement.Parsed).Writes)
}

// describe gives the statement's kind and its first table. Neither holds a value.
func (r request) describe() (kind, table string) {
	if r.current == nil {
		return "REQUEST", ""
	}
	if o, err := r.current.Outline(); err == nil && len(o.Refs) > 0 {
		table = o.Refs[0].Name.String()
	}
	return r.current.Kind(), table
}
