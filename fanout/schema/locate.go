package schema

import (
	"context"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/fanout/plan"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// This file has the one rule by which a client's name reaches a stored table. In each target, it reaches:
//
//  1. the table that its route names, if that was created under this name;
//  2. else the table that it was given because that one was another's;
//  3. else the table that its route names, if that was not created through copyfan.

// Identity is who asks for a table.
type Identity struct {
	// Owner is the client's name. Its Database is empty where the route shares its tables among databases.
	declared.Owner
	// Pinned is set when the route spells the stored name out, and so sends every name that it matches there.
	Pinned bool
	// Namesakes returns the other names that lead to the same table of a target. It may be nil.
	Namesakes func(target string) []declared.Owner
}

func (id Identity) answers(owner declared.Owner) bool {
	return id.SharesDatabase(owner) && (id.Pinned || id.SameName(owner))
}

// A site is where a name leads in one target.
type site struct {
	home   plan.Place // what its route names
	place  plan.Place // that, or what it was given instead
	stored plan.Place // the same, as the target spells it
	owner  declared.Owner
	// table is nil when the name reaches none, and missing then says why.
	table   *targets.Table
	missing error
	taken   bool // the place holds another name's table
}

func (s site) owned() bool { return s.owner != declared.Owner{} }

// locate returns a destination with the places that its name reaches, and what each holds.
func (c *Catalog) locate(ctx context.Context, dest Destination) (Destination, []site, error) {
	sites := make([]site, len(dest.Places))
	for i, place := range dest.Places {
		var err error
		if known, located := dest.sites[place.Target]; located || dest.Asker.Table == "" {
			known.table, known.missing, err = c.find(ctx, place)
			sites[i], sites[i].place = known, place
		} else {
			sites[i], err = c.siteOf(ctx, dest.Asker, place)
		}
		if err != nil {
			return dest, nil, c.schema.cfg.Links[place.Target].Wrap(err)
		}
	}
	if dest.sites != nil {
		return dest, sites, nil
	}
	var err error
	dest.Database, err = c.databaseOf(ctx, dest, sites)
	return dest.at(sites), sites, err
}

func (c *Catalog) siteOf(ctx context.Context, asker Identity, home plan.Place) (site, error) {
	there, facts, err := c.look(ctx, asker, home, home)
	if err != nil || there.table != nil && (there.owned() || asker.Pinned) {
		return there, err
	}
	if facts == nil || placeKey(there.stored) != placeKey(home) {
		var through *plan.Place
		if there.table != nil {
			through = &home
		}
		if facts, _, err = c.schema.Owners.facts(ctx, home, through); err != nil {
			return there, err
		}
	}
	for _, place := range redirections(facts, asker, home) {
		if aside, _, err := c.look(ctx, asker, home, place); err != nil || aside.table != nil {
			return aside, err
		}
	}
	return there, nil
}

// redirections returns the places that a name was given instead of its home.
func redirections(facts declared.Facts, asker Identity, home plan.Place) (places []plan.Place) {
	displaced := facts.Under(declared.Displaced)
	for _, key := range displaced.Keys() {
		if owner, err := declared.Decode[declared.Owner](key); err == nil && !asker.Pinned && asker.answers(owner) {
			places = append(places, plan.Place{Target: home.Target, Name: targets.Name{Schema: home.Name.Schema, Table: displaced[key]}})
		}
	}
	return places
}

// look finds what a place holds, and whose it is. It also returns the facts of the table's stored name, if there is a table.
func (c *Catalog) look(ctx context.Context, asker Identity, home, place plan.Place) (s site, facts declared.Facts, err error) {
	for waited := true; waited; {
		s = site{home: home, place: place}
		if s.table, s.missing, err = c.findSettled(ctx, place); s.table == nil {
			return s, nil, err
		}
		s.stored = plan.Place{Target: place.Target, Name: s.table.Name}
		s.stored.Name = c.schema.FinalName(s.stored)
		if facts, waited, err = c.schema.Owners.facts(ctx, s.stored, &place); err != nil {
			return s, nil, err
		}
	}
	if s.owner, err = ownerIn(facts, s.stored); err == nil && !s.owned() {
		s.owner, err = c.earlierNamesake(ctx, asker, place.Target)
	}
	// A table that is to go at the commit has been released, but another spelling may still find it.
	fate := c.schema.changes.lastCreateOrDrop(s.stored)
	if s.owned() && !asker.answers(s.owner) || fate != nil && fate.Vacates() {
		s.table, s.missing, s.taken = nil, s.refusal(asker, pgerr.UndefinedTable, "relation %q does not exist"), true
	}
	return s, facts, err
}

// find is describe, with the reason that a table is missing apart from other errors.
func (c *Catalog) find(ctx context.Context, place plan.Place) (table *targets.Table, missing, err error) {
	table, err = c.describe(ctx, place)
	if pgerr.Is(err, pgerr.UndefinedTable) {
		return nil, err, nil
	}
	return table, nil, err
}

// findSettled looks again for a created table that is missing, since another load's rebuild takes the name away for a moment.
func (c *Catalog) findSettled(ctx context.Context, place plan.Place) (table *targets.Table, missing, err error) {
	if table, missing, err = c.find(ctx, place); missing == nil {
		return table, nil, err
	}
	facts, err := c.schema.Facts.Of(ctx, declared.TableSubject(placeKey(place)))
	if owner, _ := ownerIn(facts, place); err != nil || owner == (declared.Owner{}) {
		return nil, missing, err
	}
	if _, err := c.await(ctx, place); err != nil {
		return nil, nil, err
	}
	return c.find(ctx, place)
}

// refusal says that a site holds another's table. It does not give that name, which the user may have no grant for.
func (s site) refusal(asker Identity, code, format string) error {
	e := pgerr.New(code, format, asker.Table)
	e.Target = s.place.Target
	if s.owned() && (asker.Pinned || asker.SameName(s.owner)) {
		return e.WithDetail("Table %s was created in database %q.", s.stored.Name, s.owner.Database).
			WithHint("Connect to that database, or share the table with `database: \"*\"` in its route. " +
				"To have one in each, add a route with this `database` and another `table`.")
	}
	return e.WithDetail("Table %s was created under another name.", s.stored.Name).
		WithHint("Use that name, or give this one a route of its own, with another `table`.")
}

// earlierNamesake returns the other name under which version 0.1 created a table, if it did. It kept no owners.
func (c *Catalog) earlierNamesake(ctx context.Context, asker Identity, target string) (creator declared.Owner, _ error) {
	if asker.Namesakes == nil {
		return creator, nil
	}
	others := asker.Namesakes(target)
	if others == nil {
		return creator, nil
	}
	for _, name := range append([]declared.Owner{asker.Owner}, others...) {
		facts, err := c.schema.Facts.Of(ctx, declared.TableSubject(name.Schema+"."+name.Table))
		if err != nil || facts[declared.Created] != "" && name == asker.Owner {
			return creator, err
		}
		if facts[declared.Created] != "" {
			return name, nil
		}
	}
	return creator, nil
}

// databaseOf returns the database that has a table's facts.
func (c *Catalog) databaseOf(ctx context.Context, dest Destination, sites []site) (string, error) {
	if i := slices.IndexFunc(sites, func(s site) bool { return s.table != nil && s.owned() }); i >= 0 {
		return sites[i].owner.Database, nil
	}
	if dest.Database == "" || sites[0].table == nil {
		return dest.Database, nil
	}
	// A table that version 0.1 created keeps its facts when its route is given a database.
	earlier, err := c.schema.Facts.definition(ctx, sites[0].place.Target, dest.Name)
	if earlier.Describes(sites[0].table) {
		return "", err
	}
	return dest.Database, err
}
