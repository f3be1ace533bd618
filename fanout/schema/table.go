package schema

import (
	"slices"

	"copyfan/fanout/declared"
	"copyfan/fanout/link"
	"copyfan/fanout/plan"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Destination is where a route sends one of the client's tables.
type Destination struct {
	Name     string // as the client knows it
	Places   []plan.Place
	Declared *targets.Table // the columns that the route gives, or nil
	Writers  int            // 0 leaves it to the target
	Stream   bool           // commit: stream
	Options  targets.Options

	// Expects, when set, makes DropTables fail with 40001 unless the first place holds just those rows.
	Expects *plan.Expectation

	Asker Identity
	// Database is the one that has the table's facts, unless all do. A lookup makes it that of the table's owner.
	Database string
	sites    map[string]site // by target, once it has been looked up
}

// FactsKey is what the table's facts are kept under.
func (d Destination) FactsKey() string { return declared.Key(d.Name, d.Database) }

// Subject is that of the table's facts.
func (d Destination) Subject() string { return declared.TableSubject(d.FactsKey()) }

// at returns the destination with the places of some sites.
func (d Destination) at(sites []site) Destination {
	d.Places, d.sites = nil, map[string]site{}
	for _, s := range sites {
		d.Places, d.sites[s.place.Target] = append(d.Places, s.place), s
	}
	return d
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

	Stored []Stored // one for each place
	// adopted is set once Adopt has run, and unlisted are the columns from before it.
	adopted  bool
	unlisted []targets.Column
}

// Created reports whether the table was created through copyfan.
func (t *Table) Created() bool {
	unowned := func(p plan.Place) bool { return !t.sites[p.Target].owned() }
	return t.Facts[declared.Created] != "" || !slices.ContainsFunc(t.Places, unowned)
}

// Only returns the table without its partitions and children.
func (t *Table) Only() *Table {
	only := *t
	only.Parts = nil
	return &only
}

// Family returns the table and its parts, each on its own.
func (t *Table) Family() []*Table { return append([]*Table{t.Only()}, t.Parts...) }

// RowKey returns the columns by which every target of the table tells its rows apart, or nil.
func (t *Table) RowKey() (key []targets.Column) {
	for _, i := range (&targets.Table{Key: t.Key}).KeyIn(t.Columns) {
		key = append(key, t.Columns[i])
	}
	for _, s := range t.Stored {
		if len(s.Keys) > 0 || len(s.Key) != len(key) || (&targets.Table{Key: s.DeclaredNames(s.Key...)}).KeyIn(key) == nil {
			return nil
		}
	}
	return key
}

// Compares reports whether every target of the table can apply a condition.
func (t *Table) Compares(c targets.Condition) bool {
	return c.Decidable() && !slices.ContainsFunc(t.Stored, func(s Stored) bool {
		_, err := s.ConditionsFor([]targets.Condition{c})
		return err != nil
	})
}

// Stamped returns the columns of the first target that a row's stamp is made of.
func (t *Table) Stamped() ([]targets.Column, error) {
	if first := t.Stored[0]; first.Link.Schemaless {
		return first.ColumnsFor(t.Columns)
	}
	return t.Stored[0].Stored(), nil
}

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

// Stored is a table as one of its targets has it.
type Stored struct {
	*targets.Table
	Link *link.Link
	// Keys are the route's templates, in a target that uses them. There the route may share its table with others.
	Keys map[string]string
}

// Place is as the target spells it.
func (s Stored) Place() plan.Place { return plan.Place{Target: s.Link.Name, Name: s.Name} }

// ColumnsFor returns what the target calls some of the client's columns.
func (s Stored) ColumnsFor(columns []targets.Column) ([]targets.Column, error) {
	stored := make([]targets.Column, len(columns))
	for n, c := range columns {
		switch at := targets.FindColumn(s.Columns, c.Name); {
		case s.Link.Schemaless:
			stored[n] = targets.Column{Name: c.Name, Exact: c.Exact, Type: c.Type, NotNull: c.NotNull, HasDefault: c.HasDefault}
		case at >= 0:
			stored[n] = s.Columns[at]
		default:
			return nil, s.Link.Wrap(pgerr.New(pgerr.UndefinedColumn, "column %q of relation %q does not exist", c.Name, s.Name))
		}
	}
	return stored, nil
}

// ConditionsFor returns the client's conditions in the target's terms.
func (s Stored) ConditionsFor(where []targets.Condition) ([]targets.Condition, error) {
	var stored []targets.Condition
	for _, c := range where {
		columns, err := s.ColumnsFor([]targets.Column{c.Column})
		if err != nil {
			return nil, err
		}
		from, to := c.Column.Type, columns[0].Type
		isText := func(t value.Type) bool { return t.Is(value.Text, value.Varchar, value.Char) }
		ordering := c.Op != targets.In && c.Op != targets.Equal && c.Op != targets.NotEqual
		if len(c.Values) > 0 && isText(to) && !isText(from) && (ordering || from.Is(value.Numeric, value.Interval)) {
			return nil, pgerr.New(pgerr.FeatureNotSupported, "target %s stores column %q as text, and cannot compare it as %s", s.Link.Name, c.Column.Name, from)
		}
		// A constant is compared as it is, not as the column would store it.
		to.Length, to.Precision, to.Scale, to.Scaled = 0, 0, 0, false
		c.Column, c.Values = columns[0], slices.Clone(c.Values)
		if cast := value.NewCast(from, to); cast != nil {
			for n := range c.Values {
				if c.Values[n], err = cast.Append(nil, c.Values[n]); err != nil {
					return nil, err
				}
			}
		}
		stored = append(stored, c)
	}
	return stored, nil
}
