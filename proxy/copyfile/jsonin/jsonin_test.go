package jsonin

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"copyfan/internal/pgerr"
	"copyfan/proxy/copyfile/named"
	"copyfan/targets"
	"copyfan/targets/value"
)

// read returns the values of the key v, as a column of the given type has them.
func read(typeName string, r io.Reader) (values []string, err error) {
	name, array := strings.CutSuffix(typeName, "[]")
	cfg := named.Config{Columns: []targets.Column{{Name: "v", Type: value.Named(name, nil, array)}}, MaxRowBytes: 1000}
	rows := NewRows(io.NopCloser(r), cfg, func(key string) (int, error) { return slices.Index([]string{"v"}, key), nil })
	b := targets.Batch{Width: 1}
	if err = rows.Fill(&b); err == io.EOF {
		err = rows.Close()
	}
	for row := range b.Len() {
		text, null := b.Field(row, 0)
		if null {
			text = []byte("NULL")
		}
		values = append(values, string(text))
	}
	return values, err
}

func TestValues(t *testing.T) {
	for _, c := range []struct{ typeName, written, want string }{
		{"text", `"\ud83d\ude00\n\/"`, "😀\n/"},
		{"text", `{"a": [1]}`, `{"a": [1]}`},
		{"text", `1.10`, "1.10"},
		{"json", `"a"`, `"a"`},
		{"json", `null`, "NULL"},
		{"int8", `1e3`, "1000"},
		{"int8", `"12"`, "12"},
		{"int4", `true`, "1"},
		{"float8", `0.10000000000000001`, "0.1"},
		{"date", `20240131`, "2024-01-31"},
		{"bytea", `"\\x4142"`, "AB"},
		{"int4[]", `[[1, 2.0], [null, 4]]`, "{{1,2},{NULL,4}}"},
		{"text[]", `["NULL", "", {"a": 1}]`, `{"NULL","","{\"a\": 1}"}`},
		{"text[]", `["", "a\\"]`, `{"","a\\"}`},
		{"text[]", `"{a}"`, "{a}"},
		{"jsonb[]", `[[1], "a"]`, `{[1],"\"a\""}`},
	} {
		got, err := read(c.typeName, strings.NewReader(`{"w": 0, "v": `+c.written+"}"))
		if err != nil || !slices.Equal(got, []string{c.want}) {
			t.Errorf("%s as %s gave %q, %v", c.written, c.typeName, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ typeName, line, cause string }{
		{"int8", `{"v": 1.5}`, "not a whole number"},
		{"float8", `{"v": 9007199254740993}`, "would read back"},
		{"date", `{"v": 1704060101}`, "unit"},
		{"interval", `{"v": 90000}`, "unit"},
		{"bytea", `{"v": "QUI="}`, "base64"},
		{"text[]", `{"v": {}}`, "not an array"},
		{"int4[]", `{"v": ` + strings.Repeat("[", 400) + strings.Repeat("]", 400) + "}", "dimensions"},
		{"text", `{"v": "\u0000"}`, "cannot be converted"},
		{"text", `{"v": "\ud83d"}`, "surrogates"},
		{"text", "{\"v\": \"\xe9\"}", "UTF-8"},
		{"text", `{"v": 1, "\u0076": 2}`, "two values"},
		{"text", `{"v": NaN}`, "no NaN"},
		{"text", `{"v": 1}{"v": 2}`, "jq -c"},
		{"text", `{"v": "` + strings.Repeat("x", 1000) + `"}`, "longer than the limit"},
	} {
		got, err := read(c.typeName, strings.NewReader("{}\n"+c.line))
		if err == nil {
			t.Errorf("%.40s as %s gave %q", c.line, c.typeName, got)
		} else if e := pgerr.From(err); len(got) != 1 || e.Line != 2 || !strings.Contains(e.Message+e.Detail+e.Hint, c.cause) {
			t.Errorf("%.40s as %s gave %q, %#v", c.line, c.typeName, got, e)
		}
	}
}

func TestManyKeysTakeNoMemoryOfTheirOwn(t *testing.T) {
	line := "{" + strings.Repeat(`"w":0,`, 100_000) + `"v":1}`
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var last string
	err := Scan(strings.NewReader(line), 0, func(name string) error { last = name; return nil }, func() bool { return false })
	runtime.ReadMemStats(&after)
	if took := int(after.TotalAlloc - before.TotalAlloc); err != nil || last != "v" || took > 6*len(line) {
		t.Errorf("a line of %d bytes took %d, and ended with %q, %v", len(line), took, last, err)
	}
}

func TestAFailedReadIsNotTheEnd(t *testing.T) {
	failure := errors.New("the download broke off")
	for _, data := range []string{"", `{"v": 1}`, "{\"v\": 1}\n", `{"v"`} {
		if _, err := read("text", io.MultiReader(strings.NewReader(data), iotest.ErrReader(failure))); !errors.Is(err, failure) {
			t.Errorf("after %q, got %v", data, err)
		}
	}
}

// FuzzLine compares the reader with the standard library, and feeds it a byte at a time.
func FuzzLine(f *testing.F) {
	f.Add(`{"v" : [1, "a\"", {"v": null}] , "w":"\u00e9:"}`)
	f.Add(`{"v":-1.5e3,}`)
	f.Fuzz(func(t *testing.T, line string) {
		for _, typeName := range []string{"text[]", "int8[]", "bytea"} {
			if _, err := read(typeName, strings.NewReader(line)); pgerr.Is(err, pgerr.InternalError) {
				t.Error(err)
			}
		}
		got, err := read("json", iotest.OneByteReader(strings.NewReader(line)))
		if len(got) != 1 || err != nil || strings.ContainsAny(line, "\n\ufeff") {
			return
		}
		var members map[string]json.RawMessage
		err = json.Unmarshal([]byte(line), &members)
		if want := members["v"]; err != nil || got[0] != string(want) && (got[0] != "NULL" || want != nil && !bytes.Equal(want, []byte("null"))) {
			t.Errorf("got %q, and the library %q, %v", got, want, err)
		}
	})
}

func BenchmarkOrders(b *testing.B) {
	const line, count = `{"id":123456,"ref":"f81d4fae-7dec-11d0-a765-00a0c91e6bf6","customer":"user123456@example.com","total":1234.5,` +
		`"paid":true,"placed":"2024-01-02 03:04:05","note":"gift wrap late café"}` + "\n", 10_000
	names, types := []string{"id", "ref", "customer", "total", "paid", "placed", "note"}, "int8 uuid text numeric bool timestamp text"
	var cfg named.Config
	for i, name := range strings.Fields(types) {
		cfg.Columns = append(cfg.Columns, targets.Column{Name: names[i], Type: value.Named(name, nil, false)})
	}
	data, batch := strings.Repeat(line, count), targets.Batch{Limit: 1 << 30}
	for b.Loop() {
		batch.Reset(len(names))
		rows := NewRows(io.NopCloser(strings.NewReader(data)), cfg, func(key string) (int, error) { return slices.Index(names, key), nil })
		if err := rows.Fill(&batch); err != io.EOF || batch.Len() != count {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/row")
}
