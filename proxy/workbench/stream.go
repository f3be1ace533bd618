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
	"copyfan/proxy/relay"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Where each row's rules concern that row alone, a load passes through the workbench a chunk at a time, on its way to one
// statement of the engine. So it takes no disk there. Only the values that its rules read are sent, and only those that
// PostgreSQL has computed are read back.

const chunkBytes = 8 << 20

var errNoStream = errors.New("the load needs the workbench for all its rows at once")

type stream struct {
	*load
	*diff
	source ingest.Source
	ctx    context.Context //nolint:containedctx // it lasts for one load, whose Source has none
	// columns are the load's and then those that it leaves out. fresh are those among them that are read back.
	columns, fresh []targets.Column
	// ruled is the load with only the columns that are sent, and sent has the place of each among all.
	ruled *load
	sent  []int

	chunk *spool.Rows
	ready targets.Rows
	end   error
}

// stream returns errNoStream, before it has read a row, if the table's rules are not that simple.
func (l *load) stream(ctx context.Context, source ingest.Source) (result fanout.Result, err error) {
	s, t, updates := l.session, l.table, l.options.OnConflict == targets.ConflictUpdate
	rules := t.Rules()
	partly := len(l.options.Columns)+len(rules.Generated) < len((&targets.Table{Columns: t.Columns}).Stored())
	if t.Stored == nil || l.atOnce || l.where != "" || rules.Has(scope.UniqueRule, scope.OnInsert, scope.LostRule) || updates && (partly || rules.Referrers != nil || l.options.UpdateColumns != nil) {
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
	// Only in a file that is new to its transaction does COPY put no short row in an earlier page, where readBack would take it for another.
	if x.fresh != nil {
		if err := perform(ctx, x.session, "_clear", clearing{Relations: []uint32{x.oid}, Anew: true}); err != nil {
			return err
		}
	}
	if err := x.sequences.lend(ctx); err != nil {
		return err
	}
	if err := x.chooseSent(ctx); err != nil {
		return err
	}
	return x.useIndexes(ctx, false)
}

func (x *stream) chooseSent(ctx context.Context) error {
	unread, err := call[[]string](ctx, x.session, "_unread", []uint32{x.oid})
	ruled := *x.load
	x.ruled, x.sent, ruled.options.Columns = &ruled, nil, nil
	for i, c := range x.options.Columns {
		name := x.names[c.Name]
		// A COPY needs a column.
		if i == 0 || !slices.Contains(unread, name) || x.shape.Column(name).Checked || c.Type.Kind == value.Other {
			x.sent, ruled.options.Columns = append(x.sent, i), append(ruled.options.Columns, c)
		}
	}
	return err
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
	if options.DryRun && len(x.sequences.lent) > 0 { // whose numbers are made up
		in.Txn.ForgetTried(x.loan.table.Table)
		defer in.Txn.ForgetTried(x.loan.table.Table)
	}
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
	// PostgreSQL checks each batch while the next is decoded.
	b, sent := &targets.Batch{}, &targets.Batch{}
	if err := x.ruled.send(ctx, rowsFunc(func() (*targets.Batch, error) {
		for b.Reset(len(x.options.Columns)); b.Len() == 0; x.end = x.source.Fill(b) {
			if x.end != nil || x.chunk.Size() >= chunkBytes {
				return nil, io.EOF
			}
		}
		sent.Reset(len(x.sent))
		for row, line := range b.Lines {
			for _, i := range x.sent {
				sent.AddFrom(b, row, i)
			}
			sent.EndRow(line)
		}
		return sent, x.chunk.Append(b)
	})); err != nil {
		return x.withWholeRow(err)
	}
	if err := s.enterOwn(ctx, true); err != nil {
		return err
	}
	if x.ready = step.Batches(x.chunk, nil); x.fresh != nil {
		err = x.readBack()
	}
	return cmp.Or(err, perform(ctx, s, "_clear", clearing{Relations: []uint32{x.oid}, Anew: x.fresh != nil}))
}

// send gives the load's table some rows.
func (l *load) send(ctx context.Context, rows targets.Rows) error {
	if _, err := l.session.enterClient(ctx, l.in); err != nil {
		return err
	}
	reply, err := l.session.link.Copy(ctx, l.copySQL(quoted(l.table.FullName()), ""))
	if err == nil {
		_, err = reply.Each(func(pgproto3.BackendMessage) error { return l.feed(reply, rows) })
	}
	return err
}

// withWholeRow has PostgreSQL refuse the chunk again with all its columns, since the error shows the row.
func (x *stream) withWholeRow(refusal error) error {
	_, reported := errors.AsType[*relay.Error](refusal)
	if !reported || len(x.sent) == len(x.options.Columns) || x.returnTo(x.ctx, "copyfan_statement") != nil || x.useIndexes(x.ctx, false) != nil {
		return refusal
	}
	if again := x.send(x.ctx, step.Batches(x.chunk, nil)); pgerr.Is(again, pgerr.From(refusal).Code) {
		return again
	}
	return refusal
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
