package ddl

import (
	"context"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
)

// DropDatabase drops all that was created through copyfan in the database of a scope. What databases share stays, and so do the targets' own tables.
func DropDatabase(ctx context.Context, in *scope.Scope, st statement.DropDatabase) error {
	s := definer{Scope: in}
	if err := s.RequireDDL(st.Tag()); err != nil {
		return err
	}
	units, err := s.Txn.Facts.Of(ctx, declared.Key(indexOfUnits, s.Database))
	if err != nil {
		return err
	}
	index := Index{}
	for key, text := range units {
		if index[key], err = declared.Decode[Entry](text); err != nil {
			return err
		}
	}
	tables, err := s.ownTables(ctx, index)
	if err != nil {
		return err
	}
	s.Rehearsing(st.Tag())
	s.Txn.Facts.Learn(extensionsSubject+s.Database, "", "")
	if len(tables)+len(index) == 0 {
		s.Client.Notice("database %q has nothing that was created through copyfan, skipping", s.Database)
		return nil
	}
	for _, entry := range index {
		if err := s.forgetUnit(ctx, entry.Ident); err != nil {
			return err
		}
	}
	s.Txn.Facts.Learn(declared.Key(indexOfUnits, s.Database), "", "")
	return s.dropTables(ctx, tables, true)
}

// ownTables returns the tables that belong to the database alone. It fails if the user's grants do not cover one.
func (s definer) ownTables(ctx context.Context, index Index) (tables []scope.Table, _ error) {
	names, err := TableNames(ctx, s.Scope, index)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		created, err := s.Txn.Facts.Of(ctx, subjectOfSchema(name.Schema, s.Database))
		if err != nil {
			return nil, err
		} else if created[name.Table] == "" {
			continue
		}
		if t, err := s.findAnywhere(ctx, name); err == nil && t.Database == s.Database {
			tables = append(tables, t)
		} else if err != nil && !pgerr.Is(err, pgerr.UndefinedTable) {
			return nil, err
		}
	}
	return tables, nil
}

// forgetUnit removes the database's own definition of a unit, whether plain DDL or the workbench has made it.
func (s definer) forgetUnit(ctx context.Context, id Ident) error {
	if err := (&Mirror{definer: s}).checkUnit(ctx, id); err != nil {
		return err
	}
	s.Txn.Facts.Learn(unitSubject+declared.Key(id.Key(), s.Database), "", "")
	if id.Kind == Type || id.Kind == Sequence || id.Kind == View {
		s.Txn.Facts.Learn(subjectOf(string(id.Kind)+" ", id.FullName(), s.Database), "", "")
	}
	return nil
}
