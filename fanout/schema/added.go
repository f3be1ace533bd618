package schema

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/targets"
	"copyfan/targets/value"
)

// A table that is made again has only what copyfan knows of. Anything else
// that decides which rows it stores was added in its target, and must not be lost.

// Added names such a thing and its target, or returns nothing. carried is the table as it would be made again, unchanged.
func (c *Catalog) Added(ctx context.Context, table *Table, carried declared.Definition) (what, target string, _ error) {
	for _, stored := range table.Stored {
		if stored.Link.Schemaless || c.IsRehearsed(stored.Place()) {
			continue
		}
		// This also has what the transaction drops only at its commit.
		given, err := c.schema.Facts.definition(ctx, stored.Link.Name, table.FactsKey())
		if err != nil {
			return "", "", err
		} else if given.Columns == nil {
			given = carried
		}
		if what = addedToColumns(stored.Table, given, carried); what == "" {
			c.NoteRead(stored.Link.Name)
			err = c.schema.cfg.Applier.Transactions.Read(ctx, stored.Link, func(r targets.Reader) (err error) {
				what, err = addedRule(ctx, r, stored.Table, given)
				return err
			})
		}
		if err != nil || what != "" {
			return what, stored.Link.Name, err
		}
	}
	return "", "", nil
}

// addedToColumns names something that a column has, and that neither definition gives it.
func addedToColumns(table *targets.Table, given, carried declared.Definition) string {
	for _, c := range table.Columns {
		name, typ := c.DeclaredName(), cmp.Or(c.Declared, &c.Type)
		kept := cmp.Or(carried.Column(name), &targets.ColumnDef{})
		was, inKey := cmp.Or(given.Column(name), kept), slices.Contains(table.Key, c.Name)
		retyped := func(def *targets.ColumnDef) bool {
			return def.Type.Kind != value.Other && def.Type.Kind != value.Enum && def.Type.String() != typ.String()
		}
		switch {
		case c.Generated:
			return fmt.Sprintf("the expression of column %q", name)
		case c.NotNull && !was.NotNull && !kept.NotNull && !slices.Contains(table.Spelled(given.Key), c.Name):
			return fmt.Sprintf("the NOT NULL of column %q", name)
		case c.HasDefault && was.Default == nil && kept.Default == nil && (!inKey || !c.MayCount()): // SQLite numbers any integer key
			return fmt.Sprintf("the default of column %q", name)
		case retyped(was) && retyped(kept):
			return fmt.Sprintf("the type of column %q", name)
		}
	}
	return ""
}

// addedRule names a rule that a table has, and that its definition does not give it.
func addedRule(ctx context.Context, r targets.Reader, table *targets.Table, d declared.Definition) (string, error) {
	lister, ok := r.(targets.RuleLister)
	if !ok {
		return "", nil
	}
	rules, err := lister.Rules(ctx, table)
	extras := slices.Clone(d.Extras)
	for _, rule := range rules {
		same := func(names []string) bool {
			return rule.Columns != nil && slices.Equal(table.Spelled(names), rule.Columns)
		}
		switch rule.Kind {
		case targets.UniqueKey:
			if same(d.Key) || slices.ContainsFunc(extras, func(a declared.Alteration) bool { return a.Unique && same(a.Columns) }) {
				continue
			}
		case targets.ForeignKey: // a second one on the same columns refers elsewhere
			if i := slices.IndexFunc(extras, func(a declared.Alteration) bool { return a.Kind == declared.AddForeignKey && same(a.Columns) }); i >= 0 {
				extras = slices.Delete(extras, i, i+1)
				continue
			}
		case targets.Domain: // a target that has a type of the declared name uses it
			if def := d.Column(rule.Columns[0]); def != nil && def.Type.Kind == value.Other {
				continue
			}
		}
		return strings.TrimSpace("the " + string(rule.Kind) + " " + rule.Name), nil
	}
	return "", err
}
