package fanout

import (
	"context"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// DropTables drops tables from their places, in all of which they exist. Foreign keys
// that refer to them from other tables go too with cascade, and are otherwise an error.
func (t *Txn) DropTables(ctx context.Context, dests []Destination, cascade bool) error {
	if r := t.Rehearsal(); r != nil {
		t.rehearseDrop(r, dests)
		return nil
	}
	var drops []*change
	referrers := map[*change][]targets.Referrer{}
	for _, dest := range dests {
		for i, place := range dest.Places {
			stored, err := t.describe(ctx, place)
			if err != nil {
				return t.note(blame(place.Target, err))
			}
			c := t.newChange(dest, i, stored.Name, declared.Alteration{Kind: declared.DropTable})
			drops, referrers[c] = append(drops, c), stored.Referrers
		}
	}
	for _, c := range drops {
		for i := 0; !cascade && i < len(referrers[c]); i++ {
			if err := t.requireLetGo(ctx, c, referrers[c][i].Table, slices.Concat(t.schema.waiting(), drops)); err != nil {
				return t.note(blame(c.Place.Target, err))
			}
		}
	}
	for _, c := range drops {
		if err := t.change(ctx, c); err != nil {
			return t.note(blame(c.Place.Target, err))
		}
		if c.When == atCommit {
			if err := t.job.announceEmptying(c.Table); err != nil {
				return t.note(err)
			}
		}
		t.schema.define(c)
	}
	return nil
}

// requireLetGo refuses a drop unless changes that its target has not seen yet drop a referrer, or its foreign keys to the table.
func (t *Txn) requireLetGo(ctx context.Context, drop *change, referrer targets.Name, unseen []*change) error {
	var dropped []string
	var table string
	for _, c := range unseen {
		switch {
		case c.storedPlace() != Place{drop.Place.Target, referrer}:
		case c.Kind == declared.DropTable:
			return nil
		case c.Kind == declared.DropConstraint:
			dropped, table = append(dropped, c.Name), c.Table
		}
	}
	d, err := t.engine.definition(ctx, &t.schema, drop.Place.Target, table)
	if err != nil {
		return err
	}
	// A constraint that copyfan did not create may be such a key.
	letsGo := slices.ContainsFunc(dropped, func(name string) bool {
		return !slices.ContainsFunc(d.Extras, func(a declared.Alteration) bool { return a.Name == name && a.Parent != drop.Place.Name })
	})
	if letsGo && !slices.ContainsFunc(d.Extras, func(a declared.Alteration) bool {
		return a.Parent == drop.Place.Name && !slices.Contains(dropped, a.Name)
	}) {
		return nil
	}
	return pgerr.New(pgerr.DependentObjectsExist, "cannot drop table %s because other objects depend on it", drop.Table).
		WithDetail("Table %s refers to it.", referrer).WithHint("Use DROP ... CASCADE to drop the foreign keys too.")
}
