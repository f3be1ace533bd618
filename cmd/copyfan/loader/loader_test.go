package loader

import (
	"strings"
	"testing"

	"copyfan/targets"
	"copyfan/targets/value"
)

func tallyOf(values []string) *tally {
	b := targets.Batch{Width: 1}
	for i, text := range values {
		b.Add([]byte(text))
		b.EndRow(int64(i + 1))
	}
	var t tally
	t.addColumn(&b, 0)
	return &t
}

func TestInferredTypes(t *testing.T) {
	for values, want := range map[string]string{
		"0,-5,9223372036854775807":                    "bigint",
		"1,9223372036854775808":                       "numeric(38,0)",
		"1,-0.50,3.125":                               "numeric(38,3)",
		"0." + strings.Repeat("1", 40):                "numeric(41,40)",
		"TRUE,false":                                  "boolean",
		"2024-02-29":                                  "date",
		"2024-02-29 01:02,2024-02-29T01:02:03.5":      "timestamp",
		"2024-02-29 01:02:03+02,2024-02-29T01:02:03Z": "timestamptz",
		"f81d4fae-7dec-11d0-a765-00a0c91e6bf6":        "uuid",
	} {
		if got := tallyOf(strings.Split(values, ",")).result().String(); got != want {
			t.Errorf("%s gave %s, not %s", values, got, want)
		}
	}
	for _, values := range []string{
		"1,007", "00.5", "+44", "1e5", "1.", "-0", "1, 2", "1,", "1,true", "t,f", "2023-02-29", "01/02/2024", "2024-01-02,2024-01-02 03:04",
		"2024-01-02 03:04,2024-01-02 03:04Z", "2024-01-02 03:04:05.1234567", "2016-12-31 23:59:60", "F81D4FAE-7DEC-11D0-A765-00A0C91E6BF6",
	} {
		if got := tallyOf(strings.Split(values, ",")).result(); got.Kind != value.Text {
			t.Errorf("%s gave %s, not text", values, got)
		}
	}
}

func FuzzInferredTypeHoldsEveryValue(f *testing.F) {
	f.Add("12", "-0.125")
	f.Add("2024-01-02 03:04:05Z", "2024-01-02T03:04:05.25-0130")
	f.Fuzz(func(t *testing.T, a, b string) {
		inferred := tallyOf([]string{a, b}).result()
		parser := value.NewParser(inferred, nil)
		for _, text := range []string{a, b} {
			if _, err := parser.Text(nil, []byte(text)); err != nil || parser.Rounded > 0 {
				t.Errorf("%s does not hold %q: %v", inferred, text, err)
			}
		}
	})
}

func TestLineMap(t *testing.T) {
	lines := []int64{2, 3, 4, 7, 10, 11, 500, 501}
	var m lineMap
	for _, line := range lines {
		m.add(line)
	}
	for i, want := range lines {
		if got := m.line(int64(i + 1)); got != want {
			t.Errorf("row %d is on line %d, not %d", i+1, got, want)
		}
	}
}
