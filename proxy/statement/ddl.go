package statement

import (
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"copyfan/targets/value"
)

// DDL is a statement that changes the schema.
type DDL interface {
	Statement
	CommandTag() string
}

// DropTable is DROP TABLE.
type DropTable struct {
	Tables            []Name
	IfExists, Cascade bool
}

// Drop is DROP of an object that copyfan keeps track of.
type Drop struct {
	Kind              ObjectKind
	Names             []Name
	IfExists, Cascade bool
}

// ObjectKind is spelled as in DROP.
type ObjectKind string

// The kinds of object.
const (
	SchemaObject   ObjectKind = "SCHEMA"
	TypeObject     ObjectKind = "TYPE"
	DomainObject   ObjectKind = "DOMAIN"
	SequenceObject ObjectKind = "SEQUENCE"
	IndexObject    ObjectKind = "INDEX"
)

// DropDatabase is DROP DATABASE. It is no DDL of the session's own database.
type DropDatabase struct{ Name string }

// Tag is the statement's.
func (DropDatabase) Tag() string { return "DROP DATABASE" }

// CreateSchema is CREATE SCHEMA.
type CreateSchema struct{ Name string }

// CreateType is CREATE TYPE AS ENUM, or CREATE DOMAIN.
type CreateType struct {
	Name    Name
	Domain  bool
	Column  ColumnDef // what a column of the type stands for
	Checked bool      // a domain has CHECK constraints
}

// CreateSequence is CREATE SEQUENCE.
type CreateSequence struct {
	Sequence    Sequence
	IfNotExists bool
}

// RestartSequence is ALTER SEQUENCE with RESTART.
type RestartSequence struct {
	Name     Name
	With     int64
	IfExists bool
}

// CreateView is a view or a foreign table. No target gets it, but later statements may name it.
type CreateView struct {
	Name Name
	Nothing
}

// CreateExtension is one that no target gets, but whose tables a dump may name.
type CreateExtension struct {
	Name, Schema string
	Nothing
}

// Trigger creates or drops a trigger or a rule, which only the workbench can run.
type Trigger struct {
	Tag, Name string
	Table     Name
	Drop      bool
}

// CommandTag implements DDL.
func (t Trigger) CommandTag() string { return t.Tag }

func (Trigger) statement()         {}
func (DropTable) statement()       {}
func (Drop) statement()            {}
func (DropDatabase) statement()    {}
func (CreateSchema) statement()    {}
func (CreateType) statement()      {}
func (CreateSequence) statement()  {}
func (RestartSequence) statement() {}

// CommandTag implements DDL.
func (DropTable) CommandTag() string { return "DROP TABLE" }

// CommandTag implements DDL.
func (d Drop) CommandTag() string { return "DROP " + string(d.Kind) }

// CommandTag implements DDL.
func (CreateSchema) CommandTag() string { return "CREATE SCHEMA" }

// CommandTag implements DDL.
func (t CreateType) CommandTag() string {
	if t.Domain {
		return "CREATE DOMAIN"
	}
	return "CREATE TYPE"
}

// CommandTag implements DDL.
func (CreateSequence) CommandTag() string { return "CREATE SEQUENCE" }

// CommandTag implements DDL.
func (RestartSequence) CommandTag() string { return "ALTER SEQUENCE" }

// CommandTag implements DDL.
func (v CreateView) CommandTag() string { return v.Tag }

// CommandTag implements DDL.
func (e CreateExtension) CommandTag() string { return e.Tag }

func convertDDL(node *pg.Node) (Statement, error) {
	switch n := node.GetNode().(type) {
	case *pg.Node_IndexStmt:
		return convertIndex(n.IndexStmt), nil
	case *pg.Node_CreateSchemaStmt:
		if n.CreateSchemaStmt.SchemaElts != nil {
			return nil, unsupported("CREATE SCHEMA with statements inside it")
		}
		return CreateSchema{n.CreateSchemaStmt.Schemaname}, nil
	case *pg.Node_DropdbStmt:
		return DropDatabase{n.DropdbStmt.Dbname}, nil
	case *pg.Node_CreateEnumStmt:
		labels := value.Type{Kind: value.Enum, Labels: identifiers(n.CreateEnumStmt.Vals)}
		return CreateType{Name: dottedName(n.CreateEnumStmt.TypeName), Column: ColumnDef{Type: labels}}, nil
	case *pg.Node_CreateDomainStmt:
		return convertDomain(n.CreateDomainStmt)
	case *pg.Node_CreateSeqStmt:
		return CreateSequence{sequenceOf(tableName(n.CreateSeqStmt.Sequence), n.CreateSeqStmt.Options), n.CreateSeqStmt.IfNotExists}, nil
	case *pg.Node_AlterSeqStmt:
		return convertAlterSequence(n.AlterSeqStmt)
	case *pg.Node_DropUserMappingStmt:
		return dropOther(pg.ObjectType_OBJECT_USER_MAPPING, n.DropUserMappingStmt.Servername, n.DropUserMappingStmt.MissingOk), nil
	case *pg.Node_DropSubscriptionStmt:
		return dropOther(pg.ObjectType_OBJECT_SUBSCRIPTION, n.DropSubscriptionStmt.Subname, n.DropSubscriptionStmt.MissingOk), nil
	case *pg.Node_CreateTrigStmt:
		return Trigger{Tag: "CREATE TRIGGER", Name: n.CreateTrigStmt.Trigname, Table: tableName(n.CreateTrigStmt.Relation)}, nil
	case *pg.Node_RuleStmt:
		return Trigger{Tag: "CREATE RULE", Name: n.RuleStmt.Rulename, Table: tableName(n.RuleStmt.Relation)}, nil
	case *pg.Node_ViewStmt:
		return view("CREATE VIEW", n.ViewStmt.View), nil
	case *pg.Node_CreateForeignTableStmt:
		return view("CREATE FOREIGN TABLE", n.CreateForeignTableStmt.BaseStmt.GetRelation()), nil
	case *pg.Node_CreateTableAsStmt:
		if n.CreateTableAsStmt.Objtype == pg.ObjectType_OBJECT_MATVIEW {
			return view("CREATE MATERIALIZED VIEW", n.CreateTableAsStmt.Into.GetRel()), nil
		}
	}
	if tag, name := skippable(node); tag != "" {
		return skipped(tag, name), nil
	}
	return nil, unsupported("this kind of statement")
}

func view(tag string, name *pg.RangeVar) CreateView {
	return CreateView{tableName(name), skipped(tag, tableName(name).String())}
}

func convertDomain(n *pg.CreateDomainStmt) (CreateType, error) {
	var holder CreateTable
	if err := holder.addColumn(&pg.ColumnDef{TypeName: n.TypeName, Constraints: n.Constraints}); err != nil {
		return CreateType{}, err
	}
	return CreateType{Name: dottedName(n.Domainname), Domain: true, Column: holder.Columns[0], Checked: holder.Constraints != nil}, nil
}

func convertAlterSequence(n *pg.AlterSeqStmt) (Statement, error) {
	// A counter belongs to the column whose default it is, whoever owns it.
	list := slices.DeleteFunc(options(n.Options), func(o Option) bool { return o.Name == "owned_by" })
	if len(list) == 0 {
		return Nothing{Tag: "ALTER SEQUENCE"}, nil
	}
	if next, err := strconv.ParseInt(list[0].Value, 10, 64); len(list) == 1 && list[0].Name == "restart" && err == nil {
		return RestartSequence{tableName(n.Sequence), next, n.MissingOk}, nil
	}
	return nil, unsupported("ALTER SEQUENCE with anything but OWNED BY or RESTART WITH")
}

func convertDrop(n *pg.DropStmt) (Statement, error) {
	drop := Drop{Kind: ObjectKind(objectWords(n.RemoveType)), IfExists: n.MissingOk, Cascade: n.Behavior == pg.DropBehavior_DROP_CASCADE}
	for _, object := range n.Objects {
		drop.Names = append(drop.Names, objectName(object))
	}
	switch drop.Kind {
	case "TABLE":
		return DropTable{Tables: drop.Names, IfExists: drop.IfExists, Cascade: drop.Cascade}, nil
	case "TRIGGER", "RULE":
		name := drop.Names[0] // whose last part is its own
		return Trigger{Tag: drop.CommandTag(), Name: name.Table, Table: Name{Schema: name.Database, Table: name.Schema}, Drop: true}, nil
	case SchemaObject, TypeObject, DomainObject, SequenceObject, IndexObject:
		return drop, nil
	}
	return dropOther(n.RemoveType, objectNames(n.Objects), n.MissingOk), nil
}

// dropOther drops a kind of object that copyfan does not keep.
func dropOther(kind pg.ObjectType, names string, ifExists bool) Nothing {
	if ifExists {
		return absent("DROP "+objectWords(kind), kind, names)
	}
	return skipped("DROP "+objectWords(kind), names)
}
