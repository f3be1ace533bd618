package keyset

import (
	"maps"
	"slices"

	"copyfan/fanout/spool"
)

// historyBytes is the memory of a History, which an idle session keeps.
const historyBytes = 1 << 20

// A History is the keys that a session's statements have added to its tables.
type History struct {
	set  *Set  // nil until there is a key
	next int64 // the position at which the next statement starts
}

// Close removes the scratch file.
func (h *History) Close() {
	if h.set != nil {
		h.set.Close()
	}
	h.set = nil
}

// Live is the part of a History that the tables still hold. A copy serves as a point to roll back to.
type Live struct {
	History *History

	since  map[string]mark // by table; replaced, and never changed
	undone [][2]int64      // ranges of positions, in order
	end    int64           // any later position was undone too
}

// A mark is a moment of a Set: the next position, and its last block.
type mark struct{ position, block int64 }

// Forget is for a table that may have lost rows.
func (l *Live) Forget(table string) {
	if _, known := l.since[table]; known {
		l.since = maps.Clone(l.since)
		delete(l.since, table)
	}
}

// ForgetAll is Forget for every table.
func (l *Live) ForgetAll() { l.since = nil }

// A Statement adds keys to one table.
type Statement struct {
	live  *Live
	table string
	start int64
	key   []byte
}

// Begin starts a statement, whose keys count once it has been kept.
func (l *Live) Begin(dir *spool.Dir, table string) *Statement {
	h := l.History
	if h.set == nil {
		h.set = New(dir, historyBytes)
	}
	if l.end < h.next {
		l.undone, l.end = append(l.undone, [2]int64{l.end, h.next}), h.next
	}
	if _, known := l.since[table]; !known {
		since := map[string]mark{table: {h.next, h.set.lastBlock}}
		maps.Copy(since, l.since)
		l.since = since
	}
	h.set.settle()
	return &Statement{live: l, table: table, start: h.next}
}

// Add records the key of a row.
func (s *Statement) Add(key []byte, line int64) error {
	h := s.live.History
	s.key, h.next = append(append(append(s.key[:0], s.table...), 0), key...), max(h.next, s.start+line+1)
	return h.set.Add(s.key, s.start+line)
}

// FirstTaken returns the first line whose key the table held before the statement, or -1.
func (s *Statement) FirstTaken() (line int64, err error) {
	line, since := -1, s.live.since[s.table]
	err = s.live.History.set.meetSettled(since.block, func(earlier, later int64) {
		if earlier >= since.position && !s.live.isUndone(earlier) && (line < 0 || later-s.start < line) {
			line = later - s.start
		}
	})
	return line, err
}

// Keep follows a statement that has succeeded.
func (s *Statement) Keep() { s.live.end = s.live.History.next }

func (l *Live) isUndone(position int64) bool {
	_, found := slices.BinarySearchFunc(l.undone, position, func(span [2]int64, position int64) int {
		switch {
		case span[1] <= position:
			return -1
		case span[0] > position:
			return 1
		}
		return 0
	})
	return found
}
