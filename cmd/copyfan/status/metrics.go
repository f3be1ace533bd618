package status

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Metrics observes the engine and the proxy. Its only labels are configured targets, load states and kinds
// of statement, so clients cannot add series without end, and no table or user is named.
type Metrics struct {
	registry *prometheus.Registry
	targets  map[string]*targetMetrics
	ended    *prometheus.CounterVec
	refused  *prometheus.CounterVec
	skipped  *prometheus.CounterVec
	loadTime prometheus.Observer

	rowsIn, bytesIn, rowsOut atomic.Int64

	mu       sync.Mutex
	failures []*ledger.Record // kept here, since good loads soon push them out of the ledger's newest
}

type targetMetrics struct {
	rows, retries prometheus.Counter
	batchTime     prometheus.Observer
	throttles     atomic.Int64
}

// NewMetrics returns metrics for an engine that has these targets.
func NewMetrics(all map[string]targets.Target) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry(), targets: map[string]*targetMetrics{}}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(m.registry)
	add.NewCounterFunc(counter("received_rows", "Rows read from clients."), asFloat(m.rowsIn.Load))
	add.NewCounterFunc(counter("received_bytes", "Bytes of the values in those rows."), asFloat(m.bytesIn.Load))
	m.loadTime = add.NewHistogram(seconds("load", "Time from a load's first statement to its outcome.", 0.005, 4))
	m.ended = add.NewCounterVec(counter("loads_ended", "Loads that reached an outcome on this replica."), []string{"state"})
	m.refused = add.NewCounterVec(counter("refused_statements", "Statements that PostgreSQL would have run, and copyfan refused."), []string{"kind"})
	m.skipped = add.NewCounterVec(counter("skipped_statements", "Statements that were skipped, in whole or in part, with a WARNING."), []string{"kind"})
	for _, state := range []ledger.State{ledger.Done, ledger.Failed, ledger.Partial} {
		m.ended.WithLabelValues(string(state))
	}
	for name, target := range all {
		add := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"target": name}, m.registry))
		t := &targetMetrics{
			rows:      add.NewCounter(counter("written_rows", "Rows handed to a target, whether or not their load then succeeded.")),
			retries:   add.NewCounter(counter("retries", "Tries at a batch that failed in a way that may pass.")),
			batchTime: add.NewHistogram(seconds("batch", "Time that the transaction of a batch took to commit.", 0.002, 2.5)),
		}
		throttles := t.throttles.Load
		if own, ok := target.(targets.Throttled); ok {
			throttles = own.Throttles
		}
		add.NewCounterFunc(counter("throttles", "Times that a target turned work away for want of capacity."), asFloat(throttles))
		m.targets[name] = t
	}
	return m
}

// Registry is where other parts add their own metrics.
func (m *Metrics) Registry() prometheus.Registerer { return m.registry }

func counter(name, help string) prometheus.CounterOpts {
	return prometheus.CounterOpts{Name: "copyfan_" + name + "_total", Help: help}
}

func seconds(name, help string, least, factor float64) prometheus.HistogramOpts {
	return prometheus.HistogramOpts{Name: "copyfan_" + name + "_duration_seconds", Help: help, Buckets: prometheus.ExponentialBuckets(least, factor, 12)}
}

func asFloat(read func() int64) func() float64 { return func() float64 { return float64(read()) } }

// Received implements journal.Observer.
func (m *Metrics) Received(rows, bytes int) {
	m.rowsIn.Add(int64(rows))
	m.bytesIn.Add(int64(bytes))
}

// Wrote implements journal.Observer.
func (m *Metrics) Wrote(target string, rows int64) {
	m.rowsOut.Add(rows)
	if t := m.targets[target]; t != nil {
		t.rows.Add(float64(rows))
	}
}

// Attempted implements journal.Observer.
func (m *Metrics) Attempted(target string, took time.Duration, err error) {
	t := m.targets[target]
	if t == nil {
		return
	}
	if err == nil {
		t.batchTime.Observe(took.Seconds())
	} else if e := pgerr.From(err); e.Class == pgerr.Retry || e.Class == pgerr.Unknown {
		t.retries.Inc()
		if strings.HasPrefix(e.Code, "53") { // insufficient resources
			t.throttles.Add(1)
		}
	}
}

// Ended implements journal.Observer.
func (m *Metrics) Ended(r *ledger.Record) {
	m.ended.WithLabelValues(string(r.State)).Inc()
	m.loadTime.Observe(time.Since(r.Started).Seconds())
	if r.State == ledger.Failed {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.failures = append(m.failures[max(len(m.failures)+1-shownFailures, 0):], r)
	}
}

// Refused implements proxy.Observer.
func (m *Metrics) Refused(kind string) { m.refused.WithLabelValues(kind).Inc() }

// Skipped implements proxy.Observer.
func (m *Metrics) Skipped(kind string) { m.skipped.WithLabelValues(kind).Inc() }

func (m *Metrics) recentFailures() []*ledger.Record {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.failures)
}
