package migrate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"copyfan/cmd/copyfan/mirror"
	"copyfan/cmd/copyfan/source"
	"copyfan/fanout"
	"copyfan/fanout/lock"
	"copyfan/fanout/plan"
	"copyfan/internal/pgerr"
)

// survey reads both sides, refuses what cannot be done, and shows the plan. It writes nothing to a target.
func (m *migration) survey(ctx context.Context) error {
	entries, unrouted, err := m.list(ctx)
	if err != nil {
		return err
	}
	defined, err := m.Source.Define(ctx, m.conn, entries)
	if err != nil {
		return err
	}
	for _, d := range defined {
		m.tables = append(m.tables, &table{Table: d, mark: mirror.Mark{Source: m.Source.Identity}})
	}
	if m.Follow {
		m.leaveOutUnpublished()
	}
	m.leaveOutStrayKeys()
	if err := m.each(ctx, m.tables, m.lookUp); err != nil {
		return err
	}
	if err := m.leaveOutFinished(ctx); err != nil || len(m.tables) == 0 {
		return err
	}
	if err := m.claim(ctx); err != nil {
		return err
	}
	if err := m.refuse(ctx); err != nil {
		return err
	}
	if err := m.Store.Do(ctx, func(txn *fanout.Txn) error { return m.readProgress(ctx, txn) }); err != nil {
		return err
	}
	if !slices.Equal(m.listed, entries) {
		err = m.showPlan(ctx, unrouted)
	}
	if err == nil {
		m.listed = entries
	}
	return err
}

// list refuses to go on without a table that an earlier attempt had.
func (m *migration) list(ctx context.Context) (selected, unrouted []source.Entry, err error) {
	if selected, unrouted, err = m.conn.List(ctx, source.Selection{Names: m.Tables, Routes: m.Store.Routes}); err != nil {
		return nil, nil, err
	}
	names := map[string]bool{}
	for _, e := range selected {
		names[e.Quoted()] = true
	}
	for _, e := range m.listed {
		if !names[e.Quoted()] {
			return nil, nil, pgerr.New(pgerr.UndefinedTable, "%s was dropped or renamed in the source", e).
				WithHint("Its targets keep it as it was. Run the same command to go on without it, or with its new name.")
		}
	}
	return selected, unrouted, nil
}

// leaveOutUnpublished leaves out the generated columns whose changes would not come.
func (m *migration) leaveOutUnpublished() {
	for _, t := range m.tables {
		t.Columns = slices.DeleteFunc(t.Columns, func(c source.Column) bool {
			if !m.Source.Publishes(c) {
				t.Rules, t.unpublished = append(t.Rules, "column "+c.Name), true
			}
			return !m.Source.Publishes(c)
		})
	}
}

// leaveOutStrayKeys leaves out the foreign keys to tables that are not selected.
func (m *migration) leaveOutStrayKeys() {
	selected := map[string]bool{}
	for _, t := range m.tables {
		selected[t.OID.String()] = true
	}
	for _, t := range m.tables {
		t.Constraints = slices.DeleteFunc(t.Constraints, func(c source.Constraint) bool {
			stray := c.IsForeignKey() && !selected[c.Parent.String()]
			if stray {
				t.Rules = append(t.Rules, "foreign key "+c.Name)
			}
			return stray
		})
	}
}

// lookUp finds what the targets hold under a table's name, once recovery has settled any load of an earlier attempt.
func (m *migration) lookUp(ctx context.Context, t *table) (err error) {
	if t.dest, err = m.Store.Locate(t.Schema, t.Name); err != nil {
		return err
	}
	return m.Store.Do(ctx, func(txn *fanout.Txn) error {
		existing, err := txn.Catalog.Existing(ctx, t.dest)
		for i := 0; err == nil && i < len(existing.Places); i++ {
			_, err = txn.Locks().Await(ctx, lock.OnTable(existing.Places[i], lock.Share))
		}
		if err != nil {
			return err
		}
		if len(existing.Places) == 0 {
			return t.readIntent(ctx, txn)
		}
		foreign := pgerr.New(pgerr.DuplicateTable, "target %s already has the table, and no migration of this source created it", existing.Places[0].Target).
			WithHint("Drop it from each target of its route, or name the tables to migrate. `copyfan diff --repair` fills a table that exists.")
		if len(existing.Places) < len(t.dest.Places) {
			return foreign
		}
		if ours, err := m.recognize(ctx, txn, t); ours || err != nil {
			return err
		}
		return foreign
	})
}

// recognize takes a table for the migration's if it has its mark or, after a kill before that was set, is empty and was intended.
func (m *migration) recognize(ctx context.Context, txn *fanout.Txn, t *table) (bool, error) {
	stored, err := txn.Catalog.Describe(ctx, t.dest)
	if err != nil {
		return false, err
	}
	t.setStored(stored)
	if mark, err := mirror.MarkOf(stored); err != nil || mark.Migration != "" {
		t.mark, t.marked = mark, true
		return mark.Source == m.Source.Identity, err
	}
	if err := t.readIntent(ctx, txn); err != nil || t.mark.Migration == "" {
		return false, err
	}
	holdsRows, err := txn.HasRows(ctx, stored)
	return !holdsRows, err
}

// readIntent gives a table the mark that an earlier attempt was about to create it with, if there is one.
func (t *table) readIntent(ctx context.Context, txn *fanout.Txn) error {
	facts, err := txn.Facts.Of(ctx, t.intentSubject())
	if err == nil && facts[intentFact] != "" {
		t.mark, err = mirror.DecodeMark(facts[intentFact])
	}
	return err
}

// leaveOutFinished also tidies up after a migration that was killed as it finished.
func (m *migration) leaveOutFinished(ctx context.Context) error {
	finished := map[string]bool{}
	for _, t := range m.where(func(t *table) bool { return t.mark.Finished }) {
		finished[t.mark.Migration] = true
	}
	for name := range finished {
		if m.DryRun {
			break
		}
		if err := m.removeSlot(ctx, name); err != nil {
			return err
		}
	}
	all := len(m.tables)
	m.tables = m.where(func(t *table) bool { return !t.mark.Finished })
	if len(m.tables) == 0 && m.Follow && !m.Cutover {
		return errors.New("the migration has finished, and its tables are no longer written to; to follow the source, drop them and start again")
	}
	if len(m.tables) < all {
		m.Screen.Say("%s already migrated, and left alone.", pgerr.Count(int64(all-len(m.tables)), "table is", "tables are"))
	}
	return nil
}

// claim finds the migration's name, and keeps other processes from it.
func (m *migration) claim(ctx context.Context) error {
	var first *table
	for _, t := range m.where(func(t *table) bool { return t.stored != nil }) {
		if first == nil {
			first, m.name = t, t.mark.Migration
		} else if t.mark.Migration != m.name {
			return fmt.Errorf("%s and %s belong to two migrations; name the tables of one", first, t)
		}
	}
	for _, t := range m.tables { // its only table may have been dropped, to be created anew
		m.name = cmp.Or(m.name, t.mark.Migration)
	}
	switch {
	case m.name == "" && m.Cutover:
		return errors.New("there is no migration to cut over; start one with --follow")
	case m.name == "":
		m.name = source.SlotPrefix + strings.ToLower(rand.Text()[:12])
	}
	if m.DryRun {
		return nil
	}
	got, err := m.conn.Value(ctx, "SELECT pg_try_advisory_lock(hashtextextended('"+m.name+"', 0))")
	if err == nil && got != "t" {
		return pgerr.New(pgerr.ObjectInUse, "another process is working on migration %s", m.name)
	}
	return err
}

// refuse gives all the reasons that the migration cannot be made.
func (m *migration) refuse(ctx context.Context) error {
	slots, err := m.conn.Slots(ctx)
	if err != nil {
		return err
	}
	if _, m.hasSlot = slots[m.name]; m.hasSlot && !m.Follow {
		return errors.New("the migration follows its source; go on with --follow, or end it with --cutover")
	}
	for _, name := range slices.Sorted(maps.Keys(slots)) {
		if name != m.name && !slots[name].Active && m.listed == nil {
			m.warnOfSlot(name)
		}
	}
	var reasons []error
	homes := map[plan.Place]*table{}
	for _, t := range m.tables {
		reasons = append(reasons, t.blame(t.refuseAlteration()), t.blame(t.refuseLeaves(m.Follow)))
		for _, place := range t.dest.Places {
			if other := homes[place]; other != nil && t.dest.Asker.Pinned {
				reasons = append(reasons, fmt.Errorf("%s and %s are both routed to %s", other, t, place))
			}
			homes[place] = t
		}
	}
	if m.Follow {
		reasons = append(reasons, m.Source.CheckReplication(ctx, m.conn), m.refuseFewerTables(ctx))
	}
	return errors.Join(reasons...)
}

// refuseFewerTables keeps the position from passing the changes of a table that was not named.
func (m *migration) refuseFewerTables(ctx context.Context) error {
	members, err := m.conn.Published(ctx, m.name)
	for _, t := range m.tables {
		delete(members, t.OID.String())
	}
	if len(members) > 0 {
		return fmt.Errorf("migration %s also follows %s; name the same tables as before, under the same routes",
			m.name, pgerr.Count(int64(len(members)), "other table", "other tables"))
	}
	return err
}
