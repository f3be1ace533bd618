package upstream

import (
	"regexp"
	"strings"

	"copyfan/router"
)

// oneOf matches the names that any of the patterns, parted by white space, match whole.
func oneOf(patterns string) *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join(strings.Fields(patterns), "|") + `)$`)
}

// openCatalogs describe the schema. The others hold rows' values, passwords, other
// sessions' statements or the server's configuration.
var openCatalogs = oneOf(`
	pg_catalog\.pg_(aggregate|am|amop|amproc|attrdef|attribute|cast|class|collation|constraint|conversion|database|depend)
	pg_catalog\.pg_(description|enum|extension|foreign_table|index|indexes|inherits|language|matviews|namespace|opclass)
	pg_catalog\.pg_(operator|opfamily|partitioned_table|policy|policies|proc|publication|publication_namespace|publication_rel)
	pg_catalog\.pg_(range|rewrite|roles|rules|sequence|shdescription|statistic_ext|tables|tablespace|trigger|type|views)
	pg_catalog\.pg_(timezone_names|timezone_abbrevs|ts_config|ts_dict|user)
	information_schema\.(attributes|check_constraints|collations|columns|constraint_column_usage|constraint_table_usage|domains)
	information_schema\.(element_types|key_column_usage|parameters|referential_constraints|routines|schemata|sequences)
	information_schema\.(table_constraints|tables|triggers|views)`)

// openFunctions are the functions, beside the immutable ones, that need no rights: they
// compute a value, tell the time, or describe the schema.
var openFunctions = oneOf(`
	age clock_timestamp date date_\w+ extract isfinite justify_\w+ make_\w+ now overlaps statement_timestamp time timeofday
	timestamp timestamptz timetz timezone to_char to_date to_number to_timestamp transaction_timestamp generate_series
	array_to_json array_to_string concat concat_ws convert convert_from convert_to format length money name numeric text
	quote_\w+ enum_(first|last|range) int[248] jsonb?_\w+ row_to_json to_jsonb? to_tsvector \w*to_tsquery ts_headline
	xml xml_is_well_formed\w* random random_normal gen_random_uuid uuidv[47] uuid_generate_v[14] pg_sleep regclass
	col_description obj_description shobj_description format_type oidvectortypes to_reg\w+ has_\w+_privilege pg_has_role
	current_database current_schemas? current_user session_user version getdatabaseencoding
	pg_get_(constraintdef|expr|functiondef|function_\w+|indexdef|keywords|partkeydef|partition_constraintdef|ruledef)
	pg_get_(serial_sequence|statisticsobjdef\w*|triggerdef|userbyid|viewdef) pg_\w+_is_visible pg_typeof pg_collation_for
	pg_(char_to_encoding|client_encoding|encoding_to_char|column_size|input_is_valid|input_error_info|is_in_recovery)
	pg_(my_temp_schema|is_other_temp_schema|options_to_table|partition_ancestors|partition_tree|relation_is_publishable)
	pg_(relation|table|indexes|total_relation)_size pg_size_pretty pg_advisory_unlock_all _pg_expandarray`)

// namingFunctions are open when a constant names their object, which is then checked.
var namingFunctions = oneOf(`nextval setval currval current_setting`)

// dynamicFunctions run a query, or read a table, that only their arguments name.
var dynamicFunctions = oneOf(`(query|table|schema|database|cursor)_to_xml\w* ts_stat ts_rewrite dblink\w* crosstab\d? connectby xpath_table`)

// isSystem reports whether a relation is PostgreSQL's own, or an extension's view of the server.
func isSystem(schema, name string) bool {
	return router.IsSystemSchema(schema) || strings.HasPrefix(name, "pg_")
}
