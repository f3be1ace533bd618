package ddl

import (
	"context"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets/pgfamily"
)

// noteUses tells the tables that a unit depends on of that, or of its end.
func (m *Mirror) noteUses(ctx context.Context, u *Unit, uses bool) error {
	for i := 0; u != nil && i < len(u.Uses); i++ {
		t, err := m.ResolveStored(ctx, Named(u.Uses[i]))
		switch {
		case pgerr.Is(err, pgerr.UndefinedTable):
		case err != nil:
			return err
		case uses:
			m.Txn.Facts.Learn(t.Subject(), scope.UsedFact+u.Key(), declared.Encode(u.Ident))
		default:
			m.Txn.Facts.Learn(t.Subject(), scope.UsedFact+u.Key(), "")
		}
	}
	return nil
}

// storeUnit is for one other than a table.
func (m *Mirror) storeUnit(ctx context.Context, c Change) error {
	id := c.ident()
	o, err := m.findUnit(ctx, id)
	if err == nil {
		err = m.noteUses(ctx, c.Old, false)
	}
	if err == nil && id.Kind == Type { // plain DDL must no longer resolve it
		var plain object
		plain, err = m.findObject(ctx, typeSubject, id.FullName())
		m.Txn.Facts.Learn(plain.subject, "", "")
	}
	switch {
	case err != nil:
		return err
	case c.New == nil:
		m.Txn.Facts.Learn(o.subject, "", "")
		m.unlist(id)
		return nil
	case !o.exists():
		m.Txn.Facts.Learn(o.subject, ownerFact, m.User)
		if id.Kind == Function || id.Kind == View || id.Kind == Extension {
			m.Client.Advise("%s %s works only through copyfan: the targets do not get it", id.Kind, id.Name)
		}
	}
	m.Txn.Facts.Learn(o.subject, unitFact, declared.Encode(c.New))
	m.list(id, Entry{Defined: id.Kind != Namespace})
	return nil
}

// DefineOpaque makes a type that takes any text, in place of one whose extension was skipped.
func DefineOpaque(ctx context.Context, in *scope.Scope, name statement.Name) error {
	m := &Mirror{definer: definer{Scope: in}}
	name, err := m.newName(name)
	if err != nil {
		return err
	}
	m.Client.Warn("type %s is not known to copyfan, which checks no value of it", name)
	sql := "SELECT information_schema._create_opaque_type(" + pgfamily.Quote(name.Schema) + ", " + pgfamily.Quote(name.Table) + ")"
	return m.storeUnit(ctx, Change{New: &Unit{Ident: Ident{Type, name.Schema, name.Table}, Statements: []string{sql}}})
}

// An OtherChange is DDL of an object that the workbench cannot spell, such as an aggregate.
type OtherChange struct {
	Key     string `json:"key"`
	Dropped bool   `json:"dropped"`
}

// StoreOther keeps such an object as the statements that have made it. It returns nil for one that has gone.
func (m *Mirror) StoreOther(ctx context.Context, c OtherChange, sql string, indirect bool) (*Unit, error) {
	id := Ident{Kind: Other, Name: strings.TrimPrefix(c.Key, "other ")}
	unit, err := UnitOf(ctx, m.Scope, id)
	if err == nil {
		err = m.checkUnit(ctx, id)
	}
	switch {
	case err != nil:
		return nil, err
	case c.Dropped:
		return nil, m.storeUnit(ctx, Change{Old: &Unit{Ident: id}})
	case indirect:
		return nil, pgerr.Unsupported("this definition inside another statement", "Run it as a statement of its own.")
	case unit == nil:
		unit = &Unit{Ident: id}
	}
	_, path, _ := m.Settings().Get("search_path")
	unit.Statements = append(unit.Statements, "SELECT pg_catalog.set_config('search_path', "+pgfamily.Quote(path)+", true); "+sql)
	return unit, m.storeUnit(ctx, Change{New: unit})
}
