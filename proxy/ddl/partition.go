package ddl

import (
	"context"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

func (s definer) attach(ctx context.Context, parent scope.Table, action statement.Attach) error {
	child, err := s.ResolveTable(ctx, action.Partition)
	switch {
	case err != nil:
		return err
	case !parent.IsPartitioned():
		return pgerr.New(pgerr.WrongObjectType, "table %q was not created through copyfan as a partitioned table", parent.Routed.Name)
	}
	if found, err := s.Txn.HasRows(ctx, parent.Table); err != nil {
		return err
	} else if found {
		return pgerr.Unsupported("changing the partitions of a table that holds its rows itself", "Load or delete the rows through "+parent.Name+".")
	}
	if !action.Detach {
		s.adopt(parent, child)
		return nil
	}
	s.Txn.Facts.Learn(parent.Subject(), declared.Child+child.Name, "")
	s.Txn.Facts.Learn(child.Subject(), declared.Parent+parent.Name, "")
	return nil
}

// adopt makes one table a part of another, and tells the client where its rows will be.
func (s definer) adopt(parent, child scope.Table) {
	link := func(from scope.Table, kind string, to scope.Table) {
		s.Txn.Facts.Learn(from.Subject(), kind+to.Name, declared.Encode(targets.Name{Schema: to.Routed.Schema, Table: to.Routed.Name}))
	}
	link(parent, declared.Child, child)
	link(child, declared.Parent, parent)
	notice := pgerr.Notice{
		Warning: true,
		Message: child.Name + " is a table of its own in the targets: rows loaded into it are in " + parent.Name + " only when read through copyfan",
	}
	if parent.IsPartitioned() {
		notice.Hint = "To keep all rows in " + parent.Name + ", load them there, as a dump made with --load-via-partition-root does."
	}
	if parent.Facts[declared.Child+child.Name] == "" {
		s.Client.Notify(notice)
	}
}
