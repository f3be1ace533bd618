package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"copyfan/cmd/copyfan/source"
)

// refuseLeaves refuses a table whose rows cannot be read or, with follow, whose changes cannot be had or told apart.
func (t *table) refuseLeaves(follow bool) error {
	for _, leaf := range t.Leaves {
		switch {
		case leaf.Foreign:
			return fmt.Errorf("its partition %s is a foreign table, which no snapshot covers", leaf.Name)
		case !follow:
		case leaf.Unlogged:
			return fmt.Errorf("it is unlogged, so its changes cannot be followed; run ALTER TABLE %s SET LOGGED", leaf.Name)
		case t.KeyDeferrable:
			return errors.New("its primary key is deferrable, so a change does not tell which row it is of; make the key immediate")
		case leaf.FullIdentity && t.unpublished:
			return errors.New("it has a full replica identity and a generated column that the source cannot publish; give it a primary key as its identity")
		case leaf.FullIdentity:
		case leaf.Identity == nil:
			return fmt.Errorf("it has no replica identity, so to publish it would make the application's updates and deletes fail; "+
				"give it a primary key, or run ALTER TABLE %s REPLICA IDENTITY FULL", leaf.Name)
		case !sameNames(leaf.Identity, t.Key):
			return fmt.Errorf("its replica identity is not its key; run ALTER TABLE %s REPLICA IDENTITY FULL or, if it has a primary key, DEFAULT", leaf.Name)
		}
	}
	return nil
}

func sameNames(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// limits are what a type of target has no place for. Each target's page of the manual has the detail.
var limits = map[string]struct {
	indexes, counters bool
	values            string
}{
	"dsql":     {values: "a value over 1 MiB, a row over 2 MiB or a key over 1 KiB"},
	"mysql":    {values: "NaN, an infinity, a year outside 1 to 9999 or a text key over 768 characters"},
	"redshift": {true, true, "a text over 65,535 bytes, a numeric NaN, an infinite date or a year outside 1 to 9999"},
	"dynamodb": {true, true, "a row over 400 KB, NaN, an infinite number, one of over 38 digits or an empty key"},
}

// showPlan also rehearses the DDL, whose warnings say what no target gets.
func (m *migration) showPlan(ctx context.Context, unrouted []source.Entry) error {
	text := fmt.Sprintf("Plan for database %s:\n", m.Source.Name)
	for _, t := range m.tables {
		var to []string
		for _, place := range t.dest.Places {
			to = append(to, place.Target)
		}
		work := "create and copy"
		if t.isOutgrown() {
			work = "create and copy anew, since its columns have changed"
		} else if t.stored != nil {
			work = "go on"
		}
		text += fmt.Sprintf("  %s\t%.1f MB\tto %s\t%s\n", t, float64(t.Bytes())/1e6, strings.Join(to, ", "), work)
	}
	m.Screen.Columns(text)
	for _, e := range unrouted {
		m.Screen.Say("Left out: %s, which has no route.", e)
	}
	for _, t := range m.where(func(t *table) bool { return len(t.Rules) > 0 }) {
		m.Screen.Say("Left out of %s: %s.", t, strings.Join(t.Rules, ", "))
	}
	others, err := m.conn.OtherObjects(ctx)
	if err != nil {
		return err
	}
	if others != "" {
		m.Screen.Say("Left out: %s.", others)
	}
	for _, target := range slices.Sorted(maps.Keys(m.Types)) {
		m.showLimits(target)
	}
	return m.rehearse(ctx)
}

func (m *migration) showLimits(target string) {
	limit := limits[m.Types[target]]
	var lost []string
	tables := m.where(func(t *table) bool { return t.goesTo(target) })
	for _, t := range tables {
		for _, c := range t.Constraints {
			if limit.indexes {
				lost = append(lost, c.Name)
			}
		}
		for n, c := range t.counters() {
			if limit.counters || n > 0 && m.Types[target] == "mysql" {
				lost = append(lost, fmt.Sprintf("the counter of %s.%s", t, c.Name))
			}
		}
	}
	if lost != nil {
		m.Screen.Say("Target %s cannot hold: %s.", target, strings.Join(lost, ", "))
	}
	if limit.values != "" && len(tables) > 0 {
		m.Screen.Say("Target %s stops the migration at %s.", target, limit.values)
	}
}

func (t *table) goesTo(target string) bool {
	for _, place := range t.dest.Places {
		if place.Target == target {
			return true
		}
	}
	return false
}

func (t *table) counters() []source.Column {
	return slices.DeleteFunc(slices.Clone(t.Columns), func(c source.Column) bool { return c.Sequence == nil })
}
