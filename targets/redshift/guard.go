package redshift

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/sqltext"
)

// Redshift enforces no key, so a writer takes a lock and then looks for its keys. Its one
// kind of LOCK also shuts readers out, so what is locked is an empty table that stands for
// the real one. And a transaction reads from a snapshot taken at its first query, so a lock
// taken after that shows it nothing newer: markers and versions are therefore read only on
// other connections, whose snapshots are fresh.
const (
	// lockTable is empty. Its lock is held from the look for a marker until the commit.
	lockTable = "copyfan_lock_v1"
	// versionTable counts the commits that added keys to each table, or refreshed it.
	versionTable = "copyfan_versions_v1"

	lockColumns = "unused boolean"
)

var ownTables = [...]struct{ name, columns string }{
	{targets.MarkerTable, "load_id varchar(64) NOT NULL, marker_key varchar(64) NOT NULL, note varchar(255) NOT NULL"},
	{lockTable, lockColumns},
	{versionTable, "table_name varchar(600) NOT NULL, version bigint NOT NULL"},
}

// guardOf names the table whose lock stands for that of another.
func guardOf(table string) string {
	sum := sha256.Sum256([]byte(table))
	return fmt.Sprintf("copyfan_lock_%x_v1", sum[:8])
}

func (t *Target) ensureTables(ctx context.Context) error {
	for _, table := range ownTables {
		if err := t.ensureTable(ctx, table.name, table.columns); err != nil {
			return err
		}
	}
	return nil
}

// ensureTable asks the catalog first. Reading a locked table would wait, on a
// connection that the server's deadlock detection cannot tie to the transaction.
func (t *Target) ensureTable(ctx context.Context, name, columns string) error {
	if _, known := t.haveTables.Load(name); known {
		return nil
	}
	n, err := pgfamily.Number(ctx, t.db, "SELECT count(*) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"+
		" WHERE c.relname = "+quote(name)+" AND n.nspname = current_schema()")
	if err == nil && n == 0 {
		err = t.db.EnsureTable(ctx, name, columns)
	}
	if err == nil {
		t.haveTables.Store(name, true)
	}
	return err
}

// ownError lets the next attempt create one of copyfan's tables that someone has dropped.
func (t *Target) ownError(err error) error {
	if !pgerr.Is(err, pgerr.UndefinedTable) {
		return err
	}
	t.haveTables.Clear()
	return pgerr.From(err).WithClass(pgerr.Retry)
}

// session is one run of a transaction, on one connection.
type session struct {
	*pgfamily.Tx
	done     int              // steps
	guarded  []string         // tables
	versions map[string]int64 // from before the snapshot; nil when they were not read
	lost     error            // why a heartbeat failed
}

// connect begins a session, and takes every lock that is known before anything takes the snapshot.
func (tx *transaction) connect(ctx context.Context) (err error) {
	t, s := tx.target, &session{}
	var guarded, contended []string
	for _, step := range tx.steps {
		if step.guarded {
			guarded = append(guarded, step.table)
		}
		if tx.contended && step.table != "" {
			contended = append(contended, step.table)
		}
	}
	if tx.opts.Load != "" || len(guarded) > 0 || len(tx.markers) > 0 {
		if err := t.ensureTables(ctx); err != nil {
			return err
		}
		if !tx.opts.Alone && len(tx.steps) > 0 {
			if s.versions, err = t.readVersions(ctx); err != nil {
				return err
			}
		}
	}
	if s.Tx, err = t.db.Begin(ctx, targets.TxOptions{}); err != nil {
		return err
	}
	tx.session = s
	// One order for all keeps two transactions from waiting for each other again.
	for _, table := range slices.Compact(slices.Sorted(slices.Values(guarded))) {
		if err := tx.guard(ctx, table); err != nil {
			return err
		}
	}
	if len(contended) > 0 {
		_, err = s.Exec(ctx, "LOCK "+strings.Join(slices.Compact(slices.Sorted(slices.Values(contended))), ", "))
	}
	return err
}

// guard keeps other loads from a keyed table until the transaction ends.
func (tx *transaction) guard(ctx context.Context, table string) error {
	if tx.revealed { // so it could not run again, if the guard had gone with an earlier table of that name
		tx.target.haveTables.Delete(guardOf(table))
	}
	if err := tx.target.ensureTable(ctx, guardOf(table), lockColumns); err != nil {
		return err
	}
	tx.session.guarded = append(tx.session.guarded, table)
	_, err := tx.session.Exec(ctx, "LOCK "+guardOf(table))
	return tx.target.ownError(err)
}

// guardLate guards a table after the snapshot was taken. If the snapshot misses
// keys that another load has committed, the transaction has to run again.
func (tx *transaction) guardLate(ctx context.Context, table string) error {
	s := tx.session
	if slices.Contains(s.guarded, table) {
		return nil
	}
	stale := pgerr.New(pgerr.TransactionRollback, "another load wrote to %s during the transaction", table).WithClass(pgerr.Retry)
	if s.versions == nil {
		return stale
	}
	if err := tx.guard(ctx, table); err != nil {
		return err
	}
	now, err := tx.target.readVersions(ctx)
	if err == nil && now[table] != s.versions[table] {
		return stale
	}
	return err
}

// refuseHiddenRows refuses a table whose rows a policy hides from this user.
// A check of its keys would miss those rows, and a TRUNCATE would leave them.
func refuseHiddenRows(ctx context.Context, s *pgfamily.Tx, table string) error {
	results, err := s.Exec(ctx, "EXPLAIN SELECT 1 FROM "+table)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(results[0].Rows, func(row []string) bool { return strings.Contains(row[0], "RLS SecureScan") }) {
		return pgerr.New(pgerr.InsufficientPrivilege,
			"row-level security hides rows of %s, so copyfan cannot check its keys or empty it", table).
			WithHint("GRANT IGNORE RLS to a role of copyfan's user.")
	}
	return nil
}

func (t *Target) readVersions(ctx context.Context) (map[string]int64, error) {
	versions := map[string]int64{}
	err := t.db.Stream(ctx, "SELECT table_name, max(version) FROM "+versionTable+" GROUP BY table_name", func(row [][]byte) (err error) {
		versions[string(row[0])], err = strconv.ParseInt(string(row[1]), 10, 64)
		return err
	})
	return versions, t.ownError(err)
}

func (t *Target) pruneVersions(ctx context.Context) error {
	_, err := t.db.Exec(ctx, fmt.Sprintf(`DELETE FROM %[1]s USING (SELECT table_name, max(version) AS version FROM %[1]s GROUP BY table_name) newest
		WHERE %[1]s.table_name = newest.table_name AND %[1]s.version < newest.version`, versionTable))
	if pgerr.Is(err, pgerr.UndefinedTable) {
		return nil
	}
	return err
}

// takenMarker is the cause of a 23505 for the transaction's marker at that index.
type takenMarker struct{ index int }

func (takenMarker) Error() string { return "the marker exists" }

// lockMarkers waits for any commit in progress, and then fails if one of the markers exists.
func (tx *transaction) lockMarkers(ctx context.Context) error {
	t := tx.target
	if err := t.ensureTables(ctx); err != nil {
		return err
	}
	if _, err := tx.session.Exec(ctx, "LOCK "+lockTable); err != nil {
		return t.ownError(err)
	}
	loads := sqltext.List(tx.markers, func(m targets.Marker) string { return quote(m.Load) })
	keys := sqltext.List(tx.markers, func(m targets.Marker) string { return quote(m.Key) })
	results, err := t.db.Exec(ctx, "SELECT load_id, marker_key FROM "+targets.MarkerTable+" WHERE load_id IN ("+loads+") AND marker_key IN ("+keys+")")
	if err != nil {
		return t.ownError(err)
	}
	taken := map[[2]string]bool{}
	for _, row := range results[0].Rows {
		taken[[2]string(row)] = true
	}
	for i, m := range tx.markers {
		key := [2]string{m.Load, m.Key}
		if taken[key] {
			return pgerr.New(pgerr.UniqueViolation, "marker %s of load %s exists", m.Key, m.Load).WithCause(takenMarker{i})
		}
		taken[key] = true
	}
	return nil
}

// record inserts the markers, and a new version of each table that gained keys.
func (tx *transaction) record(ctx context.Context) error {
	inserts, err := tx.newVersions(ctx)
	if err != nil {
		return err
	}
	if len(tx.markers) > 0 {
		if err := tx.lockMarkers(ctx); err != nil {
			return err
		}
		inserts += "INSERT INTO " + targets.MarkerTable + " (load_id, marker_key, note) VALUES " + sqltext.List(tx.markers, func(m targets.Marker) string {
			return "(" + sqltext.List([]string{m.Load, m.Key, m.Note}, quote) + ")"
		})
	}
	if inserts != "" {
		_, err = tx.session.Exec(ctx, inserts)
	}
	return tx.target.ownError(err)
}

// newVersions can count on what it reads, because the session holds those tables' guards.
func (tx *transaction) newVersions(ctx context.Context) (insert string, err error) {
	var tables []string
	for _, s := range tx.steps {
		if s.versioned && !slices.Contains(tables, s.table) {
			tables = append(tables, s.table)
		}
	}
	if tables == nil {
		return "", nil
	}
	versions, err := tx.target.readVersions(ctx)
	return "INSERT INTO " + versionTable + " (table_name, version) VALUES " + sqltext.List(tables, func(table string) string {
		return fmt.Sprintf("(%s, %d)", quote(table), versions[table]+1)
	}) + "; ", err
}
