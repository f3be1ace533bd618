package statement

import (
	"cmp"
	"fmt"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

const notPassedOn = "copyfan passes only tables, keys and indexes on to its targets"

func skipped(tag, name string) Nothing {
	return Nothing{Tag: tag, Warning: strings.TrimSpace(tag+" "+name) + " was skipped: " + notPassedOn}
}

// absent is IF EXISTS of a kind of object that copyfan never has.
func absent(tag string, kind pg.ObjectType, name string) Nothing {
	return Nothing{Tag: tag, Notice: fmt.Sprintf("%s %q does not exist, skipping", strings.ToLower(objectWords(kind)), name)}
}

// skippable returns the tag and the object of a statement that pg_dump writes, and that
// neither stores rows nor changes how a table stores them. For any other the tag is empty.
func skippable(node *pg.Node) (tag, name string) {
	switch n := node.GetNode().(type) {
	case *pg.Node_CommentStmt:
		return "COMMENT", "ON " + objectWords(n.CommentStmt.Objtype) + " " + objectName(n.CommentStmt.Object).whole()
	case *pg.Node_SecLabelStmt:
		return "SECURITY LABEL", "ON " + objectName(n.SecLabelStmt.Object).whole()
	case *pg.Node_GrantStmt:
		if n.GrantStmt.IsGrant {
			return "GRANT", "ON " + objectNames(n.GrantStmt.Objects)
		}
		return "REVOKE", "ON " + objectNames(n.GrantStmt.Objects)
	case *pg.Node_AlterDefaultPrivilegesStmt:
		return "ALTER DEFAULT PRIVILEGES", ""
	case *pg.Node_AlterOwnerStmt:
		return "ALTER " + objectWords(n.AlterOwnerStmt.ObjectType), objectName(n.AlterOwnerStmt.Object).whole() + " OWNER TO"
	case *pg.Node_CreateFunctionStmt:
		if n.CreateFunctionStmt.IsProcedure {
			return "CREATE PROCEDURE", dottedName(n.CreateFunctionStmt.Funcname).String()
		}
		return "CREATE FUNCTION", dottedName(n.CreateFunctionStmt.Funcname).String()
	case *pg.Node_CreatePolicyStmt:
		return "CREATE POLICY", n.CreatePolicyStmt.PolicyName + " ON " + tableName(n.CreatePolicyStmt.Table).String()
	case *pg.Node_RefreshMatViewStmt:
		return "REFRESH MATERIALIZED VIEW", tableName(n.RefreshMatViewStmt.Relation).String()
	case *pg.Node_DefineStmt:
		return "CREATE " + objectWords(n.DefineStmt.Kind), dottedName(n.DefineStmt.Defnames).String()
	case *pg.Node_CompositeTypeStmt:
		return "CREATE TYPE", tableName(n.CompositeTypeStmt.Typevar).String()
	case *pg.Node_CreateRangeStmt:
		return "CREATE TYPE", dottedName(n.CreateRangeStmt.TypeName).String()
	}
	return skippableRarity(node)
}

func skippableRarity(node *pg.Node) (tag, name string) {
	switch n := node.GetNode().(type) {
	case *pg.Node_CreatedbStmt:
		return "CREATE DATABASE", n.CreatedbStmt.Dbname
	case *pg.Node_AlterDatabaseSetStmt:
		return "ALTER DATABASE", n.AlterDatabaseSetStmt.Dbname
	case *pg.Node_CreateStatsStmt:
		return "CREATE STATISTICS", dottedName(n.CreateStatsStmt.Defnames).String()
	case *pg.Node_AlterStatsStmt:
		return "ALTER STATISTICS", dottedName(n.AlterStatsStmt.Defnames).String()
	case *pg.Node_CreateEventTrigStmt:
		return "CREATE EVENT TRIGGER", n.CreateEventTrigStmt.Trigname
	case *pg.Node_AlterEventTrigStmt:
		return "ALTER EVENT TRIGGER", n.AlterEventTrigStmt.Trigname
	case *pg.Node_CreateCastStmt:
		return "CREATE CAST", "FROM " + dottedName(n.CreateCastStmt.Sourcetype.GetNames()).String()
	case *pg.Node_CreateOpClassStmt:
		return "CREATE OPERATOR CLASS", dottedName(n.CreateOpClassStmt.Opclassname).String()
	case *pg.Node_CreateOpFamilyStmt:
		return "CREATE OPERATOR FAMILY", dottedName(n.CreateOpFamilyStmt.Opfamilyname).String()
	case *pg.Node_AlterOpFamilyStmt:
		return "ALTER OPERATOR FAMILY", dottedName(n.AlterOpFamilyStmt.Opfamilyname).String()
	case *pg.Node_AlterTsconfigurationStmt:
		return "ALTER TEXT SEARCH CONFIGURATION", dottedName(n.AlterTsconfigurationStmt.Cfgname).String()
	case *pg.Node_CreatePlangStmt:
		return "CREATE LANGUAGE", n.CreatePlangStmt.Plname
	case *pg.Node_CreateConversionStmt:
		return "CREATE CONVERSION", dottedName(n.CreateConversionStmt.ConversionName).String()
	case *pg.Node_CreatePublicationStmt:
		return "CREATE PUBLICATION", n.CreatePublicationStmt.Pubname
	case *pg.Node_AlterPublicationStmt:
		return "ALTER PUBLICATION", n.AlterPublicationStmt.Pubname
	case *pg.Node_CreateSubscriptionStmt:
		return "CREATE SUBSCRIPTION", n.CreateSubscriptionStmt.Subname
	case *pg.Node_CreateFdwStmt:
		return "CREATE FOREIGN DATA WRAPPER", n.CreateFdwStmt.Fdwname
	case *pg.Node_CreateForeignServerStmt:
		return "CREATE SERVER", n.CreateForeignServerStmt.Servername
	case *pg.Node_AlterExtensionStmt:
		return "ALTER EXTENSION", n.AlterExtensionStmt.Extname
	case *pg.Node_CreateUserMappingStmt:
		return "CREATE USER MAPPING", "FOR SERVER " + n.CreateUserMappingStmt.Servername
	}
	return "", ""
}

var abbreviatedObjects = map[string]string{
	"MATVIEW": "MATERIALIZED VIEW", "TABCONSTRAINT": "CONSTRAINT", "DOMCONSTRAINT": "CONSTRAINT", "STATISTIC EXT": "STATISTICS",
	"OPCLASS": "OPERATOR CLASS", "OPFAMILY": "OPERATOR FAMILY", "FDW": "FOREIGN DATA WRAPPER", "FOREIGN SERVER": "SERVER",
	"TSCONFIGURATION": "TEXT SEARCH CONFIGURATION", "TSDICTIONARY": "TEXT SEARCH DICTIONARY", "LARGEOBJECT": "LARGE OBJECT",
}

// objectWords spells a kind of object as SQL does.
func objectWords(kind pg.ObjectType) string {
	words := strings.ReplaceAll(strings.TrimPrefix(kind.String(), "OBJECT_"), "_", " ")
	return cmp.Or(abbreviatedObjects[words], words)
}

// objectName reads any of the ways in which the grammar names an object.
func objectName(node *pg.Node) Name {
	switch n := node.GetNode().(type) {
	case *pg.Node_List:
		return dottedName(n.List.Items)
	case *pg.Node_TypeName:
		return dottedName(n.TypeName.Names)
	case *pg.Node_ObjectWithArgs:
		return dottedName(n.ObjectWithArgs.Objname)
	case *pg.Node_RangeVar:
		return tableName(n.RangeVar)
	}
	return Name{Table: node.GetString_().GetSval()}
}

func objectNames(nodes []*pg.Node) string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = objectName(node).whole()
	}
	return strings.Join(names, ", ")
}

// whole spells all three parts, as a column or a trigger has.
func (n Name) whole() string { return strings.TrimPrefix(n.Database+"."+n.String(), ".") }
