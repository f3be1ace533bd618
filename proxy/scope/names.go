package scope

import (
	"cmp"
	"context"
	"slices"

	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/access"
	"copyfan/proxy/statement"
	"copyfan/router"
	"copyfan/targets"
)

// Schemas is the search path, less the names that stand for something else.
func (s *Scope) Schemas() []string {
	return slices.DeleteFunc(slices.Clone(s.Settings().SearchPath), func(schema string) bool {
		return schema == "" || schema == "$user" || schema == "pg_catalog" || schema == "pg_temp"
	})
}

// Candidates returns the routed tables that a name can mean, in the order of the search path.
func (s *Scope) Candidates(name statement.Name) ([]router.Table, error) {
	if name.Database != "" && name.Database != s.Database {
		return nil, pgerr.Unsupported("cross-database references", "Leave the database out of the table's name.").AsStandard()
	}
	var path []string
	for _, schema := range s.Settings().SearchPath {
		switch {
		case schema == "$user" && s.routesOwnSchema(name.Table):
			path = append(path, s.User)
		case schema != "$user" && schema != "" && schema != "pg_catalog" && schema != "pg_temp":
			path = append(path, schema)
		}
	}
	found := s.Routes.Resolve(name.Schema, name.Table, path)
	if len(found) > 0 {
		return found, s.refuseOwn(found)
	}
	err := pgerr.New(pgerr.UndefinedTable, "relation %q does not exist", name.String())
	if name.Schema == "" && len(path) == 0 {
		return nil, err.WithHint("search_path is empty, so the name needs its schema, as in public.%s.", name.Table)
	}
	if router.IsSystemSchema(name.Schema) {
		return nil, err
	}
	return nil, err.WithHint("No route in copyfan's config matches %s.%s in database %q. Add one under `routes`.",
		cmp.Or(append([]string{name.Schema}, path...)...), name.Table, s.Database)
}

// routesOwnSchema reports whether a route names the user's schema. PostgreSQL skips
// "$user" unless that schema exists, and a route for every schema does not show that it does.
func (s *Scope) routesOwnSchema(name string) bool {
	found := s.Routes.Resolve(s.User, name, nil)
	return len(found) > 0 && !found[0].Route.Match.Matches("", name)
}

// ResolveTable resolves a name as a statement means it. It declines one that only the workbench has.
func (s *Scope) ResolveTable(ctx context.Context, name statement.Name) (Table, error) {
	var t Table
	var err error
	if !s.Workbench.IsTemporary(name) {
		if t, err = s.ResolveStored(ctx, name); !pgerr.Is(err, pgerr.UndefinedTable, pgerr.WrongObjectType) {
			return t, err
		}
	}
	if has, failed := s.Workbench.Has(ctx, s, name); has || failed != nil {
		return t, cmp.Or(failed, ForWorkbench("this statement on a temporary table, a view or a sequence"))
	}
	return t, err
}

// ResolveStored resolves a name to the first of its candidates that exists in its targets.
func (s *Scope) ResolveStored(ctx context.Context, name statement.Name) (Table, error) {
	candidates, err := s.Candidates(name)
	if err != nil {
		return Table{}, err
	}
	if !slices.ContainsFunc(candidates, s.Granted) {
		return Table{}, s.Denied(candidates[0])
	}
	for _, routed := range candidates {
		var described *schema.Table
		switch described, err = s.describe(ctx, routed); {
		case pgerr.Is(err, pgerr.UndefinedTable):
		case err != nil:
			return Table{}, err
		case !s.Granted(routed):
			return Table{}, s.Denied(routed)
		default:
			return s.withUpstreamTypes(ctx, Table{Table: described, Routed: routed})
		}
	}
	return Table{}, err
}

// withUpstreamTypes gives a table the columns of the upstream's table of that name, unless it has declared ones.
func (s *Scope) withUpstreamTypes(ctx context.Context, t Table) (Table, error) {
	if s.Upstream == nil || t.Created() || !t.Undeclared() {
		return t, nil
	}
	known, err := s.Upstream.Table(ctx, targets.Name{Schema: t.Routed.Schema, Table: t.Routed.Name})
	if err == nil {
		t.Adopt(known)
	}
	return t, err
}

// Granted reports whether a table is among the user's.
func (s *Scope) Granted(t router.Table) bool {
	return s.unrestricted || s.Grants.Covers(t.Schema, t.Name)
}

// Denied refuses a table that is not.
func (s *Scope) Denied(t router.Table) error { return access.TableDenied(s.User, t.Schema, t.Name) }

// Namespace is the routed tables of the session's database.
func (s *Scope) Namespace() Namespace {
	return Namespace{Engine: s.Engine, Routes: s.Routes, Database: s.Database}
}

// Destination is where a table's rows go, under the session's settings.
func (s *Scope) Destination(t router.Table) schema.Destination {
	return s.Namespace().Destination(t, cmp.Or(s.Settings().Commit, t.Route.Commit))
}

type describedKey struct {
	router.Table
	commit router.Commit
}

// describe asks the targets once for a run of statements that only move rows.
func (s *Scope) describe(ctx context.Context, t router.Table) (*schema.Table, error) {
	key := describedKey{t, cmp.Or(s.Settings().Commit, t.Route.Commit)}
	if known := s.described[key]; known != nil {
		return known, nil
	}
	described, err := s.Txn.Catalog.Describe(ctx, s.Destination(t))
	if err != nil {
		return nil, err
	}
	if s.described == nil {
		s.described = map[describedKey]*schema.Table{}
	}
	s.described[key] = described
	return described, nil
}

// ForgetTables follows whatever may have changed them.
func (s *Scope) ForgetTables() { s.described = nil }
