package bench

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// column has a PostgreSQL type. The first column of a shape is its key.
type column struct{ name, typ string }

// shape is a table, and how to make up its rows. No value is empty or NULL.
type shape struct {
	name    string
	columns []column
	// fill appends a row's values to fields that are empty.
	fill func(rng *rand.Rand, id int, fields [][]byte)
}

// rows yields the same rows for the same seed. The next row overwrites the fields.
func (s *shape) rows(count int, seed uint64) iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		rng := rand.New(rand.NewPCG(seed, 0))
		fields := make([][]byte, len(s.columns))
		for id := 1; id <= count; id++ {
			for i := range fields {
				fields[i] = fields[i][:0]
			}
			if s.fill(rng, id, fields); !yield(fields) {
				return
			}
		}
	}
}

// list joins what spell makes of each column.
func (s *shape) list(spell func(column) string) string {
	return joinColumns(s.columns, spell)
}

func joinColumns(columns []column, spell func(column) string) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = spell(c)
	}
	return strings.Join(parts, ", ")
}

var (
	words = strings.Fields("alpha beta gamma delta ship rush gift wrap late return café naïve 東京 box crate")

	orderColumns = []column{
		{"id", "bigint"}, {"ref", "uuid"}, {"customer", "varchar(40)"}, {"zip", "varchar(10)"}, {"total", "numeric(12,2)"},
		{"qty", "int"}, {"paid", "boolean"}, {"placed", "timestamp"}, {"note", "text"},
	}

	// A million orders are 132 MB of CSV.
	orders        = &shape{"orders", orderColumns, fillOrder(words)}
	westernOrders = &shape{"western", orderColumns, fillOrder(strings.Fields("alpha über größe señor ship rush gift wrap late return café naïve €5 box crate"))}
	quotedOrders  = &shape{"quoted", orderColumns, fillOrder([]string{`"yes"`, `""`, "a,b", "two\nlines", `C:\dir`, "tab\there", `it's`, `5"`, `","`})}

	uuidOrders = &shape{"uuid", append([]column{orderColumns[1], orderColumns[0]}, orderColumns[2:]...), func(rng *rand.Rand, id int, f [][]byte) {
		orders.fill(rng, id, f)
		f[0], f[1] = f[1], f[0]
	}}

	twoColumns = &shape{"two", []column{{"id", "bigint"}, {"qty", "int"}}, func(rng *rand.Rand, id int, f [][]byte) {
		f[0], f[1] = appendInt(f[0], id), appendInt(f[1], rng.IntN(100_000))
	}}

	readings = &shape{"readings", []column{{"sensor", "smallint"}, {"clock", "time"}, {"x", "float8"}, {"y", "float8"}, {"z", "real"}}, func(rng *rand.Rand, _ int, f [][]byte) {
		f[0] = appendInt(f[0], rng.IntN(30_000))
		f[1] = time.Unix(rng.Int64N(86_400), 0).UTC().AppendFormat(f[1], time.TimeOnly)
		f[2] = strconv.AppendFloat(f[2], 360*rng.Float64()-180, 'f', 5, 64)
		f[3] = strconv.AppendFloat(f[3], 1000*rng.Float64(), 'f', 2, 64)
		f[4] = strconv.AppendFloat(f[4], 100*rng.Float64(), 'f', 1, 64)
	}}

	longRows = &shape{"long", []column{{"id", "bigint"}, {"body", "text"}}, func(_ *rand.Rand, id int, f [][]byte) {
		f[0], f[1] = appendInt(f[0], id), append(f[1], strings.Repeat("long rows ", 60e6/10)...)
	}}

	manyColumns = manyColumnsOf(200)

	documents = &shape{"documents", []column{{"id", "bigint"}, {"body", "jsonb"}}, func(rng *rand.Rand, id int, f [][]byte) {
		f[0], f[1] = appendInt(f[0], id), appendDocument(f[1], rng, 100_000)
	}}
)

func fillOrder(vocabulary []string) func(*rand.Rand, int, [][]byte) {
	return func(rng *rand.Rand, id int, f [][]byte) {
		f[0] = appendInt(f[0], id)
		f[1] = appendUUID(f[1], rng)
		f[2] = appendInt(append(f[2], "Customer "...), 1+rng.IntN(99_999))
		f[3] = appendDigits(f[3], rng, 5)
		f[4] = appendMoney(f[4], rng)
		f[5] = appendInt(f[5], 1+rng.IntN(500))
		f[6] = appendInt(f[6], rng.IntN(2))
		f[7] = appendMoment(f[7], rng)
		f[8] = appendWords(f[8], rng, vocabulary, 2+rng.IntN(8))
		if rng.IntN(10) == 0 {
			f[8] = append(f[8], `, said "hi"`...)
		}
	}
}

func manyColumnsOf(count int) *shape {
	kinds := []struct {
		typ    string
		append func([]byte, *rand.Rand) []byte
	}{
		{"int", func(dst []byte, rng *rand.Rand) []byte { return appendInt(dst, rng.IntN(100_000)) }},
		{"varchar(20)", func(dst []byte, rng *rand.Rand) []byte { return appendWords(dst, rng, words, 2) }},
		{"numeric(12,2)", appendMoney},
		{"timestamp", appendMoment},
	}
	columns := []column{{"id", "bigint"}}
	for i := 1; i < count; i++ {
		columns = append(columns, column{fmt.Sprint("c", i), kinds[i%len(kinds)].typ})
	}
	return &shape{"many", columns, func(rng *rand.Rand, id int, f [][]byte) {
		f[0] = appendInt(f[0], id)
		for i := 1; i < count; i++ {
			f[i] = kinds[i%len(kinds)].append(f[i], rng)
		}
	}}
}

func appendInt(dst []byte, n int) []byte { return strconv.AppendInt(dst, int64(n), 10) }

func appendDigits(dst []byte, rng *rand.Rand, count int) []byte {
	for range count {
		dst = append(dst, byte('0'+rng.IntN(10)))
	}
	return dst
}

func appendMoney(dst []byte, rng *rand.Rand) []byte {
	return appendDigits(append(appendInt(dst, rng.IntN(100_000)), '.'), rng, 2)
}

func appendMoment(dst []byte, rng *rand.Rand) []byte {
	const startOf2024 = 1_704_067_200
	return time.Unix(startOf2024+rng.Int64N(90_000_000), 0).UTC().AppendFormat(dst, time.DateTime)
}

func appendUUID(dst []byte, rng *rand.Rand) []byte {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], rng.Uint64())
	binary.BigEndian.PutUint64(raw[8:], rng.Uint64())
	raw[6], raw[8] = raw[6]&0x0f|0x40, raw[8]&0x3f|0x80 // version 4
	for _, group := range [][]byte{raw[:4], raw[4:6], raw[6:8], raw[8:10]} {
		dst = append(hex.AppendEncode(dst, group), '-')
	}
	return hex.AppendEncode(dst, raw[10:])
}

func appendWords(dst []byte, rng *rand.Rand, vocabulary []string, count int) []byte {
	for range count {
		dst = append(append(dst, vocabulary[rng.IntN(len(vocabulary))]...), ' ')
	}
	return dst[:len(dst)-1]
}

func appendDocument(dst []byte, rng *rand.Rand, size int) []byte {
	dst = append(dst, `{"lines":[`...)
	for len(dst) < size {
		dst = fmt.Appendf(dst, `{"sku":"%s","qty":%d,"price":%s,"gift":%t,"note":"%s"},`,
			appendUUID(nil, rng), rng.IntN(500), appendMoney(nil, rng), rng.IntN(2) == 0, appendWords(nil, rng, words, 6))
	}
	return append(dst[:len(dst)-1], "]}"...)
}
