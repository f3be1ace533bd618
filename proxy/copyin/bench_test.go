package copyin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"copyfan/targets"
	"copyfan/targets/value"
)

type sample struct {
	columns []targets.Column
	batch   targets.Batch
}

func makeSample(columns []targets.Column, rows int, row func(*rand.Rand, int) []string) *sample {
	s := &sample{columns: columns}
	s.batch.Reset(len(columns))
	random := rand.New(rand.NewPCG(1, 1))
	for i := range rows {
		for _, text := range row(random, i) {
			s.batch.Add([]byte(text))
		}
		s.batch.EndRow(int64(i + 1))
	}
	return s
}

func orders(rows int) *sample {
	words := strings.Fields("alpha beta gamma delta ship rush gift wrap late return café naïve 東京 box crate")
	table := columns("id int8, ref uuid, customer varchar, zip varchar, total numeric, qty int4, paid bool, placed timestamp, note text")
	table[2].Type.Length, table[3].Type.Length, table[4].Type = 40, 10, value.Named("numeric", []int{12, 2}, false)
	return makeSample(table, rows, func(r *rand.Rand, i int) []string {
		note := words[r.IntN(len(words))]
		for range 1 + r.IntN(8) {
			note += " " + words[r.IntN(len(words))]
		}
		if r.IntN(10) == 0 {
			note += `, said "hi"`
		}
		return []string{
			fmt.Sprint(i + 1),
			fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<16), r.IntN(1<<16), r.Int64N(1<<48)),
			fmt.Sprint("Customer ", r.IntN(1e5)), fmt.Sprintf("%05d", r.IntN(1e5)), fmt.Sprintf("%d.%02d", r.IntN(1e5), r.IntN(100)),
			fmt.Sprint(1 + r.IntN(500)), []string{"t", "f"}[r.IntN(2)],
			time.Unix(1.7e9+r.Int64N(9e7), 0).UTC().Format(time.DateTime), note,
		}
	})
}

func integers(width, rows int) *sample {
	return makeSample(columns(strings.Repeat(", n int4", width)[2:]), rows, func(r *rand.Rand, _ int) (row []string) {
		for range width {
			row = append(row, fmt.Sprint(r.IntN(1<<(1+r.IntN(24)))))
		}
		return row
	})
}

// readings are short rows of floats, times and small integers.
func readings(rows int) *sample {
	return makeSample(columns("sensor int2, at timestamptz, clock time, x float8, y float8, z float4"), rows, func(r *rand.Rand, _ int) []string {
		at := time.UnixMilli(1.7e12 + r.Int64N(9e10)).UTC()
		return []string{
			fmt.Sprint(r.IntN(30000)), at.Format("2006-01-02 15:04:05.999-07"), at.Format(time.TimeOnly),
			fmt.Sprint(float64(r.IntN(36e6)-18e6) / 1e5), fmt.Sprint(float64(r.IntN(1e5)) / 100), fmt.Sprint(float64(r.IntN(1e4)) / 10),
		}
	})
}

func documents(piece string, repeats, rows int) *sample {
	return makeSample(columns("id int4, body text"), rows, func(_ *rand.Rand, i int) []string {
		return []string{fmt.Sprint(i), strings.Repeat(piece, repeats)}
	})
}

// records are JSON arrays whose strings vary in length, so that no branch is easy to foresee.
func records(count, rows int) *sample {
	return makeSample(columns("id int4, body text"), rows, func(r *rand.Rand, i int) []string {
		var body []string
		for range count {
			body = append(body, fmt.Sprintf(`{"id":%d,"name":"%s"}`, r.IntN(1<<r.IntN(30)), strings.Repeat("x", r.IntN(20))))
		}
		return []string{fmt.Sprint(i), "[" + strings.Join(body, ",") + "]"}
	})
}

func BenchmarkDecode(b *testing.B) {
	const prose = "Some prose of a usual kind, which runs on for a good while before it comes to the end of its line.\n"
	table := orders(100_000)
	for _, c := range []struct {
		name, options, output string
		sample                *sample
	}{
		{"orders/csv", "format csv", "", table},
		{"orders/quoted", "format csv", "; force_quote *", table},
		{"orders/text", "format text", "", table},
		{"orders/binary", "format binary", "", table},
		{"orders/gb18030", "format csv; encoding gb18030", "", table},
		{"readings/csv", "format csv", "", readings(100_000)},
		{"narrow/csv", "format csv", "", integers(2, 500_000)},
		{"wide/csv", "format csv", "", integers(200, 5_000)},
		{"long/csv", "format csv", "", documents(prose, 1000, 100)},
		{"long/text", "format text", "", documents(prose, 1000, 100)},
		{"json/csv", "format csv", "", records(8, 50_000)},
		{"long-json/csv", "format csv", "", records(3000, 100)},
		{"small/csv", "format csv", "", orders(10)},
	} {
		b.Run(c.name, func(b *testing.B) {
			data := encode(b, c.sample, c.options+c.output)
			cfg := Config{Columns: c.sample.columns, Options: mustOptions(b, c.options)}
			var batch targets.Batch
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				// psql sends pieces of this size.
				d, err := NewDecoder(&pieces{bytes.NewReader(data), 8 << 10}, cfg)
				for err == nil {
					batch.Reset(len(cfg.Columns))
					err = d.Fill(&batch)
				}
				if !errors.Is(err, io.EOF) {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*c.sample.batch.Len()), "ns/row")
		})
	}
}

// BenchmarkLongRowInSmallPieces should show the same rate at every size.
func BenchmarkLongRowInSmallPieces(b *testing.B) {
	for _, megabytes := range []int{1, 16} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			data := `1,"` + strings.Repeat("abc\"\"de\n", megabytes<<17) + "\"\n"
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if got := decode(b, config(b, idAndText, "format csv"), &pieces{strings.NewReader(data), 16}); got.err != nil {
					b.Fatal(got.err)
				}
			}
		})
	}
}
