package router

import (
	"slices"
	"strings"

	"copyfan/targets"
)

// Reaching returns the client's table that one of the routes sends to a stored table, if there is one.
func (routes Routes) Reaching(route *Route, stored targets.Name, hasSchemas bool) (Table, bool) {
	rename := route.Rename
	for _, schema := range []string{rename.schema.starIn(stored.Schema), stored.Schema, route.Match.schema[0], DefaultSchema} {
		for _, name := range []string{rename.table.starIn(stored.Table), stored.Table} {
			if schema == "" || name == "" {
				continue
			}
			if found := routes.Resolve(schema, name, nil); len(found) > 0 && found[0].Route == route && found[0].NameIn(hasSchemas) == stored {
				return found[0], true
			}
		}
	}
	return Table{}, false
}

// starIn returns what a glob's one * stands for in a name, or nothing.
func (g glob) starIn(name string) string {
	if len(g) != 2 || !g.matches(name) {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(name, g[0]), g[1])
}

// Namesakes returns the other tables that a target with no schemas stores under the same name as t,
// although no route's `table` asks for that.
func (routes Routes) Namesakes(t Table, target string) (others []Table) {
	for _, route := range routes {
		if !t.Route.Rename.IsZero() || !route.Rename.IsZero() || !slices.Contains(route.To, target) {
			continue
		}
		if other, ok := routes.Reaching(route, t.NameIn(false), false); ok && other != t {
			others = append(others, other)
		}
	}
	return others
}
