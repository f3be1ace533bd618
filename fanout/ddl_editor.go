package fanout

import (
	"context"
	"fmt"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// An editor makes changes in one target: in a live transaction, or else each on its own.
// Every change is safe to make again, since recovery may not know how far it had come.
type editor struct {
	job    *job
	target string
	tx     targets.Tx
	notify func(pgerr.Notice)
}

func (j *job) editor(target string, notify func(pgerr.Notice)) *editor {
	return &editor{job: j, target: target, notify: notify}
}

func (j *job) editorIn(tx targets.Tx, notify func(pgerr.Notice)) *editor {
	return &editor{job: j, tx: tx, notify: notify}
}

func (ed *editor) schema() *schema { return ed.job.plan.Schema }

func (ed *editor) definition(ctx context.Context, c *change) (declared.Definition, error) {
	return ed.job.engine.definition(ctx, ed.schema(), c.Place.Target, c.Table)
}

// save makes the plan durable before something is done that recovery must know of.
func (ed *editor) save() error { return ed.job.save(ed.job.state(), onDisk) }

// find returns a table, or nil when it does not exist.
func (ed *editor) find(ctx context.Context, name targets.Name) (*targets.Table, error) {
	table, err := ed.describe(ctx, name)
	if pgerr.Is(err, pgerr.UndefinedTable) {
		err = nil
	}
	return table, err
}

func (ed *editor) describe(ctx context.Context, name targets.Name) (table *targets.Table, err error) {
	if describer, ok := ed.tx.(targets.Describer); ok {
		return describer.Describe(ctx, name)
	}
	err = ed.job.engine.retry(ctx, nil, func(ctx context.Context) (err error) {
		table, err = ed.job.engine.cfg.Targets[ed.target].Describe(ctx, name)
		return err
	})
	return table, err
}

func (ed *editor) apply(ctx context.Context, c targets.Change) error {
	if ed.tx != nil {
		return ed.tx.Apply(ctx, c)
	}
	unsure := false
	return ed.job.engine.retry(ctx, nil, func(ctx context.Context) error {
		if err := ed.job.held(); err != nil {
			return err
		}
		err := ed.job.engine.changeAlone(ctx, ed.target, c)
		// A target may take two steps to create a table, and the attempt that got no answer only the first.
		if create, ok := c.(targets.CreateTable); ok && unsure && isRepeat(err) {
			if err = ed.dropIfEmpty(ctx, create.Table); err == nil {
				err = ed.job.engine.changeAlone(ctx, ed.target, c)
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
	return hasCode(err, pgerr.DuplicateTable, pgerr.DuplicateObject, pgerr.InvalidTableDefinition)
}

func hasCode(err error, codes ...string) bool {
	return err != nil && slices.Contains(codes, pgerr.From(err).Code)
}

func (e *Engine) changeAlone(ctx context.Context, target string, c targets.Change) error {
	return blame(target, e.aside(ctx, target, "", func(tx targets.Tx) error {
		if err := tx.Apply(ctx, c); err != nil {
			return err
		}
		return tx.Commit(ctx)
	}))
}

func (ed *editor) perform(ctx context.Context, c *change) error {
	switch {
	case c.Kind == declared.DropTable:
		return ed.dropReferred(ctx, c.Place.Name)
	case c.Kind == declared.CreateTable && c.When == atCommit:
		return ed.replace(ctx, c)
	case c.Kind == declared.CreateTable:
		return ed.create(ctx, c, c.Place.Name)
	}
	var err error
	if c.Shadow.Table != "" {
		err = ed.rebuild(ctx, c)
	} else if err = ed.alter(ctx, c); pgerr.Is(err, pgerr.FeatureNotSupported) {
		err = ed.rebuildInstead(ctx, c, err)
	}
	switch {
	case err == nil, ed.job.adopted() && isRepeat(err):
		ed.schema().define(c)
		return nil
	case c.Shadow.Table == "" && ed.cannotHold(c, err):
		return ed.skip(ctx, c, err)
	}
	return err
}

// cannotHold reports whether an error only says that the target has no way to make a change that can be done without.
func (ed *editor) cannotHold(c *change, err error) bool {
	// The others would have ended a live transaction.
	unfit := ed.tx == nil && hasCode(err, pgerr.ProgramLimitExceeded, pgerr.TooManyColumns, pgerr.DatatypeMismatch, pgerr.UndefinedObject)
	// A user who may empty a table need not have the right to alter it.
	unfit = unfit || ed.tx == nil && c.Restart && pgerr.Is(err, pgerr.InsufficientPrivilege)
	return c.Kind != declared.AddKey && (unfit || pgerr.Is(err, pgerr.FeatureNotSupported))
}

// skip warns of a change that was not made. If later rows depend on it, they must bring their own values.
func (ed *editor) skip(ctx context.Context, c *change, cause error) error {
	notice := c.skipped(cause)
	d, err := ed.definition(ctx, c)
	if c.Kind == declared.SetDefault || c.Kind == declared.SetCounter && !c.Restart && c.Next != 1 && d.Columns != nil {
		reason := fmt.Sprintf("its %s could not be set in target %s", c.Kind, c.Place.Target)
		ed.schema().Facts.Learn(declared.TableSubject(c.Table), declared.UnfilledKey(c.Columns[0], c.Place.Target), reason)
		notice.Hint = "A load that leaves the column out will be refused."
	}
	ed.notify(notice)
	return err
}

func (ed *editor) create(ctx context.Context, c *change, name targets.Name) error {
	if ed.tx == nil {
		if err := ed.job.save(ledger.Receiving, inSpool); err != nil {
			return err
		}
	}
	if name.Schema != "" && ed.job.engine.Traits(c.Place.Target).Schemas {
		if err := ed.apply(ctx, targets.CreateSchema{Schema: name.Schema}); err != nil {
			return err
		}
	}
	if err := ed.apply(ctx, targets.CreateTable{Table: name, Columns: c.Create, Key: c.Columns}); err != nil {
		return err
	}
	ed.schema().define(c)
	table, err := ed.describe(ctx, name)
	if err == nil && name == c.Shadow {
		c.Shadow = table.Name
	} else if err == nil {
		c.Stored = table.Name
	}
	return err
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
