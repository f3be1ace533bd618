package targets

import "copyfan/targets/value"

// Change is a change to a target's schema, or upkeep of a table. A target that has
// no way to hold one answers 0A000 with the reason, having changed nothing.
type Change interface{ change() }

// CreateSchema creates a schema unless it exists. Only targets with Traits.Schemas get it.
type CreateSchema struct{ Schema string }

// CreateTable creates a table, or fails with 42P07. No column is narrower than its
// declared type unless the target has nothing wider, and Describe gives that type back.
// Without a Key, a target that needs one adds a hidden key of its own.
type CreateTable struct {
	Table   Name
	Columns []ColumnDef
	Key     []string
}

// ColumnDef is a column as PostgreSQL DDL declares it.
type ColumnDef struct {
	Name    string     `json:"name"`
	Type    value.Type `json:"type"`
	NotNull bool       `json:"not_null,omitempty"`
	Default *Default   `json:"default,omitempty"`
	// Exact is as in Column. Only CreateTable.Unambiguous sets it.
	Exact string `json:"-"`
	// Grows lets a target that has the column's enum add labels to it.
	Grows bool `json:"grows,omitempty"`
}

// Default is how a column that is left out gets its value.
type Default struct {
	Kind  DefaultKind `json:"kind"`
	Value []byte      `json:"value,omitempty"` // of a Constant: canonical, in the column's declared type
}

// DefaultKind is one of the defaults that every SQL target can express.
type DefaultKind uint8

// The kinds of default. Their numbers are stored.
const (
	Constant   DefaultKind = iota
	Now                    // now(), current_timestamp or current_date, to suit the column
	RandomUUID             // gen_random_uuid()
	Counter                // serial or identity; explicit values stay allowed
	Volatile               // any other whose value varies; only a Filling has it
)

// DropTable drops a table and what the target remembers of it.
type DropTable struct{ Table *Table }

// RenameTable renames a table within its schema, and keeps its declared types.
type RenameTable struct {
	Table *Table
	To    string
}

// AddKey adds the primary key. A target that takes keys only at creation answers
// 0A000, and the engine rebuilds the table.
type AddKey struct {
	Table   *Table
	Columns []string
}

// CreateIndex adds an index on plain columns.
type CreateIndex struct {
	Table   *Table
	Name    string
	Columns []string
	Unique  bool
}

// AddForeignKey adds a foreign key. The actions are spelled as in SQL, or empty.
type AddForeignKey struct {
	Table, Parent          *Table
	Name                   string
	Columns, ParentColumns []string
	OnDelete, OnUpdate     string
	Deferred               bool // only with Traits.DefersKeys
}

// DropConstraint removes the index, unique constraint or foreign key of that Name or, with a
// Parent, every foreign key to that table. When there is none it answers 0A000.
type DropConstraint struct {
	Table, Parent *Table
	Name          string
}

// SetDefault sets a column's default or, with nil, removes it.
type SetDefault struct {
	Table   *Table
	Column  string
	Default *Default
}

// SetCounter makes Next the next value of a column's counter.
type SetCounter struct {
	Table  *Table
	Column string
	Next   int64
	// Restart marks the change of a TRUNCATE, which must roll back with its transaction.
	Restart bool
}

// Maintain updates a table's statistics, reclaims its space, or both. It is always
// the only call in its transaction, and succeeds on a target that needs neither.
type Maintain struct {
	Table           *Table
	Analyze, Vacuum bool
}

func (CreateSchema) change()   {}
func (CreateTable) change()    {}
func (DropTable) change()      {}
func (RenameTable) change()    {}
func (AddKey) change()         {}
func (CreateIndex) change()    {}
func (AddForeignKey) change()  {}
func (DropConstraint) change() {}
func (SetDefault) change()     {}
func (SetCounter) change()     {}
func (Maintain) change()       {}
