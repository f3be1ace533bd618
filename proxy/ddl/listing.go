package ddl

import (
	"context"
	"slices"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/router"
)

// TableNames lists the routed tables that may exist, with those that the transaction has created.
func TableNames(ctx context.Context, in *scope.Scope, index Index) (names []statement.Name, _ error) {
	s := definer{Scope: in}
	listed, err := s.Namespace().Tables(ctx, s.Txn)
	if err != nil {
		return nil, err
	}
	for _, t := range listed {
		names = append(names, statement.Name{Schema: t.Schema, Table: t.Name})
	}
	return s.withCreated(ctx, index, names)
}

// CreatedNames lists the tables that were created through copyfan. It asks no target.
func CreatedNames(ctx context.Context, in *scope.Scope) ([]statement.Name, error) {
	index, err := ReadIndex(ctx, in)
	if err != nil {
		return nil, err
	}
	return definer{Scope: in}.withCreated(ctx, index, nil)
}

func (s definer) withCreated(ctx context.Context, index Index, names []statement.Name) ([]statement.Name, error) {
	schemas := append(s.Schemas(), router.DefaultSchema)
	for _, name := range names {
		schemas = append(schemas, name.Schema)
	}
	for _, entry := range index {
		schemas = append(schemas, entry.Schema)
	}
	slices.Sort(schemas)
	for _, schema := range slices.Compact(schemas) {
		created, err := s.createdIn(ctx, schema)
		if err != nil {
			return nil, err
		}
		for _, name := range created {
			names = append(names, statement.Name{Schema: schema, Table: name})
		}
	}
	slices.SortFunc(names, func(a, b statement.Name) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(names), nil
}

// createdIn lists the tables that were created in a schema through copyfan.
func (s definer) createdIn(ctx context.Context, schema string) (names []string, _ error) {
	for _, database := range s.databases() {
		facts, err := s.Txn.Facts.Of(ctx, subjectOfSchema(schema, database))
		if err != nil {
			return nil, err
		}
		names = append(names, facts.Keys()...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// unlistTable follows the end of a table's name.
func (s definer) unlistTable(t scope.Table) {
	if t.Facts[declared.Unit] != "" {
		s.unlist(Ident{Table, t.Routed.Schema, t.Routed.Name})
	}
	s.Txn.Facts.Learn(subjectOfSchema(t.Routed.Schema, t.Database), t.Routed.Name, "")
}
