package statement

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// AlterTable is ALTER TABLE.
type AlterTable struct {
	Table          Name
	Only, IfExists bool
	Actions        []Action
}

func (AlterTable) statement() {}

// CommandTag implements DDL.
func (AlterTable) CommandTag() string { return "ALTER TABLE" }

// Action is one of this file's action types, or a Constraint to add.
type Action interface{ action() }

// DropConstraint is DROP CONSTRAINT.
type DropConstraint struct {
	Name     string
	IfExists bool
}

// SetDefault sets or, with nil, drops a column's default or identity.
type SetDefault struct {
	Column  string
	Default *ColumnDefault
}

// Attach is ATTACH PARTITION or DETACH PARTITION.
type Attach struct {
	Partition Name
	Detach    bool
}

// SkippedAction is one that no target is given.
type SkippedAction struct{ What string }

func (Constraint) action()     {}
func (DropConstraint) action() {}
func (SetDefault) action()     {}
func (Attach) action()         {}
func (SkippedAction) action()  {}

var skippedActions = map[string][]pg.AlterTableType{
	"OWNER TO": {pg.AlterTableType_AT_ChangeOwner},
	"ENABLE or DISABLE TRIGGER": {
		pg.AlterTableType_AT_DisableTrig, pg.AlterTableType_AT_DisableTrigAll, pg.AlterTableType_AT_DisableTrigUser, pg.AlterTableType_AT_EnableTrig,
		pg.AlterTableType_AT_EnableTrigAll, pg.AlterTableType_AT_EnableTrigUser, pg.AlterTableType_AT_EnableAlwaysTrig, pg.AlterTableType_AT_EnableReplicaTrig,
	},
	"ENABLE or DISABLE RULE": {
		pg.AlterTableType_AT_EnableRule, pg.AlterTableType_AT_DisableRule, pg.AlterTableType_AT_EnableAlwaysRule, pg.AlterTableType_AT_EnableReplicaRule,
	},
	"ROW LEVEL SECURITY": {
		pg.AlterTableType_AT_EnableRowSecurity, pg.AlterTableType_AT_DisableRowSecurity, pg.AlterTableType_AT_ForceRowSecurity, pg.AlterTableType_AT_NoForceRowSecurity,
	},
	"a storage setting": {
		pg.AlterTableType_AT_SetStatistics, pg.AlterTableType_AT_SetStorage, pg.AlterTableType_AT_SetCompression, pg.AlterTableType_AT_SetOptions,
		pg.AlterTableType_AT_ResetOptions, pg.AlterTableType_AT_SetRelOptions, pg.AlterTableType_AT_ResetRelOptions, pg.AlterTableType_AT_ClusterOn,
		pg.AlterTableType_AT_DropCluster, pg.AlterTableType_AT_SetLogged, pg.AlterTableType_AT_SetUnLogged, pg.AlterTableType_AT_SetTableSpace,
		pg.AlterTableType_AT_SetAccessMethod, pg.AlterTableType_AT_DropOids,
	},
	"REPLICA IDENTITY":    {pg.AlterTableType_AT_ReplicaIdentity},
	"VALIDATE CONSTRAINT": {pg.AlterTableType_AT_ValidateConstraint},
}

func convertAlterTable(n *pg.AlterTableStmt) (Statement, error) {
	table := tableName(n.Relation)
	if n.Objtype != pg.ObjectType_OBJECT_TABLE && n.MissingOk {
		return absent("ALTER "+objectWords(n.Objtype), n.Objtype, table.String()), nil
	}
	if n.Objtype != pg.ObjectType_OBJECT_TABLE && n.Cmds[0].GetAlterTableCmd().GetSubtype() == pg.AlterTableType_AT_ChangeOwner {
		return skipped("ALTER "+objectWords(n.Objtype), table.String()+" OWNER TO"), nil
	}
	if n.Objtype != pg.ObjectType_OBJECT_TABLE {
		return skipped("ALTER "+objectWords(n.Objtype), table.String()), nil
	}
	alter := AlterTable{Table: table, Only: !n.Relation.GetInh(), IfExists: n.MissingOk}
	var lost []string
	for _, node := range n.Cmds {
		action := actionOf(node.GetAlterTableCmd())
		if action == nil {
			return nil, unsupported("this form of ALTER TABLE")
		}
		if skip, ok := action.(SkippedAction); ok {
			lost = append(lost, skip.What)
		}
		alter.Actions = append(alter.Actions, action)
	}
	if len(lost) == len(alter.Actions) { // it needs no grant, and the table may be a view or a sequence
		return Nothing{Tag: "ALTER TABLE", Warning: strings.Join(lost, ", ") + " on " + table.String() + " was skipped: " + notPassedOn}, nil
	}
	return alter, nil
}

func actionOf(cmd *pg.AlterTableCmd) Action {
	switch kind := cmd.GetSubtype(); kind {
	case pg.AlterTableType_AT_AddConstraint:
		if c, ok := constraintOf(cmd.Def.GetConstraint(), nil); ok {
			return c
		}
	case pg.AlterTableType_AT_DropConstraint:
		return DropConstraint{cmd.Name, cmd.MissingOk}
	case pg.AlterTableType_AT_ColumnDefault, pg.AlterTableType_AT_DropIdentity:
		return SetDefault{Column: cmd.Name, Default: defaultOf(cmd.Def)}
	case pg.AlterTableType_AT_AddIdentity:
		return SetDefault{Column: cmd.Name, Default: identityOf(cmd.Def.GetConstraint())}
	case pg.AlterTableType_AT_AttachPartition, pg.AlterTableType_AT_DetachPartition:
		return Attach{Partition: tableName(cmd.Def.GetPartitionCmd().GetName()), Detach: kind == pg.AlterTableType_AT_DetachPartition}
	default:
		for what, kinds := range skippedActions {
			if slices.Contains(kinds, kind) {
				return SkippedAction{strings.TrimSuffix(what+" of "+cmd.Name, " of ")}
			}
		}
	}
	return nil
}
