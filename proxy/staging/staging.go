// Package staging holds the temporary tables of a session that has no upstream.
//
// Neither a table nor a map of them ever changes, and their files only grow,
// so that rolling back is keeping the old map.
package staging

import (
	"maps"
	"slices"

	"copyfan/fanout/spool"
	"copyfan/internal/pgerr"
	"copyfan/proxy/statement"
)

const (
	maxTables = 1000
	// maxFiles bounds the tables that hold rows, counting those that a rollback could bring back.
	maxFiles = 100
)

// UpstreamHint goes with the refusal of what only a real temporary table can do.
const UpstreamHint = "PostgreSQL holds temporary tables, and runs any statement on them, when the config names one as `upstream`."

// Schema is the schema of every temporary table.
const Schema = "pg_temp"

// Tables are one session's. They follow its transaction.
type Tables struct {
	scratch            func() *spool.Dir
	current, committed version
	savepoints         []version
	files              []*spool.Rows
}

type version map[string]*Table

// New returns no tables. Their rows will go where scratch says.
func New(scratch func() *spool.Dir) *Tables { return &Tables{scratch: scratch} }

// Find returns the table that a name means, or nil.
func (all *Tables) Find(name statement.Name) *Table {
	if name.Schema != "" && name.Schema != Schema {
		return nil
	}
	return all.current[name.Table]
}

// Has reports whether a name means a temporary table.
func (all *Tables) Has(name statement.Name) bool { return all.Find(name) != nil }

// Create adds a table whose name is free.
func (all *Tables) Create(t *Table) error {
	if len(all.current) == maxTables {
		return pgerr.New(pgerr.ProgramLimitExceeded, "a session holds at most %d temporary tables", maxTables)
	}
	all.put(t)
	return nil
}

// Truncate empties a table, and with restart starts its counters again.
func (all *Tables) Truncate(t *Table, restart bool) { all.put(t.emptied(restart)) }

// Drop drops a table.
func (all *Tables) Drop(t *Table) {
	all.current = maps.Clone(all.current)
	delete(all.current, t.Name)
}

// DropAll drops every table, in a way that rolls back.
func (all *Tables) DropAll() { all.current = nil }

func (all *Tables) put(t *Table) {
	next := version{}
	maps.Copy(next, all.current)
	next[t.Name], all.current = t, next
}

// Savepoint opens the client's next savepoint.
func (all *Tables) Savepoint() { all.savepoints = append(all.savepoints, all.current) }

// Release forgets the i'th savepoint and those after it.
func (all *Tables) Release(i int) { all.savepoints = all.savepoints[:i] }

// RollbackTo returns to the i'th savepoint.
func (all *Tables) RollbackTo(i int) {
	all.current, all.savepoints = all.savepoints[i], all.savepoints[:i+1]
}

// Commit ends the transaction, and does what each table's ON COMMIT says.
func (all *Tables) Commit() {
	all.committed = maps.Clone(all.current)
	for name, t := range all.current {
		switch t.OnCommit {
		case statement.DropOnCommit:
			delete(all.committed, name)
		case statement.DeleteRows:
			all.committed[name] = t.emptied(false)
		}
	}
	all.Rollback()
}

// Rollback ends the transaction.
func (all *Tables) Rollback() {
	all.current, all.savepoints = all.committed, nil
	all.sweep()
}

// Close drops every table for good. More can then be created.
func (all *Tables) Close() {
	all.committed = nil
	all.Rollback()
}

// sweep frees the rows that no rollback can return to.
func (all *Tables) sweep() {
	if len(all.files) == 0 {
		return
	}
	needed := map[*spool.Rows]int{}
	for _, tables := range append([]version{all.current, all.committed}, all.savepoints...) {
		for _, t := range tables {
			needed[t.file] = max(needed[t.file], t.segments)
		}
	}
	all.files = slices.DeleteFunc(all.files, func(file *spool.Rows) bool {
		segments, kept := needed[file]
		if file.Keep(segments); !kept {
			file.Remove()
		}
		return !kept
	})
}

// newFile first frees what earlier statements of the transaction have truncated or dropped.
func (all *Tables) newFile() (*spool.Rows, error) {
	if all.sweep(); len(all.files) == maxFiles {
		return nil, pgerr.New(pgerr.ProgramLimitExceeded, "a session holds rows in at most %d temporary tables", maxFiles)
	}
	file, err := all.scratch().PrivateRows()
	if err == nil {
		all.files = append(all.files, file)
	}
	return file, err
}
