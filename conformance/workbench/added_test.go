package workbench

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// additions decide which rows the table `added` stores. Each is a statement in a kind of target, and one that takes it back.
var additions = map[string][][2]string{
	"postgres": {
		{"ALTER TABLE added ADD CONSTRAINT more CHECK (n > 0)", "ALTER TABLE added DROP CONSTRAINT more"},
		{"ALTER TABLE added ADD CONSTRAINT more EXCLUDE (n WITH =)", "ALTER TABLE added DROP CONSTRAINT more"},
		{"ALTER TABLE added ADD CONSTRAINT more FOREIGN KEY (n) REFERENCES added", "ALTER TABLE added DROP CONSTRAINT more"},
		{"CREATE UNIQUE INDEX more ON added (lower(code))", "DROP INDEX more"},
		{"CREATE UNIQUE INDEX more ON added (code) NULLS NOT DISTINCT", "DROP INDEX more"},
		{"CREATE RULE more AS ON DELETE TO added DO INSTEAD NOTHING", "DROP RULE more ON added"},
		{"ALTER TABLE added ALTER n SET NOT NULL", "ALTER TABLE added ALTER n DROP NOT NULL"},
		{"CREATE DOMAIN more int CHECK (VALUE > 0); ALTER TABLE added ALTER n TYPE more", "ALTER TABLE added ALTER n TYPE int"},
	},
	"dsql": {
		{"ALTER TABLE added ADD CONSTRAINT more CHECK (n > 0) NOT VALID", "ALTER TABLE added DROP CONSTRAINT more"},
		{"CREATE UNIQUE INDEX more ON added (n)", "DROP INDEX more"},
	},
	"mysql": {
		{"ALTER TABLE added ADD CONSTRAINT more CHECK (n > 0)", "ALTER TABLE added DROP CONSTRAINT more"},
		{"CREATE UNIQUE INDEX more ON added (code(3))", "DROP INDEX more ON added"},
		{"CREATE UNIQUE INDEX more ON added ((n + 1))", "DROP INDEX more ON added"},
		{"CREATE TRIGGER more BEFORE UPDATE ON added FOR EACH ROW SET new.n = 1", "DROP TRIGGER more"},
		{"ALTER TABLE added ALTER n SET DEFAULT 1", "ALTER TABLE added ALTER n SET DEFAULT NULL"},
	},
	"sqlite": {
		{"ALTER TABLE added ADD more int CHECK (more > 0)", "ALTER TABLE added DROP more"},
		{"CREATE UNIQUE INDEX more ON added (code) WHERE n > 0", "DROP INDEX more"},
		{"CREATE UNIQUE INDEX more ON added (code COLLATE NOCASE)", "DROP INDEX more"},
		{"CREATE UNIQUE INDEX more ON added (lower(code), n)", "DROP INDEX more"},
	},
}

// directly runs SQL in the target itself.
func (s site) directly(t *testing.T, kind backend.Kind, statement string) {
	t.Helper()
	var err error
	switch kind.Name {
	case "mysql":
		_, err = rig.OpenMySQL(t, s.backend.URL).ExecContext(t.Context(), statement)
	case "sqlite":
		db, _ := sql.Open("sqlite3", s.backend.URL+"?_busy_timeout=60000") // it fails on first use
		defer db.Close()
		_, err = db.ExecContext(t.Context(), statement)
	default:
		err = rig.Connect(t, s.backend.URL).PgConn().Exec(t.Context(), statement).Close()
	}
	if err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}

// keepsWhatWasAdded checks that a table is not made again at the cost of a rule, which PostgreSQL would keep.
func (s site) keepsWhatWasAdded(t *testing.T, kind backend.Kind) {
	s.Psql(`CREATE TABLE added (id int PRIMARY KEY, code text UNIQUE, n int CHECK (n < 9), worth numeric UNIQUE, up int REFERENCES added);
		INSERT INTO added VALUES (1, 'a', 1)`).OK(t)
	for _, pair := range additions[kind.Name] {
		s.directly(t, kind, pair[0])
		err := rig.Connect(t, s.URL()).PgConn().Exec(t.Context(), "ALTER TABLE added ADD wider int").Close()
		if !strings.Contains(fmt.Sprint(err), "directly in target db") {
			t.Fatalf("after %s: got %v", pair[0], err)
		}
		answers(t, rig.Connect(t, s.URL()), "ALTER TABLE added DROP CONSTRAINT added_pkey CASCADE; INSERT INTO added VALUES (1, 'b', 2)", "0A000")
		s.directly(t, kind, pair[1]) // which fails if it was lost
	}
	answers(t, rig.Connect(t, s.URL()), "BEGIN; ALTER TABLE added DROP CONSTRAINT added_code_key; ALTER TABLE added ADD wider int; COMMIT", "")
	columns := []backend.Column{{Name: "code", Type: backend.Text}, {Name: "wider", Type: backend.Integer}}
	s.wantStored(t, []stored{{backend.Table{Name: "added", Columns: columns}, []string{`a|\N`}}})
}
