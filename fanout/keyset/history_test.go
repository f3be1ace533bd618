package keyset

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"copyfan/fanout/spool"
)

func TestHistoryAgreesWithAMap(t *testing.T) {
	s, err := spool.Open(t.TempDir(), 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	type row struct{ table, key int }
	dir, random := s.New(spool.Entry{ID: "scratch"}), rand.New(rand.NewPCG(1, 2))
	live, held := Live{History: &History{set: New(dir, 0)}}, map[row]bool{}
	saved, savedHeld := live, maps.Clone(held)
	for range 600 {
		table := random.IntN(3)
		switch random.IntN(30) {
		case 0:
			live.Forget(fmt.Sprint(table))
			maps.DeleteFunc(held, func(r row, _ bool) bool { return r.table == table })
		case 1, 2:
			saved, savedHeld = live, maps.Clone(held)
		case 3:
			live, held = saved, maps.Clone(savedHeld)
		}
		st, added, want := live.Begin(dir, fmt.Sprint(table)), map[row]bool{}, int64(-1)
		for line := range random.Int64N(100) {
			r := row{table, random.IntN(100_000)}
			if added[r] {
				continue
			}
			if added[r] = true; held[r] && want < 0 {
				want = line
			}
			if err := st.Add(fmt.Append(nil, r.key), line); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := st.FirstTaken(); err != nil || got != want {
			t.Fatalf("line %d is taken, want %d: %v", got, want, err)
		}
		if want < 0 {
			st.Keep()
			maps.Copy(held, added)
		}
	}
	spilled := s.Used()
	if live.History.Close(); spilled == 0 || s.Used() != 0 {
		t.Errorf("%d bytes went to disk, and %d are left", spilled, s.Used())
	}
}
