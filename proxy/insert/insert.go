// Package insert makes a load of an INSERT, whose rows come from VALUES or from a query.
package insert

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"copyfan/fanout"
	"copyfan/fanout/ingest"
	"copyfan/fanout/keyset"
	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// Insert is a planned INSERT.
type Insert struct {
	scope    *scope.Scope
	table    scope.Table
	columns  []targets.Column
	conflict conflict
	// rows calls load once, with the statement's rows.
	rows func(ctx context.Context, args expr.Args, load func(ingest.Source) error) error

	fromQuery bool
	marks     bool // some value is DEFAULT
}

// Run loads the rows. alone promises that the statement is the whole of its transaction.
// stored counts the rows, and may count fewer once that transaction has committed.
func (in *Insert) Run(ctx context.Context, args expr.Args, alone bool) (stored func() int64, err error) {
	load, err := in.prepare(ctx, args, alone)
	if err != nil {
		return nil, err
	}
	var result fanout.Result
	err = in.rows(ctx, args, func(rows ingest.Source) (err error) {
		if key := (&targets.Table{Key: in.table.Key}).KeyIn(in.columns); key != nil && in.conflict.action == targets.ConflictUpdate {
			seen := keyset.New(in.scope.Engine.Scratch(), keyBytes)
			defer seen.Close()
			rows = &distinctKeys{Source: rows, key: targets.KeyAt(in.columns, key), seen: seen}
		}
		result, err = load.Run(ctx, rows)
		return err
	})
	stored = func() int64 {
		if routed, ok := load.(*fanout.Write); ok && alone && !result.Repeat {
			return result.Rows - routed.Skipped()
		}
		return result.Rows - result.Skipped
	}
	if in.fromQuery {
		return stored, InRowOf("the query's result", err)
	}
	return stored, InRowOf("VALUES", err)
}

func (in *Insert) prepare(ctx context.Context, args expr.Args, alone bool) (scope.Load, error) {
	s := in.scope
	if err := s.RequireWritable("INSERT"); err != nil {
		return nil, err
	}
	options := s.LoadOptions(in.table, in.columns)
	options.Alone, options.Marks = alone && !in.fromQuery, in.marks
	options.SkipRepeats = options.SkipRepeats && in.fromQuery // the same VALUES twice are two rows, not a job that fired twice
	if err := in.conflict.apply(ctx, &s.Env, args, &options); err != nil {
		return nil, err
	}
	return s.Workbench.Prepare(ctx, s, in.table, options, "")
}

// fit checks the statement against its columns. given is as in conflict.fit.
func (in *Insert) fit(overriding bool, given func(i int) []statement.Expr) error {
	for i, c := range in.columns {
		if !overriding && in.table.Identity(c) == targets.Always && slices.ContainsFunc(given(i), isValue) {
			return generatedAlways("cannot insert a non-DEFAULT value into column %q", c).WithHint("Use OVERRIDING SYSTEM VALUE to override.")
		}
	}
	return in.conflict.fit(in.columns, given)
}

func generatedAlways(format string, c targets.Column) *pgerr.Error {
	return pgerr.New(pgerr.GeneratedAlways, format, c.Name).WithDetail("Column %q is an identity column defined as GENERATED ALWAYS.", c.Name)
}

// InRowOf rewords an error's place, which CONTEXT would call a line of COPY.
func InRowOf(rows string, err error) error {
	if err == nil || pgerr.From(err).Line == 0 {
		return err
	}
	e := *pgerr.From(err)
	place := fmt.Sprintf("The error is in row %d of %s", e.Line, rows)
	if e.Column != "" {
		place += ", column " + e.Column
	}
	e.Detail, e.Line = strings.TrimPrefix(e.Detail+"\n"+place+".", "\n"), 0
	return &e
}
