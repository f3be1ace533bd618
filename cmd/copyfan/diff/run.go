package diff

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"copyfan/cmd/copyfan/mirror"
	"copyfan/cmd/copyfan/source"
	"copyfan/fanout"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Options are the command's own arguments.
type Options struct {
	Tables []string `arg:"" optional:"" name:"table" help:"Compare only these. By default, all that have a route."`
	Repair bool     `help:"Make the targets hold the same rows."`
}

type run struct {
	Options
	store *mirror.Store
	out   io.Writer
	// unequal are the tables that differ, and have not been repaired.
	unequal []string
}

// Run compares a source with the targets or, with none, each route's other targets with its first. It fails if they differ.
func Run(ctx context.Context, options Options, store *mirror.Store, from *source.Database, out io.Writer) error {
	r := &run{Options: options, store: store, out: out}
	var all []*Comparison
	var err error
	if from == nil {
		all, err = r.amongTargets(ctx)
	} else {
		var conn *source.Conn
		if conn, err = from.Connect(ctx); err != nil {
			return err
		}
		defer conn.Close()
		all, err = r.withSource(ctx, from, conn)
	}
	if err == nil && r.Repair {
		err = r.repairAll(ctx, all)
	} else if err == nil {
		err = r.compareAll(ctx, from, all)
	}
	if err == nil && r.unequal != nil {
		return errors.New("there are differences in " + strings.Join(r.unequal, ", "))
	}
	return err
}

func (r *run) withSource(ctx context.Context, from *source.Database, conn *source.Conn) (all []*Comparison, _ error) {
	entries, _, err := conn.List(ctx, source.Selection{Names: r.Tables, Routes: r.store.Routes})
	if err != nil {
		return nil, err
	}
	tables, err := from.Define(ctx, conn, entries)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		stored, err := r.describe(ctx, t.Schema, t.Name)
		if err != nil {
			return nil, err
		}
		if stored == nil || !r.hasColumns(t, stored) {
			continue
		}
		reference := &Source{Conn: conn, Table: t, Fields: t.Fields(), Database: from, Warn: r.store.Warn}
		if reference.Slot, err = r.follower(ctx, conn, stored); err != nil {
			return nil, err
		}
		all = append(all, r.comparisons(mirror.NewTable(stored, t.Fields(), t.Key), reference, 0)...)
	}
	return all, nil
}

// hasColumns reports a column that the targets lack, unless it is computed: that is left out of the comparison.
func (r *run) hasColumns(t *source.Table, stored *schema.Table) bool {
	lacks := func(c source.Column) bool { return !stored.Open && targets.FindColumn(stored.Columns, c.Name) < 0 }
	t.Columns = slices.DeleteFunc(t.Columns, func(c source.Column) bool { return c.Computed != "" && lacks(c) })
	i := slices.IndexFunc(t.Columns, lacks)
	if i >= 0 {
		r.differs(stored.Name, "%s: the targets have no column %q", stored.Name, t.Columns[i].Name)
	}
	return i < 0
}

// follower returns the slot of the migration that is following a table, if one is.
func (r *run) follower(ctx context.Context, conn *source.Conn, stored *schema.Table) (string, error) {
	mark, err := mirror.MarkOf(stored)
	if err != nil || mark.Migration == "" || mark.Finished {
		return "", err
	}
	slots, err := conn.Slots(ctx)
	slot, exists := slots[mark.Migration]
	switch {
	case slot.Active:
		return slot.Name, nil
	case exists && r.Repair:
		// It would apply its backlog to rows that already have it.
		return "", fmt.Errorf("the migration of %s is not following the source now; run `copyfan migrate --follow` while you repair", stored.Name)
	}
	return "", err
}

func (r *run) amongTargets(ctx context.Context) (all []*Comparison, err error) {
	names, err := source.ParseNames(r.Tables)
	if err == nil && names == nil {
		names, err = r.mirrored(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		switch stored, err := r.describe(ctx, name.Schema, name.Table); {
		case err != nil:
			return nil, err
		case stored == nil:
		case len(stored.Stored) == 1:
			return nil, fmt.Errorf("%s has only one target; name its source with --from", name)
		default:
			fields, err := stored.Pick(nil)
			if err != nil {
				return nil, err
			}
			t := mirror.NewTable(stored, fields, stored.Key)
			all = append(all, r.comparisons(t, firstTarget{t.In(0)}, 1)...)
		}
	}
	return all, nil
}

// mirrored lists the tables that have several targets.
func (r *run) mirrored(ctx context.Context) (names []targets.Name, _ error) {
	err := r.store.Do(ctx, func(txn *fanout.Txn) error {
		routed, err := r.store.Tables(ctx, txn)
		for _, t := range routed {
			if len(t.Route.To) > 1 {
				names = append(names, targets.Name{Schema: t.Schema, Table: t.Name})
			}
		}
		return err
	})
	if err == nil && names == nil {
		err = errors.New("no table has several targets; name a source with --from")
	}
	return names, err
}

// describe reports a table that a target lacks, and returns nil for it.
func (r *run) describe(ctx context.Context, schemaName, name string) (stored *schema.Table, _ error) {
	dest, err := r.store.Locate(schemaName, name)
	if err != nil {
		return nil, err
	}
	err = r.store.Do(ctx, func(txn *fanout.Txn) (err error) {
		stored, err = txn.Catalog.Describe(ctx, dest)
		return err
	})
	if pgerr.Is(err, pgerr.UndefinedTable) {
		r.differs(dest.Name, "%s in %s: the table is missing", dest.Name, pgerr.From(err).Target)
		return nil, nil
	}
	return stored, err
}

// comparisons are of a table's targets, from the first'th on.
func (r *run) comparisons(t *mirror.Table, reference Reference, first int) (all []*Comparison) {
	for i := first; i < len(t.Stored); i++ {
		c := &Comparison{Store: r.store, Table: t.In(i), Reference: reference, Repair: r.Repair, Locked: t.Destination}
		if first > 0 {
			c.Respelled = t.Respelled()
		}
		all = append(all, c)
	}
	return all
}

func (r *run) report(c *Comparison, result Result) {
	t := c.Table
	line := fmt.Sprintf("%s in %s: %s", t.Name, t.Places[0].Target, pgerr.Count(result.Rows, "row", "rows"))
	if result.InFlight > 0 {
		line += fmt.Sprintf(" (%d written too often to be compared)", result.InFlight)
	}
	counts := fmt.Sprintf("%d missing, %d extra, %d changed", result.Missing, result.Extra, result.Changed)
	switch {
	case result.Differences() == 0:
		fmt.Fprintf(r.out, "%s, no difference\n", line)
	case r.Repair:
		fmt.Fprintf(r.out, "%s, %s, repaired\n", line, counts)
	default:
		r.differs(t.Name, "%s, %s", line, counts)
	}
	for _, d := range result.First {
		line := fmt.Sprintf("  %-7s %s", d.Kind, t.FormatKey(d.Row, 0))
		if d.Columns != nil {
			line += " in " + strings.Join(d.Columns, ", ")
		}
		fmt.Fprintln(r.out, line)
	}
}

func (r *run) differs(table, format string, args ...any) {
	fmt.Fprintf(r.out, format+"\n", args...)
	if !slices.Contains(r.unequal, table) {
		r.unequal = append(r.unequal, table)
	}
}
