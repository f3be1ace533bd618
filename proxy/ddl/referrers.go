package ddl

import (
	"context"
	"slices"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// Referring returns the tables that have been given a foreign key to one through copyfan. Some may have lost it since.
func Referring(t scope.Table) []targets.Name {
	referrers, referred := t.Rules().Referrers, t.Facts.Under(referredFact)
	for _, key := range referred.Keys() {
		if name, err := declared.Decode[targets.Name](referred[key]); err == nil && !slices.Contains(referrers, name) {
			referrers = append(referrers, name)
		}
	}
	return referrers
}

// KeysTo returns the foreign keys from one table to another that were created through copyfan.
func KeysTo(child, parent scope.Table) (keys []statement.Constraint, _ error) {
	spelled := child.Facts.Under(spelledFact)
	for _, name := range spelled.Keys() {
		k, err := statement.ParseConstraint(strings.Replace(spelled[name], "\x00", "t", 1))
		if err != nil {
			return nil, err
		} else if k.Parent == parent.FullName() {
			keys = append(keys, k)
		}
	}
	return keys, nil
}

// MustCascade reports whether the workbench must run the actions of the foreign keys to a table, when it loses
// rows. A target's own would check no rule of the tables that they reach, and in batches could not be undone.
func MustCascade(ctx context.Context, in *scope.Scope, t scope.Table) (bool, error) {
	if in.Txn.CheckCascade(t.Table) != nil {
		return Referring(t) != nil, nil //nolint:nilerr // the workbench knows only those
	}
	for reached, i := []scope.Table{t}, 0; i < len(reached); i++ {
		for _, name := range Referring(reached[i]) {
			if !reached[i].Cascades() {
				break
			}
			child, err := in.Unrestricted().ResolveStored(ctx, Named(name))
			var keys []statement.Constraint
			if err == nil {
				keys, err = KeysTo(child, reached[i])
			}
			if err != nil && !pgerr.Is(err, pgerr.UndefinedTable) {
				return false, err
			}
			for _, k := range keys {
				switch {
				case k.OnDelete == "CASCADE" && child.HasDeleteRules(), strings.HasPrefix(k.OnDelete, "SET") && child.HasInsertRules(true):
					return true, nil
				case k.OnDelete == "CASCADE" && !child.IsAmong(reached):
					reached = append(reached, child)
				}
			}
		}
	}
	return false, nil
}
