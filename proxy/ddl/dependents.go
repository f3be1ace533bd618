package ddl

import (
	"context"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
)

// A type or a sequence of plain DDL lists the tables and domains that have come to use it. They
// may have changed or gone since, in their targets too, so each is looked at before it counts.
const (
	// userFact begins the key of such a fact.
	userFact = "user "
	// typeFact begins the key of a table's fact that a column has an enum or a domain. Alone, it is a domain's base.
	typeFact = "type "
)

// A namedType is an enum or a domain, or an array of one.
type namedType struct {
	Name  targets.Name `json:"name"`
	Array bool         `json:"array,omitempty"`
}

func (s definer) noteUser(o object, user Ident) {
	if o.exists() {
		s.Txn.Facts.Learn(o.subject, userFact+user.Key(), declared.Encode(user))
	}
}

// noteType records the enum or domain, if any, of a column of a table, or of the nameless one that is a domain.
func (s definer) noteType(ctx context.Context, subject string, user Ident, c newColumn) error {
	if c.named.Name.Table == "" {
		return nil
	}
	o, err := s.findObject(ctx, typeSubject, Named(c.named.Name))
	s.noteUser(o, user)
	s.Txn.Facts.Learn(subject, typeFact+c.Name, declared.Encode(c.named))
	return err
}

// namedTypeOf returns the zero value for a column with no such type.
func namedTypeOf(t scope.Table, c targets.Column) (named namedType) {
	for name, fact := range t.Facts.Under(typeFact) {
		if t.Spelled([]string{name})[0] == c.Name {
			named, _ = declared.Decode[namedType](fact)
		}
	}
	return named
}

// spellIn gives the type's name if the workbench gets it, and else that of the type which it stands for.
func (n namedType) spellIn(index Index, base string) string {
	switch {
	case index[Ident{Type, n.Name.Schema, n.Name.Table}.Key()].Kind == "":
		return base
	case n.Array:
		return pgfamily.SQL.Table(n.Name) + "[]"
	}
	return pgfamily.SQL.Table(n.Name)
}

// dependents returns what uses a type or a sequence, and is not dropped with it.
func (s definer) dependents(ctx context.Context, o object, st statement.Drop) (found []Ident, _ error) {
	users := declared.Facts(o.facts).Under(userFact)
	if holder, _ := declared.Decode[targets.Name](o.facts[tableFact]); holder.Table != "" {
		users[""] = declared.Encode(Ident{Table, holder.Schema, holder.Table})
	}
	for _, key := range users.Keys() {
		user, err := declared.Decode[Ident](users[key])
		uses := false
		if err == nil && user.Kind == Table {
			uses, err = s.tableUses(ctx, user.FullName(), o, st.Kind)
		} else if err == nil {
			uses, err = s.domainUses(ctx, user.FullName(), o, st.Names)
		}
		if err != nil {
			return nil, err
		} else if uses {
			found = append(found, user)
		}
	}
	return found, nil
}

// tableUses leaves a table that has a definition of the workbench's to that.
func (s definer) tableUses(ctx context.Context, name statement.Name, o object, kind statement.ObjectKind) (bool, error) {
	t, err := s.Unrestricted().ResolveStored(ctx, name)
	switch {
	case pgerr.Is(err, pgerr.UndefinedTable):
		return false, nil
	case err != nil || t.Facts[declared.Unit] != "":
		return false, err
	case kind != statement.SequenceObject:
		return slices.ContainsFunc(t.Columns, func(c targets.Column) bool { return Named(namedTypeOf(t, c).Name) == o.name }), nil
	}
	defaults := t.Facts.Under(scope.DefaultFact)
	return slices.ContainsFunc(defaults.Keys(), func(column string) bool {
		return defaults[column] == spellNextval(o.name) && targets.FindColumn(t.Columns, column) >= 0
	}), nil
}

func (s definer) domainUses(ctx context.Context, name statement.Name, o object, dropped []statement.Name) (bool, error) {
	domain, err := s.findObject(ctx, typeSubject, name)
	base, _ := declared.Decode[namedType](domain.facts[typeFact])
	goes := slices.ContainsFunc(dropped, func(other statement.Name) bool {
		return other.Table == name.Table && slices.Contains(s.schemasFor(other), name.Schema)
	})
	return Named(base.Name) == o.name && !goes, err
}

// checkNoDependents refuses to drop a type or a sequence that is in use. Only the workbench can cascade, and only to the user's tables.
func (s definer) checkNoDependents(ctx context.Context, o object, st statement.Drop) error {
	users, err := s.dependents(ctx, o, st)
	switch hidden := slices.IndexFunc(users, func(id Ident) bool { return id.Kind == Table && !s.Grants.Covers(id.Schema, id.Name) }); {
	case users == nil:
		return err
	case hidden >= 0:
		return pgerr.New(pgerr.DependentObjectsExist, "cannot drop %s because other objects depend on it", declared.NameIn(o.subject)).
			WithDetail("A table that is not among the user's `tables` uses it.")
	case st.Cascade:
		return scope.ForWorkbench(st.CommandTag() + " with CASCADE")
	}
	return pgerr.New(pgerr.DependentObjectsExist, "cannot drop %s because other objects depend on it", declared.NameIn(o.subject)).
		WithDetail("The %s %s uses it.", users[0].Kind, users[0].FullName()).WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
}
