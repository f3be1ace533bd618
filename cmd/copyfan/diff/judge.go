package diff

import (
	"bytes"
	"slices"

	"github.com/zeebo/xxh3"

	"copyfan/cmd/copyfan/mirror"
	"copyfan/targets"
)

// shown is how many differences a Result names, and shownBytes how much it keeps of each value.
const shown, shownBytes = 10, 1 << 10

// Kind is how a row differs.
type Kind string

// The kinds.
const (
	Missing Kind = "missing"
	Extra   Kind = "extra"
	Changed Kind = "changed"
)

// Difference is one row.
type Difference struct {
	Kind Kind
	// Row is the reference's, unless it is extra.
	Row     *targets.Batch
	Columns []string // that have changed

	key    xxh3.Uint128
	fields []uint64 // the hash of each
}

// A sighting is the rows with one key, as one look found them.
type sighting struct {
	sum     uint64
	rows    int32
	version int32
}

func (s sighting) holds(other sighting) bool { return s.sum == other.sum && s.rows == other.rows }

// A history is each look's sighting of a key, and then what is left to do about it.
type history struct {
	seen           [maxLooks]sighting
	missing, extra int32
	changed        bool
	removed        bool // from the reference, between the looks
}

// A judge turns looks into a result and, if it has any, into edits.
type judge struct {
	*looks
	edits  *mirror.Edits
	result Result

	index     map[xxh3.Uint128]int32
	histories []history
}

func (j *judge) all() error {
	j.index = map[xxh3.Uint128]int32{}
	for _, s := range j.shares() {
		if err := j.gather(s); err != nil {
			return err
		}
		for i := range j.histories {
			j.decide(&j.histories[i])
		}
		if err := j.collect(s); err != nil {
			return err
		}
	}
	return nil
}

func (j *judge) gather(s share) (err error) {
	clear(j.index)
	j.histories = j.histories[:0]
	for look := 0; err == nil && look < j.count; look++ {
		err = j.each(s, look, func(b *targets.Batch, row int, key xxh3.Uint128, whole uint64) {
			i, known := j.index[key]
			if !known {
				i = int32(len(j.histories))
				j.index[key], j.histories = i, append(j.histories, history{removed: j.allRemoved || j.removed.Has(mark(key))})
			}
			seen := &j.histories[i].seen[look]
			seen.sum += whole
			seen.rows++
			if look%2 == 0 {
				seen.version += int32(b.Lines[row])
			}
		})
	}
	return err
}

func (j *judge) decide(h *history) {
	steady := true
	for look := 1; look < j.count; look++ {
		if h.seen[look].holds(h.seen[look-1]) {
			return
		}
		steady = steady && h.seen[look] == h.seen[look%2]
	}
	switch want, got := h.seen[0].rows, h.seen[1].rows; {
	case !steady, h.removed && got > want:
		j.result.InFlight++
	case !j.Table.Keyed:
		h.missing, h.extra = max(want-got, 0), max(got-want, 0)
	case want == 1 && got == 1:
		h.changed = true
	default:
		h.missing, h.extra = want, got
	}
}

// collect finds the rows that decide has picked.
func (j *judge) collect(s share) error {
	err := j.each(s, 0, func(b *targets.Batch, row int, key xxh3.Uint128, _ uint64) {
		if h := &j.histories[j.index[key]]; h.changed {
			j.note(Changed, b, row, key)
		} else if h.missing > 0 {
			h.missing--
			j.note(Missing, b, row, key)
		}
	})
	if err != nil {
		return err
	}
	return j.each(s, 1, func(b *targets.Batch, row int, key xxh3.Uint128, _ uint64) {
		if h := &j.histories[j.index[key]]; h.extra > 0 {
			h.extra--
			j.note(Extra, b, row, key)
		} else if i := slices.IndexFunc(j.result.First, func(d Difference) bool { return d.key == key }); h.changed && i >= 0 {
			j.result.First[i].Columns = j.changedColumns(j.result.First[i].fields, j.hashFields(b, row))
		}
	})
}

func (j *judge) note(kind Kind, b *targets.Batch, row int, key xxh3.Uint128) {
	var list *mirror.List
	switch e := j.edits; kind {
	case Missing:
		if j.result.Missing++; e != nil {
			list = &e.Added
		}
	case Changed:
		if j.result.Changed++; e != nil {
			list = &e.Changed
		}
	case Extra:
		if j.result.Extra++; e != nil && !j.KeepExtra {
			list = &e.Removed
		}
	}
	if list != nil {
		list.Add(b, row)
	}
	at := len(j.result.First)
	for at > 0 && j.precedes(b, row, j.result.First[at-1].Row) {
		at--
	}
	if at < shown {
		d := Difference{Kind: kind, Row: &targets.Batch{Width: b.Width}, key: key, fields: j.hashFields(b, row)}
		for i := range b.Width {
			if field, null := b.Field(row, i); null {
				d.Row.AddNull()
			} else {
				d.Row.Add(field[:min(len(field), shownBytes)])
			}
		}
		d.Row.EndRow(0)
		j.result.First = slices.Insert(j.result.First[:min(len(j.result.First), shown-1)], at, d)
	}
}

// precedes orders keys by their length and then their bytes, which is quick, and right for whole numbers.
func (j *judge) precedes(b *targets.Batch, row int, other *targets.Batch) bool {
	for _, i := range j.Table.KeyAt {
		x, xNull := b.Field(row, i)
		y, yNull := other.Field(0, i)
		if xNull != yNull {
			return yNull
		}
		if len(x) != len(y) {
			return len(x) < len(y)
		}
		if order := bytes.Compare(x, y); order != 0 {
			return order < 0
		}
	}
	return false
}

// hashFields gives NULL the hash 0.
func (j *judge) hashFields(b *targets.Batch, row int) []uint64 {
	b, row = j.respell(b, row)
	hashes := make([]uint64, b.Width)
	for i := range hashes {
		if field, null := b.Field(row, i); !null {
			hashes[i] = xxh3.HashSeed(field, j.seed)
		}
	}
	return hashes
}

func (j *judge) changedColumns(want, got []uint64) (names []string) {
	for i, field := range j.Table.Fields {
		if want[i] != got[i] {
			names = append(names, field.Name)
		}
	}
	return names
}
