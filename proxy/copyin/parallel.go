package copyin

import (
	"bytes"
	"cmp"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// The text that has arrived is cut into parts, which are decoded side by side. A cut is a guess at the start of
// a row, and a part counts only if the one before it ended just there. A part with any fault is dropped,
// and read again by the Decoder itself, so rows, errors and notices are the same as on one core.

const (
	maxParts = 4
	// leastPartBytes takes about as long to decode as another core takes to wake.
	leastPartBytes = 24 << 10
)

var errEndOfPart = errors.New("the part has ended")

// sharing is a Decoder's state for its parts.
type sharing struct {
	most, leastBytes int
	parts            []*part
	triedAt          int64 // of input.total, so that no text is shared twice
}

// newSharing leaves half of the cores to the load's other stages. To compete with those costs more than it gains.
func newSharing() sharing {
	return sharing{most: min(runtime.GOMAXPROCS(0)/2, maxParts), leastBytes: leastPartBytes}
}

// A part decodes the whole rows of data[from:to].
type part struct {
	*Decoder
	batch    targets.Batch
	from, to int

	clean      bool
	end        int // where its last row ends
	lineCount  int64
	roundedNow int64
}

// mayShare is false when the batch is small, since loads are then many, and keep the cores busy as they are.
func (d *Decoder) mayShare(b *targets.Batch) bool {
	unread := len(d.in.data) - d.in.start
	return d.sharing.triedAt != d.in.total && d.sharing.most > 1 && unread >= 2*d.sharing.leastBytes && unread <= 2*fullBufferBytes &&
		(d.lines.ending == lf || d.lines.ending == crlf) && cmp.Or(b.Limit, targets.BatchBytes) >= targets.BatchBytes/2
}

// share appends as many of the rows that have arrived as its parts can read.
func (d *Decoder) share(b *targets.Batch) {
	d.sharing.triedAt = d.in.total
	parts := d.cut()
	// This goroutine takes whatever no other has begun, so a busy machine does not hold it up.
	var begun atomic.Int32
	var running sync.WaitGroup
	running.Add(len(parts))
	work := func() {
		for i := int(begun.Add(1)) - 1; i < len(parts); i = int(begun.Add(1)) - 1 {
			err := pgerr.RecoverPanic(func() error { return parts[i].decode(d, targets.BatchBytes/len(parts)) })
			parts[i].clean = err == nil
			running.Done()
		}
	}
	for range len(parts) - 1 {
		go work()
	}
	work()
	running.Wait()

	for _, p := range parts {
		if !p.clean || p.from != d.in.start {
			return
		}
		for row := range p.batch.Lines {
			p.batch.Lines[row] += d.lines.number
		}
		b.AddRows(&p.batch, 0, p.batch.Len())
		d.in.start, d.lines.number = p.end, d.lines.number+p.lineCount
		d.rows, d.blank, d.roundedElse = d.rows+p.rows, d.blank+p.blank, d.roundedElse+p.roundedNow
	}
}

// cut divides the unread text about evenly.
func (d *Decoder) cut() []*part {
	s, data, from := &d.sharing, d.in.data, d.in.start
	count := min(s.most, (len(data)-from)/s.leastBytes)
	for len(s.parts) < count {
		cfg := d.cfg
		cfg.Options.IgnoreErrors, cfg.Notify = false, nil
		decoder, _ := NewDecoder(nil, cfg) // it took the same options before
		s.parts = append(s.parts, &part{Decoder: decoder})
	}
	for i, p := range s.parts[:count] {
		p.from, p.to = from, d.likelyRowEnd(from, from+(len(data)-from)/(count-i))
		from = p.to
	}
	return s.parts[:count]
}

// likelyRowEnd returns the end of the first line after near that has an even number of quotes since from.
func (d *Decoder) likelyRowEnd(from, near int) int {
	data, quotes := d.in.data, 0
	for near < len(data) {
		near = min(near+indexOrEnd(data[near:], '\n')+1, len(data))
		if d.lines.csv {
			quotes, from = quotes+bytes.Count(data[from:near], []byte{d.lines.quote.c}), near
		}
		if quotes%2 == 0 {
			break
		}
	}
	return near
}

func (p *part) decode(whole *Decoder, limit int) error {
	p.in = input{data: whole.in.data[:p.to], start: p.from, err: errEndOfPart, encoding: whole.in.encoding}
	p.lines.ending, p.lines.number, p.rows, p.blank = whole.lines.ending, 0, 0, 0
	p.lines.forget()
	p.batch.Limit = limit
	p.batch.Reset(len(p.parsers))
	rounded := p.Rounded()
	var err error
	for err == nil && !p.batch.Full() {
		err = p.textRow(&p.batch)
	}
	p.end, p.lineCount, p.roundedNow = p.in.start, p.lines.number, p.Rounded()-rounded
	if errors.Is(err, errEndOfPart) {
		p.lineCount, err = p.lines.first-1, nil
	}
	return err
}
