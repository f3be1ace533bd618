package dynamodb

import (
	"context"
	"encoding/json"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

const (
	// DefinitionTable holds an item for each table that copyfan created. Its name carries the format's version.
	DefinitionTable = "copyfan_tables_v1"
	// hiddenKey is the partition key of a table declared with no key. It also stands
	// for the columns of a key that cannot be keys themselves: see splitKey.
	hiddenKey = "copyfan_key"
)

// definition is what CREATE TABLE said, most of which DynamoDB has no place for.
type definition struct {
	Columns []declaredColumn `json:"columns"`
	Key     []string         `json:"key,omitempty"`
	// Equated is set when a column of the key has several spellings of a value, which hiddenKey makes one.
	Equated bool `json:"equated,omitempty"`
}

type declaredColumn struct {
	Name     string     `json:"name"`
	Type     value.Type `json:"type"`
	NotNull  bool       `json:"not_null,omitempty"`
	Default  string     `json:"default,omitempty"`
	Constant []byte     `json:"constant,omitempty"`
}

const (
	constantDefault  = "constant"
	nowDefault       = "now"
	generatedDefault = "generated" // a counter or a random UUID: a load must bring the values
)

func newDefinition(columns []targets.ColumnDef, key []string) (*definition, error) {
	d := &definition{Key: key}
	for _, c := range columns {
		column := declaredColumn{Name: c.Name, Type: c.Type, NotNull: c.NotNull || slices.Contains(key, c.Name)}
		column.setDefault(c.Default)
		d.Columns = append(d.Columns, column)
	}
	if d.column(hiddenKey) != nil {
		return nil, pgerr.New(pgerr.DuplicateColumn, "column name %q is reserved on DynamoDB", hiddenKey)
	}
	for _, name := range key {
		if d.column(name) == nil {
			return nil, pgerr.New(pgerr.UndefinedColumn, "column %q named in key does not exist", name)
		}
		d.Equated = d.Equated || hasSpellings(&d.column(name).Type)
	}
	return d, nil
}

func (c *declaredColumn) setDefault(d *targets.Default) {
	switch c.Constant = nil; {
	case d == nil:
		c.Default = ""
	case d.Kind == targets.Constant:
		c.Default, c.Constant = constantDefault, d.Value
	case d.Kind == targets.Now:
		c.Default = nowDefault
	default:
		c.Default = generatedDefault
	}
}

func (d *definition) column(name string) *declaredColumn {
	if i := slices.IndexFunc(d.Columns, func(c declaredColumn) bool { return c.Name == name }); i >= 0 {
		return &d.Columns[i]
	}
	return nil
}

func (d *definition) columns() (columns []targets.Column) {
	for _, c := range d.Columns {
		columns = append(columns, targets.Column{Name: c.Name, Type: c.Type, Declared: &c.Type, NotNull: c.NotNull, HasDefault: c.Default != ""})
	}
	return columns
}

// hasSpellings reports whether two strings of a type can be one value to PostgreSQL, as 1 day and 24 hours are.
// A single number is not a string, and DynamoDB holds 1.0 and 1.00 equal by itself.
func hasSpellings(t *value.Type) bool {
	return t.HasSpellings() && !t.Is(value.Numeric, value.Float4, value.Float8)
}

// splitKey returns the columns of the key that are keys in DynamoDB too, and those that are joined in hiddenKey.
func (d *definition) splitKey() (own, hidden []string) {
	switch {
	case d.Equated && hasSpellings(&d.column(d.Key[0]).Type):
		return nil, d.Key
	case d.Equated || len(d.Key) > 2:
		return d.Key[:1], d.Key[1:]
	}
	return d.Key, nil
}

// keyAttributes returns the one or two attributes that stand for the declared key.
func (d *definition) keyAttributes() (attributes []types.AttributeDefinition) {
	names, hidden := d.splitKey()
	if len(names) == 0 || len(hidden) > 0 {
		names = append(slices.Clone(names), hiddenKey)
	}
	for _, name := range names {
		kind := scalarS
		if c := d.column(name); c != nil && isNumber(&c.Type) {
			kind = scalarN
		} else if c != nil && c.Type.Is(value.Bytea) {
			kind = scalarB
		}
		attributes = append(attributes, types.AttributeDefinition{AttributeName: &name, AttributeType: kind})
	}
	return attributes
}

// definitionKey ties a definition to one table, not to whichever has its name later.
func definitionKey(name, identity string) map[string]types.AttributeValue {
	return map[string]types.AttributeValue{"table": &types.AttributeValueMemberS{Value: name + "/" + identity}}
}

// recall returns a table's definition, or nil when something else created the table.
func (t *Target) recall(ctx context.Context, l *layout) (d *definition, _ error) {
	out, err := t.sdk.GetItem(ctx, &sdk.GetItemInput{TableName: new(DefinitionTable), Key: definitionKey(l.name, l.identity), ConsistentRead: new(true)})
	if err = classify(err, DefinitionTable); pgerr.Is(err, pgerr.UndefinedTable) {
		return d, nil
	} else if err != nil {
		return nil, err
	}
	if text, ok := out.Item["definition"].(*types.AttributeValueMemberS); ok {
		if err := json.Unmarshal([]byte(text.Value), &d); err != nil {
			return nil, pgerr.New(pgerr.DataCorrupted, "reading the definition of table %q in %s: %v", l.name, DefinitionTable, err)
		}
	}
	return d, nil
}

func (t *Target) remember(ctx context.Context, name, identity string, d *definition) error {
	text, err := json.Marshal(d)
	if err != nil {
		return pgerr.From(err)
	}
	item := definitionKey(name, identity)
	item["definition"] = &types.AttributeValueMemberS{Value: string(text)}
	_, err = t.sdk.PutItem(ctx, &sdk.PutItemInput{TableName: new(DefinitionTable), Item: item})
	return classify(err, DefinitionTable)
}

func (t *Target) ensureDefinitionTable(ctx context.Context) error {
	_, err := t.description(ctx, DefinitionTable)
	if pgerr.Is(err, pgerr.UndefinedTable) {
		_, err = t.create(ctx, DefinitionTable, []types.AttributeDefinition{{AttributeName: new("table"), AttributeType: scalarS}})
	}
	if err == nil || pgerr.Is(err, pgerr.DuplicateTable) {
		_, err = t.awaitActive(ctx, DefinitionTable)
	}
	return err
}
