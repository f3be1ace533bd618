package pgfamily

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"copyfan/targets"
	"copyfan/targets/value"
)

func encodeAll(enc *encoder, b *targets.Batch, out []byte, limit int) []byte {
	enc.start(b)
	for row := 0; row < b.Len(); {
		out, row = enc.appendRows(out, row, len(out)+limit)
	}
	return out
}

func TestEncoderAgreesWithEscapingEachField(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	escape := strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)
	for trial := range 2000 {
		columns := make([]targets.Column, 1+random.IntN(5))
		for i := range columns {
			if random.IntN(6) == 0 {
				columns[i].Type.Kind = value.Bytea
			}
		}
		b, rarity := &targets.Batch{Width: len(columns)}, 1<<random.IntN(10)
		var want strings.Builder
		for line := range random.IntN(20) {
			var fields []string
			for _, column := range columns {
				field := make([]byte, random.IntN(100)>>random.IntN(4))
				for i := range field {
					if field[i] = byte('A' + random.IntN(26)); random.IntN(rarity) == 0 {
						field[i] = escaped[random.IntN(len(escaped))]
					}
				}
				switch {
				case random.IntN(8) == 0:
					b.AddNull()
					fields = append(fields, `\N`)
				case column.Type.Is(value.Bytea):
					b.Add(field)
					fields = append(fields, `\\x`+hex.EncodeToString(field))
				default:
					b.Add(field)
					fields = append(fields, escape.Replace(string(field)))
				}
			}
			b.EndRow(int64(line))
			want.WriteString(strings.Join(fields, "\t") + "\n")
		}
		got := encodeAll(newEncoder(columns, false), b, make([]byte, 0, random.IntN(2000)), 1+random.IntN(500))
		if string(got) != want.String() {
			t.Fatalf("trial %d:\n got %q\nwant %q", trial, got, want.String())
		}
	}
}

func BenchmarkEncodeOrders(b *testing.B) {
	for name, note := range map[string]string{"plain": "gift wrap late return crate", "escapes": "C:\\dir two\nlines a,b tab\there"} {
		b.Run(name, func(b *testing.B) {
			batch := &targets.Batch{Width: 9}
			for row := range 3000 {
				for field := range strings.SplitSeq(fmt.Sprintf("%d|%036d|Customer %d|12345|%d.50|%d|t|2024-01-02 03:04:05|%s", row, row, row*7%1000, row*row%9973, row*13%500, note[row%9:]), "|") {
					batch.Add([]byte(field))
				}
				batch.EndRow(int64(row))
			}
			b.SetBytes(int64(len(batch.Data)))
			enc := newEncoder(make([]targets.Column, batch.Width), false)
			var out []byte
			for b.Loop() {
				out = encodeAll(enc, batch, out[:0], messageBytes)
			}
		})
	}
}
