package declared

import (
	"slices"
	"strings"

	"copyfan/targets"
)

// Kind says what an Alteration does.
type Kind string

// The kinds of alteration.
const (
	CreateTable    Kind = "create"
	DropTable      Kind = "drop"
	VacateName     Kind = "name" // its table is renamed by the change that follows
	RenameTable    Kind = "rename"
	AddKey         Kind = "primary key"
	AddIndex       Kind = "index"
	AddForeignKey  Kind = "foreign key"
	DropConstraint Kind = "drop of" // an index, a unique constraint or a foreign key
	SetDefault     Kind = "default"
	SetCounter     Kind = "counter"
)

// Alteration is a change to a table, in the client's names.
type Alteration struct {
	Kind        Kind     `json:"kind"`
	Name        string   `json:"name,omitempty"`    // of an index or a constraint
	Columns     []string `json:"columns,omitempty"` // one, for a default or a counter; of a new table, its key
	Unique      bool     `json:"unique,omitempty"`
	IfNotExists bool     `json:"if_not_exists,omitempty"`
	IfExists    bool     `json:"if_exists,omitempty"` // the client expects that there may be nothing to drop

	Parent        targets.Name `json:"parent,omitzero"` // as its route spells it in the target
	ParentColumns []string     `json:"parent_columns,omitempty"`
	OnDelete      string       `json:"on_delete,omitempty"`
	OnUpdate      string       `json:"on_update,omitempty"`
	// Deferred lifts Withheld where the target can check the key at its commit.
	Deferred bool `json:"deferred,omitempty"`

	// Unheld are learned if a target does not get the change, so that copyfan holds the rule itself.
	Unheld []Fact `json:"unheld,omitempty"`
	// Withheld is why no target is given it, if so. With Unchecked, the rows that are there need not keep the rule.
	Withheld  string `json:"withheld,omitempty"`
	Unchecked bool   `json:"unchecked,omitempty"`

	Create  []targets.ColumnDef `json:"create,omitempty"`
	Default *targets.Default    `json:"default,omitempty"`
	Next    int64               `json:"next,omitempty"`
	Restart bool                `json:"restart,omitempty"` // as in targets.SetCounter
}

// A Definition is a table as DDL has made it in one target: enough to make it again.
// It is kept as one fact for each part, so that no two statements overwrite one another.
type Definition struct {
	Columns []targets.ColumnDef // nil when copyfan did not create the table
	Key     []string
	Extras  []Alteration // counters, foreign keys and indexes, in that order
}

const (
	columnsFact = "columns"
	keyFact     = "key"
	defaultFact = "default "
	extraFact   = "extra "
)

// DefinitionSubject is the subject of the Definition of a table, by its Key.
func DefinitionSubject(target, table string) string { return "definition " + target + " " + table }

// Definition reads the facts of a DefinitionSubject.
func (f Facts) Definition() (d Definition, err error) {
	if d.Columns, err = Decode[[]targets.ColumnDef](f[columnsFact]); err != nil {
		return d, err
	}
	defaults := f.Under(defaultFact)
	for _, column := range defaults.Keys() { // a name as CREATE TABLE spelled it comes before the folded one of ALTER TABLE
		changed, err := Decode[*targets.Default](defaults[column])
		if err != nil {
			return d, err
		}
		d.Alter(Alteration{Kind: SetDefault, Columns: []string{column}, Default: changed})
	}
	extras := f.Under(extraFact)
	for _, name := range extras.Keys() {
		extra, err := Decode[Alteration](extras[name])
		if err != nil {
			return d, err
		}
		d.Extras = append(d.Extras, extra)
	}
	d.Key, err = Decode[[]string](f[keyFact])
	return d, err
}

// Alter gives the definition a key or a default.
func (d *Definition) Alter(a Alteration) {
	if a.Kind == AddKey {
		d.Key = a.Columns
	} else if column := d.Column(a.Columns[0]); column != nil {
		column.Default = a.Default
	}
}

// Column finds a column by its name, which a target may have folded to lower case, or returns nil.
func (d *Definition) Column(name string) *targets.ColumnDef {
	i := slices.IndexFunc(d.Columns, func(c targets.ColumnDef) bool { return c.Name == name })
	if i < 0 {
		i = slices.IndexFunc(d.Columns, func(c targets.ColumnDef) bool { return strings.EqualFold(c.Name, name) })
	}
	if i < 0 {
		return nil
	}
	return &d.Columns[i]
}

// Describes reports whether a table still has the columns that it was created with.
func (d *Definition) Describes(table *targets.Table) bool {
	return d.Columns != nil && slices.EqualFunc(d.Columns, table.Columns, func(def targets.ColumnDef, c targets.Column) bool {
		return strings.EqualFold(def.Name, c.DeclaredName())
	})
}

// Define adds an alteration that has taken effect in a target to its table's definition.
func (p *Pending) Define(target, table string, a Alteration) {
	learn := func(key, value string) { p.Learn(DefinitionSubject(target, table), key, value) }
	a.Unheld = nil
	extra := func(kind Kind, name string) string { return extraFact + string(kind) + " " + name }
	switch a.Kind {
	case CreateTable:
		learn("", "")
		learn(columnsFact, Encode(a.Create))
		learn(keyFact, Encode(a.Columns))
	case DropTable:
		learn("", "")
		p.Learn(TableSubject(table), "", "")
	case AddKey:
		learn(keyFact, Encode(a.Columns))
	case SetDefault:
		learn(defaultFact+a.Columns[0], Encode(a.Default))
		learn(extra(SetCounter, a.Columns[0]), "")
		p.Learn(TableSubject(table), UnfilledKey(a.Columns[0], target), "")
	case SetCounter:
		learn(extra(SetCounter, a.Columns[0]), Encode(a))
	case AddIndex, AddForeignKey:
		learn(extra(a.Kind, a.Name), Encode(a))
	case DropConstraint:
		learn(extra(AddIndex, a.Name), "")
		learn(extra(AddForeignKey, a.Name), "")
	}
}
