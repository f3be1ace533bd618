package ddl

import (
	"context"
	"slices"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets/value"
)

// A Need is how much a statement needs the workbench.
type Need int

// The needs.
const (
	// Plain DDL is whole without it.
	Plain Need = iota
	// Prefers is for a statement of which Run can leave something out with a warning, and still let no wrong row be stored.
	Prefers
	Needs
)

// keptWords begin the tags of the statements whose objects the workbench keeps, after CREATE, ALTER or DROP.
var keptWords = strings.Fields(`FUNCTION PROCEDURE ROUTINE AGGREGATE OPERATOR CAST COLLATION CONVERSION TYPE TEXT EXTENSION VIEW MATERIALIZED`)

// NeedOf judges a statement that is DDL, or that would be skipped. With temporary, the session has objects that may depend on any table.
func NeedOf(ctx context.Context, in *scope.Scope, q *statement.Parsed, temporary bool) (Need, error) {
	o, err := q.Outline()
	if err != nil {
		return Plain, err
	}
	j := judge{definer: definer{Scope: in}, ctx: ctx, temporary: temporary}
	if j.index, err = ReadIndex(ctx, in); err != nil {
		return Plain, err
	}
	switch st := q.Statement.(type) {
	case statement.Nothing:
		j.skipped(st, o)
	case statement.CreateTable:
		j.createTable(st)
	case statement.DropTable:
		j.tables(st.Tables...)
	case statement.AlterTable:
		if !j.dropsInheritedKey(st) {
			j.tables(st.Table)
		}
		for _, action := range st.Actions {
			j.action(action)
		}
		j.changeOfKey(st, o.Cascade)
	case statement.CreateIndex:
		j.createIndex(st)
	case statement.CreateType:
		j.column(st.Column)
		j.raise(Needs, st.Checked || j.defines(st.Name, Type))
	case statement.CreateSequence:
		j.raise(Needs, j.defines(st.Sequence.Name, Sequence))
		j.raise(Prefers, st.Sequence.Irregular)
	case statement.CreateView:
		j.raise(Prefers, st.Tag != "CREATE FOREIGN TABLE")
	case statement.CreateExtension:
		j.raise(Prefers, true)
	case statement.Trigger:
		t, _ := j.ResolveStored(ctx, st.Table) // the statement says what is wrong
		j.raise(Prefers, !st.Drop || t.Table == nil || t.Rules().ByName[st.Name].Kind != scope.LostRule)
	case statement.Drop:
		j.drop(st)
	}
	return j.need, j.err
}

type judge struct {
	definer
	ctx       context.Context //nolint:containedctx // it lasts for one call
	index     Index
	temporary bool

	need Need
	err  error
}

func (j *judge) raise(to Need, so bool) {
	if so {
		j.need = max(j.need, to)
	}
}

func (j *judge) defines(name statement.Name, kinds ...Kind) bool {
	entry, _ := j.index.Find(j.Scope, name, kinds...)
	return entry.Defined
}

// isDefined leaves the errors that a statement would meet to that.
func (j *judge) isDefined(name statement.Name) bool {
	t, err := j.ResolveTable(j.ctx, name)
	switch {
	case err == nil:
		return t.IsDefined() || j.temporary
	case pgerr.Is(err, pgerr.FeatureNotSupported):
		return true
	case !pgerr.Is(err, pgerr.UndefinedTable, pgerr.InsufficientPrivilege):
		j.err = err
	}
	return false
}

func (j *judge) tables(names ...statement.Name) {
	j.raise(Needs, slices.ContainsFunc(names, j.isDefined))
}

// dropsInheritedKey finds what pg_restore --clean sends for a partition, and PostgreSQL itself refuses. Plain DDL leaves a key as it is.
func (j *judge) dropsInheritedKey(st statement.AlterTable) bool {
	t, err := j.ResolveStored(j.ctx, st.Table)
	return err == nil && len(t.Facts.Under(declared.Parent)) > 0 && !slices.ContainsFunc(st.Actions, func(a statement.Action) bool {
		drop, _ := a.(statement.DropConstraint)
		return t.Facts[scope.ConstraintFact+drop.Name] != string(statement.PrimaryKey)
	})
}

// changeOfKey finds a primary key that gives way to another, or that takes foreign keys with it.
func (j *judge) changeOfKey(st statement.AlterTable, cascade bool) {
	t, err := j.ResolveStored(j.ctx, st.Table)
	if err != nil { // the statement says what is wrong
		return
	}
	dropped := t.HasDroppedKey()
	for _, action := range st.Actions {
		switch a := action.(type) {
		case statement.DropConstraint:
			dropped = dropped || isKeyOf(t, a.Name)
			j.raise(Needs, cascade && Referring(t) != nil)
		case statement.Constraint:
			j.raise(Needs, dropped && a.Kind == statement.PrimaryKey && !slices.Equal(t.Spelled(a.Columns), t.Spelled(t.Key)))
		}
	}
}

func (j *judge) skipped(st statement.Nothing, o *statement.Outline) {
	_, object, _ := strings.Cut(st.Tag, " ")
	object, _, _ = strings.Cut(object, " ")
	switch {
	case st.Tag == "ALTER SEQUENCE" && st.Warning == "", st.Tag == "ALTER TABLE" && o.Toggles:
		j.tables(o.Refs[0].Name)
	case st.Notice != "": // IF EXISTS
		j.raise(Needs, slices.Contains(keptWords, object) && j.index.Defines())
	case st.Warning != "" && !strings.Contains(st.Warning, "OWNER TO") && j.Grants.DDL:
		j.raise(Prefers, slices.Contains(keptWords, object))
	}
}

func (j *judge) createTable(st statement.CreateTable) {
	j.raise(Needs, st.Partitioned || j.defines(st.Table, View, Sequence))
	if renamed, found := j.index.Find(j.Scope, st.Table, Renamed); found {
		j.tables(Named(renamed.Now))
	}
	j.tables(st.Parents...)
	for _, like := range st.Like {
		j.tables(like.Table)
		j.raise(Prefers, like.More || like.Defaults)
	}
	for _, c := range st.Columns {
		j.column(c)
	}
	for _, c := range st.Constraints {
		j.action(c)
	}
}

func (j *judge) column(c statement.ColumnDef) {
	j.raise(Needs, c.Generated)
	j.action(statement.SetDefault{Default: c.Default})
	if c.Type.Kind == value.Other {
		_, listed := j.index.Find(j.Scope, c.TypeName, Type)
		j.raise(Needs, c.Type.IsBuiltIn() || j.defines(c.TypeName, Type))
		j.raise(Prefers, !listed && j.index.Defines(Extension))
	}
}

func (j *judge) action(action statement.Action) {
	switch a := action.(type) {
	case statement.Constraint:
		j.raise(Needs, a.Obstacle != "" && a.Kind != statement.Index)
	case statement.SetDefault:
		j.raise(Prefers, a.Default != nil && (a.Default.Kind == statement.FromExpression || a.Default.Sequence.Irregular))
	case statement.Attach:
		j.tables(a.Partition)
	}
}

func (j *judge) createIndex(st statement.CreateIndex) {
	if j.action(st.Index); st.Index.Kind == statement.Index && st.Index.Obstacle != "" { // which no target gets
		j.raise(Prefers, j.isDefined(st.Table))
	} else {
		j.tables(st.Table)
	}
}

func (j *judge) drop(st statement.Drop) {
	if st.Kind != statement.IndexObject {
		j.dropObjects(st)
		return
	}
	for _, name := range st.Names {
		o, err := j.findObject(j.ctx, indexSubject, name)
		if j.err = err; o.exists() {
			j.tables(statement.Name{Schema: o.name.Schema, Table: o.facts[tableFact]})
		}
		j.raise(Needs, j.Workbench.IsTemporary(name))
	}
}

// dropObjects leaves to plain DDL a statement that it will refuse, since the workbench has only the user's tables.
func (j *judge) dropObjects(st statement.Drop) {
	needs := j.index.Defines()
	for i := 0; objectSubjects[st.Kind] != "" && i < len(st.Names); i++ {
		o, err := j.findObject(j.ctx, objectSubjects[st.Kind], st.Names[i])
		if err == nil {
			err = j.checkNoDependents(j.ctx, o, st)
		}
		switch {
		case pgerr.Is(err, pgerr.FeatureNotSupported):
			needs = true
		case err != nil:
			return
		}
	}
	j.raise(Needs, needs)
}

// TableOfIndex returns the table of an index that was created through copyfan, if there is one.
func TableOfIndex(ctx context.Context, in *scope.Scope, name statement.Name) (statement.Name, error) {
	o, err := definer{Scope: in}.findObject(ctx, indexSubject, name)
	return statement.Name{Schema: o.name.Schema, Table: o.facts[tableFact]}, err
}

// LeavesRowsToTargets reports whether a statement looks at rows only in order to check keys that the engine checks too, or to build an index.
func LeavesRowsToTargets(st statement.Statement) bool {
	plain := func(action statement.Action) bool {
		c, adds := action.(statement.Constraint)
		return !adds || c.Obstacle == "" || c.Kind == statement.Index
	}
	switch st := st.(type) {
	case statement.CreateIndex:
		return plain(st.Index)
	case statement.AlterTable:
		return !slices.ContainsFunc(st.Actions, func(a statement.Action) bool {
			switch a.(type) {
			case statement.Attach, statement.SkippedAction:
				return true
			}
			return !plain(a)
		})
	}
	return false
}
