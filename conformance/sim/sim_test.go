package sim

import (
	"flag"
	"io"
	"os"
	"sync"
	"testing"
	"testing/synctest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 1000, "how many to run; with 1, every call is printed")
)

// simulate keeps the spool in memory where the system has a place for that.
func simulate(t *testing.T, seed uint64, log io.Writer) (report Report, err error) {
	dir, err := os.MkdirTemp("/dev/shm", "copyfan-sim-")
	if err != nil {
		dir = t.TempDir()
	}
	defer os.RemoveAll(dir)
	synctest.Test(t, func(*testing.T) { report, err = Run(seed, dir, log) })
	return report, err
}

func TestSeeds(t *testing.T) {
	var log io.Writer
	if *seeds == 1 {
		log = t.Output()
	}
	const shards = 2
	var mu sync.Mutex
	counts := map[string]int{}
	t.Run("shard", func(t *testing.T) {
		for shard := range uint64(shards) {
			t.Run("", func(t *testing.T) {
				t.Parallel()
				for seed := *firstSeed + shard; seed < *firstSeed+*seeds; seed += shards {
					report, err := simulate(t, seed, log)
					if err != nil {
						t.Errorf("seed %d: %v", seed, err)
					}
					mu.Lock()
					for what, n := range report.Counts {
						counts[what] += n
					}
					mu.Unlock()
				}
			})
		}
	})
	t.Log(counts)
	for _, what := range []string{"committed", "failed", "unknown", "joined", "kill", "pause", "flush", "23505", "23514", "40P01", "08007"} {
		if *seeds >= 1000 && counts[what] < 10 {
			t.Errorf("%s came up only %d times", what, counts[what])
		}
	}
}

// In these a paused replica wakes to a load that it has lost.
func TestRareSeeds(t *testing.T) {
	for _, seed := range []uint64{
		324503, 377792, // which deadlocks with another across two targets
		433512, // and commits its pivot after a flush of the ledger, and another load's delete
	} {
		if _, err := simulate(t, seed, nil); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

func TestASeedReplaysItsRun(t *testing.T) {
	for seed := range uint64(30) {
		first, _ := simulate(t, seed, nil)
		if again, _ := simulate(t, seed, nil); again.Trace != first.Trace {
			t.Errorf("seed %d ran in two ways", seed)
		}
	}
}
