package fanout

import (
	"context"
	"crypto/rand"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// splitting marks a batch that is written in parts, and so may land in part.
const splitting phase = "split"

// maySplit reports whether a batch was refused for the size of the old rows that it changes, which
// its own does not show. Such a batch is safe to repeat, unless it sets constants, and is never undone.
func (s *step) maySplit(b *targets.Batch, err error) bool {
	return pgerr.Is(err, pgerr.ProgramLimitExceeded) && pgerr.From(err).Class == pgerr.Fatal && b.Len() > 1 &&
		s.Keyed && s.OnConflict == targets.ConflictUpdate && !s.Refresh && s.Set == nil
}

// writeInParts writes a batch in as many transactions as it takes, and then its marker.
func (j *job) writeInParts(ctx context.Context, s *step, b *targets.Batch, number int) error {
	err := j.once(ctx, s.Place.Target, batchKey(s, splitting, number), "", nothing)
	var part targets.Batch
	for from, size := 0, (b.Len()+1)/2; err == nil && from < b.Len(); {
		part.Reset(b.Width)
		part.AddRows(b, from, min(from+size, b.Len()))
		// As in clear, the marker is only there to fence.
		err = j.once(ctx, s.Place.Target, string(splitting)+":"+rand.Text(), "", func(tx targets.Tx) error {
			_, err := j.write(ctx, tx, s, targets.RowsOf(&part))
			return err
		})
		switch {
		case s.maySplit(&part, err):
			size, err = (part.Len()+1)/2, nil
		case err != nil:
			return j.locate(ctx, s, &part, err)
		default:
			from += part.Len()
		}
	}
	if err != nil {
		return err
	}
	return j.once(ctx, s.Place.Target, batchKey(s, writing, number), noteOn(b), nothing)
}
