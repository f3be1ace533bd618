package postgres

import (
	"context"
	"fmt"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
)

// refreshLocks is the first half of the advisory locks by which refreshes take turns: "cfan".
const refreshLocks = 0x6366616e

// truncateQuery waits for another transaction that has emptied the table, since a DELETE alone would miss its
// new rows. It tells whether triggers, rules or policies make DELETE differ from TRUNCATE, and whether that is allowed.
const truncateQuery = `WITH RECURSIVE family(oid) AS (
		SELECT %[1]s::regclass::oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = family.oid)
	SELECT c.relkind,
		row_security_active(c.oid) OR EXISTS (SELECT FROM pg_catalog.pg_rewrite WHERE ev_class = c.oid AND ev_type = '4')
			OR EXISTS (SELECT FROM pg_catalog.pg_trigger JOIN family ON tgrelid = family.oid WHERE ` + userTrigger + ` AND tgtype & (8 | 32) <> 0),
		has_table_privilege(c.oid, 'TRUNCATE'), pg_advisory_xact_lock(%[2]d, c.oid::int)
	FROM pg_catalog.pg_class c WHERE c.oid = %[1]s::regclass`

// Delete implements targets.Tx. A TRUNCATE goes as DELETE wherever that does the same, so that readers need not wait.
func (t *tx) Delete(ctx context.Context, q targets.Query) (int64, error) {
	if !q.Truncate {
		return t.Tx.Delete(ctx, q)
	}
	return t.truncate(ctx, q.Table)
}

func (t *tx) truncate(ctx context.Context, table *targets.Table) (int64, error) {
	name := pgfamily.SQL.Table(table.Name)
	results, err := t.Exec(ctx, fmt.Sprintf(truncateQuery, pgfamily.Quote(name), refreshLocks))
	if err != nil {
		return 0, err
	}
	row := results[0].Rows[0]
	switch kind, differs, allowed := row[0], row[1] == "t", row[2] == "t"; {
	case kind == "v" || kind == "m":
		return 0, pgerr.New(pgerr.WrongObjectType, "%q is not a table", table.Name.Table)
	case !differs:
		return t.Modify(ctx, "DELETE FROM "+name)
	case allowed && len(table.Referrers) == 0: // tables with keys to it would have to be in the same statement
		return 0, t.do(ctx, "TRUNCATE "+name)
	}
	left, err := pgfamily.Number(ctx, t, fmt.Sprintf("SELECT (row_security_active(%s) OR EXISTS (SELECT FROM %s))::int", pgfamily.Quote(name), name))
	if err != nil || left == 0 {
		return 0, err
	}
	return 0, pgerr.New(pgerr.FeatureNotSupported, "cannot truncate table %q, which has a trigger, rule or policy, by deleting its rows", table.Name.Table).
		WithHint("Use DELETE FROM, which is subject to those. TRUNCATE works if the user has that privilege, and no other table refers to this one.")
}
