package fanout

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
	case c.Kind == dropTable:
		return ed.dropReferred(ctx, c.Place.Name)
	case c.Kind == createTable && c.When == atCommit:
		return ed.replace(ctx, c)
	case c.Kind == createTable:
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
	return c.Kind != AddKey && (unfit || pgerr.Is(err, pgerr.FeatureNotSupported))
}

// skip warns of a change that was not made. If later rows depend on it, they must bring their own values.
func (ed *editor) skip(ctx context.Context, c *change, cause error) error {
	notice := c.skipped(cause)
	d, err := ed.job.engine.definition(ctx, ed.schema(), c.Place.Target, c.Table)
	if c.Kind == SetDefault || c.Kind == SetCounter && c.Next != 1 && d.columns != nil {
		reason := fmt.Sprintf("its %s could not be set in target %s", c.Kind, c.Place.Target)
		ed.schema().learn(TableSubject(c.Table), unfilledKey(c.Columns[0], c.Place.Target), reason)
		notice.Hint = "A load that leaves the column out will be refused."
	}
	ed.notify(notice)
	return err
}

func (c *change) skipped(cause error) pgerr.Notice {
	return pgerr.Notice{Warning: true, Message: fmt.Sprintf("%s was skipped in target %s: %s", c, c.Place.Target, pgerr.From(cause).Message)}
}

func (c *change) String() string {
	switch {
	case c.Kind == createTable, c.Kind == dropTable:
		return strings.ToUpper(string(c.Kind)) + " TABLE " + c.Table
	case c.Name != "":
		return fmt.Sprintf("the %s %s on %s", c.Kind, c.Name, c.Table)
	}
	return fmt.Sprintf("the %s of %s (%s)", c.Kind, c.Table, strings.Join(c.Columns, ", "))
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

// alter asks the target to make a change in place.
func (ed *editor) alter(ctx context.Context, c *change) error {
	table, err := ed.describe(ctx, c.Place.Name)
	if err != nil {
		return err
	}
	columns := spelled(table, c.Columns)
	switch c.Kind {
	case AddKey:
		return ed.addKey(ctx, c, table, columns)
	case AddIndex:
		return ed.addIndex(ctx, targets.CreateIndex{Table: table, Name: c.Name, Columns: columns, Unique: c.Unique}, c.IfNotExists)
	case DropConstraint:
		return ed.apply(ctx, targets.DropConstraint{Table: table, Name: c.Name})
	case SetDefault:
		return ed.apply(ctx, targets.SetDefault{Table: table, Column: columns[0], Default: c.Default})
	case SetCounter:
		return ed.apply(ctx, targets.SetCounter{Table: table, Column: columns[0], Next: c.Next})
	default:
		parent, err := ed.describe(ctx, c.ParentName)
		if err != nil {
			return err
		}
		return ed.apply(ctx, targets.AddForeignKey{
			Table: table, Parent: parent, Name: c.Name, Columns: columns, ParentColumns: spelled(parent, c.ParentColumns),
			OnDelete: c.OnDelete, OnUpdate: c.OnUpdate,
		})
	}
}

// addIndex learns that an index exists by failing, which a savepoint lets a live transaction survive.
func (ed *editor) addIndex(ctx context.Context, index targets.CreateIndex, ifNotExists bool) error {
	const savepoint = "copyfan_index"
	tx, isLive := ed.tx.(targets.Savepointer)
	if ifNotExists && isLive {
		if err := tx.Savepoint(ctx, savepoint); err != nil {
			return err
		}
	}
	switch err := ed.apply(ctx, index); {
	case !ifNotExists || !isRepeat(err):
		return err
	case isLive:
		return tx.RollbackTo(ctx, savepoint)
	}
	return nil
}

// addKey lets a key be added again, since DROP CONSTRAINT leaves it in place.
func (ed *editor) addKey(ctx context.Context, c *change, table *targets.Table, columns []string) error {
	if slices.Equal(table.Key, columns) {
		return nil
	}
	// The table's Key may be only a unique index.
	if d, err := ed.job.engine.definition(ctx, ed.schema(), c.Place.Target, c.Table); err != nil {
		return err
	} else if d.key != nil && table.Key != nil {
		return pgerr.New(pgerr.InvalidTableDefinition, "multiple primary keys for table %q are not allowed", c.Table)
	}
	return ed.apply(ctx, targets.AddKey{Table: table, Columns: columns})
}

// spelled returns columns as a table spells them.
func spelled(table *targets.Table, names []string) []string {
	names = slices.Clone(names)
	for n, name := range names {
		if i := targets.FindColumn(table.Columns, name); i >= 0 {
			names[n] = table.Columns[i].Name
		}
	}
	return names
}
