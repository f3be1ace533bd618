package fanout

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strings"
	"time"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// For skip_repeats, the ledger has a small record for each content that was loaded into
// a table. The prefix of its ID sorts it before every load's.
const contentPrefix = "0-content-"

func isContent(r *ledger.Record) bool { return strings.HasPrefix(r.ID, contentPrefix) }

// content is the SHA-256 of a statement's rows. Bytes and shapes are hashed
// apart, so that it does not matter where the batches were cut.
type content struct {
	data, shapes hash.Hash
	shape        []byte
}

func (c *content) add(b *targets.Batch) {
	if c == nil {
		return
	}
	c.data.Write(b.Bytes(0, b.Len()))
	c.shape = c.shape[:0]
	var start uint32
	for i, end := range b.Ends[:b.Len()*b.Width] {
		shape := uint64(end-start) + 2
		if b.Defaults.Has(i) {
			shape = 1
		} else if b.Nulls.Has(i) {
			shape = 0
		}
		c.shape, start = binary.AppendUvarint(c.shape, shape), end
	}
	c.shapes.Write(c.shape)
}

func (c *content) id(l *Load) string {
	names := make([]string, len(l.opts.Columns))
	for i, column := range l.opts.Columns {
		names[i] = column.Name
	}
	return fmt.Sprintf("%s%x", contentPrefix, sha256.Sum256(fmt.Appendf(nil, "%q %q %x %x", l.table.Places, names, c.data.Sum(nil), c.shapes.Sum(nil))))
}

// holdBackRepeats keeps the load from its targets until its content is known.
func (l *Load) holdBackRepeats() error {
	if !l.opts.SkipRepeats {
		return nil
	}
	if slices.ContainsFunc(l.steps, func(s *step) bool { return s.Mode == stream }) {
		return pgerr.New(pgerr.FeatureNotSupported, "skip_repeats needs the whole input before it writes, so it cannot be used with commit: stream")
	}
	l.content = &content{data: sha256.New(), shapes: sha256.New()}
	for _, s := range l.steps {
		if s.Mode == live {
			s.Mode, l.goesLive = deferred, append(l.goesLive, s)
		}
	}
	return nil
}

// dropIfRepeat takes the load out of the transaction if its content is in the table
// already, and otherwise lets it go on.
func (l *Load) dropIfRepeat(ctx context.Context) (bool, error) {
	if l.content == nil {
		return false, nil
	}
	t, j, id := l.txn, l.job, l.content.id(l)
	// The lock lasts until the content is remembered, so a twin that runs at the same time waits.
	if _, err := j.await(ctx, claim{locks: []string{id}, excluding: []string{id}}); err != nil {
		return false, err
	}
	by, err := l.loadedBy(ctx, id)
	if err != nil {
		return false, err
	}
	if by != "" {
		for _, s := range l.steps {
			j.plan.remove(s)
		}
		j.update(func(r *ledger.Record) { r.Note, r.Rows = "skipped a repeat of load "+by, r.Rows-l.steps[0].Rows })
		t.notify(pgerr.Notice{Message: fmt.Sprintf("skipped: load %s has already stored these rows in %s", by, l.table.Name)})
		return true, nil
	}
	l.steps[0].content, j.plan.Contents = id, append(j.plan.Contents, id)
	for _, s := range l.goesLive {
		if _, err := t.goLive(ctx, s.Place.Target); err != nil {
			return false, err
		}
	}
	j.plan.Pivot = t.pivot()
	return false, j.save(ledger.Receiving, inLedger)
}

// loadedBy returns the load that stored the content, if its rows are still there.
func (l *Load) loadedBy(ctx context.Context, id string) (string, error) {
	t := l.txn
	record, err := t.engine.cfg.Ledger.Get(ctx, id)
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		return "", nil
	case err != nil:
		return "", ledgerDown(err)
	}
	for _, s := range l.steps {
		if s.Rows == 0 || s.Refresh || slices.ContainsFunc(t.planned().at(s.Place), func(s *step) bool { return s.Delete }) {
			return "", nil
		}
		if there, err := t.isStored(ctx, s); err != nil || !there {
			return "", blame(s.Place.Target, err)
		}
	}
	return record.Note, nil
}

func (j *job) rememberContents(ctx context.Context) error {
	for _, id := range j.plan.Contents {
		now := time.Now().UTC()
		if err := j.engine.cfg.Ledger.Put(ctx, &ledger.Record{ID: id, State: ledger.Done, Started: now, Updated: now, Note: j.id}, 0); err != nil {
			return ledgerDown(err)
		}
	}
	j.plan.Contents = nil
	return nil
}
