package proxy

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
	"copyfan/proxy/ddl"
	"copyfan/proxy/expr"
	"copyfan/proxy/insert"
	"copyfan/proxy/query"
	"copyfan/proxy/reply"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// A routine is a statement made ready to run. Planning has no effects: it finds the
// types of the parameters and of the result, which Describe needs beforehand.
type routine struct {
	reply.Shape
	run runner
}

// A runner returns the statement's tag.
type runner func(context.Context, *call) (string, error)

// A call is one run of a routine.
type call struct {
	args   expr.Args
	emit   func(*targets.Batch) error // takes the result's rows
	last   bool                       // nothing follows before the next Sync, or the end of the Query
	inList bool                       // one of several statements in a Query
	// alone is set by execute for a statement that is the whole of its transaction.
	alone bool

	// send takes the rows of the workbench or the upstream, which stay as they are on the wire.
	send func(*pgproto3.DataRow) error
}

// plan is the dispatcher: one line for each kind of statement.
func (s *session) plan(ctx context.Context, st statement.Statement, p *expr.Parameters) (routine, error) {
	if err := s.enter(st); err != nil {
		return routine{}, err
	}
	switch st := st.(type) {
	case statement.CopyFrom:
		return command(statement.FilteredCopy{CopyFrom: st}, s.copyFrom)
	case statement.FilteredCopy:
		return command(st, s.copyFrom)
	case statement.CopyFromSource:
		return command(st, s.copyFromSource)
	case statement.Forbidden:
		return routine{}, st.Err
	case statement.CopyTo:
		return s.planCopyTo(ctx, st)
	case statement.Select:
		return planQuery(query.Select(ctx, s.tx.Scope, st, p))
	case statement.Insert:
		return s.planInsert(insert.Values(ctx, s.tx.Scope, st, p))
	case statement.Delete:
		return s.planDelete(ctx, st, p)
	case statement.Truncate:
		return s.planTruncate(ctx, st)
	case statement.Lock:
		return command(st, s.lockTables)
	case statement.SetConstraints:
		return command(st, s.setConstraints)
	case statement.Begin:
		return command(st, s.beginBlock)
	case statement.End:
		return command(st, s.endBlock)
	case statement.Savepoint:
		return command(st, s.savepoint)
	case statement.Release:
		return command(st, s.release)
	case statement.RollbackTo:
		return command(st, s.rollbackTo)
	case statement.Set:
		return command(st, s.set)
	case statement.ResetAll:
		return command(st, s.resetAll)
	case statement.Show:
		return s.planShow(st)
	case statement.CancelLoad:
		return command(st, s.cancelLoad)
	case statement.Reload:
		return command(st, s.reload)
	case statement.DiscardAll:
		return command(st, s.discardAll)
	case statement.Deallocate:
		return command(st, s.deallocate)
	case statement.Close:
		return command(st, s.closeCursor)
	case statement.DDL:
		return command(st, s.define)
	case statement.DropDatabase:
		return command(st, s.dropDatabase)
	case statement.Maintain:
		return command(st, s.maintain)
	case statement.Nothing:
		return command(st, s.nothing)
	case statement.Unsupported:
		return planQuery(query.Catalog(s.tx.Scope, st, p))
	}
	return routine{}, pgerr.New(pgerr.InternalError, "no plan for %T", st)
}

// command is the routine of a statement that has no parameters and no result.
func command[S statement.Statement](st S, run func(context.Context, S, *call) (string, error)) (routine, error) {
	return routine{run: func(ctx context.Context, c *call) (string, error) { return run(ctx, st, c) }}, nil
}

func (s *session) execute(ctx context.Context, st statement.Statement, p routine, c *call) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	c.alone = c.last && !s.tx.explicit && s.tx.statements == 0
	s.tx.statements++
	switch st.(type) {
	case statement.CopyFrom, statement.Insert, statement.Delete, statement.Select, statement.Savepoint, statement.Release:
	default:
		defer s.tx.ForgetTables() // which it may have changed
	}
	switch st.(type) {
	case statement.Begin, statement.Set, statement.ResetAll, statement.Show, statement.Lock, statement.SetConstraints,
		statement.Savepoint, statement.Release, statement.RollbackTo:
	default:
		s.tx.queried = true
	}
	if s.current.Freezes() {
		s.tx.Txn.Worked()
	}
	defer s.reportProgress()()
	return p.run(ctx, c)
}

func planQuery(q query.Query, err error) (routine, error) {
	return routine{Shape: reply.Shape{Columns: q.Columns}, run: func(ctx context.Context, c *call) (string, error) {
		n, err := q.Run(ctx, c.args, c.emit)
		return countTag("SELECT", n), err
	}}, err
}

func (s *session) planInsert(in *insert.Insert, err error) (routine, error) {
	return routine{run: func(ctx context.Context, c *call) (string, error) {
		stored, err := in.Run(ctx, c.args, c.alone)
		if err != nil {
			return "", err
		}
		s.retag = func() string { return countTag("INSERT 0", stored()) }
		return s.retag(), nil
	}}, err
}

func (s *session) define(ctx context.Context, st statement.DDL, _ *call) (string, error) {
	return st.CommandTag(), ddl.Run(ctx, s.tx.Scope, st)
}

func (s *session) dropDatabase(ctx context.Context, st statement.DropDatabase, c *call) (string, error) {
	switch err := s.requireNoBlock(st.Tag(), c); {
	case err != nil:
		return "", err
	case st.Name == s.database:
		return "", pgerr.New(pgerr.ObjectInUse, "cannot drop the currently open database")
	case s.upstream != nil: // whose tables would stay, and be taken for new ones
		return "", pgerr.Unsupported("dropping a database beside an upstream", "Drop its tables or its schemas.")
	}
	return st.Tag(), ddl.DropDatabase(ctx, s.tx.In(st.Name, s.server.policy.Load().routes.In(st.Name)), st)
}

func countTag(verb string, n int64) string { return verb + " " + strconv.FormatInt(n, 10) }

func (s *session) nothing(_ context.Context, st statement.Nothing, _ *call) (string, error) {
	if st.Warning != "" {
		s.client.Warn("%s", st.Warning)
	}
	if st.Notice != "" {
		s.client.Notice("%s", st.Notice)
	}
	return st.Tag, nil
}
