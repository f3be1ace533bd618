package journal

import (
	"sync"

	"copyfan/fanout/ledger"
	"copyfan/fanout/plan"
	"copyfan/fanout/protocol"
	"copyfan/fanout/spool"
)

// logKind names the log of entries in a load's directory.
const logKind = "journal"

// An entryLog is one owner's entries.
type entryLog struct {
	*spool.Log

	mu sync.Mutex
	// first is an entry that the log must begin with, and that is not written yet.
	first         []byte
	savedRevision int64
}

// begin makes a new owner's log begin with the whole plan.
func (g *entryLog) begin(r *ledger.Record, whole *plan.Load) (err error) {
	e := plan.Entry{Load: *whole, Revision: r.Revision, Reached: r.Outline.Reached}
	if e.Record, err = r.Encode(); err == nil {
		g.first, err = e.Encode()
	}
	return err
}

// append adds an entry, with the record as it will be in a phase if that has changed.
func (g *entryLog) append(record func() *ledger.Record, e plan.Entry, phase protocol.Phase) (err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := record()
	if r.Outline.Phase != phase {
		r.Outline.Phase, r.Revision = phase, r.Revision+1 // as setPhase will make them
	}
	e.Revision, e.Reached = r.Revision, r.Outline.Reached
	if r.Revision != g.savedRevision {
		if e.Record, err = withTags(r).Encode(); err != nil {
			return err
		}
	}
	data, err := e.Encode()
	if err == nil && g.first != nil {
		if _, err = g.Append(func(dst []byte) []byte { return append(dst, g.first...) }); err == nil {
			g.first = nil
		}
	}
	if err == nil {
		_, err = g.Append(func(dst []byte) []byte { return append(dst, data...) })
	}
	if err == nil {
		g.savedRevision = r.Revision
	}
	return err
}
