// Package statement turns SQL text into small typed statements. It is the only
// package that knows PostgreSQL's parse tree.
//
// A statement is converted whole or not at all: one with a clause that its type
// cannot hold becomes Unsupported, so that no clause is ever silently dropped.
// Some mean something only where their tables are in certain places. The functions
// named As... read those from a statement's text, once the places are known.
package statement

import (
	"errors"
	"fmt"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/pganalyze/pg_query_go/v6/parser"

	"copyfan/internal/pgerr"
)

// Statement is one of this package's statement types.
type Statement interface{ statement() }

// Unsupported is valid SQL that has no statement type. Err says what and why.
type Unsupported struct {
	Err     *pgerr.Error
	Catalog *CatalogQuery // of a SELECT, which may be one that package catalog answers
}

func (Unsupported) statement() {}

// SyntaxError is an error at a place in the SQL text.
type SyntaxError struct {
	Err      *pgerr.Error
	Position int // in characters, from 1
}

func (e *SyntaxError) Error() string { return e.Err.Error() }
func (e *SyntaxError) Unwrap() error { return e.Err }

// Parse returns the statements of a query string, which must be UTF-8.
// Blank text, comments and bare semicolons give none.
func Parse(sql string) ([]Statement, error) {
	parsed, err := Split(sql)
	statements := make([]Statement, len(parsed))
	for i, p := range parsed {
		statements[i] = p.Statement
	}
	return statements, err
}

// Split is Parse, with each statement's text.
func Split(sql string) ([]*Parsed, error) {
	nodes, err := parseTree(sql)
	if err != nil {
		if st, ok := parseAdmin(sql); ok {
			return []*Parsed{{Statement: st, SQL: sql}}, nil
		}
		return nil, err
	}
	statements, text := make([]*Parsed, len(nodes)), cutter{sql: sql}
	for i, raw := range nodes {
		st, err := convert(raw.Stmt)
		if err != nil {
			st = Unsupported{Err: pgerr.From(err), Catalog: catalogQuery(raw.Stmt)}
		}
		statements[i] = text.next(raw, st)
	}
	return statements, nil
}

// convert is the dispatcher: one line for each kind of statement.
func convert(node *pg.Node) (Statement, error) {
	switch n := node.GetNode().(type) {
	case *pg.Node_CopyStmt:
		return convertCopy(n.CopyStmt)
	case *pg.Node_CreateExtensionStmt:
		return convertCreateExtension(n.CreateExtensionStmt), nil
	case *pg.Node_TransactionStmt:
		return convertTransaction(n.TransactionStmt)
	case *pg.Node_VariableSetStmt:
		return convertSet(n.VariableSetStmt)
	case *pg.Node_VariableShowStmt:
		return Show{Name: n.VariableShowStmt.Name}, nil
	case *pg.Node_SelectStmt:
		return convertSelect(n.SelectStmt)
	case *pg.Node_InsertStmt:
		return convertInsert(n.InsertStmt)
	case *pg.Node_DeleteStmt:
		return convertDelete(n.DeleteStmt)
	case *pg.Node_TruncateStmt:
		return convertTruncate(n.TruncateStmt), nil
	case *pg.Node_CreateStmt:
		return convertCreateTable(n.CreateStmt)
	case *pg.Node_DropStmt:
		return convertDrop(n.DropStmt)
	case *pg.Node_AlterTableStmt:
		return convertAlterTable(n.AlterTableStmt)
	case *pg.Node_VacuumStmt:
		return convertVacuum(n.VacuumStmt), nil
	case *pg.Node_DiscardStmt:
		return convertDiscard(n.DiscardStmt), nil
	case *pg.Node_DeallocateStmt:
		return Deallocate{Name: n.DeallocateStmt.Name}, nil
	case *pg.Node_ClosePortalStmt:
		return Close{Name: n.ClosePortalStmt.Portalname}, nil
	case *pg.Node_UnlistenStmt:
		return Nothing{Tag: "UNLISTEN"}, nil
	case *pg.Node_ConstraintsSetStmt:
		return convertSetConstraints(n.ConstraintsSetStmt), nil
	case *pg.Node_LockStmt:
		return convertLock(n.LockStmt), nil
	case *pg.Node_ClusterStmt:
		return tidying("CLUSTER", n.ClusterStmt.Relation), nil
	case *pg.Node_ReindexStmt:
		if n.ReindexStmt.Kind != pg.ReindexObjectType_REINDEX_OBJECT_TABLE {
			return tidying("REINDEX", nil), nil
		}
		return tidying("REINDEX", n.ReindexStmt.Relation), nil
	case *pg.Node_UpdateStmt, *pg.Node_MergeStmt:
		return nil, unsupported("UPDATE or MERGE")
	}
	return convertDDL(node)
}

func parseTree(sql string) ([]*pg.RawStmt, error) {
	if strings.IndexByte(sql, 0) >= 0 {
		return nil, pgerr.New(pgerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8": 0x00`)
	}
	if len(sql) > largeBytes {
		largeStatement.Lock()
		defer largeStatement.Unlock()
	}
	if err := checkBounds(sql); err != nil {
		return nil, err
	}
	tree, err := pg.Parse(sql)
	if err != nil {
		tree, err = parseNewer(sql, err)
	}
	if err != nil {
		return nil, syntaxError(err)
	}
	return tree.Stmts, nil
}

func syntaxError(err error) error {
	if e, ok := errors.AsType[*parser.Error](err); ok {
		return &SyntaxError{Err: pgerr.New(pgerr.SyntaxError, "%s", e.Message), Position: e.Cursorpos}
	}
	return pgerr.New(pgerr.StatementTooComplex, "statement could not be parsed: %v", err)
}

func unsupported(format string, args ...any) *pgerr.Error {
	return pgerr.Unsupported(fmt.Sprintf(format, args...),
		"copyfan loads rows and runs the statements around a load; docs/statements.md lists them. Run others on the database itself.")
}
