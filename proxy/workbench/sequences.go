package workbench

import (
	"context"
	"maps"
	"slices"

	"copyfan/proxy/ddl"
)

// sequences are those that a run has borrowed. No rollback moves a sequence back, so each attempt starts by placing them.
type sequences struct {
	*run
	wanted []uint32
	lent   map[uint32]*ddl.SequenceLoan
	// starts are the next values of those, and of the temporary ones, before the statement.
	starts map[uint32]int64
}

type placing struct {
	Set map[uint32]int64 `json:"set,omitempty"`
	Get []uint32         `json:"get,omitempty"`
}

func (q *sequences) lend(ctx context.Context) (err error) {
	again := q.starts != nil
	if !again {
		if q.starts = map[uint32]int64{}; slices.Contains(slices.Collect(maps.Values(q.session.temporary.Relations)), "S") {
			if q.starts, err = call[map[uint32]int64](ctx, q.session, "_sequences", placing{}); err != nil {
				return err
			}
		}
	}
	for _, oid := range q.wanted {
		shape, err := q.shapeOf(ctx, oid)
		if err == nil {
			q.lent[oid], err = ddl.LendSequence(ctx, q.in, shape, q.onlyReads())
		}
		if err != nil {
			return err
		}
		q.starts[oid] = q.lent[oid].Next
	}
	if q.wanted = nil; len(q.lent) == 0 && (!again || len(q.starts) == 0) {
		return nil
	}
	return perform(ctx, q.session, "_sequences", placing{Set: q.starts})
}

// onlyReads reports whether the statement is DDL, or a query that calls nothing.
func (q *sequences) onlyReads() bool {
	o := q.st.outline
	return !o.Runs && o.Body == "" || q.st.kind == "SELECT" && len(o.Functions)+len(q.stock.code) == 0
}

func (q *sequences) shapeOf(ctx context.Context, oid uint32) (ddl.SequenceShape, error) {
	return call[ddl.SequenceShape](ctx, q.session, "_sequence", []uint32{oid})
}

// review wants those that the last attempt has used or renamed, and those of the tables that are to be remade.
func (q *sequences) review() (lacks bool) {
	for oid, was := range q.before.Relations {
		now := q.after.Relations[oid]
		if was.Kind == "S" && q.lent[oid] == nil && (now.Blocks > was.Blocks && now.Kind != "" || q.isReplaced(oid)) {
			q.wanted = append(q.wanted, oid)
		}
	}
	slices.Sort(q.wanted)
	return q.wanted != nil
}

// isReplaced reports whether a sequence needs a new counter, or new facts.
func (q *sequences) isReplaced(oid uint32) bool {
	if now := q.after.Relations[oid]; now.Kind != "S" || now.Name != q.before.Relations[oid].Name {
		return now.Kind == "S"
	}
	return q.mirror != nil && slices.ContainsFunc(q.mirror.Tables, func(c *ddl.TableChange) bool {
		return c.Remade && slices.ContainsFunc(c.New.Shape.Columns, func(column ddl.ShapeColumn) bool {
			return column.Sequence != nil && column.Sequence.OID == oid
		})
	})
}

// define follows DDL that has made, renamed or dropped sequences.
func (q *sequences) define(ctx context.Context) error {
	for oid, was := range q.before.Relations {
		if was.Kind == "S" && q.after.Relations[oid].Name != was.Name {
			if err := ddl.ForgetSequence(ctx, q.in, was.Name); err != nil {
				return err
			}
		}
	}
	for oid, now := range q.after.Relations {
		if now.Kind != "S" || now.Name == q.before.Relations[oid].Name {
			continue
		}
		shape, err := q.shapeOf(ctx, oid)
		if err == nil {
			err = ddl.DefineSequence(ctx, q.in, shape)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// giveBack tells the targets and the ledger how far the sequences have come: those that are replaced, or else the others.
func (q *sequences) giveBack(ctx context.Context, replaced bool) error {
	var oids []uint32
	for oid, now := range q.after.Relations {
		if now.Kind == "S" && q.isReplaced(oid) == replaced && (replaced || q.lent[oid] != nil) {
			oids = append(oids, oid)
		}
	}
	if oids == nil {
		return nil
	}
	slices.Sort(oids)
	next, err := call[map[uint32]int64](ctx, q.session, "_sequences", placing{Get: oids})
	for i := 0; err == nil && i < len(oids); i++ {
		oid := oids[i]
		if !replaced {
			if next[oid] != q.starts[oid] {
				err = q.in.RequireWritable("nextval()")
			}
			if err == nil {
				err = q.lent[oid].Return(ctx, q.in, next[oid])
			}
			continue
		}
		var shape ddl.SequenceShape
		if shape, err = q.shapeOf(ctx, oid); err == nil {
			err = ddl.PlaceSequence(ctx, q.in, shape, next[oid])
		}
	}
	return err
}
