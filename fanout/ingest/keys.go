package ingest

import (
	"bytes"
	"cmp"
	"math"

	"copyfan/fanout/keyset"
	"copyfan/fanout/plan"
	"copyfan/fanout/step"
	"copyfan/targets"
)

// keys finds the rows of a step that repeat a key, before any is written. What remains can be written in any order.
type keys struct {
	intake Intake
	step   *step.Step
	set    *keyset.Set // nil until it is needed
	rows   int64
	key    []byte

	// recall, when set, shows every row so far again. Keys that ascend cannot repeat,
	// so they stay out of the set until one does not.
	recall func(func(*targets.Batch) error) error
	ascent ascent
	// tried, when set, is given the keys too.
	tried *keyset.Statement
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

func (in Intake) newKeys(s *step.Step) *keys { return &keys{intake: in, step: s} }

func (k *keys) add(b *targets.Batch) error {
	s := k.step
	// The rows of a transactional step are spooled only once its target has taken them.
	if !s.Keyed || s.Delete || s.Mode == plan.Transactional && k.recall != nil {
		return nil
	}
	if k.recall != nil && b.Defaults.Empty() && k.ascend(b) {
		return nil
	}
	if k.set == nil {
		k.set = keyset.New(k.intake.Dir, k.intake.Memory.ForKeys())
		if k.recall != nil {
			if err := k.recall(k.note); err != nil {
				return err
			}
		}
		k.recall = nil
	}
	return k.note(b)
}

func (k *keys) note(b *targets.Batch) error {
	refuses := k.step.OnConflict == targets.ConflictError
	var key []int
	if !b.Defaults.Empty() {
		key = k.step.Stored.KeyIn(k.step.Columns)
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
		k.key = k.step.Plan.AppendKey(k.key[:0], b, row)
		if err := k.set.Add(k.key, position); err != nil {
			return err
		}
		if k.tried != nil {
			if err := k.tried.Add(k.key, line); err != nil {
				return err
			}
		}
	}
	k.rows += int64(b.Len())
	return nil
}

func (k *keys) ascend(b *targets.Batch) bool {
	for row := range b.Len() {
		k.key = k.step.Plan.AppendKey(k.key[:0], b, row)
		if !k.ascent.continuesWith(k.key) {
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
	s := k.step
	var first, repeat int64 = 0, math.MaxInt64
	err = k.set.Repeats(func(earlier, later int64) {
		switch s.OnConflict {
		case targets.ConflictSkip:
			dropped.Set(int(later))
			s.Repeats++
		case targets.ConflictUpdate:
			dropped.Set(int(earlier))
		case targets.ConflictError:
			if later < repeat {
				first, repeat = earlier, later
			}
		}
	})
	if err == nil && repeat < math.MaxInt64 {
		// The statement that is running names its own file.
		unlocated := *s
		unlocated.Locate = nil
		err = s.DuplicateKey(repeat).WithDetail("The same key is on line %s.", unlocated.LineName(first))
	}
	return dropped, err
}

func (k *keys) close() {
	if k.set != nil {
		k.set.Close()
	}
}
