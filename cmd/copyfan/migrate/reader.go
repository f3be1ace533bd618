package migrate

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"copyfan/cmd/copyfan/mirror"
	"copyfan/cmd/copyfan/source"
	"copyfan/targets/sqltext"
)

// A batch is the changes up to a position, merged by key.
type batch struct {
	tables map[*table]*changes
	end    Position
	oldest time.Time
	bytes  int
	full   bool
}

// close frees the space of its edits.
func (b *batch) close() {
	for _, c := range b.tables {
		if c.edits != nil {
			c.edits.Close()
		}
	}
}

// A staleError says that some tables cannot be brought up to date by their changes, and have to be compared with the source.
type staleError struct {
	tables []*table
	reason string
}

func (e *staleError) Error() string { return sqltext.List(e.tables, (*table).String) + " " + e.reason }

// A relation is a leaf as the stream has described it.
type relation struct {
	*table
	// order has the place in a tuple of each of the table's fields. It is nil if the leaf is not as the catalog had it.
	order []int
}

// A reader turns a stream into batches.
type reader struct {
	stream    *source.Stream
	store     *mirror.Store
	limit     int
	relations map[uint32]*relation
	// parked holds the batch between two transactions. The reader takes it back unless it is full, or the applier was first.
	parked   chan *batch
	batch    *batch
	mayReuse bool

	resumed, position Position
	// Of the transaction that is being read: its commit, or 0 between two; when that was; and its changes so far.
	commit    source.LSN
	committed time.Time
	count     int64
}

func newReader(m *migration, stream *source.Stream) *reader {
	r := &reader{
		stream: stream, store: m.Store, limit: m.BatchBytes, relations: map[uint32]*relation{}, parked: make(chan *batch, 1),
		resumed: m.position, position: m.position,
	}
	for _, t := range m.tables {
		for _, leaf := range t.Leaves {
			r.relations[leaf.OID] = &relation{table: t}
		}
	}
	return r
}

func (r *reader) run(ctx context.Context) error {
	for {
		message, sent, err := r.stream.Next()
		if err == nil {
			err = r.handle(ctx, message, sent)
		}
		if err != nil {
			return err
		}
	}
}

func (r *reader) handle(ctx context.Context, message pglogrepl.Message, sent source.LSN) error {
	switch m := message.(type) {
	case nil:
		if r.commit == 0 && sent > r.position.LSN {
			r.take()
			return r.advance(ctx, sent)
		}
	case *pglogrepl.BeginMessage:
		r.commit, r.committed, r.count = m.FinalLSN, m.CommitTime, 0
		r.take()
	case *pglogrepl.CommitMessage:
		r.commit = 0
		return r.advance(ctx, m.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		if rel := r.relations[m.RelationID]; rel != nil {
			rel.order = rel.match(m)
		}
	case *source.Change:
		return r.change(ctx, m)
	case *pglogrepl.TruncateMessage:
		return r.truncate(m.RelationIDs)
	}
	return nil
}

func (r *reader) take() {
	if r.mayReuse {
		select {
		case r.batch = <-r.parked:
			return
		default:
		}
	}
	r.batch = &batch{tables: map[*table]*changes{}}
}

func (r *reader) advance(ctx context.Context, to source.LSN) error {
	if r.position.LSN = to; r.position.Open < to {
		r.position.Open, r.position.Changes = 0, 0
	}
	return r.park(ctx)
}

func (r *reader) park(ctx context.Context) error {
	b := r.batch
	b.end, b.full = r.position, b.bytes >= r.limit
	if r.mayReuse = !b.full; b.full { // the applier is busy, so this is done on the reader's time
		for _, c := range b.tables {
			c.seal(r.store)
		}
	}
	select {
	case r.parked <- b:
		return nil
	case <-ctx.Done():
		b.close()
		return context.Cause(ctx)
	}
}

// isNew counts a change, and reports whether an earlier run has yet to apply it.
func (r *reader) isNew() bool {
	r.count++
	return r.commit != r.resumed.Open || r.count > r.resumed.Changes
}

// wanted returns nil for a leaf whose table's snapshot has the transaction. One that the catalog did not list
// gives nil too: it has been dropped since, or else the layout's change will have its table compared.
func (r *reader) wanted(leaf uint32) *relation {
	if rel := r.relations[leaf]; rel != nil && r.commit >= rel.copied.LSN {
		return rel
	}
	return nil
}

func (r *reader) changesOf(t *table) *changes {
	b := r.batch
	if len(b.tables) == 0 {
		b.oldest = r.committed
	}
	if b.tables[t] == nil {
		b.tables[t] = newChanges(t)
	}
	return b.tables[t]
}

// change ends a batch inside a transaction only once it is half as large again as a full one.
func (r *reader) change(ctx context.Context, change *source.Change) error {
	rel := r.wanted(change.Leaf)
	if !r.isNew() || rel == nil {
		return nil
	}
	if rel.order == nil {
		return &staleError{[]*table{rel.table}, "was altered in the source"}
	}
	c := r.changesOf(rel.table)
	size := c.size()
	if err := c.add(rel.order, change); err != nil {
		return err
	}
	if r.batch.bytes += c.size() - size; r.batch.bytes < r.limit+r.limit/2 {
		return nil
	}
	r.position.Open, r.position.Changes = r.commit, r.count
	err := r.park(ctx)
	r.take()
	return err
}

func (r *reader) truncate(leaves []uint32) error {
	if !r.isNew() {
		return nil
	}
	emptied := map[*table]int{}
	for _, leaf := range leaves {
		if rel := r.wanted(leaf); rel != nil {
			emptied[rel.table]++
		}
	}
	for t, count := range emptied {
		if count < len(t.Leaves) {
			return &staleError{[]*table{t}, "had a partition truncated"}
		}
		c := r.changesOf(t)
		*c = *newChanges(t)
		c.truncated = true
	}
	return nil
}

// match returns a relation's order.
func (t *table) match(m *pglogrepl.RelationMessage) (order []int) {
	for _, c := range t.Columns {
		at := slices.IndexFunc(m.Columns, func(sent *pglogrepl.RelationMessageColumn) bool {
			return sent.Name == c.Name && sent.DataType == c.TypeOID && sent.TypeModifier == c.Typmod
		})
		const fullIdentity = 'f'
		if at < 0 || m.ReplicaIdentity != fullIdentity && (t.Key == nil || m.Columns[at].Flags == 1 != slices.Contains(t.Key, c.Name)) {
			return nil
		}
		order = append(order, at)
	}
	if len(order) < len(m.Columns) {
		return nil
	}
	return order
}
