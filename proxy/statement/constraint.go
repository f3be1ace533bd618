package statement

import pg "github.com/pganalyze/pg_query_go/v6"

// Constraint is a constraint on a table, or an index.
type Constraint struct {
	Kind    ConstraintKind
	Name    string
	Columns []string
	IsIndex bool // CREATE INDEX made it
	// Obstacle names the part of it that no target is given, such as "a WHERE clause".
	Obstacle string

	Parent             Name
	ParentColumns      []string
	OnDelete, OnUpdate string
	Deferrable         bool
	Deferred           bool // initially
	NotValid           bool
	MatchFull          bool
	SetsSome           bool // ON DELETE lists columns
}

// Acts reports whether it is a foreign key that changes rows when its parent's change.
func (c Constraint) Acts() bool {
	return c.OnDelete != "" && c.OnDelete != "RESTRICT" || c.OnUpdate != "" && c.OnUpdate != "RESTRICT"
}

// ConstraintKind is spelled as in a message.
type ConstraintKind string

// The kinds of constraint.
const (
	PrimaryKey ConstraintKind = "primary key"
	Unique     ConstraintKind = "unique constraint"
	Index      ConstraintKind = "index"
	ForeignKey ConstraintKind = "foreign key"
	Check      ConstraintKind = "CHECK constraint"
	Exclusion  ConstraintKind = "EXCLUDE constraint"
)

// CreateIndex is CREATE INDEX.
type CreateIndex struct {
	Table             Name
	Only, IfNotExists bool
	Index             Constraint
}

func (CreateIndex) statement() {}

// CommandTag implements DDL.
func (CreateIndex) CommandTag() string { return "CREATE INDEX" }

var referentialActions = map[string]string{"r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}

// constraintOf reads a constraint, which names its columns unless it follows one. NULL, DEFERRABLE and the like are none.
func constraintOf(n *pg.Constraint, column []string) (c Constraint, ok bool) {
	c = Constraint{Name: n.GetConname(), Columns: append(append(column, identifiers(n.GetKeys())...), identifiers(n.GetFkAttrs())...)}
	switch n.GetContype() {
	case pg.ConstrType_CONSTR_PRIMARY:
		c.Kind = PrimaryKey
	case pg.ConstrType_CONSTR_UNIQUE:
		c.Kind = Unique
	case pg.ConstrType_CONSTR_FOREIGN:
		c.Kind, c.Parent, c.ParentColumns = ForeignKey, tableName(n.Pktable), identifiers(n.PkAttrs)
		c.OnDelete, c.OnUpdate = referentialActions[n.FkDelAction], referentialActions[n.FkUpdAction]
	case pg.ConstrType_CONSTR_CHECK:
		c.Kind, c.Obstacle = Check, "an expression"
	case pg.ConstrType_CONSTR_EXCLUSION:
		c.Kind, c.Obstacle = Exclusion, "operators"
	default:
		return c, false
	}
	switch {
	case c.Obstacle != "":
	case n.Indexname != "":
		c.Obstacle = "USING INDEX"
	case n.NullsNotDistinct:
		c.Obstacle = "NULLS NOT DISTINCT"
	case n.FkDelSetCols != nil:
		c.Obstacle, c.SetsSome = "a list of columns in ON DELETE", true
	}
	c.Deferrable, c.Deferred, c.NotValid, c.MatchFull = n.Deferrable, n.Initdeferred, n.SkipValidation, n.FkMatchtype == "f" && len(c.Columns) > 1
	return c, true
}

func convertIndex(n *pg.IndexStmt) Statement {
	c := Constraint{Kind: Index, Name: n.Idxname, IsIndex: true}
	if n.Unique {
		c.Kind = Unique
	}
	for _, node := range n.IndexParams {
		if name := node.GetIndexElem().GetName(); name != "" {
			c.Columns = append(c.Columns, name)
		} else {
			c.Obstacle = "an expression"
		}
	}
	switch {
	case n.WhereClause != nil:
		c.Obstacle = "a WHERE clause"
	case n.NullsNotDistinct:
		c.Obstacle = "NULLS NOT DISTINCT"
	case n.AccessMethod != "btree" && n.AccessMethod != "hash":
		c.Obstacle = "USING " + n.AccessMethod
	}
	return CreateIndex{Table: tableName(n.Relation), Only: !n.Relation.GetInh(), IfNotExists: n.IfNotExists, Index: c}
}

// ParseConstraint reads a statement that adds one constraint or index.
func ParseConstraint(sql string) (Constraint, error) {
	statements, err := Parse(sql)
	if err != nil {
		return Constraint{}, err
	}
	switch st := statements[0].(type) {
	case CreateIndex:
		return st.Index, nil
	case AlterTable:
		if c, ok := st.Actions[0].(Constraint); ok {
			return c, nil
		}
	}
	return Constraint{}, unsupported("this kind of constraint")
}
