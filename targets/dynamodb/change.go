package dynamodb

import (
	"context"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Apply implements targets.Editor.
func (t *Target) Apply(ctx context.Context, change targets.Change) error {
	switch c := change.(type) {
	case targets.CreateTable:
		return t.createTable(ctx, c)
	case targets.DropTable:
		return t.dropTable(ctx, tableName(c.Table.Name))
	case targets.SetDefault:
		return t.setDefault(ctx, c)
	case targets.Maintain:
		return nil
	case targets.AddKey:
		return unsupported("takes a key only when a table is created")
	case targets.RenameTable:
		return unsupported("cannot rename a table")
	case targets.CreateIndex:
		return unsupported("has no indexes of PostgreSQL's kind")
	case targets.AddForeignKey:
		return unsupported("has no foreign keys")
	case targets.DropConstraint:
		return unsupported("has no such indexes or constraints")
	case targets.SetCounter:
		return unsupported("has no counters")
	}
	return unsupported("cannot make this change")
}

func unsupported(reason string) error {
	return pgerr.New(pgerr.FeatureNotSupported, "DynamoDB %s", reason)
}

func (t *Target) createTable(ctx context.Context, c targets.CreateTable) error {
	d, err := newDefinition(c.Columns, c.Key)
	if err != nil {
		return err
	}
	if err := t.ensureDefinitionTable(ctx); err != nil {
		return err
	}
	// A table without its definition would take any row, so these two steps are not interrupted.
	name, steady := tableName(c.Table), context.WithoutCancel(ctx)
	description, err := t.create(steady, name, d.keyAttributes())
	if err != nil {
		return err
	}
	if err := t.remember(steady, name, identityOf(description), d); err != nil {
		_ = t.dropTable(steady, name) // the first error is the one to report
		return err
	}
	_, err = t.awaitActive(ctx, name)
	return err
}

// ownSmallTable matches the tables of copyfan's own that never get a user's load, and so are not worth warming.
var ownSmallTable = regexp.MustCompile(`^copyfan_(\w+_v\d+$|check_)`)

// create starts creating an on-demand table with the given key.
func (t *Target) create(ctx context.Context, name string, key []types.AttributeDefinition) (*types.TableDescription, error) {
	input := &sdk.CreateTableInput{
		TableName: &name, AttributeDefinitions: key, KeySchema: keySchema(key), BillingMode: types.BillingModePayPerRequest,
	}
	if t.warmWriteUnits > 0 && !ownSmallTable.MatchString(name) {
		input.WarmThroughput = &types.WarmThroughput{WriteUnitsPerSecond: &t.warmWriteUnits}
	}
	// A second attempt would take the first one's table for another's.
	out, err := t.sdk.CreateTable(ctx, input, func(o *sdk.Options) { o.Retryer = aws.NopRetryer{} })
	if err = classify(err, name); pgerr.Is(err, pgerr.ObjectInUse) {
		return nil, pgerr.New(pgerr.DuplicateTable, "relation %q already exists", name)
	} else if err != nil {
		return nil, err
	}
	return out.TableDescription, nil
}

func keySchema(key []types.AttributeDefinition) []types.KeySchemaElement {
	schema := []types.KeySchemaElement{{AttributeName: key[0].AttributeName, KeyType: types.KeyTypeHash}}
	if len(key) > 1 {
		schema = append(schema, types.KeySchemaElement{AttributeName: key[1].AttributeName, KeyType: types.KeyTypeRange})
	}
	return schema
}

// dropTable deletes a table, and waits until its name is free.
func (t *Target) dropTable(ctx context.Context, name string) error {
	l, err := t.describe(ctx, name)
	if err != nil {
		return err
	}
	if _, err := t.sdk.DeleteTable(ctx, &sdk.DeleteTableInput{TableName: &name}); err != nil {
		return classify(err, name)
	}
	if l.declared != nil {
		// A definition that stays behind matches no later table.
		_, _ = t.sdk.DeleteItem(ctx, &sdk.DeleteItemInput{TableName: new(DefinitionTable), Key: definitionKey(name, l.identity)})
	}
	return poll(ctx, func() (bool, error) {
		description, err := t.description(ctx, name)
		if pgerr.Is(err, pgerr.UndefinedTable) {
			return true, nil
		}
		return err == nil && identityOf(description) != l.identity, err
	})
}

func (t *Target) setDefault(ctx context.Context, c targets.SetDefault) error {
	l, err := t.describe(ctx, tableName(c.Table.Name))
	if err != nil {
		return err
	}
	if l.declared == nil {
		return unsupported("has defaults only for tables that were created through copyfan")
	}
	d := &definition{Columns: slices.Clone(l.declared.Columns), Key: l.declared.Key, Equated: l.declared.Equated}
	column := d.column(c.Column)
	if column == nil {
		return pgerr.New(pgerr.UndefinedColumn, "column %q of relation %q does not exist", c.Column, l.name)
	}
	if err := column.changeDefault(c.Default); err != nil {
		return err
	}
	return t.remember(ctx, l.name, l.identity, d)
}

func (c *declaredColumn) changeDefault(d *targets.Default) error {
	if c.setDefault(d); c.Default == generatedDefault {
		return unsupported("cannot generate values")
	}
	return nil
}
