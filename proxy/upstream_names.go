package proxy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/proxy/ddl"
	"copyfan/proxy/statement"
	"copyfan/proxy/upstream"
	"copyfan/router"
)

func (s *session) hasRoute(schema, table string) bool {
	path := []string{schema}
	return s.tx.Routes.Resolve("", table, path) != nil || s.tx.moved.Resolve("", table, path) != nil
}

// routesAllOf reports whether no table of a schema, or else of the current one, is left to the upstream.
func (s *session) routesAllOf(schema string) bool {
	return s.hasRoute(cmp.Or(schema, s.firstSchema(), router.DefaultSchema), "")
}

func (s *session) firstSchema() string { return cmp.Or(s.tx.Schemas()...) }

func (s *session) namesCatalog(ref statement.Ref) bool {
	return router.IsSystemSchema(ref.Name.Schema) || ref.Name.Schema == "" && strings.HasPrefix(ref.Name.Table, "pg_")
}

// surelyRouted reports whether a name means a routed table, whatever the upstream and the session hold.
func (s *session) surelyRouted(name statement.Name) bool {
	switch {
	case s.namesCatalog(statement.Ref{Name: name}):
		return false
	case name.Schema != "":
		return s.hasRoute(name.Schema, name.Table)
	case s.workbench.IsTemporary(name), s.upstream != nil && s.upstream.HasTemps:
		return false
	}
	schemas := s.tx.Schemas()
	return len(schemas) > 0 && !slices.ContainsFunc(schemas, func(schema string) bool { return !s.hasRoute(schema, name.Table) })
}

// whichRouted says of each name whether it means a routed table, or something of one.
func (s *session) whichRouted(ctx context.Context, q *statement.Parsed, refs []statement.Ref) ([]bool, error) {
	routed := make([]bool, len(refs))
	var open []statement.Ref
	var at []int
	for i, ref := range refs {
		switch {
		case ref.Temp, ref.Name.Schema != "" && s.namesCatalog(ref):
		case s.surelyRouted(ref.Name):
			routed[i] = true
		default:
			open, at = append(open, ref), append(at, i)
		}
	}
	if open == nil {
		return routed, nil
	}
	found, err := s.upstream.Lookup(ctx, open...)
	for i := 0; err == nil && i < len(found); i++ {
		routed[at[i]], err = s.meansRouted(ctx, q, open[i], found[i])
	}
	return routed, err
}

// meansRouted settles a name, given what the upstream makes of it.
func (s *session) meansRouted(ctx context.Context, q *statement.Parsed, ref statement.Ref, there upstream.Relation) (bool, error) {
	candidates, _ := s.tx.Candidates(ref.Name) // with an error there are none
	_, unsupported := q.Statement.(statement.Unsupported)
	switch {
	case ref.Use == statement.Creates:
		return len(candidates) > 0 && (candidates[0].Schema == s.user || candidates[0].Schema == cmp.Or(ref.Name.Schema, s.firstSchema())), nil
	case there.OID == "":
		return len(candidates) > 0 || ref.Part && !unsupported, nil
	case there.Temp, s.namesCatalog(statement.Ref{Name: statement.Name{Schema: there.Schema}}):
		return false, nil
	case s.hasRoute(there.Schema, there.Name):
		return true, nil
	case ref.Part && there.Name == ref.Name.Table: // a sequence with no owner may still be named after a routed column
		return ddl.NamesCounter(ctx, s.tx.Scope, statement.Name{Schema: there.Schema, Table: there.Name})
	}
	// A routed table wins over the upstream's only if it exists, and comes earlier in the search path.
	path := s.current.SearchPath
	if len(candidates) == 0 || slices.Index(path, candidates[0].Schema) > slices.Index(path, there.Schema) {
		return false, nil
	}
	t, err := s.tx.FindTable(ctx, ref.Name)
	if pgerr.Is(err, pgerr.UndefinedTable) {
		return false, nil
	}
	return slices.Index(path, t.Routed.Schema) <= slices.Index(path, there.Schema), err
}
