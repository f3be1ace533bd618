package source

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pglogrepl"
)

// FuzzChange checks that an update which decodes has the fields that pglogrepl finds in it.
func FuzzChange(f *testing.F) {
	f.Add([]byte("\x00\x00\x40\x01N\x00\x04t\x00\x00\x00\x02hit\x00\x00\x00\x00un"))
	f.Add([]byte("\x00\x00\x40\x01K\x00\x02t\x00\x00\x00\x011nN\x00\x02t\x00\x00\x00\x012u"))
	f.Add([]byte("\x00\x00\x40\x01N\x00\x01t\xff\xff\xff\xffshort"))
	f.Fuzz(func(t *testing.T, body []byte) {
		var got Change
		if got.decode(append([]byte{'U'}, body...)) != nil {
			return
		}
		var want pglogrepl.UpdateMessage
		if err := want.Decode(body); err != nil {
			t.Fatal(err)
		}
		if difference := cmp.Diff([][]Field{fieldsOf(want.OldTuple), fieldsOf(want.NewTuple)}, [][]Field{got.Before, got.After}); difference != "" {
			t.Error(difference)
		}
		if got.Leaf != want.RelationID {
			t.Errorf("got relation %d, want %d", got.Leaf, want.RelationID)
		}
	})
}

func fieldsOf(tuple *pglogrepl.TupleData) (fields []Field) {
	if tuple == nil {
		return nil
	}
	for _, c := range tuple.Columns {
		fields = append(fields, Field{Printed: c.Data, Unchanged: c.DataType == pglogrepl.TupleDataTypeToast})
	}
	return fields
}
