package migrate

import (
	"context"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"copyfan/cmd/copyfan/diff"
	"copyfan/cmd/copyfan/source"
	"copyfan/fanout"
	"copyfan/fanout/declared"
	"copyfan/fanout/ingest"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// maxParts is about how many a table of any size has.
const maxParts = 256

// copy makes each table equal to one snapshot, and then gives it its indexes.
func (m *migration) copy(ctx context.Context) error {
	behind := m.tables
	if m.Follow {
		behind = m.where(func(t *table) bool { return t.copied.Layout != t.layout() || t.copied.Start != m.position.Start })
	}
	if len(behind) > 0 {
		if err := m.copyTables(ctx, behind); err != nil {
			return err
		}
	}
	return m.each(ctx, m.tables, func(ctx context.Context, t *table) error {
		return m.constrain(ctx, t, func(c source.Constraint) bool { return !isLate(c) })
	})
}

// A tableCopy is a table's share of a snapshot.
type tableCopy struct {
	*migration
	*table
	snapshot *source.Snapshot
	step     int64 // pages in a part
	parts    []part
	// mends is set when the table has rows of an earlier snapshot, and overlaps once one of those has been met again.
	mends    bool
	overlaps atomic.Bool
	rows     atomic.Int64
}

type part struct {
	source.Part
	bytes int64
}

func (m *migration) copyTables(ctx context.Context, tables []*table) error {
	var defined []*source.Table
	for _, t := range tables {
		defined = append(defined, t.Table)
	}
	snapshot, err := m.Source.Snapshot(ctx, defined, m.Jobs, m.Follow)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	var copies []*tableCopy
	var total int64
	for _, t := range tables {
		if !m.Follow && t.copied == (Copied{Layout: t.layout(), Snapshot: snapshot.ID}) {
			continue
		}
		c := &tableCopy{migration: m, table: t, snapshot: snapshot}
		if err := c.plan(ctx); err != nil {
			return t.blame(err)
		}
		copies, total = append(copies, c), total+t.Bytes()
	}
	if copies == nil {
		return nil
	}
	if err := m.loosen(ctx); err != nil {
		return err
	}
	defer m.Screen.Track("copying", total)()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(m.Jobs)
	for _, c := range copies {
		c.start(ctx, group)
	}
	return group.Wait()
}

// plan finds the parts that are left. A table that has rows, and no record of their parts, is left to mending.
func (c *tableCopy) plan(ctx context.Context) (err error) {
	if !c.fresh {
		err = c.Store.Do(ctx, func(txn *fanout.Txn) (err error) {
			c.mends, err = txn.HasRows(ctx, c.stored.Table)
			return err
		})
	}
	if c.step, _ = strconv.ParseInt(c.progress[stepFact], 10, 64); err != nil || c.mends && c.step == 0 {
		return err
	}
	pages, allPages := make([]int64, len(c.Leaves)), int64(0)
	for i, leaf := range c.Leaves {
		err = c.snapshot.Use(func(conn *source.Conn) (err error) {
			pages[i], err = conn.Pages(ctx, leaf)
			return err
		})
		if allPages += pages[i]; err != nil {
			return err
		}
	}
	if !c.mends {
		c.step, c.progress = allPages/min(c.Bytes()/c.PartBytes+1, maxParts)+1, nil
	}
	for i, leaf := range c.Leaves {
		for from := int64(0); from < pages[i]; from += c.step {
			p := part{source.Part{Leaf: leaf, From: from, To: from + c.step}, leaf.Bytes / pages[i] * min(c.step, pages[i]-from)}
			if c.progress[partKey(p.Part)] == "" {
				c.parts = append(c.parts, p)
			}
		}
	}
	return nil
}

// start queues the parts. Whichever is stored last ends the table's copy.
func (c *tableCopy) start(ctx context.Context, group *errgroup.Group) {
	skipped := c.Bytes()
	var left atomic.Int64
	left.Store(int64(len(c.parts)))
	for _, p := range c.parts {
		skipped -= p.bytes
		group.Go(func() error {
			err := c.copyPart(ctx, p)
			if err == nil && left.Add(-1) == 0 {
				err = c.end(ctx)
			}
			return c.blame(err)
		})
	}
	if c.Screen.Bytes.Add(skipped); len(c.parts) == 0 {
		group.Go(func() error { return c.blame(c.end(ctx)) })
	}
}

func (c *tableCopy) copyPart(ctx context.Context, p part) error {
	opts := fanout.WriteOptions{Columns: c.stored.Fields}
	overlaps := c.overlaps.Load()
	if overlaps {
		opts.OnConflict = targets.ConflictUpdate
	}
	var rows, shown int64
	show := func(b *targets.Batch) {
		more := min(int64(b.Size()), p.bytes-shown)
		rows, shown = rows+int64(b.Len()), shown+more
		c.Screen.Rows.Add(int64(b.Len()))
		c.Screen.Bytes.Add(more)
	}
	err := c.Store.Do(ctx, func(txn *fanout.Txn) error {
		txn.Facts.Learn(c.subjectOf(c.table), stepFact, strconv.FormatInt(c.step, 10))
		txn.Facts.Learn(c.subjectOf(c.table), partKey(p.Part), "stored")
		return c.snapshot.Use(func(conn *source.Conn) error {
			return c.stored.Load(ctx, txn, opts, func(read func(ingest.Source) error) error {
				reader := conn.Read(ctx, p.Part, c.stored.Fields)
				defer reader.Close()
				return read(ingest.Observed(reader, show))
			})
		})
	})
	if c.mends && !overlaps && pgerr.Is(err, pgerr.UniqueViolation) { // an update has moved a row out of a part that is stored
		c.overlaps.Store(true)
		c.Screen.Bytes.Add(-shown)
		return c.copyPart(ctx, p)
	}
	c.rows.Add(rows)
	c.Screen.Bytes.Add(p.bytes - shown)
	return err
}

// end mends what has changed between an earlier snapshot and this one, and records that the table is copied.
func (c *tableCopy) end(ctx context.Context) error {
	outcome := pgerr.Count(c.rows.Load(), "row", "rows") + " copied"
	if c.mends {
		mended, err := c.mend(ctx)
		if err != nil {
			return err
		}
		outcome += ", and " + strconv.FormatInt(mended, 10) + " of those from before mended"
	}
	c.copied = Copied{Layout: c.layout(), Snapshot: c.snapshot.ID, LSN: c.snapshot.LSN}
	if c.Follow {
		c.copied.Start = c.position.Start
	}
	return c.Store.DoThen(ctx, func(txn *fanout.Txn) error {
		txn.Facts.Learn(c.subjectOf(c.table), "", "")
		txn.Facts.Learn(c.subjectOf(c.table), copiedFact, declared.Encode(c.copied))
		return nil
	}, func() { c.Screen.Say("%s: %s.", c.table, outcome) })
}

func (c *tableCopy) mend(ctx context.Context) (mended int64, err error) {
	if err := c.learn(ctx, c.subjectOf(c.table), copiedFact, ""); err != nil {
		return 0, err
	}
	for i := 0; err == nil && i < len(c.stored.Stored); i++ {
		err = c.snapshot.Use(func(conn *source.Conn) error {
			target := c.stored.In(i)
			reference := &diff.Source{Conn: conn, Table: c.Table, Fields: target.Fields}
			result, err := (&diff.Comparison{Store: c.Store, Table: target, Reference: reference, Repair: true, Locked: target.Destination}).Run(ctx)
			mended = max(mended, result.Differences())
			return err
		})
	}
	return mended, err
}
