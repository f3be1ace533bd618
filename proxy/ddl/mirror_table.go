package ddl

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// loosen takes from a table the constraints that have gone, and whatever ties it to others by a name that may change.
func (m *Mirror) loosen(ctx context.Context, c *TableChange) error {
	if c.Old == nil {
		return nil
	}
	t, err := m.ResolveStored(ctx, c.Old.FullName())
	if err != nil {
		return err
	}
	old, err := c.Old.Shape.Parsed()
	var stay []statement.Constraint
	if err == nil && c.New != nil {
		stay, err = c.New.Shape.Parsed()
	}
	for i := 0; err == nil && i < len(old); i++ {
		k := old[i]
		gone := !slices.ContainsFunc(stay, func(other statement.Constraint) bool { return reflect.DeepEqual(k, other) })
		switch {
		case k.Kind == statement.PrimaryKey && slices.ContainsFunc(stay, func(other statement.Constraint) bool { return other.Kind == k.Kind }):
		case c.New == nil || c.Remade: // they go with the table
		case k.Obstacle != "" && k.Kind != statement.ForeignKey && gone:
			m.Txn.Facts.Learn(t.Subject(), scope.ConstraintFact+k.Name, "")
		case gone, k.Kind == statement.ForeignKey && (c.moves() || m.moves(k.Parent)):
			err = m.dropConstraint(ctx, t, statement.DropConstraint{Name: k.Name})
		}
	}
	if err == nil && c.Remade {
		err = m.loosenReferrers(ctx, t)
	}
	if err == nil {
		err = m.leaveParents(ctx, c, t)
	}
	if err != nil {
		return err
	}
	return m.noteUses(ctx, c.Old, false)
}

func (m *Mirror) changeOf(name statement.Name) *TableChange {
	if i := slices.IndexFunc(m.Tables, func(c *TableChange) bool { return c.Old != nil && c.Old.FullName() == name }); i >= 0 {
		return m.Tables[i]
	}
	return nil
}

func (m *Mirror) moves(name statement.Name) bool {
	return m.changeOf(name) != nil && m.changeOf(name).moves()
}

func (m *Mirror) loosenReferrers(ctx context.Context, parent scope.Table) error {
	for _, referrer := range Referring(parent) {
		name := Named(referrer)
		child, err := m.ResolveStored(ctx, name)
		if pgerr.Is(err, pgerr.UndefinedTable) || m.changeOf(name) != nil {
			continue
		} else if err != nil {
			return err
		}
		keys, err := KeysTo(child, parent)
		for i := 0; err == nil && i < len(keys); i++ {
			m.loosened = append(m.loosened, loosened{name, keys[i]})
			err = m.dropConstraint(ctx, child, statement.DropConstraint{Name: keys[i].Name})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *Mirror) leaveParents(ctx context.Context, c *TableChange, t scope.Table) error {
	for _, name := range c.Old.Shape.Parents {
		if !c.moves() && !m.moves(Named(name)) && slices.Contains(c.New.Shape.Parents, name) {
			continue
		}
		parent, err := m.ResolveStored(ctx, Named(name))
		if err != nil {
			return err
		}
		m.Txn.Facts.Learn(parent.Subject(), declared.Child+t.Name, "")
		m.Txn.Facts.Learn(t.Subject(), declared.Parent+parent.Name, "")
	}
	return nil
}

// dropOld drops the tables that have gone and those that are remade, all at once, as they may refer to one another.
func (m *Mirror) dropOld(ctx context.Context) error {
	var tables []scope.Table
	var destinations []schema.Destination
	cascade := m.cascade
	for _, c := range m.Tables {
		if c.Old == nil || c.New != nil && !c.Remade {
			continue
		}
		t, err := m.ResolveStored(ctx, c.Old.FullName())
		if err == nil && !c.Remade { // whose sequences have been borrowed
			err = m.saveCounters(ctx, t)
		}
		if err != nil {
			return err
		}
		c.kept, cascade = declared.Facts{}, cascade && !c.Remade
		for key, fact := range t.Facts {
			lost := t.Rules().ByName[strings.TrimPrefix(key, declared.Rule)].Kind == scope.LostRule
			if lost || slices.ContainsFunc([]string{scope.UsedFact, referredFact, declared.Child}, func(p string) bool { return strings.HasPrefix(key, p) }) {
				c.kept[key] = fact
			}
		}
		tables, destinations = append(tables, t), append(destinations, t.Destination)
		destinations[len(destinations)-1].Expects = c.Expects
		m.unlistTable(t)
	}
	if err := m.letGo(ctx, tables, cascade); err != nil || tables == nil {
		return err
	}
	return m.Txn.DDL.DropTables(ctx, destinations, cascade)
}

// place gives a table its name and its defaults.
func (m *Mirror) place(ctx context.Context, c *TableChange) (err error) {
	switch {
	case c.New == nil:
		return nil
	case c.IsMade():
		err = m.create(ctx, c)
	case c.renamed != nil:
		if c.Was, err = m.ResolveStored(ctx, c.Old.FullName()); err == nil {
			m.unlistTable(c.Was)
			m.Txn.Facts.Learn(subjectOfSchema(c.New.Schema, c.renamed.Database), c.New.Name, "table")
			err = m.Txn.DDL.Rename(ctx, c.Was.Table, *c.renamed)
		}
	}
	if m.ForgetTables(); err == nil {
		c.Now, err = m.ResolveStored(ctx, c.New.FullName())
	}
	if err == nil && c.Old != nil && c.Old.Ident != c.New.Ident {
		err = m.noteRenamed(ctx, c)
	}
	return err
}

func (m *Mirror) create(ctx context.Context, c *TableChange) error {
	shape := c.New.Shape
	to, taken, err := m.reserve(ctx, shape.FullName())
	if err != nil {
		return err
	} else if taken {
		return pgerr.New(pgerr.DuplicateTable, "relation %q already exists", shape.Name.Table)
	}
	m.Txn.Facts.Learn(to.Subject(), "", "")
	for _, key := range c.kept.Keys() {
		m.Txn.Facts.Learn(to.Subject(), key, c.kept[key])
	}
	candidates, _ := m.Candidates(shape.FullName()) // as reserve has
	key, err := keyOf(shape)
	t := &newTable{routed: candidates[0], key: key.Columns}
	for i := 0; err == nil && i < len(shape.Columns); i++ {
		from := shape.Columns[i]
		t.columns = append(t.columns, newColumn{ColumnDef: targets.ColumnDef{Name: from.Name, Type: from.Type(), NotNull: from.NotNull}})
		t.columns[i].Grows = c.Remade && from.Labels != nil
		var d *statement.ColumnDefault
		if d, err = m.defaultOf(ctx, from); err == nil {
			err = m.giveDefault(ctx, shape.FullName(), &t.columns[i], d)
		}
	}
	if err != nil {
		return err
	}
	return m.makeTable(ctx, to, t, statement.CreateTable{KeyName: key.Name, Partitioned: shape.Kind == "p"})
}

func (m *Mirror) defaultOf(ctx context.Context, c ShapeColumn) (*statement.ColumnDefault, error) {
	switch {
	case c.Sequence != nil:
		sequence := statement.Sequence{Name: Named(c.Sequence.Name), Start: &c.Sequence.Start, Irregular: c.Sequence.Irregular}
		o, err := m.findObject(ctx, sequenceSubject, sequence.Name)
		return &statement.ColumnDefault{Kind: statement.FromSequence, Sequence: sequence, Own: !o.exists()}, err
	case c.Generated || c.Default == "":
		return nil, nil
	}
	d, err := statement.ParseDefault(c.Default)
	if err == nil && d.Kind == statement.FromConstant {
		if _, unknown := m.EvaluateAs(ctx, d.Value, c.Type(), expr.Args{}); unknown != nil {
			d.Kind = statement.FromExpression
		}
	}
	return d, err
}

// noteRenamed follows the table in the facts that name it.
func (m *Mirror) noteRenamed(ctx context.Context, c *TableChange) error {
	index, err := ReadIndex(ctx, m.Scope)
	for _, entry := range index {
		if entry.Now == c.Old.Shape.Name {
			m.list(entry.Ident, Entry{Now: c.New.Shape.Name})
		}
	}
	m.list(Ident{Renamed, c.Old.Schema, c.Old.Name}, Entry{Now: c.New.Shape.Name})
	for name, kind := range c.Now.Facts.Under(scope.ConstraintFact) {
		m.noteIndex(c.Now, statement.Constraint{Name: name, Kind: statement.ConstraintKind(kind)})
	}
	for i := 0; err == nil && !c.Remade && i < len(c.New.Shape.Columns); i++ {
		if column := c.New.Shape.Columns[i]; column.Sequence != nil && column.Sequence.Owned {
			var d *statement.ColumnDefault
			if d, err = m.defaultOf(ctx, column); err == nil {
				def := targets.ColumnDef{Name: column.Name, Type: column.Type(), NotNull: column.NotNull}
				err = m.giveCounter(ctx, c.New.FullName(), &newColumn{ColumnDef: def}, d)
			}
		}
	}
	return err
}

// tighten adds the constraints that a table lacks: its foreign keys, or all the rest and its defaults.
func (m *Mirror) tighten(ctx context.Context, c *TableChange, foreign bool) error {
	if c.New == nil {
		return nil
	}
	t, err := m.ResolveStored(ctx, c.New.FullName())
	if err != nil {
		return err
	}
	constraints, err := c.New.Shape.Parsed()
	for i := 0; err == nil && i < len(constraints); i++ {
		k := constraints[i]
		has := t.Facts[scope.ConstraintFact+k.Name] != "" || k.Kind == statement.PrimaryKey && (t.Key != nil || t.Facts[keyFact] != "") && !t.HasDroppedKey()
		if !has && (k.Kind == statement.ForeignKey) == foreign {
			err = m.addConstraint(ctx, t, k, false)
		}
	}
	for i := 0; err == nil && !foreign && !c.IsMade() && i < len(c.New.Shape.Columns); i++ {
		was, is := c.Old.Shape.Columns[i], c.New.Shape.Columns[i]
		if was.Default != is.Default || (was.Sequence == nil) != (is.Sequence == nil) || is.Sequence != nil && was.Sequence.Irregular != is.Sequence.Irregular {
			action := statement.SetDefault{Column: is.Name}
			if action.Default, err = m.defaultOf(ctx, is); err == nil {
				err = m.setDefault(ctx, t, action)
			}
		}
	}
	return err
}
