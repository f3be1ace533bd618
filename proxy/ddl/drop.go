package ddl

import (
	"context"
	"slices"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
)

func (s definer) dropTable(ctx context.Context, st statement.DropTable) error {
	var tables []scope.Table
	for _, name := range st.Tables {
		switch t, err := s.findAnywhere(ctx, name); {
		case st.IfExists && pgerr.Is(err, pgerr.UndefinedTable):
			s.Client.Notice("table %q does not exist, skipping", name.Table)
		case err != nil:
			return err
		case !t.IsAmong(tables):
			tables = append(tables, t)
		}
	}
	return s.dropTables(ctx, tables, st.Cascade)
}

// findAnywhere also finds a table that only some of its route's targets have, and returns it in those.
func (s definer) findAnywhere(ctx context.Context, name statement.Name) (scope.Table, error) {
	t, missing := s.ResolveTable(ctx, name)
	if !pgerr.Is(missing, pgerr.UndefinedTable) {
		return t, missing
	}
	candidates, _ := s.Candidates(name) // with no route, there are none
	for _, routed := range candidates {
		if len(routed.Route.To) == 1 || !s.Granted(routed) {
			continue
		}
		existing, err := s.Txn.Catalog.Existing(ctx, s.Destination(routed))
		if err != nil {
			return t, err
		}
		if existing.Places != nil {
			described, err := s.Txn.Catalog.Describe(ctx, existing)
			return scope.Table{Table: described, Routed: routed}, err
		}
	}
	return t, missing
}

// dropTables drops tables with their partitions, and under cascade with those that inherit from them.
func (s definer) dropTables(ctx context.Context, named []scope.Table, cascade bool) error {
	tables := slices.Clone(named)
	for _, t := range named {
		parts, err := s.PartsOf(ctx, t)
		if err != nil {
			return err
		}
		for _, part := range parts {
			if !cascade && !t.IsPartitioned() && !part.IsAmong(named) {
				return pgerr.New(pgerr.DependentObjectsExist, "cannot drop table %s because other objects depend on it", t.Name).
					WithDetail("Table %s inherits from it.", part.Name).WithHint("Use DROP ... CASCADE to drop that too.")
			}
			if !part.IsAmong(tables) {
				tables = append(tables, part)
			}
		}
	}
	if err := s.warnOfRowsThatStay(ctx, named, tables); err != nil {
		return err
	}
	if err := s.letGo(ctx, tables, cascade); err != nil {
		return err
	}
	var destinations []schema.Destination
	for _, t := range tables {
		if err := s.saveCounters(ctx, t); err != nil {
			return err
		}
		s.unlistTable(t)
		destinations = append(destinations, t.Destination)
		for parent := range t.Facts.Under(declared.Parent) {
			s.Txn.Facts.Learn(declared.TableSubject(declared.Key(parent, t.Database)), declared.Child+t.Name, "")
		}
	}
	return s.Txn.DDL.DropTables(ctx, destinations, cascade)
}

// letGo ends the foreign keys that copyfan holds, from and to some tables that are dropped.
func (s definer) letGo(ctx context.Context, tables []scope.Table, cascade bool) error {
	for _, t := range tables {
		for name := range t.Rules().ByName {
			if err := s.forgetRule(ctx, t, name); err != nil {
				return err
			}
		}
		for _, name := range t.Rules().Referrers {
			child, err := s.Unrestricted().ResolveStored(ctx, statement.Name{Schema: name.Schema, Table: name.Table})
			if pgerr.Is(err, pgerr.UndefinedTable) || err == nil && child.IsAmong(tables) {
				continue
			} else if err != nil {
				return err
			}
			for constraint, rule := range child.Rules().ByName {
				if rule.Parent != nameOf(t) {
					continue
				}
				if !cascade {
					return pgerr.New(pgerr.DependentObjectsExist, "cannot drop table %s because other objects depend on it", t.Name).
						WithDetail("Table %s refers to it.", child.Name).WithHint("Use DROP ... CASCADE to drop the foreign keys too.")
				}
				for _, key := range []string{declared.Rule, spelledFact, scope.ConstraintFact} {
					s.Txn.Facts.Learn(child.Subject(), key+constraint, "")
				}
			}
		}
	}
	return nil
}

// warnOfRowsThatStay does not refuse, because pg_restore --clean drops each partition before its parent.
func (s definer) warnOfRowsThatStay(ctx context.Context, named, dropped []scope.Table) error {
	for _, t := range named {
		holder, err := s.HolderOfRows(ctx, t)
		if err != nil {
			return err
		}
		if holder != "" && !slices.ContainsFunc(dropped, func(other scope.Table) bool { return other.Name == holder }) {
			s.Client.Warn("the rows of partition %s stay in %s, which they were loaded into: DELETE them there", t.Name, holder)
		}
	}
	return nil
}

func (s definer) drop(ctx context.Context, st statement.Drop) (err error) {
	for _, name := range st.Names {
		switch st.Kind {
		case statement.SchemaObject:
			err = s.dropSchema(ctx, name.Table, st)
		case statement.IndexObject:
			err = s.dropIndex(ctx, name, st.IfExists)
		default:
			err = s.dropObject(ctx, name, st)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// skipAbsent answers IF EXISTS of something that copyfan does not know.
func (s definer) skipAbsent(kind, name string) error {
	s.Client.Notice("%s %q does not exist, skipping", kind, name)
	return nil
}

// objectSubjects are those of the objects that dropObject takes.
var objectSubjects = map[statement.ObjectKind]string{
	statement.SequenceObject: sequenceSubject, statement.TypeObject: typeSubject, statement.DomainObject: typeSubject,
}

func (s definer) dropObject(ctx context.Context, name statement.Name, st statement.Drop) error {
	kind := objectSubjects[st.Kind]
	o, err := s.findObject(ctx, kind, name)
	if err == nil {
		err = s.mayChange(o)
	}
	switch {
	case err != nil:
		return err
	case !o.exists() && st.IfExists:
		return s.skipAbsent(strings.TrimSpace(kind), name.String())
	case !o.exists():
		s.Client.Warn("%s %s was skipped: copyfan keeps no %s of that name", st.CommandTag(), name, strings.TrimSpace(kind))
		return nil
	}
	if err := s.checkNoDependents(ctx, o, st); err != nil {
		return err
	}
	s.Txn.Facts.Learn(o.subject, "", "")
	s.unlist(Ident{Kind(strings.TrimSpace(kind)), o.name.Schema, o.name.Table})
	return nil
}

func (s definer) dropIndex(ctx context.Context, name statement.Name, ifExists bool) error {
	o, err := s.findObject(ctx, indexSubject, name)
	if err != nil {
		return err
	}
	if o.exists() {
		t, err := s.ResolveStored(ctx, statement.Name{Schema: o.name.Schema, Table: o.facts[tableFact]})
		if err == nil && t.Facts[scope.ConstraintFact+name.Table] != "" {
			s.Txn.Facts.Learn(o.subject, "", "")
			return s.dropConstraint(ctx, t, statement.DropConstraint{Name: name.Table})
		} else if err != nil && !pgerr.Is(err, pgerr.UndefinedTable) {
			return err
		}
	}
	if ifExists {
		return s.skipAbsent("index", name.Table)
	}
	s.Client.Warn("DROP INDEX %s was skipped: no index of that name was created through copyfan", name)
	return nil
}

// dropSchema drops, under cascade, the tables that were created in a schema through copyfan.
func (s definer) dropSchema(ctx context.Context, schema string, st statement.Drop) error {
	created, err := s.createdIn(ctx, schema)
	if err != nil {
		return err
	}
	var tables []scope.Table
	for _, name := range created {
		if t, err := s.findAnywhere(ctx, statement.Name{Schema: schema, Table: name}); err == nil {
			tables = append(tables, t)
		} else if !pgerr.Is(err, pgerr.UndefinedTable) {
			return err
		}
	}
	if tables == nil && st.IfExists {
		return s.skipAbsent("schema", schema)
	}
	if tables != nil && !st.Cascade {
		return pgerr.New(pgerr.DependentObjectsExist, "cannot drop schema %s because other objects depend on it", schema).
			WithDetail("It holds table %s.", tables[0].Name).WithHint("Use DROP ... CASCADE to drop its tables too.")
	}
	s.Client.Warn("schema %s stays in its targets, with any table that was not created through copyfan", schema)
	s.unlist(Ident{Kind: Namespace, Schema: schema})
	return s.dropTables(ctx, tables, true)
}
