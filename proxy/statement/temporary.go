package statement

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"copyfan/internal/pgerr"
	"copyfan/targets/value"
)

// CreateTemp is CREATE TEMP TABLE.
type CreateTemp struct {
	Tag         string
	Table       string
	IfNotExists bool
	OnCommit    OnCommit
	Elements    []TempElement
	Lost        []string // constraints beside NOT NULL, in words
}

// OnCommit is what the end of a transaction does to a temporary table.
type OnCommit uint8

// The values of ON COMMIT.
const (
	PreserveRows OnCommit = iota
	DeleteRows
	DropOnCommit
)

// TempElement is a LIKE or, when that is nil, a column.
type TempElement struct {
	Like    *Like
	Name    string
	Type    value.Type
	NotNull bool
	Default Expr // or nil
	Counter bool
}

func needsUpstream(what string) error {
	return unsupported("%s without an upstream", what).WithHint("PostgreSQL evaluates it when the config names one as `upstream`.")
}

// AsCreateTemp reads a temporary table that copyfan can hold by itself.
func AsCreateTemp(sql string) (t CreateTemp, err error) {
	node, err := parseOne(sql)
	if err != nil {
		return t, err
	}
	create, likes := asCreate(node)
	if create == nil || create.InhRelations != nil || create.Partspec != nil || create.OfTypename != nil || create.TableElts == nil {
		return t, needsUpstream("this kind of temporary table")
	}
	if schema := create.Relation.Schemaname; schema != "" && schema != "pg_temp" {
		return t, pgerr.New(pgerr.InvalidTableDefinition, "cannot create temporary relation in non-temporary schema")
	}
	t = CreateTemp{Tag: createTag(node), Table: create.Relation.Relname, IfNotExists: create.IfNotExists, OnCommit: map[pg.OnCommitAction]OnCommit{
		pg.OnCommitAction_ONCOMMIT_DELETE_ROWS: DeleteRows, pg.OnCommitAction_ONCOMMIT_DROP: DropOnCommit,
	}[create.Oncommit]}
	for i, element := range create.TableElts {
		switch {
		case likes[i] != nil:
			t.Elements = append(t.Elements, TempElement{Like: likes[i]})
		case element.GetColumnDef() != nil:
			err = t.addColumn(element.GetColumnDef())
		default:
			t.lose(element.GetConstraint())
		}
		if err != nil {
			return t, err
		}
	}
	return t, nil
}

func (t *CreateTemp) addColumn(n *pg.ColumnDef) (err error) {
	c := TempElement{Name: n.Colname, Type: typeOf(n.TypeName)}
	if kind, ok := serialTypes[dottedName(n.TypeName.GetNames()).Table]; ok {
		c.Type, c.Counter, c.NotNull = value.Type{Kind: kind}, true, true
	}
	for _, node := range n.Constraints {
		switch constraint := node.GetConstraint(); constraint.GetContype() {
		case pg.ConstrType_CONSTR_NOTNULL:
			c.NotNull = true
		case pg.ConstrType_CONSTR_DEFAULT:
			if c.Default, err = (scope{}).expr(constraint.RawExpr); err != nil {
				return needsUpstream("the default of column " + c.Name)
			}
		case pg.ConstrType_CONSTR_IDENTITY, pg.ConstrType_CONSTR_GENERATED:
			if c.Counter, c.NotNull = true, true; constraint.Options != nil || constraint.RawExpr != nil {
				return needsUpstream("the generated column " + c.Name)
			}
		default:
			t.lose(constraint)
		}
	}
	t.Elements = append(t.Elements, c)
	return nil
}

func (t *CreateTemp) lose(n *pg.Constraint) {
	words, ok := map[pg.ConstrType]string{
		pg.ConstrType_CONSTR_PRIMARY: "its primary key", pg.ConstrType_CONSTR_UNIQUE: "its UNIQUE constraints", pg.ConstrType_CONSTR_CHECK: "its CHECK constraints",
		pg.ConstrType_CONSTR_FOREIGN: "its foreign keys", pg.ConstrType_CONSTR_EXCLUSION: "its EXCLUDE constraints",
	}[n.GetContype()]
	if ok && !slices.Contains(t.Lost, words) {
		t.Lost = append(t.Lost, words)
	}
}

// IsPlainIndex reports whether a statement is a CREATE INDEX that constrains nothing.
func IsPlainIndex(sql string) bool {
	node, _ := parseOne(sql)
	return node.GetIndexStmt() != nil && !node.GetIndexStmt().Unique
}
