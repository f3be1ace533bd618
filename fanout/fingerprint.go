package fanout

import (
	"encoding/binary"

	"copyfan/targets"
	"copyfan/targets/value"
)

// fingerprints spells a step's rows so that one that was sent equals the same one read back.
type fingerprints struct {
	step   *step
	values bool // take in every value, and not only keys
	casts  []*value.Cast

	key, row, cast []byte
}

func newFingerprints(s *step, values bool) fingerprints {
	f := fingerprints{step: s, values: values}
	for _, column := range s.Columns {
		var cast *value.Cast
		if column.Type.Is(value.JSON) { // many targets keep a document, and not its spelling
			cast = value.NewCast(column.Type, value.Type{Kind: value.JSONB})
		}
		f.casts = append(f.casts, cast)
	}
	return f
}

// of returns what identifies a row, which is its key or else its values, and then its values.
// Both live until the next call.
func (f *fingerprints) of(b *targets.Batch, row int) (key, values []byte) {
	f.row = f.row[:0]
	for i := 0; f.values && i < b.Width; i++ {
		f.appendField(b, row, i)
	}
	if !f.step.Keyed {
		return f.row, f.row
	}
	f.key = f.step.plan.AppendKey(f.key[:0], b, row)
	return f.key, f.row
}

func (f *fingerprints) appendField(b *targets.Batch, row, column int) {
	field, null := b.Field(row, column)
	if null {
		f.row = append(f.row, 0)
		return
	}
	typ := &f.step.Columns[column].Type
	if cast := f.casts[column]; cast != nil {
		var err error
		if f.cast, err = cast.Append(f.cast[:0], field); err == nil {
			field, typ = f.cast, &value.Type{Kind: value.JSONB}
		}
	}
	start := len(f.row)
	f.row = value.AppendKey(f.row, typ, field)
	f.row = append(binary.BigEndian.AppendUint32(f.row, uint32(len(f.row)-start)), 1)
}
