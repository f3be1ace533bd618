// Package foreignkey checks the foreign keys that no target holds.
//
// A write makes some values suspect: those that it gives a child's rows, and those that it takes from a parent's.
// A suspect breaks the key if, when the key is due, a row of the child has it and no row of the parent has.
package foreignkey

import (
	"cmp"
	"context"
	"slices"

	"copyfan/fanout/ingest"
	"copyfan/fanout/spool"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// A Key is one foreign key of a table.
type Key struct {
	Child statement.Name
	Name  string
	scope.Rule
}

// Of returns a table's own.
func Of(t scope.Table) (keys []Key) {
	for name, rule := range t.Rules().ByName {
		if rule.Kind == scope.ForeignKey {
			keys = append(keys, Key{t.FullName(), name, rule})
		}
	}
	return keys
}

// To returns those that refer to a table, whether or not the user may see theirs.
func To(ctx context.Context, in *scope.Scope, parent scope.Table) (keys []Key, _ error) {
	for _, name := range parent.Rules().Referrers {
		child, err := in.Unrestricted().ResolveStored(ctx, statement.Name{Schema: name.Schema, Table: name.Table})
		if pgerr.Is(err, pgerr.UndefinedTable) {
			continue
		} else if err != nil {
			return nil, err
		}
		keys = append(keys, slices.DeleteFunc(Of(child), func(k Key) bool { return k.parent() != parent.FullName() })...)
	}
	return keys, nil
}

func (k Key) parent() statement.Name {
	return statement.Name{Schema: k.Parent.Schema, Table: k.Parent.Table}
}

// Pending are a transaction's suspects. A rollback to a savepoint need not forget any. The zero Pending has none.
type Pending struct {
	suspects []*Suspects
	// deferred is what SET CONSTRAINTS has said, by name, and under the empty name of all.
	deferred map[string]bool
}

// Suspects are values of one key, in the types of its child's columns or of its parent's.
type Suspects struct {
	Key
	columns  []targets.Column
	removed  bool // from the parent
	distinct valueSet
	spilled  *spool.Rows
	scratch  *spool.Dir
}

// heldValues bounds the suspects of one key that are in memory.
const heldValues = 200_000

// Suspect returns where to add the values that a write gives some columns of the child or, with removed, takes from the parent.
func (p *Pending) Suspect(in *scope.Scope, key Key, columns []targets.Column, removed bool) *Suspects {
	for _, s := range p.suspects {
		if s.Child == key.Child && s.Name == key.Name && s.removed == removed {
			return s
		}
	}
	s := &Suspects{Key: key, columns: columns, removed: removed, distinct: newValueSet(columns), scratch: in.Engine.Scratch()}
	p.suspects = append(p.suspects, s)
	return s
}

// Add takes the key's values from some fields of each row. A position of -1 stands for NULL.
func (s *Suspects) Add(b *targets.Batch, at []int) (err error) {
	for row := range b.Len() {
		nulls := 0
		for _, i := range at {
			if i < 0 || b.Nulls.Has(row*b.Width+i) {
				nulls++
			}
		}
		if nulls == 0 {
			s.distinct.add(b, row, at)
		} else if nulls < len(at) && s.MatchFull && !s.removed {
			return s.violation().WithDetail("MATCH FULL does not allow mixing of null and nonnull key values.").WithLine(b.Lines[row])
		}
	}
	if len(s.distinct.rows) < heldValues {
		return nil
	}
	if s.spilled == nil {
		if s.spilled, err = s.scratch.PrivateRows(); err != nil {
			return err
		}
	}
	defer func() { s.distinct = newValueSet(s.columns) }()
	return s.spilled.Append(&s.distinct.values)
}

// Set is SET CONSTRAINTS. Check must follow.
func (p *Pending) Set(st statement.SetConstraints) {
	if p.deferred == nil || st.Names == nil {
		p.deferred = map[string]bool{}
	}
	if st.Names == nil {
		p.deferred[""] = st.Deferred
	}
	for _, name := range st.Names {
		p.deferred[name] = st.Deferred
	}
}

func (p *Pending) isDeferred(k Key) bool {
	for _, name := range []string{k.Name, ""} {
		if deferred, said := p.deferred[name]; said {
			return deferred && k.Deferrable
		}
	}
	return k.Deferred
}

// Check follows a statement, and with all it checks the deferred keys too.
func (p *Pending) Check(ctx context.Context, in *scope.Scope, all bool) error {
	for _, s := range slices.Clone(p.suspects) {
		if !all && p.isDeferred(s.Key) {
			continue
		}
		if err := s.check(ctx, in.Unrestricted()); err != nil {
			return err
		}
		s.spilled.Remove()
		p.suspects = slices.DeleteFunc(p.suspects, func(other *Suspects) bool { return other == s })
	}
	return nil
}

// Close follows the end of the transaction.
func (p *Pending) Close() {
	for _, s := range p.suspects {
		s.spilled.Remove()
	}
	*p = Pending{}
}

// Watch returns a source that makes suspects of the values which a table's new rows have in some columns.
func (p *Pending) Watch(in *scope.Scope, t scope.Table, columns []targets.Column, source ingest.Source) ingest.Source {
	if _, role, _ := in.Settings().Get("session_replication_role"); role == "replica" && in.Grants.DDL || in.Settings().DryRun {
		return source
	}
	for _, key := range Of(t) {
		w := watched{Source: source}
		var own []targets.Column
		for _, name := range key.Columns {
			column, _ := t.Column(name) // or the check says so
			own, w.at = append(own, column), append(w.at, targets.FindColumn(columns, name))
		}
		w.suspects = p.Suspect(in, key, own, false)
		source = w
	}
	return source
}

type watched struct {
	ingest.Source
	suspects *Suspects
	at       []int
}

func (w watched) Fill(b *targets.Batch) error {
	end := w.Source.Fill(b)
	return cmp.Or(w.suspects.Add(b, w.at), end)
}
