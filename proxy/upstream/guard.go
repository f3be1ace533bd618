package upstream

import (
	"context"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/proxy/access"
	"copyfan/proxy/statement"
)

// Guard holds what the config says of one user and of the routes.
type Guard struct {
	access.User
	Routed func(schema, table string) bool
}

// Effects are what a statement that has passed may do.
type Effects struct {
	Lasting bool // change more than temporary tables
	Temps   bool // leave something that lasts as long as the connection: a temporary relation, or a lock
	Counts  bool // move a sequence
}

// And joins the effects of two parts of one statement.
func (e Effects) And(other Effects) Effects {
	return Effects{Lasting: e.Lasting || other.Lasting, Temps: e.Temps || other.Temps, Counts: e.Counts || other.Counts}
}

// Allows reports whether the user may run a class of statement, on some table.
func (g Guard) Allows(class statement.Class) bool {
	switch class {
	case statement.Data, statement.Definition:
		return true
	case statement.Shared:
		return g.FullUpstream || g.DDL && g.grantsAll()
	case statement.Privileged:
		return g.FullUpstream
	}
	return false
}

// grantsAll asks about a name that only the pattern "*" matches.
func (g Guard) grantsAll() bool { return g.Covers("", "") }

// Pass refuses a statement that is beyond the user's rights, or that could touch a routed table.
func (g Guard) Pass(ctx context.Context, s *Session, o *statement.Outline) (e Effects, err error) {
	if err := g.checkForm(s, o); err != nil {
		return e, err
	}
	relations, err := s.Lookup(ctx, o.Refs...)
	if err != nil {
		return e, err
	}
	w := newWalk(g, o)
	e.Lasting = o.Class > statement.Definition
	e.Temps = slices.ContainsFunc(o.Refs, func(ref statement.Ref) bool { return ref.Use == statement.Creates && ref.Temp }) || o.TempView || o.Body != ""
	for i, r := range relations {
		if err := g.checkRelation(o, o.Refs[i].Use, r); err != nil {
			return e, err
		}
		e.Lasting = e.Lasting || o.Refs[i].Use.Writes() && !r.Temp
		e.Counts = e.Counts || o.Refs[i].Use == statement.Counts
		w.addRelation(r, o.Refs[i].Use)
	}
	if o.NewName != "" {
		renamed := relations[0]
		renamed.Name = o.NewName
		if err := g.checkRelation(o, statement.Creates, renamed); err != nil {
			return e, err
		}
	}
	functions, err := s.functions(ctx, o)
	if err != nil {
		return e, err
	}
	for _, f := range functions {
		if err := g.checkFunction(f, o); err != nil {
			return e, err
		}
		e.Lasting = e.Lasting || !f.pure && !openFunctions.MatchString(f.name) && !namingFunctions.MatchString(f.name)
		e.Temps = e.Temps || !f.pure && !f.builtIn || strings.HasSuffix(strings.TrimSuffix(f.name, "_shared"), "advisory_lock")
		w.addFunction(f)
	}
	return e, w.run(ctx, s)
}

func (g Guard) checkForm(s *Session, o *statement.Outline) error {
	switch {
	case o.Class == statement.Other:
		return notForwarded("this kind of statement")
	case o.Refusal != "":
		return notForwarded(o.Refusal)
	case !g.Allows(o.Class):
		return g.needsFull("this kind of statement")
	case o.Cascade && !g.FullUpstream && !g.grantsAll():
		return g.needsFull("CASCADE")
	}
	for _, name := range o.Settings {
		if _, _, err := s.Settings().Get(name); !g.FullUpstream && (err != nil || strings.Contains(name, ".") || strings.HasPrefix(strings.ToLower(name), "log_")) {
			return g.needsFull("this call of current_setting()")
		}
	}
	return nil
}

func (g Guard) checkRelation(o *statement.Outline, use statement.Use, r Relation) error {
	switch {
	case r.Temp:
		return nil
	case r.System():
		// A view of a catalog could be written through.
		if !g.FullUpstream && (use != statement.Reads || o.Class != statement.Data || r.OID != "" && !openCatalogs.MatchString(r.String())) {
			return g.needsFull("this use of " + r.String())
		}
		return nil
	case !g.Covers(r.Schema, r.Name):
		return access.TableDenied(g.Name, r.Schema, r.Name)
	case g.Routed(r.Schema, r.Name):
		return StaleCopy(r.String(), "")
	case use >= statement.Defines && !g.DDL:
		return access.Denied(g.Name, "changing the definition of "+r.String(), "ddl")
	case use >= statement.Updates && use < statement.Defines && !g.Truncate:
		return access.Denied(g.Name, "changing or deleting rows of "+r.String(), "truncate")
	}
	return nil
}

func (g Guard) checkFunction(f function, o *statement.Outline) error {
	naming := namingFunctions.MatchString(f.name)
	switch {
	case f.name == "set_config":
		return notForwarded("set_config() within a larger statement")
	case dynamicFunctions.MatchString(f.name):
		return unknowable("function " + f.name + "()")
	case naming && slices.Contains(o.Fields, f.name):
		return notForwarded(f.name + " written as a field")
	case g.FullUpstream, f.pure, f.builtIn && naming:
		return nil
	case openFunctions.MatchString(f.name) && (f.builtIn || strings.HasPrefix(f.name, "uuid_generate_") || f.name == "gen_random_uuid"):
		return nil
	}
	return g.needsFull("function " + f.schema + "." + f.name + "()")
}

func (g Guard) needsFull(what string) error {
	return access.Denied(g.Name, what+" on the upstream", "full_upstream")
}

func notForwarded(what string) error {
	return pgerr.New(pgerr.FeatureNotSupported, "copyfan does not pass %s to the upstream", what).
		WithHint("docs/upstream.md lists what it passes. Run others on the database itself.")
}

// StaleCopy refuses a statement that would touch a routed table on the upstream, directly or through something else.
func StaleCopy(table, through string) error {
	err := pgerr.New(pgerr.FeatureNotSupported, "this statement would run on the upstream, where routed table %s is stale or missing", table).
		WithHint("Keep routed tables and the upstream's in separate statements, or route those that belong together.")
	if through != "" {
		return err.WithDetail("It reaches the table through %s.", through)
	}
	return err
}

func unknowable(what string) error {
	return pgerr.New(pgerr.FeatureNotSupported, "copyfan cannot tell whether %s touches a routed table", what).
		WithHint("It runs SQL that is built at run time, or code that is not SQL. Run the statement on the database itself.")
}
