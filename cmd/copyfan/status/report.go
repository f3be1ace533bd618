package status

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"copyfan/fanout/ledger"
)

const (
	searchedLoads  = 100
	shownFailures  = 20
	shownDone      = 10
	historySeconds = 300
)

// A report is all that the page shows.
type report struct {
	Replica     string `json:"replica"`
	Problem     string `json:"problem,omitempty"`
	Connections int    `json:"connections"`
	Memory      int64  `json:"memory"`
	Spool       int64  `json:"spool"`
	SpoolQuota  int64  `json:"spool_quota"`

	Rates    []rate `json:"rates,omitempty"`
	Running  []load `json:"running,omitempty"`
	Failures []load `json:"failures,omitempty"`
	Done     []load `json:"done,omitempty"`

	Followers []follower `json:"followers,omitempty"`
}

// A load is a record without its plan, which can hold the constants of a DELETE.
type load struct {
	ID      string                     `json:"id"`
	State   string                     `json:"state"`
	User    string                     `json:"user"`
	Replica string                     `json:"replica"`
	Tables  []string                   `json:"tables"`
	Targets map[string]ledger.Progress `json:"targets"`
	Rows    int64                      `json:"rows"`
	Bytes   int64                      `json:"bytes"`
	Started time.Time                  `json:"started"`
	Seconds float64                    `json:"seconds"`
	Error   string                     `json:"error,omitempty"`
	Landed  []string                   `json:"landed,omitempty"`
	Note    string                     `json:"note,omitempty"`
}

func (s *server) report(ctx context.Context) report {
	rep := report{Replica: s.Replica, Memory: memoryBytes(), Spool: s.Spool.Used(), SpoolQuota: s.SpoolQuota, Rates: s.history.read()}
	rep.Connections, _ = s.Proxy.Connections()
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	records, err := s.Engine.Loads(ctx, searchedLoads)
	if err != nil {
		records, rep.Problem = s.Engine.Running(), "The ledger cannot be reached"
	}
	rep.Followers = s.followers(ctx)
	if s.Proxy.Draining() {
		rep.Problem = "Shutting down"
	}
	records = append(records, s.Metrics.recentFailures()...)
	slices.SortStableFunc(records, func(a, b *ledger.Record) int { return strings.Compare(b.ID, a.ID) })
	for _, r := range slices.CompactFunc(records, func(a, b *ledger.Record) bool { return a.ID == b.ID }) {
		shown := load{
			ID: r.ID, State: r.Status(), User: r.User, Replica: r.Owner, Tables: r.Tables, Targets: r.Targets, Rows: r.Rows, Bytes: r.Bytes,
			Started: r.Started, Seconds: r.Age().Seconds(), Error: r.Error, Landed: r.Landed, Note: r.Remark(),
		}
		switch {
		case r.State.Active():
			rep.Running = append(rep.Running, shown)
		case r.State == ledger.Done:
			rep.Done = append(rep.Done, shown)
		case len(rep.Failures) < shownFailures || awaitsRerun(r):
			rep.Failures = append(rep.Failures, shown)
		}
	}
	rep.Done = rep.Done[:min(len(rep.Done), shownDone)]
	return rep
}

// A rate is the rows of one second.
type rate struct {
	Received int64 `json:"received"`
	Written  int64 `json:"written"`
}

// history lets the chart show the last minutes as soon as the page is opened.
type history struct {
	mu    sync.Mutex
	rates []rate // oldest first
}

func (h *history) follow(ctx context.Context, m *Metrics) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for last := (rate{}); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		total := rate{m.rowsIn.Load(), m.rowsOut.Load()}
		h.mu.Lock()
		h.rates = append(h.rates[max(len(h.rates)+1-historySeconds, 0):], rate{total.Received - last.Received, total.Written - last.Written})
		h.mu.Unlock()
		last = total
	}
}

func (h *history) read() []rate {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.rates)
}
