package fanout

import (
	"context"
	"slices"
	"strconv"

	"copyfan/fanout/keyset"
	"copyfan/targets"
	"copyfan/targets/value"
)

// A witness notes the rows that a rerun leaves out, to check that the table still holds each one.
// Someone may have deleted a few since, and leaving those out would lose them.
type witness struct {
	fingerprints
	set   *keyset.Set
	spans []span // by column
}

// A span is the least and greatest of a column's values, which narrow the search for the rows.
type span struct {
	least, most         int64
	leastText, mostText []byte
	unordered           bool
}

func (j *job) newWitness(s *step) *witness {
	return &witness{
		fingerprints: newFingerprints(s, !s.Keyed), spans: make([]span, len(s.Columns)),
		set: keyset.New(j.dir, j.engine.share(4, 0, 8<<20)),
	}
}

// serves reports whether a step's rows can be checked together with those noted so far.
func (w *witness) serves(s *step) bool {
	return slices.EqualFunc(w.step.Columns, s.Columns, func(a, b targets.Column) bool { return a.Name == b.Name })
}

func (w *witness) note(b *targets.Batch, from, to int) error {
	for row := from; row < to; row++ {
		if end := (row + 1) * b.Width; b.Defaults.Next(row*b.Width, end) < end {
			continue // what the target made of a DEFAULT is not known
		}
		for i, column := range w.step.Columns {
			field, _ := b.Field(row, i)
			w.spans[i].widen(&column.Type, field)
		}
		key, _ := w.of(b, row)
		if err := w.set.Add(key, 0); err != nil {
			return err
		}
	}
	return nil
}

func (s *span) widen(typ *value.Type, field []byte) {
	if s.unordered {
		return
	}
	at, ok := ordinal(typ, field)
	if s.unordered = !ok; ok && (s.leastText == nil || at < s.least) {
		s.least, s.leastText = at, append(s.leastText[:0], field...)
	}
	if ok && (s.mostText == nil || at > s.most) {
		s.most, s.mostText = at, append(s.mostText[:0], field...)
	}
}

// ordinal places an integer or a moment, which every target orders alike. NULL has no place.
func ordinal(typ *value.Type, field []byte) (int64, bool) {
	if typ.Is(value.Int2, value.Int4, value.Int8) {
		n, err := strconv.ParseInt(string(field), 10, 64)
		return n, err == nil
	}
	if len(field) == 0 {
		return 0, false
	}
	moment, ok := value.ParseTime(typ, field)
	return moment.UnixMicro(), ok && moment.Year() >= 1 && moment.Year() <= 9999
}

// missing counts the noted rows that the table lacks.
func (w *witness) missing(ctx context.Context, t *Txn) (int64, error) {
	defer w.set.Close()
	s := w.step
	q := targets.Query{Table: s.table, Columns: s.Columns, Keys: s.Options.Keys}
	for i, column := range s.Columns {
		// Outside its key a keyed row may rightly have changed, and a schemaless store reads every item anyway.
		narrows := (!s.Keyed || slices.Contains(s.table.Key, column.Name)) && !t.engine.Traits(s.Place.Target).Schemaless
		if span := w.spans[i]; narrows && !span.unordered && span.leastText != nil {
			q.Where = append(q.Where,
				targets.Condition{Column: column, Op: targets.GreaterOrEqual, Values: [][]byte{span.leastText}},
				targets.Condition{Column: column, Op: targets.LessOrEqual, Values: [][]byte{span.mostText}})
		}
	}
	err := t.reading(ctx, s.Place.Target, func(tx targets.Tx) error {
		return tx.Scan(ctx, q, func(b *targets.Batch) error {
			for row := range b.Len() {
				key, _ := w.of(b, row)
				if err := w.set.Add(key, storedBit); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err != nil {
		return 0, err
	}
	return w.set.Unmatched()
}
