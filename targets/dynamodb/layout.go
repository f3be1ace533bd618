package dynamodb

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"copyfan/targets"
	"copyfan/targets/value"
)

// scalar is the type of a key attribute.
type scalar = types.ScalarAttributeType

const (
	scalarS = types.ScalarAttributeTypeS
	scalarN = types.ScalarAttributeTypeN
	scalarB = types.ScalarAttributeTypeB
)

const (
	maxPartitionKeyBytes = 2048
	maxSortKeyBytes      = 1024
)

// keyRule is what DynamoDB demands of an attribute that is a key of the table or of an index.
type keyRule struct {
	scalar   scalar
	maxBytes int
	keyOf    string // for messages
}

func (r keyRule) columnType() value.Type {
	switch r.scalar {
	case scalarN:
		return value.Type{Kind: value.Numeric}
	case scalarB:
		return value.Type{Kind: value.Bytea}
	default:
		return value.Type{Kind: value.Text}
	}
}

// index is a secondary index, as far as it adds to the cost of a write.
type index struct {
	key       []string
	wholeItem bool
}

// layout is what a plan must know of a table. It is read-only once shared.
type layout struct {
	name     string
	identity string   // differs from that of any earlier table of the name
	key      []string // the partition key, and the sort key if there is one
	keyed    []string // those, and then the keys of indexes
	rules    map[string]keyRule
	indexes  []index
	ttl      string
	ttlRead  time.Time
	declared *definition // nil unless copyfan made the table

	writeUnits float64 // a second, as its description states
}

func newLayout(d *types.TableDescription) *layout {
	l := &layout{name: aws.ToString(d.TableName), identity: identityOf(d), rules: map[string]keyRule{}, writeUnits: statedWriteUnits(d)}
	l.key = l.addKey(d.KeySchema, d.AttributeDefinitions, "the table")
	addIndex := func(name *string, key []types.KeySchemaElement, p *types.Projection) {
		l.indexes = append(l.indexes, index{
			key:       l.addKey(key, d.AttributeDefinitions, fmt.Sprintf("index %q", aws.ToString(name))),
			wholeItem: p != nil && p.ProjectionType == types.ProjectionTypeAll,
		})
	}
	for _, i := range d.GlobalSecondaryIndexes {
		addIndex(i.IndexName, i.KeySchema, i.Projection)
	}
	for _, i := range d.LocalSecondaryIndexes {
		addIndex(i.IndexName, i.KeySchema, i.Projection)
	}
	return l
}

func identityOf(d *types.TableDescription) string {
	if d.TableId != nil {
		return *d.TableId
	}
	return aws.ToTime(d.CreationDateTime).UTC().Format(time.RFC3339Nano) // some emulators give no id
}

// addKey records the rules of one key schema, and returns its attributes.
func (l *layout) addKey(key []types.KeySchemaElement, defined []types.AttributeDefinition, keyOf string) (names []string) {
	for _, part := range key {
		name := aws.ToString(part.AttributeName)
		names = append(names, name)
		rule := keyRule{maxBytes: maxPartitionKeyBytes, keyOf: keyOf}
		if part.KeyType == types.KeyTypeRange {
			rule.maxBytes = maxSortKeyBytes
		}
		for _, d := range defined {
			if aws.ToString(d.AttributeName) == name {
				rule.scalar = d.AttributeType
			}
		}
		old, known := l.rules[name]
		if !known {
			l.keyed = append(l.keyed, name)
		}
		if !known || rule.maxBytes < old.maxBytes {
			l.rules[name] = rule
		}
	}
	return names
}

// table is the layout as the engine sees it.
func (l *layout) table() *targets.Table {
	t := &targets.Table{Name: targets.Name{Table: l.name}}
	if l.declared != nil {
		t.Columns, t.Key = l.declared.columns(), l.declared.Key
		targets.MarkNamesakes(t.Columns)
		return t
	}
	t.Key = l.key
	for i, name := range l.keyed {
		t.Columns = append(t.Columns, targets.Column{Name: name, Type: l.rules[name].columnType(), NotNull: i < len(l.key)})
	}
	return t
}

// attributeFor names the attribute that holds a column. Clients fold names to lower
// case, so a column takes the spelling of a known attribute that no other column has.
func (l *layout) attributeFor(column string, among []targets.Column) string {
	known := append(slices.Clone(l.keyed), l.ttl)
	if l.declared != nil {
		for _, c := range l.declared.Columns {
			known = append(known, c.Name)
		}
	}
	if slices.Contains(known, column) {
		return column
	}
	for _, name := range known {
		if strings.EqualFold(name, column) && !slices.ContainsFunc(among, func(c targets.Column) bool { return c.Name == name }) {
			return name
		}
	}
	return column
}

// imageColumns are the fields of a row that holds any item exactly: its key, then its DynamoDB JSON.
func (l *layout) imageColumns() (columns []targets.Column) {
	for _, name := range l.key {
		columns = append(columns, targets.Column{Name: name, Type: l.rules[name].columnType()})
	}
	return append(columns, targets.Column{Name: "copyfan_item"})
}

var notInTableNames = regexp.MustCompile(`[^a-zA-Z0-9_.-]+`)

// tableName fits a name to DynamoDB's rule of three or more plain characters. One that fits is kept.
func tableName(name targets.Name) string {
	fitted := notInTableNames.ReplaceAllStringFunc(name.String(), func(s string) string { return fmt.Sprintf("-%x-", s) })
	return fitted + "---"[min(len(fitted), 3):]
}
