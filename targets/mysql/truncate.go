package mysql

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext"
)

// MySQL's own TRUNCATE commits, so a DELETE stands in for it. That leaves four things to do here:
// keep it from running triggers and from cascading, take turns with other refreshes, and pass over keys among the emptied tables.

func (x *tx) truncate(ctx context.Context, table *targets.Table) (int64, error) {
	name, referrers := table.Name, table.Referrers
	if err := x.refuseTriggers(ctx, name); err != nil {
		return 0, err
	}
	if table.NoRollback {
		return x.empty(ctx, name)
	}
	if err := x.refuseHiddenTables(ctx, name); err != nil {
		return 0, err
	}
	if err := x.takeTurn(ctx, name); err != nil {
		return 0, err
	}
	var total int64
	for range mostPasses {
		n, err := x.deleteAll(ctx, name, referrers)
		if total += n; err != nil || n == 0 {
			return total, err
		}
		if left, err := x.number(ctx, "SELECT EXISTS (SELECT 1 FROM "+plain.Table(name)+")"); err != nil || left == 0 {
			return total, err
		}
	}
	return total, nil
}

// A DELETE waits for a load that it runs into and removes its rows, but for those that the load has since put
// behind it. Another pass takes these. mostPasses keeps a steady flow of new rows from making that endless.
const mostPasses = 4

func (x *tx) deleteAll(ctx context.Context, name targets.Name, referrers []targets.Referrer) (int64, error) {
	n, err := x.empty(ctx, name)
	if !heldByOwnRows(err, append(slices.Clip(referrers), targets.Referrer{Table: name})) {
		return n, err
	}
	if err := x.refuseUnseenReferrers(ctx, name, "TRUE"); err != nil {
		return 0, err
	}
	if _, err = x.exec(ctx, "SET foreign_key_checks = 0"); err == nil {
		n, err = x.empty(ctx, name)
	}
	return n, cmp.Or(err, x.restoreChecks(ctx))
}

// refuseTriggers stops a DELETE that would set one off, since MySQL has no way to turn it off.
func (x *tx) refuseTriggers(ctx context.Context, name targets.Name) error {
	triggered, err := x.number(ctx, fmt.Sprintf(`SELECT EXISTS (SELECT 1 FROM information_schema.triggers WHERE event_object_schema = %s
		AND event_object_table = %s AND event_manipulation = 'DELETE') AND EXISTS (SELECT 1 FROM %s)`,
		plain.Text(cmp.Or(name.Schema, x.target.database)), plain.Text(name.Table), plain.Table(name)))
	if triggered > 0 {
		return triggerRefused(name)
	}
	return err
}

func triggerRefused(name targets.Name) error {
	return unsupported("cannot truncate table %q without running its delete triggers", name).WithHint("Use DELETE FROM, which runs them.")
}

// empty deletes every row. A trigger that MySQL hides from the user shows by its own writes, which the rollback takes back.
func (x *tx) empty(ctx context.Context, name targets.Name) (int64, error) {
	before, err := x.writes(ctx)
	if err != nil {
		return 0, err
	}
	n, err := x.exec(ctx, "DELETE FROM "+plain.Table(name))
	if err != nil || n == 0 {
		return n, err
	}
	after, err := x.writes(ctx)
	if after > before+1 {
		return 0, triggerRefused(name)
	}
	return n, err
}

// writes counts the session's statements that write, with those of triggers.
func (x *tx) writes(ctx context.Context) (total int64, _ error) {
	var count int64
	err := x.run(ctx, func(ctx context.Context) error {
		query := "SHOW SESSION STATUS WHERE variable_name REGEXP '^Com_(insert|replace|update|delete)'"
		return sqltext.Each(ctx, x.conn, query, func() error { total += count; return nil }, new(string), &count)
	})
	return total, err
}

// heldByOwnRows reports whether a DELETE failed on a key from a table that is emptied too: MySQL checks
// row by row, and follows a cascade only 15 rows deep.
func heldByOwnRows(err error, emptied []targets.Referrer) bool {
	switch errorNumber(err) {
	case errHasChildren:
		return slices.ContainsFunc(emptied, func(r targets.Referrer) bool {
			return strings.Contains(err.Error(), "."+plain.Ident(r.Table.Table)+", CONSTRAINT ")
		})
	case errCascadeTooDeep:
		return true
	case errFromEngine:
		return strings.Contains(err.Error(), "error 193 ") // MariaDB's errCascadeTooDeep
	}
	return false
}

// takeTurn waits for another transaction that has emptied the table. A DELETE alone
// would miss the rows that the other has yet to write, and both loads would stay.
func (x *tx) takeTurn(ctx context.Context, name targets.Name) error {
	key := sha256.Sum256([]byte(strings.ToLower(cmp.Or(name.Schema, x.target.database) + "." + name.Table)))
	x.holdsTurns = true
	got, err := x.number(ctx, fmt.Sprintf("SELECT COALESCE(GET_LOCK('copyfan:%x', @@lock_wait_timeout), 0)", key[:24]))
	if err == nil && got != 1 {
		return pgerr.New(pgerr.LockNotAvailable, "another transaction has emptied table %q, and has not ended", name).WithClass(pgerr.Retry)
	}
	return err
}

// refuseHiddenTables makes sure that the catalog has shown every foreign key in the table's database.
// Only a user with a grant on the whole database is told that a table is missing from it.
func (x *tx) refuseHiddenTables(ctx context.Context, name targets.Name) error {
	absent := plain.Table(targets.Name{Schema: name.Schema, Table: "copyfan_no_such_table"})
	privilege, trial := "SELECT", "SELECT 1 FROM "+absent+" LIMIT 0"
	if x.mariaDB { // where SELECT does not show a table's keys
		privilege, trial = "INSERT", "INSERT INTO "+absent+" SELECT 1 LIMIT 0"
	}
	_, err := x.exec(ctx, trial)
	switch {
	case pgerr.Is(err, pgerr.UndefinedTable):
		return nil
	case pgerr.Is(err, pgerr.InsufficientPrivilege):
		return pgerr.New(pgerr.InsufficientPrivilege, "cannot truncate table %q: it could cascade to tables that MySQL hides from this user", name).
			WithHint("Grant %s on %s.*, or use DELETE, which may cascade.", privilege, cmp.Or(name.Schema, x.target.database))
	}
	return err
}

// cascades picks the rows of referential_constraints whose table changes when a parent row is deleted.
const cascades = "delete_rule NOT IN ('RESTRICT', 'NO ACTION')"

// refuseUnseenReferrers looks in the databases that Describe leaves out on MariaDB, since
// emptying a table must not change one that the client knows nothing of.
func (x *tx) refuseUnseenReferrers(ctx context.Context, name targets.Name, filter string) error {
	if !x.mariaDB {
		return nil
	}
	n, err := x.number(ctx, fmt.Sprintf(`SELECT count(*) FROM information_schema.referential_constraints
		WHERE constraint_schema NOT IN (%[1]s, 'information_schema', 'performance_schema', 'mysql', 'sys')
		AND unique_constraint_schema = %[1]s AND referenced_table_name = %[2]s AND %[3]s`,
		plain.Text(cmp.Or(name.Schema, x.target.database)), plain.Text(name.Table), filter))
	if n > 0 {
		return unsupported("cannot empty table %q: a table in another database has a foreign key to it", name)
	}
	return err
}
