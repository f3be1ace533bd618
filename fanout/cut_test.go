package fanout

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"copyfan/fanout/spool"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// smallTransactions is a target that has only its traits.
type smallTransactions struct{ targets.Target }

func (smallTransactions) Traits() targets.Traits { return targets.Traits{MaxTxRows: 7} }

type plainPlan struct{ targets.ColumnPlan }

func (*plainPlan) Check(*targets.Batch, int) error { return nil }

// gatherKeys cuts batches of one column, their key. With hashAll, every key goes through the set.
func gatherKeys(t *testing.T, batches []*targets.Batch, conflict targets.Conflict, hashAll bool) (*step, error) {
	table := &targets.Table{Columns: []targets.Column{{Name: "id"}}, Key: []string{"id"}}
	s := &step{Keyed: true, OnConflict: conflict, Columns: table.Columns, table: table}
	s.plan = &plainPlan{targets.NewColumnPlan(s.spec())}
	j := &job{engine: &Engine{cfg: Config{MemoryBytes: DefaultMemoryBytes, Targets: map[string]targets.Target{"": smallTransactions{}}}}}
	g := j.gather(s, spool.MemoryRows())
	if hashAll {
		g.keys.recall = nil
	}
	if err := targets.Each(targets.RowsOf(batches...), g.add); err != nil {
		t.Fatal(err)
	}
	return s, g.into(s)
}

// nearlySorted returns batches of keys that ascend as numbers or as text, but for a few.
func nearlySorted(random *rand.Rand) (batches []*targets.Batch) {
	values := make([]int, 1+random.IntN(60))
	for i := range values {
		values[i] = 3 * i
	}
	if random.IntN(2) == 0 {
		slices.SortFunc(values, func(a, b int) int { return slices.Compare(fmt.Append(nil, a), fmt.Append(nil, b)) })
	}
	for range random.IntN(3) {
		at := random.IntN(len(values))
		values[at] = values[max(0, at-random.IntN(len(values))>>random.IntN(6))] + random.IntN(2)
	}
	all := batchOf(values)
	for from := 0; from < all.Len(); {
		b, to := &targets.Batch{Width: 1}, min(from+1+random.IntN(12), all.Len())
		b.AddRows(all, from, to)
		batches, from = append(batches, b), to
	}
	return batches
}

func TestAscendingKeysHideNoRepeat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	outcome := func(s *step, err error) string {
		if err != nil {
			return fmt.Sprint(pgerr.From(err).Line, pgerr.From(err).Detail)
		}
		return fmt.Sprint(s.dropped, s.written)
	}
	outcomes := map[string]bool{}
	for trial := range 300 {
		batches := nearlySorted(random)
		for _, conflict := range []targets.Conflict{targets.ConflictError, targets.ConflictSkip, targets.ConflictUpdate} {
			got, want := outcome(gatherKeys(t, batches, conflict, false)), outcome(gatherKeys(t, batches, conflict, true))
			if outcomes[got] = true; got != want {
				t.Fatalf("trial %d, %s: got %s, want %s", trial, conflict, got, want)
			}
		}
	}
	if len(outcomes) < 50 {
		t.Errorf("only %d different outcomes", len(outcomes))
	}
}

func TestNotesMadeWhileCuttingDescribeTheRowsThatAreWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for trial := range 100 {
		s, err := gatherKeys(t, nearlySorted(random), targets.ConflictSkip, false)
		for i := 0; err == nil && i < s.rows.Len(); i++ {
			var b *targets.Batch
			if b, err = new(batchReader).read(s.rows, s.dropped, i); err == nil && b.Len() > 0 && s.noteOnSpooled(b, i) != noteOn(b) {
				t.Fatalf("trial %d, batch %d: got %q, want %q", trial, i, s.noteOnSpooled(b, i), noteOn(b))
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Markers and records that earlier releases stored hold these sums.
func TestRowsKeepTheirSum(t *testing.T) {
	b := &targets.Batch{Width: 70}
	for field := range 5 * b.Width {
		switch {
		case field%7 == 3:
			b.AddNull()
		case field%11 == 5:
			b.AddDefault()
		default:
			b.Add(fmt.Append(nil, field*field))
		}
		if (field+1)%b.Width == 0 {
			b.EndRow(int64(b.Len() + 1))
		}
	}
	if got, want := noteOn(b), "5 rows, lines 1 to 5, sum 437682c99b7cabee 8015e81fbd456f78"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
