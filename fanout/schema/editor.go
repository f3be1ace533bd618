package schema

import (
	"context"
	"fmt"

	"go.uber.org/zap"

	"copyfan/fanout/declared"
	"copyfan/fanout/journal"
	"copyfan/fanout/link"
	"copyfan/fanout/plan"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// An editor makes changes in one target: in the load's transaction, or else each on its own.
// Every change is safe to make again, since recovery may not know how far it had come.
type editor struct {
	schema *Schema
	cfg    *Config
	load   *journal.Load
	link   *link.Link
	tx     targets.Editor // or nil
}

func (s *Schema) editor(l *link.Link) *editor {
	return &editor{schema: s, cfg: &s.cfg, load: s.cfg.Applier.Load, link: l}
}

func (ed *editor) definition(ctx context.Context, c *change) (declared.Definition, error) {
	return ed.schema.Facts.definition(ctx, c.Place.Target, c.Key())
}

// save makes a change durable as it now stands.
func (ed *editor) save(c *change) error {
	ed.schema.changes.touch(c)
	return ed.schema.save()
}

// find returns a table, or nil when it does not exist.
func (ed *editor) find(ctx context.Context, name targets.Name) (*targets.Table, error) {
	table, err := ed.describe(ctx, name)
	if pgerr.Is(err, pgerr.UndefinedTable) {
		err = nil
	}
	return table, err
}

func (ed *editor) describe(ctx context.Context, name targets.Name) (*targets.Table, error) {
	if ed.tx != nil {
		return ed.tx.Describe(ctx, name)
	}
	return ed.link.Describe(ctx, name)
}

func (ed *editor) apply(ctx context.Context, c targets.Change) error {
	if ed.tx != nil {
		return ed.tx.Apply(ctx, c)
	}
	unsure := false
	return ed.link.Retry(ctx, func(ctx context.Context) error {
		if err := ed.load.Fence(); err != nil {
			return err
		}
		err := ed.link.Change(ctx, c)
		// A target may take two steps to create a table, and the attempt that got no answer only the first.
		if create, ok := c.(targets.CreateTable); ok && unsure && isRepeat(err) {
			if err = ed.dropIfEmpty(ctx, create.Table); err == nil {
				err = ed.link.Change(ctx, c)
			}
			return err
		}
		if unsure && (isRepeat(err) || pgerr.Is(err, pgerr.UndefinedTable)) {
			return nil // the attempt that got no answer took effect
		}
		unsure = unsure || err != nil && pgerr.From(err).Class != pgerr.Fatal && !pgerr.Is(err, pgerr.SerializationFailure)
		return err
	})
}

func isRepeat(err error) bool {
	return pgerr.Is(err, pgerr.DuplicateTable, pgerr.DuplicateObject, pgerr.InvalidTableDefinition)
}

func (ed *editor) perform(ctx context.Context, c *change) error {
	switch {
	case c.Kind == declared.DropTable && c.Expects != nil:
		return ed.dropUnchanged(ctx, c)
	case c.Kind == declared.DropTable:
		return ed.dropReferred(ctx, c.Place.Name)
	case c.Kind == declared.VacateName:
		return nil
	case c.Kind == declared.RenameTable:
		return ed.rename(ctx, c)
	case c.Withheld != "":
		return ed.skip(ctx, c, pgerr.New(pgerr.FeatureNotSupported, "%s", c.Withheld))
	case c.Kind == declared.CreateTable && c.When == plan.AtCommit:
		return rebuild{ed, c}.replace(ctx)
	case c.Kind == declared.CreateTable:
		return ed.create(ctx, c, c.Place.Name)
	}
	var err error
	if c.HasShadow() {
		err = rebuild{ed, c}.run(ctx)
	} else if err = ed.alter(ctx, c); pgerr.Is(err, pgerr.FeatureNotSupported) {
		err = rebuild{ed, c}.insteadOf(ctx, err)
	}
	switch {
	case err == nil, ed.load.Adopted() && isRepeat(err):
		ed.schema.define(c)
		return nil
	case !c.HasShadow() && ed.cannotHold(c, err):
		return ed.skip(ctx, c, err)
	}
	return err
}

// cannotHold reports whether an error only says that the target has no way to make a change that can be done without.
func (ed *editor) cannotHold(c *change, err error) bool {
	unfit := pgerr.Is(err, pgerr.ProgramLimitExceeded, pgerr.TooManyColumns, pgerr.DatatypeMismatch, pgerr.UndefinedObject)
	// A user who may empty a table need not have the right to alter it.
	unfit = unfit || c.Restart && pgerr.Is(err, pgerr.InsufficientPrivilege)
	// Those would have ended the load's transaction.
	return c.Kind != declared.AddKey && (unfit && ed.tx == nil || pgerr.Is(err, pgerr.FeatureNotSupported))
}

// skip warns of a change that was not made. If later rows depend on it, they must bring their own values.
func (ed *editor) skip(ctx context.Context, c *change, cause error) error {
	notice := c.skipped(cause)
	d, err := ed.definition(ctx, c)
	if c.Kind == declared.SetDefault || c.Kind == declared.SetCounter && !c.Restart && c.Next != 1 && d.Columns != nil {
		reason := fmt.Sprintf("its %s could not be set in target %s", c.Kind, c.Place.Target)
		ed.schema.Facts.pending.Learn(declared.TableSubject(c.Key()), declared.UnfilledKey(c.Columns[0], c.Place.Target), reason)
		notice.Hint = "copyfan's workbench fills the column. With none, a load that leaves it out will be refused."
	}
	if c.Unheld != nil && err == nil {
		notice.Hint = "copyfan holds the rule for what is written through it."
		err = ed.schema.holdInstead(ctx, c)
	}
	if err == nil {
		ed.cfg.Notify(notice)
	}
	return err
}

// holdInstead follows the skipping of a unique or foreign key. One that has waited among other work has been checked already.
func (s *Schema) holdInstead(ctx context.Context, c *change) error {
	if s.cfg.Scan != nil && !c.Unchecked && (c.When != plan.AtCommit || s.IsOneChange()) {
		if err := s.checkConstraint(ctx, c); err != nil {
			return err
		}
	}
	s.Facts.learnAll(c.Unheld)
	return nil
}

func (ed *editor) create(ctx context.Context, c *change, name targets.Name) error {
	if ed.tx == nil {
		if err := ed.save(c); err != nil {
			return err
		}
	}
	if name.Schema != "" && ed.link.Schemas {
		if err := ed.apply(ctx, targets.CreateSchema{Schema: name.Schema}); err != nil {
			return err
		}
	}
	if err := ed.apply(ctx, targets.CreateTable{Table: name, Columns: c.Create, Key: c.Columns}); err != nil {
		return err
	}
	ed.schema.define(c)
	table, err := ed.describe(ctx, name)
	switch {
	case err != nil:
		return err
	case name == c.Shadow:
		c.Shadow = table.Name
	default:
		c.Stored = table.Name
	}
	ed.schema.changes.touch(c)
	return nil
}

// drop drops a table if it exists.
func (ed *editor) drop(ctx context.Context, name targets.Name) error {
	table, err := ed.find(ctx, name)
	if table == nil {
		return err
	}
	return ed.apply(ctx, targets.DropTable{Table: table})
}

// dropReferred drops a table, and first the foreign keys that refer to it.
func (ed *editor) dropReferred(ctx context.Context, name targets.Name) error {
	table, err := ed.find(ctx, name)
	if table == nil {
		return err
	}
	for _, r := range table.Referrers {
		referrer, err := ed.describe(ctx, r.Table)
		if err == nil {
			err = ed.apply(ctx, targets.DropConstraint{Table: referrer, Parent: table})
		}
		if err != nil && !pgerr.Is(err, pgerr.FeatureNotSupported) { // if it matters, the drop says so
			return err
		}
	}
	return ed.drop(ctx, name)
}

// dropIfEmpty spares a new table that holds rows: other programs could see it, and may have loaded it.
func (ed *editor) dropIfEmpty(ctx context.Context, name targets.Name) error {
	table, err := ed.find(ctx, name)
	if table == nil {
		return err
	}
	rows, err := ed.link.Count(ctx, targets.Query{Table: table, Limit: 1})
	if err == nil && rows == 0 {
		err = ed.apply(ctx, targets.DropTable{Table: table})
	}
	if err != nil && (pgerr.IsTransient(err) || ed.load.MustStop()) {
		return err
	}
	if err != nil || rows > 0 {
		ed.load.Journal.Log.Warn("a table whose creation was rolled back is in use, and stays", zap.Stringer("table", plan.Place{Target: ed.link.Name, Name: name}))
	}
	return nil
}
