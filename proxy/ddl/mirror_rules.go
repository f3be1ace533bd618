package ddl

import (
	"context"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets/pgfamily"
	"copyfan/targets/value"
)

// storeTable stores a table's definition, its rules and its ties to others.
func (m *Mirror) storeTable(ctx context.Context, c *TableChange) error {
	if c.New == nil {
		return nil
	}
	shape := c.New.Shape
	t, err := m.ResolveStored(ctx, shape.FullName())
	if err != nil {
		return err
	}
	constraints, err := shape.Parsed()
	if err != nil {
		return err
	}
	m.storeRules(t, c, constraints)
	for _, name := range shape.Parents {
		parent, err := m.ResolveStored(ctx, Named(name))
		if err != nil {
			return err
		}
		m.adopt(parent, t)
	}
	// What a target does by itself for a foreign key would set off no trigger, and check no rule.
	for _, k := range constraints {
		if !k.Acts() {
			continue
		}
		parent, err := m.ResolveStored(ctx, k.Parent)
		if err != nil {
			return err
		}
		if shape.OnInsert || shape.OnDelete || t.Rules().Referrers != nil {
			m.Txn.Facts.Learn(parent.Subject(), referrerKey(t, k.Name), declared.Encode(nameOf(t)))
		}
	}
	unit := *c.New
	unit.Shape = nil
	for _, column := range shape.Columns {
		unit.Columns = append(unit.Columns, column.Name)
		m.noteIdentity(t, column.Name, pgfamily.Identities[column.Identity])
	}
	m.Txn.Facts.Learn(t.Subject(), declared.Unit, declared.Encode(unit))
	m.list(unit.Ident, Entry{Defined: true})
	return m.noteUses(ctx, c.New, true)
}

// storeRules keeps one rule of each kind, under a name that no constraint is likely to have.
func (m *Mirror) storeRules(t scope.Table, c *TableChange, constraints []statement.Constraint) {
	shape, has := c.New.Shape, map[scope.RuleKind]bool{}
	has[scope.RowRule] = shape.Kind != "r" || shape.Bound != ""
	has[scope.OnInsert], has[scope.OnDelete] = shape.OnInsert || shape.Kind == "m", shape.OnDelete || shape.Kind == "m"
	ownCompare := func(name string) bool {
		column := shape.Column(name)
		return column.Type().Kind == value.Other && !column.Opaque || column.Collated
	}
	var key, generated []string
	for _, k := range constraints {
		switch k.Kind {
		case statement.Check:
			has[scope.RowRule] = true
		case statement.PrimaryKey, statement.Unique, statement.Exclusion:
			has[scope.UniqueRule] = has[scope.UniqueRule] || k.Obstacle != "" || slices.ContainsFunc(k.Columns, ownCompare)
		}
		if k.Kind == statement.PrimaryKey {
			key = k.Columns
		}
	}
	for _, column := range shape.Columns {
		if column.Generated {
			generated = append(generated, column.Name)
		}
		stored, _ := t.Column(column.Name)
		unheld := column.NotNull && !stored.NotNull && !c.IsMade() && !slices.Contains(key, column.Name)
		has[scope.RowRule] = has[scope.RowRule] || column.Generated || column.Checked || unheld
		has[scope.TypeRule] = has[scope.TypeRule] || ownCompare(column.Name)
	}
	had, gains := c.Was.Table != nil && c.Was.HasInsertRules(false), false
	for _, kind := range []scope.RuleKind{scope.RowRule, scope.TypeRule, scope.UniqueRule, scope.OnInsert, scope.OnDelete} {
		rule, name := scope.Rule{Kind: kind}, declared.Rule+" "+string(kind)
		if kind == scope.RowRule {
			rule.Columns = generated
		}
		if gains = gains || has[kind]; has[kind] {
			m.Txn.Facts.Learn(t.Subject(), name, declared.Encode(rule))
		} else if t.Facts[name] != "" {
			m.Txn.Facts.Learn(t.Subject(), name, "")
		}
	}
	if gains && !had && shape.Bound == "" {
		m.Client.Advise("some rules of %s hold only for rows that come through copyfan: the targets do not get them", t.Name)
	}
}
