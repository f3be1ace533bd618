package rehearsal

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// definition returns a table's columns in their declared types, its key, and those defaults that any target can express.
func definition(ctx context.Context, r targets.Reader, table *targets.Table) (create targets.CreateTable, err error) {
	var fillings []targets.Filling
	defaulter, ok := r.(targets.Defaulter)
	if ok && !table.Missing {
		fillings, err = defaulter.Fillings(ctx, table)
	}
	create.Key = table.DeclaredNames(table.Key...)
	for _, c := range table.Columns {
		def := targets.ColumnDef{Name: c.DeclaredName(), Type: *cmp.Or(c.Declared, &c.Type), NotNull: c.NotNull && !c.Generated}
		switch i := slices.IndexFunc(fillings, func(f targets.Filling) bool { return f.Column == c.Name }); {
		case i < 0 || fillings[i].Kind == targets.Volatile: // drawing that could have an effect
			def.NotNull = def.NotNull && !c.HasDefault
		case fillings[i].Kind != targets.Constant:
			def.Default = &targets.Default{Kind: fillings[i].Kind}
		default:
			drawn, err := defaulter.Draw(ctx, table, c, 1)
			if err != nil {
				return create, err
			}
			if constant, null := drawn.Field(0, 0); !null {
				def.Default = &targets.Default{Value: constant}
			}
		}
		create.Columns = append(create.Columns, def)
	}
	return create, err
}

// A use is what a statement needs of a table.
type use struct {
	table   *targets.Table
	columns []targets.Column  // which a schemaless table may not have yet
	keys    map[string]string // the route's key templates
}

var placeholder = regexp.MustCompile(`\{([^{}]+)\}`)

// copy creates a table in a store, like one that a reader has, and with all that the use needs.
func (x *tx) copy(
	ctx context.Context, u use, from targets.Reader, to storeTx, local targets.Name, withRows bool,
) (*targets.Table, error) {
	create, err := definition(ctx, from, u.table)
	if err != nil {
		return nil, err
	}
	create.Table = local
	// The rows have the columns of a template in the place of the attribute that it makes.
	for attribute, template := range u.keys {
		if i := slices.Index(create.Key, attribute); i >= 0 {
			create.Key = slices.Delete(slices.Clone(create.Key), i, i+1)
			create.Columns = slices.DeleteFunc(create.Columns, func(c targets.ColumnDef) bool { return c.Name == attribute })
			for _, found := range placeholder.FindAllStringSubmatch(template, -1) {
				if targets.FindColumn(u.columns, found[1]) >= 0 && !slices.Contains(create.Key, found[1]) {
					create.Key = append(create.Key, found[1])
				}
			}
		}
	}
	for _, c := range u.columns {
		is := func(def targets.ColumnDef) bool { return targets.FindColumn([]targets.Column{c}, def.Name) == 0 }
		if !slices.ContainsFunc(create.Columns, is) {
			create.Columns = append(create.Columns, targets.ColumnDef{Name: c.DeclaredName(), Type: c.Type})
		}
	}
	if err := to.Apply(ctx, create); pgerr.Is(err, pgerr.DuplicateTable) { // while it waited for the store's lock
		withRows = false
	} else if err != nil {
		return nil, err
	}
	copied, err := to.Describe(ctx, local)
	if err != nil || !withRows {
		return copied, err
	}
	columns := u.table.Stored()
	p, err := x.target.Store.Plan(targets.Spec{Table: copied, Columns: columns, OnConflict: targets.ConflictError})
	if err != nil {
		return nil, err
	}
	return copied, from.Scan(ctx, targets.Query{Table: u.table, Columns: columns}, func(b *targets.Batch) error {
		_, err := to.Write(ctx, p, targets.RowsOf(b))
		return err
	})
}

// lacks reports whether a stored table is missing, or lacks a column of the use.
func (u use) lacks(stored *targets.Table) bool {
	return stored == nil || slices.ContainsFunc(u.columns, func(c targets.Column) bool {
		return targets.FindColumn(stored.Columns, c.DeclaredName()) < 0
	})
}

// stored returns a use's name in the store, and the table there or nil. The items that key templates make are a table of their own.
func (x *tx) stored(ctx context.Context, u use) (targets.Name, *targets.Table, error) {
	local, err := x.target.local(ctx, u.table.Name)
	if err != nil {
		return local, nil, err
	}
	if len(u.keys) > 0 {
		local.Table += fmt.Sprint(" ", u.keys)
	}
	stored, err := x.find(ctx, local)
	return local, stored, err
}

// fit copies a table, under a name, from this store or else from the real target.
// That gives rows only for copyfan's own tables, which say what DDL has declared.
func (x *tx) fit(
	ctx context.Context, u use, stored *targets.Table, to storeTx, name targets.Name,
) (copied *targets.Table, err error) {
	if stored != nil {
		return x.copy(ctx, use{table: stored, columns: u.columns}, x.storeTx, to, name, true)
	}
	err = targets.WithReader(ctx, x.target.actual, "", func(actual targets.Reader) error {
		copied, err = x.copy(ctx, u, actual, to, name, strings.HasPrefix(u.table.Name.Table, targets.OwnPrefix))
		return err
	})
	return copied, err
}

// own returns the store's table for a use that writes.
func (x *tx) own(ctx context.Context, u use) (*targets.Table, error) {
	local, stored, err := x.stored(ctx, u)
	switch {
	case err != nil || !u.lacks(stored):
		return stored, err
	case stored == nil:
		return x.fit(ctx, u, nil, x.storeTx, local)
	}
	wider, err := x.fit(ctx, u, stored, x.storeTx, targets.Name{Table: targets.OwnPrefix + "wider"})
	for _, change := range []targets.Change{targets.DropTable{Table: stored}, targets.RenameTable{Table: wider, To: local.Table}} {
		if err == nil {
			err = x.storeTx.Apply(ctx, change)
		}
	}
	if err != nil {
		return nil, err
	}
	return x.storeTx.Describe(ctx, local)
}

// keep makes sure that the store has a table if the name stands for one, before a change that names it.
func (x *tx) keep(ctx context.Context, name targets.Name) (site, error) {
	s, err := x.locate(ctx, name)
	if err != nil || s.departed || s.stored != nil {
		return s, err
	}
	actual, err := x.target.actual.Describe(ctx, name)
	if err == nil {
		s.stored, err = x.own(ctx, use{table: actual})
	}
	if isMissing(err) {
		err = nil
	}
	return s, err
}

// read gives a table for a use that only reads.
func (x *tx) read(ctx context.Context, u use, do func(storeTx, *targets.Table) error) error {
	local, stored, err := x.stored(ctx, u)
	if err != nil {
		return err
	}
	if !u.lacks(stored) {
		return do(x.storeTx, stored)
	}
	return targets.WithReader(ctx, x.target.scratch, "", func(r targets.Reader) error {
		scratch := r.(storeTx)
		copied, err := x.fit(ctx, u, stored, scratch, local)
		if err != nil {
			return err
		}
		return do(scratch, copied)
	})
}
