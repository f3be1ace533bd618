package statement

import (
	"cmp"
	"regexp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"copyfan/internal/pgerr"
)

// ForWorkbench returns a statement as it can run inside a transaction, with no superuser.
// It refuses one that would seem to succeed there, and have no effect that lasts.
func ForWorkbench(sql string) (string, error) {
	node, err := parseOne(sql)
	if err != nil {
		return "", err
	}
	var refused string
	_, newer := pg.Parse(sql) // it is respelled for any PostgreSQL
	changed := newer != nil
	walk(node, nil, func(m proto.Message, _ *withScope) {
		switch n := m.(type) {
		case *pg.ListenStmt, *pg.NotifyStmt:
			refused = "LISTEN and NOTIFY"
		case *pg.CreateRoleStmt, *pg.AlterRoleStmt, *pg.AlterRoleSetStmt, *pg.DropRoleStmt, *pg.GrantRoleStmt, *pg.DropOwnedStmt, *pg.ReassignOwnedStmt:
			refused = "statements about roles"
		case *pg.DropdbStmt, *pg.AlterDatabaseStmt, *pg.AlterSystemStmt, *pg.TransactionStmt, *pg.VariableSetStmt:
			if node.GetCreateFunctionStmt() == nil && node.GetAlterFunctionStmt() == nil {
				refused = "this statement about the server, the database or the session"
			}
		case *pg.CurrentOfExpr:
			refused = "WHERE CURRENT OF"
		case *pg.DeclareCursorStmt:
			if n.Options&binaryCursor != 0 {
				refused = "a BINARY cursor"
			}
			changed = true
		case *pg.RoleSpec: // there is no other, and no owner is kept
			changed, n.Roletype, n.Rolename = true, pg.RoleSpecType_ROLESPEC_CURRENT_USER, ""
		case *pg.RangeVar:
			if n.Relname == "pg_database" && (n.Schemaname == "" || n.Schemaname == "pg_catalog") { // which lists the workbench's own
				changed, n.Schemaname = true, "information_schema"
			}
		case *pg.ResTarget:
			changed = nameClock(n) || changed
		case *pg.DefElem:
			changed = bodyWithNow(n) || changed
		case *pg.IndexStmt:
			changed, n.Concurrent = changed || n.Concurrent, false
		case *pg.DropStmt:
			changed, n.Concurrent = changed || n.Concurrent, false
		case *pg.RefreshMatViewStmt:
			changed, n.Concurrent = changed || n.Concurrent, false
		case *pg.AlterTableCmd:
			if own, ok := ownTriggers[n.Subtype]; ok {
				changed, n.Subtype = true, own
			}
		}
	})
	if cursor := node.GetDeclareCursorStmt(); cursor != nil {
		materialize(cursor)
	}
	switch {
	case refused != "":
		return "", unsupported("%s", refused)
	case changed:
		sql, err = deparse(node)
	}
	return WithNow(sql), err
}

// materialize lets a cursor be read to its end and rewound, after which it needs no table.
func materialize(cursor *pg.DeclareCursorStmt) {
	const scroll, noScroll, name = 2, 4, "copyfan_cursor"
	rows := &pg.CommonTableExpr{Ctename: name, Ctematerialized: pg.CTEMaterialize_CTEMaterializeAlways, Ctequery: cursor.Query}
	cursor.Options = cursor.Options&^noScroll | scroll
	cursor.Query = selectNode(&pg.SelectStmt{
		WithClause: &pg.WithClause{Ctes: []*pg.Node{{Node: &pg.Node_CommonTableExpr{CommonTableExpr: rows}}}},
		TargetList: []*pg.Node{pg.MakeResTargetNodeWithVal(pg.MakeColumnRefNode([]*pg.Node{pg.MakeAStarNode()}, -1), -1)},
		FromClause: []*pg.Node{pg.MakeSimpleRangeVarNode(name, -1)},
	})
}

var ownTriggers = map[pg.AlterTableType]pg.AlterTableType{
	pg.AlterTableType_AT_DisableTrigAll: pg.AlterTableType_AT_DisableTrigUser, pg.AlterTableType_AT_EnableTrigAll: pg.AlterTableType_AT_EnableTrigUser,
}

// Expand returns the statement of a PREPARE with the arguments of an EXECUTE in place of its parameters.
// With no EXECUTE, they stay.
func Expand(prepare, execute string) (string, error) {
	prepared, err := parseOne(prepare)
	if err != nil {
		return "", err
	}
	n := prepared.GetPrepareStmt()
	var args []*pg.Node
	if execute != "" {
		node, err := parseOne(execute)
		if args = node.GetExecuteStmt().GetParams(); node.GetExecuteStmt() == nil {
			return "", cmp.Or[error](err, unsupported("EXECUTE inside another statement"))
		}
	}
	var parameters []*pg.Node
	wanted := len(n.Argtypes)
	walk(n.Query, nil, func(m proto.Message, _ *withScope) {
		if node, ok := m.(*pg.Node); ok && node.GetParamRef().GetNumber() > 0 {
			parameters, wanted = append(parameters, node), max(wanted, int(node.GetParamRef().Number))
		}
	})
	if execute != "" && len(args) != wanted {
		return "", pgerr.New(pgerr.SyntaxError, "wrong number of parameters for prepared statement %q", n.Name).
			WithDetail("Expected %d parameters but got %d.", wanted, len(args))
	}
	for _, node := range parameters {
		i := int(node.GetParamRef().Number) - 1
		if execute != "" {
			node.Node = args[i].Node
		}
		if i < len(n.Argtypes) {
			node.Node = &pg.Node_TypeCast{TypeCast: &pg.TypeCast{Arg: &pg.Node{Node: node.Node}, TypeName: n.Argtypes[i].GetTypeName()}}
		}
	}
	return deparse(n.Query)
}

// Words are all that some SQL could name, in its strings and bodies too. One that is quoted is there again after a quote.
type Words map[string]bool

var (
	bareWord   = regexp.MustCompile(`[\pL\pN_$]+`)
	quotedWord = regexp.MustCompile(`"(?:[^"]|""){1,126}"`)
)

// Add takes in a text, and returns the words that are new.
func (w Words) Add(text string) (added []string) {
	add := func(word string) {
		if !w[word] {
			w[word], added = true, append(added, word)
		}
	}
	for _, word := range bareWord.FindAllString(text, -1) {
		add(strings.ToLower(word))
		for part := range strings.SplitSeq(word, "$") { // as in $$BEGIN
			add(part)
			add(strings.ToLower(part))
		}
	}
	for _, word := range quotedWord.FindAllString(text, -1) {
		word = strings.ReplaceAll(word[1:len(word)-1], `""`, `"`)
		add(word)
		add(`"` + word)
	}
	return added
}
