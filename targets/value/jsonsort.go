package value

import (
	"bytes"
	"cmp"
	"slices"
)

// rewriteBytes is how much text may be moved for each member that is out of order. An object with fewer such
// members waits to be moved with one around it. So deep nesting takes linear time, and the waiting list little memory.
const rewriteBytes = 256

// jsonSorter orders the members of objects whose text is canonical otherwise: shorter keys first, and only the last of equal ones.
type jsonSorter struct {
	members []jsonMember // of the objects that are open
	escapes bool         // some key has one

	waiting []jsonObject // closed, and still to be rewritten
	ordered []jsonMember // of those
	scratch []byte
}

// A jsonMember is a key and its value in the text.
type jsonMember struct{ start, end, keySize uint32 }

// A jsonObject is where an object is in the text, and its members in ordered.
type jsonObject struct{ start, end, first, last uint32 }

// A jsonMark is where a value starts in the text, and in each of the sorter's lists.
type jsonMark struct {
	start                     uint32
	members, waiting, ordered int
}

func (s *jsonSorter) reset() {
	s.members, s.waiting, s.ordered, s.escapes = s.members[:0], s.waiting[:0], s.ordered[:0], false
}

func (s *jsonSorter) open(start uint32) jsonMark {
	return jsonMark{start, len(s.members), len(s.waiting), len(s.ordered)}
}

// close takes the text up to the end of an object.
func (s *jsonSorter) close(text []byte, object jsonMark) []byte {
	members, sorted := s.members[object.members:], true
	for i := 1; sorted && i < len(members); i++ {
		sorted = s.compare(text, members[i-1], members[i]) < 0
	}
	if !sorted {
		slices.SortFunc(members, func(a, b jsonMember) int { return cmp.Or(s.compare(text, a, b), int(b.start)-int(a.start)) })
		first := len(s.ordered)
		s.ordered = append(s.ordered, slices.CompactFunc(members, func(a, b jsonMember) bool { return s.compare(text, a, b) == 0 })...)
		s.waiting = append(s.waiting, jsonObject{object.start, uint32(len(text)), uint32(first), uint32(len(s.ordered))})
	}
	s.members = s.members[:object.members]
	if len(text)-int(object.start) > rewriteBytes*(len(s.ordered)-object.ordered) {
		return text
	}
	return s.rewrite(text, object)
}

func (s *jsonSorter) compare(text []byte, a, b jsonMember) int {
	if a.keySize != b.keySize {
		return int(a.keySize) - int(b.keySize)
	}
	if !s.escapes {
		return bytes.Compare(text[a.start+1:][:a.keySize], text[b.start+1:][:b.keySize])
	}
	s.scratch, _ = appendUnquoted(s.scratch[:0], text[a.start:]) // canonical text has no bad escape
	s.scratch, _ = appendUnquoted(s.scratch, text[b.start:])
	return bytes.Compare(s.scratch[:a.keySize], s.scratch[a.keySize:])
}

// rewrite puts the objects in order that wait within the value which ends the text.
func (s *jsonSorter) rewrite(text []byte, value jsonMark) []byte {
	objects := s.waiting[value.waiting:]
	if len(objects) == 0 {
		return text
	}
	slices.SortFunc(objects, func(a, b jsonObject) int { return cmp.Compare(a.start, b.start) })
	s.scratch = slices.Grow(s.scratch[:0], len(text)-int(value.start))
	s.copyInOrder(text, value.start, uint32(len(text)), objects)
	s.waiting, s.ordered = s.waiting[:value.waiting], s.ordered[:value.ordered]
	return append(text[:value.start], s.scratch...)
}

// copyInOrder appends text[start:end] to scratch.
func (s *jsonSorter) copyInOrder(text []byte, start, end uint32, objects []jsonObject) {
	for len(objects) > 0 {
		next, _ := slices.BinarySearchFunc(objects, start, func(o jsonObject, place uint32) int { return cmp.Compare(o.start, place) })
		if next == len(objects) || objects[next].start >= end {
			break
		}
		o := objects[next]
		s.scratch, objects = append(s.scratch, text[start:o.start+1]...), objects[next+1:]
		for i, m := range s.ordered[o.first:o.last] {
			if i > 0 {
				s.scratch = append(s.scratch, ", "...)
			}
			s.copyInOrder(text, m.start, m.end, objects)
		}
		start = o.end - 1 // its closing brace
	}
	s.scratch = append(s.scratch, text[start:end]...)
}
