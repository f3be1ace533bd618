package ddl

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/sqltext"
	"copyfan/targets/value"
)

// This file spells in SQL, for the workbench, what plain DDL or another program has made.

// spelledFact begins the key of a table's fact that spells a constraint or an index.
const spelledFact = "spelled "

// UnitOf returns a unit other than a table, or nil if there is none.
func UnitOf(ctx context.Context, in *scope.Scope, id Ident) (*Unit, error) {
	s := definer{Scope: in}
	if o, err := s.findUnit(ctx, id); err != nil || o.exists() {
		unit, damaged := declared.Decode[*Unit](o.facts[unitFact])
		return unit, cmp.Or(err, damaged)
	}
	unit, name := &Unit{Ident: id}, quoted(id.FullName())
	if id.Kind == Namespace {
		return NamespaceUnit(id.Schema), nil
	}
	o, err := s.findObject(ctx, string(id.Kind)+" ", id.FullName())
	if err != nil || !o.exists() || id.Kind != Type && id.Kind != Sequence {
		return nil, err
	}
	if id.Kind == Sequence {
		unit.Statements = []string{"CREATE SEQUENCE IF NOT EXISTS " + name}
		return unit, nil
	}
	c, err := declared.Decode[newColumn](o.facts[columnFact])
	if enum, _ := statement.ParseName(c.Type.Name); c.Type.Is(value.Enum) && enum == id.FullName() {
		return enumUnit(id, c.Type), err
	}
	base, _ := declared.Decode[namedType](o.facts[typeFact])
	index, unread := ReadIndex(ctx, in)
	sql := "CREATE DOMAIN " + name + " AS " + base.spellIn(index, spellType(c.Type))
	if c.Default != nil {
		sql += " DEFAULT " + spellDefault(c.Type, *c.Default, c.Name)
	}
	if c.NotNull {
		sql += " NOT NULL"
	}
	unit.Statements = []string{sql}
	return unit, cmp.Or(err, unread)
}

// NamespaceUnit returns a schema's.
func NamespaceUnit(schema string) *Unit {
	return &Unit{Ident: Ident{Kind: Namespace, Schema: schema}, Statements: []string{"CREATE SCHEMA IF NOT EXISTS " + quotedList([]string{schema})}}
}

func enumUnit(id Ident, t value.Type) *Unit {
	return &Unit{Ident: id, Statements: []string{"CREATE TYPE " + quoted(id.FullName()) + " AS ENUM (" + sqltext.List(t.Labels, pgfamily.Quote) + ")"}}
}

// spellType gives text for a type that the workbench may lack.
func spellType(t value.Type) string {
	if t.Kind == value.Other && !t.IsBuiltIn() || t.Kind == value.Enum && enumIdent(t).Name == "" {
		t = value.Type{Array: t.Array}
	} else if t.Kind == value.Enum {
		t.Name = quoted(enumIdent(t).FullName())
	}
	return t.String()
}

func enumIdent(t value.Type) Ident {
	name, err := statement.ParseName(t.Name)
	if err != nil || t.Kind != value.Enum || t.Labels == nil {
		return Ident{}
	}
	return Ident{Type, cmp.Or(name.Schema, "public"), name.Table}
}

func spellDefault(t value.Type, d targets.Default, column string) string {
	switch {
	case d.Kind == targets.Constant && d.Value == nil:
		return "NULL"
	case d.Kind == targets.Constant:
		return pgfamily.Quote(string(value.AppendText(nil, &t, d.Value, &value.Settings{})))
	case d.Kind == targets.Now:
		return "now()"
	case d.Kind == targets.RandomUUID:
		return "gen_random_uuid()"
	}
	return FailingDefault(column) + "::" + spellType(t)
}

// FailingDefault stands for a default that only the target knows. NULL in its place would be stored
// without a word, so it fails when it is used, with an error that quotes the reason.
func FailingDefault(column string) string {
	reason := "column " + column + " needs a value: only the routed table's target knows its default"
	return "pg_catalog.concat(" + pgfamily.Quote(reason) + ")::pg_catalog.bool::pg_catalog.text"
}

var failedDefault = regexp.MustCompile(`"(column .* needs a value: only the routed .*)"$`)

// ExplainDefault rewords the error of a FailingDefault, and returns any other as it is.
func ExplainDefault(err error) error {
	if !pgerr.Is(err, pgerr.InvalidTextRepresentation) {
		return err
	}
	if match := failedDefault.FindStringSubmatch(pgerr.From(err).Message); match != nil {
		return pgerr.New(pgerr.FeatureNotSupported, "%s", match[1]).WithHint("Give the column a value, or set its default through copyfan.")
	}
	return err
}

// spellConstraint leaves a NUL for its table.
func spellConstraint(c statement.Constraint) string {
	name, columns := quotedList([]string{c.Name}), quotedList(c.Columns)
	sql := "ALTER TABLE ONLY \x00 ADD CONSTRAINT " + name
	switch {
	case c.Kind == statement.Index:
		return "CREATE INDEX " + name + " ON \x00 (" + columns + ")"
	case c.Kind == statement.Unique && c.IsIndex:
		return "CREATE UNIQUE INDEX " + name + " ON \x00 (" + columns + ")"
	case c.Kind == statement.Unique:
		return sql + " UNIQUE (" + columns + ")"
	}
	sql += " FOREIGN KEY (" + columns + ") REFERENCES " + quoted(c.Parent) + " (" + quotedList(c.ParentColumns) + ")"
	for _, clause := range []struct {
		given bool
		text  string
	}{
		{c.MatchFull, "MATCH FULL"}, {c.OnUpdate != "", "ON UPDATE " + c.OnUpdate}, {c.OnDelete != "", "ON DELETE " + c.OnDelete},
		{c.Deferrable, "DEFERRABLE"}, {c.Deferred, "INITIALLY DEFERRED"}, {c.NotValid, "NOT VALID"},
	} {
		if clause.given {
			sql += " " + clause.text
		}
	}
	return sql
}

// TableUnits returns a table's unit, and then those of the enums that its columns have. A column that another
// program has spelled with capitals is folded if that is how some words have it.
func TableUnits(ctx context.Context, in *scope.Scope, t scope.Table, index Index, words statement.Words) ([]*Unit, error) {
	if stored := t.Facts[declared.Unit]; stored != "" {
		unit, err := declared.Decode[*Unit](stored)
		for i := 0; err == nil && i < len(t.Columns); i++ { // another program may have added some
			if c := t.Columns[i]; !slices.ContainsFunc(unit.Columns, func(name string) bool { return targets.FindColumn(t.Columns, name) == i }) {
				sql := "ALTER TABLE " + quoted(t.FullName()) + " ADD " + quotedList([]string{c.Name}) + " " + spellType(c.Type)
				if unit.Statements = append(unit.Statements, sql); c.HasDefault {
					unit.Statements = append(unit.Statements, "ALTER TABLE ONLY "+quoted(t.FullName())+" ALTER "+quotedList([]string{c.Name})+
						" SET DEFAULT "+FailingDefault(c.Name)+"::"+spellType(c.Type))
				}
			}
		}
		return []*Unit{unit}, err
	}
	definition, err := in.Txn.Catalog.Definition(ctx, t.Table)
	if err != nil {
		return nil, err
	}
	fillings, err := in.Txn.DDL.Fillings(ctx, t.Table)
	sp := speller{definer: definer{Scope: in}, t: t, definition: definition, words: words, name: quoted(t.FullName())}
	sp.unit = &Unit{Ident: Ident{Table, t.Routed.Schema, t.Routed.Name}, Statements: []string{""}}
	units, required := []*Unit{sp.unit}, t.Required()
	var columns []string
	for _, c := range t.Columns {
		sql := quotedList(sp.spelled(c.Name)) + " " + namedTypeOf(t, c).spellIn(index, spellType(c.Type))
		if c.NotNull && !c.Generated {
			sql += " NOT NULL"
		}
		columns = append(columns, sql)
		if enum := enumIdent(c.Type); enum.Name != "" {
			units = append(units, enumUnit(enum, c.Type))
		}
		filling, filled := fillings[c.Name]
		if def := definition.Column(c.Name); def != nil && def.Default != nil {
			filling, filled = *def.Default, true
		} else if def != nil && filling.Kind == targets.Counter { // SQLite numbers any integer key
			filled = false
		}
		if required[c.Name] != "" && filling.Kind != targets.Counter {
			filling, filled = targets.Default{Kind: targets.Volatile}, true
		}
		err = cmp.Or(err, sp.addDefault(ctx, c, filling, filled))
	}
	sp.unit.Statements[0] = "CREATE TABLE " + sp.name + " (" + strings.Join(columns, ", ") + ")"
	return units, cmp.Or(err, sp.addConstraints())
}

// ClientNames returns a table's columns as DDL has spelled them, by the names that they have in its targets, which may fold case.
func ClientNames(ctx context.Context, in *scope.Scope, t scope.Table) (map[string]string, error) {
	names := map[string]string{}
	for _, c := range t.Columns {
		names[c.Name] = c.Name
	}
	if t.Stored == nil {
		return names, nil
	}
	definition, err := in.Txn.Catalog.Definition(ctx, t.Table)
	for _, c := range definition.Columns {
		if i := targets.FindColumn(t.Columns, c.Name); i >= 0 {
			names[t.Columns[i].Name] = c.Name
		}
	}
	return names, err
}

type speller struct {
	definer
	t          scope.Table
	definition declared.Definition
	words      statement.Words
	name       string
	unit       *Unit
}

func (sp speller) add(format string, args ...any) {
	sp.unit.Statements = append(sp.unit.Statements, fmt.Sprintf(format, args...))
}

// spelled returns columns as the client knows them.
func (sp speller) spelled(columns ...string) (names []string) {
	for _, name := range sp.t.Spelled(columns) {
		c, _ := sp.t.Column(name)
		if def := sp.definition.Column(name); def != nil {
			name = def.Name
		} else if lower := strings.ToLower(name); sp.words[lower] && !sp.words[`"`+name] && c.Exact == "" {
			name = lower
		}
		names = append(names, name)
	}
	return names
}

var nextval = regexp.MustCompile(`^nextval\('(.*)'\)$`)

func (sp speller) addDefault(ctx context.Context, c targets.Column, filling targets.Default, filled bool) error {
	name := sp.spelled(c.Name)
	sql := statement.WithNow(cmp.Or(sp.t.Facts[scope.DefaultFact+name[0]], sp.t.Facts[scope.DefaultFact+c.Name]))
	own := quoted(statement.Name{Schema: sp.t.Routed.Schema, Table: sp.t.Routed.Name + "_" + name[0] + "_seq"})
	switch {
	case sql != "":
	case !filled:
		return nil
	case filling.Kind == targets.Counter:
		sql = "nextval(" + pgfamily.Quote(own) + ")"
	default:
		sql = spellDefault(c.Type, filling, c.Name)
	}
	if match := nextval.FindStringSubmatch(sql); match != nil {
		sequence := strings.ReplaceAll(match[1], "''", "'")
		if identity := sp.t.Identity(c); identity != "" && c.NotNull && c.Type.Is(value.Int2, value.Int4, value.Int8) {
			sp.add("ALTER TABLE %s ALTER %s ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s)", sp.name, quotedList(name), identity, sequence)
			return nil
		}
		if err := sp.addSequence(ctx, sequence); err != nil {
			return err
		}
		if sequence == own {
			typ := value.Type{Kind: value.Int8}
			if c.Type.Is(value.Int2, value.Int4) {
				typ = c.Type
			}
			sp.add("ALTER SEQUENCE %s AS %s OWNED BY %s.%s", own, typ, sp.name, quotedList(name))
		}
	}
	sp.add("ALTER TABLE ONLY %s ALTER %s SET DEFAULT %s", sp.name, quotedList(name), sql)
	return nil
}

// addSequence leaves the sequence of an identity column to that column's table.
func (sp speller) addSequence(ctx context.Context, sequence string) error {
	name, err := statement.ParseName(sequence)
	if err != nil {
		return err
	}
	o, err := sp.findObject(ctx, sequenceSubject, name)
	if err != nil {
		return err
	}
	holder, column, err := definer{Scope: sp.Unrestricted()}.holderOf(ctx, o)
	if column == "" || holder.Facts[declared.Identity+holder.Spelled([]string{column})[0]] == "" {
		sp.add("CREATE SEQUENCE IF NOT EXISTS %s", sequence)
	} else if holder.Name != sp.t.Name {
		sp.unit.Uses = append(sp.unit.Uses, nameOf(holder))
	}
	return err
}

func (sp speller) addConstraints() error {
	t, key := sp.t, sp.t.Key
	if key == nil {
		key = sp.definition.Key
	}
	if t.Facts[keyFact] != "" {
		key, _ = declared.Decode[[]string](t.Facts[keyFact])
	}
	named := ""
	for name, kind := range t.Facts.Under(scope.ConstraintFact) {
		if kind == string(statement.PrimaryKey) {
			named = "CONSTRAINT " + quotedList([]string{name})
		}
	}
	spelled := t.Facts.Under(spelledFact)
	// A target gives a unique key for the table's, where there is no other.
	if t.Facts[declared.DroppedKey] == "" && (&targets.Table{Key: key}).KeyIn(t.Columns) != nil && (named != "" || sp.definition.Columns == nil || sp.definition.Key != nil) {
		sp.add("ALTER TABLE ONLY %s ADD %s PRIMARY KEY (%s)", sp.name, named, quotedList(sp.spelled(key...)))
	}
	for _, extra := range sp.definition.Extras { // version 0.1 spelled none
		if _, listed := t.Facts[scope.ConstraintFact+extra.Name]; listed && spelled[extra.Name] == "" && extra.Kind == declared.AddIndex {
			kind := statement.ConstraintKind(t.Facts[scope.ConstraintFact+extra.Name])
			spelled[extra.Name] = spellConstraint(statement.Constraint{Kind: kind, Name: extra.Name, Columns: extra.Columns})
		}
	}
	var late []string
	for _, name := range spelled.Keys() {
		sql := strings.Replace(spelled[name], "\x00", sp.name, 1)
		c, err := statement.ParseConstraint(sql)
		if err != nil {
			return err
		}
		if c.Kind != statement.ForeignKey {
			sp.add("%s", sql)
			continue
		}
		late, sp.unit.Uses = append(late, sql), append(sp.unit.Uses, targets.Name{Schema: c.Parent.Schema, Table: c.Parent.Table})
	}
	sp.unit.Statements = slices.Concat(sp.unit.Statements, late)
	parents := t.Facts.Under(declared.Parent)
	for _, key := range parents.Keys() {
		parent, err := declared.Decode[targets.Name](parents[key])
		if err != nil {
			return err
		}
		sp.add("ALTER TABLE %s INHERIT %s", sp.name, pgfamily.SQL.Table(parent))
		sp.unit.Uses = append(sp.unit.Uses, parent)
	}
	return nil
}

// keyFact is a primary key that was added to the table, which its target may get only at the commit.
const keyFact = "key"
