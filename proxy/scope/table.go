package scope

import (
	"maps"
	"slices"
	"strconv"

	"copyfan/fanout/declared"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/statement"
	"copyfan/router"
	"copyfan/targets"
)

// Table is a routed table that exists and that the user has a grant for.
type Table struct {
	*schema.Table
	Routed router.Table
}

// Pick is schema.Table's, for which a generated column that only the workbench computes is a plain one.
func (t Table) Pick(names []string) ([]targets.Column, error) {
	marked := *t.Table
	marked.Columns = slices.Clone(t.Columns)
	for _, name := range t.Rules().Generated {
		if i := targets.FindColumn(t.Columns, name); i >= 0 {
			marked.Columns[i].Generated = true
		}
	}
	return marked.Pick(names)
}

// Column finds a column that can be read, which a generated one can.
func (t Table) Column(name string) (targets.Column, error) {
	if i := targets.FindColumn(t.Columns, name); i >= 0 {
		return t.Columns[i], nil
	}
	picked, err := t.Pick([]string{name})
	if err != nil {
		return targets.Column{}, err
	}
	return picked[0], nil
}

// Spelled returns some names as the table spells its columns.
func (t Table) Spelled(names []string) []string {
	return (&targets.Table{Columns: t.Columns}).Spelled(names)
}

// Identity returns how one of the table's columns is generated, or nothing unless it is an identity column.
func (t Table) Identity(c targets.Column) targets.Identity {
	if fact := t.Facts[declared.Identity+c.Name]; fact != "" || t.Created() {
		return targets.Identity(fact)
	}
	return c.Identity
}

// ConstraintFact begins the key of a table's fact that a name is taken, and by what kind of constraint.
const ConstraintFact = "constraint "

// FullName is the table's name as a statement would give it, with its schema.
func (t Table) FullName() statement.Name {
	return statement.Name{Schema: t.Routed.Schema, Table: t.Routed.Name}
}

// IsAmong reports whether a list has the table.
func (t Table) IsAmong(tables []Table) bool {
	return slices.ContainsFunc(tables, func(other Table) bool { return other.Name == t.Name })
}

// IsPartitioned reports whether the table was created with PARTITION BY.
func (t Table) IsPartitioned() bool { return t.Facts[declared.Partitioned] != "" }

// WithGenerated returns the table's columns, with those that CREATE TABLE left out in their places.
func (t Table) WithGenerated() []targets.Column {
	columns, omitted := slices.Clone(t.Columns), t.Facts.Under(declared.Generated)
	position := func(name string) int {
		n, _ := strconv.Atoi(omitted[name])
		return n
	}
	for _, name := range slices.SortedFunc(maps.Keys(omitted), func(a, b string) int { return position(a) - position(b) }) {
		if targets.FindColumn(t.Columns, name) < 0 {
			columns = slices.Insert(columns, min(position(name), len(columns)), targets.Column{Name: name, Generated: true})
		}
	}
	return columns
}

// Omits reports whether a column is a generated one that the table was created without.
func (t Table) Omits(column string) bool {
	return t.Facts[declared.Generated+column] != "" && targets.FindColumn(t.Columns, column) < 0
}

// Inserted returns the columns that the values of an INSERT go to: the named ones, or else the first.
func (t Table) Inserted(names []string, width int) ([]targets.Column, error) {
	names, err := t.InsertedNames(names, t.Columns, width)
	if err != nil {
		return nil, err
	}
	return t.Pick(names)
}

// InsertedNames checks the column list of an INSERT or, when it has none, makes one from the first of the given columns.
func (t Table) InsertedNames(names []string, columns []targets.Column, width int) ([]string, error) {
	if names == nil && !t.Open {
		for _, column := range columns[:min(width, len(columns))] {
			names = append(names, column.Name)
		}
	}
	switch {
	case names == nil:
		return nil, pgerr.Unsupported("INSERT with no column list into a table that has no fixed columns", "Name the columns, or give the route `columns`.")
	case width > len(names):
		return nil, pgerr.New(pgerr.SyntaxError, "INSERT has more expressions than target columns")
	case width < len(names):
		return nil, pgerr.New(pgerr.SyntaxError, "INSERT has more target columns than expressions")
	}
	return names, nil
}
