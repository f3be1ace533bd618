package scope

import (
	"context"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// FindTable resolves the name of a table whose rows a statement loads, reads or deletes.
func (s *Scope) FindTable(ctx context.Context, name statement.Name) (Table, error) {
	t, err := s.ResolveTable(ctx, name)
	if err != nil || len(t.Facts) == 0 {
		return t, err
	}
	if err := s.refuseHollowPartition(ctx, t); err != nil {
		return t, err
	}
	parts, err := s.PartsOf(ctx, t)
	whole := *t.Table
	whole.Partitioned = t.IsPartitioned()
	for _, part := range parts {
		whole.Parts = append(whole.Parts, part.Table)
	}
	t.Table = &whole
	return t, err
}

// PartsOf returns a table's children, their children, and so on.
func (s *Scope) PartsOf(ctx context.Context, t Table) ([]Table, error) {
	return s.relatives(ctx, t, declared.Child, declared.Parent)
}

// relatives follows one kind of link from a table, for as long as the link back is there too.
func (s *Scope) relatives(ctx context.Context, t Table, link, back string) ([]Table, error) {
	found := []Table{t}
	for i := 0; i < len(found); i++ {
		links := found[i].Facts.Under(link)
		for _, key := range links.Keys() {
			name, err := declared.Decode[targets.Name](links[key])
			if err != nil {
				return nil, err
			}
			relative, err := s.ResolveStored(ctx, statement.Name{Schema: name.Schema, Table: name.Table})
			if err == nil && relative.Facts[back+found[i].Name] != "" && !relative.IsAmong(found) {
				found = append(found, relative)
			} else if err != nil && !pgerr.Is(err, pgerr.UndefinedTable) {
				return nil, err
			}
		}
	}
	return found[1:], nil
}

// refuseHollowPartition refuses a partition whose rows were loaded into its parent, among all the others.
func (s *Scope) refuseHollowPartition(ctx context.Context, t Table) error {
	holder, err := s.HolderOfRows(ctx, t)
	if holder != "" {
		return pgerr.New(pgerr.FeatureNotSupported, "the rows of partition %s are stored in %s, and copyfan cannot tell them from the others", t.Name, holder).
			WithHint("Use %s in its place.", holder)
	}
	return err
}

// HolderOfRows returns the name of the ancestor into which a partition's rows were loaded, if they were.
func (s *Scope) HolderOfRows(ctx context.Context, t Table) (string, error) {
	ancestors, err := s.relatives(ctx, t, declared.Parent, declared.Child)
	if pgerr.Is(err, pgerr.InsufficientPrivilege) {
		return "", nil // a grant for a child needs none for its parent
	}
	for _, ancestor := range ancestors {
		if !ancestor.IsPartitioned() {
			continue
		}
		if found, err := s.Txn.HasRows(ctx, ancestor.Table); err != nil {
			return "", err
		} else if found {
			return ancestor.Name, nil
		}
	}
	return "", err
}
