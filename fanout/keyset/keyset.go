// Package keyset finds repeated keys in a load of any size, in bounded memory.
//
// Keys are known by a 128-bit hash with a random seed: among a trillion keys, the
// chance that two are confused is below one in 10^14. Hashes are dealt into partitions,
// which go to a scratch file as they fill, and are compared one partition at a time.
package keyset

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/zeebo/xxh3"

	"copyfan/fanout/spool"
)

const (
	partitions = 256
	entryBytes = 24 // the hash and the position
	// passEntries are compared at once. A larger partition takes several passes.
	passEntries = 1 << 18
)

// Set is the keys of one load, each with its position in the load.
type Set struct {
	dir        *spool.Dir
	seed       uint64
	blockBytes int
	file       *spool.File
	parts      [partitions]partition
}

type partition struct {
	blocks []int64 // where its full blocks are in the file
	tail   []byte
}

// New returns a set that holds about so many bytes in memory, and the rest in dir.
func New(dir *spool.Dir, memoryBytes int) *Set {
	return &Set{dir: dir, seed: rand.Uint64(), blockBytes: max(memoryBytes/partitions/entryBytes, 16) * entryBytes}
}

// Add records a key.
func (s *Set) Add(key []byte, position int64) (err error) {
	hash := xxh3.Hash128Seed(key, s.seed)
	p := &s.parts[hash.Hi%partitions]
	p.tail = binary.LittleEndian.AppendUint64(p.tail, hash.Hi)
	p.tail = binary.LittleEndian.AppendUint64(p.tail, hash.Lo)
	p.tail = binary.LittleEndian.AppendUint64(p.tail, uint64(position))
	if len(p.tail) < s.blockBytes {
		return nil
	}
	if s.file == nil {
		if s.file, err = s.dir.Scratch(); err != nil {
			return err
		}
	}
	offset, err := s.file.Append(p.tail)
	p.blocks, p.tail = append(p.blocks, offset), p.tail[:0]
	return err
}

// Repeats calls found for each key that was added again, with the position that it
// had last before that and the new one. Calls for different keys come in any order.
func (s *Set) Repeats(found func(earlier, later int64)) error {
	return s.compare(found, func(table) {})
}

// Unmatched pairs each key that was added at an even position with the same key at an odd one,
// and counts those left over.
func (s *Set) Unmatched() (count int64, err error) {
	err = s.compare(func(int64, int64) {}, func(seen table) {
		for _, key := range seen {
			count += int64(max(key.excess, 0))
		}
	})
	return count, err
}

// compare shows each part of the keys to passed, once their repeats have been found.
func (s *Set) compare(found func(earlier, later int64), passed func(table)) error {
	var seen table
	var block []byte
	for i := range s.parts {
		p := &s.parts[i]
		entries := (len(p.blocks)*s.blockBytes + len(p.tail)) / entryBytes
		if entries == 0 {
			continue
		}
		passes := entries/passEntries + 1
		for pass := range passes {
			seen.reset(entries / passes)
			for _, offset := range p.blocks {
				block = slices.Grow(block[:0], s.blockBytes)[:s.blockBytes]
				if err := s.file.ReadAt(block, offset); err != nil {
					return err
				}
				seen.addAll(block, pass, passes, found)
			}
			seen.addAll(p.tail, pass, passes, found)
			passed(seen)
		}
	}
	return nil
}

// Close removes the scratch file.
func (s *Set) Close() {
	if s.file != nil {
		s.file.Remove()
	}
}

// table is an open-addressed hash table that stays under half full on average.
// A Go map would hash the hashes again.
type table []slot

type slot struct {
	hi, lo   uint64
	position int64
	excess   int32 // of even positions over odd ones
	used     bool
}

func (t *table) reset(entries int) {
	size := 2 << bits.Len(uint(entries))
	*t = slices.Grow((*t)[:0], size)[:size]
	clear(*t)
}

func (t table) addAll(block []byte, pass, passes int, found func(earlier, later int64)) {
	mask := uint64(len(t) - 1)
	for ; len(block) > 0; block = block[entryBytes:] {
		entry := slot{
			hi: binary.LittleEndian.Uint64(block), lo: binary.LittleEndian.Uint64(block[8:]),
			position: int64(binary.LittleEndian.Uint64(block[16:])), used: true,
		}
		if passes > 1 && int(entry.hi>>32)%passes != pass {
			continue
		}
		i := entry.lo & mask
		for t[i].used && (t[i].hi != entry.hi || t[i].lo != entry.lo) {
			i = (i + 1) & mask
		}
		if t[i].used {
			found(t[i].position, entry.position)
		}
		entry.excess = t[i].excess + 1 - 2*int32(entry.position&1)
		t[i] = entry
	}
}
