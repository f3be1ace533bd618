package proxy

import (
	"context"
	"errors"
	"slices"

	"copyfan/internal/pgerr"
	"copyfan/proxy/ddl"
	"copyfan/proxy/expr"
	"copyfan/proxy/relay"
	"copyfan/proxy/statement"
	"copyfan/proxy/upstream"
)

// planUpstreams plans a statement that names no routed table, except perhaps in a string.
func (s *session) planUpstreams(ctx context.Context, q *statement.Parsed, o *statement.Outline, p *expr.Parameters) (routine, error) {
	casts := o.Calls("to_regclass") || slices.ContainsFunc(o.Types, func(t statement.Name) bool { return t.Table == "regclass" })
	if !casts && !upstream.ListsTables(o) {
		return s.planForward(ctx, q, p)
	}
	lacking, err := s.notOnUpstream(ctx)
	if err != nil {
		return routine{}, err
	}
	// Only copyfan can look up the name of such a table.
	var cast statement.Casts
	if lacking != nil && !slices.ContainsFunc(o.Refs, func(ref statement.Ref) bool { return !s.namesCatalog(ref) }) {
		cast = statement.CastRelations(q.SQL)
	}
	if slices.ContainsFunc(cast.Constants, func(text string) bool { return s.mayMean(text, lacking) }) {
		return s.planRouted(ctx, q, o, p)
	}
	f, err := s.admit(ctx, q, p)
	if err == nil && lacking != nil && upstream.ListsTables(o) {
		err = s.showPlaceholders(ctx, &f, lacking)
	}
	there := s.planAdmitted(f)
	return routine{Shape: there.Shape, run: func(ctx context.Context, c *call) (string, error) {
		for n, text := range c.args.Bind.Parameters {
			if slices.Contains(cast.Parameters, n) && s.mayMean(string(text), lacking) {
				here, err := s.planOnWorkbench(ctx, q, p, nil)
				if err != nil {
					return "", err
				}
				return here.run(ctx, c)
			}
		}
		return there.run(ctx, c)
	}}, err
}

// mayMean reports whether a text could be the name of one of some tables.
func (s *session) mayMean(text string, tables []statement.Name) bool {
	name, err := statement.ParseName(text)
	return err == nil && slices.ContainsFunc(tables, func(t statement.Name) bool {
		return name.Table == t.Table && (name.Schema == t.Schema || name.Schema == "" && slices.Contains(s.tx.Schemas(), t.Schema))
	})
}

// notOnUpstream returns the user's tables that were created through copyfan, and have no copy there.
func (s *session) notOnUpstream(ctx context.Context) (lacking []statement.Name, _ error) {
	created, err := ddl.CreatedNames(ctx, s.tx.Scope)
	var refs []statement.Ref
	for _, name := range created {
		if s.tx.Grants.Covers(name.Schema, name.Table) {
			refs = append(refs, statement.Ref{Name: name})
		}
	}
	if err != nil || refs == nil {
		return nil, err
	}
	found, err := s.upstream.Lookup(ctx, refs...)
	for i, there := range found {
		if there.OID == "" {
			lacking = append(lacking, refs[i].Name)
		}
	}
	return lacking, err
}

// showPlaceholders leaves the query as it is where the upstream takes no temporary table, or not the rewritten query.
func (s *session) showPlaceholders(ctx context.Context, f *forwarded, names []statement.Name) error {
	var placeholders []upstream.Placeholder
	for _, name := range names {
		columns, err := s.spellLike(ctx, statement.Like{Table: name, NotNull: true, Key: true})
		if pgerr.Is(err, pgerr.UndefinedTable) {
			continue
		} else if err != nil {
			return err
		}
		placeholders = append(placeholders, upstream.Placeholder{Name: name, Columns: columns, Visible: slices.Contains(s.tx.Schemas(), name.Schema)})
	}
	err := s.upstream.Try(ctx, func() error {
		sql, err := s.upstream.Show(ctx, f.SQL, placeholders)
		if err == nil {
			_, err = s.upstream.Describe(ctx, sql, f.OIDs)
		}
		if err == nil {
			f.Parsed = &statement.Parsed{SQL: sql, Offset: -1}
		}
		return err
	})
	if _, refused := errors.AsType[*relay.Error](err); refused || declines(err) {
		return nil
	}
	return err
}
