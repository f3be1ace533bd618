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
	lastBlock  int64  // where that is in the file
	block      []byte // the last that was read
	parts      [partitions]partition
}

type partition struct {
	blocks  []int64 // where its full blocks are in the file
	tail    []byte
	settled int // how many of its bytes came before the last call of settle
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
	s.lastBlock, err = s.file.Append(p.tail)
	p.blocks, p.tail = append(p.blocks, s.lastBlock), p.tail[:0]
	return err
}

// Repeats calls found for each key that was added again, with the position that it
// had last before that and the new one. Calls for different keys come in any order.
func (s *Set) Repeats(found func(earlier, later int64)) error {
	return s.compare(found, func(table) error { return nil })
}

// Unmatched pairs each key that was added at an even position with the same key at an odd one,
// and counts those left over.
func (s *Set) Unmatched() (count int64, err error) {
	err = s.compare(func(int64, int64) {}, func(seen table) error {
		for _, key := range seen {
			count += int64(max(key.excess, 0))
		}
		return nil
	})
	return count, err
}

// compare shows each part of the keys to passed, once their repeats have been found.
func (s *Set) compare(found func(earlier, later int64), passed func(table) error) error {
	var seen table
	for i := range s.parts {
		if err := s.fill(&seen, &s.parts[i], 0, found, func() error { return passed(seen) }); err != nil {
			return err
		}
	}
	return nil
}

// settle makes all the keys so far the earlier ones of meetSettled.
func (s *Set) settle() {
	for i := range s.parts {
		s.parts[i].settled = s.size(&s.parts[i])
	}
}

// meetSettled calls found for each settled key that has been added again since. It may pass over those before a place in the file.
func (s *Set) meetSettled(fromBlock int64, found func(earlier, later int64)) error {
	var fresh table
	for i := range s.parts {
		p := &s.parts[i]
		passedOver, _ := slices.BinarySearch(p.blocks, fromBlock)
		from := passedOver * s.blockBytes
		if from >= p.settled {
			continue
		}
		meet := func() error {
			return s.read(p, from, p.settled, func(entries []byte) { fresh.meetAll(entries, found) })
		}
		if err := s.fill(&fresh, p, p.settled, func(int64, int64) {}, meet); err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) size(p *partition) int { return len(p.blocks)*s.blockBytes + len(p.tail) }

// fill puts a partition's entries, from some byte on, into a table: as many at a time as one pass takes.
func (s *Set) fill(t *table, p *partition, from int, found func(earlier, later int64), filled func() error) (err error) {
	entries := (s.size(p) - from) / entryBytes
	passes := (entries + passEntries - 1) / passEntries
	for pass := 0; err == nil && pass < passes; pass++ {
		t.reset(entries / passes)
		if err = s.read(p, from, s.size(p), func(entries []byte) { t.addAll(entries, pass, passes, found) }); err == nil {
			err = filled()
		}
	}
	return err
}

// read shows a range of a partition's bytes, a block at a time.
func (s *Set) read(p *partition, from, to int, see func(entries []byte)) error {
	for i := from / s.blockBytes; i*s.blockBytes < to; i++ {
		block := p.tail
		if i < len(p.blocks) {
			s.block = slices.Grow(s.block[:0], s.blockBytes)[:s.blockBytes]
			if err := s.file.ReadAt(s.block, p.blocks[i]); err != nil {
				return err
			}
			block = s.block
		}
		see(block[max(from-i*s.blockBytes, 0):min(to-i*s.blockBytes, len(block))])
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

func entryAt(block []byte) slot {
	return slot{
		hi: binary.LittleEndian.Uint64(block), lo: binary.LittleEndian.Uint64(block[8:]),
		position: int64(binary.LittleEndian.Uint64(block[16:])), used: true,
	}
}

// find returns the slot that has a hash, or else the one for it.
func (t table) find(hi, lo uint64) *slot {
	mask := uint64(len(t) - 1)
	i := lo & mask
	for t[i].used && (t[i].hi != hi || t[i].lo != lo) {
		i = (i + 1) & mask
	}
	return &t[i]
}

func (t table) addAll(block []byte, pass, passes int, found func(earlier, later int64)) {
	for ; len(block) > 0; block = block[entryBytes:] {
		entry := entryAt(block)
		if passes > 1 && int(entry.hi>>32)%passes != pass {
			continue
		}
		s := t.find(entry.hi, entry.lo)
		if s.used {
			found(s.position, entry.position)
		}
		entry.excess = s.excess + 1 - 2*int32(entry.position&1)
		*s = entry
	}
}

// meetAll looks up entries that are earlier than the table's.
func (t table) meetAll(block []byte, found func(earlier, later int64)) {
	for ; len(block) > 0; block = block[entryBytes:] {
		entry := entryAt(block)
		if s := t.find(entry.hi, entry.lo); s.used {
			found(entry.position, s.position)
		}
	}
}
