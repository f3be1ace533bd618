package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext"
)

// Describe implements targets.Target. It takes one round trip when the name matches exactly, and the table is as it last was.
func (t *Target) Describe(ctx context.Context, name targets.Name) (*targets.Table, error) {
	if refusal := cmp.Or(checkName(name.Schema), checkName(name.Table)); refusal != nil {
		return nil, pgerr.From(missingTable(name)).WithHint("%s", pgerr.From(refusal).Hint)
	}
	s, err := t.openSession(ctx)
	if err != nil {
		return nil, err
	}
	defer s.release()
	table, err := t.describe(ctx, s, name)
	if !pgerr.Is(err, pgerr.UndefinedTable) {
		return table, err
	}
	spellings, listErr := sqltext.Names(ctx, s.conn, fmt.Sprintf(
		"SELECT table_name FROM information_schema.tables WHERE table_schema = %s AND CAST(LOWER(table_name) AS BINARY) = CAST(LOWER(%s) AS BINARY)",
		plain.Text(cmp.Or(name.Schema, t.database)), plain.Text(name.Table)))
	switch {
	case listErr != nil:
		return nil, translate(listErr)
	case len(spellings) > 1:
		return nil, pgerr.From(err).WithHint("MySQL has %q. Name one of them in the route's `table`.", spellings)
	case len(spellings) == 1:
		table, err = t.describe(ctx, s, targets.Name{Schema: name.Schema, Table: spellings[0].Table})
	}
	return table, err
}

// Describe implements targets.Editor. Each change has committed by itself.
func (x *tx) Describe(ctx context.Context, name targets.Name) (*targets.Table, error) {
	return x.target.Describe(ctx, name)
}

// describe reads triggers and other tables' foreign keys each time, since they are no part of the table's definition.
func (t *Target) describe(ctx context.Context, s session, name targets.Name) (*targets.Table, error) {
	seen, err := t.glance(ctx, s, name)
	if err != nil {
		return nil, translate(err)
	}
	l, err := t.layoutAs(ctx, s, name, seen.definition)
	if err != nil {
		return nil, err
	}
	table := l.table
	table.Triggered = seen.triggered
	for _, r := range seen.referrers {
		t.addReferrer(&table, r)
	}
	return &table, nil
}

// layoutAs reads information_schema, which costs more than a small load, only when the table's definition has changed.
func (t *Target) layoutAs(ctx context.Context, s session, name targets.Name, shown string) (*layout, error) {
	definition := withoutNextNumber(shown)
	l, err := t.catalog.Get(name)
	if err == nil && definition != "" && l.definition == definition && l.server == *s.server {
		return l, nil
	}
	if l, err = t.readLayout(ctx, s, name); err != nil {
		return nil, translate(err)
	}
	// A table that changed meanwhile may have been read in either state.
	if after, err := s.showCreate(ctx, name); err == nil && withoutNextNumber(after) == definition {
		l.definition = definition
	}
	t.catalog.Put(name, l)
	return l, nil
}

func (s session) showCreate(ctx context.Context, name targets.Name) (shown string, err error) {
	err = s.conn.QueryRowContext(ctx, "SHOW CREATE TABLE "+plain.Table(name)).Scan(new(string), &shown)
	return shown, err
}

// checkName refuses a name that no MySQL table can have. A schema and a table of PostgreSQL's can add up to one.
func checkName(name string) error {
	const maxNameChars = 64
	if utf8.RuneCountInString(name) <= maxNameChars && !strings.HasSuffix(name, " ") && !hasAstral([]byte(name)) {
		return nil
	}
	return pgerr.New(pgerr.InvalidName, "MySQL cannot name a table %q", name).
		WithHint("A MySQL name has at most %d characters, none above U+FFFF, and no space at its end. "+
			"Give this table a route of its own, with another name in `table`.", maxNameChars)
}

func missingTable(name targets.Name) error {
	return pgerr.New(pgerr.UndefinedTable, "relation %q does not exist", name)
}

// nextNumber is the one part of a definition that a load changes.
var nextNumber = regexp.MustCompile(`(\n\) ENGINE=\w+) AUTO_INCREMENT=(\d+)`)

func withoutNextNumber(shown string) string { return nextNumber.ReplaceAllString(shown, "$1") }

// outline is what is read of a table each time.
type outline struct {
	referrers []targets.Referrer
	triggered bool // MySQL shows a trigger only to a user with the TRIGGER privilege
	// definition is empty for a view, a missing table, and one on which the user has only some columns.
	definition string
}

// sameReferencedTable keeps MariaDB from matching a name that differs in case, where that is another table.
const sameReferencedTable = "CAST(referenced_table_name AS BINARY) IN (%[2]s, IF(@@lower_case_table_names, LOWER(%[2]s), NULL))"

func (t *Target) glance(ctx context.Context, s session, name targets.Name) (seen outline, err error) {
	query := "SELECT constraint_schema, table_name, " + cascades + ` FROM information_schema.referential_constraints
		WHERE unique_constraint_catalog = 'def' AND unique_constraint_schema = %[1]s AND referenced_table_name = %[2]s`
	if s.mariaDB {
		// MariaDB opens every table that it looks in, so other databases wait until rows are deleted.
		query += " AND constraint_schema = %[1]s AND " + sameReferencedTable
	}
	if name.Table == targets.FactsTable { // which is often described, and which nothing refers to
		query += " LIMIT 0"
	}
	query += `; SELECT count(*) > 0 FROM information_schema.triggers
		WHERE event_object_schema = %[1]s AND event_object_table = %[2]s AND event_manipulation = 'INSERT'`
	rows, err := s.conn.QueryContext(ctx, fmt.Sprintf(query+"; SHOW CREATE TABLE %[3]s",
		plain.Text(cmp.Or(name.Schema, t.database)), plain.Text(name.Table), plain.Table(name)))
	if err != nil {
		return seen, err
	}
	defer func() { _ = rows.Close() }()
	var r targets.Referrer
	err = sqltext.EachRow(rows, func() error { seen.referrers = append(seen.referrers, r); return nil }, &r.Table.Schema, &r.Table.Table, &r.Cascades)
	if err == nil && rows.NextResultSet() {
		err = sqltext.EachRow(rows, func() error { return nil }, &seen.triggered)
	}
	if err != nil {
		return seen, err
	}
	if rows.NextResultSet() && rows.Next() {
		_ = rows.Scan(new(sql.NullString), &seen.definition) // readLayout finds out why there is none
	}
	return seen, nil
}

func (t *Target) addReferrer(table *targets.Table, r targets.Referrer) {
	if r.Table.Schema == cmp.Or(table.Name.Schema, t.database) && r.Table.Table == table.Name.Table {
		table.SelfReferring = true
		return
	}
	r.Table = t.shortName(r.Table)
	table.Referrers = sqltext.AddReferrer(table.Referrers, r)
}

// shortName leaves out the target's own database.
func (t *Target) shortName(name targets.Name) targets.Name {
	if name.Schema == t.database {
		name.Schema = ""
	}
	return name
}

// Tables implements targets.Lister.
func (t *Target) Tables(ctx context.Context) ([]targets.Name, error) {
	names, err := sqltext.Names(ctx, t.db,
		"SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')")
	return names, translate(err)
}
