package keyset

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"copyfan/fanout/spool"
)

func TestRepeatsAreFoundInMemoryAndOnDisk(t *testing.T) {
	for _, memory := range []int{0, 8 << 20} {
		s, err := spool.Open(t.TempDir(), 0, nil)
		if err != nil {
			t.Fatal(err)
		}
		set := New(s.New(spool.Entry{ID: "load"}), memory)
		random := rand.New(rand.NewPCG(1, 2))
		last, want := map[int]int64{}, map[int64]int64{}
		excess := map[int]int64{}
		for position := range int64(30_000) {
			key := random.IntN(40_000)
			if earlier, seen := last[key]; seen {
				want[position] = earlier
			}
			last[key], excess[key] = position, excess[key]+1-2*(position%2)
			if err := set.Add(fmt.Append(nil, key), position); err != nil {
				t.Fatal(err)
			}
		}
		got := map[int64]int64{}
		if err := set.Repeats(func(earlier, later int64) { got[later] = earlier }); err != nil || !maps.Equal(got, want) {
			t.Errorf("with %d bytes: got %d repeats, want %d: %v", memory, len(got), len(want), err)
		}
		var unmatched int64
		for _, n := range excess {
			unmatched += max(n, 0)
		}
		if got, err := set.Unmatched(); err != nil || got != unmatched {
			t.Errorf("with %d bytes: %d keys are unmatched, want %d: %v", memory, got, unmatched, err)
		}
		if spilled := s.Used() > 0; spilled != (memory == 0) {
			t.Errorf("with %d bytes, %d went to disk", memory, s.Used())
		}
		if set.Close(); s.Used() != 0 {
			t.Errorf("%d bytes are left", s.Used())
		}
	}
}
