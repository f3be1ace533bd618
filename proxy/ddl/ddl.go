// Package ddl runs the statements that change the schema. What targets can hold goes to them
// through the transaction. The rest, such as enums, sequences and partitions, is kept as facts in the ledger.
package ddl

import (
	"context"

	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
)

// A definer runs DDL in one scope.
type definer struct {
	*scope.Scope
	// mirroring is set when the workbench has run the DDL, and holds whatever the targets do not get.
	mirroring bool
}

// warnOfLoss tells the client of something that is left out.
func (s definer) warnOfLoss(format string, args ...any) {
	if !s.mirroring {
		s.Client.Warn(format, args...)
	}
}

// Run runs one statement. In a dry run, the transaction keeps its changes to the session.
func Run(ctx context.Context, in *scope.Scope, st statement.DDL) (err error) {
	s := definer{Scope: in}
	if err := s.RequireDDL(st.CommandTag()); err != nil {
		return err
	}
	s.Rehearsing(st.CommandTag())
	switch st := st.(type) {
	case statement.CreateTable:
		err = s.createTable(ctx, st)
	case statement.DropTable:
		err = s.dropTable(ctx, st)
	case statement.CreateSchema: // a target that has schemas gets each with its first table
		s.list(Ident{Kind: Namespace, Schema: st.Name}, Entry{})
	case statement.Trigger:
		err = s.loseTrigger(ctx, st)
	case statement.AlterTable:
		err = s.alterTable(ctx, st)
	case statement.CreateIndex:
		err = s.createIndex(ctx, st)
	case statement.CreateType:
		err = s.createType(ctx, st)
	case statement.CreateSequence:
		if err := s.checkUnused(ctx, st); err != nil {
			return err
		}
		if err = s.createSequence(ctx, st, st.Sequence.Name); err == nil {
			s.listNew(Sequence, st.Sequence.Name)
		}
	case statement.RestartSequence:
		err = s.moveSequence(ctx, st.Name, st.With, st.IfExists)
	case statement.CreateView:
		s.Client.Warn("%s", st.Warning)
		if name, err := s.newName(st.Name); err == nil {
			s.Txn.Facts.Learn(subjectOf(viewSubject, name, s.databaseOf(name)), ownerFact, s.User)
		}
	case statement.CreateExtension:
		s.Client.Warn("%s", st.Warning)
		s.Txn.Facts.Learn(extensionsSubject+s.Database, st.Name, "yes")
	case statement.Drop:
		err = s.drop(ctx, st)
	}
	return err
}

// HasExtensions reports whether CREATE EXTENSION has been run in the session's database.
func HasExtensions(ctx context.Context, in *scope.Scope) (bool, error) {
	names, err := in.Txn.Facts.Of(ctx, extensionsSubject+in.Database)
	return len(names) > 0, err
}
