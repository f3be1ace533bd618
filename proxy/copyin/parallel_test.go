package copyin

import (
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"copyfan/targets"
	"copyfan/targets/value"
)

func TestPartsReadWhatOneCoreDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	usual := []string{"1,a", "2.25,rounded", "3,", `4,"two` + "\n" + `lines"`, `5,"a ""b"""`, "", `6,"` + "\n7,a row inside\n" + `"`, `8,a\` + "\nb"}
	odd := []string{"x,bad", "9", "1,2,3", `\.`, `1,5" pipe`, `1,"open`, "1,a\r", `1,"\""`, "1,D", "1,\xff"}
	lists := []string{"format csv", "format csv; header", "format csv; escape \\", "format csv; default D", "delimiter ,", "format csv; on_error ignore; log_verbosity verbose"}
	for range 3000 {
		var data strings.Builder
		for range random.IntN(40) {
			from := usual[:len(usual)-1] // the last is for the text format
			if random.IntN(40) == 0 {
				from = slices.Concat(odd, usual)
			}
			data.WriteString(from[random.IntN(len(from))] + "\n")
		}
		text, list := data.String(), lists[random.IntN(len(lists))]
		if random.IntN(4) == 0 {
			text = strings.ReplaceAll(text, "\n", "\r\n")
		}
		cfg := config(t, "n numeric, v text default", list)
		cfg.Columns[0].Type = value.Type{Kind: value.Numeric, Precision: 5, Scale: 1}
		if random.IntN(4) == 0 {
			cfg.Quotes = BareQuotes
		}
		size := 1 + random.IntN(300)
		want := decode(t, cfg, &pieces{strings.NewReader(text), size})
		got := decodeInParts(t, cfg, &pieces{strings.NewReader(text), size}, sharing{most: 2 + random.IntN(3), leastBytes: 1})
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("%q with %s:\n got %+v\nwant %+v", text, list, got, want)
		}
	}
}

func TestLargeInputIsDecodedInParts(t *testing.T) {
	const rows = 50_000
	d, err := NewDecoder(strings.NewReader(strings.Repeat("1,\"two\nlines\"\n", rows)), config(t, idAndText, "format csv"))
	d.sharing.most = 2
	b := targets.Batch{Width: 2, Limit: 4 << 20}
	if err == nil {
		err = d.Fill(&b)
	}
	if err != io.EOF || b.Len() != rows || b.Lines[rows-1] != 2*rows-1 {
		t.Fatalf("%d rows, and then %v", b.Len(), err)
	}
	if last := d.sharing.parts[1]; !last.clean || last.batch.Len() < 1000 {
		t.Errorf("the second part read %d rows", last.batch.Len())
	}
}
