package copyin

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"copyfan/proxy/charset"
)

// FuzzDecode checks that no input panics, and that it does not matter how the input is cut.
func FuzzDecode(f *testing.F) {
	for _, c := range accepted {
		f.Add(c.options, c.data[:min(len(c.data), 100)], uint8(0), uint8(0))
	}
	for _, c := range refused {
		f.Add(c.options, c.data, uint8(1), uint8(2))
	}
	tables := []string{idAndText, oneText, "a text default, b bytea, c text"}
	f.Fuzz(func(t *testing.T, list, data string, table, size uint8) {
		parsed, err := ParseOptions(options(list))
		if err != nil {
			return
		}
		cfg := Config{Columns: columns(tables[int(table)%len(tables)]), Options: parsed, MaxRowBytes: 64}
		whole := decode(t, cfg, strings.NewReader(data))
		cut := decode(t, cfg, &pieces{strings.NewReader(data), 1 + int(size)})
		if whole.err != nil && cut.err != nil {
			cut.err.Hint = whole.err.Hint // a hint may use bytes that have not come yet
		}
		if !reflect.DeepEqual(whole, cut) {
			t.Errorf("whole: %q %#v\ncut: %q %#v", whole.rows, whole.err, cut.rows, cut.err)
		}
	})
}

// FuzzUndoubling checks that the short way through doubled quotes never passes a lone one or splits a pair.
func FuzzUndoubling(f *testing.F) {
	for shift := range 9 {
		f.Add(strings.Repeat("x", shift) + `{""a"":"""",""a longer key"":""""""}","and the next field"`)
		f.Add(strings.Repeat(`"`, 16+shift) + "a longer run")
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, read := appendUndoubled([]byte("before"), []byte(text), '"')
		if want := "before" + strings.ReplaceAll(text[:read], `""`, `"`); string(got) != want || strings.Contains(strings.ReplaceAll(text[:read], `""`, ""), `"`) {
			t.Errorf("%q gave %q", text[:read], got)
		}
	})
}

// FuzzAppendRows compares the encoder's short way with its full one.
func FuzzAppendRows(f *testing.F) {
	for _, c := range "é\\\b\t\n\v\f\r\x01|" {
		f.Add(string(c)+"a longer run", "")
		f.Add(strings.Repeat("a longer run", 4), string(c))
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		s := makeSample(columns("a text, b text, c bytea"), 9, func(_ *rand.Rand, i int) []string { return []string{a, b, "plain", "x"}[i%2:][:3] })
		s.batch.AddNull()
		s.batch.Add([]byte(a))
		s.batch.AddNull()
		s.batch.EndRow(10)
		for _, list := range []string{"format text", "delimiter |", csv} {
			e, err := NewEncoder(Config{Columns: s.columns, Options: mustOptions(t, list)})
			if err != nil {
				t.Fatal(err)
			}
			got, err := e.AppendRows(make([]byte, 0, 500), &s.batch)
			if want := encode(t, s, list); err != nil || string(got) != string(want) {
				t.Errorf("%s: got %q, %v, want %q", list, got, err, want)
			}
		}
	})
}

// FuzzRoundTrip checks that the decoder reads back whatever the encoder writes.
func FuzzRoundTrip(f *testing.F) {
	f.Add("a,\"b\"\r\n", `\.`)
	f.Add("", "\t\\N'|")
	f.Fuzz(func(t *testing.T, a, b string) {
		if _, err := charset.CheckUTF8([]byte(a+" "+b), true); err != nil {
			return
		}
		s := makeSample(columns("a text, b text"), 2, func(*rand.Rand, int) []string { return []string{a, b} })
		for _, list := range []string{"header", csv + "; header", csv + `; header; quote '; escape \; delimiter |`, "format binary"} {
			got := decode(t, Config{Columns: s.columns, Options: mustOptions(t, list)}, strings.NewReader(string(encode(t, s, list))))
			if got.err != nil || !slices.Equal(got.rows, rowsOf(&s.batch)) {
				t.Errorf("%s: got %q, %v", list, got.rows, got.err)
			}
		}
	})
}
