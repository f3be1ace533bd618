package schema

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"copyfan/fanout/declared"
	"copyfan/fanout/lock"
	"copyfan/fanout/plan"
	"copyfan/internal/pgerr"
)

// Reserve finds and locks a place for a new table in each target that lacks it. It also returns the places that have it.
func (c *Catalog) Reserve(ctx context.Context, dest Destination) (vacant Destination, existing []plan.Place, err error) {
	locks := c.schema.cfg.Applier.Locks
	for {
		located, sites, err := c.locateSettled(ctx, dest)
		if err != nil {
			return dest, nil, err
		}
		var free []site
		existing = nil
		for _, s := range sites {
			if s.taken {
				if s, err = c.displace(ctx, dest.Asker, s); err != nil {
					return dest, nil, err
				}
			}
			if s.table == nil {
				free = append(free, s)
			} else {
				existing = append(existing, s.place)
			}
		}
		if vacant = located.at(free); existing == nil {
			vacant.Database = dest.Asker.Database
		}
		if free == nil || c.schema.cfg.Rehearsal() != nil {
			return vacant, existing, nil
		}
		before := locks.Waits()
		if err := c.Lock(ctx, lock.AccessExclusive, vacant); err != nil || locks.Waits() == before {
			return vacant, existing, err
		}
	}
}

// displace finds another place for a name whose home is taken.
func (c *Catalog) displace(ctx context.Context, asker Identity, home site) (site, error) {
	const cannot = "relation %q cannot be created, because its name in the target is taken"
	if asker.Pinned {
		return home, home.refusal(asker, pgerr.DuplicateTable, cannot)
	}
	place := home.place
	place.Name.Table = marked(place.Name.Table, declared.Encode(asker.Owner))
	if _, err := c.await(ctx, place); err != nil {
		return home, err
	}
	s, _, err := c.look(ctx, asker, home.home, place)
	if err == nil && (s.taken || s.table != nil && !s.owned()) {
		err = home.refusal(asker, pgerr.DuplicateTable, cannot)
	}
	return s, err
}

// marked ends a name with a hash of some text, within PostgreSQL's 63 bytes.
func marked(name, text string) string {
	mark := fmt.Sprintf("_%08x", xxh3.HashString(text)>>32)
	return strings.ToValidUTF8(name[:min(len(name), 63-len(mark))], "") + mark
}

// constraintName keeps a displaced table's indexes and keys apart from those of its namesake, which likely has the same.
func (d Destination) constraintName(place plan.Place, name string) string {
	if name == "" || !d.isDisplaced(place) {
		return name
	}
	return marked(name, place.Name.Table+" "+name)
}

func (d Destination) isDisplaced(place plan.Place) bool {
	s, located := d.sites[place.Target]
	return located && d.Asker.Table != "" && s.home != place
}

// claim makes the table that a change has created answer to the name that it was created under.
func (d *DDL) claim(ctx context.Context, c *change) error {
	s, owner := d.schema, c.dest.Asker.Owner
	if owner.Table == "" {
		return nil
	}
	owner.Database = c.Database
	spellings := []plan.Place{c.StoredPlace()}
	if c.Present() != c.Stored && c.Stored.Table != c.Place.Name.Table { // it may be renamed to either
		spellings = append(spellings, c.Place)
	}
	for _, stored := range spellings {
		if placeKey(stored) != placeKey(c.Place) { // the lookup has not met this spelling
			if _, _, err := s.Owners.facts(ctx, stored, nil); err != nil {
				return err
			}
			if err := s.Facts.invalidate(ctx, placeKey(stored)); err != nil {
				return err
			}
		}
		s.Owners.Give(stored, owner)
	}
	if c.dest.isDisplaced(c.Place) {
		home := c.dest.sites[c.Place.Target].home
		s.Owners.Redirect(home, owner, c.Place.Name.Table)
		s.cfg.Notify(pgerr.Notice{
			Warning: true, Advice: true,
			Message: fmt.Sprintf("%s is stored as %s in target %s, where %s belongs to another name or database", c.Table, c.Place.Name, home.Target, home.Name),
			Hint:    "To choose the name, drop this table and give its route a `table`. To have all databases share a table, give its route `database: \"*\"`.",
		})
	}
	return nil
}

// release follows the drop of some tables.
func (d *DDL) release(dests []Destination) {
	for _, dest := range dests {
		for _, place := range dest.Places {
			s := dest.sites[place.Target]
			if !s.owned() {
				continue
			}
			d.schema.Owners.Release(s.stored)
			if dest.isDisplaced(place) {
				d.schema.Owners.Redirect(s.home, s.owner, "")
			}
		}
	}
}

// confirm follows a new lock on a table, which may have become another's since it was looked up.
func (c *Catalog) confirm(ctx context.Context, asker Identity, s site) error {
	if s.table == nil || s.stored.Target == "" {
		return nil
	}
	facts, err := c.schema.Facts.Of(ctx, declared.TableSubject(placeKey(s.stored)))
	if err == nil {
		s.owner, err = ownerIn(facts, s.stored)
	}
	if err == nil && s.owned() && !asker.answers(s.owner) {
		return s.refusal(asker, pgerr.UndefinedTable, "relation %q does not exist")
	}
	return err
}

// Likely returns a destination with the places that the ledger expects it in, for a lock that comes before the lookup.
func (c *Catalog) Likely(ctx context.Context, dest Destination) (Destination, error) {
	dest.Places = slices.Clone(dest.Places)
	for i := 0; !dest.Asker.Pinned && i < len(dest.Places); i++ {
		facts, err := c.schema.Facts.Of(ctx, declared.TableSubject(placeKey(dest.Places[i])))
		if err != nil {
			return dest, err
		}
		if places := redirections(facts, dest.Asker, dest.Places[i]); places != nil {
			dest.Places[i] = places[0]
		}
	}
	return dest, nil
}
