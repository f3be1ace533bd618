package pgfamily

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"copyfan/internal/pause"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext"
)

const (
	markerColumns  = "load_id varchar(64) NOT NULL, marker_key varchar(64) NOT NULL, note varchar(255) NOT NULL, PRIMARY KEY (load_id, marker_key)"
	loadsPerUnmark = 500
)

// EnsureTable creates one of copyfan's own tables when it is missing. It looks first,
// because CREATE TABLE IF NOT EXISTS needs the right to create even when the table exists.
func (db *DB) EnsureTable(ctx context.Context, name, columns string) error {
	look := func() error {
		_, err := db.Exec(ctx, "SELECT 1 FROM "+name+" LIMIT 0")
		return err
	}
	if err := look(); !pgerr.Is(err, pgerr.UndefinedTable) {
		return err
	}
	create := "CREATE TABLE IF NOT EXISTS " + name + " (" + columns + ")"
	_, err := db.Exec(ctx, create)
	if err == nil || look() == nil { // another writer may have won the race
		return nil
	}
	e := pgerr.From(err)
	e.Message = "cannot create " + name + ": " + e.Message
	return e.WithHint("Create it once as an owner, and grant SELECT, INSERT and DELETE on it: %s", create)
}

// ensureMarkers lets one writer look, or a load's hundreds would all try to create the table.
func (db *DB) ensureMarkers(ctx context.Context) error {
	if db.haveMarkers.Load() {
		return nil
	}
	leave, err := pause.ForTurn(ctx, db.ensuring)
	if err != nil {
		return interrupted(ctx)
	}
	defer leave()
	if db.haveMarkers.Load() {
		return nil
	}
	err = db.EnsureTable(ctx, targets.MarkerTable, markerColumns)
	db.haveMarkers.Store(err == nil)
	return err
}

func (db *DB) text(s string) string { return db.opts.Dialect.Literal(&targets.Column{}, []byte(s)) }

func (db *DB) insertMarker(m targets.Marker) string {
	return "INSERT INTO " + targets.MarkerTable + " (load_id, marker_key, note) VALUES (" +
		sqltext.List([]string{m.Load, m.Key, m.Note}, db.text) + ")"
}

// markerError lets the next try create a marker table that someone has dropped.
func (db *DB) markerError(err error) error {
	if !pgerr.Is(err, pgerr.UndefinedTable) {
		return err
	}
	db.haveMarkers.Store(false)
	return pgerr.From(err).WithClass(pgerr.Retry)
}

// Markers implements targets.Transactional.
func (db *DB) Markers(ctx context.Context, load, prefix string, visit func(targets.Marker)) error {
	sql := "SELECT marker_key, note FROM " + targets.MarkerTable + " WHERE load_id = " + db.text(load) + " AND marker_key LIKE " + db.text(prefix+"%")
	err := db.Stream(ctx, sql, func(row [][]byte) error {
		visit(targets.Marker{Load: load, Key: string(row[0]), Note: string(row[1])})
		return nil
	})
	if pgerr.Is(err, pgerr.UndefinedTable) {
		db.haveMarkers.Store(false)
		return nil
	}
	return err
}

// Unmark implements targets.Target.
func (db *DB) Unmark(ctx context.Context, loads []string) error {
	for some := range slices.Chunk(loads, loadsPerUnmark) {
		from := " FROM " + targets.MarkerTable + " WHERE load_id IN (" + sqltext.List(some, db.text) + ")"
		sql, limit := "DELETE"+from, int64(db.opts.MaxTxRows)
		if limit > 0 {
			sql += fmt.Sprintf(" AND (load_id, marker_key) IN (SELECT load_id, marker_key%s ORDER BY 1, 2 LIMIT %d)", from, limit)
		}
		for more := true; more; {
			results, err := db.Exec(ctx, sql)
			if pgerr.Is(err, pgerr.UndefinedTable) {
				return nil
			} else if err != nil {
				return err
			}
			more = limit > 0 && results[0].Count() == limit
		}
	}
	return nil
}

// IsMarkerError reports whether a statement failed on the marker that travelled with it.
func IsMarkerError(err error) bool {
	report := ServerError(err)
	return report != nil && strings.Contains(report.Message, targets.MarkerTable)
}
