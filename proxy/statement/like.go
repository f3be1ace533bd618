package statement

import pg "github.com/pganalyze/pg_query_go/v6"

// Like takes another table's columns.
type Like struct {
	Table   Name
	Columns []string // nil is all
	// These say what comes with the names and types.
	NotNull, Defaults, Identity, Key bool
}

// PostgreSQL's CREATE_TABLE_LIKE bits.
const (
	likeConstraints = 1 << 2
	likeDefaults    = 1 << 3
	likeIdentity    = 1 << 5
	likeIndexes     = 1 << 6
)

func likeOf(n *pg.TableLikeClause) *Like {
	return &Like{
		Table: tableName(n.Relation), NotNull: true,
		Defaults: n.Options&likeDefaults != 0, Identity: n.Options&likeIdentity != 0, Key: n.Options&likeIndexes != 0,
	}
}

// asCreate reads CREATE TABLE, or the CREATE TABLE AS of no rows that stands for a LIKE. likes has one entry an element.
func asCreate(node *pg.Node) (create *pg.CreateStmt, likes []*Like) {
	if create = node.GetCreateStmt(); create != nil {
		likes = make([]*Like, len(create.TableElts))
		for i, element := range create.TableElts {
			if clause := element.GetTableLikeClause(); clause != nil {
				likes[i] = likeOf(clause)
			}
		}
		return create, likes
	}
	n := node.GetCreateTableAsStmt()
	if n.GetObjtype() != pg.ObjectType_OBJECT_TABLE || n.Query.GetSelectStmt() == nil || n.Into.ColNames != nil {
		return nil, nil
	}
	query, err := convertSelect(n.Query.GetSelectStmt())
	limit, _ := query.Limit.(Const)
	if err != nil || query.From.Table == "" || !n.Into.SkipData && !query.Where.Never && limit.Text != "0" {
		return nil, nil
	}
	like := &Like{Table: query.From}
	for _, item := range query.Items {
		if column, ok := item.Value.(Column); ok && item.Alias == "" {
			like.Columns = append(like.Columns, column.Name)
		} else if _, star := item.Value.(Star); !star || len(query.Items) > 1 {
			return nil, nil
		}
	}
	return &pg.CreateStmt{Relation: n.Into.Rel, Oncommit: n.Into.OnCommit, IfNotExists: n.IfNotExists, TableElts: []*pg.Node{nil}}, []*Like{like}
}

func createTag(node *pg.Node) string {
	switch as := node.GetCreateTableAsStmt(); {
	case as == nil:
		return "CREATE TABLE"
	case as.Into.SkipData:
		return "CREATE TABLE AS"
	}
	return "SELECT 0"
}

// ExpandLikes rewrites a CREATE TABLE with column definitions in place of its LIKEs. Where
// expand gives no text the LIKE stays, and where none is left to replace, so does the statement.
// The tag is that of the statement as it was.
func ExpandLikes(sql string, expand func(Like) (string, error)) (expanded, tag string, err error) {
	node, err := parseOne(sql)
	if err != nil {
		return "", "", err
	}
	create, likes := asCreate(node)
	var elements []*pg.Node
	changed := false
	for i, like := range likes {
		var columns string
		if like != nil {
			if columns, err = expand(*like); err != nil {
				return "", "", err
			}
		}
		if columns == "" {
			elements = append(elements, create.TableElts[i])
			continue
		}
		defined, err := parseOne("CREATE TABLE t (" + columns + ")")
		if err != nil {
			return "", "", err
		}
		elements, changed = append(elements, defined.GetCreateStmt().GetTableElts()...), true
	}
	if !changed {
		return sql, createTag(node), nil
	}
	create.TableElts = elements
	expanded, err = deparse(&pg.Node{Node: &pg.Node_CreateStmt{CreateStmt: create}})
	return expanded, createTag(node), err
}
