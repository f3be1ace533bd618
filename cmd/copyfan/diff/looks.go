package diff

import (
	"github.com/zeebo/xxh3"

	"copyfan/fanout/spool"
	"copyfan/targets"
)

const (
	// maxLooks are at the reference, the table, the reference, the table and the reference.
	maxLooks     = 5
	partitions   = 256
	segmentBytes = 32 << 10
	// passRows are compared at once. A larger partition takes several passes.
	passRows = 200_000
)

// looks holds the suspect rows of each reading of a side, in partitions by key. Even looks are at the reference.
type looks struct {
	*hasher
	suspect  targets.Bitmap
	count    int
	file     *spool.Rows
	reader   spool.Reader
	segments [partitions][maxLooks][]int32
	rows     [partitions]int

	// removed marks the keys that the reference has lost meanwhile, and a very few others.
	removed    targets.Bitmap
	allRemoved bool
}

func mark(key xxh3.Uint128) int { return int(key.Hi % (1 << 26)) }

func (l *looks) noteRemoved(b *targets.Batch) {
	for row := range b.Len() {
		if key, _ := l.hash(b, row); l.suspect.Has(int(key.Lo % buckets)) {
			l.removed.Set(mark(key))
		}
	}
}

func (l *looks) add(scan func(emit func(*targets.Batch) error) error) error {
	tails := make([]targets.Batch, partitions)
	flush := func(p int) error {
		l.segments[p][l.count] = append(l.segments[p][l.count], int32(l.file.Len()))
		l.rows[p] += tails[p].Len()
		err := l.file.Append(&tails[p])
		if tails[p].Reset(0); cap(tails[p].Data) > 2*segmentBytes {
			tails[p] = targets.Batch{} // it held a long row
		}
		return err
	}
	err := scan(func(b *targets.Batch) error {
		for row := range b.Len() {
			key, _ := l.hash(b, row)
			if !l.suspect.Has(int(key.Lo % buckets)) {
				continue
			}
			p := int(key.Lo % partitions)
			tails[p].Width = b.Width
			if tails[p].AddRows(b, row, row+1); tails[p].Size() >= segmentBytes {
				if err := flush(p); err != nil {
					return err
				}
			}
		}
		return nil
	})
	for p := 0; err == nil && p < partitions; p++ {
		if tails[p].Len() > 0 {
			err = flush(p)
		}
	}
	l.count++
	return err
}

// A share is the keys of a partition that are compared in one pass.
type share struct{ partition, pass, passes int }

func (l *looks) shares() (all []share) {
	for p, rows := range l.rows {
		passes := (rows + passRows - 1) / passRows
		for pass := range passes {
			all = append(all, share{p, pass, passes})
		}
	}
	return all
}

// each shows the rows that one look found in a share.
func (l *looks) each(s share, look int, visit func(b *targets.Batch, row int, key xxh3.Uint128, whole uint64)) error {
	for _, segment := range l.segments[s.partition][look] {
		b, err := l.reader.Read(l.file, int(segment))
		if err != nil {
			return err
		}
		for row := range b.Len() {
			if key, whole := l.hash(b, row); int(key.Hi>>32)%s.passes == s.pass {
				visit(b, row, key, whole)
			}
		}
	}
	return nil
}
