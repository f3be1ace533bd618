package value

import (
	"regexp"
	"strconv"
	"strings"
)

// The bits of Type.Fields.
const (
	fieldMonth  = 1 << 1
	fieldYear   = 1 << 2
	fieldDay    = 1 << 3
	fieldHour   = 1 << 10
	fieldMinute = 1 << 11
	fieldSecond = 1 << 12
	allFields   = 0x7fff
)

var intervalFields = map[int]string{
	fieldYear: " year", fieldMonth: " month", fieldDay: " day",
	fieldHour: " hour", fieldMinute: " minute", fieldSecond: " second",

	fieldYear | fieldMonth:                           " year to month",
	fieldDay | fieldHour:                             " day to hour",
	fieldDay | fieldHour | fieldMinute:               " day to minute",
	fieldDay | fieldHour | fieldMinute | fieldSecond: " day to second",
	fieldHour | fieldMinute:                          " hour to minute",
	fieldHour | fieldMinute | fieldSecond:            " hour to second",
	fieldMinute | fieldSecond:                        " minute to second",
}

var kindsByName = map[string]Kind{
	"text": Text, "varchar": Varchar, "character varying": Varchar,
	"bpchar": Char, "char": Char, "character": Char,
	"bool": Bool, "boolean": Bool,
	"int2": Int2, "smallint": Int2, "smallserial": Int2, "serial2": Int2,
	"int4": Int4, "int": Int4, "integer": Int4, "serial": Int4, "serial4": Int4,
	"int8": Int8, "bigint": Int8, "bigserial": Int8, "serial8": Int8,
	"float4": Float4, "real": Float4, "float8": Float8, "float": Float8, "double precision": Float8,
	"numeric": Numeric, "decimal": Numeric, "dec": Numeric,
	"bytea": Bytea, "uuid": UUID, "date": Date,
	"time": Time, "time without time zone": Time, "timetz": TimeTZ, "time with time zone": TimeTZ,
	"timestamp": Timestamp, "timestamp without time zone": Timestamp,
	"timestamptz": TimestampTZ, "timestamp with time zone": TimestampTZ,
	"interval": Interval, "json": JSON, "jsonb": JSONB, "inet": Inet, "cidr": CIDR,
}

// Named returns the type that SQL calls name, with the modifiers in its brackets.
// An interval's modifiers are those of PostgreSQL's grammar: the mask of fields, then
// the precision. An unknown name is an Other.
func Named(name string, mods []int, array bool) Type {
	key := strings.TrimPrefix(strings.ToLower(name), "pg_catalog.")
	kind, ok := kindsByName[key]
	if !ok {
		return Type{Kind: Other, Array: array, Name: name + spellMods(mods)}
	}
	t := Type{Kind: kind, Array: array}
	switch {
	case len(mods) > 0 && key == "float":
		if mods[0] <= 24 {
			t.Kind = Float4
		}
	case len(mods) > 0:
		t.modify(mods)
	case key == "char", key == "character":
		t.Length = 1
	}
	return t
}

func spellMods(mods []int) string {
	if len(mods) == 0 {
		return ""
	}
	words := make([]string, len(mods))
	for i, mod := range mods {
		words[i] = strconv.Itoa(mod)
	}
	return "(" + strings.Join(words, ",") + ")"
}

func (t *Type) modify(mods []int) {
	switch t.Kind {
	case Varchar, Char:
		t.Length = mods[0]
	case Numeric:
		t.Precision = mods[0]
		if len(mods) > 1 {
			t.Scale = mods[1]
		}
	case Interval:
		if _, restricted := intervalFields[mods[0]]; restricted {
			t.Fields, mods = mods[0], mods[1:]
		} else if mods[0] == allFields {
			mods = mods[1:]
		}
		fallthrough
	case Time, TimeTZ, Timestamp, TimestampTZ:
		if len(mods) > 0 && mods[0] != anyPrecision {
			t.Scale, t.Scaled = min(max(mods[0], 0), secondDigits), true
		}
	default:
	}
}

const (
	typmodHeader = 4      // what PostgreSQL adds to the typmods of strings and numeric
	anyPrecision = 0xffff // in an interval's typmod
)

// FromOID returns the type that PostgreSQL's catalog describes by oid and typmod,
// or false when it is none of the kinds.
func FromOID(oid uint32, typmod int32) (Type, bool) {
	for kind, info := range kinds[:Enum] {
		if oid != info.oid && oid != info.arrayOID {
			continue
		}
		t := Type{Kind: Kind(kind), Array: oid == info.arrayOID}
		switch mod := int(typmod); {
		case mod < 0:
		case t.Kind == Numeric:
			mod -= typmodHeader
			t.modify([]int{mod >> 16, (mod&0x7ff ^ 1024) - 1024}) // the scale is 11 bits, signed
		case t.Kind == Interval:
			t.modify([]int{mod >> 16, mod & 0xffff})
		case t.Kind == Varchar, t.Kind == Char:
			t.modify([]int{mod - typmodHeader})
		default:
			t.modify([]int{mod})
		}
		return t, true
	}
	return Type{}, false
}

// Typmod is the type's modifier as PostgreSQL's catalog and RowDescription hold it.
func (t Type) Typmod() int32 {
	switch {
	case t.Length > 0 && (t.Kind == Varchar || t.Kind == Char):
		return int32(t.Length + typmodHeader)
	case t.Precision > 0:
		return int32(t.Precision<<16|t.Scale&0x7ff) + typmodHeader
	case t.Kind == Interval && (t.Scaled || t.Fields != 0):
		fields, precision := allFields, anyPrecision
		if t.Fields != 0 {
			fields = t.Fields
		}
		if t.Scaled {
			precision = t.Scale
		}
		return int32(fields<<16 | precision)
	case t.Scaled:
		return int32(t.Scale)
	}
	return -1
}

var fixedSizes = [len(kinds)]int16{
	Bool: 1, Int2: 2, Int4: 4, Int8: 8, Float4: 4, Float8: 8, UUID: 16,
	Date: 4, Time: 8, TimeTZ: 12, Timestamp: 8, TimestampTZ: 8, Interval: 16,
}

// Size is the length in bytes of the type's binary format, or -1 when that varies.
func (t Type) Size() int16 {
	if t.Array || fixedSizes[t.Kind] == 0 {
		return -1
	}
	return fixedSizes[t.Kind]
}

var builtInOthers = regexp.MustCompile(`^(pg_catalog\.)?(tsvector|tsquery|xml|money|macaddr8?|point|line|lseg|box|path|polygon|circle|oid|name|pg_lsn|jsonpath|` +
	`(int4|int8|num|ts|tstz|date)(multi)?range|(bit|varbit|bit varying)(\(\d+\))?)$`)

// IsBuiltIn reports whether every PostgreSQL has a type of kind Other.
func (t Type) IsBuiltIn() bool { return builtInOthers.MatchString(t.Name) }
