package fanout

import (
	"context"
	"slices"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A schema is a transaction's DDL. It is stored in the load's plan, so that recovery can
// finish it or take it back.
//
// A target with transactional DDL does each change in its live transaction. On any other,
// nothing that existed is touched before the commit: a new table is created early, under
// a shadow name if the old one is still in its way, and every other change waits.
type schema struct {
	Changes []*change     `json:"changes,omitempty"`
	Facts   []ledger.Fact `json:"facts,omitempty"`
	// Committed is set once the load has committed, and only the waiting changes are left.
	Committed bool `json:"committed,omitempty"`
}

// ChangeKind says what an Alteration does.
type ChangeKind string

// The kinds of change.
const (
	AddKey         ChangeKind = "primary key"
	AddIndex       ChangeKind = "index"
	AddForeignKey  ChangeKind = "foreign key"
	DropConstraint ChangeKind = "drop of" // an index, a unique constraint or a foreign key
	SetDefault     ChangeKind = "default"
	SetCounter     ChangeKind = "counter"

	createTable ChangeKind = "create"
	dropTable   ChangeKind = "drop"
)

// Alteration is a change to a table, in the client's names.
type Alteration struct {
	Kind        ChangeKind `json:"kind"`
	Name        string     `json:"name,omitempty"`    // of an index or a constraint
	Columns     []string   `json:"columns,omitempty"` // one, for a default or a counter
	Unique      bool       `json:"unique,omitempty"`
	IfNotExists bool       `json:"if_not_exists,omitempty"`

	Parent        *Table   `json:"-"`
	ParentColumns []string `json:"parent_columns,omitempty"`
	OnDelete      string   `json:"on_delete,omitempty"`
	OnUpdate      string   `json:"on_update,omitempty"`

	Default *targets.Default `json:"default,omitempty"`
	Next    int64            `json:"next,omitempty"`
}

// timing is when a change is made.
type timing string

const (
	inLive   timing = "live"
	early    timing = "early" // at once, to a table that a rollback drops
	atCommit timing = "commit"
	never    timing = "never" // only its shadow is left to drop
)

// A change is one piece of DDL in one target.
type change struct {
	Alteration

	Table      string              `json:"table,omitempty"` // the client's name
	Place      Place               `json:"place,omitzero"`  // as the route spells it
	Stored     targets.Name        `json:"stored,omitzero"` // as the target does
	ParentName targets.Name        `json:"parent,omitzero"`
	Create     []targets.ColumnDef `json:"create,omitempty"`
	Options    targets.Options     `json:"options,omitzero"`
	Writers    int                 `json:"writers,omitempty"`
	When       timing              `json:"when,omitempty"`
	After      int                 `json:"after,omitempty"` // the ID of the last step before it

	// Shadow is to take the table's place, and Aside is the old table's name meanwhile.
	Shadow targets.Name `json:"shadow,omitzero"`
	Aside  targets.Name `json:"aside,omitzero"`
	Stage  stage        `json:"stage,omitempty"`

	dest       Destination // with this one place
	savepoints int         // how many the client had made
	read       bool
}

func (s *schema) hasCommitted() bool { return s != nil && s.Committed }

func (s *schema) waiting() []*change {
	return slices.DeleteFunc(slices.Clone(s.Changes), func(c *change) bool { return c.When != atCommit })
}

// fate returns the last change that creates or drops a table, or nil.
func (s *schema) fate(place Place) *change {
	for _, c := range slices.Backward(s.Changes) {
		if (c.Kind == createTable || c.Kind == dropTable) && c.When != never && (c.Place == place || c.storedPlace() == place) {
			return c
		}
	}
	return nil
}

// creation returns the change that made the table which steps know by a place, or nil.
func (s *schema) creation(place Place) *change {
	for _, c := range slices.Backward(s.Changes) {
		if c.Kind == createTable && c.Place.Target == place.Target && c.present() == place.Name {
			return c
		}
	}
	return nil
}

// noteRead ends early changes in a target, whose live transaction may now hold a lock on a new table.
func (s *schema) noteRead(target string) {
	for _, c := range s.Changes {
		c.read = c.read || c.Place.Target == target
	}
}

// isMoot reports whether the transaction goes on to drop a waiting change's table.
func (s *schema) isMoot(c *change) bool {
	later := s.Changes[slices.Index(s.Changes, c)+1:]
	return c.Kind != dropTable && slices.ContainsFunc(later, func(drop *change) bool { return drop.Kind == dropTable && drop.Place == c.Place })
}

func (c *change) storedPlace() Place { return Place{Target: c.Place.Target, Name: c.Stored} }

// present is the name that a new table has until the commit.
func (c *change) present() targets.Name {
	if c.Shadow.Table != "" {
		return c.Shadow
	}
	return c.Stored
}

// lockedPlaces are the tables that loads must keep away from while the changes are made or taken back.
func (s *schema) lockedPlaces() (places []Place) {
	if s == nil {
		return nil
	}
	for _, c := range s.Changes {
		if c.When != inLive {
			places = addNew(places, c.Place, c.storedPlace())
		}
	}
	return places
}

// dropped returns the places whose table this transaction drops.
func (s *schema) dropped() (places []Place) {
	for _, c := range s.Changes {
		if c.Kind == dropTable {
			places = append(places, c.storedPlace())
		}
	}
	return places
}

func (t *Txn) newChange(dest Destination, i int, stored targets.Name, a Alteration) *change {
	c := &change{
		Alteration: a, Table: dest.Name, Place: dest.Places[i], Stored: stored, Options: dest.Options, Writers: dest.Writers,
		When: atCommit, After: t.steps, dest: dest, savepoints: t.savepoints,
	}
	c.dest.Places = dest.Places[i : i+1]
	if fate := t.schema.fate(c.Place); fate != nil {
		c.Stored = fate.Stored // not its shadow
	}
	if t.engine.Traits(c.Place.Target).TransactionalDDL {
		c.When = inLive
	}
	return c
}

// Alter makes a change to a table in each of its targets. One that a target cannot
// hold is skipped with a WARNING, unless it is the primary key.
func (t *Txn) Alter(ctx context.Context, table *Table, a Alteration) error {
	if r := t.Rehearsal(); r != nil {
		t.rehearseAlter(r, table.Destination, a)
		return nil
	}
	for i, stored := range table.stored {
		c := t.newChange(table.Destination, i, stored.Name, a)
		if a.Parent != nil {
			at := slices.IndexFunc(a.Parent.Places, func(p Place) bool { return p.Target == c.Place.Target })
			if at < 0 {
				t.notify(c.skipped(pgerr.New(pgerr.FeatureNotSupported, "%s is not routed there", a.Parent.Name)))
				continue
			}
			c.ParentName = a.Parent.Places[at].Name
		}
		if t.mayAlterEarly(table.place(i), a.Kind) {
			c.When, c.Place.Name, c.Stored = early, stored.Name, stored.Name
		}
		if err := t.change(ctx, c); err != nil {
			return t.note(blame(c.Place.Target, err))
		}
	}
	return nil
}

// mayAlterEarly reports whether a change that later loads depend on can be made at once: its
// table is new and unused, and no rollback could take back the change and keep the table.
func (t *Txn) mayAlterEarly(place Place, kind ChangeKind) bool {
	made := t.schema.creation(place)
	if made == nil || made.When == inLive || made.read || made.savepoints != t.savepoints || len(t.planned().at(place)) > 0 {
		return false
	}
	return kind == AddKey || kind == SetDefault || kind == SetCounter
}

// change adds a change to the plan, and makes it unless it waits.
func (t *Txn) change(ctx context.Context, c *change) error {
	j := t.schemaJob()
	t.schema.Changes = append(t.schema.Changes, c)
	var known bool
	j.update(func(r *ledger.Record) {
		var progress ledger.Progress
		progress, known = r.Targets[c.Place.Target]
		r.Targets[c.Place.Target], r.Tables, r.Note = progress, addNew(r.Tables, c.Table), "changes the schema"
	})
	if !known { // as for a step, recovery must know of each target before anything is written there
		if err := j.save(ledger.Receiving, inSpool); err != nil {
			return err
		}
	}
	switch c.When {
	case inLive:
		l, err := t.goLive(ctx, c.Place.Target)
		if err != nil {
			return err
		}
		tx, err := t.open(ctx, l, false)
		if err != nil {
			return err
		}
		l.altered = true
		return j.editorIn(tx, t.notify).perform(ctx, c)
	case early:
		return j.editor(c.Place.Target, t.notify).perform(ctx, c)
	case atCommit, never:
	}
	return nil
}

// schemaJob returns the transaction's job, which from now on keeps its schema.
func (t *Txn) schemaJob() *job {
	if t.job == nil {
		t.job = t.engine.newJob(t.user, t.Waiting, false)
	}
	t.job.plan.Schema = &t.schema
	return t.job
}

// rollBackTo forgets what followed a savepoint. A table that was made since is
// dropped when the transaction ends, which until then may hold a lock on it.
func (s *schema) rollBackTo(sp Savepoint) {
	later := slices.Clone(s.Changes[sp.changes:])
	s.Changes, s.Facts = s.Changes[:sp.changes], s.Facts[:sp.facts]
	for _, c := range later {
		switch {
		case c.Kind == createTable && c.When == early:
			drop := *c
			drop.Alteration, drop.Create, drop.When = Alteration{Kind: dropTable}, nil, atCommit
			s.Changes = append(s.Changes, c, &drop)
		case c.Shadow.Table != "":
			c.When = never
			s.Changes = append(s.Changes, c)
		}
	}
}
