package redshift

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"copyfan/conformance/standin/front"
)

// lacking is PostgreSQL's syntax that Redshift does not have.
var lacking = []string{
	"on conflict", "returning", "overriding", "distinct on", "for update", "filter (", "lateral", "unnest (", "is distinct from",
	"create index", "create unique index", "create sequence", "create type", "create domain", "create trigger", "on commit",
	"set default", "drop default", "set not null", "drop not null", "restart", "mode", "nowait",
	"ctid", "setval", "nextval", "gen_random_uuid", "decode (", "pg_advisory_lock", "pg_advisory_xact_lock", "default values",
	"pg_table_is_visible",
}

// leaderOnly are functions that cannot share a query with a table of the compute nodes.
var leaderOnly = []string{"current_schema", "current_schemas", "has_table_privilege", "has_schema_privilege"}

// distributed reports whether a query reads more than the catalog.
func distributed(ts tokens) bool {
	for i := 1; i < len(ts); i++ {
		if (ts[i-1] == "from" || ts[i-1] == "join") && ts[i] != "(" && !strings.HasPrefix(ts[i], "pg_") {
			return true
		}
	}
	return false
}

var commands = []string{
	"select", "with", "insert", "update", "delete", "copy", "create", "alter", "drop", "truncate", "comment", "lock",
	"begin", "start", "commit", "end", "rollback", "abort", "set", "show", "analyze", "vacuum", "grant", "revoke",
	"reset", "explain", "(", // as in (SELECT … UNION SELECT …) INTERSECT …
}

var settings = []string{"datestyle", "timezone", "extra_float_digits", "statement_timeout", "application_name"}

type session struct {
	*front.Session
	server *Server

	keepCase   bool // enable_case_sensitive_identifier
	parsesCase bool // what that was when the query arrived
	beganCase  bool // and when the transaction began
	copied     bool // in this transaction
	lastCount  int64
}

func (s *session) handle(sql string) error {
	ts := tokenize(sql, s.parsesCase)
	if len(ts) == 0 {
		return syntaxError(sql)
	}
	word := strings.ToUpper(ts[0])
	s.copied = s.copied && s.Status() != 'I'
	if s.Status() == 'I' {
		s.beganCase = s.keepCase
	} else if word == "ROLLBACK" {
		s.keepCase = s.beganCase
	}
	if slices.Contains(ts, "svv_columns") {
		word = "SVV_COLUMNS"
	}
	fault, copying := s.server.arrive(word, word != "COMMIT" || s.copied)
	switch fault {
	case CatalogRace:
		return front.Errorf("42P01", "Relation with OID 104203 does not exist")
	case CutBefore:
		return front.ErrHangUp
	case Conflict:
		if word == "COMMIT" {
			_, _ = s.Exec("ROLLBACK") // as a commit that fails does
		}
		return conflict()
	default:
	}
	if err := s.vet(ts); err != nil {
		return err
	}
	var err error
	if word == "COPY" {
		err = s.copy(ts[1:], copying, fault == LoseRow)
	} else {
		err = s.run(ts)
	}
	if fault == CutAfter {
		return front.ErrHangUp // before the reply is flushed
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == "40001" {
		return conflict()
	}
	return err
}

func conflict() error {
	e := front.Errorf("XX000", "1023")
	e.Detail = "Serializable isolation violation on table - 100, transactions forming the cycle are: 1, 2"
	return e
}

func syntaxError(near string) error {
	return front.Errorf("42601", "syntax error at or near %q", near)
}

func (s *session) vet(ts tokens) error {
	if !slices.Contains(commands, ts[0]) {
		return syntaxError(ts[0])
	}
	for _, phrase := range lacking {
		if ts.index(phrase) >= 0 {
			return syntaxError(phrase)
		}
	}
	if slices.ContainsFunc(leaderOnly, func(name string) bool { return slices.Contains(ts, name) }) && distributed(ts) {
		return front.Errorf("0A000", "Specified types or functions (one per INFO message) not supported on Redshift tables.")
	}
	if s.keepCase && ts[0] != "copy" && s.server.policyOn(ts) != 0 {
		return front.Errorf("0A000",
			"RLS protected relation does not support session level config on case sensitivity being different from its default value.")
	}
	for _, table := range s.server.opts.Hidden {
		if slices.Contains(ts, table) {
			return front.Errorf("42501", "permission denied for relation %s", table)
		}
	}
	return nil
}

func (s *session) run(ts tokens) error {
	if i := ts.index("pg_last_copy_count ( )"); i >= 0 {
		ts = slices.Replace(ts, i, i+3, strconv.FormatInt(s.lastCount, 10))
	}
	for i, token := range ts {
		if token == "sysdate" {
			ts[i] = "localtimestamp"
		}
	}
	switch rest := ts; {
	case rest.accept("set"):
		return s.set(rest)
	case rest.accept("reset enable_case_sensitive_identifier"):
		s.keepCase = false
		s.Reply("RESET", nil)
		return nil
	case rest.accept("explain") && s.server.policyOn(rest) == RowSecurity:
		s.Reply("EXPLAIN", []string{"QUERY PLAN"}, []string{"XN RLS SecureScan t  (cost=0.00..0.14 rows=2 width=4)"})
		return nil
	case ts.index("group by") >= 0:
		ts = s.trustKeys(ts)
	case rest.accept("create table"), rest.accept("create temp table"):
		return s.createTable(ts[:len(ts)-len(rest)], rest)
	case rest.accept("alter table"):
		if table := rest.name(); rest.accept("add primary key") {
			return s.addKey(table, rest.list())
		}
	case rest.accept("update"):
		if rest.name(); !rest.accept("set") {
			return syntaxError(rest.next()) // no alias
		}
	case rest.accept("truncate"):
		return s.truncate(ts)
	}
	return s.Forward(ts.String())
}

// trustKeys plays a planner that believes declared keys: it takes each row for a group of its own,
// if a query of one table groups by all the bare columns of a key.
func (s *session) trustKeys(ts tokens) tokens {
	by := ts.index("group by")
	var from tokens
	for i, token := range ts[:by] {
		if token == "from" {
			from = ts[i+1:]
		}
	}
	var columns []tokens
	end := by + 2
	for ; end < len(ts) && ts[end][0] == '"'; end += 2 {
		if columns = append(columns, ts[end:end+1]); end+1 == len(ts) || ts[end+1] != "," {
			break
		}
	}
	if len(columns) == 0 || len(from) == 0 || from[0][0] != '"' {
		return ts
	}
	keys, _ := s.Exec(fmt.Sprintf(`SELECT 1 FROM redshift.pg_constraint WHERE conrelid = to_regclass(%s)
		AND conkey <@ ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = conrelid AND attname = ANY (%s))`,
		constant(from.name()), columnNames(columns))) // the query itself then fails too
	if len(keys) == 0 {
		return ts
	}
	return slices.Insert(ts, by+2, "ctid", ",")
}

func (s *session) set(ts tokens) error {
	if len(ts) > 1 && ts[1] == "." {
		// A context variable. The stand-in's query history shows the transaction's last one.
		return s.Forward("SET LOCAL application_name = " + constant("SET "+ts.name()))
	}
	name, _, to := ts.next(), ts.next(), ts.String()
	switch {
	case name == "enable_case_sensitive_identifier":
		s.keepCase = to == "true" || to == "on"
		s.Reply("SET", nil)
		return nil
	case !slices.Contains(settings, name):
		return front.Errorf("42704", "unrecognized configuration parameter %q", name)
	case name == "extra_float_digits" && to == "3":
		return front.Errorf("22023", `3 is outside the valid range for parameter "extra_float_digits" (-15 .. 2)`)
	}
	return s.Forward("set " + name + " to " + to)
}

// truncate commits the transaction that it is in.
func (s *session) truncate(ts tokens) error {
	inside := s.Status() != 'I'
	err := s.Forward(ts.String())
	if err == nil && inside {
		_, err = s.Exec("COMMIT; BEGIN")
	}
	return err
}
