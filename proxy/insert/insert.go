// Package insert makes a load of an INSERT, whose rows come from VALUES or from a query.
package insert

import (
	"context"
	"fmt"
	"strings"

	"copyfan/fanout"
	"copyfan/fanout/keyset"
	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/scope"
	"copyfan/targets"
)

// Insert is a planned INSERT.
type Insert struct {
	scope    *scope.Scope
	table    scope.Table
	columns  []targets.Column
	conflict conflict
	// rows calls load once, with the statement's rows.
	rows      func(ctx context.Context, args expr.Args, load func(fanout.Source) error) error
	fromQuery bool
}

// Run loads the rows, and counts those that are stored. alone promises that the commit follows at once.
func (in *Insert) Run(ctx context.Context, args expr.Args, alone bool) (stored int64, err error) {
	s := in.scope
	if err := s.RequireWritable("INSERT"); err != nil {
		return 0, err
	}
	options := s.LoadOptions(in.table, in.columns)
	options.Alone = alone
	options.SkipRepeats = options.SkipRepeats && in.fromQuery // the same VALUES twice are two rows, not a job that fired twice
	if in.conflict.action != "" {
		options.OnConflict, options.UpdateColumns = in.conflict.action, in.conflict.update
	}
	load, err := s.Prepare(ctx, in.table, options)
	if err != nil {
		return 0, err
	}
	err = in.rows(ctx, args, func(rows fanout.Source) error {
		if key := (&targets.Table{Key: in.table.Key}).KeyIn(in.columns); key != nil && in.conflict.action == targets.ConflictUpdate {
			seen := keyset.New(s.Engine.Scratch(), keyBytes)
			defer seen.Close()
			rows = &distinctKeys{Source: rows, columns: in.columns, at: key, seen: seen}
		}
		result, err := load.Run(ctx, rows)
		stored = result.Rows - result.Skipped
		return err
	})
	if in.fromQuery {
		return stored, InRowOf("the query's result", err)
	}
	return stored, InRowOf("VALUES", err)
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
