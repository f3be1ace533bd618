package differential

import (
	"strings"

	"pgregory.net/rapid"
)

// columnType is a type with spellings that mostly suit it. Some depend on DateStyle.
type columnType struct {
	sql      string
	fallback string // a default
	good     []string
	bad      []string
}

func list(spellings string) []string { return strings.Split(spellings, "¦") }

var columnTypes = []columnType{
	{sql: "text", fallback: "'none'"},
	{sql: "text", fallback: "''"},
	{sql: "varchar(12)", fallback: "'x'"},
	{"char(3)", "'x'", list("a¦abc¦é東¦ab    ¦"), list("abcd¦ééééé")},
	{"int2", "7", list("0¦-32768¦+12¦ 5 ¦0x1F¦1_000"), list("32768¦1.0¦")},
	{"int4", "7", list("1¦42¦-2147483648¦99999999¦100000000¦30405¦007¦0b11¦-0"), list("2147483648¦1,000¦x¦1e3")},
	{"int8", "7", list("9007199254740993¦-9223372036854775808¦3"), list("9223372036854775808¦--1")},
	{"bool", "true", list("t¦f¦TRUE¦no¦1¦0¦ on ¦of"), list("o¦2¦truth")},
	{"float4", "1.5", list("1.5¦-0¦1e10¦NaN¦-inf¦.1¦16777217"), list("1e39¦1,5")},
	{"float8", "1.5", list("0.1¦1e-320¦123456789012345678¦Infinity¦5."), list("1e999¦e")},
	{"numeric", "1.50", list("1.50¦-0.0¦1e3¦NaN¦123456789012345678901234567890.5¦1_0.5"), list("1..2¦$5")},
	{"numeric(6,2)", "1.5", list("1.239¦-0.005¦9999.99¦12¦ 3.5"), list("9999.995¦Infinity¦2,5")},
	{"bytea", `'\x01'`, list(`\x00ff¦\x¦abc¦a\000\\b¦\x0A 0d`), list(`\x0¦\xzz¦a\b`)},
	{
		"uuid", "'00000000-0000-0000-0000-000000000001'",
		list("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11¦{A0EEBC999C0B4EF8BB6D6BB9BD380A11}"), list("a0eebc99¦"),
	},
	{"date", "'2020-01-01'", list("2024-02-29¦01/02/03¦Jan 8, 1999¦19990108¦infinity¦0044-03-15 BC"), list("2023-02-29¦13/13/2020¦45000¦31.12.2024")},
	{"time(1)", "'01:00'", list("04:05:06.789¦24:00¦4:05 PM¦040506¦allballs"), list("25:00¦noon")},
	{"timetz", "'01:00+02'", list("04:05:06-08¦04:05+05:30¦23:59:59.5Z"), list("04:05+99")},
	{
		"timestamp", "'2020-01-01'",
		list("2024-01-02 03:04:05¦2024-01-02T03:04:05.1234567Z¦02/03/04 5:06 PM¦epoch¦-infinity"), list("2024-01-02 25:00¦0000-00-00 00:00:00"),
	},
	{
		"timestamptz", "'2020-01-01Z'",
		list("2024-03-10 02:30:00¦2024-11-03 01:30¦2031-05-06 12:38:09.123456+05:30¦2024/01/02 03:04:05 EST¦1890-01-01¦2024-07-01 12:00 Europe/Paris"),
		list("2024-01-02 03:04 Mars/Base¦1700000000"),
	},
	{"interval", "'1 day'", list("1 year 2 mons -3 days 04:05:06¦P1Y2M3DT4H¦1.5 weeks ago¦1-2¦90"), list("1 fortnight¦1 day 1 day")},
	{"json", "'{}'", list(`{"a": [1, "é\n"],  "a": null}¦ 1.0 ¦"\""¦[]`), list(`{a:1}¦[1,]¦`)},
	{"jsonb", "'{}'", list(`{"bb": 1e2, "a": {"é": "\u00e9"}}¦null¦[1, [2]]¦{"a longer key":"plain, then\tnot","k":[true,"",-1.50],"a longer key":"\"x"}`), list(`"\u0000"¦{"a"}`)},
	{"inet", "'::1'", list("192.0.2.1¦192.0.2.0/24¦2001:DB8::1/64"), list("256.0.0.1¦::/129")},
	{"int4[]", "'{1}'", list("{1,2,NULL}¦{}¦{{1,2},{3,4}}¦[0:1]={ 5 , 6 }"), list("{1,{2}}¦{x}¦1,2")},
	{"text[]", "'{a}'", list(`{a,"b c","",NULL,"NULL"}¦{"q\"\\",é}`), list(`{"a}¦{a,,b}`)},
}

// fragments are the pieces of free text: everything that some option gives a meaning.
var fragments = list("a¦b¦N¦D¦null¦ ¦,¦;¦|¦\t¦\n¦\r¦\r\n¦\"¦'¦\\¦\\N¦.¦\b¦é¦€¦ж¦表¦한¦🦉¦a longer run¦{\"k\":\"\",\"longer key\":[\"v\",\"\"]}")

// rarely is true about once in n draws, and shrinks to false.
func rarely(t *rapid.T, n int, label string) bool {
	// rapid favours the ends of a range, so take a value from the middle.
	return rapid.IntRange(0, 1<<20).Draw(t, label)*7919%1009*n/1009 == n/2
}

func pick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func (c columnType) draw(t *rapid.T) string {
	switch {
	case c.good == nil:
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(fragments), 0, 5).Draw(t, "text"), "")
	case rarely(t, 25, "bad value"):
		return pick(t, "value", c.bad...)
	}
	return pick(t, "value", c.good...)
}
