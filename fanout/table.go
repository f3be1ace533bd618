package fanout

import (
	"slices"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Place is a table in one target.
type Place struct {
	Target string       `json:"target"`
	Name   targets.Name `json:"name"`
}

func (p Place) String() string { return p.Target + "/" + p.Name.String() }

// Destination is where a route sends one of the client's tables.
type Destination struct {
	Name     string // as the client knows it
	Places   []Place
	Declared *targets.Table // the columns that the route gives, or nil
	Writers  int            // 0 leaves it to the target
	Stream   bool           // commit: stream
	Options  targets.Options
}

// Table is a destination that exists.
type Table struct {
	Destination
	Columns []targets.Column // as the client sees them
	Key     []string
	// Open is set when nothing lists the columns, so that a COPY may name any.
	Open bool
	// Facts are what DDL has said of the table that its targets do not hold.
	Facts declared.Facts
	// Parts are its partitions or the tables that inherit from it, at every level. The caller
	// sets them, and Count, Scan and Delete then take in their rows.
	Parts       []*Table
	Partitioned bool

	stored []*targets.Table // one for each place
	// adopted is set once Adopt has run, and unlisted are the columns from before it.
	adopted  bool
	unlisted []targets.Column
}

// place returns the i'th place as its target spells it.
func (t *Table) place(i int) Place { return Place{Target: t.Places[i].Target, Name: t.stored[i].Name} }

// Pick returns the named columns or, with no names, all that can be loaded.
func (t *Table) Pick(names []string) ([]targets.Column, error) {
	if len(names) == 0 {
		if t.Open {
			return nil, pgerr.New(pgerr.InvalidTableDefinition, "the columns of %s are not known", t.Name).
				WithHint("Name them in the statement, or declare them with `columns` or `schema_file` in the route.")
		}
		return (&targets.Table{Columns: t.Columns}).Stored(), nil
	}
	picked := make([]targets.Column, 0, len(names))
	for _, name := range names {
		column := targets.Column{Name: name}
		switch i := targets.FindColumn(t.Columns, name); {
		case i >= 0:
			column = t.Columns[i]
		case targets.FindColumn(t.unlisted, name) >= 0:
			column = t.unlisted[targets.FindColumn(t.unlisted, name)]
		case !t.Open:
			return nil, pgerr.New(pgerr.UndefinedColumn, "column %q of relation %q does not exist", name, t.Name)
		}
		if column.Generated {
			return nil, pgerr.New(pgerr.InvalidColumnReference, "column %q is a generated column", name).
				WithDetail("Generated columns cannot be used in COPY.")
		}
		if slices.ContainsFunc(picked, func(c targets.Column) bool { return c.Name == column.Name }) {
			return nil, pgerr.New(pgerr.DuplicateColumn, "column %q specified more than once", name)
		}
		picked = append(picked, column)
	}
	return picked, nil
}

// storedColumns returns what the i'th place calls the client's columns.
func (t *Table) storedColumns(i int, traits targets.Traits, columns []targets.Column) ([]targets.Column, error) {
	stored := make([]targets.Column, len(columns))
	for n, c := range columns {
		switch at := targets.FindColumn(t.stored[i].Columns, c.Name); {
		case traits.Schemaless:
			stored[n] = targets.Column{Name: c.Name, Type: c.Type, NotNull: c.NotNull, HasDefault: c.HasDefault}
		case at >= 0:
			stored[n] = t.stored[i].Columns[at]
		default:
			return nil, blame(t.Places[i].Target,
				pgerr.New(pgerr.UndefinedColumn, "column %q of relation %q does not exist", c.Name, t.stored[i].Name))
		}
	}
	return stored, nil
}

// blame names the target in an error that came from it. It copies the error,
// which others may hold too.
func blame(target string, err error) error {
	if err == nil {
		return nil
	}
	e := *pgerr.From(err)
	if e.Target == "" {
		e.Target = target
	}
	return &e
}
