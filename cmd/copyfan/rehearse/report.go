package rehearse

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"text/tabwriter"

	"copyfan/internal/pgerr"
	"copyfan/proxy"
)

// maxLines bounds the report. Later kinds of finding are only counted.
const maxLines = 1000

// Report gathers what a job's sessions were told. It is a proxy.Rehearsal.
type Report struct {
	mu               sync.Mutex
	sessions         int64
	refusals, others int64
	stalled          bool // a transaction gave up waiting for another
	lines            []line
	counts           map[line]int
	firstReason      map[line]string
}

type line struct{ outcome, statement, target, code, reason string }

// Connected implements proxy.Rehearsal.
func (r *Report) Connected() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sessions++
}

// Told implements proxy.Rehearsal.
func (r *Report) Told(f proxy.Finding) {
	if pgerr.Is(f.Error, pgerr.InFailedTransaction, pgerr.AdminShutdown) { // these follow from another
		return
	}
	l := line{outcome(f), strings.TrimSpace(f.Kind + " " + f.Table), cmp.Or(f.Error.Target, "-"), f.Error.Code, f.Error.Message}
	if f.Error.Class == pgerr.BadRow { // its message has the row's value
		l.reason = f.Error.Column
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stalled = r.stalled || pgerr.Is(f.Error, pgerr.ObjectInUse)
	if l.outcome == refused {
		r.refusals++
	} else {
		r.others++
	}
	if r.counts == nil {
		r.counts, r.firstReason = map[line]int{}, map[line]string{}
	}
	if r.counts[l] == 0 && len(r.lines) == maxLines {
		return
	}
	if r.counts[l]++; r.counts[l] == 1 {
		e := *f.Error
		e.Target = ""
		r.lines, r.firstReason[l] = append(r.lines, l), strings.Join(strings.Fields(e.Error()), " ")
	}
}

const refused = "refused"

// outcome lets pass the errors that jobs provoke on purpose: a probe, and DDL that may have been run before.
func outcome(f proxy.Finding) string {
	e := f.Error
	switch {
	case f.Warning:
		return "warning"
	case e.Code == pgerr.FeatureNotSupported:
		return refused
	case !f.Writes, pgerr.Is(e, pgerr.DuplicateTable, pgerr.DuplicateObject, pgerr.DuplicateSchema),
		strings.HasPrefix(f.Kind, "DROP") && pgerr.Is(e, pgerr.UndefinedTable, pgerr.UndefinedObject, pgerr.InvalidSchemaName):
		return "error"
	}
	return refused
}

// Conclude prints the report, and returns why the job would not work. failure is how its command ended.
func (r *Report) Conclude(w io.Writer, failure error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if r.lines != nil {
		_, _ = fmt.Fprint(table, "\nOUTCOME\tCOUNT\tSTATEMENT\tTARGET\tFIRST REASON\n")
	}
	for _, l := range r.lines {
		_, _ = fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n", l.outcome, r.counts[l], l.statement, l.target, r.firstReason[l])
	}
	if r.stalled {
		_, _ = fmt.Fprint(table, "\nTransactions write to a target one at a time in a rehearsal, so the real run may not wait.\n")
	}
	_, _ = fmt.Fprintf(table, "\nRehearsed %s: %s, and %s.\n", pgerr.Count(r.sessions, "session", "sessions"),
		pgerr.Count(r.refusals, "refusal", "refusals"), pgerr.Count(r.others, "other finding", "other findings"))
	switch err := table.Flush(); {
	case failure != nil:
		return fmt.Errorf("the job failed: %w", failure)
	case r.refusals > 0:
		return errors.New("the job would not store all that it should")
	case r.sessions == 0:
		return errors.New("the job never connected here: if it names a server of its own, it has run against that one")
	default:
		return err
	}
}
