package statement

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
)

// Outline is what any statement names, whether or not it has a statement type.
// It decides which database may run the statement's text.
type Outline struct {
	Class Class
	// Refs are the tables, views, indexes and sequences. The statement's subject comes first.
	Refs      []Ref
	Functions []Name
	// Fields are the names after a dot. PostgreSQL reads x.f as f(x) when x has no such column.
	Fields    []string
	Operators []string
	Assigned  []string // the columns that an UPDATE sets
	Settings  []string // the arguments of current_setting; empty where one is not a constant
	Body      string   // of a DO block
	Schema    string   // that is created or dropped
	NewName   string   // that RENAME gives the subject
	// Prepares and Executes name the statement of a PREPARE or an EXECUTE.
	Prepares, Executes string
	Cursor             string // that DECLARE, FETCH or MOVE names
	Parameters         bool   // it has a $n
	Types              []Name
	Inserted           []string // the columns that the subject of an INSERT lists
	// Locks is set by FOR UPDATE and its kin, and Resolves by the subject's ON CONFLICT.
	Locks, Resolves bool
	// Toggles is set when ALTER TABLE turns a trigger, a rule or a constraint on or off.
	Toggles bool
	// Runs is set on a statement that reads and writes the tables which it names, there and then.
	Runs bool
	// Refusal names a part of the statement whose reach cannot be known.
	Refusal string

	Cascade bool
	NoBlock bool // it cannot run in a transaction
	Copy    bool
	Opaque  bool // it may change tables beyond its Refs
	Drops   bool // each of its Refs is a subject
	// TempView is set when a temporary view is created. Its Ref is not Temp, since it can reach lasting rows.
	TempView bool
}

// Calls reports whether the statement names a function.
func (o *Outline) Calls(function string) bool {
	return slices.ContainsFunc(o.Functions, func(f Name) bool { return f.Table == function })
}

// Class is a kind of statement, by what it takes to be allowed to run it.
type Class uint8

// The classes.
const (
	Other      Class = iota // never runs elsewhere
	Data                    // reads or writes rows
	Definition              // creates, changes or drops a table, view, index or sequence
	Shared                  // creates or drops a schema or a type, which routed tables may need too
	Privileged              // code, grants, owners and extensions
)

// Ref is one mention of a relation.
type Ref struct {
	Name Name
	Use  Use
	Temp bool // it is created as temporary
	Part bool // it is an index or a sequence, which belongs with its table
}

// Use is what a statement does with a relation.
type Use uint8

// The uses.
const (
	Reads   Use = iota
	Mirrors     // takes its definition, as LIKE does, or its statistics
	Counts      // moves its sequence
	Inserts
	Upserts
	Updates
	Deletes
	Merges
	Defines
	Creates
)

// Writes reports whether the use changes the relation.
func (u Use) Writes() bool { return u >= Counts }

// Inspect outlines one statement.
func Inspect(sql string) (*Outline, error) {
	node, err := parseOne(sql)
	if err != nil {
		return nil, err
	}
	in := inspection{noted: map[*pg.RangeVar]bool{}}
	in.Class, in.Opaque = in.classify(node), isOpaque(node)
	walk(node, nil, in.visit)
	for _, column := range node.GetInsertStmt().GetCols() {
		in.Inserted = append(in.Inserted, column.GetResTarget().GetName())
	}
	in.Resolves = node.GetInsertStmt().GetOnConflictClause() != nil
	switch node.Node.(type) {
	case *pg.Node_SelectStmt, *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt, *pg.Node_MergeStmt,
		*pg.Node_CopyStmt, *pg.Node_CreateTableAsStmt, *pg.Node_DeclareCursorStmt:
		in.Runs = true
	}
	for _, names := range []*[]string{&in.Fields, &in.Operators, &in.Assigned} {
		slices.Sort(*names)
		*names = slices.Compact(*names)
	}
	in.Refs, in.Functions, in.Types = distinct(in.Refs), distinct(in.Functions), distinct(in.Types)
	return &in.Outline, nil
}

func distinct[T comparable](list []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(list, func(item T) bool {
		again := seen[item]
		seen[item] = true
		return again
	})
}

type inspection struct {
	Outline
	noted map[*pg.RangeVar]bool
}

func (in *inspection) note(r *pg.RangeVar, use Use) {
	if r != nil && !in.noted[r] {
		in.noted[r] = true
		in.Refs = append(in.Refs, Ref{Name: tableName(r), Use: use, Temp: use == Creates && isTemp(r)})
	}
}

func (in *inspection) noteAll(nodes []*pg.Node, use Use) {
	for _, node := range nodes {
		in.note(node.GetRangeVar(), use)
	}
}

func isTemp(r *pg.RangeVar) bool {
	return r.GetRelpersistence() == "t" || r.GetSchemaname() == "pg_temp"
}

func (in *inspection) visit(m proto.Message, scope *withScope) {
	switch n := m.(type) {
	case *pg.RangeVar:
		if !scope.hides(n) {
			in.note(n, Reads)
		}
	case *pg.InsertStmt:
		if sets := n.OnConflictClause.GetTargetList(); sets != nil {
			in.note(n.Relation, Upserts)
			in.assign(sets)
		}
		in.note(n.Relation, Inserts)
	case *pg.UpdateStmt:
		in.note(n.Relation, Updates)
		in.assign(n.TargetList)
	case *pg.DeleteStmt:
		in.note(n.Relation, Deletes)
	case *pg.MergeStmt:
		in.note(n.Relation, Merges)
	case *pg.IntoClause:
		in.note(n.Rel, Creates)
	case *pg.TableLikeClause:
		in.note(n.Relation, Mirrors)
	case *pg.Constraint:
		in.note(n.Pktable, Defines)
	case *pg.PartitionCmd:
		in.note(n.Name, Defines)
	case *pg.LockingClause: // FOR UPDATE OF names aliases
		in.Locks = true
		for _, alias := range n.LockedRels {
			in.noted[alias.GetRangeVar()] = true
		}
	case *pg.ParamRef:
		in.Parameters = true
	case *pg.DeclareCursorStmt:
		in.Cursor = n.Portalname
	case *pg.FetchStmt:
		in.Cursor = n.Portalname
	case *pg.TypeName:
		in.Types = append(in.Types, dottedName(n.Names))
	case *pg.DefElem:
		in.visitOption(n)
	case *pg.FuncCall:
		in.visitCall(n)
	case *pg.ColumnRef:
		in.Fields = append(in.Fields, identifiers(n.Fields[1:])...)
	case *pg.A_Indirection:
		in.Fields = append(in.Fields, identifiers(n.Indirection)...)
	case *pg.A_Expr:
		in.Operators = append(in.Operators, dottedName(n.Name).Table)
	}
}

func (in *inspection) assign(sets []*pg.Node) {
	for _, set := range sets {
		in.Assigned = append(in.Assigned, set.GetResTarget().GetName())
	}
}

func (in *inspection) visitOption(n *pg.DefElem) {
	if parts := n.Arg.GetList().GetItems(); n.Defname == "owned_by" && len(parts) > 1 {
		owner := Ref{Name: dottedName(parts[:len(parts)-1]), Use: Defines}
		in.Refs = slices.Insert(in.Refs, 0, owner) // a sequence goes where its table is
	}
}

func (in *inspection) visitCall(f *pg.FuncCall) {
	name := dottedName(f.Funcname)
	in.Functions = append(in.Functions, name)
	if len(f.Args) == 0 {
		return
	}
	switch name.Table {
	case "current_setting":
		in.Settings = append(in.Settings, stringArgument(f.Args[0]))
	case "nextval", "setval":
		in.noteSequence(f.Args[0], Counts)
	case "currval":
		in.noteSequence(f.Args[0], Mirrors)
	}
}

func (in *inspection) noteSequence(arg *pg.Node, use Use) {
	ref := Ref{Use: use, Part: true}
	if inner := arg.GetFuncCall(); len(inner.GetArgs()) == 2 && dottedName(inner.Funcname).Table == "pg_get_serial_sequence" {
		arg, ref.Part = inner.Args[0], false
	}
	var err error
	if ref.Name, err = ParseName(stringArgument(arg)); err != nil { // which digits, an OID, give too
		in.Refusal = "a sequence that is not named by a constant"
		return
	}
	in.Refs = append(in.Refs, ref)
}

// stringArgument returns a string constant, which may be cast to text or regclass, or else nothing.
func stringArgument(arg *pg.Node) string {
	for cast := arg.GetTypeCast(); cast != nil; cast = arg.GetTypeCast() {
		if to := dottedName(cast.TypeName.GetNames()); to.Table != "text" && to.Table != "regclass" || to.Schema != "" && to.Schema != "pg_catalog" {
			return ""
		}
		arg = cast.Arg
	}
	return arg.GetAConst().GetSval().GetSval()
}
