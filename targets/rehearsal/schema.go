package rehearsal

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// find returns a table of the store, or nil.
func (x *tx) find(ctx context.Context, local targets.Name) (*targets.Table, error) {
	table, err := x.storeTx.Describe(ctx, local)
	if isMissing(err) {
		return nil, nil
	}
	return table, err
}

// A site is what a name stands for.
type site struct {
	local    targets.Name
	stored   *targets.Table // or nil
	departed bool
}

func (x *tx) locate(ctx context.Context, name targets.Name) (s site, err error) {
	if s.local, err = x.target.local(ctx, name); err != nil {
		return s, err
	}
	if s.stored, err = x.find(ctx, s.local); err != nil {
		return s, err
	}
	mark, err := x.find(ctx, departure(s.local))
	s.departed = mark != nil
	return s, err
}

// Describe implements targets.Editor.
func (x *tx) Describe(ctx context.Context, name targets.Name) (*targets.Table, error) {
	s, err := x.locate(ctx, name)
	var found *targets.Table
	switch {
	case err != nil:
	case !s.departed:
		found, err = x.target.actual.Describe(ctx, name)
	case s.stored == nil:
		err = pgerr.New(pgerr.UndefinedTable, "relation %q does not exist", name)
	default:
		found, err = x.preview(ctx, s.stored)
	}
	if err != nil {
		return nil, err
	}
	table := *found
	table.RowID, table.Referrers, table.Columns = nil, nil, slices.Clone(table.Columns)
	for _, r := range found.Referrers {
		if other, err := x.locate(ctx, r.Table); !s.departed && err == nil && !other.departed {
			table.Referrers = append(table.Referrers, r)
		}
	}
	if s.stored == nil {
		return &table, nil
	}
	for _, r := range s.stored.Referrers {
		r.Table, _ = x.target.nameOf(r.Table)
		table.Referrers = append(table.Referrers, r)
	}
	for _, c := range s.stored.Columns {
		if i := targets.FindColumn(table.Columns, c.DeclaredName()); i >= 0 && c.HasDefault {
			table.Columns[i].HasDefault = true
		}
	}
	table.SelfReferring = table.SelfReferring || s.stored.SelfReferring
	table.OrderMatters = table.OrderMatters || s.stored.OrderMatters
	return &table, nil
}

// Rules implements targets.RuleLister, for a table that the rehearsal has not reshaped.
func (x *tx) Rules(ctx context.Context, table *targets.Table) (rules []targets.Rule, _ error) {
	if s, err := x.locate(ctx, table.Name); err != nil || s.departed {
		return nil, err
	}
	err := targets.WithReader(ctx, x.target.actual, "", func(r targets.Reader) (err error) {
		if lister, ok := r.(targets.RuleLister); ok {
			rules, err = lister.Rules(ctx, table)
		}
		return err
	})
	return rules, err
}

// preview describes a table of the store as the real target would, had it created it.
func (x *tx) preview(ctx context.Context, stored *targets.Table) (*targets.Table, error) {
	table := *stored
	table.Name, _ = x.target.nameOf(stored.Name)
	previewer, ok := x.target.actual.(targets.Previewer)
	if !ok {
		return &table, nil
	}
	create, err := definition(ctx, x.storeTx, stored)
	if err != nil {
		return nil, err
	}
	create.Table = table.Name
	return previewer.Preview(ctx, create)
}

// Apply implements targets.Editor. A change also fails if the real target could not hold the table that it leaves.
func (x *tx) Apply(ctx context.Context, change targets.Change) error {
	if previewer, ok := x.target.actual.(targets.Previewer); ok {
		if _, err := previewer.Preview(ctx, change); err != nil {
			return err
		}
	}
	const savepoint = "copyfan_rehearsal"
	if err := x.Savepoint(ctx, savepoint); err != nil {
		return err
	}
	err := x.apply(ctx, change)
	if err != nil {
		err = cmp.Or(x.RollbackTo(ctx, savepoint), err)
	}
	return cmp.Or(err, x.Release(ctx, savepoint))
}

func (x *tx) apply(ctx context.Context, change targets.Change) error {
	names, reshapes := []targets.Name{}, true
	switch c := change.(type) {
	case targets.CreateSchema, targets.Maintain:
		return nil
	case targets.CreateIndex, targets.AddForeignKey, targets.SetDefault, targets.SetCounter:
		reshapes = false
	case targets.RenameTable:
		names = append(names, targets.Name{Schema: c.Table.Name.Schema, Table: c.To})
		to, err := x.keep(ctx, names[0])
		if c.To = to.local.Table; err != nil {
			return err
		}
		change = c
	}
	// Whatever the change, its tables are its fields of these two types.
	mapped := reflect.New(reflect.TypeOf(change)).Elem()
	mapped.Set(reflect.ValueOf(change))
	for description, field := range mapped.Fields() {
		name, isName := reflect.TypeAssert[targets.Name](field)
		table, _ := reflect.TypeAssert[*targets.Table](field)
		if table != nil {
			name = table.Name
		} else if !isName {
			continue
		}
		s, err := x.keep(ctx, name)
		if err != nil {
			return err
		}
		if isName {
			field.Set(reflect.ValueOf(s.local))
		} else {
			field.Set(reflect.ValueOf(cmp.Or(s.stored, &targets.Table{Name: s.local})))
		}
		if table != nil && s.stored != nil {
			respell(mapped, strings.TrimPrefix(description.Name, "Table"), table, s.stored)
		}
		if description.Name == "Table" {
			names = append(names, name)
		}
	}
	err := x.storeTx.Apply(ctx, mapped.Interface().(targets.Change))
	// A copy lacks the real table's indexes and foreign keys.
	if _, drops := change.(targets.DropConstraint); drops && pgerr.Is(err, pgerr.FeatureNotSupported) {
		err = nil
	}
	for i := 0; err == nil && i < len(names); i++ {
		err = x.follow(ctx, names[i], reshapes)
	}
	return err
}

// respell gives the store's names to the columns of a table, in the fields of a change that begin with a prefix.
func respell(change reflect.Value, prefix string, table, stored *targets.Table) {
	if field := change.FieldByName(prefix + "Column"); field.IsValid() {
		field.SetString(namesIn(stored, table, field.String())[0])
	}
	if field := change.FieldByName(prefix + "Columns"); field.IsValid() {
		field.Set(reflect.ValueOf(namesIn(stored, table, field.Interface().([]string)...)))
	}
}

// follow comes after a change to a table.
func (x *tx) follow(ctx context.Context, name targets.Name, reshaped bool) error {
	s, err := x.locate(ctx, name)
	if err == nil && reshaped && !s.departed {
		err = x.storeTx.Apply(ctx, targets.CreateTable{Table: departure(s.local), Columns: []targets.ColumnDef{{Name: "none"}}})
	}
	if err == nil && s.stored != nil && (reshaped || s.departed) {
		_, err = x.preview(ctx, s.stored)
	}
	return err
}
