package status

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// FollowersSubject has a Follower in the ledger for each migration that follows its source, by the name of its slot.
const FollowersSubject = "followers v1"

// A follower that has been silent for stoppedAfter has stopped, and after forgottenAfter it is taken to be abandoned.
const stoppedAfter, forgottenAfter = 10 * time.Second, 24 * time.Hour

// Ledger is where followers report.
type Ledger interface {
	Facts(ctx context.Context, subject string) (map[string]string, error)
}

// Follower is a migration's last report of its lag.
type Follower struct {
	Database string    `json:"database"`
	Copying  bool      `json:"copying,omitempty"`
	Bytes    int64     `json:"bytes"`   // of the source's log, after what every target has
	Seconds  float64   `json:"seconds"` // since the source committed the oldest change that a target lacks
	Heard    time.Time `json:"heard"`
}

type follower struct {
	Follower
	Slot  string `json:"slot"`
	State string `json:"state"`
}

// followers has none if the ledger does not answer, which is reported elsewhere.
func (c *Config) followers(ctx context.Context) (all []follower) {
	reports, _ := c.Ledger.Facts(ctx, FollowersSubject)
	for _, slot := range slices.Sorted(maps.Keys(reports)) {
		f := follower{Slot: slot, State: "following"}
		err := json.Unmarshal([]byte(reports[slot]), &f.Follower)
		switch silence := time.Since(f.Heard); {
		case err != nil || silence > forgottenAfter:
			continue
		case silence > stoppedAfter:
			f.State, f.Seconds = "stopped", f.Seconds+silence.Seconds()
		case f.Copying:
			f.State = "copying"
		}
		all = append(all, f)
	}
	return all
}

func (c *Config) collectFollowers(ctx context.Context, out chan<- prometheus.Metric) {
	for _, f := range c.followers(ctx) {
		send := func(name, help string, n float64) {
			labels := prometheus.Labels{"database": f.Database, "slot": f.Slot}
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc("copyfan_"+name, help, nil, labels), prometheus.GaugeValue, n)
		}
		send("migration_lag_bytes", "The source's log after the position that every target has.", float64(f.Bytes))
		send("migration_lag_seconds", "The age of the oldest change that a target lacks. It grows while a migration is stopped.", f.Seconds)
	}
}
