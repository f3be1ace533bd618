package dynamodb

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// ttlMaxAge keeps many small loads under DynamoDB's limit of ten DescribeTimeToLive calls a second.
const ttlMaxAge = time.Second

// Describe implements targets.Target.
func (t *Target) Describe(ctx context.Context, name targets.Name) (*targets.Table, error) {
	l, err := t.describe(ctx, tableName(name))
	if err != nil {
		return nil, err
	}
	return l.table(), nil
}

// describe reads a table's layout, and keeps it for the plans that follow.
func (t *Target) describe(ctx context.Context, name string) (*layout, error) {
	recall := t.startRecall(ctx, name)
	description, err := t.description(ctx, name)
	if err != nil {
		return nil, err
	}
	if description.TableStatus == types.TableStatusDeleting {
		return nil, undefinedTable(name)
	}
	if description.TableStatus == types.TableStatusCreating {
		if description, err = t.awaitActive(ctx, name); err != nil {
			return nil, err
		}
	}
	l := newLayout(description)
	if err := t.readTTL(ctx, l); err != nil {
		return nil, err
	}
	if l.declared, err = recall(l); err != nil {
		return nil, err
	}
	return t.keep(l), nil
}

// startRecall reads a table's definition while the table is being described, on the guess
// that it is the one described last. That saves a small load a round trip.
func (t *Target) startRecall(ctx context.Context, name string) func(*layout) (*definition, error) {
	old := t.described(name)
	var early errgroup.Group
	var declared *definition
	if old != nil {
		early.Go(func() (err error) {
			declared, err = t.recall(ctx, old)
			return err
		})
	}
	return func(l *layout) (*definition, error) {
		if old == nil || old.identity != l.identity {
			return t.recall(ctx, l)
		}
		err := early.Wait()
		return declared, err
	}
}

func (t *Target) description(ctx context.Context, name string) (*types.TableDescription, error) {
	out, err := t.sdk.DescribeTable(ctx, &sdk.DescribeTableInput{TableName: &name})
	if err != nil {
		return nil, classify(err, name)
	}
	if out.Table == nil || len(out.Table.KeySchema) == 0 && out.Table.TableStatus != types.TableStatusDeleting {
		return nil, pgerr.New(pgerr.ProtocolViolation, "the endpoint described table %q without a key", name)
	}
	return out.Table, nil
}

func (t *Target) awaitActive(ctx context.Context, name string) (description *types.TableDescription, _ error) {
	// Descriptions are eventually consistent, so a new table may be missing at first.
	patience := time.Now().Add(10 * time.Second)
	err := poll(ctx, func() (_ bool, err error) {
		description, err = t.description(ctx, name)
		if pgerr.Is(err, pgerr.UndefinedTable) && time.Now().Before(patience) {
			return false, nil
		}
		return err == nil && description.TableStatus != types.TableStatusCreating, err
	})
	return description, err
}

func (t *Target) readTTL(ctx context.Context, l *layout) error {
	if old := t.described(l.name); old != nil && old.identity == l.identity && time.Since(old.ttlRead) < ttlMaxAge {
		l.ttl, l.ttlRead = old.ttl, old.ttlRead
		return nil
	}
	out, err := t.sdk.DescribeTimeToLive(ctx, &sdk.DescribeTimeToLiveInput{TableName: &l.name})
	if err != nil {
		return classify(err, l.name)
	}
	l.ttlRead = time.Now()
	if d := out.TimeToLiveDescription; d != nil && (d.TimeToLiveStatus == types.TimeToLiveStatusEnabled || d.TimeToLiveStatus == types.TimeToLiveStatusEnabling) {
		l.ttl = aws.ToString(d.AttributeName)
	}
	return nil
}

func (t *Target) described(name string) *layout {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.layouts[name]
}

// layoutOf returns the layout of a table that was described, or that an import will create.
func (t *Target) layoutOf(table *targets.Table) (*layout, error) {
	name := tableName(table.Name)
	if l := t.described(name); l != nil {
		return l, nil
	}
	if table.Missing {
		return t.layOut(table, nil)
	}
	return nil, pgerr.New(pgerr.InternalError, "table %q was used before it was described", name)
}

// keep makes a layout the one that later plans and reads of its table use.
func (t *Target) keep(l *layout) *layout {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.layouts[l.name] = l
	return l
}
