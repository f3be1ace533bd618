package workbench

import (
	"context"
	"maps"
	"slices"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// An activity is what PostgreSQL has counted in the transaction so far. Its counts survive a rollback to a savepoint.
type activity struct {
	Relations map[uint32]relation `json:"relations"`
	Temporary temporary           `json:"temporary"`
	// Defined is set when there has been DDL of something that is not temporary.
	Defined  bool           `json:"defined"`
	Advisory []advisoryLock `json:"advisory"`
}

// A relation is a stored table, an index or a sequence. One that has been dropped has only its counts.
type relation struct {
	Kind  string       `json:"kind"`
	Name  targets.Name `json:"name"`
	File  uint32       `json:"file"`
	Table uint32       `json:"table"` // of an index
	Root  uint32       `json:"root"`  // of a partition

	Scans    int64 `json:"scans"`
	Blocks   int64 `json:"blocks"`
	Inserted int64 `json:"inserted"`
	Updated  int64 `json:"updated"`
	Deleted  int64 `json:"deleted"`
}

func (r relation) holdsRows() bool { return r.Kind == "r" || r.Kind == "m" }

// measure also counts for the relations of an earlier activity, if there is one.
func (s *Session) measure(ctx context.Context, earlier *activity) (*activity, error) {
	oids := []uint32{}
	if earlier != nil {
		oids = slices.AppendSeq(oids, maps.Keys(earlier.Relations))
	}
	return call[*activity](ctx, s, "_activity", oids)
}

// A use is what one run of a statement has done to the rows of a table.
type use struct {
	read, inserted, revised bool
	deleted                 int64
	// rewritten is set when it has a new file, as after TRUNCATE.
	rewritten bool
}

func (u use) writes() bool { return u.inserted || u.revised || u.rewritten }

// usesSince returns those of the tables that were there before, and of new partitions.
func (after *activity) usesSince(before *activity) map[uint32]use {
	indexes, searched := map[uint32]int64{}, map[uint32]bool{}
	for oid, now := range after.Relations {
		was := before.Relations[oid]
		table := max(now.Table, was.Table)
		if searched[table] = searched[table] || now.Scans > was.Scans; now.Kind == "i" {
			indexes[table]++
		}
	}
	uses := map[uint32]use{}
	for oid, now := range after.Relations {
		was, existed := before.Relations[oid]
		if !was.holdsRows() && (existed || !now.holdsRows() || now.Root == 0) {
			continue
		}
		u := use{inserted: now.Inserted > was.Inserted, deleted: now.Deleted - was.Deleted, rewritten: existed && now.Kind != "" && now.File != was.File}
		scans := now.Scans - was.Scans
		if u.rewritten { // it was scanned once for each index, as those were built anew
			scans -= indexes[oid]
		}
		u.read, u.revised = existed && (scans > 0 || searched[oid]), u.deleted > 0 || now.Updated > was.Updated
		if u != (use{}) {
			uses[oid] = u
		}
	}
	return uses
}

// refuseWritesSince is for a cursor that a function has opened, and whose query runs as it is fetched.
func (after *activity) refuseWritesSince(before *activity) error {
	for _, u := range after.usesSince(before) {
		if u.writes() || after.Defined {
			return pgerr.Unsupported("fetching from a cursor whose query writes", "Open it with DECLARE.")
		}
	}
	return nil
}
