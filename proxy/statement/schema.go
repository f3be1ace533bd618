package statement

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

// ParseColumns reads what CREATE TABLE has between its parentheses, such as
// "id bigint primary key, at timestamptz". The table that it returns has no name.
func ParseColumns(list string) (*targets.Table, error) {
	nodes, err := parseTree("CREATE TABLE t (" + list + "\n)")
	if err != nil {
		return nil, errors.New(pgerr.From(err).Message)
	}
	elements := nodes[0].Stmt.GetCreateStmt().GetTableElts()
	if len(nodes) != 1 || len(elements) == 0 {
		return nil, errors.New(`expected a list of columns, such as "id bigint primary key, at timestamptz"`)
	}
	var t CreateTable
	if err := t.addElements(elements); err != nil {
		return nil, errors.New(pgerr.From(err).Message)
	}
	if t.Like != nil {
		return nil, errors.New("LIKE cannot be used here: list the columns")
	}
	return t.describe(), nil
}

func (t *CreateTable) describe() *targets.Table {
	table := &targets.Table{Name: targets.Name{Schema: t.Table.Schema, Table: t.Table.Table}, Key: t.Key}
	for _, c := range t.Columns {
		table.Columns = append(table.Columns, targets.Column{
			Name: c.Name, Type: c.Type, NotNull: c.NotNull, HasDefault: c.Default != nil, Generated: c.Generated,
		})
	}
	return table
}

var (
	psqlCommand = regexp.MustCompile(`(?m)^\\[a-z]+\b.*$`)
	// Other statements may use syntax that the parser lacks, and nothing is lost by that.
	definesTable = regexp.MustCompile(`(?is)^(\s*--[^\n]*\n)*\s*(create\s+((unlogged\s+)?table|type|domain)\b|alter\s+table\b.*\bprimary\s+key\b)`)
)

// ParseSchema reads the tables of a script such as pg_dump --schema-only writes.
// Every name has its schema, "public" included.
func ParseSchema(dump string) (map[targets.Name]*targets.Table, error) {
	dump = psqlCommand.ReplaceAllString(strings.TrimPrefix(dump, "\ufeff"), "")
	if strings.IndexByte(dump, 0) >= 0 {
		return nil, errors.New("not SQL in UTF-8: it has NUL bytes; write it with pg_dump --schema-only --format=plain")
	}
	pieces, err := pg.SplitWithScanner(dump, true)
	if err != nil {
		return nil, fmt.Errorf("not the output of pg_dump --schema-only: %w", err)
	}
	s := schema{tables: map[Name]*CreateTable{}, types: map[Name]ColumnDef{}}
	for _, piece := range pieces {
		nodes, err := parseTree(piece)
		if err == nil && len(nodes) == 1 {
			err = s.add(nodes[0].Stmt)
		} else if !definesTable.MatchString(piece) {
			continue
		}
		if err != nil {
			line := 1 + strings.Count(dump[:max(0, strings.Index(dump, piece))], "\n")
			return nil, fmt.Errorf("statement at line %d: %s", line, pgerr.From(err).Message)
		}
	}
	tables := map[targets.Name]*targets.Table{}
	for _, t := range s.tables {
		table := t.describe()
		tables[table.Name] = table
	}
	return tables, nil
}

// schema is what a script has defined so far.
type schema struct {
	tables map[Name]*CreateTable
	types  map[Name]ColumnDef // enums and domains
}

func qualify(n Name) Name { return Name{Schema: cmp.Or(n.Schema, "public"), Table: n.Table} }

func (s schema) add(node *pg.Node) error {
	switch n := node.GetNode().(type) {
	case *pg.Node_CreateEnumStmt:
		name := dottedName(n.CreateEnumStmt.TypeName)
		s.types[qualify(name)] = ColumnDef{Type: value.Type{Kind: value.Enum, Name: name.String(), Labels: identifiers(n.CreateEnumStmt.Vals)}}
	case *pg.Node_CreateDomainStmt:
		domain, err := convertDomain(n.CreateDomainStmt)
		if err != nil {
			return err
		}
		s.resolve(&domain.Column, n.CreateDomainStmt.TypeName)
		s.types[qualify(domain.Name)] = domain.Column
	case *pg.Node_CreateStmt:
		return s.addTable(n.CreateStmt)
	case *pg.Node_AlterTableStmt:
		return s.alterTable(n.AlterTableStmt)
	}
	return nil
}

// resolve gives a column of an enum or a domain what that type stands for.
func (s schema) resolve(c *ColumnDef, name *pg.TypeName) {
	base, ok := s.types[qualify(dottedName(name.GetNames()))]
	if !ok || c.Type.Kind != value.Other {
		return
	}
	array := c.Type.Array
	if c.Type = base.Type; array {
		c.Type.Array = true
		return
	}
	c.NotNull, c.Default = c.NotNull || base.NotNull, cmp.Or(c.Default, base.Default)
}

func (s schema) addTable(n *pg.CreateStmt) error {
	t := &CreateTable{Table: qualify(tableName(n.Relation))}
	for _, node := range n.InhRelations {
		name := qualify(tableName(node.GetRangeVar()))
		parent := s.tables[name]
		if parent == nil {
			return pgerr.New(pgerr.UndefinedTable, "table %s takes columns from %s, which the file does not define", t.Table, name)
		}
		for _, c := range parent.Columns {
			if t.column(c.Name) == nil {
				t.Columns = append(t.Columns, c)
			}
		}
		if n.Partbound != nil {
			t.Key = parent.Key
		}
	}
	own := slices.DeleteFunc(slices.Clone(n.TableElts), func(node *pg.Node) bool {
		return node.GetColumnDef() != nil && t.column(node.GetColumnDef().Colname) != nil
	})
	if err := t.addElements(own); err != nil {
		return err
	}
	if t.Like != nil {
		return unsupported("LIKE in a schema file")
	}
	for _, node := range own {
		if def := node.GetColumnDef(); def != nil {
			s.resolve(t.column(def.Colname), def.TypeName)
		}
	}
	if n.OfTypename == nil { // a typed table's columns are not in its statement
		s.tables[t.Table] = t
	}
	return nil
}

func (s schema) alterTable(n *pg.AlterTableStmt) error {
	t := s.tables[qualify(tableName(n.Relation))]
	if t == nil {
		return nil
	}
	for _, node := range n.Cmds {
		cmd := node.GetAlterTableCmd()
		column := cmp.Or(t.column(cmd.GetName()), &ColumnDef{})
		switch cmd.GetSubtype() {
		case pg.AlterTableType_AT_AddConstraint:
			if key := cmd.Def.GetConstraint(); key.GetContype() == pg.ConstrType_CONSTR_PRIMARY {
				t.Key = identifiers(key.Keys)
			}
		case pg.AlterTableType_AT_AddColumn:
			def := cmd.Def.GetColumnDef()
			if err := t.addColumn(def); err != nil {
				return err
			}
			s.resolve(t.column(def.Colname), def.TypeName)
		case pg.AlterTableType_AT_ColumnDefault:
			column.Default = defaultOf(cmd.Def)
		case pg.AlterTableType_AT_AddIdentity:
			column.Default = identityOf(cmd.Def.GetConstraint())
		case pg.AlterTableType_AT_SetNotNull:
			column.NotNull = true
		default:
		}
	}
	return t.checkKey()
}
