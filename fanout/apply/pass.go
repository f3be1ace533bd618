package apply

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A phase is one of the things that are done with a step's batches.
type phase string

const (
	writing   phase = "write"
	removing  phase = "remove"
	importing phase = "import"
	unwriting phase = "unwrite"
	restoring phase = "restore"
	clearing  phase = "clear"
)

// backward is set where rows go, since they may point at earlier ones.
func (p phase) backward() bool { return p == removing || p == unwriting }

func prefixOf(step int, p phase) string { return strconv.Itoa(step) + ":" + string(p) + ":" }

// A piece is the rows [from, to) of a batch. One that its target refuses for its size is halved, and each half adds a letter to the path.
type piece struct {
	batch    int
	path     string
	from, to int
}

func (p piece) name() string { return strconv.Itoa(p.batch) + p.path }

func parsePiece(name string) (p piece, ok bool) {
	p.path = strings.TrimLeft(name, "0123456789")
	batch, err := strconv.ParseInt(strings.TrimSuffix(name, p.path), 10, 32)
	p.batch = int(batch)
	return p, err == nil
}

func (p piece) halves(backward bool) []piece {
	middle := (p.from + p.to + 1) / 2
	halves := []piece{{p.batch, p.path + "a", p.from, middle}, {p.batch, p.path + "b", middle, p.to}}
	if backward {
		slices.Reverse(halves)
	}
	return halves
}

// A pass is one phase of a step, with what its markers said when it began.
type pass struct {
	*crew
	phase   phase
	batches []outcome
	parts   map[string]outcome
}

// begin returns a pass that has not read its markers, which will do if this process has done all of it.
func (c *crew) begin(p phase) *pass { return &pass{crew: c, phase: p} }

// resume reads the markers if another process may have done some of the pass.
func (c *crew) resume(ctx context.Context, p phase) (*pass, error) {
	if !c.Load.Adopted() {
		return c.begin(p), nil
	}
	return c.review(ctx, p)
}

// review reads the markers.
func (c *crew) review(ctx context.Context, p phase) (*pass, error) {
	read := &pass{crew: c, phase: p, parts: map[string]outcome{}}
	return read, eachMarker(ctx, c.step.Link, c.Load.ID, c.Load.Dir, prefixOf(c.step.ID, p), func(name, note string) {
		switch at, ok := parsePiece(name); {
		case !ok:
		case at.path != "":
			read.parts[name] = outcomeOf(note)
		default:
			read.batches = append(read.batches, make([]outcome, max(at.batch+1-len(read.batches), 0))...)
			read.batches[at.batch] = outcomeOf(note)
		}
	})
}

func (p *pass) key(at piece) string { return prefixOf(p.step.ID, p.phase) + at.name() }

func (p *pass) known(at piece) outcome {
	switch {
	case at.path != "":
		return p.parts[at.name()]
	case at.batch < len(p.batches):
		return p.batches[at.batch]
	}
	return absent
}

// isDone reports whether a whole batch is known to have landed.
func (p *pass) isDone(batch int) bool {
	got := p.known(piece{batch: batch})
	return got != absent && got != halved
}

// A task is what a pass does with one piece.
type task struct {
	note string
	// work returns what an undo will need, if the task saves.
	work  func(ctx context.Context, tx targets.Tx) (saving, error)
	saves bool
	// saved, when set, is told that a try no longer needs its saving, which comes before its commit.
	saved func()
	// ended, when set, is told that the piece has landed, or why it never will, and returns the pass's error.
	ended func(err error) error
}

// exec commits a task with its marker, unless that is there.
func (p *pass) exec(w *worker, at piece, t task) (got outcome, err error) {
	w.halvesWhenSlow = p.phase.backward() && at.to-at.from > 1 && t.work != nil
	err = w.try(func(ctx context.Context) error {
		note, name := t.note, absent
		if t.saves {
			name = p.saved.newName()
			note = name.note()
		}
		got, err = p.markers.execIdempotent(ctx, p.step.Link, p.key(at), note, func(tx targets.Tx) error {
			if t.work == nil {
				return nil
			}
			if t.saved != nil {
				defer t.saved()
			}
			saved, err := t.work(ctx, tx)
			if err != nil || !t.saves {
				return err
			}
			return p.saved.put(savedKey{p.step.ID, at.batch, name}, saved)
		})
		return err
	})
	return got, err
}

// errHalve is how a task asks for smaller pieces.
var errHalve = pgerr.New(pgerr.ProgramLimitExceeded, "a batch is too large").WithClass(pgerr.Fatal)

// IsTooLarge reports whether a transaction was refused for its size.
func IsTooLarge(err error) bool {
	return pgerr.Is(err, pgerr.ProgramLimitExceeded) && !pgerr.IsTransient(err)
}

// land makes sure that a piece has landed, whole or in halves. An undo also halves a piece to get past a row that is refused.
func (p *pass) land(w *worker, at piece, taskFor func(piece) *task) (err error) {
	got := p.known(at)
	if got == absent {
		t := taskFor(at)
		if t == nil {
			return nil
		}
		got, err = p.exec(w, at, *t)
		undoing := p.phase == unwriting || p.phase == restoring
		if at.to-at.from > 1 && !p.step.NoRollback && (IsTooLarge(err) || undoing && pgerr.IsBadRow(err)) {
			got, err = p.exec(w, at, task{note: halved.note()})
		}
		if got != halved && t.ended != nil {
			return t.ended(err)
		}
	}
	for _, half := range at.halves(p.phase.backward()) {
		if got == halved && err == nil {
			err = p.land(w, half, taskFor)
		}
	}
	return err
}

// settle makes sure that no more of a piece lands, and shows each part that has, in the order of its undo.
func (p *pass) settle(w *worker, at piece, visit func(piece, outcome) error) (err error) {
	got := p.known(at)
	if got == absent && p.markers.mayHaveLanded(p.step.Link, p.key(at)) {
		got, err = p.exec(w, at, task{note: voided.note()})
	}
	if err != nil || got == absent || got == voided {
		return err
	}
	if got != halved {
		return visit(at, got)
	}
	for _, half := range at.halves(!p.phase.backward()) {
		if err := p.settle(w, half, visit); err != nil {
			return err
		}
	}
	return nil
}

// all is the piece that is a whole spooled batch.
func (c *crew) all(batch int) piece {
	at := piece{batch: batch}
	if rows, i := c.step.Spooled, batch-c.first(); rows != nil && i < rows.Len() {
		at.to = rows.FirstRow(i+1) - rows.FirstRow(i)
	}
	return at
}
