package workbench

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/fanout/borrow"
	"copyfan/fanout/spool"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/proxy/query"
	"copyfan/proxy/relay"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/value"
)

// maxListed bounds the values of an indexed column that are looked up, a list at a time.
const maxListed = 100_000

// pickFor returns the rows that pass some terms, and perhaps others. It is nil if those do not narrow the table.
func (ls *loans) pickFor(ctx context.Context, l *loan, terms []statement.Term) (pick, error) {
	if keyed := keyTerms(l, terms); keyed != nil {
		keys, err := ls.workOut(ctx, l, keyed)
		if keys != nil || err != nil {
			return byKeys(keys), err
		}
	}
	var where []targets.Condition
	var long *targets.Condition
	for _, term := range terms {
		values, err := ls.workOut(ctx, l, []statement.Term{term})
		if err != nil {
			return nil, err
		} else if values == nil {
			continue
		}
		c, err := l.condition(term.Column, term.Op, values)
		switch {
		case err != nil:
			return nil, err
		case values.Count() == 0:
			return byKeys(values), nil
		case c == nil:
		case len(c.Values) <= targets.AmongRows:
			where = append(where, *c)
		default:
			long = c
		}
	}
	if where == nil && long == nil {
		return nil, nil
	}
	return byConditions(where, long), nil
}

func byKeys(keys *spool.Rows) pick {
	return func(do func(borrow.Pick) error) error {
		if keys.Count() == 0 {
			return nil
		}
		return do(borrow.Pick{Keys: step.Batches(keys, nil)})
	}
}

// byConditions cuts the list of one more condition, which may be nil, into pieces.
func byConditions(where []targets.Condition, long *targets.Condition) pick {
	return func(do func(borrow.Pick) error) error {
		if long == nil {
			return do(borrow.Pick{Where: where})
		}
		for values := range slices.Chunk(long.Values, targets.AmongRows) {
			if err := do(borrow.Pick{Where: append(slices.Clip(where), targets.Condition{Column: long.Column, Op: targets.In, Values: values})}); err != nil {
				return err
			}
		}
		return nil
	}
}

var operators = map[string]targets.Operator{"=": targets.In, "<=": targets.LessOrEqual, ">=": targets.GreaterOrEqual}

// condition is nil if a target could not apply it, or would be slower for it.
func (l *loan) condition(name, op string, values *spool.Rows) (*targets.Condition, error) {
	column, _ := l.narrowingColumn(name)
	constraints, err := l.shape.Parsed()
	indexed := l.table.Stored[0].Link.Store == nil && slices.ContainsFunc(constraints, func(c statement.Constraint) bool {
		return c.Obstacle == "" && c.Kind != statement.ForeignKey && c.Columns[0] == name
	})
	if err != nil || values.Count() > maxListed || values.Count() > targets.AmongRows && !indexed || values.Count() > 1 && op != "=" {
		return nil, err
	}
	c := &targets.Condition{Column: column, Op: operators[op]}
	err = targets.Each(step.Batches(values, nil), func(b *targets.Batch) error {
		for row := range b.Len() {
			field, _ := b.Field(row, 0)
			c.Values = append(c.Values, slices.Clone(field))
		}
		return nil
	})
	if err != nil || !l.table.Compares(*c) {
		return nil, err
	}
	return c, nil
}

// keyTerms returns an equality for each column of the table's key, if there are such that one query can work out.
func keyTerms(l *loan, terms []statement.Term) (keyed []statement.Term) {
	from, lists := "", 0
	for _, column := range l.table.RowKey() {
		i := slices.IndexFunc(terms, func(t statement.Term) bool {
			c, _ := l.narrowingColumn(t.Column)
			return t.Op == "=" && c.Name == column.Name && (from == "" || t.Source.From == "" || t.Source.From == from)
		})
		if i < 0 {
			return nil
		}
		if keyed = append(keyed, terms[i]); terms[i].Source.From != "" {
			from = terms[i].Source.From
		}
		// Two lists would be read side by side, and not in every combination.
		if v := terms[i].Value; strings.Contains(v, "unnest(") || strings.Contains(v, "generate_series(") {
			lists++
		}
	}
	if lists > 1 {
		return nil
	}
	return keyed
}

// workOut returns the distinct values that some terms take together, in their columns' types. It is nil if PostgreSQL cannot say.
func (ls *loans) workOut(ctx context.Context, l *loan, terms []statement.Term) (rows *spool.Rows, err error) {
	var source statement.Source
	var given, cast []string
	var columns []targets.Column
	for _, term := range terms {
		column, _ := l.narrowingColumn(term.Column)
		given, cast, columns = append(given, term.Value), append(cast, "CAST("+term.Value+" AS "+column.Type.String()+")"), append(columns, column)
		if term.Source.From != "" {
			source = term.Source
		}
	}
	s := ls.session
	if _, err := s.enterClient(ctx, ls.in); err != nil {
		return nil, err
	}
	s.notices = func(*pgproto3.NoticeResponse) {}
	err = s.link.Try(ctx, func() error {
		// With these types it is the column that is cast, and values that differ may be equal.
		d, err := s.link.Describe(ctx, source.Select(given), ls.st.OIDs)
		if err != nil || slices.ContainsFunc(d.Fields, func(f pgproto3.FieldDescription) bool {
			t, known := value.FromOID(f.DataTypeOID, -1)
			return !known || !t.Is(narrowing...)
		}) {
			return err
		}
		request := relay.Request{SQL: source.Select(cast), OIDs: ls.st.OIDs, Bind: ls.st.Bind}
		rows, err = ls.collect(ctx, request, columns)
		return err
	})
	s.notices = nil
	if _, reported := errors.AsType[*relay.Error](err); reported {
		rows, err = nil, nil
	}
	if err != nil {
		return nil, err
	}
	return rows, s.enterOwn(ctx, true)
}

// collect keeps the rows of a query that have no NULL, until the statement ends.
func (ls *loans) collect(ctx context.Context, request relay.Request, columns []targets.Column) (*spool.Rows, error) {
	rows, err := ls.in.Engine.Scratch().PrivateRows()
	if err != nil {
		return nil, err
	}
	ls.spooled = append(ls.spooled, rows)
	request.Bind.ResultFormatCodes = []int16{pgproto3.BinaryFormat}
	reply, err := ls.session.link.Run(ctx, request)
	if err != nil {
		return nil, err
	}
	parsers := make([]*value.Parser, len(columns))
	for i, c := range columns {
		parsers[i] = value.NewParser(c.Type, nil)
		parsers[i].Recode = ls.session.link.Settings().Encoding.ToUTF8
	}
	b := &targets.Batch{Width: len(columns)}
	_, err = reply.Each(func(msg pgproto3.BackendMessage) error {
		row, ok := msg.(*pgproto3.DataRow)
		if !ok || slices.ContainsFunc(row.Values, func(v []byte) bool { return v == nil }) {
			return nil
		}
		if err := query.AddRow(b, row.Values, 0, parsers, (*value.Parser).Binary); err != nil || !b.Full() {
			return err
		}
		defer b.Reset(b.Width)
		return rows.Append(b)
	})
	if err == nil && b.Len() > 0 {
		err = rows.Append(b)
	}
	return rows, err
}

// probe follows a first attempt of ON CONFLICT, whose new rows show which stored ones it may meet.
func (ls *loans) probe(ctx context.Context, l *loan) (lacks bool, _ error) {
	l.probes = false
	constraints, err := l.shape.Parsed()
	if err != nil || ls.failure != nil {
		return pgerr.Is(ls.failure, pgerr.UniqueViolation) && l.wantWhole(), err
	}
	for _, c := range constraints {
		if c.Kind != statement.PrimaryKey && c.Kind != statement.Unique && c.Kind != statement.Exclusion {
			continue
		}
		var terms []statement.Term
		for _, name := range c.Columns {
			if _, ok := l.narrowingColumn(name); !ok || c.Obstacle != "" {
				return l.wantWhole(), nil
			}
			terms = append(terms, statement.Term{Column: name, Op: "=", Value: pgfamily.SQL.Ident(name), Source: statement.Source{From: l.from()}})
		}
		p, err := ls.pickFor(ctx, l, terms)
		if err != nil || p == nil {
			return l.wantWhole(), err
		}
		l.picks, l.stale = append(l.picks, p), true
	}
	return l.stale, nil
}

// from spells the table, with the rows that its targets hold for it.
func (l *loan) from() string {
	if l.shape.Kind == "p" {
		return pgfamily.SQL.Table(l.shape.Name)
	}
	return "ONLY " + pgfamily.SQL.Table(l.shape.Name)
}
