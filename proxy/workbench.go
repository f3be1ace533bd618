package proxy

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
	"copyfan/proxy/catalog"
	"copyfan/proxy/ddl"
	"copyfan/proxy/expr"
	"copyfan/proxy/insert"
	"copyfan/proxy/reply"
	"copyfan/proxy/statement"
	"copyfan/proxy/workbench"
)

// needOf says whether a statement that the fast path might take is for the workbench all the same.
func (s *session) needOf(ctx context.Context, q *statement.Parsed, o *statement.Outline) (ddl.Need, error) {
	w := s.workbench
	temporary := slices.ContainsFunc(o.Refs, func(ref statement.Ref) bool { return ref.Use != statement.Creates && w.IsTemporary(ref.Name) })
	needs := false
	switch st := q.Statement.(type) {
	case statement.CopyFrom, statement.CopyFromSource, statement.Lock, statement.SetConstraints:
	case statement.Maintain:
		needs = !st.Vacuum && st.Analyze && !slices.ContainsFunc(st.Tables, func(name statement.Name) bool { return !w.IsTemporary(name) })
	case statement.Close:
		needs = st.Name != "" && w.HasCursor(st.Name)
	case statement.Select:
		needs = temporary || w.HasAdvisoryLocks() && o.Calls("pg_advisory_unlock_all")
	case statement.Unsupported:
		return s.needOfCatalog(ctx, st)
	case statement.Nothing:
		if needs = temporary || strings.HasPrefix(st.Tag, "DISCARD") && w.Started(); !needs && st.Tag != "UNLISTEN" {
			return ddl.NeedOf(ctx, s.tx.Scope, q, w.HasTemporaryCode())
		}
	case statement.DDL:
		if needs = temporary; !needs && !s.server.plainDDL {
			return ddl.NeedOf(ctx, s.tx.Scope, q, w.HasTemporaryCode())
		}
	default:
		needs = temporary
	}
	if needs {
		return ddl.Needs, nil
	}
	return ddl.Plain, nil
}

// needOfCatalog leaves to package catalog the simple questions of a client that is about to load, if it knows all that there is.
// It gives no table's OID, so that every OID which a session sees is the workbench's.
func (s *session) needOfCatalog(ctx context.Context, st statement.Unsupported) (ddl.Need, error) {
	if st.Catalog == nil || !catalog.Concerns(st.Catalog) || s.workbench.Available() != nil {
		return ddl.Plain, nil
	}
	index, err := ddl.ReadIndex(ctx, s.tx.Scope)
	if s.workbench.Started() || index.Defines() || catalog.ShowsTableOIDs(st.Catalog) {
		return ddl.Needs, err
	}
	return ddl.Plain, err
}

// planOnWorkbench takes why nothing else runs the statement, if that is known.
func (s *session) planOnWorkbench(ctx context.Context, q *statement.Parsed, p *expr.Parameters, refusal error) (routine, error) {
	st, err := s.workbench.NewStatement(q, p.OIDs(0))
	if err != nil {
		return routine{}, err
	}
	if err := s.workbench.Refusal("this statement"); err != nil {
		if refusal != nil {
			err = pgerr.From(err).WithDetail("Without it, %s. %s", pgerr.From(refusal).Message, pgerr.From(refusal).Hint)
		}
		return routine{}, err
	}
	d, err := s.workbench.Describe(ctx, s.tx.Scope, st)
	if err == nil {
		st.OIDs, err = d.OIDs, p.HandOver(d.OIDs)
	}
	return routine{Shape: reply.Relayed(d.Fields), run: func(ctx context.Context, c *call) (string, error) {
		st.Bind = c.args.Bind
		result, err := s.workbench.Run(ctx, s.tx.Scope, st)
		if err != nil {
			return "", err
		}
		defer result.Close()
		for {
			switch msg, err := result.Next(); {
			case errors.Is(err, io.EOF):
				return result.Tag, nil
			case err != nil:
				return "", err
			default:
				if err := s.pass(msg, c); err != nil {
					return "", err
				}
			}
		}
	}}, err
}

// pass sends on a message of a real PostgreSQL's answer.
func (s *session) pass(msg pgproto3.BackendMessage, c *call) error {
	if row, ok := msg.(*pgproto3.DataRow); ok {
		return c.send(row)
	}
	s.conn.Send(msg)
	return s.conn.Broken()
}

// planPreferred is for DDL that is skipped, with a warning, where the workbench cannot run it. So a dump gets past an extension that is not there.
func (s *session) planPreferred(ctx context.Context, q *statement.Parsed, p *expr.Parameters) (routine, error) {
	skip, err := s.plan(ctx, q.Statement, p)
	if err != nil {
		return routine{}, err
	}
	whole, refusal := s.planOnWorkbench(ctx, q, p, nil)
	return routine{run: func(ctx context.Context, c *call) (tag string, err error) {
		if err = refusal; err == nil {
			tag, err = whole.run(ctx, c)
		}
		if skips, failure := s.maySkip(ctx, q, err); !skips {
			return tag, failure
		}
		if s.tx.Grants.DDL && !s.current.ReadOnly && !strings.HasPrefix(q.Kind(), "DROP") {
			ddl.NoteSkipped(s.tx.Scope)
		}
		return skip.run(ctx, c)
	}}, nil
}

// maySkip reports whether DDL has failed for what the workbench lacks, and not by a fault of its own.
func (s *session) maySkip(ctx context.Context, q *statement.Parsed, failure error) (bool, error) {
	if _, unchanged := errors.AsType[workbench.Unchanged](failure); !unchanged {
		return s.workbench.Available() != nil, failure
	}
	if pgerr.Is(failure, pgerr.InsufficientPrivilege, pgerr.FeatureNotSupported, pgerr.UndefinedFile) {
		return true, failure
	}
	index, err := ddl.ReadIndex(ctx, s.tx.Scope)
	if err != nil {
		return false, err
	}
	// What it needs may have been skipped, by this version or an earlier one, or be the upstream's.
	lacks := pgerr.Is(failure, pgerr.UndefinedFunction, pgerr.UndefinedObject, pgerr.UndefinedTable, pgerr.NotInPrerequisiteState)
	return lacks && (index.HasGaps() || s.upstream != nil || strings.HasPrefix(q.Kind(), "DROP")), failure
}

// workbenchFeed has the workbench evaluate a query, whose result is for a table.
func (s *session) workbenchFeed(ctx context.Context, read *statement.Parsed, table statement.Name) (insert.Feed, error) {
	st, err := s.workbench.NewStatement(read, nil)
	if err != nil {
		return insert.Feed{}, err
	}
	if st.Subject.Table == "" {
		st.Subject = table
	}
	d, err := s.workbench.Describe(ctx, s.tx.Scope, st)
	types, formats := resultTypes(d.Fields)
	st.Bind.ResultFormatCodes = formats
	return insert.Feed{Types: types, Run: func(ctx context.Context, _ expr.Args, load func(insert.Batches) error) error {
		result, err := s.workbench.Run(ctx, s.tx.Scope, st)
		if err != nil {
			return err
		}
		defer result.Close()
		return load(s.resultBatches(result.Next, types))
	}}, err
}
