package ddl

import (
	"cmp"
	"context"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/router"
	"copyfan/targets"
)

// A newTable is what CREATE TABLE has declared, with all that it takes from other tables.
type newTable struct {
	routed  router.Table
	columns []newColumn
	key     []string
	parents []scope.Table
}

func (s definer) createTable(ctx context.Context, st statement.CreateTable) error {
	candidates, err := s.Candidates(st.Table)
	if err != nil {
		return err
	}
	routed := candidates[0]
	if !s.Granted(routed) {
		return s.Denied(routed)
	}
	// Asking first, because a CREATE that fails takes the target's transaction with it.
	destination, existing, err := s.Txn.Catalog.Reserve(ctx, s.Destination(routed))
	switch {
	case err != nil:
		return err
	case existing != nil && !st.IfNotExists:
		exists := pgerr.New(pgerr.DuplicateTable, "relation %q already exists", routed.Name)
		exists.Target = existing[0].Target
		return exists
	case destination.Places == nil:
		s.Client.Notice("relation %q already exists, skipping", routed.Name)
		return nil
	case existing == nil:
		s.Txn.Facts.Learn(destination.Subject(), "", "") // of one that was dropped without copyfan
	}
	t, err := s.defineTable(ctx, routed, st)
	if err == nil {
		err = s.makeTable(ctx, destination, t, st)
	}
	return err
}

func (s definer) defineTable(ctx context.Context, routed router.Table, st statement.CreateTable) (*newTable, error) {
	t := &newTable{routed: routed, key: st.Key}
	for _, name := range st.Parents {
		if err := s.inherit(ctx, t, name, st.IsPartition); err != nil {
			return nil, err
		}
	}
	for i := 0; i <= len(st.Columns); i++ {
		for _, like := range st.Like {
			if like.At != i {
				continue
			}
			if err := s.copyColumns(ctx, t, like); err != nil {
				return nil, err
			}
		}
		if i == len(st.Columns) {
			break
		}
		if err := s.addColumn(ctx, t, st.Columns[i], st.IsPartition); err != nil {
			return nil, err
		}
	}
	for _, name := range t.key {
		c := t.column(name)
		if c == nil {
			return nil, pgerr.New(pgerr.UndefinedColumn, "column %q named in key does not exist", name)
		}
		c.NotNull = true
	}
	return t, nil
}

func (t *newTable) column(name string) *newColumn {
	if i := slices.IndexFunc(t.columns, func(c newColumn) bool { return c.Name == name }); i >= 0 {
		return &t.columns[i]
	}
	return nil
}

// addColumn adds a column, or adds to one that is inherited.
func (s definer) addColumn(ctx context.Context, t *newTable, def statement.ColumnDef, isPartition bool) error {
	c := t.column(def.Name)
	switch {
	case c != nil && t.parents == nil:
		return pgerr.New(pgerr.DuplicateColumn, "column %q specified more than once", def.Name)
	case c != nil:
		c.NotNull = c.NotNull || def.NotNull
	case isPartition:
		return pgerr.New(pgerr.UndefinedColumn, "column %q does not exist", def.Name)
	default:
		column, err := s.resolveType(ctx, def)
		if err != nil {
			return err
		}
		t.columns = append(t.columns, column)
		c = t.column(def.Name)
	}
	if def.Default == nil {
		return nil
	}
	return s.giveDefault(ctx, statement.Name{Schema: t.routed.Schema, Table: t.routed.Name}, c, def.Default)
}

func (s definer) inherit(ctx context.Context, t *newTable, name statement.Name, isPartition bool) error {
	parent, columns, err := s.columnsOf(ctx, name)
	if err != nil {
		return err
	}
	for _, c := range columns {
		if c.identity != "" && !isPartition {
			c.Default, c.Unfilled, c.identity = nil, "", ""
		} else if c.counts() {
			c.Default, c.Unfilled, c.spelled = nil, sharedSequence(parent.Name), parent.Facts[scope.DefaultFact+c.Name]
		}
		if same := t.column(c.Name); same != nil {
			same.NotNull = same.NotNull || c.NotNull
		} else {
			t.columns = append(t.columns, c)
		}
	}
	if t.parents = append(t.parents, parent); isPartition && t.key == nil {
		t.key = parent.Key
	}
	return nil
}

func (s definer) copyColumns(ctx context.Context, t *newTable, like statement.LikeClause) error {
	source, columns, err := s.columnsOf(ctx, like.Table)
	if err != nil {
		return err
	}
	for _, c := range columns {
		switch {
		case t.column(c.Name) != nil:
			return pgerr.New(pgerr.DuplicateColumn, "column %q specified more than once", c.Name)
		case c.counts() && like.Identity:
		case !like.Defaults, c.identity != "":
			c.Default, c.Unfilled, c.identity = nil, "", ""
		case c.counts():
			c.Default, c.Unfilled = nil, sharedSequence(source.Name)
		}
		t.columns = append(t.columns, c)
	}
	if like.Key && t.key == nil {
		t.key = source.Key
	}
	if like.More {
		s.warnOfLoss("%s takes no index or constraint from %s but the primary key", t.routed, source.Name)
	}
	return nil
}

func (c newColumn) counts() bool { return c.Default != nil && c.Default.Kind == targets.Counter }

// columnsOf returns a table's columns as a new table can take them.
func (s definer) columnsOf(ctx context.Context, name statement.Name) (scope.Table, []newColumn, error) {
	t, err := s.ResolveTable(ctx, name)
	if err != nil {
		return t, nil, err
	}
	if t.Open {
		return t, nil, pgerr.Unsupported("taking columns from a table that has no fixed ones", "List the columns.")
	}
	definition, err := s.Txn.Catalog.Definition(ctx, t.Table)
	unfilled := t.Required()
	var columns []newColumn
	for _, c := range t.Columns {
		column := newColumn{ColumnDef: targets.ColumnDef{Name: c.Name, Type: c.Type, NotNull: c.NotNull}, Unfilled: unfilled[c.Name]}
		column.named = namedTypeOf(t, c)
		if def := definition.Column(c.Name); def != nil {
			column.Default, column.identity = def.Default, t.Identity(c)
		} else if c.HasDefault {
			column.Unfilled = "copyfan cannot read the default that it has in " + t.Name
		}
		columns = append(columns, column)
	}
	return t, columns, err
}

// makeTable creates a table, and then gives it what targets take one change at a time.
func (s definer) makeTable(ctx context.Context, destination schema.Destination, t *newTable, st statement.CreateTable) error {
	subject := destination.Subject()
	var stored []targets.ColumnDef
	for _, c := range t.columns {
		if stored = append(stored, c.ColumnDef); c.Unfilled != "" || c.spelled != "" {
			s.noteDefault(destination, c)
		}
		if err := s.noteType(ctx, subject, Ident{Table, t.routed.Schema, t.routed.Name}, c); err != nil {
			return err
		}
	}
	if err := s.Txn.DDL.CreateTable(ctx, destination, stored, t.key); err != nil {
		return err
	}
	s.Txn.Facts.Learn(subjectOfSchema(t.routed.Schema, destination.Database), t.routed.Name, "table")
	keyName := cmp.Or(st.KeyName, t.routed.Name+"_pkey")
	if t.key != nil {
		s.Txn.Facts.Learn(subject, scope.ConstraintFact+keyName, string(statement.PrimaryKey))
	}
	if st.Partitioned {
		s.Txn.Facts.Learn(subject, declared.Partitioned, "yes")
	}
	described, err := s.Txn.Catalog.Describe(ctx, destination)
	made := scope.Table{Table: described, Routed: t.routed}
	if err != nil {
		return err
	}
	s.holdByValue(made, keyName, t.key)
	for _, parent := range t.parents {
		s.adopt(parent, made)
	}
	for _, c := range t.columns {
		if err == nil {
			s.noteIdentity(made, c.Name, c.identity)
			err = s.startCounter(ctx, made, c)
		}
	}
	// A foreign key may refer to a unique constraint of the same table.
	for _, foreign := range []bool{false, true} {
		for _, c := range st.Constraints {
			if err == nil && (c.Kind == statement.ForeignKey) == foreign {
				err = s.addConstraint(ctx, made, c, false)
			}
		}
	}
	return err
}
