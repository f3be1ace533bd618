package ddl

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/value"
)

// maxNameBytes is the longest name in PostgreSQL.
const maxNameBytes = 63

func (s definer) createIndex(ctx context.Context, st statement.CreateIndex) error {
	tables, err := s.findAltered(ctx, strings.TrimSpace("CREATE INDEX "+st.Index.Name), st.Table, st.Only)
	switch {
	case err != nil || tables == nil:
		return err
	case st.IfNotExists && tables[0].Facts[scope.ConstraintFact+st.Index.Name] != "":
		s.Client.Notice("relation %q already exists, skipping", st.Index.Name)
		return nil
	}
	return s.addToPartitions(ctx, tables, st.Index, st.IfNotExists)
}

// addToPartitions adds a constraint to a table, and to its parts if they are partitions.
func (s definer) addToPartitions(ctx context.Context, tables []scope.Table, c statement.Constraint, ifNotExists bool) error {
	for _, t := range tables {
		if err := s.addConstraint(ctx, t, c, ifNotExists); err != nil || !tables[0].IsPartitioned() || c.Obstacle != "" {
			return err
		}
		c.Name = ""
	}
	return nil
}

func (s definer) addConstraint(ctx context.Context, t scope.Table, c statement.Constraint, ifNotExists bool) (err error) {
	if c.Name == "" {
		c.Name = constraintName(t, c)
	}
	if slices.ContainsFunc(c.Columns, t.Omits) {
		c.Obstacle = "a generated column"
	} else if c.Kind == statement.ForeignKey {
		c.Obstacle = "" // its actions are the workbench's
	}
	a := declared.Alteration{Kind: declared.AddIndex, Name: c.Name, Columns: c.Columns, Unique: c.Kind == statement.Unique, IfNotExists: ifNotExists}
	var parent scope.Table
	switch {
	case c.Obstacle != "":
	case c.Kind == statement.PrimaryKey:
		a.Kind = declared.AddKey
		s.Txn.Facts.Learn(t.Subject(), keyFact, declared.Encode(c.Columns))
		s.Txn.Facts.Learn(t.Subject(), declared.DroppedKey, "")
	case c.Kind == statement.ForeignKey:
		if parent, err = s.ResolveStored(ctx, c.Parent); err != nil {
			return err
		}
		if c.Obstacle, err = referTo(parent, &a, c); err != nil {
			return err
		}
		c.Parent, c.ParentColumns = parent.FullName(), a.ParentColumns
		s.Txn.Facts.Learn(parent.Subject(), referredFact+t.Name, declared.Encode(nameOf(t)))
	}
	if a.Unheld = ruleFacts(t, parent, c, a.Withheld != ""); c.Obstacle == "" && c.Kind != statement.PrimaryKey {
		s.Txn.Facts.Learn(t.Subject(), spelledFact+c.Name, spellConstraint(c))
	}
	switch {
	case c.Obstacle != "" && c.Kind == statement.PrimaryKey:
		return pgerr.Unsupported("a primary key with "+c.Obstacle, "List plain columns in PRIMARY KEY.")
	case c.Obstacle != "":
		s.warnOfLoss("the %s %s on %s was skipped: copyfan cannot pass on %s", c.Kind, c.Name, t.Name, c.Obstacle)
	default:
		if err = requireColumns(t, c.Columns); err == nil {
			err = s.Txn.DDL.AlterWithParent(ctx, t.Table, parent.Table, a)
		}
		if err == nil && (a.Unique || a.Kind == declared.AddKey) && s.holdByValue(t, c.Name, c.Columns) {
			err = s.Txn.DDL.CheckKey(ctx, t.Table, a)
		}
	}
	t.Facts[scope.ConstraintFact+c.Name] = string(c.Kind) // for the statement's next constraint
	s.Txn.Facts.Learn(t.Subject(), scope.ConstraintFact+c.Name, string(c.Kind))
	s.noteIndex(t, c)
	return err
}

// holdByValue makes a key a rule if a target would take {1.0} and {1.00} in it for two values, and reports whether it did.
func (s definer) holdByValue(t scope.Table, name string, columns []string) bool {
	byText := slices.ContainsFunc(t.Stored, func(stored schema.Stored) bool { return !stored.Link.EquatesDocuments })
	holds := byText && slices.ContainsFunc(columns, func(column string) bool {
		c, _ := t.Column(column)
		return c.Type.HasSpellings() && (c.Type.Array || c.Type.Kind == value.JSONB)
	})
	if holds {
		s.Txn.Facts.Learn(t.Subject(), declared.Rule+name, declared.Encode(scope.Rule{Kind: scope.UniqueRule}))
	}
	return holds
}

// noteIndex lets DROP INDEX find the table.
func (s definer) noteIndex(t scope.Table, c statement.Constraint) {
	if c.Kind == statement.Index || c.Kind == statement.Unique {
		s.Txn.Facts.Learn(subjectOf(indexSubject, statement.Name{Schema: t.Routed.Schema, Table: c.Name}, t.Database), tableFact, t.Routed.Name)
	}
}

// referTo makes an alteration a foreign key, or else says what is in the way.
func referTo(parent scope.Table, a *declared.Alteration, c statement.Constraint) (obstacle string, err error) {
	switch {
	case slices.ContainsFunc(c.ParentColumns, parent.Omits):
		return "a generated column", nil
	case c.ParentColumns == nil:
		c.ParentColumns = parent.Key
	}
	if len(c.ParentColumns) != len(c.Columns) {
		return "", pgerr.New(pgerr.InvalidForeignKey, "the columns of foreign key %s do not match a key of %s", c.Name, parent.Name).
			WithHint("List the columns that it refers to.")
	}
	a.Kind, a.ParentColumns, a.OnDelete, a.OnUpdate = declared.AddForeignKey, c.ParentColumns, c.OnDelete, c.OnUpdate
	switch a.Unchecked = c.NotValid; {
	case parent.IsPartitioned():
		a.Withheld = "it refers to a partitioned table"
	case c.NotValid:
		a.Withheld = "the target would check the rows that are there"
	case c.MatchFull || c.SetsSome:
		a.Withheld = "copyfan cannot pass on all its clauses"
	case c.Deferrable:
		a.Withheld, a.Deferred = "the target would check it at once", true
	}
	return "", requireColumns(parent, c.ParentColumns)
}

// ruleFacts are those that make a unique or foreign key a rule of copyfan's own.
func ruleFacts(t, parent scope.Table, c statement.Constraint, withheld bool) []declared.Fact {
	rule := declared.Fact{Subject: t.Subject(), Key: declared.Rule + c.Name}
	switch {
	case c.Obstacle != "":
		return nil
	case c.Kind == statement.Unique:
		rule.Value = declared.Encode(scope.Rule{Kind: scope.UniqueRule})
		return []declared.Fact{rule}
	case c.Kind == statement.ForeignKey:
		rule.Value = declared.Encode(scope.Rule{
			Kind: scope.ForeignKey, Columns: c.Columns, Parent: nameOf(parent), ParentColumns: c.ParentColumns,
			Deferrable: c.Deferrable, Deferred: c.Deferred, MatchFull: c.MatchFull, Withheld: withheld,
		})
		return []declared.Fact{rule, {Subject: parent.Subject(), Key: referrerKey(t, c.Name), Value: declared.Encode(nameOf(t))}}
	}
	return nil
}

// referredFact begins the key of a table's fact that another has been given a foreign key to it, whoever holds that.
const referredFact = "referred "

func referrerKey(t scope.Table, constraint string) string {
	return declared.Referrer + t.Name + " " + constraint
}

func nameOf(t scope.Table) targets.Name {
	return targets.Name{Schema: t.Routed.Schema, Table: t.Routed.Name}
}

// forgetRule follows the end of a constraint.
func (s definer) forgetRule(ctx context.Context, t scope.Table, name string) error {
	s.Txn.Facts.Learn(t.Subject(), spelledFact+name, "")
	s.Txn.Facts.Learn(t.Subject(), declared.Rule+name, "")
	rule := t.Rules().ByName[name]
	if rule.Kind != scope.ForeignKey {
		return nil
	}
	parent, err := s.Unrestricted().ResolveStored(ctx, statement.Name{Schema: rule.Parent.Schema, Table: rule.Parent.Table})
	if err == nil {
		s.Txn.Facts.Learn(parent.Subject(), referrerKey(t, name), "")
	} else if pgerr.Is(err, pgerr.UndefinedTable) {
		return nil
	}
	return err
}

// loseTrigger stands for a trigger or a rule that the workbench has not got. The table takes no rows until it is dropped.
func (s definer) loseTrigger(ctx context.Context, st statement.Trigger) error {
	tables, err := s.findAltered(ctx, st.Tag+" "+st.Name, st.Table, true)
	switch {
	case st.Drop && pgerr.Is(err, pgerr.UndefinedTable):
		return nil
	case err != nil || tables == nil:
		return err
	case st.Drop:
		s.Txn.Facts.Learn(tables[0].Subject(), declared.Rule+st.Name, "")
	default:
		s.Txn.Facts.Learn(tables[0].Subject(), declared.Rule+st.Name, declared.Encode(scope.Rule{Kind: scope.LostRule}))
		s.Client.Warn("%s %s cannot be run, so %s takes no more changes through copyfan until it is dropped", st.Tag, st.Name, tables[0].Name)
	}
	return nil
}

func requireColumns(t scope.Table, names []string) error {
	for _, name := range names {
		if _, err := t.Column(name); err != nil {
			return err
		}
	}
	return nil
}

var nameEndings = map[statement.ConstraintKind]string{
	statement.PrimaryKey: "_pkey", statement.Unique: "_key", statement.Index: "_idx",
	statement.ForeignKey: "_fkey", statement.Check: "_check", statement.Exclusion: "_excl",
}

// constraintName makes up a name much as PostgreSQL does, so that a script can drop it again.
func constraintName(t scope.Table, c statement.Constraint) string {
	if c.Kind == statement.PrimaryKey {
		c.Columns = nil
	}
	stem := strings.Join(append([]string{t.Routed.Name}, c.Columns...), "_")
	for n, ending := 1, nameEndings[c.Kind]; ; n, ending = n+1, nameEndings[c.Kind]+strconv.Itoa(n) {
		name := strings.ToValidUTF8(stem[:min(len(stem), maxNameBytes-len(ending))], "") + ending
		if t.Facts[scope.ConstraintFact+name] == "" || c.Kind == statement.PrimaryKey {
			return name
		}
	}
}

// isKeyOf reports whether a constraint is a table's primary key.
func isKeyOf(t scope.Table, name string) bool {
	kind := statement.ConstraintKind(t.Facts[scope.ConstraintFact+name])
	return kind == statement.PrimaryKey || kind == "" && name == t.Routed.Name+"_pkey" && t.Key != nil && !t.HasDroppedKey()
}

func (s definer) dropConstraint(ctx context.Context, t scope.Table, drop statement.DropConstraint) error {
	name, rule := drop.Name, t.Rules().ByName[drop.Name]
	switch kind := statement.ConstraintKind(t.Facts[scope.ConstraintFact+name]); {
	case isKeyOf(t, name) && !s.mirroring && len(t.Facts.Under(declared.Parent)) > 0:
		s.Client.Warn("the primary key %s of %s was not dropped: it is inherited", name, t.Name)
		return nil
	case isKeyOf(t, name): // most scripts add it again, or drop the table, so it would be made again for nothing
		s.Txn.Facts.Learn(t.Subject(), declared.DroppedKey, name)
		s.Client.Advise("the targets of %s keep the primary key %s until rows that come through copyfan repeat it", t.Name, name)
	case kind != statement.Check && kind != statement.Exclusion && (!rule.Withheld || rule.Deferrable):
		a := declared.Alteration{Kind: declared.DropConstraint, Name: name, IfExists: drop.IfExists && kind == "" || rule.Withheld}
		if err := s.Txn.DDL.Alter(ctx, t.Table, a); err != nil {
			return err
		}
	}
	s.Txn.Facts.Learn(t.Subject(), scope.ConstraintFact+name, "")
	return s.forgetRule(ctx, t, name)
}
