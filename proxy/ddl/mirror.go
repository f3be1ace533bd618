package ddl

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/fanout/lock"
	"copyfan/fanout/plan"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
)

// A Change is what DDL has made of a unit in the workbench. Old is nil for one that is new, and New for one that has gone.
type Change struct {
	Old *Unit `json:"old"`
	New *Unit `json:"new"`
	// Anew asks for a table to be made again, though its definition is as it was.
	Anew bool `json:"anew"`
}

// A TableChange follows a table through a change of its name.
type TableChange struct {
	Change
	// Was and Now are the table in its targets, before Begin and after it.
	Was, Now scope.Table
	// Remade is set when the targets get a new table, and all its rows.
	Remade bool
	// Expects are the rows that the old one must still have when it goes.
	Expects *plan.Expectation

	renamed *schema.Destination
	kept    declared.Facts // that other units have given a table which is remade
}

// IsMade reports whether Now is a new table.
func (c *TableChange) IsMade() bool { return c.New != nil && (c.Old == nil || c.Remade) }

func (c *TableChange) moves() bool { return c.New == nil || c.Remade || c.renamed != nil }

// A Mirror gives the targets and the ledger the changes of one statement. Its rows are written between Begin and Finish.
type Mirror struct {
	definer
	Tables []*TableChange
	others []Change
	// cascade lets a drop take foreign keys that the workbench has not seen.
	cascade bool
	// loosened are the foreign keys of unchanged tables, to one that is remade.
	loosened []loosened
}

type loosened struct {
	table      statement.Name
	constraint statement.Constraint
}

// NewMirror checks that the user may make some changes, and that the targets can. It has no effects but locks.
func NewMirror(ctx context.Context, in *scope.Scope, changes []Change, cascade bool) (*Mirror, error) {
	m := &Mirror{definer: definer{Scope: in, mirroring: true}, cascade: cascade}
	byOID := map[uint32]*TableChange{}
	table := func(u *Unit) *TableChange {
		if byOID[u.Shape.OID] == nil {
			byOID[u.Shape.OID] = &TableChange{}
			m.Tables = append(m.Tables, byOID[u.Shape.OID])
		}
		return byOID[u.Shape.OID]
	}
	for _, c := range changes {
		if c.ident().Kind != Table {
			m.others = append(m.others, c)
			continue
		}
		if c.Old != nil {
			table(c.Old).Old = c.Old
		}
		if c.New != nil {
			table(c.New).New, table(c.New).Anew = c.New, c.Anew
		}
	}
	err := m.RequireDDL("a change of the schema")
	for i := 0; err == nil && i < len(m.others); i++ {
		err = m.checkUnit(ctx, m.others[i].ident())
	}
	for i := 0; err == nil && i < len(m.Tables); i++ {
		err = m.checkTable(ctx, m.Tables[i])
	}
	return m, err
}

func (c Change) ident() Ident {
	if c.New != nil {
		return c.New.Ident
	}
	return c.Old.Ident
}

// checkUnit lets only a user whose `tables` cover a name give it to code, which other users' statements may come to run.
func (m *Mirror) checkUnit(ctx context.Context, id Ident) error {
	switch id.Kind {
	case Function, View, Other:
		if id.Kind == Other {
			id.Schema, id.Name = "public", "*"
		}
		if !m.Grants.Covers(id.Schema, id.Name) {
			return pgerr.New(pgerr.InsufficientPrivilege, "permission denied for %s %s", id.Kind, id.FullName()).
				WithHint("In copyfan's config, the `tables` of user %q must cover its name.", m.User)
		}
		return nil
	case Type, Sequence:
		o, err := m.findObject(ctx, string(id.Kind)+" ", id.FullName())
		if err == nil {
			err = m.mayChange(o)
		}
		if err != nil {
			return err
		}
	}
	o, err := m.findUnit(ctx, id)
	if err != nil {
		return err
	}
	return m.mayChange(o)
}

func (m *Mirror) checkTable(ctx context.Context, c *TableChange) (err error) {
	if c.Old != nil {
		if c.Was, err = m.ResolveStored(ctx, c.Old.FullName()); err != nil || c.New == nil {
			return err
		}
	}
	if len(c.New.Shape.Columns) == 0 {
		return pgerr.Unsupported("a table with no columns", "Create it with a column.")
	}
	if c.Old != nil {
		if c.Remade, err = mustRemake(c); err != nil {
			return err
		}
	}
	if c.Old == nil || c.Old.Ident != c.New.Ident {
		to, taken, err := m.reserve(ctx, c.New.FullName())
		if err != nil {
			return err
		}
		if c.Old != nil && !c.Remade && !taken && m.Txn.DDL.CanRename(c.Was.Table, to) {
			c.renamed = &to
		}
		c.Remade = c.Old != nil && c.renamed == nil
	}
	if c.Remade && (!c.Was.Created() || c.Was.Declared != nil) {
		return pgerr.Unsupported("this change to "+c.Was.Name+", whose definition is its target's or its route's",
			"Change the table there. copyfan would have to make it again, and knows too little of it.")
	}
	if c.Remade {
		return m.checkNothingAdded(ctx, c)
	}
	return nil
}

func (m *Mirror) reserve(ctx context.Context, name statement.Name) (_ schema.Destination, taken bool, _ error) {
	candidates, err := m.Candidates(name)
	if err != nil {
		return schema.Destination{}, false, err
	}
	if !m.Granted(candidates[0]) {
		return schema.Destination{}, false, m.Denied(candidates[0])
	}
	to, existing, err := m.Txn.Catalog.Reserve(ctx, m.Destination(candidates[0]))
	return to, existing != nil, err
}

// mustRemake reports whether a change is one that no target is asked to make in place.
func mustRemake(c *TableChange) (bool, error) {
	key, err := keyOf(c.New.Shape)
	if key.Columns != nil && c.Was.Key != nil && !slices.Equal(c.Was.Spelled(key.Columns), c.Was.Spelled(c.Was.Key)) {
		if old, _ := keyOf(c.Old.Shape); !slices.Equal(old.Columns, key.Columns) {
			return true, err
		}
	}
	return c.Anew || !slices.EqualFunc(c.Old.Shape.Columns, c.New.Shape.Columns, func(was, is ShapeColumn) bool {
		stored, _ := c.Was.Column(was.Name)
		return was.Number == is.Number && was.Name == is.Name && reflect.DeepEqual(was.Type(), is.Type()) && (is.NotNull || !was.NotNull || !stored.NotNull)
	}), err
}

func keyOf(shape *Shape) (statement.Constraint, error) {
	constraints, err := shape.Parsed()
	if i := slices.IndexFunc(constraints, func(c statement.Constraint) bool { return c.Kind == statement.PrimaryKey }); i >= 0 {
		return constraints[i], err
	}
	return statement.Constraint{}, err
}

// Lock keeps other loads from the tables that change, so that none writes past a rule, or after the rows are borrowed.
// It reports whether one has been changed since it was looked up.
func (m *Mirror) Lock(ctx context.Context) (stale bool, err error) {
	old := slices.DeleteFunc(slices.Clone(m.Tables), func(c *TableChange) bool { return c.Old == nil || m.Settings().DryRun })
	var destinations []schema.Destination
	for _, c := range old {
		destinations = append(destinations, c.Was.Destination)
	}
	err = m.Txn.Catalog.Lock(ctx, lock.AccessExclusive, destinations...)
	m.ForgetTables()
	for i := 0; err == nil && !stale && i < len(old); i++ {
		var now scope.Table
		now, err = m.ResolveStored(ctx, old[i].Old.FullName())
		stale = pgerr.Is(err, pgerr.UndefinedTable) || err == nil && !maps.Equal(now.Facts, old[i].Was.Facts)
	}
	if stale {
		return true, nil
	}
	return false, err
}

// Begin takes away what has gone, and makes the tables that are new.
func (m *Mirror) Begin(ctx context.Context) error {
	if err := m.eachTable(ctx, m.loosen); err != nil {
		return err
	}
	for _, c := range m.others {
		if err := m.storeUnit(ctx, c); err != nil {
			return err
		}
	}
	if err := m.dropOld(ctx); err != nil {
		return err
	}
	return m.eachTable(ctx, m.place)
}

// eachTable lets each step see what those before it have done.
func (m *Mirror) eachTable(ctx context.Context, step func(context.Context, *TableChange) error) error {
	defer m.ForgetTables()
	for _, c := range m.Tables {
		m.ForgetTables()
		if err := step(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// Finish gives the tables their constraints and rules. A foreign key may refer to a unique constraint that is new.
func (m *Mirror) Finish(ctx context.Context) error {
	for _, foreign := range []bool{false, true} {
		if err := m.eachTable(ctx, func(ctx context.Context, c *TableChange) error { return m.tighten(ctx, c, foreign) }); err != nil {
			return err
		}
	}
	for _, l := range m.loosened {
		t, err := m.ResolveStored(ctx, l.table)
		if err == nil {
			err = m.addConstraint(ctx, t, l.constraint, false)
		}
		if m.ForgetTables(); err != nil {
			return err
		}
	}
	for _, c := range m.others {
		if err := m.noteUses(ctx, c.New, true); err != nil {
			return err
		}
	}
	return m.eachTable(ctx, m.storeTable)
}
