package targets

import "bytes"

// shortBytes is the longest field that is copied with no call and no loop.
const shortBytes = 48

// A Joiner does the usual part of writing a batch as delimited text: it copies the fields
// that stand for themselves. Its user spells the others. Fields are taken in order.
type Joiner struct {
	// Own marks the columns that are left to the user whatever they hold. It may change between rows.
	Own []bool

	delimiter byte
	special   string
	batch     *Batch
	// next is where each special byte next is in the batch's slab, or else its length.
	// Vectorised searches for them cost far less than a look at each byte.
	next     []int
	plainEnd int // the least of next
}

// NewJoiner takes the bytes that keep a field from standing for itself.
func NewJoiner(width int, delimiter byte, special string) *Joiner {
	return &Joiner{Own: make([]bool, width), delimiter: delimiter, special: special, next: make([]int, len(special))}
}

// Start turns to a row of a batch.
func (j *Joiner) Start(b *Batch, row int) {
	j.batch = b
	clear(j.next)
	j.seek(int(b.start(row * b.Width)))
}

// seek finds the first special byte from a place on.
func (j *Joiner) seek(from int) {
	data := j.batch.Data
	j.plainEnd = len(data)
	for i := range j.next {
		if j.next[i] <= from {
			j.next[i] = from + int(min(uint(bytes.IndexByte(data[from:], j.special[i])), uint(len(data)-from)))
		}
		j.plainEnd = min(j.plainEnd, j.next[i])
	}
}

// Append appends a row's fields from a column on, each with a delimiter, for as long as they are short
// and stand for themselves. It returns the column that stopped it, which Take must be asked for, or the
// width. It copies more than each field, into spare capacity that the next then overwrites.
func (j *Joiner) Append(dst []byte, row, column int) ([]byte, int) {
	b := j.batch
	first := row * b.Width
	data, ends, start := b.Data, b.Ends[first:first+b.Width], int(b.start(first+column))
	own, plainEnd := j.Own[:len(ends)], min(j.plainEnd, len(data)-shortBytes)
	out, at := dst[:cap(dst)], len(dst)
	for ; column < len(ends); column++ {
		end := int(ends[column])
		size := end - start
		if uint(size-1) >= shortBytes || end > plainEnd || own[column] || at+shortBytes >= len(out) {
			break
		}
		to, from := (*[shortBytes + 1]byte)(out[at:]), (*[shortBytes]byte)(data[start:])
		*(*[16]byte)(to[:]) = [16]byte(from[:])
		*(*[16]byte)(to[16:]) = [16]byte(from[16:])
		*(*[16]byte)(to[32:]) = [16]byte(from[32:])
		to[size] = j.delimiter
		at, start = at+size+1, end
	}
	return out[:at], column
}

// Take returns a field for the user to spell, and whether it is free of special bytes.
func (j *Joiner) Take(row, column int) (field []byte, null, plain bool) {
	field, null = j.batch.Field(row, column)
	end := int(j.batch.Ends[row*j.batch.Width+column])
	if plain = end <= j.plainEnd; !plain {
		j.seek(end)
	}
	return field, null, plain
}
