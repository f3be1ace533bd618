package workbench

import (
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"copyfan/fanout"
	"copyfan/fanout/ingest"
	"copyfan/fanout/schema"
	"copyfan/fanout/spool"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/proxy/copyin"
	"copyfan/proxy/ddl"
	"copyfan/proxy/relay"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/router"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/sqltext"
)

// Prepare implements scope.Workbench.
func (s *Session) Prepare(ctx context.Context, in *scope.Scope, t scope.Table, options fanout.WriteOptions, where string) (scope.Load, error) {
	if t.HasDroppedKey() && options.OnConflict == targets.ConflictError && !options.Stream {
		return s.prepareForRepeats(ctx, in, t, options, where)
	}
	return s.prepare(ctx, in, t, options, where)
}

func (s *Session) prepare(ctx context.Context, in *scope.Scope, t scope.Table, options fanout.WriteOptions, where string) (scope.Load, error) {
	if where == "" && !in.NeedsWorkbench(t, options) {
		load, err := s.prepareDirect(ctx, in, t, options)
		if !errors.Is(err, schema.ErrUnfilled) || options.UpdateColumns != nil || !in.KnowsDefaults(t) {
			return load, err
		}
	}
	return s.prepareThrough(ctx, in, t, options, where, false)
}

// prepareThrough plans a load that passes through the workbench: with atOnce, never a chunk at a time.
func (s *Session) prepareThrough(ctx context.Context, in *scope.Scope, t scope.Table, options fanout.WriteOptions, where string, atOnce bool) (scope.Load, error) {
	if err := s.Refusal("this load of " + t.Name); err != nil {
		return nil, err
	}
	names, err := ddl.ClientNames(ctx, in, t)
	return &load{session: s, in: in, table: t, names: names, options: options, where: where, atOnce: atOnce}, err
}

// prepareDirect is for rows that need no more than their foreign keys checked.
func (s *Session) prepareDirect(ctx context.Context, in *scope.Scope, t scope.Table, options fanout.WriteOptions) (scope.Load, error) {
	s.numbered = s.numbered || slices.ContainsFunc(t.Columns, func(c targets.Column) bool {
		return c.HasDefault && c.MayCount() && (options.Marks || targets.FindColumn(options.Columns, c.Name) < 0)
	})
	if !t.Rules().Has(scope.ForeignKey) {
		return in.Txn.Prepare(ctx, t.Table, options)
	}
	options.Alone = false
	write, err := in.Txn.Prepare(ctx, t.Table, options)
	return loadFunc(func(ctx context.Context, rows ingest.Source) (fanout.Result, error) {
		result, err := write.Run(ctx, s.Keys.Watch(in, t, options.Columns, rows))
		if err != nil {
			return result, err
		}
		return result, s.Keys.Check(ctx, in, false)
	}), err
}

type loadFunc func(context.Context, ingest.Source) (fanout.Result, error)

func (f loadFunc) Run(ctx context.Context, rows ingest.Source) (fanout.Result, error) {
	return f(ctx, rows)
}

// Table returns a temporary table or a view as a load sees it. It has no places.
func (s *Session) Table(ctx context.Context, in *scope.Scope, name statement.Name) (t scope.Table, _ error) {
	parsed, err := statement.Split("TABLE " + quoted(name))
	if err != nil {
		return t, err
	}
	st, err := s.NewStatement(parsed[0], nil)
	if err != nil {
		return t, err
	}
	var shape *ddl.Shape
	err = s.stocked(ctx, in, st, func(*stock) error {
		if _, err := s.enterClient(ctx, in); err != nil {
			return err
		}
		return s.link.Try(ctx, func() error {
			oid, err := relay.Ask(ctx, s.link, "SELECT ($1 ->> 0)::pg_catalog.regclass::pg_catalog.oid", []string{quoted(name)})
			if err == nil {
				shape, err = call[*ddl.Shape](ctx, s, "_describe", oid[0])
			}
			return err
		})
	})
	if err != nil {
		return t, err
	}
	t.Table = &schema.Table{Destination: schema.Destination{Name: name.String()}}
	t.Routed = router.Table{Schema: shape.Name.Schema, Name: shape.Name.Table, Route: &router.Route{}}
	for _, c := range shape.Columns {
		t.Columns = append(t.Columns, targets.Column{Name: c.Name, Type: c.Type(), Generated: c.Generated, HasDefault: c.Default != "" || c.Sequence != nil})
	}
	targets.MarkNamesakes(t.Columns)
	return t, nil
}

func quoted(name statement.Name) string {
	return pgfamily.SQL.Table(targets.Name{Schema: name.Schema, Table: name.Table})
}

// A load is a COPY, or rows that are as good as one's, which passes through the workbench.
type load struct {
	session *Session
	in      *scope.Scope
	table   scope.Table
	names   map[string]string // of its columns in the workbench
	options fanout.WriteOptions
	where   string
	atOnce  bool
}

// defaultMarker stands for DEFAULT in the data that the workbench is sent.
const defaultMarker = `\D`

// copySQL spells the COPY that takes the rows.
func (l *load) copySQL(table, where string) string {
	options := "ENCODING 'UTF8'"
	if l.options.Marks {
		options += ", DEFAULT " + pgfamily.Quote(defaultMarker)
	}
	return "COPY " + table + " (" + l.columnList() + ") FROM STDIN (" + options + ") " + where
}

func (l *load) ident(column string) string {
	return pgfamily.SQL.Ident(cmp.Or(l.names[column], column))
}

func (l *load) columnList() string { return sqltext.List(targets.Names(l.options.Columns), l.ident) }

// Run implements scope.Load.
func (l *load) Run(ctx context.Context, source ingest.Source) (fanout.Result, error) {
	if result, err := l.stream(ctx, source); !errors.Is(err, errNoStream) {
		return result, err
	}
	rows, err := l.in.Engine.Scratch().PrivateRows()
	if err != nil {
		return fanout.Result{}, err
	}
	defer rows.Remove()
	if err := ingest.Drain(source, len(l.options.Columns), rows.Append); err != nil {
		return fanout.Result{}, err
	}
	feeding := func(st *Statement) {
		st.load, st.feed = &l.options, func(reply *relay.Reply) error { return l.feed(reply, step.Batches(rows, nil)) }
	}
	var tag string
	if l.table.Stored == nil || l.table.Key == nil || l.options.OnConflict == targets.ConflictError {
		tag, err = l.session.exec(ctx, l.in, l.copySQL(quoted(l.table.FullName()), l.where), feeding)
	} else {
		tag, err = l.resolve(ctx, feeding)
	}
	count, _ := strconv.ParseInt(tag[strings.LastIndexByte(tag, ' ')+1:], 10, 64)
	return fanout.Result{Rows: count}, atLine(err, rows)
}

// resolve is Run under on_conflict: skip or update, which PostgreSQL has only for INSERT. Of rows with one key, update keeps the last.
func (l *load) resolve(ctx context.Context, feeding func(*Statement)) (tag string, err error) {
	const staged = "pg_temp.copyfan_staged"
	table, columns, key := quoted(l.table.FullName()), l.columnList(), sqltext.List(l.table.Key, l.ident)
	rows, action := "SELECT "+columns+" FROM "+staged, "ON CONFLICT DO NOTHING"
	if l.options.OnConflict == targets.ConflictUpdate && (&targets.Table{Key: l.table.Key}).KeyIn(l.options.Columns) != nil {
		updated := l.options.UpdateColumns
		if updated == nil {
			updated = targets.Names(l.options.Columns)
		}
		updated = slices.DeleteFunc(slices.Clone(updated), func(name string) bool { // such a key could not be set even to itself
			c, _ := l.table.Column(name)
			return l.table.Identity(c) == targets.Always && slices.Contains(l.table.Key, c.Name)
		})
		rows = "SELECT DISTINCT ON (" + key + ") " + columns + " FROM " + staged + " ORDER BY " + key + ", copyfan_row DESC"
		if len(updated) > 0 {
			action = "ON CONFLICT (" + key + ") DO UPDATE SET " + sqltext.List(updated, func(name string) string {
				return l.ident(name) + " = excluded." + l.ident(name)
			})
		}
	}
	for _, sql := range []string{
		"CREATE TABLE " + staged + " (LIKE " + table + " INCLUDING DEFAULTS, copyfan_row bigserial)",
		"ALTER TABLE " + staged + " " + sqltext.List(l.table.Columns, func(c targets.Column) string {
			if targets.FindColumn(l.options.Columns, c.Name) < 0 {
				return "DROP " + l.ident(c.Name)
			}
			return "ALTER " + l.ident(c.Name) + " DROP NOT NULL"
		}),
		l.copySQL(staged, l.where),
		"INSERT INTO " + table + " (" + columns + ") OVERRIDING SYSTEM VALUE " + rows + " " + action,
		"DROP TABLE " + staged,
	} {
		done, err := l.session.exec(ctx, l.in, sql, feeding)
		if err != nil {
			return "", err
		} else if strings.HasPrefix(done, "COPY") {
			tag = done
		}
	}
	return tag, nil
}

func (l *load) feed(reply *relay.Reply, rows targets.Rows) error {
	options, _ := copyin.ParseOutputOptions(nil)
	options.Default = defaultMarker
	encoder, err := copyin.NewEncoder(copyin.Config{Columns: l.options.Columns, Options: options})
	var data []byte
	return reply.Feed(func(w io.Writer) error {
		return cmp.Or(err, targets.Each(rows, func(b *targets.Batch) (err error) {
			if data, err = encoder.AppendRows(data[:0], b); err == nil {
				_, err = w.Write(data)
			}
			return err
		}))
	})
}

var copyContext = regexp.MustCompile(`(?m)^COPY .*?, line (\d+)(?:, column ([^:]+))?(?:: "(.*)")?$`)

// atLine gives PostgreSQL's error the line that its row has in the client's input.
func atLine(err error, rows *spool.Rows) error {
	report, ok := errors.AsType[*relay.Error](err)
	if !ok {
		return err
	}
	located, match := *pgerr.From(err), copyContext.FindStringSubmatch(report.Where)
	if match == nil {
		return err
	}
	left, _ := strconv.Atoi(match[1])
	if located.Column = match[2]; located.Column != "" {
		located.Input = match[3]
	}
	_ = targets.Each(step.Batches(rows, nil), func(b *targets.Batch) error { // or it has no line
		if left > 0 && left <= b.Len() {
			located.Line = b.Lines[left-1]
		}
		left -= b.Len()
		return nil
	})
	return &located
}
