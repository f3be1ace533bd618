package proxy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"copyfan/proxy/ddl"
	"copyfan/proxy/expr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/value"
)

// planCreateLike creates a table on the upstream with the columns of a routed one.
func (s *session) planCreateLike(ctx context.Context, q *statement.Parsed, p *expr.Parameters) (routine, error) {
	sql, tag, err := statement.ExpandLikes(q.SQL, func(like statement.Like) (string, error) {
		routed, err := s.whichRouted(ctx, q, []statement.Ref{{Name: like.Table}})
		if err != nil || !routed[0] {
			return "", err
		}
		return s.spellLike(ctx, like)
	})
	if err != nil {
		return routine{}, err
	} else if sql == q.SQL {
		return s.planForward(ctx, q, p)
	}
	expanded, err := s.planForward(ctx, &statement.Parsed{SQL: sql, Offset: -1}, p)
	return routine{run: func(ctx context.Context, c *call) (string, error) {
		_, err := expanded.run(ctx, c)
		return tag, err
	}}, err
}

func (s *session) spellLike(ctx context.Context, like statement.Like) (string, error) {
	from, columns, err := likeColumns(ctx, s.tx.Scope, like)
	if err != nil {
		return "", err
	}
	var defaults map[string]string
	if like.Defaults {
		if defaults, err = s.upstream.Defaults(ctx, from.Routed.Schema, from.Routed.Name); err != nil {
			return "", err
		}
	}
	definitions, err := s.spellColumns(ctx, columns)
	for i := 0; err == nil && i < len(columns); i++ {
		c := columns[i]
		if c.HasDefault || defaults[c.Name] != "" {
			definitions[i] += " DEFAULT " + cmp.Or(defaults[c.Name], ddl.FailingDefault(c.Name)+"::"+strings.TrimPrefix(definitions[i], pgfamily.SQL.Ident(c.Name)))
		}
		if c.NotNull {
			definitions[i] += " NOT NULL"
		}
	}
	if like.Key && len(from.Key) > 0 && !slices.ContainsFunc(from.Key, func(name string) bool { return targets.FindColumn(columns, name) < 0 }) {
		definitions = append(definitions, "PRIMARY KEY ("+pgfamily.SQL.Idents(from.Key)+")")
	}
	return strings.Join(definitions, ", "), err
}

// spellColumns gives each column's name and type. A type that the upstream lacks becomes text.
func (s *session) spellColumns(ctx context.Context, columns []targets.Column) ([]string, error) {
	definitions := make([]string, len(columns))
	for i, c := range columns {
		spelled := c.Type.String()
		if c.Type.Kind == value.Enum || c.Type.Kind == value.Other {
			known, err := s.upstream.TypeName(ctx, spelled)
			if err != nil {
				return nil, err
			}
			spelled = cmp.Or(known, value.Type{Array: c.Type.Array}.String())
		}
		definitions[i] = pgfamily.SQL.Ident(c.Name) + " " + spelled
	}
	return definitions, nil
}

// likeColumns returns the columns that a LIKE takes, with only what it takes of each.
func likeColumns(ctx context.Context, s *scope.Scope, like statement.Like) (from scope.Table, columns []targets.Column, err error) {
	if from, err = s.FindTable(ctx, like.Table); err != nil {
		return from, nil, err
	}
	columns = slices.Clone(from.Columns)
	if like.Columns != nil || from.Open {
		if columns, err = from.Pick(like.Columns); err != nil {
			return from, nil, err
		}
	}
	required := from.Required()
	for i, c := range columns {
		c.HasDefault = c.HasDefault || required[c.Name] != ""
		takesDefault := like.Defaults || like.Identity && c.NotNull && c.MayCount()
		columns[i] = targets.Column{Name: c.Name, Type: c.Type, NotNull: c.NotNull && like.NotNull, HasDefault: c.HasDefault && takesDefault}
	}
	return from, columns, nil
}
