package query

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"copyfan/fanout"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/value"
)

// passage is a query that a target which speaks PostgreSQL runs.
type passage struct {
	scope      *scope.Scope
	query      *statement.Query
	tables     []*schema.Table // one for each of the query's
	parameters []expr.Parameter
	columns    []targets.Column
}

// PassThrough plans a query for a target to run. It gives refusal, which says why copyfan cannot run the query itself, when no target can.
func PassThrough(ctx context.Context, s *scope.Scope, query *statement.Query, p *expr.Parameters, refusal error) (Query, error) {
	if query.Clock && s.Txn.Changed() && s.Workbench.Available() == nil { // its rows may have that time, and the target has another
		return Query{}, scope.ForWorkbench("this query of the transaction's time")
	}
	pass := &passage{scope: s, query: query}
	for _, name := range query.Tables {
		t, err := s.FindTable(ctx, name)
		if err != nil {
			return Query{}, err
		}
		if t.Rules().Has(scope.TypeRule) {
			return Query{}, scope.ForWorkbench("this query of a type that the target stores as text")
		}
		if t.Parts != nil { // the target would read the parent alone
			return Query{}, pgerr.Unsupported("this query of "+t.Name+", whose partitions or heirs are tables of their own in the target", "Query those by name.")
		}
		pass.tables = append(pass.tables, t.Table)
	}
	for i, hint := range query.Parameters {
		if _, err := p.Use(i+1, pass.typeOf(hint)); err != nil {
			return Query{}, err
		}
	}
	pass.parameters = p.List
	err := pass.on(ctx, nil, func(tx targets.Querier, q targets.SQL) (err error) {
		pass.columns, err = tx.Columns(ctx, q)
		return err
	})
	if errors.Is(err, fanout.ErrNoQuerier) {
		e := *pgerr.From(refusal)
		return Query{}, e.WithHint("A target of type postgres, dsql or redshift runs such a query, when it holds all the query's tables.")
	}
	return Query{pass.columns, pass.run}, err
}

func (pass *passage) typeOf(hint statement.Hint) value.Type {
	for _, t := range pass.tables {
		if i := targets.FindColumn(t.Columns, hint.Column); i >= 0 {
			found := t.Columns[i].Type
			found.Array = found.Array || hint.Array
			return found
		}
	}
	return hint.Type
}

// spell gives $number as a constant. With no args, it is NULL.
func (pass *passage) spell(args *expr.Args, number int) (sql string, err error) {
	v := expr.Value{Null: true}
	if args != nil {
		v, err = pass.scope.Argument(*args, number)
	}
	switch {
	case v.Null:
		sql = "NULL"
	case v.Untyped:
		sql = pgfamily.Quote(string(v.Bytes))
	default:
		sql = pgfamily.Quote(string(value.AppendText(nil, &v.Type, v.Bytes, &value.Settings{Zone: pass.scope.Format().Zone})))
	}
	p := pass.parameters[number-1]
	if t, known := value.FromOID(p.OID, -1); known && p.Declared {
		sql += "::" + t.String()
	}
	return sql, err
}

// on spells the query for its target.
func (pass *passage) on(ctx context.Context, args *expr.Args, do func(targets.Querier, targets.SQL) error) (err error) {
	s := pass.scope
	arguments := make([]string, len(pass.query.Parameters))
	for i := range arguments {
		if arguments[i], err = pass.spell(args, i+1); err != nil {
			return err
		}
	}
	return s.Txn.Query(ctx, pass.tables, func(tx targets.Querier, stored []*targets.Table) (err error) {
		stands := map[statement.Name]statement.Stand{}
		for i, name := range pass.query.Tables {
			if stands[name], err = pass.stand(pass.tables[i], stored[i]); err != nil {
				return err
			}
		}
		q := targets.SQL{Settings: s.Settings().Format}
		if q.Text, err = pass.query.Rewrite(stands, arguments, s.MaxQueryBytes); err != nil {
			return err
		}
		return do(tx, q)
	})
}

// stand gives a stored table the names and types that the client knows, where they differ.
func (pass *passage) stand(t *schema.Table, stored *targets.Table) (statement.Stand, error) {
	var list []string
	differs := pass.query.Whole || len(t.Columns) != len(stored.Columns)
	for word := range pass.query.Words {
		differs = differs || strings.HasPrefix(word, targets.OwnPrefix) // a hidden column stays hidden
	}
	for _, c := range t.Columns {
		if !pass.query.Whole && !pass.query.Words[c.Name] {
			continue
		}
		i := targets.FindColumn(stored.Columns, c.Name)
		if i < 0 {
			return statement.Stand{}, pgerr.New(pgerr.UndefinedColumn, "column %q of relation %q does not exist", c.Name, stored.Name)
		}
		native := stored.Columns[i]
		item := pgfamily.SQL.Ident(native.Name)
		texts := []value.Kind{value.Text, value.Varchar}
		switch {
		case c.Type.Kind == native.Type.Kind && c.Type.Array == native.Type.Array, c.Type.Is(texts...) && native.Type.Is(texts...):
		case c.Type.Kind != value.Enum && c.Type.Kind != value.Other:
			item, differs = "CAST("+item+" AS "+c.Type.String()+")", true
		case pass.query.Orders && (c.Type.Kind == value.Enum || pass.query.Words[c.Name]):
			return statement.Stand{}, pgerr.Unsupported(fmt.Sprintf("sorting in a query that uses column %q", c.Name),
				"The target stores the column as text, which has another order. Leave the column out, or sort in the client.")
		}
		list, differs = append(list, item+" AS "+pgfamily.SQL.Ident(c.Name)), differs || native.Name != c.Name
	}
	if !differs {
		return statement.Stand{Name: stored.Name}, nil
	}
	if list == nil {
		list = []string{"1 AS copyfan_row"}
	}
	return statement.Stand{Name: stored.Name, Columns: strings.Join(list, ", ")}, nil
}

// run emits the result and counts its rows.
func (pass *passage) run(ctx context.Context, args expr.Args, emit Emit) (rows int64, err error) {
	if err := pass.scope.BeginRead(ctx, pass.tables...); err != nil {
		return 0, err
	}
	parsers := make([]*value.Parser, len(pass.columns))
	for i, column := range pass.columns {
		parsers[i] = value.NewParser(column.Type, nil)
	}
	b := &targets.Batch{Width: len(parsers)}
	err = pass.on(ctx, &args, func(tx targets.Querier, q targets.SQL) error {
		return tx.Select(ctx, q, func(row [][]byte) error {
			rows++
			if err := AddRow(b, row, rows, parsers, (*value.Parser).Text); err != nil || !b.Full() {
				return err
			}
			defer b.Reset(b.Width)
			pass.scope.Txn.Worked()
			return emit(b)
		})
	})
	if err != nil {
		return 0, err
	}
	return rows, emit(b)
}
