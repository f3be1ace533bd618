package catalog

import (
	"hash/fnv"
	"strconv"
	"strings"

	"copyfan/targets"
	"copyfan/targets/value"
)

const systemSchema = "pg_catalog"

var (
	oidType, nameType, charType = value.CatalogOID, value.CatalogName, value.CatalogChar

	textType  = value.Type{Kind: value.Text}
	boolType  = value.Type{Kind: value.Bool}
	intType   = value.Type{Kind: value.Int4}
	shortType = value.Type{Kind: value.Int2}
)

// subject is what one row of a relation is about. Only the relation's own parts are set.
type subject struct {
	schema   string
	table    string
	visible  bool // the bare name means this table, or the schema is searched
	column   targets.Column
	position int
	typ      pgType
}

// scope says what a relation has a row for.
type scope uint8

const (
	perType scope = iota
	perSchema
	perTable
	perColumn
	nothing
)

// role marks the fields by which a query can say which tables it means.
type role uint8

const (
	plain role = iota
	tableName
	tableOID
	schemaName
	schemaOID
	visibility
)

type field struct {
	typ  value.Type
	role role
	get  func(subject) string
}

type relation struct {
	scope  scope
	fields map[string]field
}

func constant(t value.Type, text string) field {
	return field{typ: t, get: func(subject) string { return text }}
}

var (
	tableNameField  = field{nameType, tableName, func(s subject) string { return s.table }}
	tableOIDField   = field{oidType, tableOID, func(s subject) string { return oidOf(s.schema, s.table) }}
	schemaNameField = field{nameType, schemaName, func(s subject) string { return s.schema }}
	schemaOIDField  = field{oidType, schemaOID, func(s subject) string { return oidOf(s.schema, "") }}
	visibleField    = field{boolType, visibility, func(s subject) string { return truth(s.visible) }}
	columnNameField = field{nameType, plain, func(s subject) string { return s.column.Name }}
	spelledField    = field{textType, plain, func(s subject) string { return s.typ.spelled }}
	typeOIDField    = field{oidType, plain, func(s subject) string { return number(s.typ.oid) }}
	typeNameField   = field{nameType, plain, func(s subject) string { return s.typ.name }}
)

// relations holds the fields whose values copyfan knows. A query for any other is refused.
var relations = map[string]relation{
	"pg_namespace": {perSchema, map[string]field{
		"oid": schemaOIDField, "nspname": schemaNameField,
		"nspname=any(current_schemas(true))": visibleField,
	}},
	"pg_class": {perTable, map[string]field{
		"oid": tableOIDField, "relname": tableNameField, "relnamespace": schemaOIDField, "relkind": constant(charType, "r"),
		"relpersistence":           {charType, plain, persistence},
		"pg_table_is_visible(oid)": visibleField,
	}},
	"pg_tables": {perTable, map[string]field{"schemaname": schemaNameField, "tablename": tableNameField}},
	"information_schema.tables": {perTable, map[string]field{
		"table_schema": schemaNameField, "table_name": tableNameField, "table_type": constant(value.Type{Kind: value.Varchar}, "BASE TABLE"),
	}},
	"pg_attribute": {perColumn, map[string]field{
		"attrelid": tableOIDField, "attname": columnNameField, "atttypid": typeOIDField, "attisdropped": constant(boolType, "f"),
		"attnum":     {shortType, plain, func(s subject) string { return number(s.position) }},
		"atttypmod":  {intType, plain, func(s subject) string { return number(s.column.Type.Typmod()) }},
		"attnotnull": {boolType, plain, func(s subject) string { return truth(s.column.NotNull) }},
	}},
	"information_schema.columns": {perColumn, map[string]field{
		"table_schema": schemaNameField, "table_name": tableNameField, "column_name": columnNameField, "udt_name": typeNameField,
		"ordinal_position": {intType, plain, func(s subject) string { return number(s.position) }},
		"data_type":        {value.Type{Kind: value.Varchar}, plain, dataType},
		"is_nullable":      {value.Type{Kind: value.Varchar}, plain, isNullable},
	}},
	"pg_type": {perType, map[string]field{
		"oid": typeOIDField, "typname": typeNameField, "oid::regtype::text": spelledField,
		"typnamespace": constant(oidType, oidOf(systemSchema, "")), "typdelim": constant(charType, ","),
		"typrelid": constant(oidType, "0"), "typbasetype": constant(oidType, "0"), "typnotnull": constant(boolType, "f"),
		"typinput=array_in": {boolType, plain, func(s subject) string { return truth(s.typ.element != 0) }},
		"typtype":           {charType, plain, func(s subject) string { return s.typ.kind() }},
		"typcategory":       {charType, plain, func(s subject) string { return s.typ.category }},
		"typelem":           {oidType, plain, func(s subject) string { return number(s.typ.element) }},
		"typarray":          {oidType, plain, func(s subject) string { return number(s.typ.array) }},
	}},
	"pg_enum": {nothing, map[string]field{
		"enumtypid": {typ: oidType}, "enumlabel": {typ: nameType}, "enumsortorder": {typ: value.Type{Kind: value.Float4}},
	}},
}

func persistence(s subject) string {
	if s.schema == "pg_temp" {
		return "t"
	}
	return "p"
}

func dataType(s subject) string {
	if s.typ.element != 0 {
		return "ARRAY"
	}
	return s.typ.spelled
}

func isNullable(s subject) string {
	if s.column.NotNull {
		return "NO"
	}
	return "YES"
}

func truth(b bool) string { return strconv.FormatBool(b)[:1] }

// oidOf gives a schema or a table the same OID in every query, above those of the types.
func oidOf(schema, table string) string {
	if schema == systemSchema && table == "" {
		return "11"
	}
	h := fnv.New32a()
	_, _ = h.Write([]byte(strings.Join([]string{schema, table}, "\x00")))
	return number(h.Sum32()>>2 | 1<<30)
}
