package fanout

import (
	"bytes"
	"cmp"
	"fmt"
	"math"

	"copyfan/fanout/keyset"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// keys finds the rows of a step that repeat a key, before any is written. What remains
// can be written in any order.
type keys struct {
	step *step
	set  *keyset.Set // nil when the rows have no key
	rows int64
	key  []byte

	// recall, when set, shows every row so far again. Keys that ascend cannot repeat,
	// so they stay out of the set until one does not.
	recall func(func(*targets.Batch) error) error
	ascent ascent
}

// An ascent follows keys for as long as each is greater than the one before, as text or as a whole number.
type ascent struct {
	last                   []byte
	begun                  bool
	notAsText, notAsNumber bool
}

func (a *ascent) continuesWith(key []byte) bool {
	if a.begun {
		order := bytes.Compare(a.last, key)
		a.notAsText = a.notAsText || order >= 0
		a.notAsNumber = a.notAsNumber || cmp.Or(len(a.last)-len(key), order) >= 0
	}
	a.last, a.begun = append(a.last[:0], key...), true
	return !a.notAsText || !a.notAsNumber
}

func (j *job) newKeys(s *step) *keys {
	k := &keys{step: s}
	parts := 4
	if s.series != nil {
		parts *= seriesReach
	}
	if s.Keyed {
		k.set = keyset.New(j.dir, j.engine.share(parts, 0, 8<<20))
	}
	return k
}

func (k *keys) add(b *targets.Batch) error {
	if k.set == nil {
		return nil
	}
	if k.recall != nil {
		if b.Defaults.Empty() && k.ascend(b) {
			return nil
		}
		recall := k.recall
		k.recall = nil
		if err := recall(k.add); err != nil {
			return err
		}
	}
	refuses := k.step.OnConflict == targets.ConflictError
	var key []int
	if !b.Defaults.Empty() {
		key = k.step.table.KeyIn(k.step.Columns)
	}
rows:
	for row, line := range b.Lines {
		// An error names lines; otherwise rows are dropped by their place in the spool.
		position := k.rows + int64(row)
		if refuses {
			position = line
		}
		for _, column := range key {
			if b.Defaults.Has(row*b.Width + column) {
				continue rows
			}
		}
		k.key = k.step.plan.AppendKey(k.key[:0], b, row)
		if err := k.set.Add(k.key, position); err != nil {
			return err
		}
	}
	k.rows += int64(b.Len())
	return nil
}

func (k *keys) ascend(b *targets.Batch) bool {
	for row := range b.Len() {
		if k.key = k.step.plan.AppendKey(k.key[:0], b, row); !k.ascent.continuesWith(k.key) {
			return false
		}
	}
	return true
}

// resolve returns the rows to leave out, or the error for the first repeat.
func (k *keys) resolve() (dropped targets.Bitmap, err error) {
	if k.set == nil {
		return nil, nil
	}
	var first, repeat int64 = 0, math.MaxInt64
	err = k.set.Repeats(func(earlier, later int64) {
		switch k.step.OnConflict {
		case targets.ConflictSkip:
			dropped.Set(int(later))
			k.step.written.Skipped++
		case targets.ConflictUpdate:
			dropped.Set(int(earlier))
		case targets.ConflictError:
			if later < repeat {
				first, repeat = earlier, later
			}
		}
	})
	if err == nil && repeat < math.MaxInt64 {
		detail := fmt.Sprint(first)
		if k.step.series != nil {
			detail = k.step.lineName(first)
		}
		err = duplicateKey(k.step, repeat).WithDetail("The same key is on line %s.", detail)
	}
	return dropped, err
}

func (k *keys) close() {
	if k.set != nil {
		k.set.Close()
	}
}

func duplicateKey(s *step, line int64) *pgerr.Error {
	return pgerr.New(pgerr.UniqueViolation, "duplicate key value violates the primary key of %q", s.Place.Name).WithLine(line).
		WithHint("Remove the row, or set on_conflict to skip or update.")
}
