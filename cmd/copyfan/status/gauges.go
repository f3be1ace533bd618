package status

import (
	"context"
	"runtime/metrics"

	"github.com/prometheus/client_golang/prometheus"

	"copyfan/fanout/ledger"
)

// gauges reads the state of the server at each scrape.
type gauges struct{ *Config }

// Describe sends nothing, which lets Collect leave out what it cannot read.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	send := func(name, help string, labels prometheus.Labels, n int64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("copyfan_"+name, help, nil, labels), prometheus.GaugeValue, float64(n))
	}
	loads, inFlight := map[ledger.State]int64{ledger.Receiving: 0, ledger.Committing: 0, ledger.Undoing: 0}, map[string]int64{}
	for _, r := range g.Engine.Running() {
		loads[r.State]++
		for target, p := range r.Targets {
			inFlight[target] += int64(p.InFlight)
		}
	}
	for state, n := range loads {
		send("loads", "Loads that this replica is working on.", prometheus.Labels{"state": string(state)}, n)
	}
	for target := range g.Metrics.targets {
		send("batches_in_flight", "Batches that are being written.", prometheus.Labels{"target": target}, inFlight[target])
	}
	sessions, loggingIn := g.Proxy.Connections()
	send("connections", "Clients' connections.", prometheus.Labels{"state": "open"}, int64(sessions))
	send("connections", "Clients' connections.", prometheus.Labels{"state": "logging_in"}, int64(loggingIn))
	send("spool_bytes", "Bytes that this replica has in the spool.", nil, g.Spool.Used())
	send("spool_quota_bytes", "The spool's quota, or 0 for none.", nil, g.SpoolQuota)
	send("memory_bytes", "Memory that the Go runtime holds.", nil, memoryBytes())
	send("memory_budget_bytes", "Memory that loads share for their rows.", nil, int64(g.Engine.MemoryBudget()))

	ctx, cancel := context.WithTimeout(context.Background(), ledgerTimeout)
	defer cancel()
	var up, partial int64
	if listed, err := g.Engine.Loads(ctx, 1); err == nil {
		for _, r := range listed {
			if awaitsRerun(r) {
				partial++
			}
		}
		up = 1
		g.collectFollowers(ctx, out)
		send("partial_loads", "Loads of any replica that left some rows, and wait for a rerun or an operator.", nil, partial)
	}
	send("ledger_up", "Whether the ledger answers.", nil, up)
}

// awaitsRerun is false for a partial load that has been replaced or forgotten.
func awaitsRerun(r *ledger.Record) bool { return r.State == ledger.Partial && len(r.Tags) > 0 }

func memoryBytes() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}
