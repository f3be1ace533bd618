package workbench

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/fanout"
	"copyfan/fanout/declared"
	"copyfan/fanout/ingest"
	"copyfan/fanout/spool"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/proxy/ddl"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Where each row's rules concern that row alone, a load passes through the workbench a chunk at a time, on its way to one
// statement of the engine. So it takes no disk there, and only the values that PostgreSQL has computed are read back.

const chunkBytes = 8 << 20

var errNoStream = errors.New("the load needs the workbench for all its rows at once")

type stream struct {
	*load
	*diff
	source ingest.Source
	ctx    context.Context //nolint:containedctx // it lasts for one load, whose Source has none
	// columns are the load's and then those that it leaves out. fresh are those among them that are read back.
	columns, fresh []targets.Column

	chunk *spool.Rows
	ready targets.Rows
	end   error
}

// stream returns errNoStream, before it has read a row, if the table's rules are not that simple.
func (l *load) stream(ctx context.Context, source ingest.Source) (result fanout.Result, err error) {
	s, t, updates := l.session, l.table, l.options.OnConflict == targets.ConflictUpdate
	rules := t.Rules()
	partly := len(l.options.Columns)+len(rules.Generated) < len((&targets.Table{Columns: t.Columns}).Stored())
	if t.Stored == nil || l.where != "" || rules.Has(scope.UniqueRule, scope.OnInsert, scope.LostRule) || updates && (partly || rules.Referrers != nil || l.options.UpdateColumns != nil) {
		return result, errNoStream
	}
	parsed, err := statement.Split(l.copySQL(quoted(t.FullName()), ""))
	if err != nil {
		return result, err
	}
	st, err := s.NewStatement(parsed[0], nil)
	if err != nil {
		return result, err
	}
	st.load = &l.options
	x := &stream{load: l, source: source}
	err = s.stocked(ctx, l.in, st, func(k *stock) error {
		x.diff = &diff{run: s.newRun(l.in, st, k), made: true}
		return x.start(ctx, x.plan)
	})
	if err != nil {
		return result, err
	}
	err = s.db.Watch(ctx, func(ctx context.Context) error {
		x.ctx = ctx
		result, err = x.pass()
		return err
	})
	return result, err
}

func (x *stream) plan(ctx context.Context) (err error) {
	if x.loan, err = x.loans.named(ctx, x.st.Subject); err != nil {
		return err
	}
	// A function may read tables, and a partitioned table keeps no order.
	if x.loan == nil || x.stock.reach > named || slices.ContainsFunc(x.shape.Columns, drawsUnseen) {
		return errNoStream
	}
	x.columns = slices.Clone(x.options.Columns)
	for _, c := range x.storedColumns() {
		shaped, given := x.shape.Column(x.names[c.Name]), targets.FindColumn(x.options.Columns, c.Name) >= 0
		if shaped == nil {
			return errNoStream
		}
		fills := shaped.Default != "" || shaped.Sequence != nil
		if !given && fills {
			x.columns = append(x.columns, c)
		}
		if fills && (!given || x.options.Marks) || given && c.Type.Kind == value.Other && !shaped.Opaque {
			x.fresh = append(x.fresh, c)
		}
		if shaped.Sequence != nil && (!given || x.options.Marks) {
			x.sequences.wanted = append(x.sequences.wanted, shaped.Sequence.OID)
		}
	}
	if x.fresh != nil && (x.shape.Kind == "p" || len(x.session.temporary.Cursors) > 0) || x.shape.Kind == "p" && len(x.loan.table.Facts.Under(declared.Child)) == 0 {
		return errNoStream
	}
	if err := x.sequences.lend(ctx); err != nil {
		return err
	}
	return x.useIndexes(ctx, false)
}

// drawsUnseen reports whether a default does more with a sequence than take its next value.
func drawsUnseen(c ddl.ShapeColumn) bool {
	return c.Sequence == nil && strings.Contains(c.Default, "nextval(")
}

func (x *stream) useIndexes(ctx context.Context, use bool) error {
	return perform(ctx, x.session, "_use_indexes", struct {
		Relation uint32 `json:"relation"`
		Use      bool   `json:"use"`
	}{x.oid, use})
}

func (x *stream) pass() (result fanout.Result, err error) {
	s, ctx, in, options := x.session, x.ctx, x.in, x.options
	options.Columns, options.Computed, options.Marks, options.Alone = x.columns, len(x.columns)-len(options.Columns), false, false
	write, err := in.Txn.Prepare(ctx, x.loan.table.Only(), options)
	if err != nil {
		return result, err
	}
	rows := passed{ingest.From(x), x.source}
	if result, err = write.Run(ctx, s.Keys.Watch(in, x.loan.table, x.columns, rows)); err != nil {
		return result, err
	}
	x.after = x.before
	if err := x.sequences.giveBack(ctx, false); err != nil {
		return result, err
	}
	if err := x.useIndexes(ctx, true); err != nil {
		return result, err
	}
	if _, err := s.link.Do(ctx, "RELEASE copyfan_statement"); err != nil {
		return result, err
	}
	return result, s.Keys.Check(ctx, in, false)
}

// passed leaves what a target refuses, and the count of rounded values, to the client's source.
type passed struct{ rows, given ingest.Source }

func (p passed) Fill(b *targets.Batch) error   { return p.rows.Fill(b) }
func (p passed) Reject(err *pgerr.Error) error { return p.given.Reject(err) }
func (p passed) Rounded() int64                { return p.given.Rounded() }

// Next implements targets.Rows.
func (x *stream) Next() (*targets.Batch, error) {
	for {
		if x.ready != nil {
			if b, err := x.ready.Next(); !errors.Is(err, io.EOF) {
				return b, err
			}
		}
		if x.end != nil {
			return nil, x.end
		}
		if err := x.nextChunk(); err != nil {
			return nil, atLine(ddl.ExplainDefault(err), x.chunk)
		}
	}
}

func (x *stream) nextChunk() (err error) {
	s, ctx := x.session, x.ctx
	x.chunk, x.ready = spool.MemoryRows(), nil
	if _, err := s.enterClient(ctx, x.in); err != nil {
		return err
	}
	reply, err := s.link.Copy(ctx, x.st.SQL)
	if err != nil {
		return err
	}
	// PostgreSQL checks each batch while the next is decoded.
	b := &targets.Batch{}
	batches := rowsFunc(func() (*targets.Batch, error) {
		for b.Reset(len(x.options.Columns)); b.Len() == 0; x.end = x.source.Fill(b) {
			if x.end != nil || x.chunk.Size() >= chunkBytes {
				return nil, io.EOF
			}
		}
		return b, x.chunk.Append(b)
	})
	if _, err := reply.Each(func(pgproto3.BackendMessage) error { return x.feed(reply, batches) }); err != nil {
		return err
	}
	if err := s.enterOwn(ctx, true); err != nil {
		return err
	}
	if x.ready = step.Batches(x.chunk, nil); x.fresh != nil {
		err = x.readBack()
	}
	return cmp.Or(err, perform(ctx, s, "_clear", clearing{Relations: []uint32{x.oid}, Anew: x.fresh != nil}))
}

type rowsFunc func() (*targets.Batch, error)

func (f rowsFunc) Next() (*targets.Batch, error) { return f() }

// readBack joins the chunk's rows, in their order, with what PostgreSQL has made of them.
func (x *stream) readBack() error {
	computed := &targets.Batch{Width: len(x.fresh), Limit: math.MaxInt32}
	err := x.session.read(x.ctx, "SELECT "+x.list("n", x.fresh)+" FROM "+x.from()+" n", x.fresh, false, func(rows ingest.Source) error {
		if err := rows.Fill(computed); !errors.Is(err, io.EOF) {
			return cmp.Or[error](err, pgerr.New(pgerr.ProgramLimitExceeded, "the values that the rows' defaults give are too large"))
		}
		return nil
	})
	from := make([]int, len(x.columns))
	for i, c := range x.columns {
		from[i] = targets.FindColumn(x.fresh, c.Name)
	}
	out, next := &targets.Batch{}, 0
	x.ready = step.Map(x.ready, func(b *targets.Batch) (*targets.Batch, error) {
		out.Reset(len(from))
		for row, line := range b.Lines {
			for i, at := range from {
				if at < 0 {
					out.AddFrom(b, row, i)
				} else {
					out.AddFrom(computed, next, at)
				}
			}
			out.EndRow(line)
			next++
		}
		return out, nil
	})
	return err
}
