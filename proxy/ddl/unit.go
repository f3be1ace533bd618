package ddl

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"copyfan/fanout/declared"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Kind is that of a unit.
type Kind string

// The kinds of unit. An Other is kept as the statements that made it, and its Name is its type and identity.
const (
	Namespace Kind = "namespace"
	Extension Kind = "extension"
	Type      Kind = "type"
	Sequence  Kind = "sequence"
	Function  Kind = "function"
	Other     Kind = "other"
	Table     Kind = "table"
	View      Kind = "view"
	// Renamed is no unit, but a name that a table has had.
	Renamed Kind = "renamed"
)

// Kinds are in an order in which most units can be created.
var Kinds = []Kind{Namespace, Extension, Type, Sequence, Function, Other, Table, View}

// An Ident names a unit.
type Ident struct {
	Kind   Kind   `json:"kind"`
	Schema string `json:"schema,omitempty"`
	Name   string `json:"name,omitempty"`
}

// Key is how the workbench knows the unit.
func (id Ident) Key() string {
	if id.Kind == Other {
		return "other " + id.Name
	}
	return string(id.Kind) + " " + id.Schema + "." + id.Name
}

// FullName is the unit's name with its schema.
func (id Ident) FullName() statement.Name { return statement.Name{Schema: id.Schema, Table: id.Name} }

// A Unit is one definition: a table with all its parts, all the functions of one name, or another object.
type Unit struct {
	Ident
	Statements []string `json:"statements"`
	// Uses are the tables that it cannot be created without.
	Uses []targets.Name `json:"uses,omitempty"`
	// Columns are those that a table's statements give it.
	Columns []string `json:"columns,omitempty"`
	// Shape comes with a table from the workbench, and is not stored.
	Shape *Shape `json:"shape,omitempty"`
}

// A Shape is a relation as the workbench has it.
type Shape struct {
	OID         uint32         `json:"oid"`
	Name        targets.Name   `json:"name"`
	Kind        string         `json:"kind"` // its relkind
	Temporary   bool           `json:"temporary"`
	Columns     []ShapeColumn  `json:"columns"`
	Constraints []string       `json:"constraints"`
	Parents     []targets.Name `json:"parents"`
	Bound       string         `json:"bound"` // of a partition
	OnInsert    bool           `json:"on_insert"`
	OnDelete    bool           `json:"on_delete"`
}

// FullName is the relation's name with its schema.
func (s *Shape) FullName() statement.Name { return Named(s.Name) }

// Parsed returns the relation's constraints and indexes.
func (s *Shape) Parsed() (constraints []statement.Constraint, _ error) {
	for _, sql := range s.Constraints {
		c, err := statement.ParseConstraint(sql)
		if err != nil {
			return nil, err
		}
		constraints = append(constraints, c)
	}
	return constraints, nil
}

// Column returns nil if there is none of that name.
func (s *Shape) Column(name string) *ShapeColumn {
	if i := slices.IndexFunc(s.Columns, func(c ShapeColumn) bool { return c.Name == name }); i >= 0 {
		return &s.Columns[i]
	}
	return nil
}

// A ShapeColumn has the type that its domains come down to or, of an array, that of its elements.
type ShapeColumn struct {
	Number    int      `json:"number"`
	Name      string   `json:"name"`
	OID       uint32   `json:"oid"`
	Modifier  int32    `json:"modifier"`
	Array     bool     `json:"array"`
	TypeName  string   `json:"type"`
	Labels    []string `json:"labels"`
	Opaque    bool     `json:"opaque"`   // it stands for the type of an extension that is missing
	Checked   bool     `json:"checked"`  // by a domain
	Collated  bool     `json:"collated"` // so that different text can be equal
	NotNull   bool     `json:"not_null"`
	Generated bool     `json:"generated"`
	Identity  string   `json:"identity"` // its attidentity
	Default   string   `json:"default"`
	Sequence  *struct {
		OID       uint32       `json:"oid"`
		Name      targets.Name `json:"name"`
		Start     int64        `json:"start"`
		Irregular bool         `json:"irregular"`
		Owned     bool         `json:"owned"`
	} `json:"sequence"`
}

// Type is the column's as targets are given it.
func (c ShapeColumn) Type() value.Type {
	t, known := value.FromOID(c.OID, c.Modifier)
	switch {
	case c.Labels != nil:
		t = value.Type{Kind: value.Enum, Name: c.TypeName, Labels: c.Labels}
	case !known || t.Kind == value.Other:
		t = value.Type{Kind: value.Other, Name: c.TypeName}
	}
	t.Array = c.Array
	return t
}

// An Entry lists a unit.
type Entry struct {
	Ident
	// Defined is set when the workbench has made the unit. Plain DDL keeps facts of its own.
	Defined bool `json:"defined,omitempty"`
	// Now is the name of a Renamed table, whose indexes and sequences still have the old one in theirs.
	Now targets.Name `json:"now,omitzero"`
}

// An Index lists the units that no target does, by their keys.
type Index map[string]Entry

const (
	indexOfUnits = "units"
	unitSubject  = "unit "
	unitFact     = "definition"
)

// skipped is listed once something has been left out, after which other things may lack what they need.
var skipped = Ident{Kind: "skipped"}

// ReadIndex reads the session's.
func ReadIndex(ctx context.Context, in *scope.Scope) (Index, error) {
	index := Index{}
	for _, database := range slices.Backward(definer{Scope: in}.databases()) {
		facts, err := in.Txn.Facts.Of(ctx, declared.Key(indexOfUnits, database))
		if err != nil {
			return nil, err
		}
		for key, text := range facts {
			if index[key], err = declared.Decode[Entry](text); err != nil {
				return nil, err
			}
		}
	}
	return index, nil
}

// Find looks for a unit of one of some kinds along the search path.
func (x Index) Find(s *scope.Scope, name statement.Name, kinds ...Kind) (Entry, bool) {
	for _, schema := range (definer{Scope: s}).schemasFor(name) {
		for _, kind := range kinds {
			if entry, found := x[Ident{kind, schema, name.Table}.Key()]; found {
				return entry, true
			}
		}
	}
	return Entry{}, false
}

// Defines reports whether the workbench has made a unit of one of some kinds, or with none of any.
func (x Index) Defines(kinds ...Kind) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(x)), func(e Entry) bool { return e.Defined && (kinds == nil || slices.Contains(kinds, e.Kind)) })
}

// HasGaps reports whether NoteSkipped has been called.
func (x Index) HasGaps() bool { return x[skipped.Key()].Kind != "" }

// NoteSkipped follows DDL that the workbench could not run.
func NoteSkipped(in *scope.Scope) { definer{Scope: in}.list(skipped, Entry{}) }

func (s definer) list(id Ident, entry Entry) {
	s.unlist(id)
	entry.Ident = id
	s.Txn.Facts.Learn(declared.Key(indexOfUnits, s.databaseOf(id.FullName())), id.Key(), declared.Encode(entry))
}

// listNew lists what plain DDL has created.
func (s definer) listNew(kind Kind, name statement.Name) {
	if name, err := s.newName(name); err == nil {
		s.list(Ident{kind, name.Schema, name.Table}, Entry{})
	}
}

func (s definer) unlist(id Ident) {
	for _, database := range s.databases() {
		s.Txn.Facts.Learn(declared.Key(indexOfUnits, database), id.Key(), "")
	}
}

// findUnit returns what is stored of a unit other than a table.
func (s definer) findUnit(ctx context.Context, id Ident) (o object, err error) {
	for _, database := range s.databases() {
		o = object{name: id.FullName(), subject: unitSubject + declared.Key(id.Key(), database)}
		if o.facts, err = s.Txn.Facts.Of(ctx, o.subject); err != nil || o.exists() {
			return o, err
		}
	}
	o.subject = unitSubject + declared.Key(id.Key(), s.databaseOf(o.name))
	return o, nil
}

// Named returns a stored name as a statement would give it.
func Named(name targets.Name) statement.Name {
	return statement.Name{Schema: name.Schema, Table: name.Table}
}

func quoted(name statement.Name) string {
	if name.Schema == "" {
		return pgx.Identifier{name.Table}.Sanitize()
	}
	return pgx.Identifier{name.Schema, name.Table}.Sanitize()
}

func quotedList(names []string) string {
	list := make([]string, len(names))
	for i, name := range names {
		list[i] = pgx.Identifier{name}.Sanitize()
	}
	return strings.Join(list, ", ")
}
