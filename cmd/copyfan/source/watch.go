package source

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"

	"copyfan/targets"
)

// A Watch holds the changes that a follower had yet to apply when it began, and all that have come since.
type Watch struct {
	database          *Database
	conn              *Conn
	slot, publication string
}

// Watch copies a follower's slot to one that ends with its session. Watches take turns, so one free slot is enough. Close must follow.
func (d *Database) Watch(ctx context.Context, slot string) (*Watch, error) {
	conn, err := d.connectToReplicate(ctx)
	if err != nil {
		return nil, err
	}
	d.watching.Lock()
	w := &Watch{database: d, conn: conn, slot: SlotPrefix + "watch_" + strings.ToLower(rand.Text()), publication: slot}
	if _, err := conn.Query(ctx, "SELECT pg_copy_logical_replication_slot('"+slot+"', '"+w.slot+"', true)"); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close frees the slot.
func (w *Watch) Close() {
	w.conn.Close()
	w.database.watching.Unlock()
}

// Removed shows each row that a table has lost before a position, as far as its replica identity
// has it. It stops with unknown if some cannot be shown, as after a TRUNCATE. It can be called once.
func (w *Watch) Removed(ctx context.Context, t *Table, fields []targets.Column, until LSN, see func(*targets.Batch)) (unknown bool, _ error) {
	stream, err := w.conn.stream(ctx, w.slot, w.publication, 0)
	if err != nil {
		return false, err
	}
	defer context.AfterFunc(ctx, stream.Close)()
	isLeaf := func(oid uint32) bool { return slices.ContainsFunc(t.Leaves, func(l Leaf) bool { return l.OID == oid }) }
	orders, row := map[uint32][]int{}, &targets.Batch{}
	for reached := LSN(0); err == nil && !unknown && reached < until; {
		var message pglogrepl.Message
		message, reached, err = stream.Next()
		switch m := message.(type) {
		case nil:
			if err == nil {
				err = stream.Confirm(reached)
			}
		case *pglogrepl.BeginMessage:
			reached = m.FinalLSN
		case *pglogrepl.RelationMessage:
			if isLeaf(m.RelationID) {
				orders[m.RelationID] = placesOf(fields, m)
			}
		case *pglogrepl.TruncateMessage:
			unknown = slices.ContainsFunc(m.RelationIDs, isLeaf)
		case *Change:
			if order := orders[m.Leaf]; order != nil && len(m.Before) > 0 {
				unknown = t.Key == nil && slices.Contains(order, -1)
				if err = m.before(row, fields, order); err == nil {
					see(row)
				}
			}
		}
	}
	return unknown, err
}

// placesOf returns where each field is in a relation's tuples, or -1 for one that is not published.
func placesOf(fields []targets.Column, m *pglogrepl.RelationMessage) (order []int) {
	for _, field := range fields {
		order = append(order, slices.IndexFunc(m.Columns, func(c *pglogrepl.RelationMessageColumn) bool { return c.Name == field.Name }))
	}
	return order
}

// before makes a batch of the row that was there, with NULL for what was not sent.
func (c *Change) before(b *targets.Batch, fields []targets.Column, order []int) error {
	b.Reset(len(fields))
	for i, at := range order {
		var printed []byte
		if at >= 0 && at < len(c.Before) {
			printed = c.Before[at].Printed
		}
		if err := AddField(b, &fields[i], printed); err != nil {
			return err
		}
	}
	b.EndRow(0)
	return nil
}
