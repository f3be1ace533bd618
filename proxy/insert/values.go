package insert

import (
	"context"
	"io"
	"slices"

	"copyfan/fanout/ingest"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// Values plans INSERT ... VALUES.
func Values(ctx context.Context, s *scope.Scope, st statement.Insert, p *expr.Parameters) (*Insert, error) {
	t, err := s.FindTable(ctx, st.Table)
	if err != nil {
		return nil, err
	}
	if t.HasInsertRules(st.OnConflict.Action == targets.ConflictUpdate) {
		return nil, scope.ForWorkbench("INSERT into a table with rules")
	}
	list, err := planList(t, st)
	if err == nil {
		list.leaveOutDefaults(t)
		err = list.infer(p)
	}
	if err != nil {
		return nil, err
	}
	in := &Insert{scope: s, table: t, columns: list.columns, marks: list.hasDefault()}
	if s.FillsDefaults(t, in.columns, in.marks) {
		return nil, scope.ForWorkbench("a default that the target has not got")
	}
	stages := slices.ContainsFunc(t.Stored, func(stored schema.Stored) bool { return stored.Link.Stages })
	if stages && s.KnowsDefaults(t) && slices.ContainsFunc(st.Rows, func(row []statement.Expr) bool { return !slices.ContainsFunc(row, isValue) }) {
		return nil, scope.ForWorkbench("a row of defaults alone") // which a staged file cannot hold
	}
	if in.conflict, err = planConflict(s, t, st.OnConflict, p); err != nil {
		return nil, err
	}
	in.rows = func(ctx context.Context, args expr.Args, load func(ingest.Source) error) error {
		return load(&valueRows{valueList: list, ctx: ctx, env: &s.Env, args: args})
	}
	return in, in.fit(st.Overriding, func(i int) []statement.Expr { return list.at(list.positions[i]) })
}

// valueList is the rows of VALUES, with the columns that they are for.
type valueList struct {
	rows      [][]statement.Expr
	columns   []targets.Column
	positions []int // of each column in a row
}

func planList(t scope.Table, st statement.Insert) (*valueList, error) {
	names, err := t.InsertedNames(st.Columns, t.WithGenerated(), len(st.Rows[0]))
	if err != nil {
		return nil, err
	}
	list := &valueList{rows: st.Rows}
	var loaded []string
	for i, name := range names {
		// A generated column may be listed, if it is given nothing but DEFAULT.
		if column, _ := t.Column(name); !column.Generated && !t.Omits(name) || slices.ContainsFunc(list.at(i), isValue) {
			loaded, list.positions = append(loaded, name), append(list.positions, i)
		}
	}
	if loaded == nil {
		return nil, pgerr.Unsupported("INSERT of generated columns alone", "List another column, with DEFAULT as its value.")
	}
	list.columns, err = t.Pick(loaded)
	return list, err
}

// leaveOutDefaults drops the columns of a key that every row gives DEFAULT, which the batch path could not take.
func (list *valueList) leaveOutDefaults(t scope.Table) {
	key := t.Spelled(t.Key)
	other := slices.IndexFunc(t.Columns, func(c targets.Column) bool { return !c.Generated && !slices.Contains(key, c.Name) })
	for i := len(list.columns) - 1; i >= 0; i-- {
		switch {
		case !slices.Contains(key, list.columns[i].Name) || slices.ContainsFunc(list.at(list.positions[i]), isValue):
		case len(list.columns) > 1:
			list.columns, list.positions = slices.Delete(list.columns, i, i+1), slices.Delete(list.positions, i, i+1)
		case other >= 0: // a load needs a column, and DEFAULT in any gives the same row
			list.columns[i] = t.Columns[other]
		}
	}
}

func (list *valueList) hasDefault() bool {
	return slices.ContainsFunc(list.rows, func(row []statement.Expr) bool { return slices.ContainsFunc(row, isDefault) })
}

func (list *valueList) infer(p *expr.Parameters) error {
	for _, row := range list.rows {
		for i, column := range list.columns {
			if e := row[list.positions[i]]; !isDefault(e) {
				if _, err := p.Infer(e, column.Type, expr.Volatile); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func isValue(e statement.Expr) bool { return !isDefault(e) }

func isDefault(e statement.Expr) bool {
	_, is := e.(statement.Default)
	return is
}

// at returns what each row has in one position.
func (list *valueList) at(position int) []statement.Expr {
	exprs := make([]statement.Expr, len(list.rows))
	for i, row := range list.rows {
		exprs[i] = row[position]
	}
	return exprs
}

// valueRows is the ingest.Source of one run of the statement.
type valueRows struct {
	*valueList
	ctx  context.Context
	env  *expr.Env
	args expr.Args

	next    int
	rounded int64
}

func (v *valueRows) Fill(b *targets.Batch) error {
	for ; v.next < len(v.rows); v.next++ {
		if b.Full() {
			return nil
		}
		line := int64(v.next + 1)
		for i, column := range v.columns {
			if err := v.addField(b, v.rows[v.next][v.positions[i]], column); err != nil {
				b.Truncate(b.Len())
				return pgerr.From(err).WithLine(line).WithColumn(column.Name)
			}
		}
		b.EndRow(line)
	}
	return io.EOF
}

func (v *valueRows) addField(b *targets.Batch, e statement.Expr, column targets.Column) error {
	if isDefault(e) {
		b.AddDefault()
		return nil
	}
	field, err := v.env.EvaluateAs(v.ctx, e, column.Type, v.args)
	if err != nil {
		return err
	}
	if field.AddTo(b); field.Rounded {
		v.rounded++
	}
	return v.env.CheckRowSize(b)
}

func (v *valueRows) Reject(err *pgerr.Error) error { return err }

func (v *valueRows) Rounded() int64 { return v.rounded }
