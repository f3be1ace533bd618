package bench

import (
	"bufio"
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"copyfan/conformance/rig"
	standin "copyfan/conformance/standin/dynamodb"
)

// endpointVariable holds the name and type of a key, and a number of partitions. It makes this program the DynamoDB
// endpoint, which has a process of its own so that its CPU time is not a baseline's.
const endpointVariable = "COPYFAN_BENCH_ENDPOINT"

// ServeIfEndpoint is for the start of the program. In the endpoint's process it prints the URL,
// answers each line of input with the counts of items taken and throttled, and exits at the input's end.
func ServeIfEndpoint() {
	endpoint := &standin.Discard{Delay: 5 * time.Millisecond}
	if _, err := fmt.Sscan(os.Getenv(endpointVariable), &endpoint.Key, &endpoint.KeyType, &endpoint.Partitions); err != nil {
		return
	}
	fmt.Println(httptest.NewServer(endpoint).URL)
	for questions := bufio.NewScanner(os.Stdin); questions.Scan(); {
		fmt.Println(endpoint.Items(), endpoint.Throttled())
	}
	os.Exit(0)
}

// onDynamoDB has no limits unless it is given some partitions.
func onDynamoDB(partitions int) func(*trial) *store {
	return func(t *trial) *store { return startEndpoint(t, partitions) }
}

func startEndpoint(t *trial, partitions int) *store {
	self, err := os.Executable()
	t.check(err)
	key, keyType := t.shape.columns[0], "S"
	if key.isNumber() {
		keyType = "N"
	}
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), fmt.Sprintf("%s=%s %s %d", endpointVariable, key.name, keyType, partitions)), os.Stderr
	questions, err := cmd.StdinPipe()
	t.check(err)
	answers, err := cmd.StdoutPipe()
	t.check(err)
	t.check(cmd.Start())
	t.Cleanup(func() {
		t.check(questions.Close())
		t.check(cmd.Wait())
	})

	s := &store{schemaless: true}
	_, err = fmt.Fscanln(answers, &s.url)
	t.check(err)
	s.config = fmt.Sprintf("{type: dynamodb, region: %s, endpoint: %q}", rig.AWSRegion, s.url)
	earlier, throttled := 0, 0
	s.count = func() (items int) {
		_, err := io.WriteString(questions, "\n")
		t.check(err)
		_, err = fmt.Fscanln(answers, &items, &throttled)
		t.check(err)
		return items - earlier
	}
	s.refused = func() int {
		s.count()
		return throttled
	}
	s.empty = func() {
		if earlier += s.count(); partitions > 0 {
			time.Sleep(time.Second) // for them to save up what they can
		}
	}
	return s
}

// maxBatchItems is the most that one BatchWriteItem takes.
const maxBatchItems = 25

// batchWriteItem sends each piece as one request of the Go SDK.
func batchWriteItem(t *trial, s *store) sender {
	client, itemOf := sdkClient(s), t.itemMaker()
	return func(p piece) error {
		requests := make([]types.WriteRequest, 0, maxBatchItems)
		for values := range p.rows() {
			requests = append(requests, types.WriteRequest{PutRequest: &types.PutRequest{Item: itemOf(values)}})
		}
		_, err := client.BatchWriteItem(t.Context(), &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{table: requests}})
		return err
	}
}

// conditionalPuts sends each row as a request that would not overwrite an item.
func conditionalPuts(t *trial, s *store) sender {
	client, itemOf, ifFree := sdkClient(s), t.itemMaker(), "attribute_not_exists("+t.shape.columns[0].name+")"
	return func(p piece) error {
		for values := range p.rows() {
			if _, err := client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: new(table), Item: itemOf(values), ConditionExpression: &ifFree}); err != nil {
				return err
			}
		}
		return nil
	}
}

func sdkClient(s *store) *dynamodb.Client {
	return dynamodb.New(dynamodb.Options{
		Region: rig.AWSRegion, BaseEndpoint: &s.url,
		Credentials: credentials.NewStaticCredentialsProvider(rig.AWSAccessKey, rig.AWSSecretKey, ""),
		HTTPClient:  awshttp.NewBuildableClient().WithTransportOptions(func(tr *http.Transport) { tr.IdleConnTimeout = time.Second }),
	})
}

func (t *trial) itemMaker() func(values []string) map[string]types.AttributeValue {
	attributes := make([]func(string) types.AttributeValue, len(t.shape.columns))
	for i, c := range t.shape.columns {
		attributes[i] = attributeOf(c)
	}
	return func(values []string) map[string]types.AttributeValue {
		item := make(map[string]types.AttributeValue, len(values))
		for i, value := range values {
			item[t.shape.columns[i].name] = attributes[i](value)
		}
		return item
	}
}

func attributeOf(c column) func(string) types.AttributeValue {
	switch {
	case c.isNumber():
		return func(v string) types.AttributeValue { return &types.AttributeValueMemberN{Value: v} }
	case c.typ == "boolean":
		return func(v string) types.AttributeValue { return &types.AttributeValueMemberBOOL{Value: v == "1"} }
	}
	return func(v string) types.AttributeValue { return &types.AttributeValueMemberS{Value: v} }
}

//go:embed batch_writer.py
var batchWriterScript string

// boto3 loads the first hundredth of the orders, and scales its time up to them all.
func boto3(t *trial, s *store) load {
	count := max(t.rows/100, min(t.rows, 100))
	return func() sample {
		cmd := exec.Command(rig.Program(t, "python"), "-c", batchWriterScript, s.url, table, t.file(asCSV), fmt.Sprint(count))
		cmd.Env = append(os.Environ(), rig.AWSEnv...)
		var seconds float64
		_, err := fmt.Sscan(t.output(cmd), &seconds)
		t.check(err)
		return sample{wall: seconds * float64(t.rows) / float64(count), stored: count}
	}
}
