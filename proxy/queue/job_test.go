package queue

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestGatheringBySizeCountAndTime(t *testing.T) {
	for name, c := range map[string]struct {
		job   Job
		sizes []int64
		want  string // each load's objects, and when it starts
	}{
		"time":      {Job{GatherTime: time.Minute}, []int64{1, 1, 1}, "3@1m0s "},
		"size":      {Job{GatherBytes: 10}, []int64{4, 4, 4, 50, 1}, "3@0s 1@0s 1@5s "},
		"count":     {Job{}, slices.Repeat([]int64{1}, 2001), "1000@0s 1000@0s 1@5s "},
		"manifests": {Job{Alone: true}, []int64{1, 1}, "1@0s 1@0s "},
	} {
		synctest.Test(t, func(t *testing.T) {
			c.job.arrivals = make(chan arrival, len(c.sizes))
			for _, size := range c.sizes {
				c.job.arrivals <- arrival{Object: Object{Size: size}}
			}
			gathered, started, got := make(chan []arrival), time.Now(), ""
			go c.job.gather(t.Context(), gathered)
			for left := len(c.sizes); left > 0; {
				load := <-gathered
				got += fmt.Sprintf("%d@%s ", len(load), time.Since(started))
				left -= len(load)
			}
			if got != c.want {
				t.Errorf("%s: the loads are %q, want %q", name, got, c.want)
			}
		})
	}
}
