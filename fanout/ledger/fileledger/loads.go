package fileledger

import (
	"context"
	"database/sql"
	"net/url"
	"strings"
	"time"

	"copyfan/fanout/ledger"
)

const (
	selectRecords = `SELECT record, lease > ?1 FROM loads_v1 WHERE record IS NOT NULL AND `
	kept          = `(expires IS NULL OR expires > ?1)`
	// listed leaves out the unlisted records, whose IDs all sort before any load's.
	listed = `id > '1'`
	// trimEvery is how many records are settled between two trims of the history.
	trimEvery = 100
)

func after(d time.Duration) int64 { return time.Now().Add(d).UnixMilli() }

// tagText spells tags as a JSON array. They are escaped first, so that
// the quoted text of one is found only where that whole tag is.
func tagText(tags []string) string {
	quoted := make([]string, len(tags))
	for i, tag := range tags {
		quoted[i] = `"` + url.QueryEscape(tag) + `"`
	}
	return "[" + strings.Join(quoted, ",") + "]"
}

// Put implements ledger.Ledger.
func (l *Ledger) Put(_ context.Context, u ledger.Update) (reply ledger.Reply, err error) {
	record, err := u.Record.Encode()
	if err != nil {
		return reply, err
	}
	reply.Contested = true
	err = l.write(func(s *session) {
		s.store(u, record)
		reply.Wait = s.changeLocks(u)
		if reply.Wait == nil && len(u.Find) > 0 {
			reply.Found = s.find(u.Find)
		}
	})
	return reply, err
}

func (s *session) store(u ledger.Update, record []byte) {
	r := u.Record
	expires := sql.NullInt64{Int64: after(max(s.retention, u.Lasts)), Valid: len(r.Tags) == 0}
	const (
		later  = `id = ?1 AND (fence < ?3 OR fence = ?3 AND (record IS NULL OR (CAST(record AS TEXT) ->> 'revision') <= ?8))`
		update = `SET (owner, fence, lease, expires, tags, record) = (?2, ?3, ?4, ?5, ?6, ?7) WHERE ` + later
		// renew leaves the index on expires alone.
		renew = `UPDATE loads_v1 SET (owner, fence, lease, tags, record) = (?2, ?3, ?4, ?6, ?7) WHERE expires IS NULL AND ` + later
	)
	stores := func(statement string) bool {
		return s.exec(statement, r.ID, r.Owner, r.Fence, after(0)+int64(u.Lease), expires, tagText(r.Tags), record, r.Revision) > 0
	}
	switch {
	case u.Known && (!expires.Valid && stores(renew) || stores(`UPDATE loads_v1 `+update)):
	case !u.Known && stores(`INSERT INTO loads_v1 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id) DO UPDATE `+update):
	default:
		s.refuse(r)
	}
	if u.Drop {
		s.exec(`DELETE FROM loads_v1 WHERE id = ?`, r.ID)
	}
	if !expires.Valid {
		return
	}
	if s.settled%trimEvery == 0 {
		s.exec(`DELETE FROM loads_v1 WHERE expires <= ?`, after(0))
		s.exec(`DELETE FROM loads_v1 WHERE expires IS NOT NULL AND `+listed+` AND
			id <= (SELECT id FROM loads_v1 ORDER BY id DESC LIMIT 1 OFFSET ?)`, ledger.History)
	}
	s.settled++
}

// refuse finds out why a record was not stored.
func (s *session) refuse(r *ledger.Record) {
	refusal := ledger.ErrLost
	s.query(`SELECT fence FROM loads_v1 WHERE id = ?`, func(rows *sql.Rows) error {
		var fence int64
		err := rows.Scan(&fence)
		if refusal = ledger.ErrStale; fence > r.Fence {
			refusal = ledger.ErrFenced
		}
		return err
	}, r.ID)
	if s.err == nil {
		s.err = refusal
	}
}

// Claim implements ledger.Ledger.
func (l *Ledger) Claim(_ context.Context, id, owner string, floor int64, lease time.Duration) (fence int64, err error) {
	err = l.read(func(s *session) {
		s.query(`INSERT INTO loads_v1 VALUES (?2, ?3, ?4 + 1, ?5, ?6, '[]', NULL) ON CONFLICT (id) DO UPDATE
			SET owner = ?3, fence = max(fence, ?4) + 1, lease = ?5 WHERE owner = ?3 OR lease <= ?1 RETURNING fence`,
			func(rows *sql.Rows) error { return rows.Scan(&fence) }, after(0), id, owner, floor, after(lease), after(lease+l.retention))
	})
	if err == nil && fence == 0 {
		return 0, ledger.ErrLeased
	}
	return fence, err
}

// Get implements ledger.Ledger.
func (l *Ledger) Get(_ context.Context, id string) (*ledger.Record, error) {
	var records []*ledger.Record
	if err := l.read(func(s *session) { records = readRecords(s, kept+` AND id = ?2`, id) }); err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, ledger.ErrNotFound
	}
	return records[0], nil
}

// Find implements ledger.Ledger.
func (l *Ledger) Find(_ context.Context, tags ...string) (records []*ledger.Record, err error) {
	err = l.read(func(s *session) { records = s.find(tags) })
	return records, err
}

func (s *session) find(tags []string) []*ledger.Record {
	const tagged = `EXISTS (SELECT 1 FROM json_each(?2) WHERE instr(tags, json_quote(value)))`
	return readRecords(s, `expires IS NULL AND `+tagged+` ORDER BY +id`, tagText(tags))
}

// Recent implements ledger.Ledger.
func (l *Ledger) Recent(_ context.Context, limit int) (records []*ledger.Record, err error) {
	err = l.read(func(s *session) { records = readRecords(s, kept+` AND `+listed+` ORDER BY id DESC LIMIT ?2`, limit) })
	return records, err
}

func readRecords[A string | int](s *session, condition string, arg A) (records []*ledger.Record) {
	s.query(selectRecords+condition, func(rows *sql.Rows) error {
		var data []byte
		var leased bool
		if err := rows.Scan(&data, &leased); err != nil {
			return err
		}
		r, err := ledger.Decode(data)
		if err == nil {
			r.Leased, records = leased, append(records, r)
		}
		return err
	}, after(0), arg)
	return records
}
