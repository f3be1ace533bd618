package dynamodb

import (
	"encoding/binary"
	"slices"
	"sync/atomic"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

// plan turns rows into the items of one table.
type plan struct {
	*layout
	spec       targets.Spec
	columns    []targets.Column
	attributes []*attribute
	keyParts   []*attribute // those of the table's key, in its order
	delicate   []*attribute // those that can be refused for more than their size
	overhead   int          // at most what the others add to an item, beyond their fields
	quotedName []byte
	pace       *pacer // nil is unlimited
	ceiling    *ceiling

	lastAnswer atomic.Pointer[knownAnswer]
}

// Plan implements targets.Target.
func (t *Target) Plan(spec targets.Spec) (targets.Plan, error) {
	l, err := t.layoutOf(spec.Table)
	if spec.Table.Missing && !spec.Image {
		l, err = t.layOut(spec.Table, spec.Options.Keys)
	}
	if err != nil {
		return nil, err
	}
	if len(spec.UpdateColumns) > 0 && !replacesWholeItem(spec) {
		return nil, pgerr.New(pgerr.FeatureNotSupported, "DynamoDB replaces whole items, and cannot update only some columns").
			WithHint("Set every column that the statement inserts.")
	}
	if spec.Options.BulkImport && !spec.Image {
		if err := t.checkBulk(spec); err != nil {
			return nil, err
		}
	}
	p := &plan{layout: l, spec: spec, columns: spec.Columns, quotedName: value.AppendJSONString(nil, []byte(l.name))}
	if spec.Image {
		p.columns = l.imageColumns()
		err = p.bindColumns(p.columns[:len(l.key)])
	} else {
		err = p.bind()
	}
	if err == nil {
		err = p.bindKey()
	}
	if err != nil {
		return nil, err
	}
	p.sortOutDelicate()
	p.pace, p.ceiling = t.pacerFor(l.name, spec.Options.MaxWriteUnits), t.ceilingOf(l)
	return p, nil
}

func replacesWholeItem(spec targets.Spec) bool {
	return !slices.ContainsFunc(spec.Columns, func(c targets.Column) bool {
		return !slices.Contains(spec.UpdateColumns, c.Name) && !slices.Contains(spec.Table.Key, c.Name)
	})
}

func ownPlan(p targets.Plan) (*plan, error) {
	own, ok := p.(*plan)
	if !ok {
		return nil, pgerr.New(pgerr.InternalError, "the plan is not one of DynamoDB's")
	}
	return own, nil
}

func (p *plan) Columns() []targets.Column { return p.columns }

func (p *plan) Keyed() bool { return p.keyParts[0].form != generated }

// Check encodes the whole item only when it might be too large.
func (p *plan) Check(b *targets.Batch, index int) error {
	e := newEncoder()
	defer e.release()
	r := row{batch: b, index: index}
	err := encodeAttributes(e, p.delicate, r)
	if err == nil && e.size+p.overhead+len(b.Bytes(index, index+1)) > maxItemBytes {
		return p.encodeItem(e, r)
	}
	return err
}

func (p *plan) sortOutDelicate() {
	const maxGrowth = len(".000000") // no sturdy value outgrows its field by more than a timestamp does
	for _, a := range p.attributes {
		if a.scalar != "" || a.required || !isSturdy(&a.sources[0].typ) {
			p.delicate = append(p.delicate, a)
		} else {
			p.overhead += len(a.name) + len(a.sources[0].constant) + maxGrowth
		}
	}
}

// isSturdy reports whether DynamoDB holds every value of the type, size aside.
func isSturdy(t *value.Type) bool {
	return !t.Array && !t.Is(value.Numeric, value.Float4, value.Float8, value.JSON, value.JSONB)
}

func (p *plan) AppendKey(dst []byte, b *targets.Batch, index int) []byte {
	return p.appendKey(dst, row{batch: b, index: index})
}

func (p *plan) appendKey(dst []byte, r row) []byte {
	start := len(dst)
	dst, _ = p.keyParts[0].appendScalar(dst, r) // Check reports a bad key
	if len(p.keyParts) == 1 {
		return dst
	}
	// The length keeps ("ab", "c") apart from ("a", "bc").
	length := len(dst) - start
	dst, _ = p.keyParts[1].appendScalar(dst, r)
	return binary.BigEndian.AppendUint16(dst, uint16(length))
}

// Units implements targets.Metered, for an item that is new.
func (p *plan) Units(b *targets.Batch, index int) float64 {
	e := newEncoder()
	defer e.release()
	r := row{batch: b, index: index}
	if p.encodeItem(e, r) != nil {
		return 0
	}
	absent := func(name string) bool {
		a := p.attribute(name)
		return a == nil || a.nullSource(r) != nil
	}
	units := unitsFor(e.size)
	for _, i := range p.indexes {
		switch {
		case slices.ContainsFunc(i.key, absent):
		case i.wholeItem:
			units += unitsFor(e.size)
		default:
			units++
		}
	}
	return units
}

func unitsFor(itemBytes int) float64 { return float64(max(1, (itemBytes+1023)/1024)) }

// encodeItem writes a row's item, and leaves its size in e.size.
func (p *plan) encodeItem(e *encoder, r row) error {
	if p.spec.Image {
		item, _ := r.batch.Field(r.index, len(p.key))
		e.buf, e.size = append(e.buf, item...), len(item)
		return nil
	}
	return encodeAttributes(e, p.attributes, r)
}

func (p *plan) encodeKey(e *encoder, r row) error { return encodeAttributes(e, p.keyParts, r) }

func encodeAttributes(e *encoder, attributes []*attribute, r row) error {
	e.size, e.depth = 0, 0
	e.raw("{")
	largest, largestSize := attributes[0], 0
	for _, a := range attributes {
		before := e.size
		if err := a.encode(e, r); err != nil {
			return err
		}
		if size := e.size - before; size > largestSize {
			largest, largestSize = a, size
		}
		if e.size > maxItemBytes {
			return itemTooLarge().WithColumn(largest.column())
		}
	}
	e.raw("}")
	return nil
}
