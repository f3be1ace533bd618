package ddl

import (
	"context"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// findAltered returns the table that DDL names, with its parts unless it says ONLY.
// A view has none, which the client is told.
func (s definer) findAltered(ctx context.Context, what string, name statement.Name, only bool) (tables []scope.Table, err error) {
	t, err := s.ResolveTable(ctx, name)
	if pgerr.Is(err, pgerr.UndefinedTable) {
		if view, _ := s.findObject(ctx, viewSubject, name); view.exists() { // if the ledger is down, so was the first look
			s.Client.Warn("%s on %s was skipped, as the view was", what, view.name)
			return nil, nil
		}
	}
	if err != nil || only {
		return []scope.Table{t}, err
	}
	parts, err := s.PartsOf(ctx, t)
	return append([]scope.Table{t}, parts...), err
}

func (s definer) alterTable(ctx context.Context, st statement.AlterTable) error {
	for _, action := range st.Actions {
		s.ForgetTables() // each action sees what the one before has done
		tables, err := s.findAltered(ctx, "ALTER TABLE", st.Table, st.Only)
		if st.IfExists && pgerr.Is(err, pgerr.UndefinedTable) {
			s.Client.Notice("relation %q does not exist, skipping", st.Table.Table)
			return nil
		}
		if err != nil || tables == nil {
			return err
		}
		switch action := action.(type) {
		case statement.Constraint:
			err = s.addToPartitions(ctx, tables, action, false)
		case statement.DropConstraint:
			err = s.dropConstraint(ctx, tables[0], action)
		case statement.SetDefault:
			for i := 0; err == nil && i < len(tables); i++ {
				err = s.setDefault(ctx, tables[i], action)
			}
		case statement.Attach:
			err = s.attach(ctx, tables[0], action)
		case statement.SkippedAction:
			s.Client.Warn("%s on %s was skipped", action.What, tables[0].Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s definer) setDefault(ctx context.Context, t scope.Table, action statement.SetDefault) error {
	stored, err := t.Column(action.Column)
	if err != nil {
		return err
	}
	c := newColumn{ColumnDef: targets.ColumnDef{Name: stored.Name, Type: stored.Type, NotNull: stored.NotNull}}
	if err := s.giveDefault(ctx, t.FullName(), &c, action.Default); err != nil {
		return err
	}
	for _, name := range t.Facts.Under(scope.DefaultFact).Keys() { // as CREATE TABLE spelled it, in a target that folds names
		if was, _ := t.Column(name); was.Name != c.Name {
			continue
		}
		sequence, err := s.sequenceOfCounter(ctx, t, name)
		if err == nil && (!c.counts() || c.spelled != t.Facts[scope.DefaultFact+name]) {
			err = s.saveCounter(ctx, t, sequence)
		}
		if err != nil {
			return err
		}
		s.Txn.Facts.Learn(t.Subject(), scope.DefaultFact+name, "")
	}
	s.noteDefault(t.Destination, c)
	s.noteIdentity(t, c.Name, c.identity)
	if err := s.Txn.DDL.Alter(ctx, t.Table, declared.Alteration{Kind: declared.SetDefault, Columns: []string{c.Name}, Default: c.Default}); err != nil {
		return err
	}
	return s.startCounter(ctx, t, c)
}
