package value_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"copyfan/targets/value"
)

type subjectType struct {
	value.Type
	rule string
}

func everyType() []subjectType {
	all := []subjectType{{value.Type{Kind: value.Enum, Labels: []string{"sad", "ok"}}, "label"},
		{named("interval(1032)"), "interval"}}
	for _, subject := range subjects {
		for sqlType := range strings.SplitSeq(subject.types, ";") {
			if typ := named(sqlType); typ.Kind != value.Other && sqlType != "interval(1)" {
				all = append(all, subjectType{typ, subject.rule})
			}
		}
	}
	return all
}

func canonicalValues(typ subjectType, tries int) [][]byte {
	var values [][]byte
	parser := value.NewParser(typ.Type, nil)
	for _, input := range spellings(typ.rule, typ.String(), 0, tries) {
		if canonical, err := parser.Text(nil, []byte(input)); err == nil {
			values = append(values, canonical)
		}
	}
	return values
}

// checkFixedPoint checks that a canonical value reads back as itself, from text and from binary.
func checkFixedPoint(t *testing.T, typ *value.Type, canonical []byte) {
	t.Helper()
	parser := value.NewParser(*typ, nil)
	binary, err := value.AppendBinary(nil, typ, canonical)
	if got := result(parser.Binary(nil, binary)); err != nil || got != string(canonical) {
		t.Errorf("%s %q is %q through binary, %v", typ, canonical, got, err)
	}
	// PostgreSQL too cannot read the most negative time that an interval can print.
	if got := result(parser.Text(nil, value.AppendText(nil, typ, canonical, nil))); got != string(canonical) &&
		!bytes.Contains(canonical, []byte("-2562047788:00:54.775808")) {
		t.Errorf("%s %q is %q through text", typ, canonical, got)
	}
	value.AppendKey(nil, typ, canonical)
}

// checkShortWay checks that what passes for canonical is what the general path would give.
func checkShortWay(t *testing.T, parser *value.Parser, typ *value.Type, input []byte) {
	t.Helper()
	if !parser.IsCanonical(input) {
		return
	}
	if got := result(parser.Respell(nil, input)); got != string(input) {
		t.Errorf("%s %q passes for canonical, and is %q", typ, input, got)
	}
}

// Each canonical value is changed in one place, since a fault in a short way lies next to what it rightly takes.
func TestNoNearMissPassesForCanonical(t *testing.T) {
	for _, typ := range everyType() {
		parser := value.NewParser(typ.Type, nil)
		for _, canonical := range canonicalValues(typ, 150) {
			if !parser.IsCanonical(canonical) || typ.rule == "text" || len(canonical) > 40 {
				continue
			}
			for i := range canonical {
				checkShortWay(t, parser, &typ.Type, slices.Concat(canonical[:i], canonical[i+1:]))
				for _, c := range []byte("0169.-:/ +eg") {
					checkShortWay(t, parser, &typ.Type, slices.Concat(canonical[:i], []byte{c}, canonical[i+1:]))
					checkShortWay(t, parser, &typ.Type, slices.Concat(canonical[:i+1], []byte{c}, canonical[i+1:]))
				}
			}
		}
	}
}

func FuzzText(f *testing.F) {
	types := everyType()
	for i, typ := range types {
		for _, input := range spellings(typ.rule, typ.String(), 0, 4) {
			f.Add(uint8(i), uint8(i), input)
		}
	}
	f.Fuzz(func(t *testing.T, which, under uint8, input string) {
		if !utf8.ValidString(input) || strings.ContainsRune(input, 0) {
			return
		}
		typ, s := types[int(which)%len(types)].Type, sessions[int(under)%len(sessions)]
		s.settings.Zone, _ = value.LoadZone(s.zone)
		parser := value.NewParser(typ, &s.settings)
		checkShortWay(t, parser, &typ, []byte(input))
		if canonical, err := parser.Text(nil, []byte(input)); err == nil {
			value.AppendText(nil, &typ, canonical, &s.settings)
			checkFixedPoint(t, &typ, canonical)
		}
	})
}

func FuzzBinary(f *testing.F) {
	types := everyType()
	for i, typ := range types {
		for _, canonical := range canonicalValues(typ, 4) {
			binary, _ := value.AppendBinary(nil, &typ.Type, canonical)
			f.Add(uint8(i), binary)
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, input []byte) {
		typ := types[int(which)%len(types)].Type
		if canonical, err := value.NewParser(typ, nil).Binary(nil, input); err == nil {
			checkFixedPoint(t, &typ, canonical)
		}
	})
}

func FuzzLoadZone(f *testing.F) {
	for _, name := range []string{"europe/paris", "-3.5", "interval '2:00'", "<+03>-3", "CET-1CEST,M3.5.0,M10.5.0/3"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		zone, err := value.LoadZone(name)
		if err != nil {
			return
		}
		parser := value.NewParser(value.Type{Kind: value.TimestampTZ}, &value.Settings{Zone: zone})
		if _, err := parser.Text(nil, []byte("July 1 2024 10:00")); err != nil && !strings.Contains(strings.ToLower(name), "july") {
			t.Errorf("in zone %q: %v", name, err)
		}
	})
}
