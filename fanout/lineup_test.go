package fanout

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"copyfan/targets"
)

func batchOf(values []int) *targets.Batch {
	b := &targets.Batch{Width: 1}
	for i, v := range values {
		b.Add([]byte(strconv.Itoa(v)))
		b.EndRow(int64(i + 1))
	}
	return b
}

// The rows that landed and the rows that pass must together be the corrected input,
// however alike the rows are and however the rerun is cut into batches.
func TestLineUpPassesExactlyTheMissingRows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		var input, stored []int
		var skipped int
		l := &lineUp{skip: func(_ *step, _ *targets.Batch, from, to int) error { skipped += to - from; return nil }}
		for range random.IntN(12) {
			rows := make([]int, 1+random.IntN(6))
			for i := range rows {
				rows[i] = random.IntN(3)
			}
			if input = append(input, rows...); random.IntN(2) == 0 {
				note, _ := readNote(noteOn(batchOf(rows)))
				l.batches, stored = append(l.batches, note), append(stored, rows...)
			}
		}
		landed := len(stored)
		var batches []*targets.Batch
		for part := range slices.Chunk(input, 1+random.IntN(9)) {
			batches = append(batches, batchOf(part))
		}
		err := targets.Each(l.over(&step{}, targets.RowsOf(batches...)), func(b *targets.Batch) error {
			for row := range b.Len() {
				field, _ := b.Field(row, 0)
				stored = append(stored, int(field[0]-'0'))
			}
			return nil
		})
		slices.Sort(stored)
		if want := slices.Sorted(slices.Values(input)); err != nil || len(l.batches) > 0 || skipped != landed || !slices.Equal(stored, want) {
			t.Fatalf("input %v: stored %v, %d batches unmet, %v", input, stored, len(l.batches), err)
		}
	}
}

func TestRowsThatDifferOnlyInShapeHashApart(t *testing.T) {
	b := &targets.Batch{Width: 2}
	for _, row := range [][2]string{{"ab", ""}, {"a", "b"}, {"", "ab"}} {
		b.Add([]byte(row[0]))
		b.Add([]byte(row[1]))
		b.EndRow(1)
	}
	for _, addEmpty := range []func(){b.AddNull, b.AddDefault} {
		b.Add([]byte("ab"))
		addEmpty()
		b.EndRow(1)
	}
	seen := map[rowSum]bool{}
	for row := range b.Len() {
		seen[hashRow(b, row)] = true
	}
	if len(seen) != b.Len() {
		t.Errorf("%d rows have %d hashes", b.Len(), len(seen))
	}
}
