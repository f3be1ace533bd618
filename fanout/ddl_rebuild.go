package fanout

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A stage is how far a table's replacement has come. Each is stored before the next step
// is taken, and at every one some table holds all the rows.
type stage string

const (
	filling stage = ""        // the old table has them
	filled  stage = "filled"  // the shadow has them too
	cleared stage = "cleared" // the old table is gone, so there is no way back
	placed  stage = "placed"  // the table of the right name has them
)

// scratchName returns an unused name that tells whose rows it holds.
func scratchName(of targets.Name) targets.Name {
	stem := strings.ToValidUTF8(of.Table[:min(len(of.Table), 30)], "")
	return targets.Name{Schema: of.Schema, Table: "copyfan_" + strings.ToLower(rand.Text()[:10]) + "_" + stem}
}

// rebuildInstead makes a change that the target has refused by creating the table again, if that can help.
func (ed *editor) rebuildInstead(ctx context.Context, c *change, refusal error) error {
	schemaless := ed.job.engine.Traits(c.Place.Target).Schemaless // its defaults are copyfan's own, in any table
	if ed.tx != nil || c.Kind != declared.AddKey && (c.Kind != declared.SetDefault || c.Default == nil || schemaless) {
		return refusal
	}
	d, err := ed.definition(ctx, c)
	if err != nil {
		return err
	}
	table, err := ed.describe(ctx, c.Place.Name)
	if err != nil {
		return err
	}
	switch {
	case !d.Describes(table):
		return c.cannotRebuild(refusal, "it is not as CREATE TABLE through copyfan made it")
	case table.Referrers != nil:
		return c.cannotRebuild(refusal, "other tables refer to it")
	case c.Options.Keys != nil:
		return c.cannotRebuild(refusal, "its route has key templates")
	}
	if err := ed.forgetLostForeignKeys(ctx, c, d, table); err != nil {
		return err
	}
	// The plan gets a copy of the definition, so that recovery can finish even if the ledger is lost.
	facts, err := ed.job.engine.definitionFacts(ctx, ed.schema(), ed.target, c.Table)
	if err != nil {
		return err
	}
	ed.schema().Facts.LearnAll(declared.DefinitionSubject(ed.target, c.Table), facts)
	c.Shadow, c.Aside = scratchName(c.Place.Name), scratchName(c.Place.Name)
	if err := ed.save(); err != nil {
		return err
	}
	if err = ed.rebuild(ctx, c); err != nil && c.Kind == declared.SetDefault && c.Shadow.Table == "" && ctx.Err() == nil {
		return refusal
	}
	return err
}

func (c *change) cannotRebuild(refusal error, obstacle string) error {
	e := *pgerr.From(refusal)
	return e.WithDetail("copyfan cannot rebuild %s, because %s.", c.Table, obstacle).WithHint("Declare this in CREATE TABLE.")
}

// forgetLostForeignKeys keeps a rebuild from bringing back those that went with their parent.
func (ed *editor) forgetLostForeignKeys(ctx context.Context, c *change, d declared.Definition, table *targets.Table) error {
	for _, extra := range d.Extras {
		if extra.Kind != declared.AddForeignKey {
			continue
		}
		parent, err := ed.find(ctx, extra.Parent)
		if err != nil {
			return err
		}
		if parent == nil || parent.Name != table.Name && !slices.ContainsFunc(parent.Referrers, func(r targets.Referrer) bool { return r.Table == table.Name }) {
			ed.schema().Facts.Define(ed.target, c.Table, declared.Alteration{Kind: declared.DropConstraint, Name: extra.Name})
		}
	}
	return nil
}

// rebuild copies a table into a shadow that has the change, and puts that in its place.
// When it fails and leaves the table as it was, it clears c.Shadow.
func (ed *editor) rebuild(ctx context.Context, c *change) error {
	d, err := ed.definition(ctx, c)
	if err != nil {
		return err
	}
	d.Alter(c.Alteration)
	if c.Stage == filling || c.Stage == filled {
		if err := ed.supersede(ctx, c, d); err != nil {
			return ed.putBack(c, err)
		}
	}
	ctx = ed.job.lasting()
	if err := ed.place(ctx, c, d); err != nil {
		return err
	}
	noted, err := ed.definition(ctx, c)
	if err != nil {
		return err
	}
	d.Extras = noted.Extras // with the old table's counters
	return ed.restoreExtras(ctx, c, d)
}

// supersede fills the shadow, and drops the old table. That is renamed first where the target
// can, which shuts out every writer. Elsewhere only the lock that loads take keeps them out.
func (ed *editor) supersede(ctx context.Context, c *change, d declared.Definition) error {
	old, err := ed.find(ctx, c.Aside)
	if err == nil && old == nil && c.Stage == filling {
		old, err = ed.setAside(ctx, c)
	}
	if err == nil && c.Stage == filling {
		if err = ed.fillShadow(ctx, c, d, old); err == nil {
			err = ed.noteCounters(ctx, c, d, old)
		}
		if err == nil {
			err = ed.reach(c, filled)
		}
	}
	if err == nil {
		err = ed.checkUnchanged(ctx, c)
	}
	if err != nil {
		return err
	}
	name := c.Aside
	if old == nil || old.Name == c.Stored {
		name = c.Place.Name
	}
	if err := ed.drop(ed.job.lasting(), name); err != nil {
		return err
	}
	return ed.reach(c, cleared)
}

func (ed *editor) setAside(ctx context.Context, c *change) (*targets.Table, error) {
	old, err := ed.describe(ctx, c.Place.Name)
	if err != nil {
		return nil, err
	}
	if err = ed.apply(ctx, targets.RenameTable{Table: old, To: c.Aside.Table}); err == nil {
		return ed.describe(ctx, c.Aside)
	} else if !pgerr.Is(err, pgerr.FeatureNotSupported) {
		return nil, err
	}
	return old, nil
}

func (ed *editor) reach(c *change, s stage) error {
	c.Stage = s
	return ed.save()
}

// putBack gives a rebuild up, if the old table is sure to be whole. Otherwise recovery goes on with it.
func (ed *editor) putBack(c *change, cause error) error {
	ctx := ed.job.lasting()
	if ed.job.mustStop() || c.Stage == cleared || isTransient(cause) {
		return cause
	}
	old, err := ed.find(ctx, c.Aside)
	renamed := old != nil
	if err == nil && !renamed {
		old, err = ed.find(ctx, c.Place.Name)
	}
	if old == nil && (err != nil || c.Stage == filled) || ed.reach(c, filling) != nil {
		return cause
	}
	if renamed && ed.apply(ctx, targets.RenameTable{Table: old, To: c.Stored.Table}) != nil || ed.drop(ctx, c.Shadow) != nil {
		return cause
	}
	c.Shadow, c.Aside = targets.Name{}, targets.Name{}
	return cause
}

// replace puts a table that the transaction created in the place of one that it dropped.
func (ed *editor) replace(ctx context.Context, c *change) error {
	d, err := ed.definition(ctx, c)
	if err != nil {
		return err
	}
	return ed.place(ctx, c, d)
}

// place gives the shadow the table's name: by copying it, where the target cannot rename.
func (ed *editor) place(ctx context.Context, c *change, d declared.Definition) error {
	shadow, err := ed.find(ctx, c.Shadow)
	if shadow == nil {
		return err
	}
	if c.Stage == cleared {
		if err = ed.apply(ctx, targets.RenameTable{Table: shadow, To: c.Place.Name.Table}); pgerr.Is(err, pgerr.FeatureNotSupported) {
			err = ed.copyBack(ctx, c, d, shadow)
		}
		if err == nil {
			err = ed.reach(c, placed)
		}
	}
	if err != nil {
		return err
	}
	return ed.drop(ctx, c.Shadow)
}
