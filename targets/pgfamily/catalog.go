package pgfamily

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext"
	"copyfan/targets/value"
)

// The catalog is read with no function that opens the table, such as pg_get_expr.
// Those would wait on the lock of a transaction that is itself waiting for the answer.
// $relation stands for the table's OID.
const (
	relationQuery = `SELECT c.oid, n.nspname, c.relname, c.relkind, c.relhassubclass, $triggered, $checked
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = $relation`
	columnsQuery = `SELECT a.attnum, a.attname, a.atttypid, a.atttypmod, format_type(a.atttypid, a.atttypmod),
		a.attnotnull, a.atthasdef OR a.attidentity <> '', a.attgenerated <> '', a.attidentity$extra
		FROM pg_catalog.pg_attribute a WHERE a.attrelid = $relation AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`
	keysQuery = `SELECT indkey, indnkeyatts, indisunique AND indisvalid AND indpred IS NULL$indexName
		FROM pg_catalog.pg_index WHERE indrelid = $relation AND (indisunique OR indisexclusion)
		ORDER BY indisprimary DESC, indnkeyatts, indexrelid`
	referrersQuery = `SELECT c.oid, n.nspname, c.relname, k.confdeltype FROM pg_catalog.pg_constraint k
		JOIN pg_catalog.pg_class c ON c.oid = k.conrelid JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		WHERE $referenced AND k.confrelid = $relation AND k.contype = 'f' AND NOT (c.relispartition AND k.conparentid <> 0) ORDER BY 2, 3`

	catalogQueries = 4
)

// CatalogQuery says how to find a table, and what else to read in the same round trip.
type CatalogQuery struct {
	Name targets.Name
	// Relation is an expression for the table's OID, which is NULL when it is missing.
	Relation string
	// Extra are further expressions on each column's pg_attribute row, which is named a.
	Extra []string
	// Triggered, when set, is an expression for targets.Table.Triggered on the pg_class row, which is named c.
	Triggered string
	// Checked is the same for targets.Table.Checked.
	Checked string
	// Hidden, when set, names a uuid column that is left out of the table, as are the keys on it alone.
	Hidden string
	// Referenced, when set, is an expression that is false only if no foreign key points at the table.
	// It spares reading every constraint of the database.
	Referenced string
	// KeyTwin, when set, begins the name of an index that only repeats the table's key, and so is no further key.
	KeyTwin string
	// Also is a further query.
	Also string
	// Prepared, when set, is the value of $1 for the statements that Prepare made.
	Prepared string
}

func (q CatalogQuery) statements() []string {
	indexName := ""
	if q.KeyTwin != "" {
		indexName = ", (SELECT relname FROM pg_catalog.pg_class WHERE oid = indexrelid)"
	}
	fill := strings.NewReplacer("$relation", q.Relation, "$indexName", indexName,
		"$triggered", cmp.Or(q.Triggered, "false"), "$checked", cmp.Or(q.Checked, "false"), "$referenced", cmp.Or(q.Referenced, "true"),
		"$extra", strings.Join(append([]string{""}, q.Extra...), ", "))
	return []string{fill.Replace(relationQuery), fill.Replace(columnsQuery), fill.Replace(keysQuery), fill.Replace(referrersQuery)}
}

// Prepare is SQL for Options.Setup, given a Relation that takes the text $1.
// Planning the queries costs several times more than running them.
func (q CatalogQuery) Prepare() string {
	sql := ""
	for i, statement := range q.statements() {
		sql += fmt.Sprintf("PREPARE copyfan_catalog_%d (text) AS %s;", i, statement)
	}
	return sql
}

func (q CatalogQuery) sql() string {
	if q.Prepared == "" {
		return strings.Join(q.statements(), ";") + ";" + q.Also
	}
	sql := ""
	for i := range catalogQueries {
		sql += fmt.Sprintf("EXECUTE copyfan_catalog_%d (%s);", i, Quote(q.Prepared))
	}
	return sql + q.Also
}

// Catalog is a table, in which a type that is not built in is an Other, and the facts behind it.
type Catalog struct {
	Table       *targets.Table
	OID         string
	Inherited   bool        // tables other than partitions may inherit from it
	Partitioned bool        // it may have partitions
	HasKeyTwin  bool        // see CatalogQuery.KeyTwin
	HiddenIsKey bool        // the table has CatalogQuery.Hidden, and that is unique
	Attributes  []Attribute // by column
	Also        [][]string
}

// Attribute is what pg_attribute says of a column beyond targets.Column.
type Attribute struct {
	Number  string
	TypeOID uint32
	Typmod  int32
	Extra   []string
}

// ReadCatalog describes a table in one round trip. A missing one is 42P01, and does not fail a transaction.
func ReadCatalog(ctx context.Context, r Runner, q CatalogQuery) (*Catalog, error) {
	results, err := r.Exec(ctx, q.sql())
	if err != nil {
		return nil, err
	}
	if len(results[0].Rows) == 0 {
		return nil, pgerr.New(pgerr.UndefinedTable, "relation %q does not exist", q.Name.String())
	}
	relation := results[0].Rows[0]
	const tablesAndViews = "rpfvm"
	if !strings.Contains(tablesAndViews, relation[3]) {
		return nil, pgerr.New(pgerr.WrongObjectType, "%q is not a table", q.Name.String())
	}
	c := &Catalog{OID: relation[0], Table: &targets.Table{Name: targets.Name{Schema: relation[1], Table: relation[2]}}}
	c.Inherited = relation[3] == "r" && relation[4] == "t"
	c.Partitioned = relation[3] == "p" && relation[4] == "t"
	c.Table.Triggered, c.Table.Checked = relation[5] == "t", relation[6] == "t"
	hidden := "" // its number
	for _, row := range results[1].Rows {
		if row[1] == q.Hidden && row[4] == "uuid" {
			hidden = row[0]
		} else {
			c.addColumn(row)
		}
	}
	targets.MarkNamesakes(c.Table.Columns)
	for _, row := range results[2].Rows {
		switch first, _, _ := strings.Cut(row[0], " "); {
		case q.KeyTwin != "" && strings.HasPrefix(row[3], q.KeyTwin):
			c.HasKeyTwin = row[2] == "t"
		case first == hidden && row[1] == "1":
			c.HiddenIsKey = c.HiddenIsKey || row[2] == "t"
		default:
			c.addKey(row)
		}
	}
	for _, row := range results[3].Rows {
		c.AddReferrer(row)
	}
	if q.Also != "" {
		c.Also = results[catalogQueries].Rows
	}
	return c, nil
}

// ParseType reads a type's OID and modifier as the catalog prints them.
func ParseType(oid, typmod string) (uint32, int32) {
	o, _ := strconv.ParseUint(oid, 10, 32) // 0 is no type
	m, _ := strconv.ParseInt(typmod, 10, 32)
	return uint32(o), int32(m)
}

// Identities are the values of attidentity.
var Identities = map[string]targets.Identity{"a": targets.Always, "d": targets.ByDefault}

func (c *Catalog) addColumn(row []string) {
	a := Attribute{Number: row[0], Extra: row[9:]}
	a.TypeOID, a.Typmod = ParseType(row[2], row[3])
	t, builtIn := value.FromOID(a.TypeOID, a.Typmod)
	if !builtIn {
		t = value.Type{Kind: value.Other, Name: row[4]}
	}
	c.Attributes = append(c.Attributes, a)
	c.Table.Columns = append(c.Table.Columns, targets.Column{
		Name: row[1], Type: t, NotNull: row[5] == "t", HasDefault: row[6] == "t", Generated: row[7] == "t", Identity: Identities[row[8]],
	})
}

// addKey makes the first index that can serve the table's key. Any other lets rows with distinct keys clash.
func (c *Catalog) addKey(row []string) {
	numbers := strings.Fields(row[0])
	if n, err := strconv.Atoi(row[1]); err == nil && n < len(numbers) {
		numbers = numbers[:n] // the rest are INCLUDE columns
	}
	const expression = "0"
	var key []string
	visible := false
	for _, number := range numbers {
		i := slices.IndexFunc(c.Attributes, func(a Attribute) bool { return a.Number == number })
		visible = visible || i >= 0 || number == expression
		if i >= 0 && c.Table.Columns[i].NotNull {
			key = append(key, c.Table.Columns[i].Name)
		}
	}
	switch {
	case !visible: // Aurora DSQL orders a table with no key by a hidden id
	case c.Table.Key == nil && row[2] == "t" && len(key) == len(numbers):
		c.Table.Key = key
	default:
		c.Table.OrderMatters = true
	}
}

// AddReferrer takes a foreign key to the table: its own table's OID, schema and name, and its confdeltype.
func (c *Catalog) AddReferrer(row []string) {
	const noAction, restrict = "a", "r"
	next := targets.Referrer{Table: targets.Name{Schema: row[1], Table: row[2]}, Cascades: row[3] != noAction && row[3] != restrict}
	if row[0] == c.OID {
		c.Table.SelfReferring, c.Table.SelfCascades = true, c.Table.SelfCascades || next.Cascades
		return
	}
	c.Table.Referrers = sqltext.AddReferrer(c.Table.Referrers, next)
}
