package fanout

import (
	"context"

	"github.com/zeebo/xxh3"

	"copyfan/fanout/keyset"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A verifier reads a step's rows back before they count as stored. It checks that the
// table grew by as many rows as were new and, where asked or where a count cannot tell,
// that each row is there. A nil verifier checks nothing.
type verifier struct {
	fingerprints
	job *job
	// set has each expected row and then each stored one, under its key or else its values.
	set  *keyset.Set
	rows int64
}

// A row's position in the set is a hash of its values, and a bit for where it came from.
const storedBit = 1

func verifies(level targets.Verify) bool {
	return level == targets.VerifyCount || level == targets.VerifyFull
}

func (j *job) newVerifier(s *step, level targets.Verify) *verifier {
	if !verifies(level) {
		return nil
	}
	// A skipped row's values are rightly not those in the table.
	values := level == targets.VerifyFull && s.OnConflict != targets.ConflictSkip && s.UpdateColumns == nil
	v := &verifier{job: j, fingerprints: newFingerprints(s, values)}
	// Where a collation merges keys, a row may rightly be stored under another spelling.
	merges := s.OnConflict != targets.ConflictError && (s.table.OrderMatters || !s.Keyed)
	if (level == targets.VerifyFull || s.OnConflict == targets.ConflictUpdate) && !merges {
		v.set = keyset.New(j.dir, j.engine.share(4, 0, 8<<20))
	}
	return v
}

// expect notes rows on their way to the target.
func (v *verifier) expect(b *targets.Batch) error {
	v.rows += int64(b.Len())
	if !b.Defaults.Empty() && v.set != nil {
		return pgerr.New(pgerr.FeatureNotSupported, "verify cannot compare rows that hold the DEFAULT marker").WithHint("Use verify: count.")
	}
	return v.add(b, 0)
}

func (v *verifier) add(b *targets.Batch, side int64) error {
	for row := 0; v.set != nil && row < b.Len(); row++ {
		key, values := v.of(b, row)
		if err := v.set.Add(key, int64(xxh3.Hash(values))&^storedBit|side); err != nil {
			return err
		}
	}
	return nil
}

// reader reads a step's table in transactions of its own.
func (j *job) reader(ctx context.Context, s *step) func(func(targets.Tx) error) error {
	return func(read func(targets.Tx) error) error { return j.engine.aside(ctx, s.Place.Target, j.id, read) }
}

// around runs a step's write, and checks what it did.
func (v *verifier) around(ctx context.Context, reading func(func(targets.Tx) error) error, write func() error) error {
	if v == nil {
		return write()
	}
	s := v.step
	defer func() { s.verifier = nil }() // its set is spent, should the step be replayed
	count := func() (n int64, err error) {
		err = reading(func(tx targets.Tx) error {
			n, err = tx.Count(ctx, targets.Query{Table: s.table})
			return err
		})
		return n, err
	}
	var before int64
	var err error
	if !s.table.Missing && v.job.plan.replacedBy(s) == nil {
		before, err = count()
	}
	if err == nil {
		err = write()
	}
	if err != nil {
		return err
	}
	after, err := count()
	// Other writers may have added rows too, so only a shortfall is a fault.
	if added := v.rows - s.written.Skipped; err == nil && s.OnConflict != targets.ConflictUpdate && after-before < added {
		return verifyFailed(s, "%d rows were written, and the table grew by %d", added, after-before)
	}
	if err != nil || v.set == nil {
		return err
	}
	defer v.set.Close()
	err = reading(func(tx targets.Tx) error {
		return tx.Scan(ctx, targets.Query{Table: s.table, Columns: s.Columns, Keys: s.Options.Keys}, func(b *targets.Batch) error { return v.add(b, storedBit) })
	})
	if err != nil {
		return err
	}
	return v.compare()
}

func (v *verifier) compare() error {
	missing, changed := v.rows, int64(0)
	err := v.set.Repeats(func(earlier, later int64) {
		if earlier&storedBit != 0 {
			return
		}
		missing-- // it was found, or a later line stands for it
		if later&storedBit != 0 && earlier != later&^storedBit {
			changed++
		}
	})
	if err == nil && missing+changed > 0 {
		err = verifyFailed(v.step, "%d of the rows are not stored as they were sent", missing+changed)
	}
	return err
}

func verifyFailed(s *step, format string, args ...any) error {
	return pgerr.New(pgerr.DataException, "verifying %q failed", s.Place.Name).WithClass(pgerr.Fatal).WithDetail(format+".", args...).
		WithHint("A trigger or rule may change the rows, or another session may have changed the table meanwhile.")
}
