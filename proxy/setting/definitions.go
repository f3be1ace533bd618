package setting

import (
	"cmp"
	"slices"
	"strings"

	"copyfan/router"
	"copyfan/targets"
)

// ServerVersion is the PostgreSQL whose behaviour copyfan follows. Clients parse the number.
const ServerVersion = "18.0 (copyfan)"

// Reported are the settings whose changes a client is told of.
var Reported = []string{
	"application_name", "client_encoding", "datestyle", "default_transaction_read_only", "in_hot_standby",
	"integer_datetimes", "intervalstyle", "is_superuser", "scram_iterations", "search_path", "server_encoding",
	"server_version", "session_authorization", "standard_conforming_strings", "timezone",
}

type definition struct {
	spelling string // where it is not the lower-case name
	initial  string
	apply    applier // nil only stores the text
}

// An applier checks a value, records its meaning in v, and returns it as SHOW prints it.
type applier func(v *Values, c change) (string, error)

type change struct{ name, text string }

const serializable, repeatableRead, readCommitted = "serializable", "repeatable read", "read committed"

var isolationLevels = []string{serializable, repeatableRead, readCommitted, "read uncommitted"}

var definitions = map[string]definition{
	"copyfan.dry_run": {initial: "off", apply: boolean(func(v *Values, on bool) { v.DryRun = on })},
	"copyfan.on_conflict": {apply: oneOf(func(v *Values, word string) { v.OnConflict = targets.Conflict(word) },
		"", string(targets.ConflictError), string(targets.ConflictSkip), string(targets.ConflictUpdate))},
	"copyfan.commit": {apply: oneOf(func(v *Values, word string) { v.Commit = router.Commit(word) },
		"", string(router.Atomic), string(router.Stream))},
	"copyfan.verify": {apply: oneOf(func(v *Values, word string) { v.Verify = targets.Verify(word) },
		"", string(targets.VerifyOff), string(targets.VerifyCount), string(targets.VerifyFull))},
	"copyfan.skip_repeats": {apply: oneOf(func(v *Values, word string) { v.SkipRepeats = word }, "", "on", "off")},
	"copyfan.origin":       {apply: applyOrigin},

	"client_encoding":             {initial: "UTF8", apply: applyEncoding},
	"datestyle":                   {spelling: "DateStyle", initial: "ISO, MDY", apply: applyDateStyle},
	"timezone":                    {spelling: "TimeZone", initial: "UTC", apply: applyTimeZone},
	"search_path":                 {initial: `"$user", public`, apply: applySearchPath},
	"standard_conforming_strings": {initial: "on", apply: boolean(func(v *Values, on bool) { v.BackslashEscapes = !on })},
	"intervalstyle": {spelling: "IntervalStyle", initial: "postgres", apply: oneOf(
		func(v *Values, word string) { v.Format.SQLStandardIntervals = word == "sql_standard" },
		"postgres", "postgres_verbose", "sql_standard", "iso_8601")},
	"client_min_messages": {initial: "notice", apply: oneOf(
		func(v *Values, word string) {
			v.HideNotices, v.HideWarnings = word == "warning" || word == "error", word == "error"
		},
		"debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "notice", "warning", "error")},

	"transaction_read_only":          {apply: boolean(func(v *Values, on bool) { v.ReadOnly = on })},
	"default_transaction_read_only":  {initial: "off", apply: boolean(func(v *Values, on bool) { v.DefaultReadOnly = on })},
	"transaction_isolation":          {apply: oneOf(func(v *Values, word string) { v.Isolation = word }, isolationLevels...)},
	"default_transaction_isolation":  {initial: readCommitted, apply: oneOf(func(v *Values, word string) { v.DefaultIsolation = word }, isolationLevels...)},
	"transaction_deferrable":         {apply: boolean(nil)},
	"default_transaction_deferrable": {initial: "off", apply: boolean(nil)},
	"session_replication_role":       {initial: "origin", apply: oneOf(nil, "origin", "replica", "local")},
	"session_authorization":          {apply: applyAuthorization},
	"role":                           {initial: "none"},

	// These would change what values mean, and copyfan has only the usual meaning.
	"array_nulls":            {initial: "on", apply: only("on", "true", "yes", "1")},
	"bytea_output":           {initial: "hex", apply: only("hex")},
	"timezone_abbreviations": {initial: "Default", apply: only("Default")},
	"transform_null_equals":  {initial: "off", apply: only("off", "false", "no", "0")},

	"server_version":        {initial: ServerVersion, apply: fixed},
	"server_version_num":    {initial: "180000", apply: fixed},
	"server_encoding":       {initial: "UTF8", apply: fixed},
	"integer_datetimes":     {initial: "on", apply: fixed},
	"in_hot_standby":        {initial: "off", apply: fixed},
	"is_superuser":          {initial: "off", apply: fixed},
	"max_identifier_length": {initial: "63", apply: fixed},
	"max_index_keys":        {initial: "32", apply: fixed},

	"application_name":                    {apply: applyApplicationName},
	"scram_iterations":                    {initial: "4096"},
	"extra_float_digits":                  {initial: "1"},
	"statement_timeout":                   {initial: "0"},
	"lock_timeout":                        {initial: "0"},
	"transaction_timeout":                 {initial: "0"},
	"idle_session_timeout":                {initial: "0"},
	"idle_in_transaction_session_timeout": {initial: "0"},
	"synchronous_commit":                  {initial: "on"},
	"row_security":                        {initial: "on"},
	"check_function_bodies":               {initial: "on"},
	"xmloption":                           {initial: "content"},
	"default_table_access_method":         {initial: "heap"},
	"work_mem":                            {initial: "4MB"},
	"maintenance_work_mem":                {initial: "64MB"},
}

// PostgreSQL's other settings tune its planner, memory and logs, and are only stored.
// A name that is none of these is an error, as it may be a typo for one that matters.
var (
	storedNames = strings.Fields(`backslash_quote commit_delay commit_siblings constraint_exclusion cursor_tuple_fraction
		deadlock_timeout default_statistics_target default_tablespace default_text_search_config default_toast_compression
		default_with_oids escape_string_warning from_collapse_limit hash_mem_multiplier join_collapse_limit
		password_encryption plan_cache_mode quote_all_identifiers random_page_cost restrict_nonsystem_relation_kind seed
		seq_page_cost ssl_renegotiation_limit synchronize_seqscans xmlbinary client_connection_check_interval`)
	storedPrefixes = strings.Fields(`cpu_ debug_ effective_ enable_ geqo gin_ jit lc_ log_ maintenance_ max_parallel_
		min_parallel_ parallel_ tcp_ temp_ track_ vacuum_ wal_`)
)

// lookup takes a lower-case name.
func lookup(name string) (definition, bool) {
	def, known := definitions[name]
	def.spelling = cmp.Or(def.spelling, name)
	return def, known || slices.Contains(storedNames, name) ||
		slices.ContainsFunc(storedPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
