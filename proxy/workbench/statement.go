package workbench

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/fanout"
	"copyfan/internal/pgerr"
	"copyfan/proxy/ddl"
	"copyfan/proxy/relay"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets/pgfamily"
)

// A Statement is one that is fit for the workbench.
type Statement struct {
	SQL  string
	OIDs []uint32 // of its parameters
	Bind pgproto3.Bind
	// Subject is the table that it writes, or that its result is for. What other tables hold can narrow what is borrowed of that.
	Subject statement.Name

	parsed  *statement.Parsed
	outline *statement.Outline
	kind    string
	tag     string // in place of PostgreSQL's
	// It has turned out to reach so far, and these tables too.
	least reach
	also  []statement.Name
	// missed is what PostgreSQL has said of names that the statement has computed.
	missed string
	// feed sends the data of a COPY FROM, for each run. load is what the client has asked of that.
	feed func(*relay.Reply) error
	load *fanout.WriteOptions
	// anew has the targets make again the table that it alters.
	anew bool
}

// NewStatement refuses one that would seem to succeed there, and have no effect.
func (s *Session) NewStatement(q *statement.Parsed, oids []uint32) (st *Statement, err error) {
	st = &Statement{OIDs: oids, parsed: q, kind: q.Kind()}
	if st.outline, err = q.Outline(); err != nil {
		return nil, err
	}
	if refs := st.outline.Refs; len(refs) > 0 && refs[0].Use.Writes() {
		st.Subject = refs[0].Name
	}
	if e, ok := q.Statement.(statement.CreateExtension); ok && s.cfg.Cluster.Allows(e.Name) {
		schema := "current_schema"
		if e.Schema != "" {
			schema = pgfamily.Quote(e.Schema)
		}
		st.SQL, st.tag = "DO "+pgfamily.Quote("BEGIN PERFORM information_schema._create_extension("+pgfamily.Quote(e.Name)+", "+schema+"); END"), e.Tag
		return st, nil
	}
	st.SQL, err = statement.ForWorkbench(q.SQL)
	return st, err
}

// names reports whether the statement may name a table.
func (st *Statement) names(t scope.Table) bool {
	return slices.ContainsFunc(st.outline.Refs, func(ref statement.Ref) bool { return mayMean(ref.Name, t.FullName()) })
}

func mayMean(name, full statement.Name) bool {
	return name.Table == full.Table && (name.Schema == "" || name.Schema == full.Schema)
}

// mayRemoveRows reports whether it may delete or update any.
func (st *Statement) mayRemoveRows() bool {
	return !st.outline.Runs || slices.ContainsFunc(st.outline.Refs, func(ref statement.Ref) bool { return revises(ref.Use) })
}

func revises(use statement.Use) bool { return use >= statement.Upserts && use <= statement.Merges }

// errAgain makes a statement start again, with its definitions as they are now.
var errAgain = errors.New("the statement must start again")

// maxStarts is far more than waits for locks and tables that code reaches can cause.
const maxStarts = 1000

// stocked calls do with the statement's definitions installed, and again with more of them if PostgreSQL has missed some.
func (s *Session) stocked(ctx context.Context, in *scope.Scope, st *Statement, do func(*stock) error) error {
	for range maxStarts {
		k, err := gather(ctx, in, st)
		if err == nil {
			err = s.enterOwn(ctx, false)
		}
		if err == nil {
			err = s.link.Try(ctx, func() error { return s.install(ctx, k) })
		}
		if err != nil {
			return err
		}
		err = do(k)
		_, reported := errors.AsType[*relay.Error](err)
		lacks := reported && pgerr.Is(err, pgerr.UndefinedTable, pgerr.UndefinedObject, pgerr.UndefinedFunction, pgerr.InvalidSchemaName)
		meets := reported && pgerr.Is(err, pgerr.DependentObjectsExist, pgerr.DuplicateTable, pgerr.DuplicateObject, pgerr.DuplicateSchema, pgerr.FeatureNotSupported)
		switch {
		case errors.Is(err, errAgain):
			in.ForgetTables()
		case lacks && k.hidden != nil && (pgerr.Is(err, pgerr.UndefinedTable) || !pgerr.Is(k.hidden, pgerr.UndefinedTable, pgerr.WrongObjectType)):
			return k.hidden
		case lacks && k.reach < whole && (k.reach < worded || s.temporary.Code), meets && k.reach < whole && len(s.installed) > len(k.units):
			st.least = k.reach + 1
		case lacks && k.reach < whole && pgerr.Is(err, pgerr.UndefinedTable) && !strings.Contains(st.missed, pgerr.From(err).Message):
			st.missed += pgerr.From(err).Message + "\n"
		case lacks && k.index.HasGaps() && in.Grants.DDL && missingType(err, st) != nil:
			if err := ddl.DefineOpaque(ctx, in, *missingType(err, st)); err != nil {
				return err
			}
		default:
			return err
		}
	}
	return pgerr.New(pgerr.SerializationFailure, "the statement's tables kept changing")
}

var noSuchType = regexp.MustCompile(`^type "(.*?)(\[\])?" does not exist$`)

// missingType returns the type that DDL has missed, if it has.
func missingType(err error, st *Statement) *statement.Name {
	match := noSuchType.FindStringSubmatch(pgerr.From(err).Message)
	for _, name := range st.outline.Types {
		if match != nil && name.String() == match[1] && !st.outline.Runs {
			return &name
		}
	}
	return nil
}

// Describe has no effects.
func (s *Session) Describe(ctx context.Context, in *scope.Scope, st *Statement) (d relay.Description, err error) {
	if !st.outline.Runs && !slices.Contains([]string{"FETCH", "EXPLAIN", "CALL"}, st.kind) || st.outline.Copy { // it has no result to describe
		return relay.Description{OIDs: st.OIDs}, nil
	}
	err = s.stocked(ctx, in, st, func(*stock) error {
		if _, err := s.enterClient(ctx, in); err != nil {
			return err
		}
		s.notices = func(*pgproto3.NoticeResponse) {} // the run gives them again
		defer func() { s.notices = nil }()
		return s.link.Try(ctx, func() error {
			d, err = s.link.Describe(ctx, st.SQL, st.OIDs)
			return st.locate(err)
		})
	})
	return d, err
}

// locate makes an error's position one in the client's text.
func (st *Statement) locate(err error) error {
	if st.SQL != st.parsed.SQL {
		return relay.Shift(err, -1)
	}
	return relay.Shift(err, st.parsed.Offset)
}
