package ddl

import (
	"cmp"
	"context"
	"sync"

	"github.com/jackc/pgx/v5/pgtype"

	"copyfan/fanout/declared"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/value"
)

// A newColumn is a column that DDL has declared, with its enum or domain resolved.
// As a fact, it is what a column of such a type stands for.
type newColumn struct {
	targets.ColumnDef
	// Unfilled is why the column has not got the default that was declared.
	Unfilled string `json:"unfilled,omitempty"`
	spelled  string // its default
	start    *int64 // of its counter, unless that is 1
	identity targets.Identity
	named    namedType
}

const columnFact = "column"

var builtInTypes = sync.OnceValue(pgtype.NewMap)

func (s definer) createType(ctx context.Context, st statement.CreateType) error {
	column, err := s.resolveType(ctx, st.Column)
	if err != nil {
		return err
	}
	if d := st.Column.Default; d != nil && d.Kind == statement.FromSequence {
		column.Default, column.Unfilled = nil, "its domain's default is a sequence, which other columns share"
	} else if d != nil {
		if err := s.giveDefault(ctx, statement.Name{}, &column, d); err != nil {
			return err
		}
	}
	old, err := s.findReplaced(ctx, typeSubject, st.Name)
	if err != nil {
		return err
	}
	o, err := s.createObject(ctx, typeSubject, st.Name, st.Name)
	if err != nil {
		return err
	}
	if !st.Domain {
		column.Type.Name = statement.QuoteIfNeeded(o.name.Schema) + "." + statement.QuoteIfNeeded(o.name.Table)
	}
	// Tables keep the meaning that a type had when they were created, so it may be repeated but not changed.
	if was := old.facts[columnFact]; was != "" && was != declared.Encode(column) && !s.mirroring {
		return pgerr.New(pgerr.DuplicateObject, "type %q already exists", o.name.Table)
	}
	s.Txn.Facts.Learn(o.subject, columnFact, declared.Encode(column))
	for key, user := range declared.Facts(old.facts).Under(userFact) {
		s.Txn.Facts.Learn(o.subject, userFact+key, user)
	}
	s.listNew(Type, o.name)
	column.Name = ""
	return s.noteType(ctx, o.subject, Ident{Type, o.name.Schema, o.name.Table}, column)
}

// resolveType gives a column of an enum or a domain what that type stands for.
func (s definer) resolveType(ctx context.Context, def statement.ColumnDef) (newColumn, error) {
	column := newColumn{ColumnDef: targets.ColumnDef{Name: def.Name, Type: def.Type, NotNull: def.NotNull}}
	if def.Type.Kind != value.Other || s.mirroring {
		return column, nil
	}
	o, err := s.findObject(ctx, typeSubject, def.TypeName)
	if err != nil {
		return column, err
	}
	if !o.exists() {
		// It may be an extension's, or an enum or a domain that the ledger has lost.
		if _, builtIn := builtInTypes().TypeForName(def.TypeName.Table); !builtIn {
			s.warnOfLoss("type %s is not known to copyfan, which checks no value of it and takes no default or NOT NULL from it", def.TypeName)
		}
		return column, nil
	}
	base, err := declared.Decode[newColumn](o.facts[columnFact])
	column.named = namedType{targets.Name{Schema: o.name.Schema, Table: o.name.Table}, def.Type.Array}
	switch {
	case !def.Type.Array:
		base.Name, base.NotNull, base.named = def.Name, cmp.Or(base.NotNull, def.NotNull), column.named
		return base, err
	case !base.Type.Array: // an array of arrays stays text
		column.Type = base.Type
		column.Type.Array = true
	}
	return column, err
}

var spelledDefaults = map[statement.DefaultKind]string{
	statement.FromClock: scope.Clock, statement.FromCalendar: scope.Calendar, statement.FromRandomUUID: "gen_random_uuid()",
}

// giveDefault puts a default in the terms that targets have, or else says why loads must bring the column's values.
func (s definer) giveDefault(ctx context.Context, table statement.Name, c *newColumn, d *statement.ColumnDefault) error {
	c.Default, c.Unfilled, c.start, c.spelled, c.identity = nil, "", nil, "", ""
	if d != nil {
		c.spelled, c.identity = spelledDefaults[d.Kind], d.Identity
	}
	if d != nil && d.InUTC {
		c.spelled = map[bool]string{false: "(now() AT TIME ZONE 'utc')", true: "(now() AT TIME ZONE 'utc')::date"}[d.Kind == statement.FromCalendar]
	}
	switch {
	case d == nil:
	case d.Kind == statement.FromConstant:
		constant, err := s.EvaluateAs(ctx, d.Value, c.Type, expr.Args{})
		if err == nil && !constant.Null {
			c.Default = &targets.Default{Kind: targets.Constant, Value: append([]byte{}, constant.Bytes...)}
			c.spelled = spellDefault(c.Type, *c.Default, c.Name)
		}
		return err
	case d.Kind == statement.FromClock && c.Type.Is(value.Date, value.Timestamp, value.TimestampTZ), d.Kind == statement.FromCalendar && c.Type.Is(value.Date):
		c.Default = &targets.Default{Kind: targets.Now}
	case d.Kind == statement.FromRandomUUID && c.Type.Is(value.UUID, value.Text, value.Varchar):
		c.Default = &targets.Default{Kind: targets.RandomUUID}
	case d.Kind == statement.FromSequence:
		return s.giveCounter(ctx, table, c, d)
	default:
		c.Unfilled = "its default is an expression that copyfan cannot pass on"
	}
	return nil
}

// noteDefault records how a column is filled, and warns if no target does that.
func (s definer) noteDefault(table schema.Destination, c newColumn) {
	s.Txn.Facts.Learn(table.Subject(), scope.DefaultFact+c.Name, c.spelled)
	if s.Txn.Facts.Unfill(table, c.Name, c.Unfilled); c.Unfilled != "" {
		s.warnOfLoss("column %q of %s has no default in its targets, so only the workbench can fill it: %s", c.Name, table.Name, c.Unfilled)
	}
}

// noteIdentity records whether a column is an identity column.
func (s definer) noteIdentity(t scope.Table, column string, identity targets.Identity) {
	if key := declared.Identity + t.Spelled([]string{column})[0]; t.Facts[key] != string(identity) {
		s.Txn.Facts.Learn(t.Subject(), key, string(identity))
	}
}
