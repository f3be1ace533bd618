package fanout

import (
	"slices"

	"copyfan/fanout/declared"
	"copyfan/targets"
)

// Rehearsal is the DDL of a dry run, which only its own session sees. It is only
// appended to, so a copy serves as a point to roll back to.
type Rehearsal struct {
	tables []rehearsedTable
	facts  declared.Pending
}

type rehearsedTable struct {
	place Place
	table *targets.Table // nil once dropped
}

// rehearsed returns the table that the dry run has left in a place, if it has touched that place.
func (t *Txn) rehearsed(place Place) (table *targets.Table, touched bool) {
	if r := t.Rehearsal(); r != nil {
		for _, entry := range slices.Backward(r.tables) {
			if entry.place == place {
				return entry.table, true
			}
		}
	}
	return nil, false
}

// isRehearsed reports whether a table exists only in the dry run. It has no rows, and its target does not know it.
func (t *Txn) isRehearsed(place Place) bool {
	table, _ := t.rehearsed(place)
	return table != nil
}

func (r *Rehearsal) create(dest Destination, columns []targets.ColumnDef, key []string) {
	for _, place := range dest.Places {
		table := &targets.Table{Name: place.Name, Key: key}
		for _, c := range columns {
			table.Columns = append(table.Columns, targets.Column{Name: c.Name, Type: c.Type, Declared: &c.Type, NotNull: c.NotNull, HasDefault: c.Default != nil})
		}
		r.tables = append(r.tables, rehearsedTable{place, table})
	}
}

// rehearseAlter keeps the changes that the checks of a later load depend on.
func (t *Txn) rehearseAlter(r *Rehearsal, dest Destination, a declared.Alteration) {
	for _, place := range dest.Places {
		old, _ := t.rehearsed(place)
		if old == nil || a.Kind != declared.AddKey && a.Kind != declared.SetDefault {
			continue
		}
		table := &targets.Table{Name: old.Name, Columns: slices.Clone(old.Columns), Key: old.Key}
		for i, c := range table.Columns {
			if named := slices.Contains(a.Columns, c.Name); named && a.Kind == declared.AddKey {
				table.Key, table.Columns[i].NotNull = a.Columns, true
			} else if named {
				table.Columns[i].HasDefault = a.Default != nil
			}
		}
		r.tables = append(r.tables, rehearsedTable{place, table})
	}
}

func (t *Txn) rehearseDrop(r *Rehearsal, dests []Destination) {
	for _, dest := range dests {
		for _, place := range dest.Places {
			r.tables = append(r.tables, rehearsedTable{place: place})
		}
		t.Learn(declared.TableSubject(dest.Name), "", "")
	}
}

// rehearsalPlan checks no more than the engine does: the declared types, NOT NULL and the key.
type rehearsalPlan struct{ targets.ColumnPlan }

func (*rehearsalPlan) Check(*targets.Batch, int) error { return nil }

func (s *step) bindRehearsed(table *targets.Table) {
	s.table = table
	s.plan = &rehearsalPlan{targets.NewColumnPlan(s.spec())}
	s.Keyed = s.plan.Keyed()
}
