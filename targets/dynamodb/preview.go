package dynamodb

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"copyfan/targets"
)

// Preview implements targets.Previewer.
func (t *Target) Preview(ctx context.Context, change targets.Change) (*targets.Table, error) {
	switch c := change.(type) {
	case targets.CreateIndex, targets.AddForeignKey, targets.DropConstraint, targets.SetCounter:
		return nil, new(Target).Apply(ctx, change) // which has no client, and only words the refusal
	case targets.SetDefault:
		return nil, new(declaredColumn).changeDefault(c.Default)
	case targets.CreateTable:
		d, err := newDefinition(c.Columns, c.Key)
		if err != nil {
			return nil, err
		}
		key := d.keyAttributes()
		l := newLayout(&types.TableDescription{
			TableName: new(tableName(c.Table)), KeySchema: keySchema(key), AttributeDefinitions: key,
		})
		l.declared = d
		return t.keep(l).table(), nil
	}
	return nil, nil
}
