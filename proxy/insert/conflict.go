package insert

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"copyfan/fanout"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// conflict is an ON CONFLICT clause that a load can honour. With no action, the route's applies.
type conflict struct {
	action  targets.Conflict
	keyOnly bool
	// An existing row takes the new row's values in the copied columns, and the constants in others.
	copied    []string
	constants []constant
	// whole are the columns that must all be copied, where a target replaces whole rows.
	whole []string
}

// A constant is a value of SET, which is the same for every row of the statement.
type constant struct {
	column targets.Column
	value  statement.Expr
}

// planConflict checks a clause against the table. It comes before a query is planned, which may hand the parameters over.
func planConflict(s *scope.Scope, t scope.Table, clause statement.OnConflict, p *expr.Parameters) (conflict, error) {
	c := conflict{action: clause.Action, keyOnly: clause.Key != nil && clause.Action == targets.ConflictSkip, copied: slices.Clone(clause.Update)}
	assigned := slices.Clone(clause.Update)
	for _, set := range clause.Set {
		assigned = append(assigned, set.Column)
	}
	for _, name := range assigned {
		if column, _ := t.Column(name); t.Identity(column) == targets.Always {
			return c, generatedAlways("column %q can only be updated to DEFAULT", column)
		}
	}
	key := setOf(t, t.Key)
	declines := func() bool { return !t.Open && s.Workbench.Available() == nil }
	if clause.Action != "" && t.HasDroppedKey() {
		return c, scope.ForWorkbench("ON CONFLICT in a table whose primary key was dropped")
	}
	if clause.Key != nil && !slices.Equal(setOf(t, clause.Key), key) {
		if declines() {
			return c, scope.ForWorkbench("ON CONFLICT on other columns than the key")
		}
		return c, pgerr.New(pgerr.InvalidColumnReference, "there is no unique or exclusion constraint matching the ON CONFLICT specification").
			WithHint("copyfan resolves conflicts on the table's key only, which is (%s).", strings.Join(t.Key, ", "))
	}
	replaces := slices.ContainsFunc(t.Stored, func(stored schema.Stored) bool { return stored.Link.ReplacesRows() })
	if replaces && c.action == targets.ConflictUpdate && declines() {
		c.whole = slices.DeleteFunc(targets.Names(t.Columns), func(name string) bool { return slices.Contains(key, name) })
	}
	for _, set := range clause.Set {
		columns, err := t.Pick([]string{set.Column})
		if err == nil {
			_, err = p.Infer(set.Value, columns[0].Type, expr.Stable)
		}
		if err != nil {
			return c, err
		}
		if slices.Contains(key, columns[0].Name) {
			return c, pgerr.Unsupported("DO UPDATE that changes a row's key", "Delete the row, and insert it with its new key.")
		}
		c.constants = append(c.constants, constant{columns[0], set.Value})
	}
	return c, nil
}

// setOf returns some of a table's columns as a set.
func setOf(t scope.Table, names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(t.Spelled(names))))
}

// fit checks the clause against the inserted columns. given returns the expressions that rows have in the i'th, with nil for one that is not known.
func (c *conflict) fit(columns []targets.Column, given func(i int) []statement.Expr) error {
	for n, name := range c.copied {
		i := targets.FindColumn(columns, name)
		if i < 0 || slices.ContainsFunc(given(i), isDefault) {
			return pgerr.Unsupported(fmt.Sprintf("DO UPDATE of column %q, to which some row gives no value", name), "Give the column a value in every row.")
		}
		c.copied[n] = columns[i].Name
	}
	// A constant that every new row has too can be copied, which even a target that replaces whole rows can do.
	c.constants = slices.DeleteFunc(c.constants, func(k constant) bool {
		i := targets.FindColumn(columns, k.column.Name)
		if i < 0 || slices.ContainsFunc(given(i), func(e statement.Expr) bool { return !reflect.DeepEqual(e, k.value) }) {
			return false
		}
		c.copied = append(c.copied, k.column.Name)
		return true
	})
	if slices.ContainsFunc(c.whole, func(name string) bool { return !slices.Contains(c.copied, name) }) {
		return scope.ForWorkbench("DO UPDATE of some columns, in a target that replaces whole rows")
	}
	return nil
}

// apply puts the clause, with its constants computed, in a load's options.
func (c *conflict) apply(ctx context.Context, env *expr.Env, args expr.Args, options *fanout.WriteOptions) error {
	if c.action == "" {
		return nil
	}
	options.OnConflict, options.KeyOnly, options.UpdateColumns = c.action, c.keyOnly, slices.Clip(c.copied)
	for _, k := range c.constants {
		v, err := env.EvaluateAs(ctx, k.value, k.column.Type, args)
		if err != nil {
			return err
		}
		options.UpdateColumns = append(options.UpdateColumns, k.column.Name)
		options.Set = append(options.Set, targets.Assignment{Column: k.column, Value: v.Bytes, Null: v.Null, Function: functionOf(k.value)})
		options.SkipRepeats = false // the same rows do not make it the same statement
	}
	return nil
}

// functionOf names the function in a value such as now() or now()::date.
func functionOf(e statement.Expr) string {
	switch e := e.(type) {
	case statement.Cast:
		return functionOf(e.Value)
	case statement.Call:
		if len(e.Args) == 0 {
			return e.Name
		}
	}
	return ""
}
