package dynamodb

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	standin "copyfan/conformance/standin/dynamodb"
	"copyfan/internal/pgerr"
	"copyfan/targets/s3stage"
)

// service is an emulator behind a front, and the name of the test's own table in it.
type service struct {
	*standin.Front
	t        *testing.T
	direct   *sdk.Client
	table    string
	staging  s3stage.Config
	bucket   string
	settings string // further keys of a proxy's target, each after a comma
}

func newService(t *testing.T, emulator string) *service {
	t.Helper()
	return &service{Front: standin.New(t, emulator), t: t, direct: backend.DynamoDBClient(t, rig.AWSRegion, emulator), table: rig.Unique("items_")}
}

// dynalite returns a service whose table has the given key, such as "id N" or "pk S, sk S".
// Each further key is that of a global index.
func dynalite(t *testing.T, keys ...string) *service {
	t.Helper()
	return newService(t, rig.SharedDynalite(t)).withTable(keys...)
}

func (s *service) withTable(keys ...string) *service {
	t := s.t
	t.Helper()
	if len(keys) == 0 {
		return s
	}
	input := &sdk.CreateTableInput{TableName: &s.table, BillingMode: types.BillingModePayPerRequest}
	for i, key := range keys {
		var schema []types.KeySchemaElement
		for j, part := range strings.Split(key, ", ") {
			name, kind, _ := strings.Cut(part, " ")
			schema = append(schema, types.KeySchemaElement{AttributeName: &name, KeyType: []types.KeyType{types.KeyTypeHash, types.KeyTypeRange}[j]})
			input.AttributeDefinitions = append(input.AttributeDefinitions, types.AttributeDefinition{AttributeName: &name, AttributeType: types.ScalarAttributeType(kind)})
		}
		if i == 0 {
			input.KeySchema = schema
			continue
		}
		input.GlobalSecondaryIndexes = append(input.GlobalSecondaryIndexes, types.GlobalSecondaryIndex{
			IndexName: new(fmt.Sprint("index", i)), KeySchema: schema, Projection: &types.Projection{ProjectionType: types.ProjectionTypeAll},
		})
	}
	must(s.direct.CreateTable(t.Context(), input))(t)
	waiter := sdk.NewTableExistsWaiter(s.direct, func(o *sdk.TableExistsWaiterOptions) { o.MinDelay, o.MaxDelay = time.Millisecond, 50*time.Millisecond })
	check(t, waiter.Wait(t.Context(), &sdk.DescribeTableInput{TableName: &s.table}, time.Minute))
	return s
}

func (s *service) stageIn(endpoint string) *service {
	s.bucket = rig.Unique("staging-")
	s.staging = s3stage.Config{URL: "s3://" + s.bucket + "/loads", Endpoint: endpoint}
	must(standin.S3Client(endpoint).CreateBucket(s.t.Context(), &s3.CreateBucketInput{Bucket: &s.bucket}))(s.t)
	s.UseS3(endpoint)
	return s
}

func (s *service) stagedObjects() int {
	return len(must(standin.S3Client(s.staging.Endpoint).ListObjectsV2(s.t.Context(), &s3.ListObjectsV2Input{Bucket: &s.bucket}))(s.t).Contents)
}

// onWrites decides the fate of BatchWriteItem calls, and lets the rest through.
func (s *service) onWrites(decide func(standin.Call) standin.Fault) {
	s.Inject(func(c standin.Call) standin.Fault {
		if c.Operation != "BatchWriteItem" && c.Operation != "PutItem" {
			return standin.Fault{}
		}
		return decide(c)
	})
}

// items returns what the table holds, sorted, each item as in `id=1 name="Ada"`.
func (s *service) items() (items []string) {
	for pages := sdk.NewScanPaginator(s.direct, &sdk.ScanInput{TableName: &s.table}); pages.HasMorePages(); {
		for _, item := range must(pages.NextPage(s.t.Context()))(s.t).Items {
			items = append(items, showItem(item))
		}
	}
	slices.Sort(items)
	return items
}

func (s *service) holds(want ...string) {
	s.t.Helper()
	equal(s.t, s.items(), slices.Sorted(slices.Values(want)))
}

func showItem(item map[string]types.AttributeValue) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(item)) {
		parts = append(parts, name+"="+show(item[name]))
	}
	return strings.Join(parts, " ")
}

func show(v types.AttributeValue) string {
	switch v := v.(type) {
	case *types.AttributeValueMemberS:
		return fmt.Sprintf("%q", v.Value)
	case *types.AttributeValueMemberN:
		return v.Value
	case *types.AttributeValueMemberB:
		return fmt.Sprintf("<%x>", v.Value)
	case *types.AttributeValueMemberBOOL:
		return fmt.Sprint(v.Value)
	case *types.AttributeValueMemberM:
		return "{" + showItem(v.Value) + "}"
	case *types.AttributeValueMemberL:
		var members []string
		for _, member := range v.Value {
			members = append(members, show(member))
		}
		return fmt.Sprint(members)
	case *types.AttributeValueMemberSS:
		return fmt.Sprintf("SS%q", v.Value)
	case *types.AttributeValueMemberNS:
		return fmt.Sprint("NS", v.Value)
	case *types.AttributeValueMemberBS:
		return fmt.Sprintf("BS%x", v.Value)
	}
	return "null"
}

// numbered formats each number from 1 to n.
func numbered(n int, format string) (lines []string) {
	for i := range n {
		lines = append(lines, fmt.Sprintf(format, i+1))
	}
	return lines
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err, " ", pgerr.From(err).Detail)
	}
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

// putDirectly stores an item as another program would.
func (s *service) putDirectly(id, v string) {
	item := map[string]types.AttributeValue{"id": &types.AttributeValueMemberN{Value: id}, "v": &types.AttributeValueMemberS{Value: v}}
	must(s.direct.PutItem(s.t.Context(), &sdk.PutItemInput{TableName: &s.table, Item: item}))(s.t)
}
