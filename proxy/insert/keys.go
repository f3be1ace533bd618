package insert

import (
	"cmp"
	"io"

	"copyfan/fanout/ingest"
	"copyfan/fanout/keyset"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// keyBytes of a statement's keys stay in memory.
const keyBytes = 2 << 20

// distinctKeys is the source of an INSERT ... ON CONFLICT DO UPDATE, which fails at its end if a key
// repeats. PostgreSQL refuses that, as SQL does not say which of the two rows is meant to win.
type distinctKeys struct {
	ingest.Source
	key  *targets.Key
	seen *keyset.Set
}

func (d *distinctKeys) Fill(b *targets.Batch) error {
	first := b.Len()
	ended := d.Source.Fill(b)
	for row := first; row < b.Len(); row++ {
		if key := d.key.Of(b, row); key != nil {
			if err := d.seen.Add(key, b.Lines[row]); err != nil {
				return err
			}
		}
	}
	if ended != io.EOF {
		return ended
	}
	var line int64
	if err := d.seen.Repeats(func(_, later int64) { line = min(cmp.Or(line, later), later) }); err != nil {
		return err
	}
	if line == 0 {
		return ended
	}
	return pgerr.New(pgerr.CardinalityViolation, "ON CONFLICT DO UPDATE command cannot affect row a second time").
		WithHint("Give each key once, or load the rows with COPY and copyfan.on_conflict = 'update', where the last one wins.").
		WithLine(line)
}
