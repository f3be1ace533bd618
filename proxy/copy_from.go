package proxy

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/fanout"
	"copyfan/internal/pgerr"
	"copyfan/proxy/copyin"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// A copyIn is a COPY FROM whose table, columns and options have been checked.
type copyIn struct {
	table   scope.Table
	columns []targets.Column
	options copyin.Options
	where   string // empty, or beginning with that word
}

// copyFrom is the main job: socket, decoder, engine. Whatever can be refused
// without data is refused before the client is asked for any.
func (s *session) copyFrom(ctx context.Context, st statement.FilteredCopy, c *call) (string, error) {
	in, err := s.checkCopy(ctx, st.CopyFrom)
	if in.where = st.Where; pgerr.Is(err, pgerr.UndefinedTable) {
		return s.copyToMissing(ctx, st.CopyFrom, err)
	}
	if err != nil {
		return "", err
	}
	data := s.conn.CopyIn(ctx, s.server.limits.IdleInCopy)
	defer data.Close()
	decoder, err := copyin.NewDecoder(data, s.decoderConfig(in))
	if err != nil {
		return "", err
	}
	options := s.tx.LoadOptions(in.table, in.columns)
	options.Alone = c.alone
	load, err := s.prepareCopy(ctx, in, options)
	if err != nil {
		return "", err
	}
	s.askForData(in)
	result, err := load.Run(ctx, decoder)
	if err != nil {
		return "", in.blame(err)
	}
	decoder.Finish()
	return countTag("COPY", result.Rows), nil
}

func (s *session) checkCopy(ctx context.Context, st statement.CopyFrom) (in copyIn, err error) {
	if in.table, err = s.findCopied(ctx, st.Table); err != nil {
		return in, err
	}
	if in.columns, err = in.table.Pick(st.Columns); err != nil {
		return in, err
	}
	in.options, err = copyin.ParseOptions(copyOptions(st.Options))
	return in, err
}

// findCopied finds the table that a COPY is to write to.
func (s *session) findCopied(ctx context.Context, name statement.Name) (scope.Table, error) {
	t, err := s.tx.ResolveTable(ctx, name)
	switch {
	case declines(err) && s.workbench.Available() == nil: // the workbench finds what a read-only transaction may not write
		return s.workbench.Table(ctx, s.tx.Scope, name)
	case err == nil && !t.HasInsertRules(false): // or the workbench knows where its rows go
		t, err = s.tx.FindTable(ctx, name)
	}
	if pgerr.Is(err, pgerr.UndefinedTable) && pgerr.From(err).Hint == "" {
		return t, pgerr.From(err).WithHint("Create it first, through copyfan or in each target of its route. A name with capitals needs double quotes.")
	}
	return t, cmp.Or(err, s.tx.RequireWritable("COPY FROM"))
}

func (s *session) decoderConfig(in copyIn) copyin.Config {
	return copyin.Config{
		Table: in.table.Routed.Name, Columns: in.columns, TableColumns: in.table.Columns, Options: in.options, Encoding: s.current.Encoding,
		Settings: s.tx.Format(), MaxRowBytes: s.server.limits.RowBytes, Notify: s.client.Notify,
	}
}

func (s *session) prepareCopy(ctx context.Context, in copyIn, options fanout.WriteOptions) (scope.Load, error) {
	s.tx.copied, options.Marks = true, in.options.HasDefault
	return s.workbench.Prepare(ctx, s.tx.Scope, in.table, options, in.where)
}

func (s *session) askForData(in copyIn) {
	overall, each := copyFormats(in.options, len(in.columns))
	s.conn.Send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
	s.flush()
}

// blame names the table in an error, for its CONTEXT.
func (in copyIn) blame(err error) *pgerr.Error {
	located := *pgerr.From(err)
	located.Table = in.table.Routed.Name
	return &located
}

func copyOptions(options []statement.Option) []copyin.Option {
	converted := make([]copyin.Option, len(options))
	for i, o := range options {
		converted[i] = copyin.Option(o)
	}
	return converted
}

func copyFormats(options copyin.Options, columns int) (overall byte, each []uint16) {
	if options.Format == copyin.Binary {
		overall = pgproto3.BinaryFormat
	}
	return overall, slices.Repeat([]uint16{uint16(overall)}, columns)
}
