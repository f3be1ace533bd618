package statement

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"copyfan/internal/pgerr"
	"copyfan/targets/value"
)

// CreateTable is CREATE TABLE with a list of columns.
type CreateTable struct {
	Table       Name
	IfNotExists bool
	Columns     []ColumnDef
	Key         []string
	KeyName     string
	Constraints []Constraint // beside NOT NULL and the key

	Like        []LikeClause
	Parents     []Name // of INHERITS, or the one of PARTITION OF
	IsPartition bool
	Partitioned bool
}

func (CreateTable) statement() {}

// CommandTag implements DDL.
func (CreateTable) CommandTag() string { return "CREATE TABLE" }

// ColumnDef is one column of a CreateTable.
type ColumnDef struct {
	Name string
	// Type is value.Other for an enum or a domain, which TypeName then names.
	Type      value.Type
	TypeName  Name
	NotNull   bool
	Default   *ColumnDefault
	Generated bool
}

// LikeClause is a LIKE among the columns of a CreateTable.
type LikeClause struct {
	Table                   Name
	At                      int // how many of Columns come before them
	Defaults, Identity, Key bool
	More                    bool // it asks for constraints or indexes too
}

const maxColumns = 1600

var serialTypes = map[string]value.Kind{
	"smallserial": value.Int2, "serial2": value.Int2,
	"serial": value.Int4, "serial4": value.Int4,
	"bigserial": value.Int8, "serial8": value.Int8,
}

func convertCreateTable(n *pg.CreateStmt) (Statement, error) {
	switch {
	case n.Relation.GetRelpersistence() == "t" || n.Relation.GetSchemaname() == "pg_temp":
		return nil, unsupported("temporary tables")
	case n.OfTypename != nil:
		return nil, unsupported("CREATE TABLE with OF")
	case len(n.TableElts)+len(n.InhRelations) == 0:
		return nil, unsupported("a table with no columns")
	}
	t := CreateTable{Table: tableName(n.Relation), IfNotExists: n.IfNotExists, IsPartition: n.Partbound != nil, Partitioned: n.Partspec != nil}
	for _, parent := range n.InhRelations {
		t.Parents = append(t.Parents, tableName(parent.GetRangeVar()))
	}
	err := t.addElements(n.TableElts)
	return t, err
}

// addElements adds what stands between the parentheses.
func (t *CreateTable) addElements(elements []*pg.Node) error {
	for _, node := range elements {
		var err error
		switch n := node.GetNode().(type) {
		case *pg.Node_ColumnDef:
			err = t.addColumn(n.ColumnDef)
		case *pg.Node_Constraint:
			err = t.addConstraint(n.Constraint, nil)
		case *pg.Node_TableLikeClause:
			options := n.TableLikeClause.Options
			t.Like = append(t.Like, LikeClause{
				Table: tableName(n.TableLikeClause.Relation), At: len(t.Columns), Defaults: options&likeDefaults != 0,
				Identity: options&likeIdentity != 0, Key: options&likeIndexes != 0, More: options&(likeConstraints|likeIndexes) != 0,
			})
		}
		if err != nil {
			return err
		}
	}
	return t.checkKey()
}

func (t *CreateTable) checkKey() error {
	for _, name := range t.Key {
		column := t.column(name)
		if column != nil {
			column.NotNull = true
		} else if t.Parents == nil && t.Like == nil {
			return pgerr.New(pgerr.UndefinedColumn, "column %q named in key does not exist", name)
		}
	}
	return nil
}

func (t *CreateTable) column(name string) *ColumnDef {
	if i := slices.IndexFunc(t.Columns, func(c ColumnDef) bool { return c.Name == name }); i >= 0 {
		return &t.Columns[i]
	}
	return nil
}

func (t *CreateTable) addColumn(n *pg.ColumnDef) error {
	switch {
	case t.column(n.Colname) != nil:
		return pgerr.New(pgerr.DuplicateColumn, "column %q specified more than once", n.Colname)
	case len(t.Columns) == maxColumns:
		return pgerr.New(pgerr.TooManyColumns, "tables can have at most %d columns", maxColumns)
	}
	c := ColumnDef{Name: n.Colname, Type: typeOf(n.TypeName), TypeName: dottedName(n.TypeName.GetNames())}
	if kind, ok := serialTypes[c.TypeName.Table]; ok {
		c.Type, c.Default, c.NotNull = value.Type{Kind: kind}, &ColumnDefault{Kind: FromSequence}, true
	}
	for i, node := range n.Constraints {
		switch constraint := node.GetConstraint(); constraint.GetContype() {
		case pg.ConstrType_CONSTR_NOTNULL:
			c.NotNull = true
		case pg.ConstrType_CONSTR_DEFAULT:
			c.Default = defaultOf(constraint.RawExpr)
		case pg.ConstrType_CONSTR_IDENTITY:
			c.Default, c.NotNull = identityOf(constraint), true
		case pg.ConstrType_CONSTR_GENERATED:
			c.Generated = true
		case pg.ConstrType_CONSTR_ATTR_DEFERRABLE, pg.ConstrType_CONSTR_ATTR_DEFERRED:
			if last := len(t.Constraints) - 1; last >= 0 && i > 0 && n.Constraints[i-1].GetConstraint().GetContype() != pg.ConstrType_CONSTR_PRIMARY {
				t.Constraints[last].Deferrable = true
				t.Constraints[last].Deferred = t.Constraints[last].Deferred || constraint.Contype == pg.ConstrType_CONSTR_ATTR_DEFERRED
			}
		default:
			if err := t.addConstraint(constraint, []string{c.Name}); err != nil {
				return err
			}
		}
	}
	t.Columns = append(t.Columns, c)
	return nil
}

// addConstraint adds one of the table or, when it follows a column, of that column.
func (t *CreateTable) addConstraint(n *pg.Constraint, column []string) error {
	c, ok := constraintOf(n, column)
	switch {
	case !ok:
	case c.Kind != PrimaryKey:
		t.Constraints = append(t.Constraints, c)
	case t.Key != nil:
		return pgerr.New(pgerr.InvalidTableDefinition, "multiple primary keys for table %q are not allowed", t.Table.Table)
	case c.Obstacle != "":
		return unsupported("a primary key with %s", c.Obstacle)
	default:
		t.Key, t.KeyName = c.Columns, c.Name
	}
	return nil
}
