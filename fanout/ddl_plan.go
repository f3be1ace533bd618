package fanout

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"copyfan/fanout/declared"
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
	Changes []*change        `json:"changes,omitempty"`
	Facts   declared.Pending `json:"facts,omitempty"`
	// Copies are the places of each table whose copied facts change.
	Copies map[string][]Place `json:"copies,omitempty"`
	// Committed is set once the load has committed, and only the waiting changes are left.
	Committed bool `json:"committed,omitempty"`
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
	declared.Alteration

	Table   string          `json:"table,omitempty"` // the client's name
	Place   Place           `json:"place,omitzero"`  // as the route spells it
	Stored  targets.Name    `json:"stored,omitzero"` // as the target does
	Options targets.Options `json:"options,omitzero"`
	Writers int             `json:"writers,omitempty"`
	When    timing          `json:"when,omitempty"`
	After   int             `json:"after,omitempty"` // the ID of the last step before it

	// Shadow is to take the table's place, and Aside is the old table's name meanwhile.
	Shadow targets.Name `json:"shadow,omitzero"`
	Aside  targets.Name `json:"aside,omitzero"`
	Stage  stage        `json:"stage,omitempty"`
	// Copied is the sum of the rows that the shadow got, where others can still write to the old table.
	Copied string `json:"copied,omitempty"`

	dest       Destination // with this one place
	parent     Destination // of a foreign key, likewise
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
		if (c.Kind == declared.CreateTable || c.Kind == declared.DropTable) && c.When != never && (c.Place == place || c.storedPlace() == place) {
			return c
		}
	}
	return nil
}

// creation returns the change that made the table which steps know by a place, or nil.
func (s *schema) creation(place Place) *change {
	for _, c := range slices.Backward(s.Changes) {
		if c.Kind == declared.CreateTable && c.Place.Target == place.Target && c.present() == place.Name {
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
	return c.Kind != declared.DropTable && slices.ContainsFunc(later, func(drop *change) bool { return drop.Kind == declared.DropTable && drop.Place == c.Place })
}

func (c *change) storedPlace() Place { return Place{Target: c.Place.Target, Name: c.Stored} }

// present is the name that a new table has until the commit.
func (c *change) present() targets.Name {
	if c.Shadow.Table != "" {
		return c.Shadow
	}
	return c.Stored
}

func (c *change) skipped(cause error) pgerr.Notice {
	return pgerr.Notice{Warning: true, Message: fmt.Sprintf("%s was skipped in target %s: %s", c, c.Place.Target, pgerr.From(cause).Message)}
}

func (c *change) String() string {
	switch {
	case c.Kind == declared.CreateTable, c.Kind == declared.DropTable:
		return strings.ToUpper(string(c.Kind)) + " TABLE " + c.Table
	case c.Name != "":
		return fmt.Sprintf("the %s %s on %s", c.Kind, c.Name, c.Table)
	}
	return fmt.Sprintf("the %s of %s (%s)", c.Kind, c.Table, strings.Join(c.Columns, ", "))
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
		if c.Kind == declared.DropTable {
			places = append(places, c.storedPlace())
		}
	}
	return places
}

func (t *Txn) newChange(dest Destination, i int, stored targets.Name, a declared.Alteration) *change {
	t.notePlaces(dest)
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

// define adds a change that has taken effect to its table's definition.
func (s *schema) define(c *change) { s.Facts.Define(c.Place.Target, c.Table, c.Alteration) }

// rollBackTo forgets what followed a savepoint. A table that was made since is
// dropped when the transaction ends, which until then may hold a lock on it.
func (s *schema) rollBackTo(sp Savepoint) {
	later := slices.Clone(s.Changes[sp.changes:])
	s.Changes, s.Facts = s.Changes[:sp.changes], s.Facts[:sp.facts]
	for _, c := range later {
		switch {
		case c.Kind == declared.CreateTable && c.When == early:
			drop := *c
			drop.Alteration, drop.When = declared.Alteration{Kind: declared.DropTable}, atCommit
			s.Changes = append(s.Changes, c, &drop)
		case c.Shadow.Table != "":
			c.When = never
			s.Changes = append(s.Changes, c)
		}
	}
}
