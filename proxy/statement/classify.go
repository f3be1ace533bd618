package statement

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// binaryCursor is PostgreSQL's CURSOR_OPT_BINARY.
const binaryCursor = 1

// classify notes a statement's subject and returns its class. A kind that is not listed is Other.
func (in *inspection) classify(node *pg.Node) Class {
	switch n := node.GetNode().(type) {
	case *pg.Node_SelectStmt, *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt, *pg.Node_MergeStmt,
		*pg.Node_FetchStmt, *pg.Node_ClosePortalStmt, *pg.Node_ConstraintsSetStmt, *pg.Node_DiscardStmt:
	case *pg.Node_ExplainStmt:
		return in.classify(n.ExplainStmt.Query)
	case *pg.Node_PrepareStmt:
		in.Prepares = n.PrepareStmt.Name
	case *pg.Node_ExecuteStmt:
		in.Executes = n.ExecuteStmt.Name
	case *pg.Node_DeclareCursorStmt:
		if n.DeclareCursorStmt.Options&binaryCursor != 0 {
			in.Refusal = "a BINARY cursor"
		}
	case *pg.Node_CopyStmt:
		in.classifyCopy(n.CopyStmt)
	case *pg.Node_TruncateStmt:
		in.noteAll(n.TruncateStmt.Relations, Deletes)
		in.Cascade = n.TruncateStmt.Behavior == pg.DropBehavior_DROP_CASCADE
	case *pg.Node_LockStmt:
		in.noteAll(n.LockStmt.Relations, Updates)
	case *pg.Node_VacuumStmt:
		for _, rel := range n.VacuumStmt.Rels {
			in.note(rel.GetVacuumRelation().GetRelation(), Mirrors)
		}
		if in.NoBlock = n.VacuumStmt.IsVacuumcmd; n.VacuumStmt.Rels == nil {
			return Other
		}
	default:
		return in.classifyDefinition(node)
	}
	return Data
}

func (in *inspection) classifyCopy(n *pg.CopyStmt) {
	in.Copy = true
	if n.IsProgram || n.Filename != "" {
		in.Refusal = "COPY with a file or program"
	}
	if n.IsFrom {
		in.note(n.Relation, Inserts)
	}
}

var sharedObjects = []pg.ObjectType{pg.ObjectType_OBJECT_SCHEMA, pg.ObjectType_OBJECT_TYPE, pg.ObjectType_OBJECT_DOMAIN}

func (in *inspection) classifyDefinition(node *pg.Node) Class {
	switch n := node.GetNode().(type) {
	case *pg.Node_CreateStmt:
		in.note(n.CreateStmt.Relation, Creates)
		in.noteAll(n.CreateStmt.InhRelations, Defines)
	case *pg.Node_CreateTableAsStmt:
		in.note(n.CreateTableAsStmt.Into.GetRel(), Creates)
		if n.CreateTableAsStmt.Query.GetSelectStmt() == nil {
			return Other
		}
	case *pg.Node_ViewStmt:
		in.note(n.ViewStmt.View, Creates)
		in.TempView, in.Refs[0].Temp = in.Refs[0].Temp, false
	case *pg.Node_CreateSeqStmt:
		in.note(n.CreateSeqStmt.Sequence, Creates)
	case *pg.Node_AlterSeqStmt:
		in.note(n.AlterSeqStmt.Sequence, Defines)
		in.Refs[0].Part = true
	case *pg.Node_IndexStmt:
		in.note(n.IndexStmt.Relation, Defines)
		in.NoBlock = n.IndexStmt.Concurrent
	case *pg.Node_RefreshMatViewStmt:
		in.note(n.RefreshMatViewStmt.Relation, Merges)
	case *pg.Node_AlterTableStmt:
		return in.classifyAlter(n.AlterTableStmt)
	case *pg.Node_RenameStmt:
		return in.classifyRename(n.RenameStmt)
	case *pg.Node_DropStmt:
		in.Drops = true
		in.Cascade, in.NoBlock = n.DropStmt.Behavior == pg.DropBehavior_DROP_CASCADE, n.DropStmt.Concurrent
		class := in.classifyObjects(n.DropStmt.RemoveType, n.DropStmt.Objects)
		if slices.Contains(sharedObjects, n.DropStmt.RemoveType) {
			class, in.Schema = Shared, n.DropStmt.Objects[0].GetString_().GetSval()
		}
		return class
	case *pg.Node_CommentStmt:
		return in.classifyObjects(n.CommentStmt.Objtype, []*pg.Node{n.CommentStmt.Object})
	default:
		return in.classifyRest(node)
	}
	return Definition
}

func (in *inspection) classifyRest(node *pg.Node) Class {
	switch n := node.GetNode().(type) {
	case *pg.Node_CreateSchemaStmt:
		if in.Schema = n.CreateSchemaStmt.Schemaname; n.CreateSchemaStmt.SchemaElts != nil {
			return Other
		} else if n.CreateSchemaStmt.Authrole == nil {
			return Shared
		}
	case *pg.Node_CreateEnumStmt, *pg.Node_CreateDomainStmt, *pg.Node_AlterEnumStmt:
		return Shared
	case *pg.Node_DoStmt:
		for _, o := range options(n.DoStmt.Args) {
			if o.Name == "as" {
				in.Body = o.Value
			} else if o.Value != "plpgsql" {
				in.Refusal = "a DO block in " + o.Value
			}
		}
	case *pg.Node_CreateExtensionStmt:
		if name := n.CreateExtensionStmt.Extname; name == "aws_s3" || name == "aws_commons" { // copyfan's own
			return Other
		}
	case *pg.Node_CreateTrigStmt:
		in.note(n.CreateTrigStmt.Relation, Defines)
	case *pg.Node_CreatePolicyStmt:
		in.note(n.CreatePolicyStmt.Table, Defines)
	case *pg.Node_CompositeTypeStmt:
		in.noted[n.CompositeTypeStmt.Typevar] = true
	case *pg.Node_GrantStmt:
		in.noteAll(n.GrantStmt.Objects, Defines)
	case *pg.Node_CallStmt, *pg.Node_CreateFunctionStmt, *pg.Node_AlterOwnerStmt, *pg.Node_NotifyStmt:
	default:
		return Other
	}
	return Privileged
}

// plainAlterations change a table's columns and constraints, and not who may do what with it.
var plainAlterations = []pg.AlterTableType{
	pg.AlterTableType_AT_AddColumn, pg.AlterTableType_AT_DropColumn, pg.AlterTableType_AT_AlterColumnType,
	pg.AlterTableType_AT_ColumnDefault, pg.AlterTableType_AT_SetNotNull, pg.AlterTableType_AT_DropNotNull,
	pg.AlterTableType_AT_AddConstraint, pg.AlterTableType_AT_DropConstraint, pg.AlterTableType_AT_ValidateConstraint,
	pg.AlterTableType_AT_AddIdentity, pg.AlterTableType_AT_SetIdentity, pg.AlterTableType_AT_DropIdentity,
	pg.AlterTableType_AT_SetStatistics, pg.AlterTableType_AT_SetStorage, pg.AlterTableType_AT_SetLogged, pg.AlterTableType_AT_SetUnLogged,
	pg.AlterTableType_AT_AttachPartition, pg.AlterTableType_AT_DetachPartition,
}

func (in *inspection) classifyAlter(n *pg.AlterTableStmt) Class {
	in.note(n.Relation, Defines)
	in.Refs[0].Part = n.Objtype == pg.ObjectType_OBJECT_INDEX || n.Objtype == pg.ObjectType_OBJECT_SEQUENCE
	class := Definition
	for _, node := range n.Cmds {
		cmd := node.GetAlterTableCmd()
		in.Cascade = in.Cascade || cmd.GetBehavior() == pg.DropBehavior_DROP_CASCADE
		for _, what := range []string{"ENABLE or DISABLE TRIGGER", "ENABLE or DISABLE RULE", "VALIDATE CONSTRAINT"} {
			in.Toggles = in.Toggles || slices.Contains(skippedActions[what], cmd.GetSubtype())
		}
		if !slices.Contains(plainAlterations, cmd.GetSubtype()) {
			class = Privileged
		}
	}
	return class
}

func (in *inspection) classifyRename(n *pg.RenameStmt) Class {
	if n.Relation == nil {
		return Other
	}
	in.note(n.Relation, Defines)
	switch n.RenameType {
	case pg.ObjectType_OBJECT_TABLE, pg.ObjectType_OBJECT_VIEW, pg.ObjectType_OBJECT_MATVIEW, pg.ObjectType_OBJECT_INDEX, pg.ObjectType_OBJECT_SEQUENCE:
		in.NewName = n.Newname
	case pg.ObjectType_OBJECT_COLUMN, pg.ObjectType_OBJECT_TABCONSTRAINT:
	default:
		return Privileged
	}
	return Definition
}

// classifyObjects is for DROP and COMMENT, which name their objects by lists of words.
func (in *inspection) classifyObjects(kind pg.ObjectType, objects []*pg.Node) Class {
	class, part, inner := Definition, false, 0
	switch kind {
	case pg.ObjectType_OBJECT_TABLE, pg.ObjectType_OBJECT_VIEW, pg.ObjectType_OBJECT_MATVIEW:
	case pg.ObjectType_OBJECT_INDEX, pg.ObjectType_OBJECT_SEQUENCE:
		part = true
	case pg.ObjectType_OBJECT_COLUMN, pg.ObjectType_OBJECT_TABCONSTRAINT:
		inner = 1
	case pg.ObjectType_OBJECT_TRIGGER, pg.ObjectType_OBJECT_POLICY, pg.ObjectType_OBJECT_RULE:
		class, inner = Privileged, 1
	default:
		if in.Cascade {
			in.Refusal = "DROP with CASCADE of anything but a table, view, index or sequence"
		}
		return Privileged
	}
	for _, object := range objects {
		words := object.GetList().GetItems()
		in.Refs = append(in.Refs, Ref{Name: dottedName(words[:max(len(words)-inner, 0)]), Use: Defines, Part: part})
	}
	return class
}
